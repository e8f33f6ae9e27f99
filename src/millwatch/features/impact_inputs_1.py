"""What the networks of version 1 read of each impact. This module is frozen with `impacts_1.py`."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float32]

_SMOOTHING_BANDS = 2.0
_N_SUMMARIES = 35


def network_inputs(levels: Array, channels: NDArray[np.intp], n_channels: int) -> Array:
    """The networks' inputs, with one column for each impact in `levels`. `input_rows` says what each row holds."""
    n_spans, n_bands, n_impacts = levels.shape
    size = n_spans * n_bands
    inputs = np.empty((2 * size + _N_SUMMARIES + n_channels, n_impacts), np.float32)
    inputs[:size] = levels.reshape(size, n_impacts)
    inputs[size + _N_SUMMARIES : -size] = channels == np.arange(n_channels)[:, None]
    peaks = np.matmul(_sharpening(n_bands), levels, out=inputs[-size:].reshape(levels.shape))

    # Peaks that were not there before: in the attack, and for as long as they hold. Then the rise of each span.
    held = np.empty((10, n_bands, n_impacts), np.float32)
    held[0] = peaks[1]
    np.minimum(peaks[1:3], peaks[2:4], out=held[1:3])
    np.minimum(held[2], peaks[4], out=held[3])
    np.multiply(peaks[1] + peaks[2] + peaks[3], 1 / 3, out=held[4])
    held[:5] -= peaks[0].clip(0, np.inf)
    held[5] = peaks[0]
    np.subtract(levels[1:], levels[0], out=held[6:])
    held.clip(0, np.inf, out=held)  # Three times as fast as `np.maximum` with a number.
    means = np.full(n_bands, 1 / n_bands, np.float32)
    summaries = [held.max(axis=1), 3 * (means @ held), 2 * np.sqrt(means @ np.square(held, out=held))]
    np.concatenate([*summaries, means @ levels], out=inputs[size : size + _N_SUMMARIES])
    return inputs


def input_rows(n_inputs: int, n_channels: int) -> dict[str, slice]:
    """Three overlapping parts of the inputs, each with the summaries, which do not say at what frequency.

    `spectrum` adds the levels, and `peaks` what is left of them without their smooth shape.
    """
    size = (n_inputs - _N_SUMMARIES - n_channels) // 2
    return {"spectrum": slice(-size), "peaks": slice(size, None), "ring": slice(size, -size)}


@lru_cache
def _sharpening(n_bands: int) -> Array:
    bands = np.arange(n_bands)
    smoothing = np.exp(-0.5 * np.square((bands[:, None] - bands) / _SMOOTHING_BANDS)).round(6)
    return (2 * (np.eye(n_bands) - smoothing / smoothing.sum(axis=1, keepdims=True))).astype(np.float32)
