"""What every format's reader returns: columns of one length, not yet told apart into time and signals."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

BLOCK_VALUES = 1 << 20

Blocks = Callable[[Sequence[int], int, int | None], Iterator[NDArray]]
"""Yields the given columns from row `start` to row `stop`, as float arrays (n_columns, k)."""


@dataclass(frozen=True)
class Rate:
    """A sample rate, and the place in the file that gives it."""

    hz: float
    source: str


@dataclass(frozen=True)
class Column:
    """One column. Its `kind` is what the format itself says of it.

    A `signal` is known to be one, as in a WAV file. A `number` may also be time, an index or empty, which
    its values decide. A `clock` holds dates or times of day, in seconds. `text` is never read.
    """

    name: str | None = None
    unit: str = ""
    kind: Literal["signal", "number", "clock", "text"] = "number"
    rates: tuple[Rate, ...] = ()


@dataclass(frozen=True)
class Table:
    """A sheet, a group, an array, or a whole file. `refusal` says why it is no recording."""

    name: str
    columns: tuple[Column, ...]
    n_rows: int | None
    blocks: Blocks
    refusal: str | None = None


def in_slices(n_rows: int, width: int, cut: Callable[[Sequence[int], int, int], NDArray]) -> Blocks:
    """The blocks of a source that can seek. `cut` returns some columns of some rows, as (n_columns, k)."""
    step = max(1, BLOCK_VALUES // max(width, 1))

    def blocks(columns: Sequence[int], start: int, stop: int | None) -> Iterator[NDArray]:
        end = n_rows if stop is None else min(stop, n_rows)
        for first in range(start, end, step):
            yield as_floats(cut(columns, first, min(first + step, end)))

    return blocks


def in_memory(columns: Sequence[NDArray] | NDArray) -> Blocks:
    """The blocks of columns that are already loaded, or mapped."""
    return in_slices(
        len(columns[0]), len(columns), lambda chosen, a, b: np.stack([columns[i][a:b] for i in chosen])
    )


def as_floats(array: NDArray) -> NDArray:
    """`array` as float32 where that loses nothing, else as float64."""
    return np.asarray(array, dtype=np.float32 if np.can_cast(array.dtype, np.float32) else np.float64)
