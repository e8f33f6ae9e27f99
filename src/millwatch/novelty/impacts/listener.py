"""The networks that give each impact of each channel a score."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from millwatch.compiled import kernel
from millwatch.features.attacks_1 import attacks
from millwatch.features.impact_inputs_1 import network_inputs
from millwatch.features.impacts_1 import Impacts, Impacts1, Indices
from millwatch.features.rings_1 import rings
from millwatch.features.windows import WindowFormat
from millwatch.learn.perceptron import Perceptron

Array = NDArray[np.float32]

EXPERTS = ("clear", "faint", "shape")
"""`clear` learns from synthetic impacts that are as loud as the feed's, and `faint` from those that the feed nearly
masks. `shape` reads only how an impact starts and rings, and so depends least on the feed that it was trained on."""

SLOT = np.dtype(
    [("is_used", "?"), ("band", "u1"), ("odds", "f4", len(EXPERTS)), ("nuisance", "f4"), ("ends", "f4", 2)],
    align=True,
)
"""The place for one impact. It has the band in which the impact stands out most, each expert's log odds, those of a
known nuisance, and the `Impacts.ends` of its window and channel."""

# With fewer, the calls to NumPy take more time than the processor's cache saves.
_IMPACTS_AT_ONCE = 2560


@lru_cache(maxsize=16)
def finder(window: WindowFormat) -> Impacts1:
    return Impacts1(window.rate_hz, window.n_times)


@dataclass(frozen=True, eq=False)
class Listener:
    """Turns windows into an array of `SLOT`, of shape (n_windows, n_channels, the most impacts in a row).

    An impact's rings take long to measure, and change nothing if all else shows that it is the feed's. So each impact
    is first judged as if it had the usual rings, and only the doubtful ones are judged again with their own.
    """

    window: WindowFormat
    experts: dict[str, Perceptron]
    """By the names in `EXPERTS`. Each reads as many of the last inputs as it has weights for."""
    nuisance: Perceptron | None
    """The log odds that an impact is like those that were marked as harmless, and not a foreign body's."""
    usual_rises: Array
    """Shape (n_bands, n_channels): how far the feed's stronger impacts rise in each band."""
    usual_details: Array
    """Shape (n_channels, n_bands): the median `Impacts.details` of normal running."""
    usual_rings: Array
    """The mean rings of the feed's impacts."""
    doubtful_odds: float
    """An impact is judged again if the sum of the experts' first log odds is above this."""

    def __call__(self, windows: Array) -> NDArray[np.void]:
        return listen([self] * len(windows), windows)

    def odds(self, inputs: Array) -> Array:
        """Shape (n_impacts, n_experts)."""
        return np.array([self.experts[name](inputs) for name in EXPERTS]).T

    @cached_property
    def without_rings(self) -> "Listener":
        """The listener whose networks read no rings, and take the usual ones for granted."""
        experts = {name: network.given(self.usual_rings) for name, network in self.experts.items()}
        return replace(
            self, experts=experts, nuisance=self.nuisance and self.nuisance.given(self.usual_rings)
        )

    def judge(self, inputs: Array, slots: NDArray[np.void]) -> None:
        slots["odds"] = self.odds(inputs)
        if self.nuisance:
            slots["nuisance"] = self.nuisance(inputs)


def listen(listeners: Sequence[Listener], windows: Array) -> NDArray[np.void]:
    """The slots of windows of one format, each by its own listener. The impacts are described for all together."""
    slots = np.zeros((*windows.shape[:2], finder(listeners[0].window).most), SLOT)
    step = max(1, _IMPACTS_AT_ONCE // slots[0].size)
    for first in range(0, len(windows), step):
        _fill(slots[first : first + step], listeners[first : first + step], windows[first : first + step])
    return slots


def _fill(slots: NDArray[np.void], listeners: Sequence[Listener], windows: Array) -> None:
    find, n_channels = finder(listeners[0].window), windows.shape[1]
    rows = windows.reshape(-1, find.n_times)
    impacts = find(rows, np.concatenate([listener.usual_details for listener in listeners]))
    owners, channels = np.divmod(impacts.rows, n_channels)
    inputs = network_inputs(impacts.levels, attacks(rows, impacts, find.hop), channels, n_channels)
    found, limits = np.zeros(len(owners), SLOT), np.empty(len(owners))
    for listener, own in _shares(listeners, owners):
        listener.without_rings.judge(inputs[:, own], found[own])
        limits[own] = listener.doubtful_odds
    usual, bands = (
        np.hstack([each.usual_rises for each in listeners]).T.copy(),
        np.empty(len(found), np.uint8),
    )
    _most_unusual(impacts.levels.transpose(2, 0, 1), impacts.rows, usual, bands)
    found["is_used"], found["band"] = True, bands

    doubtful = np.flatnonzero(sum(found["odds"].T) > limits)
    peaks, again = rings(rows, impacts.rows[doubtful], impacts.frames[doubtful], find.hop), found[doubtful]
    inputs = with_rings(inputs.T[doubtful].T, peaks)
    for listener, own in _shares(listeners, owners[doubtful]):
        listener.judge(inputs[:, own], again[own])
    found[doubtful] = again

    ranks = np.arange(len(found)) - impacts.rows.searchsorted(impacts.rows)
    slots.put(impacts.rows * find.most + ranks, found)
    slots["ends"] = impacts.ends.reshape(-1, n_channels, 1, 2)


def _shares(listeners: Sequence[Listener], owners: Indices) -> Iterator[tuple[Listener, slice]]:
    """Each listener that has any impacts, and where they lie. `owners` gives each impact's window."""
    stop = 0
    for listener, alike in groupby(listeners):
        first, last = owners.searchsorted([stop, stop := stop + len(list(alike))])
        if first < last:
            yield listener, slice(first, last)


@kernel(allocates=False)
def _most_unusual(levels: Array, rows: Indices, usual: Array, bands: NDArray[np.uint8]) -> None:
    """Fill in the band in which each impact's `rises` lie farthest above the usual ones of its row."""
    for index in range(len(levels)):
        own, limits, most, best = levels[index], usual[rows[index]], np.float32(-np.inf), 0
        for band in range(len(limits)):
            rise = own[1, band] if own[1, band] > own[2, band] else own[2, band]
            excess = rise - own[0, band] - limits[band]
            if excess > most:
                most, best = excess, band
        bands[index] = best


def with_rings(inputs: Array, rings: Array) -> Array:
    """Each impact's `network_inputs`, and then its rings, in one piece of memory."""
    joined = np.empty((inputs.shape[1], len(inputs) + len(rings)), np.float32)
    return np.concatenate([inputs.T, rings.T], axis=1, out=joined).T


def rises(impacts: Impacts) -> Array:
    """Shape (n_bands, n_impacts): how far the first 32 ms lie above what sounded just before."""
    before, attack, decay = impacts.levels[:3]
    return np.maximum(attack, decay) - before
