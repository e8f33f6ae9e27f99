"""The inner loops of the standard features. Each treats a window by itself, so a row does not depend on its batch.

They write into the caller's arrays, and use plain loops where slices would do, which compile far quicker.
"""

import math

import numpy as np
from numpy.typing import NDArray

from millwatch.compiled import FAST_MATH, kernel
from millwatch.dsp.simd.frame_fft import Fourier, Taper, frame_spectra, transpose
from millwatch.dsp.simd.lane_fft import inverse_fft
from millwatch.dsp.simd.lanes import (
    LANES,
    PARTS,
    highest_part,
    load,
    load_repeated,
    maximum,
    power,
    store,
    times_i,
)

Array = NDArray[np.float32]
Indices = NDArray[np.intp]

FLOOR = np.float32(1e-12)
"""120 dB under the window's own level, which keeps the logarithm of digital silence finite."""

_ZERO, _EVEN, _ODD = np.array([[0, 0], [1, 0], [0, 1]], np.float32)
# The fields of a float32.
_FRACTION_BITS, _BIAS = 23, 127


@kernel()
def _zeros(n_vectors: int | np.intp) -> Array:
    """Zeroed vectors that start on a cache line. Pass no literal size, or Numba compiles this again for it."""
    raw = np.empty((n_vectors + 1) * PARTS, np.float32)
    vectors = raw[-(np.intp(raw.ctypes.data) // 4) % PARTS :]
    for i in range(n_vectors):
        store(vectors, i, load_repeated(_ZERO, 0))
    return vectors


@kernel(allocates=False, fastmath=FAST_MATH)
def root_mean_squares(x: Array, out: Array) -> None:
    for w in range(x.shape[0]):
        for c in range(x.shape[1]):
            total = 0.0
            for t in range(x.shape[2]):
                total += np.float64(x[w, c, t]) * np.float64(x[w, c, t])
            out[w, c] = math.sqrt(total / x.shape[2]) + 1e-30


@kernel(fastmath=FAST_MATH)
def welch(
    x: Array,
    rms: Array,
    starts: Indices,
    taper: Taper,
    n_frames: int,
    pairs: Indices,
    auto: Array,
    cross: Array,
) -> None:
    """Each channel's mean power, and each pair's coherency: real part, imaginary part and square.

    `starts` run through the channels of each frame in turn, and `pairs` opens with each channel beside itself.
    """
    n_windows, n_channels, n_bins = auto.shape
    n_vectors, share = -(-n_bins // LANES), np.float32(1 / n_frames)
    slots = taper.slots
    gains, z = _zeros(np.intp(1)), _zeros(len(slots))
    spectra, sums = _zeros(n_vectors * LANES * n_channels), _zeros(2 * len(pairs) * n_vectors)
    offsets = np.empty(n_vectors * LANES, np.intp)
    for k in range(len(offsets)):
        offsets[k] = slots[min(k + 1, n_bins)] * PARTS
    for w in range(n_windows):
        for frame in range(0, n_frames, LANES):
            n_rows = min(LANES, n_frames - frame) * n_channels
            for row in range(0, n_rows, LANES):
                for part in range(PARTS):
                    gains[part] = 1 / rms[w, (row + part // 2) % n_channels]
                frame_spectra(x[w], starts, frame * n_channels + row, gains, taper, z)
                # From here on the lanes hold neighbouring bins.
                for v in range(n_vectors):
                    transpose(z, offsets, v * LANES, 0, spectra, v * LANES * n_channels + row)
            for v in range(n_vectors):
                for p in range(len(pairs)):
                    at, first, second = 2 * p * n_vectors + v, pairs[p, 0], pairs[p, 1]
                    real = imag = load_repeated(_ZERO, 0)
                    if frame:
                        real, imag = load(sums, at), load(sums, at + n_vectors)
                    row = v * LANES * n_channels
                    while row < v * LANES * n_channels + n_rows:
                        a, b = load(spectra, row + first), load(spectra, row + second)
                        real, imag, row = real + a * b, imag + times_i(a) * b, row + n_channels
                    store(sums, at, real)
                    store(sums, at + n_vectors, imag)
        for c in range(n_channels):
            reals = sums[2 * c * n_vectors * PARTS :]
            for k in range(n_bins):
                auto[w, c, k] = share * (reals[2 * k] + reals[2 * k + 1]) + FLOOR
        for p in range(n_channels, len(pairs)):
            one, other, out = auto[w, pairs[p, 0]], auto[w, pairs[p, 1]], cross[w, p - n_channels]
            reals, imags = sums[2 * p * n_vectors * PARTS :], sums[(2 * p + 1) * n_vectors * PARTS :]
            for k in range(n_bins):
                norm = share / math.sqrt(one[k] * other[k])
                along, across = (
                    (reals[2 * k] + reals[2 * k + 1]) * norm,
                    (imags[2 * k] + imags[2 * k + 1]) * norm,
                )
                out[0, k], out[1, k], out[2, k] = along, across, along * along + across * across


@kernel(fastmath=FAST_MATH)
def short_spectra(
    x: Array,
    rms: Array,
    starts: Indices,
    taper: Taper,
    n_frames: int,
    edges: Indices,
    spans: Indices,
    steady: Array,
    carried: Array,
    excess: Array,
) -> None:
    """Three summaries of the power in each frame and bin. Of each 16 `starts`, the even frames come first.

    `steady` is the mean logarithm over the frames. The others are series, padded as `starts` is: `carried` is the
    power in each band between `edges`, and `excess` gains the mean ratio to the steady power in each of `spans`.
    """
    n_windows, n_channels, n_bins = steady.shape
    n_blocks, n_bands = len(starts) // PARTS, len(edges) - 1
    slots = taper.slots
    gains, evens, odds = _zeros(np.intp(1)), _zeros(len(slots)), _zeros(len(slots))
    powers, whitening = _zeros(n_blocks * n_bins), _zeros(n_bins)
    # A product of the powers, kept as fractions and exponents, spares nearly all the logarithms.
    fractions, exponents = _zeros(n_bins), _zeros(n_bins)
    zero, even, odd = load_repeated(_ZERO, 0), load_repeated(_EVEN, 0), load_repeated(_ODD, 0)
    for w in range(n_windows):
        for c in range(n_channels):
            samples = x[w][c:]
            store(gains, 0, zero + 1 / rms[w, c])
            for k in range(n_bins):
                store(fractions, k, zero + 1)
                store(exponents, k, zero)
            for block in range(n_blocks):
                frame_spectra(samples, starts, block * PARTS, gains, taper, evens)
                frame_spectra(samples, starts, block * PARTS + LANES, gains, taper, odds)
                here = powers[block * n_bins * PARTS :]
                for k in range(n_bins):
                    slot = slots[k + 1]
                    store(here, k, power(load(evens, slot)) * even + power(load(odds, slot)) * odd + FLOOR)
                for padding in range(n_frames - block * PARTS, PARTS):
                    for k in range(n_bins):
                        here[k * PARTS + padding] = 1
                for i in range(n_bins * PARTS):
                    bits = np.float32(fractions[i] * here[i]).view(np.int32)
                    exponents[i] += np.float32(np.int32((bits >> _FRACTION_BITS) - _BIAS))
                    fraction = np.int32(bits & (1 << _FRACTION_BITS) - 1 | _BIAS << _FRACTION_BITS)
                    fractions[i] = np.int32(fraction).view(np.float32)
            for k in range(n_bins):
                whole, exponent = 1.0, 0.0
                for i in range(PARTS):
                    whole *= fractions[k * PARTS + i]
                    exponent += exponents[k * PARTS + i]
                steady[w, c, k] = (math.log(whole) + exponent * math.log(2)) / n_frames
                store(whitening, k, zero + math.exp(-steady[w, c, k]))
            for block in range(n_blocks):
                for band in range(n_bands):
                    total = zero
                    for k in range(edges[band], edges[band + 1]):
                        total = total + load(powers, block * n_bins + k)
                    store(carried, ((w * n_channels + c) * n_bands + band) * n_blocks + block, total)
                for span in range(len(spans)):
                    total, low, high = zero, spans[span, 0], spans[span, 1]
                    for k in range(low, high):
                        total = total + load(powers, block * n_bins + k) * load(whitening, k)
                    at = (span * n_windows + w) * n_blocks + block
                    store(excess, at, load(excess, at) + total * (1 / (n_channels * (high - low))))


@kernel(fastmath=FAST_MATH)
def beats(carried: Array, n_frames: int, fourier: Fourier, edges: Indices, out: Array) -> None:
    """The power spectrum of each series' relative amplitude, in the bands between `edges`. Overwrites `carried`.

    Two series share a lane, as its real and imaginary part.
    """
    n_windows, n_series, n_bands = out.shape
    slots, twiddles = fourier
    z, means, zero = _zeros(len(slots)), _zeros(np.intp(1)), load_repeated(_ZERO, 0)
    for w in range(n_windows):
        for first in range(0, n_series, PARTS):
            n_parts = min(PARTS, n_series - first)
            for f in range(len(slots)):
                store(z, f, zero)
            for part in range(n_parts):
                series, total = carried[w, first + part], np.float32(0)
                for f in range(n_frames):
                    series[f] = math.sqrt(series[f])
                    total += series[f]
                gain, column = np.float32(n_frames) / total, z[part:]
                for f in range(n_frames):
                    column[np.uintp(f * PARTS)] = series[f] * gain - np.float32(1)
            inverse_fft(z, len(slots), twiddles)
            for band in range(n_bands):
                squares = zero
                for k in range(edges[band] + 1, edges[band + 1] + 1):
                    a, b = load(z, slots[k]), load(z, slots[len(slots) - k])
                    along, across = a + b, times_i(a - b)
                    squares = squares + (along * along + across * across)
                store(means, 0, squares * (0.25 / (n_frames * (edges[band + 1] - edges[band]))) + FLOOR)
                for part in range(n_parts):
                    out[w, first + part, band] = means[part]


@kernel(allocates=False, fastmath=FAST_MATH)
def band_means(x: Array, edges: Indices, out: Array) -> None:
    """The mean of each row in the bands between `edges`."""
    for row in range(len(x)):
        for band in range(len(edges) - 1):
            total, low, high = np.float32(0), np.uintp(edges[band]), np.uintp(edges[band + 1])
            for k in range(low, high):
                total += x[row, k]
            out[row, band] = total / np.float32(high - low)


@kernel(fastmath=FAST_MATH)
def running_mean(x: Array, n: int, width: int, out: Array) -> None:
    """The running mean of the first `n` values of each row.

    Near the ends it takes only the neighbours that exist. An even `width` has one more before than after.
    """
    before, n_vectors = width // 2, -(-n // PARTS)
    padded, sums, shares = _zeros(n_vectors + width // PARTS + 1), _zeros(n_vectors), _zeros(n_vectors)
    inner = padded[before:]
    for i in range(n):
        shares[i] = 1 / (min(n, i - before + width) - max(0, i - before))
    for row in range(len(x)):
        for i in range(n):
            inner[i] = x[row, i]
        # Differences of a running sum would lose the quiet frames that follow a loud one.
        for v in range(n_vectors):
            total = load(padded, v)
            for shift in range(1, width):
                total = total + load(padded[shift:], v)
            store(sums, v, total)
        for i in range(n):
            out[row, i] = sums[i] * shares[i]


@kernel(allocates=False)
def impacts(levels: Array, n_frames: int, contrasts: Array, bursts: Array) -> None:
    """From `levels` of shape (a multiple of 3, n_windows, n_frames padded to whole vectors).

    `contrasts` are the peak of each series less half of each other: an impact that is brighter, or shorter, than it is
    loud. `bursts` are, of the first few series, the level held for 2, 4, 8 and 16 frames, and the rise over 3
    frames. They tell a burst that lasts from a crack that is as loud.
    """
    n_series, n_windows, n_padded = levels.shape
    n_blocks = n_padded // PARTS
    step = n_windows * n_blocks
    for w in range(n_windows):
        for i in range(n_series):
            for f in range(n_frames, n_padded):
                levels[i, w, f] = levels[i, w, 0]
        for i in range(n_series):
            for j in range(0, n_series, 3):
                first = second = third = load_repeated(_ZERO, 0) - 1e30
                for block in range(w * n_blocks, (w + 1) * n_blocks):
                    own = load(levels, i * step + block)
                    first = maximum(own - load(levels, j * step + block) * 0.5, first)
                    second = maximum(own - load(levels, (j + 1) * step + block) * 0.5, second)
                    third = maximum(own - load(levels, (j + 2) * step + block) * 0.5, third)
                contrasts[w, i, j] = highest_part(first)
                contrasts[w, i, j + 1] = highest_part(second)
                contrasts[w, i, j + 2] = highest_part(third)
        for s in range(len(bursts)):
            x = shorter = levels[s, w]
            for doubling in range(4):
                held, n_whole = bursts[s, doubling, w], max(0, n_frames - (1 << doubling))
                later = shorter[n_frames - n_whole :]
                for f in range(n_whole):
                    held[f] = shorter[f] if shorter[f] < later[f] else later[f]
                for f in range(n_whole, n_frames):
                    held[f] = shorter[n_whole]
                shorter = held
            rise, later = bursts[s, 4, w], x[3:]
            for f in range(n_frames - 3):
                rise[f] = later[f] - x[f]
            for f in range(n_frames - 3, n_frames):
                rise[f] = 0
