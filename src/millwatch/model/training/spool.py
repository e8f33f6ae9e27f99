"""Training windows, kept in memory while they are few and in a temporary file beyond that."""

import math
import tempfile
import weakref
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from threading import Lock

import numpy as np
from numpy.typing import NDArray

from millwatch.errors import MillwatchError
from millwatch.features.windows import WindowFormat
from millwatch.model.training.segments import Segment

_IN_MEMORY_BYTES = 64 << 20
# What is kept for augmentation, where no method needs the samples.
_KEPT_WINDOWS, _KEPT_SAMPLES, _LEAST_A_LABEL = 1024, 1 << 25, 64
_GOLDEN = (math.sqrt(5) - 1) / 2


@dataclass(frozen=True)
class Quota:
    """About how many windows of one segment keep their samples. It may be less than one."""

    n_windows: float
    phase: float = 0.0

    def picks(self, places: NDArray[np.float64], n_in_all: int | None) -> NDArray[np.bool_]:
        """Pick windows evenly among `places`, which count windows from the start of the segment.

        Where the segment's length is unknown, the picks thin out as it goes on.
        """
        chance = self.n_windows / (n_in_all or places + 1)
        return (self.phase + _GOLDEN * places.round()) % 1 < chance


def quotas_of(segments: Sequence[Segment], window: WindowFormat, *, keep_all: bool) -> list[Quota]:
    """Divide the windows that keep their samples equally among the labels, and each label's share equally among its
    segments.
    """
    if keep_all:
        return [Quota(math.inf)] * len(segments)
    counts = Counter(segment.entry.label for segment in segments)
    in_all = min(_KEPT_WINDOWS, _KEPT_SAMPLES / (window.n_channels * window.n_times))
    a_label = max(in_all / len(counts), _LEAST_A_LABEL)
    return [
        Quota(a_label / counts[each.entry.label], i * math.sqrt(2) % 1) for i, each in enumerate(segments)
    ]


class Spool:
    """A growing array of shape (n_windows, n_channels, n_times), written and read by rows from any thread."""

    def __init__(self, n_channels: int, n_times: int) -> None:
        self._shape = n_channels, n_times
        self._row_bytes = 4 * n_channels * n_times
        self._length, self._lock = 0, Lock()
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def __len__(self) -> int:
        return self._length

    def append(self, windows: NDArray[np.float32]) -> NDArray[np.intp]:
        """Store windows, and return their row numbers."""
        with self._lock:
            try:
                self._file.seek(self._length * self._row_bytes)
                self._file.write(np.ascontiguousarray(windows).ravel().data)
            except OSError as error:
                raise MillwatchError(
                    f"{tempfile.gettempdir()}: this folder cannot hold the training windows ({error.strerror}). "
                    "Free some space there, or set TMPDIR to another folder."
                ) from error
            self._length += len(windows)
            return np.arange(self._length - len(windows), self._length)

    def __getitem__(self, rows: NDArray[np.intp]) -> NDArray[np.float32]:
        windows = np.empty((len(rows), *self._shape), np.float32)
        for window, row in zip(windows, rows, strict=True):
            with self._lock:
                self._file.seek(int(row) * self._row_bytes)
                self._file.readinto(window.ravel().data)
        return windows


@dataclass(frozen=True)
class Spooled:
    """Some rows of a spool, in an order of their own. A window whose samples were not kept has the row -1."""

    spool: Spool | None
    rows: NDArray[np.intp]

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def is_kept(self) -> NDArray[np.bool_]:
        return self.rows >= 0

    def __getitem__(self, rows: NDArray[np.intp]) -> NDArray[np.float32]:
        assert self.spool is not None and self.is_kept[rows].all(), "the method must set needs_samples"
        return self.spool[self.rows[rows]]
