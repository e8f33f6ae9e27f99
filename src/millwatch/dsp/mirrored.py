"""The spectrum of a signal mirrored at both ends, so that filtering never joins its end to its start."""

from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from millwatch.compiled import parallel_map

# From this length, transforms done side by side outgrow the cache, and are quicker one to a core.
_LONG = 1 << 18


def quick_length(n_times: int) -> int:
    """The next length whose prime factors are 2, 3 and 5."""
    return fft.next_fast_len(n_times, real=True)


def mirrored_spectrum(signal: NDArray[np.floating], n_bins: int | None = None) -> NDArray[np.float64]:
    """The c with x[n] = c[0] + 2·Σ c[k]·cos(πk·(n + ½) / n_bins), along the last axis.

    Bin k lies at k / n_bins of the Nyquist frequency. This is the Fourier transform of the signal followed by
    its mirror image, at half the cost. The signal is first mirrored on to `n_bins`, by default a quick length.
    """
    n_times = signal.shape[-1]
    padded = np.empty((*signal.shape[:-1], n_bins or quick_length(n_times)))
    # The first sample is taken off, so that an offset leaves no rounding noise in the other bins.
    np.subtract(signal, signal[..., :1], out=padded[..., :n_times], dtype=np.float64)
    for start in range(n_times, padded.shape[-1], n_times):
        copy = padded[..., start : start + n_times]
        copy[:] = padded[..., start - 1 :: -1][..., : copy.shape[-1]]
    spectrum = fft.dct(padded, norm="forward", overwrite_x=True)
    spectrum[..., 0] += signal[..., 0]
    return spectrum


def from_mirrored(spectra: NDArray[np.float64], n_times: int) -> NDArray[np.float64]:
    """The inverse of `mirrored_spectrum`, for the shape (n_signals, n_bins). It overwrites `spectra`."""
    invert = partial(fft.idct, norm="forward", overwrite_x=True)
    if n_times < _LONG:
        return invert(spectra)[:, :n_times]
    parallel_map(lambda spectrum: np.copyto(spectrum, invert(spectrum)), spectra)
    return spectra[:, :n_times]


def power_shares(spectrum: NDArray[np.float64]) -> NDArray[np.float64]:
    """The share of one signal's variance in each cell of two bins; all zero for a constant.

    Like a bin of a Fourier periodogram, a cell has two degrees of freedom.
    """
    bins = spectrum[: len(spectrum) // 2 * 2].copy()
    bins[0] = 0
    peak = np.abs(bins).max()
    if peak <= 8 * np.finfo(np.float64).eps * abs(spectrum[0]):
        return np.zeros(len(bins) // 2)
    squares = (bins / peak) ** 2
    return (squares[::2] + squares[1::2]) / squares.sum()
