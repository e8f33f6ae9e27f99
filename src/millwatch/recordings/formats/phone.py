"""The sound in M4A and the other files that phones record, decoded by FFmpeg through PyAV."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from numpy.typing import NDArray

from millwatch.errors import MillwatchError
from millwatch.recordings.columns.header_starts import stamp_in
from millwatch.recordings.table import BLOCK_VALUES, Column, Rate, Start, Table, picked, within

# FFmpeg would also follow a playlist to other files and addresses.
_ONLY = {"format_whitelist": "mov,aac,amr,asf,matroska,mp3"}
# A frame's time stamp jitters with the phone's timer. A step longer than this is a pause in the recording.
_GAP_S = 0.25
_RUN_IN_S = 1


@contextmanager
def _opened(path: Path) -> Iterator["av.container.InputContainer"]:
    try:
        container = av.open(str(path.absolute()), container_options=_ONLY, metadata_errors="replace")
    except av.error.InvalidDataError:
        raise MillwatchError(
            "its index is missing or damaged, as when a recording is broken off. Its sound cannot be recovered."
        ) from None
    with container:
        if not container.streams.audio:
            raise MillwatchError("it holds no sound.")
        if container.streams.audio[0].codec_context is None:
            raise MillwatchError("its encoding cannot be read. Convert it to WAV.")
        yield container


def tables(path: Path) -> list[Table]:
    with _opened(path) as container:
        stream = container.streams.audio[0]
        if not (frame := next(container.decode(stream), None)):
            raise MillwatchError("it holds no sound, or is cut off. Copy it from the phone again.")
        rate_hz, width, origin_s = frame.sample_rate, frame.layout.nb_channels, frame.time or 0.0
        duration_s = (container.duration or 0) / av.time_base
        n_packets = stream.frames if "mov" in container.format.name else 0
        others = len(container.streams.audio) - 1
        start = _start(container.metadata, duration_s)

    def blocks(columns: Sequence[int], start: int, stop: int | None) -> Iterator[NDArray]:
        with _opened(path) as container:
            stream = container.streams.audio[0]
            if jumps := n_packets and start > 2 * _RUN_IN_S * rate_hz:
                at_s = origin_s + min(start / rate_hz, duration_s) - _RUN_IN_S
                container.seek(int(Fraction(at_s) / (stream.time_base or 1)), stream=stream)
            frames = container.decode(stream)
            if not (first := next(frames, None)):
                return
            at = round(((first.time or 0) - origin_s) * rate_hz) if jumps else 0
            pieces = _pieces(first, frames, origin_s + duration_s if n_packets else None)
            yield from (picked(piece, columns) for piece in within(pieces, start, stop, at))

    columns = (Column(declared="signal", rates=(Rate(rate_hz, "the header"),)),) * width
    notes = (f"only the first of its {others + 1} sound tracks is read.",) * bool(others)
    n_rows_guess = int(min(duration_s + 1, path.stat().st_size / 100) * rate_hz)
    return [Table("", columns, None, blocks, n_rows_guess=n_rows_guess, start=start, notes=notes)]


def _pieces(first: av.AudioFrame, rest: Iterator[av.AudioFrame], end_s: float | None) -> Iterator[NDArray]:
    """Join the frames into blocks. They must continue without a gap up to the end that the file's index states."""
    rate_hz, width, due_s = first.sample_rate, first.layout.nb_channels, first.time
    waiting, frame = av.AudioFifo(), first
    while frame is not None:
        if (frame.sample_rate, frame.layout.nb_channels) != (rate_hz, width):
            raise MillwatchError("its rate or its channels change along the way. Save each part as a file.")
        if (time_s := frame.time) is not None and due_s is not None:
            if time_s - due_s > _GAP_S:
                raise MillwatchError(
                    f"it pauses for {time_s - due_s:.3g} s after {due_s:.6g} s. Save each unbroken segment as a file."
                )
            due_s = time_s + frame.samples / rate_hz
        frame.pts = None
        waiting.write(frame)
        frame = next(rest, None)  # type: ignore[assignment]
        if (frame is None or waiting.samples * width >= BLOCK_VALUES // 4) and (joined := waiting.read()):
            yield _scaled(joined)
    if end_s and due_s is not None and due_s < 0.9 * end_s - _GAP_S:
        raise MillwatchError(f"the file is cut off after {due_s:.4g} of {end_s:.4g} s.")


def _scaled(frame: av.AudioFrame) -> NDArray:
    samples = frame.to_ndarray()
    rows = samples if frame.format.is_planar else samples.reshape(-1, frame.layout.nb_channels).T
    if rows.dtype.kind == "f":
        return rows
    full_scale = 2.0 ** (8 * rows.itemsize - 1)
    return rows / full_scale - (rows.dtype == np.uint8)


def _start(tags: dict[str, str], duration_s: float) -> Start | None:
    for name in ("com.apple.quicktime.creationdate", "creation_time", "date"):
        if meanings := stamp_in(tags.get(name, "")):
            start = Start(meanings, f"the tag '{name}'")
            # Android writes the header, with the time, when the recording ends.
            return (
                start.later(-duration_s)
                if name == "creation_time" and "com.android.version" in tags
                else start
            )
    return None
