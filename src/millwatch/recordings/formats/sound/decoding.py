"""Decoding with libsndfile. It trusts the length in a header and reads no further, so a wrong header is patched in
memory.
"""

import io
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
from numpy.typing import NDArray

from millwatch.errors import MillwatchError
from millwatch.recordings.read_errors import tell
from millwatch.recordings.table import BLOCK_VALUES, picked, spans, within

UNKNOWN_LENGTH = 1 << 62
# After a seek, a lossy decoder needs this many samples before its output is right again.
_RUN_IN = 1 << 15


class _Patched(io.FileIO):
    """A view of a file with `patch` laid over it from byte `at`, which reports `size_factor` times its real size."""

    def __init__(self, path: Path, at: int, patch: bytes, size_factor: int) -> None:
        super().__init__(path)
        self._at, self._patch, self._size = at, patch, path.stat().st_size
        self._length = size_factor * self._size

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        return (
            super().seek(max(self._length + offset, 0))
            if whence == os.SEEK_END
            else super().seek(offset, whence)
        )

    def readinto(self, buffer: "bytearray | memoryview", /) -> int:  # type: ignore[override]
        place = self.tell()
        if self._size < place < self._length:  # The MP3 decoder looks for a tag at the end.
            buffer[:] = bytes(len(buffer))
            return len(buffer)
        lead, n_bytes = self._at - place, super().readinto(buffer) or 0
        first, end = max(lead, 0), min(lead + len(self._patch), n_bytes)
        if first < end:
            buffer[first:end] = self._patch[first - lead : end - lead]
        return n_bytes


class _Stream(soundfile.SoundFile):
    """Reads without seeking. soundfile otherwise seeks after each read, which fails in a file of unknown length."""

    def seekable(self) -> bool:
        return False


@dataclass(frozen=True)
class SoundSource:
    """A file, and the corrections that libsndfile needs in order to read all of it."""

    path: Path
    at: int = 0
    patch: bytes = b""
    size_factor: int = 1

    @contextmanager
    def opened(self) -> Iterator[soundfile.SoundFile]:
        if self.patch or self.size_factor > 1:
            with (
                _Patched(self.path, self.at, self.patch, self.size_factor) as patched,
                _Stream(patched) as file,
            ):
                yield file
        else:
            with _Stream(self.path) as file:
                yield file


@dataclass(frozen=True)
class Decoder:
    """The frames of a source, of which there are `n_rows` if that is known."""

    source: SoundSource
    n_rows: int | None
    dtype: str
    can_seek: bool
    is_lossy: bool

    def blocks(self, columns: Sequence[int], start: int, stop: int | None) -> Iterator[NDArray]:
        first = (
            max(min(start, self.n_rows - 1) - _RUN_IN * self.is_lossy, 0)
            if self.n_rows and self.can_seek
            else 0
        )
        for piece in within(self._pieces(first, stop), start, stop, first):
            yield picked(piece, columns)

    def _pieces(self, first: int, stop: int | None) -> Iterator[NDArray]:
        with self.source.opened() as file:
            if first:
                file.seek(first)
            for begin, end in spans(
                first, stop, self.n_rows or UNKNOWN_LENGTH, BLOCK_VALUES // file.channels
            ):
                piece = self._read(file, begin, end)
                if len(piece):
                    yield piece.T
                if len(piece) < end - begin and self.n_rows:
                    raise MillwatchError(
                        f"the file is cut off after {begin + len(piece)} of {self.n_rows} samples."
                    )
                if len(piece) < end - begin:
                    return

    def _read(self, file: soundfile.SoundFile, begin: int, end: int) -> NDArray:
        if self.n_rows:
            return file.read(end - begin, self.dtype, always_2d=True)
        piece = np.full((end - begin, file.channels), np.nan, self.dtype)
        try:
            return file.read(out=piece)
        except soundfile.LibsndfileError:
            whole = piece[: np.count_nonzero(~np.isnan(piece[:, -1]))]
        tell(
            self.source.path,
            f"it states no length, and breaks off after {begin + len(whole)} samples. Those samples are read.",
        )
        return whole
