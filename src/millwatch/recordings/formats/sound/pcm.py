"""The uncompressed frames of a WAV or RF64 file, read directly into one row for each channel.

libsndfile converts them one by one and leaves them interleaved, which takes several times as long. It also misreads
the 24 bits in four bytes that ALSA calls S24_LE.
"""

import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from millwatch.errors import MillwatchError
from millwatch.recordings.formats.sound.chunks import Chunks
from millwatch.recordings.table import BLOCK_VALUES, spans


@dataclass(frozen=True)
class Coding:
    """The bytes of a sample, the type that it is read as, its full scale, and the type that holds it without loss.

    A sample of 24 bits is read as four bytes, and `shift` moves it to their top.
    """

    size: int
    stored: str
    full_scale: float
    dtype: str
    shift: int = 0


_WHOLE, _FLOAT, _EXTENSIBLE = 1, 3, 0xFFFE
CODINGS = {
    (_WHOLE, 2): Coding(2, "<i2", 2.0**15, "float32"),
    (_WHOLE, 3): Coding(3, "<i4", 2.0**31, "float32", shift=8),
    (_WHOLE, 4): Coding(4, "<i4", 2.0**31, "float64"),
    (_FLOAT, 4): Coding(4, "<f4", 1.0, "float32"),
    (_FLOAT, 8): Coding(8, "<f8", 1.0, "float64"),
}
_S24_LE = Coding(4, "<i4", 2.0**31, "float32", shift=8)

# Frames are turned into rows in tiles that stay in the processor's cache.
_TILE_BYTES = 1 << 18
_PROBE_VALUES = 1 << 12


@dataclass(frozen=True)
class Frames:
    """`n_rows` frames of `width` samples, from byte `offset` on."""

    path: Path
    offset: int
    n_rows: int
    width: int
    rate_hz: int
    coding: Coding

    def blocks(self, columns: Sequence[int], start: int, stop: int | None) -> Iterator[NDArray]:
        coding, frame = self.coding, self.coding.size * self.width
        n_tiled = max(_TILE_BYTES // frame, 1)
        tile = np.empty(n_tiled * frame + 1, np.uint8)
        samples = np.ndarray((self.width, n_tiled), coding.stored, tile.data, 0, (coding.size, frame))
        rows = slice(None) if list(columns) == list(range(self.width)) else list(columns)
        with self.path.open("rb") as file:
            file.seek(self.offset + min(start, self.n_rows) * frame)
            for begin, end in spans(start, stop, self.n_rows, BLOCK_VALUES // self.width):
                block = np.empty((len(columns), end - begin), coding.dtype)
                for a, b in spans(0, None, end - begin, n_tiled):
                    if file.readinto(tile.data[: (b - a) * frame]) < (b - a) * frame:
                        raise MillwatchError("the file was cut off while it was read.")
                    part = samples[rows, : b - a]
                    block[:, a:b] = np.left_shift(part, coding.shift, order="C") if coding.shift else part
                    if coding.full_scale != 1:
                        block[:, a:b] *= 1 / coding.full_scale
                yield block


def frames_in(path: Path, chunks: Chunks) -> Frames | None:
    """The frames of a file, or None if they are not plain and little-endian."""
    header = chunks.others.get(b"fmt ", b"")
    if chunks.order != "<" or len(header) < 16:
        return None
    kind, width, rate_hz, _, frame, bits = struct.unpack_from("<HHIIHH", header)
    if kind == _EXTENSIBLE and len(header) >= 26:
        kind = int.from_bytes(header[24:26], "little")
    size = -(-bits // 8)
    is_padded = (kind, bits, frame) == (_WHOLE, 24, 4 * width)
    coding = CODINGS.get((kind, 4 if is_padded else size))
    if not (coding and width and rate_hz) or frame != coding.size * width:
        return None
    frames = Frames(path, chunks.offset, chunks.size // frame, width, rate_hz, coding)
    if coding is CODINGS[_WHOLE, 4] and _is_s24_le(frames, is_padded):
        return replace(frames, coding=_S24_LE)
    return frames


def _is_s24_le(frames: Frames, is_padded: bool) -> bool:
    """Whether 24-bit samples fill the low three of each four bytes. No header states that, but the values show it."""
    n_values = frames.n_rows * frames.width
    starts = range(0, n_values, max(n_values // 4, _PROBE_VALUES))
    probes = [
        np.fromfile(frames.path, "<i4", min(_PROBE_VALUES, n_values - at), offset=frames.offset + 4 * at)
        for at in starts
    ]
    values = np.concatenate([np.zeros(0, "<i4"), *probes])
    signed, top_is_zero = values << 8 >> 8, not (values >> 24).any()
    # Under a header of 32 bits, the only clue is that small negative samples appear as large positive ones.
    if not is_padded:
        return bool(values.size and top_is_zero and signed.std() < values.std() / 2)
    if top_is_zero or np.array_equal(signed, values):
        return True
    if (values & 0xFF).any():
        raise MillwatchError(
            "its header states 24 bits in frames of 4 bytes, but all 32 are in use. Convert it to ordinary PCM."
        )
    return False
