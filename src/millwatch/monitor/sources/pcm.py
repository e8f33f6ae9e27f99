"""Raw interleaved samples on standard input or a named pipe."""

import io
import os
import re
import sys
import time
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

import soundfile

from millwatch.errors import MillwatchError
from millwatch.model.model import Model
from millwatch.monitor.inbox import Inbox, Run
from millwatch.monitor.settings import MachineSettings
from millwatch.monitor.sources.feed import RawFeed

# libsndfile's name for each, the bytes in a sample, and a type that holds it whole.
_FORMATS = {
    "s16le": ("PCM_16", 2, "float32"),
    "s24le": ("PCM_24", 3, "float32"),
    "s32le": ("PCM_32", 4, "float64"),
    "f32le": ("FLOAT", 4, "float32"),
    "f64le": ("DOUBLE", 8, "float64"),
}
_WAV = re.compile(rb"(RIFF|RF64)....WAVE", re.S)


class Pcm(RawFeed):
    """A pipe makes its writer wait, so nothing is lost here. A pause that goes stale counts as a gap."""

    def __init__(self, settings: MachineSettings, model: Model, pipe: Path | None) -> None:
        super().__init__(settings, model)
        self.name, self.is_finite, self._pipe = str(pipe or "standard input"), pipe is None, pipe
        if settings.rate_hz is None:
            raise MillwatchError(
                "Raw samples state no rate. Give it with --rate, or rate_hz in a plant file."
            )
        # On Windows, even asking about a pipe connects to it.
        if pipe and not str(pipe).startswith("\\\\") and os.path.isfile(pipe):  # noqa: PTH113
            raise MillwatchError(f"{pipe}: pcm: is for a named pipe. Send a file to standard input instead.")
        self._describe(model, settings.rate_hz)

    def deliver(self, inbox: Inbox) -> None:
        # Unbuffered, since Python cannot exit while a thread waits inside a buffered reader. On Windows this
        # also puts standard input into binary mode.
        with io.FileIO(self._pipe or sys.stdin.fileno(), closefd=bool(self._pipe)) as pipe:
            self.read(iter(partial(pipe.read, 1 << 16), b""), inbox)
        if self._pipe:
            raise MillwatchError(f"{self.name}: its writer has closed it.")

    def read(self, chunks: Iterable[bytes], inbox: Inbox) -> None:
        """Deliver one stream, whose chunks may end anywhere."""
        subtype, size, dtype = _FORMATS[self.settings.pcm_format]
        run, frame, rest, start = Run(self._source), size * self._width, b"", b""
        layout = {"channels": self._width, "subtype": subtype, "endian": "LITTLE", "format": "RAW"}
        asked = time.monotonic()
        for chunk in chunks:
            if len(start) < 12 and _WAV.match(start := start + chunk[:12]):
                raise MillwatchError(
                    f"{self.name} begins with a WAV header. Send raw samples, as arecord -t raw does."
                )
            if run.n_times and time.monotonic() - asked > self.patience_s():
                start_s = run.source.start_s + run.n_times / run.source.rate_hz
                run = Run(replace(run.source, start_s=start_s))
            data = rest + chunk
            whole = len(data) // frame * frame
            data, rest = data[:whole], data[whole:]
            if data:
                frames = soundfile.read(io.BytesIO(data), dtype=dtype, always_2d=True, samplerate=1, **layout)
                inbox.put(run, frames[0].T[self._picks], wait=True)
            inbox.sleep()
            if run.refusal:
                raise MillwatchError(run.refusal)
            asked = time.monotonic()
        inbox.finish(run)
