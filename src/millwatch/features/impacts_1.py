"""Version 1 of the impacts: where each one starts, and how far it rises over the background, by band and time.

The background of a band is its lower quartile within the window. Dividing by it removes a sensor's gain and mounting,
and leaves no window dependent on another. But one window gives a noisy quartile, and a body that rings on raises it, so
the background's fine detail is taken from training where that is known. Each channel is treated alone, so a failed one
spoils no other. Stored models hold weights for exactly these numbers, so this module is frozen. Better features are a
new version.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from millwatch.compiled import FAST_MATH, as_read_only, kernel
from millwatch.dsp.simd.frame_fft import Taper, frame_spectra, transpose
from millwatch.dsp.simd.lanes import (
    LANES,
    PARTS,
    aligned_empty,
    is_below,
    load,
    load_repeated,
    maximum,
    product_of_parts,
    square_root,
    store,
    sum_of_parts,
    times_i,
)

Array = NDArray[np.float32]
Indices = NDArray[np.intp]

SPANS = np.array([(-3, -1), (0, 2), (2, 4), (4, 8), (8, 14)])
"""In frames from the onset, 8 ms apart: what sounded just before, the attack, and three parts of the decay."""

_FRAME_S = 0.016
_FRAME_LENGTHS = np.array([16 * n for n in range(2, 257) if 30**8 % n == 0])
_TOP = 0.45
_N_BANDS = 48
# Bands are one bin wide up to about this bin, and widen in proportion from there.
_KNEE = 12
_MOST_A_SECOND = 12
_LEAST_RISE = 0.12
_END_FRAMES = 8
# The background's broad shape is the sum of this many cosines over the bands, and the rest is its detail. Where a
# window's detail differs from the usual by more than this, in the logarithm of power, the background has truly changed.
_N_COSINES, _MOST_CHANCE = 4, 1.0
_FLOOR = np.float32(1e-12)
# The vectors that hold one frame's bands.
_N_VECTORS = _N_BANDS // PARTS
_PAIR_STARTS = PARTS * np.arange(LANES)
_ZERO, _EVEN, _ODD = np.array([[0, 0], [1, 0], [0, 1]], np.float32)
_ROOT_HALF_BITS, _LN_2 = np.float32(math.sqrt(0.5)).view(np.int32), np.float32(math.log(2))
_ATANH = tuple(np.float32(2 / k) for k in (7, 5, 3, 1))


@dataclass(frozen=True)
class Impacts:
    """The impacts in some rows of samples. They are in the order of the rows, with the sharpest of each row first."""

    levels: Array
    """Shape (n_spans, n_bands, n_impacts): the logarithm of 1 plus the power over the background. In memory, each
    impact's levels lie together."""
    rows: Indices
    frames: Indices
    ends: Array
    """Shape (n_rows, 2): the bands' mean log amplitude in the quietest 24 ms near each end of a row."""
    details: Array
    """Shape (n_rows, n_bands): the logarithm of each row's own background, less its broad shape."""

    def take(self, which: NDArray[np.bool_]) -> "Impacts":
        return replace(self, levels=self.levels[..., which], rows=self.rows[which], frames=self.frames[which])


class Impacts1:
    """Finds the impacts in rows of `n_times` samples, each of which has zero mean."""

    def __init__(self, rate_hz: float, n_times: int) -> None:
        length = int(_FRAME_LENGTHS[np.abs(np.log(_FRAME_LENGTHS / (_FRAME_S * rate_hz))).argmin()])
        self.n_times, self.hop = n_times, length // 2
        self.n_frames = max(0, n_times // self.hop - 1)
        self.n_places = self.n_frames - int(np.ptp(SPANS))
        """How many frames lie far enough from both ends for an impact to be described."""
        self.most = max(4, math.ceil(_MOST_A_SECOND * n_times / rate_hz))
        low, high = np.log1p(np.array([1, int(_TOP * length)]) / _KNEE)
        self._edges = np.unique(
            (_KNEE * np.expm1(np.linspace(low, high, _N_BANDS + 1))).round().astype(np.intp)
        )
        self.bands_hz = (self._edges[1:] + self._edges[:-1] - 1) / 2 * rate_hz / length
        middles = (np.arange(len(self.bands_hz)) + 0.5) / len(self.bands_hz)
        cosines = np.cos(np.pi * np.outer(middles, np.arange(_N_COSINES)))
        cosines /= np.linalg.norm(cosines, axis=0)
        self._detail = (np.eye(len(middles)) - cosines @ cosines.T).astype(np.float32)
        # Empty bands fill the last vector. Their power is a half, so that the sum of two frames has the logarithm 0.
        self._floors = np.where(np.arange(_N_BANDS) < len(self.bands_hz), _FLOOR, np.float32(0.5))
        self._edges = np.pad(self._edges, (0, _N_BANDS - len(self.bands_hz)), "edge")
        self._taper = Taper.of(np.hanning(length + 2)[1:-1] / math.sqrt(length))
        self._starts = np.append(
            self.hop * np.arange(self.n_frames), np.zeros(-self.n_frames % LANES, np.intp)
        )

    def __call__(self, rows: Array, usual_details: Array | None = None) -> Impacts:
        """`usual_details` has, for each row, the median `Impacts.details` of its sensor in training."""
        if rows.shape[1:] != (self.n_times,) or self.n_places < 1:  # The kernels check no index.
            raise ValueError(f"no impacts can be found in rows of the shape {rows.shape}")
        x = as_read_only(rows)
        n_bands, n_most = len(self.bands_hz), len(x) * self.most
        found = np.empty(n_most * len(SPANS) * n_bands + _N_BANDS, np.float32)
        places, ends = np.empty((2, n_most), np.intp), np.empty((len(x), 2), np.float32)
        z = aligned_empty(((self.hop + LANES) * PARTS,), np.float32)
        powers = aligned_empty((_N_BANDS * len(self._starts),), np.float32)
        rises, backgrounds = np.zeros(self.n_frames, np.float32), np.empty((len(x), _N_BANDS), np.float32)
        bands = self._edges, self._floors, n_bands
        n = _find(x, self._starts, self._taper, *bands, z, powers, rises, found, places, ends, backgrounds)
        flat = found[: n * len(SPANS) * n_bands].reshape(n, len(SPANS) * n_bands)
        details = np.log(backgrounds[:, :n_bands]) @ self._detail
        chance = np.zeros_like(details) if usual_details is None else details - usual_details
        _to_levels(flat, np.tile(np.exp(chance.clip(-_MOST_CHANCE, _MOST_CHANCE)), len(SPANS)), places[0])
        levels = flat.reshape(n, len(SPANS), n_bands).transpose(1, 2, 0)
        return Impacts(levels, places[0, :n], places[1, :n], ends, details)


@kernel(allocates=False, fastmath={"contract"})
def _to_levels(powers: Array, gains: Array, rows: Indices) -> None:
    """Multiply each impact's powers by the gains of its row, add 1, and take the logarithm.

    Without AVX-512, NumPy's logarithm takes over three times as long. This one takes out the power of 2 that
    brings a number nearest to 1, and sums the series of 2 atanh((x - 1) / (x + 1)) for the rest.
    """
    one = np.float32(1)
    for index in range(len(powers)):
        own, by = powers[index], gains[rows[index]]
        for k in range(len(own)):
            bits = np.float32(own[k] * by[k] + one).view(np.int32)
            exponent = np.int32(np.int32(bits - _ROOT_HALF_BITS) >> 23)
            rest = np.int32(bits - (exponent << 23)).view(np.float32)
            ratio, series = (rest - one) / (rest + one), np.float32(0)
            for coefficient in _ATANH:
                series = series * (ratio * ratio) + coefficient
            own[k] = np.float32(exponent) * _LN_2 + series * ratio


@kernel(allocates=False, fastmath=FAST_MATH)
def _find(
    x: Array,
    starts: Indices,
    taper: Taper,
    edges: Indices,
    floors: Array,
    n_bands: int,
    z: Array,
    powers: Array,
    rises: Array,
    found: Array,
    places: Indices,
    ends: Array,
    backgrounds: Array,
) -> int:
    """Fills the last four arrays, and returns the number of impacts. The three before them are working space.

    In `powers`, the vector `v * len(starts) + f` holds 16 neighbouring bands of the frame f.
    """
    n_frames, n_sampled, stride, n_found = len(rises), (len(rises) + 1) // 2, len(starts), 0
    slots, pairs = taper.slots, z[len(taper.slots) * PARTS :]
    zero, even, odd = load_repeated(_ZERO, 0), load_repeated(_EVEN, 0), load_repeated(_ODD, 0)
    for row in range(len(x)):
        samples, size = x[row:], np.float32(1e-30)
        for t in range(x.shape[1]):
            size += abs(samples[0, t])
        for first in range(0, stride, LANES):
            store(pairs, 0, zero + x.shape[1] / size)
            frame_spectra(samples, starts, first, pairs, taper, z)
            k = edges[0]
            for v in range(_N_VECTORS):
                for pair in range(LANES):
                    band = v * PARTS + 2 * pair
                    lower = upper = zero
                    while k < edges[band + 1]:
                        part = load(z, slots[np.uintp(k)])
                        lower, k = lower + part * part, k + 1
                    while k < edges[band + 2]:
                        part = load(z, slots[np.uintp(k)])
                        upper, k = upper + part * part, k + 1
                    # Each lane gets the sum of the lower band's two parts, and then that of the upper band's.
                    both = lower * even + upper * odd + times_i(upper * even - lower * odd)
                    store(pairs, pair, both + load_repeated(floors, band // 2))
                transpose(pairs, _PAIR_STARTS, 0, 0, powers, v * stride + first)

        for end in range(2):
            least, first = np.inf, end * (n_frames - _END_FRAMES)
            for f in range(first + 1, first + _END_FRAMES):
                level = 0.0
                for at in range(f, _N_VECTORS * stride, stride):
                    # The product of 16 eighth roots cannot underflow.
                    roots = square_root(square_root(square_root(load(powers, at - 1) + load(powers, at))))
                    level += math.log(product_of_parts(roots))
                least = level if level < least else least
            ends[row, end] = 4 * least / n_bands + math.log(size)

        for first in range(0, _N_VECTORS * stride, stride):
            # The lower quartile of every other frame, by bisection of its logarithm.
            low, ratio = zero + _FLOOR, 1e3 / float(_FLOOR)
            for _ in range(10):
                ratio = math.sqrt(ratio)
                middle = low * ratio
                # Two frames at a time, so that the processor need not wait for each sum.
                count = is_below(load(powers, first + 2 * n_sampled - 2), middle) * (n_sampled % 2)
                for at in range(first, first + 2 * n_sampled - 2, 4):
                    count = count + (
                        is_below(load(powers, at), middle) + is_below(load(powers, at + 2), middle)
                    )
                low = maximum(middle * is_below(count * 8, n_frames + 1), low)
            store(backgrounds, row * _N_VECTORS + first // stride, low * ratio)
            gain = (zero + 1) / (low * ratio)
            for at in range(first, first + n_frames):
                store(powers, at, load(powers, at) * gain)

        # An onset is a peak of the rise over 24 ms. The 6 keeps the background's own flicker from counting.
        for f in range(3, n_frames - 1):
            rise = zero
            for at in range(f, _N_VECTORS * stride, stride):
                after = load(powers, at) + load(powers, at + 1) + 6
                before = load(powers, at - 3) + load(powers, at - 2) + 6
                rise = rise + (square_root(maximum(after / before, 1)) - 1)
            rises[f] = sum_of_parts(rise) / np.float32(n_bands)

        # The row's sharpest onsets are kept in order as they come.
        onsets, n_onsets, most = places[1, n_found:], 0, places.shape[1] // len(x)
        for f in range(3, n_frames - SPANS[-1, 1] + 1):
            own = rises[f]
            is_peak = (
                (own > rises[f - 2]) & (own > rises[f - 1]) & (own >= rises[f + 1]) & (own >= rises[f + 2])
            )
            if is_peak & (own > _LEAST_RISE) and (n_onsets < most or own > rises[onsets[most - 1]]):
                n_onsets += n_onsets < most
                place = n_onsets - 1
                while place and rises[onsets[place - 1]] < own:
                    onsets[place] = onsets[place - 1]
                    place -= 1
                onsets[place] = f
        for index in range(n_onsets):
            for span in range(len(SPANS)):
                first, stop = onsets[index] + SPANS[span, 0], onsets[index] + SPANS[span, 1]
                for v in range(_N_VECTORS):
                    total = zero
                    for f in range(first, stop):
                        total = total + load(powers, v * stride + f)
                    # The empty bands spill over, and the next span overwrites them.
                    store(found[(n_found * len(SPANS) + span) * n_bands :], v, total * (1 / (stop - first)))
            places[0, n_found] = row
            n_found += 1
    return n_found
