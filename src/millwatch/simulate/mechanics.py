"""What both simulated machines are made of. Each part keeps its state, so consecutive blocks join."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import signal

from millwatch.dsp.signals import positive

RATE_HZ = 10_240


@dataclass(frozen=True)
class Simulated:
    """A segment of simulated signal, as fractions of the recorder's full scale.

    `millwatch.Recording(run.samples, run.rate_hz, run.channel_names)` turns one into a recording.
    """

    samples: NDArray[np.float64]
    """Shape (n_channels, n_times)."""
    clean: NDArray[np.float64]
    """`samples` without the background noise."""
    rate_hz: float
    channel_names: tuple[str, ...]


def gain(db: float | NDArray[np.float64]) -> NDArray[np.float64]:
    return np.power(10.0, np.divide(db, 20))


def n_samples(duration_s: float) -> int:
    return max(1, round(positive("duration_s", duration_s) * RATE_HZ))


class Contact:
    """A low-pass of order two, since an impact holds little energy above the inverse of its contact time."""

    def __init__(self) -> None:
        self._state = np.zeros(2)

    def __call__(self, force: NDArray[np.float64], cutoff_hz: float) -> NDArray[np.float64]:
        softened, self._state = signal.lfilter(
            *signal.butter(2, cutoff_hz, fs=RATE_HZ), force, zi=self._state
        )
        return softened


class Resonances:
    """Damped modes, each reaching each sensor with its own weight. A unit impact rings a mode at amplitude 1."""

    def __init__(self, frequencies_hz: NDArray[np.float64], weights: NDArray[np.float64]) -> None:
        self._angles = 2 * np.pi * frequencies_hz / RATE_HZ
        self._weights = weights
        self._states = np.zeros((len(frequencies_hz), 2))

    def __call__(self, force: NDArray[np.float64], damping: float) -> NDArray[np.float64]:
        modes = np.empty((len(self._angles), len(force)))
        for k, angle in enumerate(self._angles):
            radius = np.exp(-damping * angle)
            # Zeros at 0 Hz and at Nyquist keep each mode to its own part of the spectrum.
            modes[k], self._states[k] = signal.lfilter(
                [0.5, 0, -0.5], [1, -2 * radius * np.cos(angle), radius**2], force, zi=self._states[k]
            )
        return np.einsum("cm,mt->ct", self._weights, modes)


class Tones:
    """The steady tones of a drive."""

    def __init__(
        self, frequencies_hz: NDArray[np.float64], amplitudes: NDArray[np.float64], rng: np.random.Generator
    ) -> None:
        self._steps = frequencies_hz[:, None] / RATE_HZ
        self._amplitudes = amplitudes.astype(np.float32)
        self._turns = rng.random((len(frequencies_hz), 1))

    def __call__(self, n_times: int) -> NDArray[np.float32]:
        turns = self._turns + self._steps * np.arange(n_times)
        self._turns = (self._turns + self._steps * n_times) % 1
        turns -= np.floor(turns)
        return np.einsum(
            "cm,mt->ct", self._amplitudes, np.sin(np.float32(2 * np.pi) * turns.astype(np.float32))
        )


class Background:
    """Noise of unit variance: half is white, and half is rumble that falls away above about 150 Hz."""

    _POLE = np.exp(-2 * np.pi * 150 / RATE_HZ)

    def __init__(self, n_channels: int, rng: np.random.Generator) -> None:
        self._rng = rng
        self._state = np.zeros((n_channels, 1))

    def __call__(self, n_times: int) -> NDArray[np.float64]:
        white, source = self._rng.standard_normal((2, len(self._state), n_times), dtype=np.float32)
        rumble, self._state = signal.lfilter(
            [np.sqrt(1 - self._POLE**2)], [1, -self._POLE], source, zi=self._state
        )
        return (white + rumble) * np.sqrt(0.5)


class Din:
    """A machine heard through the floor and the hall: its spectrum without the treble, and no distinct impacts."""

    _TAPS = 2048
    _CUTOFF_HZ = 1000

    def __init__(
        self, sound: NDArray[np.float64], size: float, rms: NDArray[np.float64], rng: np.random.Generator
    ) -> None:
        """`size` divides the frequencies of `sound`."""
        hz, power = signal.welch(sound, RATE_HZ, nperseg=self._TAPS)
        amplitudes = np.sqrt(np.interp(hz * size, hz, power)) / np.hypot(1, hz / self._CUTOFF_HZ)
        taps = np.fft.fftshift(np.fft.irfft(amplitudes))
        self._taps = taps * rms / np.linalg.norm(taps)
        self._rng = rng
        self._past = rng.standard_normal(self._TAPS - 1)

    def __call__(self, n_times: int) -> NDArray[np.float64]:
        white = np.append(self._past, self._rng.standard_normal(n_times))
        self._past = white[n_times:]
        return signal.fftconvolve(white, self._taps, "valid")
