"""Version 1 of the rings: the narrow peaks that an impact adds. This module is frozen with `impacts_1.py`.

A solid body rings at a few sharp frequencies, which the frames of 16 ms that find the impacts cannot resolve. So the
64 ms before an onset and the 64 ms after it are compared in bands that are about a third as wide.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from millwatch.compiled import FAST_MATH, as_read_only, kernel
from millwatch.dsp.simd.frame_fft import Taper, frame_spectra
from millwatch.dsp.simd.lanes import LANES, PARTS, aligned_empty, load, power, real_parts, store
from millwatch.features.impacts_1 import Indices

Array = NDArray[np.float32]

_N_GROUPS, _BANDS_A_GROUP = 16, 7
N_RING_FEATURES = 2 * (_N_GROUPS + 1)

# These count the hops of 8 ms, from the start of the onset's frame.
_LENGTH, _STARTS = 8, np.array([-7.25, -0.5])
_TOP = 0.45
# Bands are one bin wide up to about this bin, and widen in proportion from there.
_KNEE = 40
_SMOOTHING_BANDS = 3.0
# After digital silence, a rise has no other limit.
_MOST_RISE = 12
_FLOOR = np.float32(1e-30)
_ONES = np.ones(PARTS, np.float32)


def rings(samples: Array, rows: Indices, frames: Indices, hop: int) -> Array:
    """Shape (`N_RING_FEATURES`, n_impacts), for the onsets at `frames`, which lie `hop` apart, in `rows` of `samples`.

    Two spectra are clipped at 0: the peaks that were not there before the onset, and the whole rise. The features of
    each are its highest value in each of 16 groups of bands, and twice its RMS. All are logarithms of power ratios.
    """
    x = as_read_only(samples)
    taper, edges, smoothing = _tables(hop)
    n, n_bands = len(rows), len(smoothing)
    starts = np.zeros(-(-2 * n // LANES) * LANES, np.intp)
    starts[: 2 * n] = (rows * x.shape[1] + np.maximum((frames + _STARTS[:, None]) * hop, 0)).ravel()
    levels = np.empty((n_bands, len(starts)), np.float32)
    _band_powers(x, starts, taper, edges, aligned_empty((len(taper.slots) * PARTS,), np.float32), levels)
    smooth = smoothing @ np.log(levels, out=levels)
    before, after = np.maximum(levels[:, :n], smooth[:, :n]), levels[:, n : 2 * n]
    spectra = np.array([after - smooth[:, n : 2 * n] - (before - smooth[:, :n]), after - before])
    spectra.clip(0, _MOST_RISE, out=spectra)
    highest = spectra.reshape(2, _N_GROUPS, n_bands // _N_GROUPS, n).max(axis=2)
    rms = np.sqrt(np.einsum("sbn,sbn->sn", spectra, spectra) * (4 / n_bands))
    return np.concatenate([highest[0], highest[1], rms])


@lru_cache(maxsize=16)
def _tables(hop: int) -> tuple[Taper, Indices, Array]:
    length = _LENGTH * hop
    top = int(_TOP * length)
    steps = np.arange(_N_GROUPS * min(_BANDS_A_GROUP, (top - 2) // _N_GROUPS) + 1)
    edges = (np.geomspace(2 + _KNEE, top + _KNEE, len(steps)) - _KNEE).round().astype(np.intp)
    edges = np.maximum.accumulate(edges - steps) + steps  # No band is empty.
    weights = np.exp(-0.5 * np.square((steps[1:, None] - steps[1:]) / _SMOOTHING_BANDS)).round(6)
    taper = Taper.of(np.hanning(length + 2)[1:-1] / np.sqrt(length))
    return taper, edges, (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


@kernel(allocates=False, fastmath=FAST_MATH)
def _band_powers(x: Array, starts: Indices, taper: Taper, edges: Indices, z: Array, out: Array) -> None:
    """Fills `out` with each band's mean power in each frame. `z` is working space."""
    for first in range(0, len(starts), LANES):
        store(z, 0, load(_ONES, 0))
        frame_spectra(x, starts, first, z, taper, z)
        for band in range(len(out)):
            total = load(_ONES, 0) * _FLOOR
            for k in range(edges[band], edges[band + 1]):
                total = total + power(load(z, taper.slots[np.uintp(k)]))
            mean = real_parts(total) * np.float32(1 / (edges[band + 1] - edges[band]))
            store(out, (band * len(starts) + first) // LANES, mean)
