"""A signal mirrored at both ends, and its spectrum, so that filtering never joins its end to its start."""

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from millwatch.cores import parallel_map

# From this length, transforms done side by side outgrow the cache, and are quicker one to a core.
_LONG = 1 << 18


def mirrored(signal: NDArray, start: int, stop: int) -> NDArray:
    """Return the samples from `start` to `stop`, mirrored where they lie past an end. Otherwise it is a view."""
    n_times, pieces = signal.shape[-1], []
    for lap in range(start // n_times, -(-stop // n_times)):
        source = signal[..., ::-1] if lap % 2 else signal
        pieces.append(source[..., max(start - lap * n_times, 0) : stop - lap * n_times])
    return pieces[0] if len(pieces) == 1 else np.concatenate(pieces, axis=-1)


def quick_length(n_times: int) -> int:
    """The next length whose prime factors are 2, 3 and 5."""
    return fft.next_fast_len(n_times, real=True)


def mirrored_spectrum(signal: NDArray[np.floating], n_bins: int | None = None) -> NDArray[np.float64]:
    """The c with x[n] = c[0] + 2·Σ c[k]·cos(πk·(n + ½) / n_bins), along the last axis.

    Bin k lies at k / n_bins of the Nyquist frequency. This is the Fourier transform of the signal followed by
    its mirror image, at half the cost. The signal is first mirrored on to `n_bins`, by default a quick length.
    """
    # The first sample is taken off, so that an offset leaves no rounding noise in the other bins.
    padded = np.subtract(
        mirrored(signal, 0, n_bins or quick_length(signal.shape[-1])), signal[..., :1], dtype=np.float64
    )
    spectrum = fft.dct(padded, norm="forward", overwrite_x=True)
    spectrum[..., 0] += signal[..., 0]
    return spectrum


def from_mirrored(spectra: NDArray[np.float64], n_times: int) -> NDArray[np.float64]:
    """The inverse of `mirrored_spectrum`, in place, for the shape (n_signals, n_bins)."""

    def invert(rows: NDArray[np.float64]) -> None:
        signals = fft.idct(rows, norm="forward", overwrite_x=True)
        if not np.may_share_memory(signals, rows):  # SciPy may work in place, but does not promise to.
            rows[:] = signals

    parallel_map(invert, [spectra] if n_times < _LONG else spectra)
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
