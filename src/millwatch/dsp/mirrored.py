"""The spectrum of a signal mirrored at both ends, so that filtering never joins its end to its start."""

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from millwatch.compiled import parallel_map

# From this length, transforms done side by side outgrow the cache, and are quicker one to a core.
_LONG = 1 << 18


def mirrored_spectrum(signal: NDArray[np.float64]) -> NDArray[np.float64]:
    """The cosine transform along the last axis. Bin k of n lies at k / n of the Nyquist frequency.

    It equals the Fourier transform of the signal followed by its mirror image, at half the cost. An awkward
    length is first mirrored on to the next quick one.
    """
    n_times = signal.shape[-1]
    extra = fft.next_fast_len(n_times, real=True) - n_times
    return fft.dct(np.concatenate([signal, signal[..., ::-1][..., :extra]], axis=-1), overwrite_x=True)


def from_mirrored(spectra: NDArray[np.float64], n_times: int) -> NDArray[np.float64]:
    """The inverse of `mirrored_spectrum`, for the shape (n_signals, n_bins). It overwrites `spectra`."""
    if n_times < _LONG:
        return fft.idct(spectra, overwrite_x=True)[:, :n_times]

    def invert(spectrum: NDArray[np.float64]) -> None:
        spectrum[:] = fft.idct(spectrum, overwrite_x=True)

    parallel_map(invert, spectra)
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
