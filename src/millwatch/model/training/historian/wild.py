"""Wild values of a tag: far from all the others, while the mill sounds as usual. An instrument gives them when it is
calibrated or fails, and the historian stores them with good quality.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from millwatch.model.training.historian.standstill import Array, Mask
from millwatch.recordings.clock.zones import Seconds
from millwatch.recordings.historian.tag import Tag

# A value is far if it lies outside these quantiles by this many times the distance between them.
_USUAL, _FAR = (0.2, 0.8), 1.5
_LEAST_WINDOWS = 12
_RIDGE = 0.3
# A fuller mill's sound changes less and less. So the signal confirms a far value if it goes this share of the way
# there, or passes every usual reading by this share of their range.
_SHARE_OF_THE_WAY, _BEYOND = 1 / 3, 0.1
# An overload may also sound like nothing else: this many times as far from the mean spectrum as usual windows get.
_STRANGE = 1.4


@dataclass(frozen=True)
class WildPeriod:
    samples: slice
    """Of the tag."""
    value: float
    """The tag's median over the period's windows."""
    heard: float
    """The level that those windows sound like."""
    rows: NDArray[np.intp]
    """The windows."""


def without_far(tag: Tag) -> Tag:
    """Remove the far values, wild or real. The tag itself is returned if it has none."""
    is_far = _sides(tag.values, tag.values) != 0
    return without(tag, is_far) if is_far.any() and not tag.states else tag


def without(tag: Tag, is_dropped: Mask) -> Tag:
    is_cut = is_dropped | np.append(is_dropped[1:], False) & (not tag.is_held)
    return replace(tag, values=np.where(is_dropped, np.nan, tag.values), is_bridged=tag.is_bridged & ~is_cut)


def wild_periods(
    tag: Tag, times_s: Seconds, bands: NDArray[np.floating], is_running: Mask
) -> list[WildPeriod]:
    """Find the periods of far values that the signal does not confirm. `times_s` has each window's time on the tag's
    axis, and `bands` its spectrum.
    """
    values = np.where(is_running, tag.at(times_s), np.nan)
    if tag.states or np.isfinite(values).sum() < _LEAST_WINDOWS:
        return []
    is_far = _sides(values, values) != 0
    if not is_far.any():
        return []
    is_usual = np.isfinite(values) & ~is_far
    heard, strangeness = _listen(bands, values, is_usual)
    centre, most_strange = np.median(values[is_usual]), _STRANGE * np.quantile(strangeness[is_usual], 0.99)

    # A period is a run of samples that are far on one side. A far window lies just before or after one of those.
    sides = _sides(tag.values, values)
    runs = np.cumsum(np.diff(sides, prepend=0) != 0)
    far = np.flatnonzero(is_far)
    after = np.clip(np.searchsorted(tag.times_s, times_s[far], "right"), 1, len(runs) - 1)
    run_of = np.where(sides[after - 1] != 0, runs[after - 1], runs[after])
    periods = []
    for run in np.unique(run_of):
        rows = far[run_of == run]
        value, level = float(np.median(values[rows])), float(np.median(heard[rows]))
        side = np.sign(value - centre)
        is_confirmed = (
            side * (level - centre) >= _SHARE_OF_THE_WAY * abs(value - centre)
            or side * level > (side * heard[is_usual]).max() + _BEYOND * np.ptp(heard[is_usual])
            or np.median(strangeness[rows]) > most_strange
        )
        if not is_confirmed:
            periods.append(WildPeriod(slice(*np.searchsorted(runs, [run, run + 1])), value, level, rows))
    return periods


def _sides(values: Array, among: Array) -> NDArray[np.intp]:
    """1 for each value that is far above those of `among`, -1 for each far below, and 0 for the rest."""
    low, high = np.nanquantile(among, _USUAL)
    reach = _FAR * (high - low) or np.inf
    return (values > high + reach).astype(np.intp) - (values < low - reach)


def _listen(bands: NDArray[np.floating], values: Array, is_usual: Mask) -> tuple[Array, Array]:
    """Each window's level by a ridge regression on the usual windows, and its distance from their mean spectrum."""
    known, mean = bands[is_usual].astype(float), values[is_usual].mean()
    scaled = (bands - known.mean(axis=0)) / (known.std(axis=0) + 1e-9)
    x = scaled[is_usual]
    weights = np.linalg.solve(x.T @ x + _RIDGE * len(x) * np.eye(x.shape[1]), x.T @ (values[is_usual] - mean))
    return scaled @ weights + mean, np.linalg.norm(scaled, axis=1)
