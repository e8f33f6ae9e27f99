"""The networks that give each impact of each channel a score."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from millwatch.features.attacks_1 import attacks
from millwatch.features.impact_inputs_1 import network_inputs
from millwatch.features.impacts_1 import Impacts, Impacts1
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

# So many impacts keep the arrays in the processor's cache.
_IMPACTS_AT_ONCE = 768


@lru_cache(maxsize=16)
def finder(window: WindowFormat) -> Impacts1:
    return Impacts1(window.rate_hz, window.n_times)


@dataclass(frozen=True, eq=False)
class Listener:
    """Turns windows into an array of `SLOT`, of shape (n_windows, n_channels, the most impacts in a row)."""

    window: WindowFormat
    experts: dict[str, Perceptron]
    """By the names in `EXPERTS`. Each reads as many of the last inputs as it has weights for."""
    nuisance: Perceptron | None
    """The log odds that an impact is like those that were marked as harmless, and not a foreign body's."""
    usual_rises: Array
    """Shape (n_bands, n_channels): how far the feed's stronger impacts rise in each band."""

    def __call__(self, windows: Array) -> NDArray[np.void]:
        return listen([self] * len(windows), windows)

    def odds(self, inputs: Array) -> Array:
        """Shape (n_impacts, n_experts)."""
        return np.array([self.experts[name](inputs) for name in EXPERTS]).T


def listen(listeners: Sequence[Listener], windows: Array) -> NDArray[np.void]:
    """The slots of windows of one format, each by its own listener. The impacts are described for all together."""
    find, n_channels = finder(listeners[0].window), windows.shape[1]
    slots = np.zeros((len(windows), n_channels, find.most), SLOT)
    step = max(1, _IMPACTS_AT_ONCE // slots[0].size)
    for first in range(0, len(windows), step):
        rows, some = windows[first : first + step].reshape(-1, find.n_times), slots[first : first + step]
        impacts = find(rows)
        owners, channels = np.divmod(impacts.rows, n_channels)
        inputs = network_inputs(impacts.levels, attacks(rows, impacts, find.hop), channels, n_channels)
        found, excess, stop = np.zeros(len(channels), SLOT), rises(impacts).T, 0
        for listener, alike in groupby(listeners[first : first + step]):
            own = slice(*owners.searchsorted([stop, stop := stop + len(list(alike))]))
            excess[own] -= listener.usual_rises.T[channels[own]]
            found["odds"][own] = listener.odds(inputs[:, own])
            if listener.nuisance:
                found["nuisance"][own] = listener.nuisance(inputs[:, own])
        found["is_used"], found["band"] = True, excess.argmax(axis=1)
        ranks = np.arange(len(found)) - impacts.rows.searchsorted(impacts.rows)
        some.put(impacts.rows * find.most + ranks, found)
        some["ends"] = impacts.ends.reshape(-1, n_channels, 1, 2)
    return slots


def rises(impacts: Impacts) -> Array:
    """Shape (n_bands, n_impacts): how far the first 32 ms lie above what sounded just before."""
    before, attack, decay = impacts.levels[:3]
    return np.maximum(attack, decay) - before
