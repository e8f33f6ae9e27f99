"""The broadband floor under a power spectrum."""

import math

import numpy as np
from numpy.typing import NDArray

from millwatch.compiled import kernel

_BLOCKS = 32
_SMALLEST_BLOCK = 8
# Recorders filter out what lies above rate / 2.56, so the top of the axis says nothing of the floor.
_UNFILTERED = 2 / 2.56
# The share of blocks that may lie under the floor, and how many deviations that is on plain noise.
_QUANTILE = 0.25
_QUANTILE_DEVIATIONS = 0.674
_SLOPE_DEVIATIONS = 3.0
# Slopes of ln(power) against ln(frequency).
_PINK, _BROWN = -1.0, -2.0
# Power below this share of the mean is rounding error.
_DEEPEST = 1e-10


def noise_floor(power: NDArray[np.float64], n_averaged: int = 1) -> NDArray[np.float64]:
    """The expected power of the noise in each cell of a periodogram, or of the mean of `n_averaged` of them.

    The medians of blocks ignore tones. A line through their lower quartile passes under broad resonances, even
    ones that fill most of the axis. The line is level unless the floor clearly slopes. Then one is fitted
    against frequency and one against its logarithm, and the higher of the two is used.
    """
    deepest = _DEEPEST * power.mean()
    usable = max(1, int(_UNFILTERED * len(power)))
    size = min(usable, max(_SMALLEST_BLOCK, usable // _BLOCKS))
    blocks = power[: usable // size * size].reshape(-1, size)
    middles = np.sort(blocks)[:, (size - 1) // 2 : size // 2 + 1]  # Several times quicker than np.median.
    level = np.log(np.maximum(middles.mean(axis=1), deepest))
    # Noise cells are gamma-distributed: Wilson and Hilferty's median, and the scatter of a block's median.
    level -= 3 * math.log(1 - 1 / (9 * n_averaged))
    level += _QUANTILE_DEVIATIONS / (math.log(2) * math.sqrt(size * n_averaged))
    lowest = np.argsort(level, kind="stable")[: math.ceil(_QUANTILE * len(level))]
    if not _lie_to_one_side(lowest, len(level)):
        return np.full(len(power), math.exp(level[lowest[-1]]))
    cells = np.arange(len(power)) + 0.5
    centres = (np.arange(len(level)) + 0.5) * size
    by_hertz = np.polyval(_quantile_line(centres, level), cells)
    octaves, block_octaves = np.log(cells / centres[0]), np.log(centres / centres[0])
    slope, intercept = _quantile_line(block_octaves, level)
    if slope < _BROWN:  # That is a filter's roll-off or a tone's leakage, and says nothing of lower cells.
        slope, intercept = _BROWN, float(np.quantile(level - _BROWN * block_octaves, _QUANTILE))
    # Under the first block the line is a guess. What rises there faster than pink noise is a trend.
    by_octave = np.where(octaves < 0, max(slope, _PINK), slope) * octaves + intercept
    return np.maximum(np.exp(np.maximum(by_hertz, by_octave)), deepest)


def _lie_to_one_side(lowest: NDArray[np.intp], n_blocks: int) -> bool:
    """Test for a slope by Wilcoxon's rank sum. A line fitted to a chance slope would hide peaks at the axis's ends."""
    variance = len(lowest) * (n_blocks - len(lowest)) * (n_blocks + 1) / 12
    return bool(abs(np.sum(lowest - (n_blocks - 1) / 2)) > _SLOPE_DEVIATIONS * math.sqrt(variance))


@kernel()
def _quantile_line(x: NDArray[np.float64], y: NDArray[np.float64]) -> tuple[float, float]:
    """Slope and intercept of the quantile regression, whose optimum passes through two of the points."""
    least, line = np.inf, (0.0, 0.0)
    for i in range(len(x)):
        for j in range(i):
            slope = (y[i] - y[j]) / (x[i] - x[j])
            intercept = y[i] - slope * x[i]
            loss = 0.0
            for k in range(len(x)):
                above = y[k] - slope * x[k] - intercept
                loss += max(_QUANTILE * above, (_QUANTILE - 1) * above)
            if loss < least:
                least, line = loss, (slope, intercept)
    return line
