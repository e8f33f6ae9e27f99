"""What the networks of version 1 read of each impact. This module is frozen with `impacts_1.py`."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from millwatch.features.attacks_1 import N_ATTACK_FEATURES

Array = NDArray[np.float32]

_SMOOTHING_BANDS = 2.0
_N_SUMMARIES = 35


def network_inputs(levels: Array, attacks: Array, channels: NDArray[np.intp], n_channels: int) -> Array:
    """A column for each impact: its `Impacts.levels`, their summaries, its `attacks` and its channel."""
    n_spans, n_bands, n_impacts = levels.shape
    inputs = np.empty((n_spans * n_bands + n_shape_inputs(n_channels), n_impacts), np.float32)
    peaks = _sharpening(n_bands) @ levels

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
    is_channel = channels == np.arange(n_channels)[:, None]
    parts = [levels.reshape(n_spans * n_bands, n_impacts), *summaries, means @ levels, attacks, is_channel]
    return np.concatenate(parts, out=inputs)


def n_shape_inputs(n_channels: int) -> int:
    """How many of the last inputs describe how an impact starts and rings, and not the level of each band."""
    return _N_SUMMARIES + N_ATTACK_FEATURES + n_channels


@lru_cache
def _sharpening(n_bands: int) -> Array:
    bands = np.arange(n_bands)
    smoothing = np.exp(-0.5 * np.square((bands[:, None] - bands) / _SMOOTHING_BANDS)).round(6)
    return (2 * (np.eye(n_bands) - smoothing / smoothing.sum(axis=1, keepdims=True))).astype(np.float32)
