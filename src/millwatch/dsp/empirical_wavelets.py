"""The empirical wavelet transform: a signal as a sum of narrow-band modes and a residue."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import compress
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from millwatch.cores import parallel_map
from millwatch.dsp.ewt_bands import adaptive_bands, classic_bands
from millwatch.dsp.ewt_filters import TRANSITION, Filter, squared_filters
from millwatch.dsp.mirrored import from_mirrored, mirrored_spectrum, power_shares, quick_length
from millwatch.dsp.signals import as_signal, count, positive
from millwatch.errors import MillwatchError

Bands = Literal["adaptive", "classic"] | ArrayLike


@dataclass(frozen=True, eq=False)
class Decomposition:
    """The result of `ewt`: modes in order of rising frequency. `modes.sum(axis=-2) + residue` is the signal.

    In a batch, `n_bands` is the most that any signal has. A signal with fewer ends in modes of zeros, whose
    bands are NaN.
    """

    modes: NDArray[np.float64]
    """Shape (..., n_bands, n_times)."""
    residue: NDArray[np.float64]
    """What no band covers, of shape (..., n_times)."""
    bands_hz: NDArray[np.float64]
    """The low and the high edge of each band, where it passes half the amplitude: (..., n_bands, 2)."""
    rate_hz: float


def ewt(
    x: ArrayLike,
    *,
    rate_hz: float,
    n_modes: int = 10,
    bands: Bands = "adaptive",
    transition: float = TRANSITION,
) -> Decomposition:
    """Split a signal into narrow-band modes by the empirical wavelet transform.

    A mode is the signal filtered by ψ² (the ball-mill paper's Eq. 11).

    Parameters
    ----------
    x
        The samples, of shape (..., n_times).
    rate_hz
        The sampling rate.
    n_modes
        The largest number of bands to look for in each signal.
    bands
        "adaptive" places bands where the spectrum stands clear of its noise floor, and leaves the rest as the
        residue. A signal in which nothing stands clear is then one mode. "classic" divides the whole frequency
        axis between the highest maxima. You can also give rising, disjoint (low, high) pairs in Hz.
    transition
        γ as a share of its bound in Eq. 3, up to 1. Larger values give the filters gentler slopes.

    Returns
    -------
    Decomposition
        The modes and the residue, in the units of `x`, and the edges of each band in Hz.

    See Also
    --------
    sensitive_modes, ewt_denoise, millwatch.report.plot_ewt_modes

    Examples
    --------
    >>> t = np.arange(1000) / 1000
    >>> noise = np.random.default_rng(0).normal(size=1000)
    >>> parts = ewt(np.cos(2 * np.pi * 50 * t) + np.cos(2 * np.pi * 200 * t) + noise, rate_hz=1000)
    >>> parts.modes.shape, parts.bands_hz.mean(axis=1).round(-1)
    ((2, 1000), array([ 50., 200.]))
    """
    x = as_signal(x)
    split = splitter(rate_hz, n_modes, bands, transition)
    signals = x.reshape(-1, x.shape[-1])
    each = parallel_map(split, signals)
    n_bands, n_times = max((len(parts.filters) for parts in each), default=0), x.shape[-1]
    modes = np.zeros((len(signals), n_bands, quick_length(n_times)))
    residue, bands_hz = np.empty(signals.shape), np.full((len(signals), n_bands, 2), np.nan)

    def fill(row: int) -> None:
        bands_hz[row, : len(each[row].filters)] = each[row].bands_hz
        np.subtract(signals[row], each[row].modes(modes[row]).sum(axis=0), out=residue[row])

    parallel_map(fill, range(len(signals)))
    return Decomposition(
        modes[..., :n_times].reshape(*x.shape[:-1], n_bands, n_times),
        residue.reshape(x.shape),
        bands_hz.reshape(*x.shape[:-1], n_bands, 2),
        float(rate_hz),
    )


class BandedSpectrum(NamedTuple):
    """One signal's spectrum, and the filters that divide it."""

    spectrum: NDArray[np.float64]
    filters: list[Filter]
    bands_hz: NDArray[np.float64]
    n_times: int

    def modes(self, zeros: NDArray[np.float64]) -> NDArray[np.float64]:
        """Compute the modes in the first rows of `zeros`, which has the shape (rows, n_bins)."""
        for row, (bins, gains) in zip(zeros, self.filters, strict=False):
            np.multiply(self.spectrum[bins], gains, out=row[bins])
        return from_mirrored(zeros[: len(self.filters)], self.n_times)

    def total(self, selected: Iterable[bool]) -> NDArray[np.float64]:
        """Return the sum of the selected modes, which takes only one inverse transform."""
        kept = np.zeros((1, len(self.spectrum)))
        for bins, gains in compress(self.filters, selected):
            kept[0, bins] += gains
        kept *= self.spectrum
        return from_mirrored(kept, self.n_times)[0]


def splitter(
    rate_hz: float, n_modes: int, bands: Bands, transition: float
) -> Callable[[NDArray[np.float64]], BandedSpectrum]:
    """Check the options of `ewt`, and return the function that applies them to one signal."""
    nyquist_hz = checked_options(rate_hz, n_modes, transition) / 2
    rule = bands if isinstance(bands, str) and bands in ("adaptive", "classic") else None
    given_hz = None if rule else _checked_bands(bands, nyquist_hz)

    def split(signal: NDArray[np.float64]) -> BandedSpectrum:
        spectrum = mirrored_spectrum(signal)
        if given_hz is not None:
            bands_hz = given_hz
        elif rule == "classic":
            bands_hz = classic_bands(signal, n_modes) * nyquist_hz
        else:
            bands_hz = adaptive_bands(power_shares(spectrum), n_modes) * nyquist_hz
        filters = squared_filters(bands_hz / nyquist_hz, len(spectrum), float(transition))
        return BandedSpectrum(spectrum, filters, bands_hz, len(signal))

    return split


def checked_options(rate_hz: float, n_modes: int, transition: float) -> float:
    """Check the numbers that `ewt` takes, and return the rate."""
    count("n_modes", n_modes)
    if positive("transition", transition) > 1:
        raise MillwatchError(f"transition must be at most 1, not {transition!r}.")
    return positive("rate_hz", rate_hz)


def _checked_bands(bands: Bands, nyquist_hz: float) -> NDArray[np.float64]:
    try:
        pairs = np.array(bands, dtype=np.float64, ndmin=2)
    except (TypeError, ValueError):
        pairs = np.empty(0)
    if pairs.ndim > 2:
        raise MillwatchError(
            f"bands has the shape {pairs.shape}, but one list of (low, high) pairs serves every signal. "
            "Pick one signal's, such as bands_hz[0]."
        )
    if pairs.ndim == 2:
        pairs = pairs[~np.isnan(pairs).all(axis=1)]  # The padding of a batch's `bands_hz`.
    if pairs.ndim != 2 or pairs.shape[1] != 2 or not len(pairs):
        raise MillwatchError(
            f"bands must be 'adaptive', 'classic' or (low, high) pairs in Hz, not {bands!r}."
        )
    steps = np.diff(pairs.ravel(), prepend=0, append=nyquist_hz)
    if not ((steps >= 0).all() and (steps[1::2] > 0).all()):
        raise MillwatchError(
            f"bands must rise from 0 to at most {nyquist_hz:g} Hz (half the rate) without overlapping, "
            f"but they are {pairs.tolist()}."
        )
    return pairs
