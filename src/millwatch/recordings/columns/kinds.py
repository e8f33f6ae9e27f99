"""The kind of each column of a table: from the column itself, and then from the columns beside it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from millwatch.recordings.clock.zones import DAY_S
from millwatch.recordings.columns.header_facts import rates_in
from millwatch.recordings.columns.kind_rules import ColumnKind, are_surely_signals, is_line, kind_of
from millwatch.recordings.columns.spectra import with_spectra
from millwatch.recordings.table import SPECTRUM, Rate, Table
from millwatch.wording import listed

HEAD_ROWS = 4096
TURN_ROWS = 96
TURNS = "its rows alternate between several channels. Save it with one column for each channel."


@dataclass(frozen=True)
class Survey:
    """A table with the kind of each column, and the rates that its columns of constants state.

    `onsets` has the first value and the mean step of each time column. `periods` has the value at which a time
    column wraps round to 0 without a gap, as a time of day does at midnight.
    """

    table: Table
    kinds: tuple[ColumnKind, ...]
    rates: tuple[Rate, ...] = ()
    onsets: dict[int, tuple[float, float]] = field(default_factory=dict)
    periods: dict[int, float] = field(default_factory=dict)

    def having(self, kind: ColumnKind) -> list[int]:
        return [i for i, other in enumerate(self.kinds) if other == kind]

    def axes_of(self, signal: int) -> list[int]:
        """Return the time columns nearest before a signal, the most precise first. If there are none, return an
        index column.
        """
        times = self._times
        last = max((j for j in times if j < signal), default=None)
        if last is not None and len(times) > 1:
            first = max((j for j in self.having("signal") if j < last), default=-1)
            times = [j for j in times if first < j <= last]
        return sorted(times, key=lambda j: self.table.columns[j].declared == "clock") or self._indices[:1]

    @cached_property
    def _times(self) -> list[int]:
        return self.having("time")

    @cached_property
    def _indices(self) -> list[int]:
        return self.having("index")

    @property
    def fault(self) -> str | None:
        """The reason why this table is not a recording, or None."""
        is_spectrum = "frequency" in self.kinds or ("spectrum" in self.kinds and "signal" not in self.kinds)
        return SPECTRUM if is_spectrum else self.table.refusal

    @property
    def is_usable(self) -> bool:
        return "signal" in self.kinds and not self.fault

    @property
    def is_scanned(self) -> bool:
        """Whether some column is read to its end on opening: for gaps, or for a signal that begins late."""
        return not {"time", "index", "empty"}.isdisjoint(self.kinds)

    @property
    def is_timed(self) -> bool:
        return "time" in self.kinds or bool(self.rates) or any(c.rates for c in self.table.columns)


@np.errstate(all="ignore")
def survey(table: Table) -> Survey:
    """Classify the columns of a table from its first rows."""
    kinds: list[ColumnKind] = ["text" if column.declared == "text" else "signal" for column in table.columns]
    unknown = [i for i, column in enumerate(table.columns) if column.declared in ("number", "clock")]
    pieces = list(table.blocks(unknown, 0, HEAD_ROWS)) if unknown else []
    if not pieces:
        return Survey(table, tuple(kinds if table.n_rows != 0 and not unknown else ["empty" for _ in kinds]))
    heads = np.ascontiguousarray(pieces[0]) if len(pieces) == 1 else np.hstack(pieces)
    head = dict(zip(unknown, heads, strict=True))
    # A straight ramp can only be an axis if the table also has a column that is not one.
    has_other = len(unknown) < len(kinds) - kinds.count("text") or (
        len(head) > 1 and not all(map(is_line, head.values()))
    )
    rates: list[Rate] = []
    for (i, values), is_signal in zip(head.items(), are_surely_signals(heads), strict=True):
        column = table.columns[i]
        if is_signal and column.declared == "number":
            continue
        follows = "signal" in kinds[:i]
        kinds[i] = kind_of(column, values, leads=has_other and not follows, follows=has_other and follows)
        if (
            column.name
            and values[0] == values[-1]
            and (values == values[0]).all()
            and (found := rates_in({column.name: values[0]}))
        ):
            kinds[i] = "rate"
            rates += found
    if "time" in kinds and _shares_times(head, kinds):
        return Survey(Table.refused(table.name, TURNS), ())
    periods = {i: float(DAY_S) for i in head if table.columns[i].declared == "clock"}
    for i in (i for i in head if kinds[i] == "time"):
        if _follows_a_clock(table, head, i):
            kinds[i - 3 : i] = ["stamp", "stamp", "stamp"]
            periods[i] = 1e3 if np.nanmax(head[i]) < 1e3 else 1e6
    kinds = with_spectra(table, head, kinds)
    if spectra := [repr(table.columns[i].name or i + 1) for i in head if kinds[i] == "spectrum"]:
        table = replace(table, notes=(*table.notes, f"the spectrum in column {listed(spectra)} is left out."))
    late = [i for i in head if kinds[i] == "empty"]
    for block in table.blocks(late, HEAD_ROWS, None) if late else ():
        for i in np.compress(~np.isnan(block).all(axis=1), late):
            kinds[i] = "signal"
        if "empty" not in kinds:
            break
    onsets = {i: _onset(head[i]) for i in head if kinds[i] == "time"}
    return Survey(table, tuple(kinds), tuple(rates), onsets, periods)


def _follows_a_clock(table: Table, head: dict[int, NDArray], i: int) -> bool:
    """Whether column `i` holds the fraction of a second, after unnamed columns of hours, minutes and seconds."""
    parts = range(i - 3, i)
    if not all(j in head and not table.columns[j].name for j in (*parts, i)):
        return False
    values = np.array([head[j] for j in parts])
    is_clock = (values % 1 == 0).all() and (values >= 0).all() and (values.max(axis=1) < [24, 60, 61]).all()
    return bool(is_clock and np.mean(np.diff(values) != 0) < 0.02)


def _onset(values: NDArray) -> tuple[float, float]:
    first, last = np.flatnonzero(np.isfinite(values))[[0, -1]]
    step = (float(values[last]) - float(values[first])) / max(int(last - first), 1)
    return float(values[first]) - int(first) * step, step


def takes_turns(items: Sequence[object]) -> bool:
    """Whether `items` cycle through a few values in order, as the channel names do in a table with a row for each
    channel.
    """
    period = len(set(items))
    return 1 < period <= len(items) / 4 and all(a == b for a, b in zip(items, items[period:], strict=False))


def _shares_times(head: dict[int, NDArray], kinds: Sequence[ColumnKind]) -> bool:
    """Whether each time is repeated for several rows, with a column that numbers their channels."""
    repeats = any(
        np.mean(np.diff(head[i]) == 0) > 0.4 for i in head if kinds[i] == "time" and len(head[i]) > 1
    )
    return repeats and any(takes_turns(head[i][:TURN_ROWS].tolist()) for i in head if kinds[i] == "signal")
