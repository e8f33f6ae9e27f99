"""Equal windows of signal, read a batch at a time, with their features computed once."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from millwatch import progress
from millwatch.cores import parallel_map

BATCH_SAMPLES = 1 << 21
WINDOW_SAMPLES = (64, 1 << 22)
"""The shortest and the longest window, in samples of one channel."""

# glibc hands a batch's memory back to the system after each batch, and faulting it in again takes a fifth of the
# time. It stops doing so for anything smaller than the largest block, up to 32 MB, that has once been freed.
np.empty(31 << 20, np.uint8)


@dataclass(frozen=True)
class WindowFormat:
    """The sampling rate and the shape of every window of a model."""

    rate_hz: float
    n_channels: int
    n_times: int

    @property
    def window_s(self) -> float:
        return self.n_times / self.rate_hz

    @property
    def batch_windows(self) -> int:
        """How many windows to hold in memory at once."""
        return max(1, BATCH_SAMPLES // (self.n_channels * self.n_times))


class Rows(Protocol):
    """Where the samples lie: an array, or anything that is indexed like one."""

    def __getitem__(self, rows: NDArray[np.intp], /) -> NDArray[np.float32]: ...

    def __len__(self) -> int: ...


Extractor = Callable[[NDArray[np.float32]], NDArray[Any]]


@dataclass(frozen=True)
class _Selected:
    samples: Rows
    rows: NDArray[np.intp]

    def __getitem__(self, rows: NDArray[np.intp], /) -> NDArray[np.float32]:
        return _pick(self.samples, self.rows[rows])

    def __len__(self) -> int:
        return len(self.rows)


@dataclass(frozen=True, eq=False)
class Windows:
    """A selection of windows. Each channel of each window is finite, varies, and has its mean removed."""

    format: WindowFormat
    _samples: Rows
    _rows: NDArray[np.intp]
    _features: dict[Extractor, tuple[NDArray[Any], NDArray[np.bool_]]] = field(default_factory=dict)
    _copies: "tuple[Windows, NDArray[np.intp]] | None" = None
    """Changed copies, and the row of `_samples` that each was made from."""

    @classmethod
    def of(
        cls, samples: Rows, format: WindowFormat, features: Mapping[Extractor, NDArray[Any]] | None = None
    ) -> Self:
        """All of `samples`, which has the shape (n_windows, n_channels, n_times), with any features at hand."""
        known = {extract: (table, np.ones(len(table), bool)) for extract, table in (features or {}).items()}
        return cls(format, samples, np.arange(len(samples)), known)

    def __len__(self) -> int:
        return len(self._rows)

    def take(self, selection: ArrayLike) -> Self:
        """Some of the windows, by index or by mask. They share their computed features with these."""
        rows = self._rows[np.asarray(selection)]
        return type(self)(self.format, self._samples, rows, self._features, self._copies)

    @property
    def has_samples(self) -> NDArray[np.bool_]:
        """Whether each window's samples can be read.

        Training keeps the features of all, and the samples only of those that it needs.
        """
        is_kept = getattr(self._samples, "is_kept", None)
        return np.ones(len(self), bool) if is_kept is None else is_kept[self._rows]

    @property
    def has_copies(self) -> bool:
        return self._copies is not None

    def with_copies(self, copies: "Windows", origins: NDArray[np.intp]) -> Self:
        """With changed copies of the windows `origins`. Any selection of these windows then has its own copies."""
        return replace(self, _copies=(copies, self._rows[origins]))

    def copies(self) -> tuple["Windows", NDArray[np.intp]]:
        """The changed copies of these windows, which may be none, and the index of each one's original."""
        copies, rows = self._copies or (self.take(self._rows[:0]), self._rows[:0])
        places = np.full(len(self._samples), -1)
        places[self._rows] = np.arange(len(self))
        return copies.take(places[rows] >= 0), places[rows][places[rows] >= 0]

    def with_features(self, features: Mapping[Extractor, NDArray[Any]]) -> "Windows":
        """The same samples, with these rows in place of their own features."""
        return Windows.of(_Selected(self._samples, self._rows), self.format, features)

    def without(self, failed: Collection[int]) -> "Windows":
        """With the nearest working channel in the place of each failed one, so that every feature can be computed.

        Where the samples were not kept, the features are known, and they stay.
        """
        if not self.has_samples.all():
            return self
        channels = np.arange(self.format.n_channels)
        working = np.delete(channels, list(failed))
        nearest = working[np.abs(channels[:, None] - working).argmin(axis=1)]
        return Windows.of(_pick(self._samples, self._rows).take(nearest, axis=1), self.format)

    def batches(self, size: int | None = None) -> Iterator[NDArray[np.float32]]:
        """The samples in order, as arrays of shape (at most `size`, n_channels, n_times)."""
        size = size or self.format.batch_windows
        for start in range(0, len(self), size):
            yield _pick(self._samples, self._rows[start : start + size])

    def features(self, extract: Extractor, description: str = "Computing features") -> NDArray[Any]:
        """`extract` of every window, one row each.

        Results are kept under `extract` itself, so a function or a frozen dataclass with `__call__` runs once
        a window however many folds ask for it. The caller must not change them. For results too large to
        keep, use `batches`.
        """
        kept, index = self._features.get(extract), self._index
        if kept is None or not kept[1][index].all():
            missing = self._rows if kept is None else self._rows[~kept[1][index]]
            size = self.format.batch_windows

            def fill(start: int) -> None:
                rows = missing[start : start + size]
                self._keep(extract, _as_index(rows), extract(_pick(self._samples, rows)))
                advance(len(rows))

            with progress.task(description, len(missing)) as advance:
                parallel_map(fill, range(0, len(missing), size))
        return self._features[extract][0][index]

    def keep(self, extract: Extractor, values: NDArray[Any]) -> None:
        """Take these rows as the features of these windows. The caller has computed them in some quicker way."""
        self._keep(extract, self._index, values)

    @cached_property
    def _index(self) -> slice | NDArray[np.intp]:
        return _as_index(self._rows)

    def _keep(self, extract: Extractor, rows: slice | NDArray[np.intp], values: NDArray[Any]) -> None:
        n_rows = len(self._samples)
        if len(values) == n_rows and isinstance(rows, slice):
            self._features[extract] = values, np.ones(n_rows, bool)
            return
        if extract not in self._features:
            empty = np.empty((n_rows, *values.shape[1:]), values.dtype), np.zeros(n_rows, bool)
            self._features.setdefault(extract, empty)
        table, is_known = self._features[extract]
        table[rows], is_known[rows] = values, True


def _as_index(rows: NDArray[np.intp]) -> slice | NDArray[np.intp]:
    """A slice if the rows are consecutive. Those are not copied, so what is picked must not be changed."""
    is_run = len(rows) == 1 or (len(rows) > 0 and (rows[1:] - rows[:-1] == 1).all())
    return slice(rows[0], rows[-1] + 1) if is_run else rows


def _pick(samples: Rows, rows: NDArray[np.intp]) -> NDArray[np.float32]:
    return samples[_as_index(rows)] if isinstance(samples, np.ndarray) else samples[rows]
