"""The scalogram: the magnitude of the wavelet transform, pooled to the size of an image."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from millwatch.dsp.wavelets.morse import morse_bank
from millwatch.dsp.signals import as_signal
from millwatch.dsp.wavelets.transform import filtered


@dataclass(frozen=True, eq=False)
class Scalogram:
    """`magnitude` of shape (..., rows, columns), highest frequency first, and the centres of its cells."""

    magnitude: NDArray[np.float32]
    frequencies_hz: NDArray[np.float64]
    times_s: NDArray[np.float64]


def scalogram(
    x: ArrayLike,
    *,
    rate_hz: float,
    shape: tuple[int, int] = (224, 224),
    frequency_range_hz: tuple[float, float] | None = None,
) -> Scalogram:
    """The largest magnitude of the wavelet transform in each cell of an image."""
    x = as_signal(x)
    n, (rows, columns) = x.shape[-1], shape
    scales = len(morse_bank(n, rate_hz=rate_hz, frequency_range_hz=frequency_range_hz).frequencies_hz)
    per_row = math.ceil(scales / rows)
    bank = morse_bank(n, rate_hz=rate_hz, n_filters=rows * per_row, frequency_range_hz=frequency_range_hz)
    starts = np.arange(columns) * n // columns
    pooled = [np.maximum.reduceat(abs(filtered(one, bank)), starts, -1) for one in x.reshape(-1, n)]
    return Scalogram(
        np.reshape(pooled, (*x.shape[:-1], rows, per_row, columns)).max(-2),
        np.exp(np.log(bank.frequencies_hz).reshape(rows, per_row).mean(1)),
        (np.arange(columns) + 0.5) * n / columns / rate_hz,
    )
