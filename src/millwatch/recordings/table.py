"""What every format's reader returns: columns of one length, not yet told apart into time and signals."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from millwatch.recordings.clock.dates import ORDERS, Stamp

BLOCK_VALUES = 1 << 20
SMALL_VALUES = 1 << 23
"""A table up to this size may be loaded on opening, where that spares decoding it twice."""
AT_ONCE = 1 << 62
"""Pass this as `stop` to read to the end and to say that all rows will be kept, so that a reader may return one
block.
"""

NO_NUMBERS = "it holds no table of numbers."
SPECTRUM = "this is a spectrum, not a time signal. Export the waveform that it was computed from."
UNCLOSED = "the recorder never closed it, or its end is lost. All its complete samples are read."
CLOCK_DOUBT_S = 0.02
"""The uncertainty of a computer's time stamps. On Windows, the clock ticks every 16 ms."""

Blocks = Callable[[Sequence[int], int, int | None], Iterator[NDArray]]
"""Yields the given columns from row `start` to row `stop`, as float arrays (n_columns, k)."""


@dataclass(frozen=True)
class Rate:
    """A sample rate, and where it comes from.

    `from_step` means that it was computed from a time step, which may have been rounded. `is_guess` means that it
    only has a likely name, such as `FS`, which may also be a full scale.
    """

    hz: float
    source: str
    from_step: bool = False
    is_guess: bool = False

    @classmethod
    def of_step(cls, step_s: float, source: str) -> "tuple[Rate, ...]":
        """The rate that a time step means, without the noise of the division. A step of 0 or less gives none."""
        return (cls(float(f"{1 / step_s:.12g}"), source, from_step=True),) if step_s > 0 else ()


@dataclass(frozen=True)
class Start:
    """A clock time that a file states, with its zone if the file gives one, and where the file says so.

    It has several `meanings` if its day and month can be swapped. `doubt_s` is how far two time stamps of the same
    moment may differ.
    """

    meanings: Stamp
    source: str
    doubt_s: float = 0.0

    @classmethod
    def at(cls, time: datetime, source: str, doubt_s: float = 0.0) -> "Start":
        return cls(dict.fromkeys(ORDERS, time), source, doubt_s)

    @property
    def time(self) -> datetime | None:
        """The time, or None if the date is ambiguous."""
        time, *others = set(self.meanings.values())
        return None if others else time

    def later(self, seconds: float, source: str | None = None) -> "Start | None":
        """Return the start that lies `seconds` later, or None if that is outside the calendar."""
        try:
            meanings = {order: time + timedelta(seconds=seconds) for order, time in self.meanings.items()}
        except (OverflowError, ValueError):
            return None
        return Start(meanings, source or self.source, self.doubt_s)

    def seconds_after(self, other: "Start") -> float:
        """Return the smallest difference between the meanings of two starts, or 0 if only one of them has a time
        zone.
        """
        pairs = [(a, b) for a in self.meanings.values() for b in other.meanings.values()]
        return min(
            ((a - b).total_seconds() for a, b in pairs if bool(a.tzinfo) == bool(b.tzinfo)),
            key=abs,
            default=0,
        )


@dataclass(frozen=True)
class Column:
    """One column, with the rates that the file states for it. `declared` is what the format says of it.

    `signal` means that the format guarantees a signal, as WAV does. A `number` column may also be time, an index or
    empty, and its values decide. A `clock` column holds dates or times of day, in seconds. `text` is never read.

    `start` is the time of a signal's first sample, and `offset_s` its place on an axis that the file's channels share.
    In a column of time, `zero` is the time that the value 0 stands for.
    """

    name: str | None = None
    unit: str = ""
    declared: Literal["signal", "number", "clock", "text"] = "number"
    rates: tuple[Rate, ...] = ()
    start: Start | None = None
    offset_s: float = 0.0
    zero: Start | None = None


@dataclass(frozen=True)
class Table:
    """A sheet, a group, an array or a whole file. If it is not a recording, `refusal` says why.

    `is_seekable` means that any row can be read from disk without reading those before it. `start` applies to the
    columns that have none of their own. `notes` tell the user what was repaired or left out.
    """

    name: str
    columns: tuple[Column, ...]
    n_rows: int | None
    blocks: Blocks
    refusal: str | None = None
    n_rows_guess: int = 0
    is_seekable: bool = False
    start: Start | None = None
    notes: tuple[str, ...] = ()

    @property
    def rough_n_rows(self) -> int:
        return self.n_rows or self.n_rows_guess

    @classmethod
    def refused(cls, name: str, reason: str) -> "Table":
        return cls(name, (), 0, lambda *_: iter(()), reason)

    @classmethod
    def of(cls, name: str, columns: Sequence[Column], values: NDArray) -> "Table":
        """A table in memory. `values` has a row for each column that is not text."""
        readable = [i for i, column in enumerate(columns) if column.declared != "text"]

        def blocks(chosen: Sequence[int], start: int, stop: int | None) -> Iterator[NDArray]:
            rows = [readable.index(i) for i in chosen]
            return (picked(part, rows) for part in within([values], start, stop))

        return cls(name, tuple(columns), values.shape[1], blocks)

    def scan(self, columns: Sequence[int], description: str) -> Iterator[NDArray]:
        """All blocks of some columns, with progress shown if they are many."""
        blocks = self.blocks(columns, 0, None)
        if self.rough_n_rows * len(self.columns) < BLOCK_VALUES:
            return blocks
        from millwatch import progress

        return progress.track(blocks, description)

    def loaded(self) -> "Table":
        """The same table, parsed once and kept in memory as one block."""
        if self.n_rows is not None:
            return self
        readable = [i for i, column in enumerate(self.columns) if column.declared != "text"]
        store, n_rows = np.empty((len(readable), self.n_rows_guess)), 0
        for piece in self.scan(readable, "Reading a table"):
            end = n_rows + piece.shape[1]
            if end > store.shape[1]:
                filled, store = store[:, :n_rows], np.empty((len(readable), end + n_rows // 2))
                store[:, :n_rows] = filled
            store[:, n_rows:end], n_rows = piece, end
        # Move the rows together in place. Allocating a copy would add a third to the time of reading.
        values = store.reshape(-1)[: len(store) * n_rows].reshape(len(store), n_rows)
        for i in range(1, len(store)):
            values[i] = store[i, :n_rows]
        blocks = Table.of(self.name, self.columns, values).blocks
        return replace(self, n_rows=n_rows, blocks=blocks, is_seekable=False)


def in_slices(n_rows: int, width: int, cut: Callable[[Sequence[int], int, int], NDArray]) -> Blocks:
    """Make the `blocks` function of a source that can seek. `cut(columns, start, stop)` returns an array (n_columns,
    k).
    """

    def blocks(columns: Sequence[int], start: int, stop: int | None) -> Iterator[NDArray]:
        if stop == AT_ONCE and start < n_rows:
            yield np.require(cut(columns, start, n_rows), np.float64, ["C", "W"])
            return
        for first, end in spans(start, stop, n_rows, BLOCK_VALUES // width):
            yield as_floats(cut(columns, first, end))

    return blocks


def spans(start: int, stop: int | None, n_rows: int, step: int) -> Iterator[tuple[int, int]]:
    """Divide the existing rows from `start` to `stop` into ranges of `step` rows."""
    end = n_rows if stop is None else min(stop, n_rows)
    step = max(step, 1)
    return ((first, min(first + step, end)) for first in range(start, end, step))


def within(pieces: Iterable[NDArray], start: int, stop: int | None, at: int = 0) -> Iterator[NDArray]:
    """Yield the rows from `start` to `stop` out of consecutive pieces, the first of which begins at row `at`."""
    for piece in pieces:
        part = piece[:, max(start - at, 0) : None if stop is None else max(stop - at, 0)]
        at += piece.shape[1]
        if part.shape[1]:
            yield part
        if stop is not None and at >= stop:
            return


def picked(block: NDArray, rows: Sequence[int]) -> NDArray:
    """Some rows of `block`, without a copy where they are neighbours."""
    are_neighbours = list(rows) == list(range(rows[0], rows[0] + len(rows)))
    return block[rows[0] : rows[0] + len(rows)] if are_neighbours else block[list(rows)]


def float_type(dtype: np.dtype) -> np.dtype:
    """float32 where that loses nothing of `dtype`, else float64."""
    return np.dtype(np.float32 if np.can_cast(dtype, np.float32) else np.float64)


def as_floats(array: NDArray) -> NDArray:
    return np.asarray(array, float_type(array.dtype))


def as_seconds(stamps: NDArray, origin: np.datetime64 | np.timedelta64) -> NDArray:
    """Dates or durations as seconds from `origin`, which keeps their nanoseconds."""
    return (stamps - origin) / np.timedelta64(1, "s")
