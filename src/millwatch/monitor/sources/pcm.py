"""Raw interleaved samples on standard input or a named pipe."""

import re
import time
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from millwatch.errors import MillwatchError
from millwatch.model.model import Model
from millwatch.monitor.config.settings import MachineSettings
from millwatch.monitor.inbox import Inbox, Run
from millwatch.monitor.sources.feed import RawFeed
from millwatch.monitor.sources.pipes import NamedPipe
from millwatch.stdin import take_stdin

_WAV = re.compile(rb"(RIFF|RF64)....WAVE", re.S)


class Pcm(RawFeed):
    """A pipe makes its writer wait, so no sample is lost here.

    If the writer pauses for so long that the values turn stale, the signal has a gap there.
    """

    def __init__(self, settings: MachineSettings, model: Model, pipe: Path | None) -> None:
        super().__init__(settings, model)
        self.name, self.is_finite = str(pipe or "standard input"), pipe is None
        if settings.rate_hz is None:
            raise MillwatchError(
                "Raw samples state no rate. Give it with --rate, or rate_hz in a plant file."
            )
        self._pipe = NamedPipe(pipe) if pipe else None
        self._describe(model, settings.rate_hz)

    def deliver(self, inbox: Inbox) -> None:
        with self._pipe.open() if self._pipe else take_stdin() as pipe:
            self.read(iter(partial(pipe.read, 1 << 16), b""), inbox)
        if self._pipe:
            raise MillwatchError(f"{self.name}: its writer has closed it.")

    def read(self, chunks: Iterable[bytes], inbox: Inbox) -> None:
        """Deliver one stream, whose chunks may end anywhere."""
        number_type, size = self.settings.pcm_format[0], int(self.settings.pcm_format[1:3]) // 8
        run, frame, rest, start = Run(self._source), size * self._width, b"", b""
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
                frames = _decoded(data, number_type, size).reshape(-1, self._width)
                inbox.put(run, frames.T[self._picks], wait=True)
            inbox.sleep()
            if run.refusal:
                raise MillwatchError(run.refusal)
            asked = time.monotonic()
        inbox.finish(run)


def _decoded(data: bytes, number_type: str, size: int) -> NDArray[np.floating]:
    """Decode little-endian samples. Integers are scaled to ±1, in the smallest float that holds them exactly."""
    if number_type == "f":
        return np.frombuffer(data, f"<f{size}")
    if size == 3:  # Each is read with the byte before it, which the shift drops.
        counts = np.ndarray(len(data) // 3, "<i4", b"\0" + data, strides=3) >> 8
    else:
        counts = np.frombuffer(data, f"<i{size}")
    return np.multiply(counts, 2.0 ** (1 - 8 * size), dtype=np.float64 if size == 4 else np.float32)
