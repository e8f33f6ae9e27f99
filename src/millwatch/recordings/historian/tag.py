"""One tag's value at any time: between its samples, but never across an outage."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from millwatch.recordings.clock.zones import Seconds

Array = NDArray[np.float64]

# A gap of over this many usual steps is an outage. For an evenly sampled tag, that allows one missing row. If a
# compressed tag's samples came at random, one step in 2,000 would exceed this multiple of the 95th percentile.
_OUTAGE_STEPS = 2.5
# A sample next to an outage still holds for half a step, and for this long at most.
_REACH_S = 30.0
_FEW_VALUES = 8
_FROZEN_SAMPLES = 10


@dataclass(frozen=True, eq=False)
class Tag:
    name: str
    unit: str
    times_s: Seconds
    """In order. They are instants, or wall times if the zone is unknown."""
    values: Array
    """NaN where the historian had none. For a tag of states, the index of each."""
    states: tuple[str, ...] | None
    is_held: bool
    """Whether a value holds until the next sample, as a state does. Otherwise the tag is interpolated linearly."""
    is_bridged: NDArray[np.bool_]
    """Whether the tag is known from each sample to the next."""
    longest_gap_s: float
    """A longer time without a sample is an outage."""
    step_s: float
    """The usual time between samples."""

    @classmethod
    def of(
        cls,
        name: str,
        unit: str,
        times_s: Seconds,
        values: Array,
        states: tuple[str, ...] | None = None,
        *,
        export_s: Callable[[], Seconds] | None = None,
        longest_gap_s: float | None = None,
    ) -> Self:
        """`export_s` gives the times of all the export's rows, in order. They show when the historian was running."""
        order = np.argsort(times_s, kind="stable")
        times_s, values = times_s[order], values[order]
        steps_s = np.diff(np.unique(times_s))
        step_s = float(np.median(steps_s)) if len(steps_s) else 0.0
        is_even = len(steps_s) >= 10 and float(np.mean(np.abs(steps_s - step_s) <= 0.1 * step_s)) >= 0.8
        is_held = states is not None or _is_switch(values)
        is_on_change = is_held and not is_even
        if is_even and not is_held:
            values = _without_frozen(values)
        if export_s is not None and is_on_change:
            times_s, values = _while_running(times_s, values, export_s())
        gaps_s = np.diff(times_s)
        limit_s = longest_gap_s or (np.inf if is_on_change else _outage_s(steps_s, is_even))
        is_bridged = gaps_s <= limit_s
        if not (longest_gap_s or is_even or is_held):
            is_bridged |= _is_steady(values, ~is_bridged)
        is_bridged &= ~np.isnan(values[:-1]) & (is_held | ~np.isnan(values[1:]))
        return cls(
            name, unit, times_s, values, states, is_held, np.append(is_bridged, False), limit_s, step_s
        )

    def at(self, times_s: Seconds) -> Array:
        """The values at times of any shape. NaN where the historian does not know."""
        own_s, last = self.times_s, len(self.times_s) - 1
        following = np.searchsorted(own_s, times_s, "right")
        before, after = np.maximum(following - 1, 0), np.minimum(following, last)
        since_s, until_s, reach_s = (
            times_s - own_s[before],
            own_s[after] - times_s,
            min(self.step_s / 2, _REACH_S),
        )
        nearest = np.where(np.abs(since_s) <= np.abs(until_s), before, after)
        edge = np.where(np.minimum(np.abs(since_s), np.abs(until_s)) <= reach_s, self.values[nearest], np.nan)
        between = self.values[before]
        if not self.is_held:
            between = between + (self.values[after] - between) * since_s / np.maximum(since_s + until_s, 1e-9)
        return np.where(self.is_bridged[before] & (since_s >= 0), between, edge)

    def over(self, starts_s: Seconds, ends_s: Seconds) -> Array:
        """Return the value at the middle of each span, or NaN if a state changes within the span."""
        middle = self.at((starts_s + ends_s) / 2)
        if not self.is_held:
            return middle
        margin_s = (ends_s - starts_s) / 10
        return np.where(self.at(starts_s + margin_s) == self.at(ends_s - margin_s), middle, np.nan)

    def is_beside_missing(self, times_s: Seconds) -> NDArray[np.bool_]:
        """Whether the sample before or after each time has no value."""
        is_missing = np.pad(np.isnan(self.values), 1)
        following = np.searchsorted(self.times_s, times_s, "right")
        return is_missing[following] | is_missing[following + 1]

    @property
    def range_s(self) -> tuple[float, float]:
        """From its first value to its last."""
        known_s = self.times_s[~np.isnan(self.values)]
        return float(known_s[0]), float(known_s[-1])


def _is_switch(values: Array) -> bool:
    """Whether a few whole numbers come again and again, as with a running signal or a set point."""
    known = values[~np.isnan(values)]
    distinct = np.unique(known)
    return (
        len(distinct) <= _FEW_VALUES
        and bool((distinct % 1 == 0).all())
        and (len(known) > len(distinct) or set(distinct) <= {0, 1})
    )


def _outage_s(steps_s: Seconds, is_even: bool) -> float:
    if not len(steps_s):
        return 0.0
    # Among few steps the longest may be the outage, so it does not count.
    return _OUTAGE_STEPS * float(
        np.median(steps_s) if is_even else np.quantile(steps_s, 0.95, method="lower")
    )


def _is_steady(values: Array, is_long: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Mark the long gaps that come from compression, since a historian stores nothing while a value is constant.

    An outage too may end where it began, by chance. So there must be several such gaps, and few others.
    """
    changes = np.abs(np.diff(values))
    usual = changes[~is_long & (changes > 0)]
    is_flat = is_long & (changes <= (np.median(usual) if len(usual) else 0))
    return is_flat & (is_flat.sum() >= max(3, 0.6 * is_long.sum()))


def _without_frozen(values: Array) -> Array:
    """Set frozen values to NaN. An export at even steps repeats the last value through an outage, which stands out
    in a tag that otherwise always changes.

    A constant value near 0 is kept, since the power of a stopped mill really is constant.
    """
    is_same = np.append(False, np.diff(values) == 0)
    runs = np.cumsum(~is_same)
    is_frozen = is_same & (np.bincount(runs)[runs] >= _FROZEN_SAMPLES)
    is_frozen &= np.abs(values) > 0.1 * np.nanmax(np.abs(values))
    is_lively = is_frozen.mean() < 0.3 and is_same[~is_frozen].mean() < 0.1
    return np.where(is_frozen & is_lively, np.nan, values)


def _while_running(times_s: Seconds, values: Array, export_s: Seconds) -> tuple[Seconds, Array]:
    """Extend a state that is stored only on change to the end of the export, but not through a time when all the
    tags are silent.
    """
    extra_s, extra = [export_s[-1:]], [values[-1:]]
    if len(export_s) >= 5 * len(times_s):
        steps_s = np.diff(export_s)
        silent_s = export_s[:-1][steps_s > 4 * _outage_s(steps_s, False)]
        extra_s.append(silent_s + 1e-3)
        extra.append(np.full(len(silent_s), np.nan))
        if len(silent_s) and silent_s[-1] >= times_s[-1]:
            extra[0] = np.full(1, np.nan)
    times_s, values = np.concatenate([times_s, *extra_s]), np.concatenate([values, *extra])
    order = np.argsort(times_s, kind="stable")
    return times_s[order], values[order]
