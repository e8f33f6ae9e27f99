"""The empirical wavelet transform: a signal as a sum of narrow-band modes and a residue."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from millwatch.compiled import parallel_map
from millwatch.dsp.ewt_bands import adaptive_bands, classic_bands
from millwatch.dsp.ewt_filters import TRANSITION, squared_filters
from millwatch.dsp.mirrored import from_mirrored, mirrored_spectrum, power_shares
from millwatch.dsp.signals import as_signal, count, positive
from millwatch.errors import MillwatchError

Bands = Literal["adaptive", "classic"] | ArrayLike


@dataclass(frozen=True, eq=False)
class Decomposition:
    """Modes in order of rising frequency. `modes.sum(axis=-2) + residue` is the signal.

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
    """Split `x`, of shape (..., n_times), into modes. A mode is the signal filtered by ψ² (Eq. 11).

    Parameters
    ----------
    n_modes
        The most bands to look for in each signal.
    bands
        "adaptive" places windows where the spectrum stands clear of its noise floor, and leaves the rest as
        the residue; a signal in which nothing stands clear is one mode. "classic" tiles the whole axis
        between the highest maxima. Rising, disjoint (low, high) pairs in Hz are used as they are.
    transition
        γ as a share of its bound in Eq. 3, up to 1. Larger values give the filters gentler slopes.

    Examples
    --------
    >>> t = np.arange(1000) / 1000
    >>> noise = np.random.default_rng(0).normal(size=1000)
    >>> parts = ewt(np.cos(2 * np.pi * 50 * t) + np.cos(2 * np.pi * 200 * t) + noise, rate_hz=1000)
    >>> parts.modes.shape, parts.bands_hz.mean(axis=1).round(-1)
    ((2, 1000), array([ 50., 200.]))
    """
    x = as_signal(x)
    decompose = decomposer(rate_hz, n_modes, bands, transition)
    if x.ndim == 1:
        return decompose(x)
    each = parallel_map(decompose, x.reshape(-1, x.shape[-1]))
    n_bands = max((len(parts.modes) for parts in each), default=0)
    modes = np.zeros((*x.shape[:-1], n_bands, x.shape[-1]))
    residue = np.empty(x.shape)
    bands_hz = np.full((*x.shape[:-1], n_bands, 2), np.nan)
    for index, parts in zip(np.ndindex(x.shape[:-1]), each, strict=True):
        modes[index][: len(parts.modes)] = parts.modes
        bands_hz[index][: len(parts.modes)] = parts.bands_hz
        residue[index] = parts.residue
    return Decomposition(modes, residue, bands_hz, float(rate_hz))


def decomposer(
    rate_hz: float, n_modes: int, bands: Bands, transition: float
) -> Callable[[NDArray[np.float64]], Decomposition]:
    """Check the options of `ewt`, and return the transform of one signal."""
    nyquist_hz = positive("rate_hz", rate_hz) / 2
    n_modes = count("n_modes", n_modes)
    if positive("transition", transition) > 1:
        raise MillwatchError(f"transition must be at most 1, not {transition!r}.")
    rule = bands if isinstance(bands, str) and bands in ("adaptive", "classic") else None
    given_hz = None if rule else _checked_bands(bands, nyquist_hz)

    def decompose(signal: NDArray[np.float64]) -> Decomposition:
        spectrum = mirrored_spectrum(signal)
        if given_hz is not None:
            bands_hz = given_hz
        elif rule == "classic":
            bands_hz = classic_bands(signal, n_modes) * nyquist_hz
        else:
            bands_hz = adaptive_bands(power_shares(spectrum), n_modes) * nyquist_hz
        filtered = squared_filters(bands_hz / nyquist_hz, len(spectrum), transition)
        filtered *= spectrum
        modes = from_mirrored(filtered, len(signal))
        return Decomposition(modes, signal - modes.sum(axis=0), bands_hz, float(rate_hz))

    return decompose


def _checked_bands(bands: Bands, nyquist_hz: float) -> NDArray[np.float64]:
    try:
        pairs = np.array(bands, dtype=np.float64, ndmin=2)
    except (TypeError, ValueError):
        pairs = np.empty(0)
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
