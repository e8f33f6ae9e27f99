"""The Meyer-type filters of the empirical wavelet transform (Eq. 1 to 3, 8 and 10)."""

import numpy as np
from numpy.typing import NDArray

TRANSITION = 0.25


def half_widths(boundaries: NDArray[np.float64], transition: float) -> NDArray[np.float64]:
    """τ = γω of each of the rising `boundaries`, which run from 0 to the Nyquist frequency.

    γ is the share `transition` of Eq. 3's bound, taken over the two intervals that meet at the boundary. The
    slopes at the ends of an interval then cover at most that share of it, and never overlap.
    """
    bound = np.diff(boundaries) / (boundaries[1:] + boundaries[:-1])
    gamma = np.zeros(len(boundaries))
    gamma[1:-1] = transition * np.minimum(bound[:-1], bound[1:])
    return gamma * boundaries


def squared_filters(bands: NDArray[np.float64], n_bins: int, transition: float) -> NDArray[np.float64]:
    """ψ² of each band, of shape (n_bands, n_bins). Bin k lies at k / n_bins of the Nyquist frequency.

    `bands` holds rising, disjoint (low, high) pairs as shares of the Nyquist frequency. Two bands that meet
    share a τ, so their filters add up to 1. A band from 0 is a low-pass, and a band up to 1 a high-pass.
    """
    edges = bands * n_bins
    boundaries = np.unique(np.append(edges, [0, n_bins]))
    tau = half_widths(boundaries, transition)[np.searchsorted(boundaries, edges)]
    starts = np.ceil(edges - tau).astype(np.intp)
    stops = np.ceil(edges + tau).astype(np.intp)
    filters = np.zeros((len(bands), n_bins))
    for row, edge, width, start, stop in zip(filters, edges, tau, starts, stops, strict=True):
        row[start[0] : stop[0]] = _rise((np.arange(start[0], stop[0]) - edge[0]) / width[0])
        row[stop[0] : start[1]] = 1
        row[start[1] : stop[1]] = 1 - _rise((np.arange(start[1], stop[1]) - edge[1]) / width[1])
    return filters


def _rise(offset: NDArray[np.float64]) -> NDArray[np.float64]:
    """sin²(πβ/2), from 0 at an offset of -1 to 1 at an offset of 1."""
    x = (offset + 1) / 2
    beta = (x * x) ** 2 * (35 + x * (-84 + x * (70 - 20 * x)))
    return np.sin(np.pi / 2 * beta) ** 2
