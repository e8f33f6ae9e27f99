"""What the networks of version 1 read of each impact. This module is frozen with `impacts_1.py`."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from millwatch.compiled import FAST_MATH, kernel
from millwatch.dsp.simd.lanes import PARTS, aligned_empty, load, maximum, minimum, store
from millwatch.features.attacks_1 import N_ATTACK_FEATURES

Array = NDArray[np.float32]

_SMOOTHING_BANDS = 2.0
# Beyond this many bands, the smoothing's weights round to 0.
_SMOOTHING_REACH = 10
_N_SPANS, _N_SPECTRA = 5, 10
_N_SUMMARIES = 3 * _N_SPECTRA + _N_SPANS
_ZEROS = np.zeros(PARTS, np.float32)


def network_inputs(levels: Array, attacks: Array, channels: NDArray[np.intp], n_channels: int) -> Array:
    """A column for each impact: its `Impacts.levels`, their summaries, its `attacks` and its channel."""
    n_spans, n_bands, n_impacts = levels.shape
    size = n_spans * n_bands
    # Each row is an odd number of vectors long. Otherwise the rows of one column would collide in the cache.
    padded = aligned_empty(
        (size + n_shape_inputs(n_channels), (-(-n_impacts // PARTS) | 1) * PARTS), np.float32
    )
    padded[:, n_impacts:] = padded[size : size + _N_SUMMARIES] = 0
    inputs = padded[:, :n_impacts]
    inputs[:size] = levels.reshape(size, n_impacts)
    _add_up_summaries(padded, _sharpening(n_bands))
    _, sums, squares, levels_sums = np.split(inputs[size : size + _N_SUMMARIES], _N_SPECTRA * np.arange(1, 4))
    sums *= 3 / n_bands
    squares[:] = 2 * np.sqrt(squares / n_bands)
    levels_sums /= n_bands
    inputs[size + _N_SUMMARIES : -n_channels] = attacks
    inputs[-n_channels:] = channels == np.arange(n_channels)[:, None]
    return inputs


@kernel(allocates=False, fastmath=FAST_MATH)
def _add_up_summaries(inputs: Array, sharpening: Array) -> None:
    """Fill the rows after the levels, which must be 0, for 16 impacts at a time.

    Ten spectra are derived from an impact's levels, and clipped at 0. The rows get each one's highest value, then
    each one's sum, then each one's sum of squares, and last the sum of each span's levels.
    """
    n_bands, row, zero = len(sharpening), inputs.shape[1] // PARTS, load(_ZEROS, 0)
    span = n_bands * row
    for column in range(row):
        summaries = _N_SPANS * span + column
        for band in range(n_bands):
            # The peaks of each span: its levels without their smooth shape.
            before = attack = early = middle = late = zero
            for other in range(max(band - _SMOOTHING_REACH, 0), min(band + _SMOOTHING_REACH + 1, n_bands)):
                at, weight = other * row + column, sharpening[band, np.uintp(other)]
                before = before + load(inputs, at) * weight
                attack = attack + load(inputs, at + span) * weight
                early = early + load(inputs, at + 2 * span) * weight
                middle = middle + load(inputs, at + 3 * span) * weight
                late = late + load(inputs, at + 4 * span) * weight
            at, old = band * row + column, maximum(before, 0)
            # Peaks that were not there before: in the attack, and for as long as they hold. Then the old peaks.
            peaks = (
                attack - old,
                minimum(attack, early) - old,
                minimum(early, middle) - old,
                minimum(minimum(early, middle), late) - old,
                (attack + early + middle) * (1 / 3) - old,
                before,
            )
            for index in range(_N_SPECTRA):
                # The last four are how far each span rises over what sounded before.
                rise = load(inputs, at + max(index - 5, 0) * span) - load(inputs, at)
                value, to = maximum(peaks[index] if index < 6 else rise, 0), summaries + index * row
                store(inputs, to, maximum(load(inputs, to), value))
                to += _N_SPECTRA * row
                store(inputs, to, load(inputs, to) + value)
                to += _N_SPECTRA * row
                store(inputs, to, load(inputs, to) + value * value)
            for index in range(_N_SPANS):
                to = summaries + (3 * _N_SPECTRA + index) * row
                store(inputs, to, load(inputs, to) + load(inputs, at + index * span))


def n_shape_inputs(n_channels: int) -> int:
    """How many of the last inputs describe how an impact starts and rings, and not the level of each band."""
    return _N_SUMMARIES + N_ATTACK_FEATURES + n_channels


@lru_cache
def _sharpening(n_bands: int) -> Array:
    bands = np.arange(n_bands)
    smoothing = np.exp(-0.5 * np.square((bands[:, None] - bands) / _SMOOTHING_BANDS)).round(6)
    return (2 * (np.eye(n_bands) - smoothing / smoothing.sum(axis=1, keepdims=True))).astype(np.float32)
