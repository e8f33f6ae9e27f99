"""Classifying one column as a signal, time, an index or something else. The first rule that gives an answer decides."""

from collections.abc import Callable
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from millwatch.recordings.columns import vocabulary
from millwatch.recordings.columns.time_axis import resolution
from millwatch.recordings.table import Column

ColumnKind = Literal[
    "signal", "time", "stamp", "index", "axis", "frequency", "spectrum", "rate", "marker", "text", "empty"
]


@np.errstate(all="ignore")
def kind_of(column: Column, head: NDArray, *, leads: bool = False, follows: bool = False) -> ColumnKind:
    """Classify a column from its first values, `head`.

    `leads` says that it stands before the table's signals, and `follows` that it stands after one. A lone column has
    neither.

    >>> kind_of(Column("t"), np.arange(50) / 100), kind_of(Column("t"), np.sin(np.arange(50)))
    ('time', 'signal')
    """
    known = np.isfinite(head)
    n_known = np.count_nonzero(known)
    # A value in the first row alone is a setting, such as the speed of a shaft.
    is_setting = n_known == 1 and known[0] and len(head) >= 64
    if is_setting or not n_known:
        return "signal" if np.isinf(head).any() else "empty"
    clues = _Clues(column, head if n_known == len(head) else head[known], leads, follows)
    return next(filter(None, (rule(clues) for rule in _RULES)), "signal")


def are_surely_signals(heads: NDArray) -> NDArray[np.bool_]:
    """For many columns at once, a quick test that implies `_what_swings_is_a_signal`. Most signals pass it.

    Whole numbers do not, since they may be a marker.
    """
    n_steps = heads.shape[1] - 1
    n_rises, n_falls = (
        np.bitwise_count(np.packbits(compare(heads[:, 1:], heads[:, :-1]), axis=1)).sum(axis=1)
        for compare in (np.greater, np.less)
    )
    is_no_trend = heads[:, :4].max(axis=1) >= heads[:, -4:].min(axis=1)
    has_fraction = (heads[:, :8] % 1 > 0).any(axis=1)
    return (np.minimum(n_rises, n_falls) > 0.31 * n_steps) & is_no_trend & has_fraction


class _Clues:
    """What the rules know of a column: its name, its unit, its place, and the shape of its first values."""

    def __init__(self, column: Column, values: NDArray, leads: bool, follows: bool) -> None:
        stem, unit_in_name = vocabulary.split_unit(column.name or "")
        self.name, self.unit = vocabulary.words(stem), column.unit or unit_in_name
        self.is_clock, self.leads, self.follows = column.declared == "clock", leads, follows
        self.values, self.steps = values, values[1:] - values[:-1]
        self.n_rises, self.n_falls = np.count_nonzero(self.steps > 0), np.count_nonzero(self.steps < 0)

    @cached_property
    def is_whole(self) -> bool:
        return bool((self.values == np.rint(self.values)).all())

    @cached_property
    def counts_rows(self) -> bool:
        return self.is_whole and bool(np.median(self.steps) == 1)

    @cached_property
    def climbs(self) -> bool:
        """Whether nearly every step rises. This finds a time column with gaps or jitter too, so that those are
        reported.
        """
        is_steady = self.n_falls <= 0.01 * self.n_rises and self.n_rises >= 0.9 * len(self.steps)
        return len(self.values) >= 32 and bool(is_steady)

    @cached_property
    def rises_evenly(self) -> bool:
        """Whether it rises in even steps, which no sensor does. A few gaps, and restarts from the lowest value, are
        allowed.
        """
        if len(self.values) < 32 or self.n_rises < 0.7 * len(self.steps):
            return False
        step = np.median(self.steps)
        slack = max(0.01 * step, min(1.01 * resolution(self.values), step / 2))
        restarts = self.values[1:] <= self.values.min() + slack
        return bool(np.mean((np.abs(self.steps - step) <= slack) | restarts) > 0.98)


def _dates_are_time(clues: _Clues) -> ColumnKind | None:
    return "time" if clues.is_clock else None


def _small_codes_named_so_are_a_marker(clues: _Clues) -> ColumnKind | None:
    is_marker = vocabulary.MARKER.fullmatch(clues.name) and clues.is_whole and np.ptp(clues.values) < 100
    return "marker" if is_marker else None


def _a_constant_goes_by_its_name(clues: _Clues) -> ColumnKind | None:
    if clues.n_rises or clues.n_falls:
        return None
    return "time" if vocabulary.TIME_WORD.fullmatch(clues.name) else "signal"


def _what_swings_is_a_signal(clues: _Clues) -> ColumnKind | None:
    """A column that goes up and down is a signal, whatever its name. Later rules see only columns that mostly go one
    way.
    """
    fewer, more = sorted((clues.n_rises, clues.n_falls))
    runs_one_way = fewer <= 0.1 * more or clues.rises_evenly or _is_trend(clues.values)
    return None if runs_one_way else "signal"


def _a_unit_of_time_is_time(clues: _Clues) -> ColumnKind | None:
    return "time" if vocabulary.seconds_in(clues.unit) else None


def _rising_hertz_are_frequency(clues: _Clues) -> ColumnKind | None:
    is_named = clues.unit.lower().endswith("hz") or vocabulary.FREQUENCY.search(clues.name)
    is_axis = clues.n_rises == len(clues.steps) and (clues.leads or is_line(clues.values))
    return "frequency" if is_named and (is_axis or (clues.rises_evenly and clues.n_falls <= 1)) else None


def _any_other_unit_is_a_signal(clues: _Clues) -> ColumnKind | None:
    is_count = clues.unit.lower() in ("-", "sequence", "sample", "samples")
    return "signal" if vocabulary.as_unit(clues.unit) and not is_count else None


def _a_word_for_time_is_time(clues: _Clues) -> ColumnKind | None:
    return "time" if vocabulary.TIME_WORD.search(clues.name) else None


def _a_named_count_is_an_index(clues: _Clues) -> ColumnKind | None:
    return "index" if clues.name and clues.counts_rows and vocabulary.INDEX.fullmatch(clues.name) else None


def _a_ramp_named_by_a_letter_is_time(clues: _Clues) -> ColumnKind | None:
    """After a signal, the name `x` more likely means the axis of a sensor."""
    is_letter = vocabulary.TIME_LETTER.fullmatch(clues.name) and (clues.leads or clues.name != "x")
    if is_letter and (clues.climbs or clues.rises_evenly or is_line(clues.values, min_rows=3)):
        return "index" if clues.counts_rows else "time"
    return None


def _a_ramp_beside_a_signal_is_an_axis(clues: _Clues) -> ColumnKind | None:
    """Such a ramp is time only if it has no name, since the earlier rules would have recognised a name for time."""
    if not (clues.leads or clues.follows) or vocabulary.SENSOR.fullmatch(clues.name):
        return None
    is_rough = clues.climbs and (clues.counts_rows or (not clues.name and _is_broken_line(clues.values)))
    # Under a name that means neither time nor a count, a ramp that restarts may be a sawtooth wave.
    rises_evenly = clues.rises_evenly and not (clues.name and clues.n_falls)
    if rises_evenly or (clues.leads and (is_rough or is_line(clues.values))):
        return "index" if clues.counts_rows else "axis" if clues.name else "time"
    return None


_RULES: tuple[Callable[[_Clues], ColumnKind | None], ...] = (
    _dates_are_time,
    _small_codes_named_so_are_a_marker,
    _a_constant_goes_by_its_name,
    _what_swings_is_a_signal,
    _a_unit_of_time_is_time,
    _rising_hertz_are_frequency,
    _any_other_unit_is_a_signal,
    _a_word_for_time_is_time,
    _a_named_count_is_an_index,
    _a_ramp_named_by_a_letter_is_time,
    _a_ramp_beside_a_signal_is_an_axis,
)


def _is_broken_line(values: NDArray) -> bool:
    """Whether `values` rise evenly but for gaps or jitter, unlike the start of a slow wave."""
    steps = np.diff(values)
    return np.mean(np.isclose(steps, np.median(steps), rtol=0.1, atol=0)) > 0.8 or _trend(values) > 0.9995


def _is_trend(values: NDArray) -> bool:
    """Whether `values` lie close to a rising line, though some steps fall. The first test is cheap, and excludes
    most signals.
    """
    return len(values) > 32 and values[:4].max() < values[-4:].min() and _trend(values) > 0.995


def _trend(values: NDArray) -> float:
    """The correlation of `values` with a straight line."""
    x, line = values - values.mean(dtype=float), np.arange(len(values)) - (len(values) - 1) / 2
    return float(x @ line / np.sqrt((x @ x) * (line @ line)))


def is_line(values: NDArray, min_rows: int = 8) -> bool:
    """Whether `values` rise evenly, but for the rounding of their last digit."""
    if len(values) < min_rows or not np.isfinite(values).all() or values[-1] <= values[0]:
        return False
    rise = float(values[-1]) - float(values[0])
    off_line = np.ptp(values - np.linspace(float(values[0]), float(values[-1]), len(values)))
    return bool(off_line <= min(2 * resolution(values), rise / 50) + rise * 1e-6)
