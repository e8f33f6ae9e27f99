"""The test signal of the ball-mill paper's Eq. 12."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from millwatch.dsp.signals import positive
from millwatch.errors import MillwatchError


def snr_db(clean: NDArray[np.float64], estimate: NDArray[np.floating]) -> float:
    """Return the signal-to-noise ratio of `estimate`. It needs the clean signal, which only a simulator has."""
    return float(10 * np.log10(np.mean(clean**2) / np.mean((estimate - clean) ** 2)))


@dataclass(frozen=True, eq=False)
class ComposedSignal:
    """The result of `paper_signal`: a `noisy` signal, and the `components` that it was made of."""

    noisy: NDArray[np.float64]
    components: NDArray[np.float64]
    """Shape (n_components, n_times)."""
    rate_hz: float

    @property
    def clean(self) -> NDArray[np.float64]:
        return self.components.sum(axis=0)

    @property
    def times_s(self) -> NDArray[np.float64]:
        return np.arange(len(self.noisy)) / self.rate_hz

    def snr_db(self, estimate: NDArray[np.float64]) -> float:
        """Return the power of the clean signal over that of the error in `estimate`, in decibels."""
        return snr_db(self.clean, estimate)


def paper_signal(*, snr_db: float = 3.0, rate_hz: float = 1000.0, seed: int = 0) -> ComposedSignal:
    """Make the ball-mill paper's test signal (Eq. 12), with white noise `snr_db` decibels below it.

    It is one second of a trend, a 17 Hz tone, and a tone that steps from 28 to 32 Hz.

    Examples
    --------
    >>> signal = paper_signal(seed=1)
    >>> signal.components.shape, round(signal.snr_db(signal.noisy), 6)
    ((3, 1000), 3.0)
    """
    if positive("rate_hz", rate_hz) <= 64:
        raise MillwatchError(f"rate_hz must be above 64 to hold the 32 Hz tone, not {rate_hz!r}.")
    t = np.arange(math.ceil(rate_hz)) / rate_hz
    step = np.where(t < 0.5, 0.7 * np.cos(56 * np.pi * t), 0.8 * np.cos(64 * np.pi * t))
    components = np.array([2 * t**2, 1.1 * np.sin(34 * np.pi * t), step])
    clean = components.sum(axis=0)
    noise = np.random.default_rng(seed).normal(size=len(t))
    noise *= np.sqrt(np.mean(clean**2) / np.mean(noise**2)) * 10 ** (-snr_db / 20)
    return ComposedSignal(clean + noise, components, float(rate_hz))
