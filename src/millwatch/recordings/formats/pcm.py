"""The plain frames of a WAV or RF64 file, read straight into a row a channel.

libsndfile converts them one by one and leaves them interleaved, which takes several times as long.
"""

import os
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from millwatch.errors import MillwatchError
from millwatch.recordings.table import BLOCK_VALUES, spans

# The bytes of a sample, the type that it is read as, and its full scale. A 24-bit sample is read with the byte
# before it, which is then masked.
SUBTYPES = {
    "PCM_16": (2, "<i2", 2.0**15),
    "PCM_24": (3, "<i4", 2.0**31),
    "PCM_32": (4, "<i4", 2.0**31),
    "FLOAT": (4, "<f4", 1.0),
    "DOUBLE": (8, "<f8", 1.0),
}

# Each channel passes over the frames once, so they are taken in tiles that stay in the processor's cache.
_TILE_BYTES = 1 << 20
_LEAD = 8


@dataclass(frozen=True)
class Data:
    """Where a file's samples begin, the bytes that its header claims for them, and the bytes from there on."""

    offset: int
    claimed: int
    held: int


def find_data(path: Path) -> Data | None:
    """The data chunk of a little-endian WAV or RF64 file, which libsndfile keeps to itself."""
    with path.open("rb") as file:
        if file.read(12)[:4] not in (b"RIFF", b"RF64"):
            return None
        long_size = None
        while len(header := file.read(8)) == 8:
            (name, size), offset = struct.unpack("<4sI", header), file.tell()
            if name == b"data":
                return Data(offset, long_size or size, file.seek(0, os.SEEK_END) - offset)
            if name == b"ds64":
                long_size = int.from_bytes(file.read(16)[8:], "little")
            if not name.isascii() or not name.decode().isprintable():
                break
            file.seek(offset + size + size % 2)
    return None


@dataclass(frozen=True)
class Frames:
    """`n_rows` frames of `width` samples, from byte `offset` on, to be read as `dtype`."""

    path: Path
    offset: int
    n_rows: int
    width: int
    subtype: str
    dtype: str

    def blocks(self, columns: Sequence[int], start: int, stop: int | None) -> Iterator[NDArray]:
        size, stored, full_scale = SUBTYPES[self.subtype]
        frame = size * self.width
        n_tiled = max(_TILE_BYTES // frame, 1)
        tile = np.empty(_LEAD + n_tiled * frame, np.uint8)
        samples = np.ndarray((self.width, n_tiled), stored, tile.data, _LEAD - (size == 3), (size, frame))
        with self.path.open("rb") as file:
            file.seek(self.offset + min(start, self.n_rows) * frame)
            for begin, end in spans(start, stop, self.n_rows, BLOCK_VALUES // self.width):
                block = np.empty((len(columns), end - begin), self.dtype)
                for a, b in spans(0, None, end - begin, n_tiled):
                    if file.readinto(tile.data[_LEAD : _LEAD + (b - a) * frame]) < (b - a) * frame:
                        raise MillwatchError("the file was cut off while it was read.")
                    for row, i in zip(block[:, a:b], columns, strict=True):
                        row[:] = samples[i, : b - a] & -256 if size == 3 else samples[i, : b - a]
                    if full_scale != 1:
                        block[:, a:b] *= 1 / full_scale
                yield block
