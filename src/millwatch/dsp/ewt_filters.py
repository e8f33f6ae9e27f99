"""The Meyer-type filters of the empirical wavelet transform (Eq. 1 to 3, 8 and 10)."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from millwatch.compiled import kernel

TRANSITION = 0.25

# The series of sin(x) / x in x², exact to rounding up to π/2. The library's sine is not vectorised.
_SINC = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(10, -1, -1))


class Filter(NamedTuple):
    """ψ² of one band, which is zero outside its `bins`."""

    bins: slice
    gains: NDArray[np.float64]


def squared_filters(bands: NDArray[np.float64], n_bins: int, transition: float) -> list[Filter]:
    """The filter of each band, where bin k lies at k / n_bins of the Nyquist frequency.

    `bands` holds rising, disjoint (low, high) pairs as shares of the Nyquist frequency. Two bands that meet
    share a τ, so their filters add up to 1. A band from 0 is a low-pass, and a band up to 1 a high-pass.
    """
    edges = (bands * n_bins).ravel().tolist()
    tau = _half_widths(sorted({0, *edges, n_bins}), transition)
    filters = []
    for low, high in zip(edges[::2], edges[1::2], strict=True):
        start, stop = math.ceil(low - tau[low]), math.ceil(high + tau[high])
        gains = np.empty(stop - start)
        _fill_gains(gains, start, low, tau[low], high, tau[high])
        filters.append(Filter(slice(start, stop), gains))
    return filters


def _half_widths(boundaries: list[float], transition: float) -> dict[float, float]:
    """τ = γω of each of the rising `boundaries`, which run from 0 to the Nyquist frequency.

    γ is the share `transition` of Eq. 3's bound, taken over the two intervals that meet at the boundary. The
    slopes at the ends of an interval then cover at most that share of it, and never overlap.
    """
    return dict.fromkeys(boundaries, 0.0) | {
        edge: transition * edge * min((edge - below) / (edge + below), (above - edge) / (above + edge))
        for below, edge, above in zip(boundaries, boundaries[1:], boundaries[2:], strict=False)
    }


@kernel(fastmath={"contract"})
def _fill_gains(gains: NDArray, start: int, low: float, low_tau: float, high: float, high_tau: float) -> None:
    """Each slope is sin²(πβ/2) = (1 + sin(π(β − ½))) / 2."""
    for k in range(len(gains)):
        at = start + k
        x = 1.0
        if at < low + low_tau:
            x = (at - low + low_tau) / (2 * low_tau)
        elif at > high - high_tau:
            x = (high + high_tau - at) / (2 * high_tau)
        gains[k] = x
    for k in range(len(gains)):
        x = gains[k]
        angle, sinc = math.pi * ((x * x) ** 2 * (35 + x * (-84 + x * (70 - 20 * x))) - 0.5), 0.0
        for coefficient in _SINC:
            sinc = sinc * (angle * angle) + coefficient
        gains[k] = abs(1 + angle * sinc) / 2 if x < 1 else 1.0
