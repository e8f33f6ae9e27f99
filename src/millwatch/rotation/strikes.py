"""Balls that strike bare liner: impacts that are sharp, that ring, and that are far stronger than those on the toe."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

_CELL_FRAMES, _BACKGROUND_CELLS = 8, 15
# In decibels. A strike is this far over the peaks around it, and this far over the charge's own large impacts.
_SHARP_DB, _STRONG_DB = 12.0, 9.0
# A large impact of the charge is this quantile of the peaks in the loudest quarter of the turn.
_LARGE_QUANTILE = 5 / 6
# A strike far from the sensor is weaker. It counts if it rises this many times as many decibels as the median peak.
_FAR_MULTIPLE = 10.0
# From 4 to 10 ms later a struck shell still has this multiple of the power before, and this share of the peak's.
_RINGS_OVER, _RINGS_WITH = 2.0, 0.005
_AFTER, _BEFORE = np.arange(2, 5), np.arange(-5, -1)
RINGING_FRAMES = 30
"""For this many frames, a strike's ringing hides the charge's own sound."""


@dataclass(frozen=True)
class Strikes:
    frames: NDArray[np.intp]
    """The frame in which each strike has its peak."""
    strengths_db: NDArray[np.float64]
    """Each one's peak above the charge's own large impacts, so that the sensor's gain cancels."""


def find_strikes(power: NDArray[np.float32]) -> Strikes:
    """Find the strikes in one turn's frames. Steel on steel is a short contact, so it shows in the high band."""
    n_cells = -(-len(power) // _CELL_FRAMES)
    cells = np.pad(power[:, 2], (0, n_cells * _CELL_FRAMES - len(power)), "wrap").reshape(n_cells, -1)
    levels = 10 * np.log10(cells.max(axis=1) + 1e-30)
    around = sliding_window_view(np.pad(levels, _BACKGROUND_CELLS // 2, "wrap"), _BACKGROUND_CELLS)
    usual = np.sort(around, axis=1)[:, _BACKGROUND_CELLS // 2]
    rises = levels - usual
    is_peak = (levels > np.roll(levels, 1)) & (levels >= np.roll(levels, -1))
    if not is_peak.any():
        return Strikes(np.empty(0, np.intp), np.empty(0))
    loudest = usual[is_peak] >= np.sort(usual[is_peak])[3 * is_peak.sum() // 4]
    large = np.sort(levels[is_peak][loudest])[int(_LARGE_QUANTILE * (loudest.sum() - 1))]
    is_far = rises > _FAR_MULTIPLE * np.sort(rises[is_peak])[is_peak.sum() // 2]
    found = np.flatnonzero(is_peak & (rises > _SHARP_DB) & ((levels > large + _STRONG_DB) | is_far))
    frames = np.minimum(found * _CELL_FRAMES + cells[found].argmax(axis=1), len(power) - 1)

    # An electrical spike is over within its frame or the next, and a struck shell is not.
    after, before = (
        power[np.clip(frames[:, None] + k, 0, len(power) - 1), :2].mean(axis=1) for k in (_AFTER, _BEFORE)
    )
    rings = (after - _RINGS_OVER * before > _RINGS_WITH * power[frames, :2]).any(axis=1)
    return Strikes(frames[rings], (levels[found] - large)[rings].astype(np.float64))
