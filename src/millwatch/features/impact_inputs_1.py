"""What the networks of version 1 read of each impact. This module is frozen with `impacts_1.py`."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from millwatch.compiled import FAST_MATH, kernel
from millwatch.dsp.simd.lanes import (
    LINE,
    PARTS,
    aligned_empty,
    load,
    load_line,
    maximum,
    minimum,
    square_root,
    store,
    store_transposed,
)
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
    inputs = np.empty((n_impacts, size + n_shape_inputs(n_channels)), np.float32)
    inputs[:, :size] = levels.reshape(size, n_impacts).T
    tile = aligned_empty(((_N_SPANS + _N_SPECTRA) * n_bands + _N_SUMMARIES, PARTS), np.float32)
    _summarise(inputs, _sharpening(n_bands), tile)
    inputs[:, size + _N_SUMMARIES : -n_channels] = attacks.T
    inputs[:, -n_channels:] = channels[:, None] == np.arange(n_channels)
    return inputs.T


@kernel(allocates=False, fastmath=FAST_MATH)
def _summarise(inputs: Array, sharpening: Array, tile: Array) -> None:
    """Fill the columns after the levels. `tile` is working space, whose vectors each hold one number of 16 impacts.

    Ten spectra are derived from an impact's levels, and clipped at 0. The summaries are each one's highest value, then
    three times each one's mean, then twice each one's RMS, and last the mean of each span's levels.
    """
    n_bands, zero = len(sharpening), load(_ZEROS, 0)
    size = _N_SPANS * n_bands
    spectra, summaries = tile[size:], tile[-_N_SUMMARIES:]
    for first in range(0, len(inputs), PARTS):
        for half in range(0, PARTS, LINE):
            for column in range(0, size, LINE):
                for k in range(LINE):
                    store(summaries, k, load_line(inputs[min(first + half + k, len(inputs) - 1), column:], 0))
                store_transposed(tile, column * PARTS + half, PARTS, summaries, 0)
        for band in range(n_bands):
            # The peaks of each span: its levels without their smooth shape.
            before = attack = early = middle = late = zero
            for at in range(max(band - _SMOOTHING_REACH, 0), min(band + _SMOOTHING_REACH + 1, n_bands)):
                weight = sharpening[band, np.uintp(at)]
                before = before + load(tile, at) * weight
                attack = attack + load(tile, at + n_bands) * weight
                early = early + load(tile, at + 2 * n_bands) * weight
                middle = middle + load(tile, at + 3 * n_bands) * weight
                late = late + load(tile, at + 4 * n_bands) * weight
            # Peaks that were not there before: in the attack, and for as long as they hold. Then the old peaks.
            at, old = band * _N_SPECTRA, maximum(before, 0)
            store(spectra, at, attack - old)
            store(spectra, at + 1, minimum(attack, early) - old)
            store(spectra, at + 2, minimum(early, middle) - old)
            store(spectra, at + 3, minimum(minimum(early, middle), late) - old)
            store(spectra, at + 4, (attack + early + middle) * (1 / 3) - old)
            store(spectra, at + 5, before)
            # The last four are how far each span rises over what sounded before.
            for span in range(1, _N_SPANS):
                store(spectra, at + 5 + span, load(tile, band + span * n_bands) - load(tile, band))
        for index in range(_N_SPECTRA):
            highest = total = squares = levels = zero
            for band in range(n_bands):
                value = maximum(load(spectra, band * _N_SPECTRA + index), 0)
                highest, total, squares = maximum(highest, value), total + value, squares + value * value
                levels = levels + load(tile, index % _N_SPANS * n_bands + band)
            store(summaries, index, highest)
            store(summaries, index + _N_SPECTRA, total * (3 / n_bands))
            store(summaries, index + 2 * _N_SPECTRA, square_root(squares * (4 / n_bands)))
            store(summaries, index % _N_SPANS + 3 * _N_SPECTRA, levels * (1 / n_bands))
        for part in range(min(PARTS, len(inputs) - first)):
            for index in range(_N_SUMMARIES):
                inputs[first + part, np.uintp(size + index)] = summaries[index, part]


def n_shape_inputs(n_channels: int) -> int:
    """How many of the last inputs describe how an impact starts and rings, and not the level of each band."""
    return _N_SUMMARIES + N_ATTACK_FEATURES + n_channels


@lru_cache
def _sharpening(n_bands: int) -> Array:
    bands = np.arange(n_bands)
    smoothing = np.exp(-0.5 * np.square((bands[:, None] - bands) / _SMOOTHING_BANDS)).round(6)
    return (2 * (np.eye(n_bands) - smoothing / smoothing.sum(axis=1, keepdims=True))).astype(np.float32)
