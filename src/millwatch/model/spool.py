"""Training windows, kept in memory while they are few and in a temporary file beyond that."""

import tempfile
import weakref

import numpy as np
from numpy.typing import NDArray

from millwatch.errors import MillwatchError

_IN_MEMORY_BYTES = 64 << 20


class Spool:
    """A growing array of shape (n_windows, n_channels, n_times), read by rows."""

    def __init__(self, n_channels: int, n_times: int) -> None:
        self._shape = n_channels, n_times
        self._row_bytes = 4 * n_channels * n_times
        self._length = 0
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def __len__(self) -> int:
        return self._length

    def append(self, windows: NDArray[np.float32]) -> None:
        try:
            self._file.seek(self._length * self._row_bytes)
            self._file.write(np.ascontiguousarray(windows).ravel().data)
        except OSError as error:
            raise MillwatchError(
                f"{tempfile.gettempdir()}: cannot hold the training windows ({error.strerror}). "
                "Free some space there, or set TMPDIR to another folder."
            ) from error
        self._length += len(windows)

    def __getitem__(self, rows: NDArray[np.intp]) -> NDArray[np.float32]:
        windows = np.empty((len(rows), *self._shape), np.float32)
        for window, row in zip(windows, rows, strict=True):
            self._file.seek(int(row) * self._row_bytes)
            self._file.readinto(window.ravel().data)
        return windows
