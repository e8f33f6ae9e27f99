"""How an installation changes over months: new sensors and mountings, more noise, worn liners and another speed.

The changes are made to the samples, so they serve every method and feature. Shifting a spectrum by interpolation
would be cheaper, but it widens the peaks, which is just what a fuller mill does.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import product

import numpy as np
from numpy.typing import NDArray
from scipy.fft import irfft, next_fast_len, rfft

Array = NDArray[np.float32]

# Frequencies are in cycles a sample. Smooth curves are computed at these, and are flat below the first.
_STEPS = np.geomspace(1 / 500, 1 / 2, 512)
_OCTAVES = np.linspace(0, 1, len(_STEPS))
# These are all ranges. The resonance has a height, a centre and a half width.
_MOUNTING_KNOTS, _MOUNTING_RESONANCE = (4, 9), np.array([[-1, 0.25, 0.03], [1, 0.5, 0.12]])
# The rumble falls beyond its corner, and has this share of the neighbour's RMS.
_RUMBLE_CORNERS, _RUMBLE_SLOPES, _RUMBLE_SHARES = (0.003, 0.3), (0.25, 0.75), (0.4, 1.0)
_NEIGHBOUR_TONES, _NEIGHBOUR_HARMONICS = (0.002, 0.05), 8
# The noise floor is this quantile of the spectrum. What is added to it stays this far under the whole signal.
_FLOOR_QUANTILE, _LEAST_FLOOR_UNDER_DB = 0.2, 10.0
# In bins of a whole window. A tone fills three, and a resonance more than half of these.
_TONE_BINS = 11


@dataclass(frozen=True)
class Change:
    """The greatest size of each change. A window gets a random one up to that, for each sensor where that applies."""

    gain_db: float = 0.0
    mounting_db: float = 0.0
    noise_under_db: tuple[float, float] | None = None
    """How far a neighbour's noise lies under the machine."""
    wear: float = 0.0
    """The share by which the resonances move, while the tones stay."""
    drift: float = 0.0
    """The share by which every frequency moves. With `wear`, tones and resonances then move apart."""
    speed: float = 0.0
    """The share by which the tones move, while the resonances stay. It takes the place of `wear` and `drift`."""
    floor_db: float = 0.0
    """How far the broadband noise floor rises, as in a louder plant or with a noisier amplifier."""


class Changer:
    """Changes windows of one recording, of shape (n_windows, n_channels, n_times)."""

    def __init__(self, windows: Array, rng: np.random.Generator) -> None:
        self._windows, self._rng = windows, rng
        self._rms = np.sqrt(np.vecdot(windows, windows).mean(axis=0, dtype=np.float64) / windows.shape[2])

    def __call__(self, index: int, change: Change) -> Array:
        """One window after the change, with its mean removed."""
        x, rng = self._windows[index], self._rng
        n_channels, n_times = x.shape
        most = change.speed or change.drift
        n_in, n_out = _lengths(n_times, rng.uniform(-most, most))
        spectrum = rfft(np.hstack([x, x[:, -2 : -2 - (n_in - n_times) : -1]]))
        if change.speed:
            spectrum *= self._worn(n_in, n_out / n_in - 1)
        elif change.wear:
            spectrum *= self._worn(n_in, rng.uniform(-change.wear, change.wear))
        if change.noise_under_db:
            under_db = rng.uniform(*change.noise_under_db, n_channels)
            self._add_neighbour(spectrum, n_in, self._rms * n_in * 10 ** (-under_db / 20))
        if change.floor_db:
            self._raise_floor(spectrum, n_in, rng.uniform(0, change.floor_db, n_channels))
        gains_db = rng.uniform(-change.gain_db, change.gain_db, (n_channels, 1))
        if change.mounting_db:
            gains_db = gains_db + change.mounting_db * _mountings(n_channels, rng)
        gains = (10 ** (gains_db / 20) * n_out / n_in).astype(np.float32)
        spectrum *= gains.repeat(_bins_a_step(n_in), axis=1) if change.mounting_db else gains
        changed = irfft(spectrum, n_out, overwrite_x=True)[:, :n_times]
        changed -= changed.mean(axis=1, keepdims=True)
        return changed

    def _worn(self, length: int, share: float) -> Array:
        """The filter that takes the recording's resonances to frequencies higher by `share`."""
        return self._resonances_at(length, 1 + share) / self._resonances_at(length)

    def _resonances_at(self, length: int, ratio: float = 1.0) -> Array:
        """For the bins of a transform of this length, with every frequency multiplied by `ratio`."""
        places = np.arange(length // 2 + 1) * (2 * (self._resonances.shape[1] - 1) / length / ratio)
        return self._resonances.take(np.rint(places).astype(np.intp), 1, mode="clip")

    @cached_property
    def _resonances(self) -> Array:
        """Each channel's mean amplitude spectrum without its tones, on a scale where white noise has about 1."""
        from scipy.ndimage import median_filter, uniform_filter1d

        taper = np.hanning(self._windows.shape[2])
        tapered = self._windows * (taper / np.linalg.norm(taper) / self._rms[:, None]).astype(np.float32)
        spectra = rfft(tapered, 2 * next_fast_len(-(-len(taper) // 2), real=True))
        logs = np.log(np.square(np.abs(spectra)).mean(axis=0) + np.float32(1e-12))
        return np.exp(
            uniform_filter1d([median_filter(each, _TONE_BINS, mode="mirror") for each in logs], 5) / 2
        )

    @cached_property
    def _white(self) -> NDArray[np.complex64]:
        """Each window takes a slice of this, since drawing noise for it would cost more than its transforms."""
        _, n_channels, n_times = self._windows.shape
        return self._rng.standard_normal((n_channels, 2 * (n_times + 16)), np.float32).view(np.complex64)

    def _noise(self, n_bins: int) -> NDArray[np.complex64]:
        start = self._rng.integers(self._white.shape[1] - n_bins)
        return self._white[:, start : start + n_bins]

    @cached_property
    def _floor(self) -> Array:
        """By channel, the power of the broadband noise, as a share of the signal's."""
        return np.square(np.quantile(self._resonances, _FLOOR_QUANTILE, axis=1))

    def _raise_floor(
        self, spectrum: NDArray[np.complex64], length: int, rises_db: NDArray[np.float64]
    ) -> None:
        shares = np.minimum(self._floor * (10 ** (rises_db / 10) - 1), 10 ** (-_LEAST_FLOOR_UNDER_DB / 10))
        sizes = (self._rms * np.sqrt(shares * length / 2)).astype(np.float32)
        spectrum += sizes[:, None] * self._noise(spectrum.shape[1])

    def _add_neighbour(
        self, spectrum: NDArray[np.complex64], length: int, sizes: NDArray[np.float64]
    ) -> None:
        """Rumble, and a tone with its harmonics. `sizes` is by channel: their RMS, times the length."""
        rng, (n_channels, n_bins), n_bins_each = self._rng, spectrum.shape, _bins_a_step(length)
        corner, slope = np.exp(rng.uniform(*np.log(_RUMBLE_CORNERS))), rng.uniform(*_RUMBLE_SLOPES)
        shape, share = (1 + np.square(_STEPS / corner)) ** -slope, rng.uniform(*_RUMBLE_SHARES)
        shapes = np.outer(sizes / 2, shape * share / np.sqrt(np.square(shape) @ n_bins_each)).astype(
            np.float32
        )
        spectrum += shapes.repeat(n_bins_each, axis=1) * self._noise(n_bins)
        orders = np.arange(1, _NEIGHBOUR_HARMONICS + 1)
        bins = np.rint(np.exp(rng.uniform(*np.log(_NEIGHBOUR_TONES))) * orders * length).astype(np.intp)
        tones = rng.random(len(orders)) / orders * np.exp(2j * np.pi * rng.random((n_channels, len(orders))))
        spectrum[:, bins] += sizes[:, None] * tones * np.sqrt((1 - share**2) / 2) / np.linalg.norm(tones[0])


def _lengths(n_times: int, share: float) -> tuple[int, int]:
    """Two lengths that transform quickly, whose ratio raises every frequency by nearly `share`."""
    pairs, shares = _fast_pairs(n_times)
    n_in, n_out = pairs[np.abs(shares - share).argmin()].tolist()
    return n_in, n_out


@lru_cache(maxsize=16)
def _fast_pairs(n_times: int) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    lengths = np.unique([next_fast_len(round(n)) for n in np.linspace(n_times, 1.08 * n_times, 64)])
    pairs = np.array(list(product(lengths, repeat=2)))
    return pairs, pairs[:, 0] / pairs[:, 1] - 1


@lru_cache(maxsize=64)
def _bins_a_step(length: int) -> NDArray[np.intp]:
    """How many bins of a transform lie nearest to each of `_STEPS`."""
    nearest = np.searchsorted((_STEPS[1:] + _STEPS[:-1]) / 2, np.fft.rfftfreq(length))
    return np.bincount(nearest, minlength=len(_STEPS))


def _mountings(n_channels: int, rng: np.random.Generator) -> NDArray[np.float64]:
    """By channel and step: a curve through a few knots between -1 and 1, and a resonance near the top."""
    n_knots = rng.integers(*_MOUNTING_KNOTS)
    knots = rng.uniform(-1, 1, (n_channels, n_knots + 2))
    before, part = np.divmod(_OCTAVES * (n_knots - 1) + rng.random(), 1)
    before = before.astype(np.intp)
    low, high = _MOUNTING_RESONANCE
    height, centre, width = (low + (high - low) * rng.random((n_channels, 3))).T[..., None]
    resonance = height / (1 + np.square((_STEPS - centre) / width))
    return knots.take(before, 1) + np.diff(knots).take(before, 1) * (part * part * (3 - 2 * part)) + resonance
