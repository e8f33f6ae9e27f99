"""The networks that give each impact of each channel a score."""

from dataclasses import dataclass
from functools import lru_cache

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
        find, n_channels = finder(self.window), self.window.n_channels
        rows = windows.reshape(-1, self.window.n_times)
        slots = np.zeros((len(rows), find.most), SLOT)
        step = max(1, _IMPACTS_AT_ONCE // find.most)
        for first in range(0, len(rows), step):
            own, some = rows[first : first + step], slots[first : first + step]
            impacts = find(own)
            channels = (first + impacts.rows) % n_channels
            inputs = network_inputs(impacts.levels, attacks(own, impacts, find.hop), channels, n_channels)
            places = impacts.rows, np.arange(len(channels)) - impacts.rows.searchsorted(impacts.rows)
            some["ends"] = impacts.ends[:, None]
            some["is_used"][places], some["odds"][places] = True, self.odds(inputs)
            some["band"][places] = (rises(impacts).T - self.usual_rises.T[channels]).argmax(axis=1)
            if self.nuisance:
                some["nuisance"][places] = self.nuisance(inputs)
        return slots.reshape(len(windows), n_channels, -1)

    def odds(self, inputs: Array) -> Array:
        """Shape (n_impacts, n_experts)."""
        return np.array([self.experts[name](inputs) for name in EXPERTS]).T


def rises(impacts: Impacts) -> Array:
    """Shape (n_bands, n_impacts): how far the first 32 ms lie above what sounded just before."""
    before, attack, decay = impacts.levels[:3]
    return np.maximum(attack, decay) - before
