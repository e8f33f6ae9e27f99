"""What the transform and the scalogram share: the terms under each filter, and the split of the work.

A signal of M samples, mirrored at both ends, is the cosine series x(t) = Σ c[k]·cos(πk·t/M), with sample n at
t = n + ½. Its wavelet transform is W(t) = Σ c[k]·Ψ[k]/2·exp(iπk·t/M). The terms are real, so W(2M − t) is the
conjugate of W(t): an FFT that takes every second point of the period 2M holds the points between them in
its second half. Mirrored edges therefore cost no more than wrapped ones.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from millwatch.cores import n_threads, parallel_map
from millwatch.dsp.mirrored import mirrored_spectrum, quick_length
from millwatch.dsp.simd.lanes import LANES
from millwatch.dsp.wavelets.morse import MorseBank
from millwatch.errors import MillwatchError

# Fewer FFT points than this, about a third of a millisecond, do not repay waking a thread.
_POINTS_A_TASK = 40_000
_ALWAYS_FITS = 200e6


def padded_length(n_times: int) -> int:
    """Return M, the next length that the FFT can take."""
    return LANES * quick_length(-(-n_times // LANES))


def filter_bins(bank: MorseBank, share: float) -> tuple[NDArray, NDArray, NDArray]:
    """Each filter's peak, in terms of the series, and the start and stop of its terms above `share`."""
    length = padded_length(bank.n_times)
    peaks = bank.frequencies_hz * (2 * length / bank.rate_hz)
    starts, stops = (
        np.minimum(np.ceil(peaks * u), length).astype(np.int64) for u in bank.wavelet.band(share)
    )
    return peaks, starts, stops


def run_on_cores(work: Callable[[slice, NDArray, int, int], None], signals: NDArray, points: int) -> None:
    """Call `work(rows, series, part, n_parts)` on every core, for signals that take `points` FFT points each.

    A large batch is split by signal. In a small one, each call takes every `n_parts`-th filter from `part`.
    """
    n_signals, threads, length = len(signals), n_threads(), padded_length(signals.shape[1])
    if n_signals >= 4 * threads:
        step = min(n_signals // (4 * threads), math.ceil(8 * _POINTS_A_TASK / points))
        step = max(step, _POINTS_A_TASK // points)
        batches = [slice(start, start + step) for start in range(0, n_signals, step)]
        parallel_map(lambda rows: work(rows, mirrored_spectrum(signals[rows], length), 0, 1), batches)
    elif n_signals:
        series, n_parts = (
            mirrored_spectrum(signals, length),
            max(1, min(threads, n_signals * points // _POINTS_A_TASK)),
        )
        parallel_map(lambda part: work(slice(None), series, part, n_parts), range(n_parts))


def require_memory(n_bytes: float, describe_work: Callable[[], str], remedy: str) -> None:
    """Refuse work that the free memory cannot hold, before any of it is done."""
    if n_bytes > _ALWAYS_FITS:
        import psutil

        free = psutil.virtual_memory().available
        if n_bytes > free:
            raise MillwatchError(
                f"{describe_work()} needs {n_bytes / 1e9:,.1f} GB of memory, and {free / 1e9:.1f} GB is free. "
                f"{remedy}"
            )
