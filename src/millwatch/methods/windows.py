"""Equal windows of signal, read a batch at a time, with their features computed once."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from millwatch import progress

BATCH_SAMPLES = 1 << 21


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


@dataclass(frozen=True, eq=False)
class Windows:
    """A selection of windows. Each channel of each window is finite, varies, and has its mean removed."""

    format: WindowFormat
    _samples: Rows
    _rows: NDArray[np.intp]
    _features: dict[Hashable, tuple[NDArray[Any], NDArray[np.bool_]]] = field(default_factory=dict)

    @classmethod
    def of(cls, samples: Rows, format: WindowFormat) -> Self:
        """All of `samples`, which has the shape (n_windows, n_channels, n_times)."""
        return cls(format, samples, np.arange(len(samples)))

    def __len__(self) -> int:
        return len(self._rows)

    def take(self, selection: ArrayLike) -> Self:
        """Some of the windows, by index or by mask. They share their computed features with these."""
        return replace(self, _rows=self._rows[np.asarray(selection)])

    def batches(self, size: int | None = None) -> Iterator[NDArray[np.float32]]:
        """The samples in order, as arrays of shape (at most `size`, n_channels, n_times)."""
        size = size or self.format.batch_windows
        for start in range(0, len(self), size):
            yield self._samples[self._rows[start : start + size]]

    def features(self, extract: Extractor, description: str = "Computing features") -> NDArray[Any]:
        """`extract` of every window, one row each.

        Results are kept under `extract` itself, so a function or a frozen dataclass with `__call__` runs once
        a window however many folds ask for it. For results too large to keep, use `batches`.
        """
        kept = self._features.get(extract)
        missing = self._rows if kept is None else self._rows[~kept[1][self._rows]]
        if kept is None or len(missing):
            size = self.format.batch_windows
            with progress.task(description, len(missing)) as advance:
                for start in range(0, len(missing), size):
                    rows = missing[start : start + size]
                    values = extract(self._samples[rows])
                    if kept is None:
                        table = np.empty((len(self._samples), *values.shape[1:]), values.dtype)
                        kept = self._features[extract] = table, np.zeros(len(table), bool)
                    kept[0][rows] = values
                    kept[1][rows] = True
                    advance(len(rows))
        assert kept is not None, "features of no windows have no shape"
        return kept[0][self._rows]
