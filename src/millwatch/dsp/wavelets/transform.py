"""The continuous wavelet transform."""

from dataclasses import dataclass

import numpy as np
import scipy.fft
from numpy.typing import ArrayLike, NDArray

from millwatch.dsp.wavelets.morse import MorseBank, morse_bank
from millwatch.dsp.signals import as_signal


@dataclass(frozen=True, eq=False)
class WaveletTransform:
    """Complex `coefficients` of shape (..., n_filters, n_times), highest frequency first."""

    coefficients: NDArray[np.complexfloating]
    frequencies_hz: NDArray[np.float64]


def cwt(
    x: ArrayLike,
    *,
    rate_hz: float,
    gamma: float = 3.0,
    beta: float = 20.0,
    voices: int = 10,
    frequency_range_hz: tuple[float, float] | None = None,
) -> WaveletTransform:
    """The Morse wavelet transform of `x`, mirrored at its ends."""
    x = as_signal(x)
    bank = morse_bank(
        x.shape[-1],
        rate_hz=rate_hz,
        gamma=gamma,
        beta=beta,
        voices=voices,
        frequency_range_hz=frequency_range_hz,
    )
    return WaveletTransform(filtered(x, bank), bank.frequencies_hz)


def filtered(x: NDArray, bank: MorseBank) -> NDArray:
    n = x.shape[-1]
    spectrum = scipy.fft.rfft(np.concatenate([x, x[..., ::-1]], -1)).astype(np.complex64)
    gains = bank.response(scipy.fft.rfftfreq(2 * n, 1 / bank.rate_hz))
    gains = np.where(gains > 1e-9, gains, 0).astype(np.float32)
    return scipy.fft.ifft(spectrum[..., None, :] * gains, 2 * n)[..., :n]
