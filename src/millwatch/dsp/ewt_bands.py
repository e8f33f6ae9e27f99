"""Where the bands of the empirical wavelet transform lie: (low, high) as shares of the Nyquist frequency."""

import heapq
import math
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from millwatch.compiled import kernel
from millwatch.dsp.noise_floor import noise_floor

# A cell is worth keeping where the signal in it outweighs the noise: at twice the floor.
_CLEAR = 2.0
# On noise, a cell's ratio to the floor is exponential, and the best window's sum of (ratio - 2) passes s with
# a chance under n_cells * exp(-λs), where λ solves exp(-2λ) = 1 - λ (Karlin and Altschul's statistic).
_LAMBDA = 0.797
_FALSE_ALARMS = 1e-4
_NARROWEST_VALLEY = 4
# Cells added at each side of a window, so that its filter's slope lies outside a tone.
_MARGIN = 1.5
# Bounds the time spent on a comb of thousands of equal tones.
_CUTS_A_BAND = 32


def classic_bands(signal: NDArray[np.float64], n_modes: int) -> NDArray[np.float64]:
    """Tile the axis, cutting at the minimum between each two of the `n_modes` highest maxima (§2.1.1)."""
    magnitude = np.abs(fft.rfft(signal - signal.mean()))
    inner = magnitude[1:-1]
    maxima = 1 + np.flatnonzero((inner > magnitude[:-2]) & (inner >= magnitude[2:]))
    if len(maxima) > n_modes:
        maxima = maxima[magnitude[maxima] >= np.partition(magnitude[maxima], -n_modes)[-n_modes]]
    highest = np.sort(maxima[np.argsort(-magnitude[maxima], kind="stable")[:n_modes]])
    cuts = [left + 1 + magnitude[left + 1 : right].argmin() for left, right in pairwise(highest)]
    return np.array(list(pairwise([0, *(2 * cut / len(signal) for cut in cuts), 1])), dtype=np.float64)


def adaptive_bands(power: NDArray[np.float64], n_modes: int, n_averaged: int = 1) -> NDArray[np.float64]:
    """The strongest `n_modes` windows that stand clear of the noise floor of a periodogram (§2.1.2).

    A window of free width settles where its excess over twice the floor is greatest. If it holds a valley
    that chance does not explain, it is cut there and each part settles again. Where nothing stands clear,
    the one band is the whole axis.
    """
    if not power.any():
        return np.array([[0.0, 1.0]])
    windows = _strongest_windows(power, noise_floor(power, n_averaged), n_modes)
    if not windows:
        return np.array([[0.0, 1.0]])
    cells = np.array(sorted(windows), dtype=np.float64)
    middles = (cells[:-1, 1] + cells[1:, 0]) / 2
    low = np.maximum(cells[:, 0] - _MARGIN, np.append(0, middles))
    high = np.minimum(cells[:, 1] + _MARGIN, np.append(middles, len(power)))
    return np.column_stack([low, high]) / len(power)


def _strongest_windows(
    power: NDArray[np.float64], floor: NDArray[np.float64], n_modes: int
) -> list[tuple[int, int]]:
    """Each window's first cell and the cell after its last."""
    ratio_sums = np.append(0, np.cumsum(power / floor))
    energy_sums = np.append(0, np.cumsum(np.maximum(power - floor, 0)))
    least_excess = math.log(len(power) / _FALSE_ALARMS) / _LAMBDA
    # No part of a segment has more energy than the whole, so windows leave the heap strongest first.
    segments = [(0.0, 0, len(power))]
    windows: list[tuple[int, int]] = []
    cuts_left = _CUTS_A_BAND * n_modes
    while segments and len(windows) < n_modes:
        _, start, stop = heapq.heappop(segments)
        excess, low, high = _settle(ratio_sums, start, stop)
        if excess < least_excess:
            continue
        if (low, high) != (start, stop):
            edges = [start, low, high, stop]
        elif cuts_left and (valley := _deepest_valley(ratio_sums, low, high)):
            edges = [low, valley, high]
            cuts_left -= 1
        else:
            windows.append((low, high))
            continue
        for first, last in pairwise(edges):
            if first < last:
                heapq.heappush(segments, (energy_sums[first] - energy_sums[last], first, last))
    return windows


@kernel()
def _settle(sums: NDArray[np.float64], start: int, stop: int) -> tuple[float, int, int]:
    """The window inside a segment with the greatest excess over the clear level, by Kadane's scan."""
    best, low, high = 0.0, start, start
    first = start
    for last in range(start + 1, stop + 1):
        excess = sums[last] - sums[first] - _CLEAR * (last - first)
        if excess <= 0:
            first = last
        elif excess > best:
            best, low, high = excess, first, last
    return best, low, high


@kernel()
def _deepest_valley(sums: NDArray[np.float64], low: int, high: int) -> int:
    """The middle of the valley in a window that chance explains least, or 0 if it explains them all.

    The spectrum is smoothed over 4, 8, 16... cells. At each width, a valley v under the lower p of the peaks
    at its two sides has the log-likelihood ratio width * ln((p + v)² / 4pv) against one common level. Noise
    reaches about 1.5 ln(places) when there are that many places to choose from.
    """
    best, middle = 0.0, 0
    right_peaks = np.empty(high - low)
    width = _NARROWEST_VALLEY
    while 3 * width <= high - low:
        step = width // _NARROWEST_VALLEY
        n_places = (high - low - width) // step + 1
        peak = 0.0
        for place in range(n_places - 1, -1, -1):
            cell = low + place * step
            peak = max(peak, sums[cell + width] - sums[cell])
            right_peaks[place] = peak
        peak, depth, deepest = 0.0, 1.0, 0
        for place in range(n_places):
            cell = low + place * step
            level = sums[cell + width] - sums[cell]
            peak = max(peak, level)
            rim, valley = min(peak, right_peaks[place]), max(level, width)  # A dip below 1 is noise.
            if rim > depth * valley:
                depth, deepest = rim / valley, cell + width // 2
        evidence = width * math.log((depth + 1) ** 2 / (4 * depth))
        evidence -= 1.5 * math.log((high - low) / width) + 1.5
        if evidence > best:
            best, middle = evidence, deepest
        width *= 2
    return middle
