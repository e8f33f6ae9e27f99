"""The inner loops of `views`. Each treats a window by itself, so a row does not depend on its batch."""

import numpy as np
from numpy.typing import NDArray

from millwatch.compiled import FAST_MATH, kernel

Array = NDArray[np.float32]

FLOOR = np.float32(1e-12)
"""120 dB under the window's own level, which keeps the logarithm of digital silence finite."""

_BLOW_FRAMES = (1, 4, 16)


@kernel(fastmath=FAST_MATH)
def rms(x: Array) -> Array:
    out = np.empty(x.shape[:2], np.float32)
    for w in range(x.shape[0]):
        for c in range(x.shape[1]):
            total = 0.0
            for t in range(x.shape[2]):
                total += np.float64(x[w, c, t]) ** 2
            out[w, c] = max(np.sqrt(total / x.shape[2]), 1e-30)
    return out


@kernel(fastmath=FAST_MATH)
def frame(x: Array, scale: Array, starts: NDArray[np.intp], taper: Array) -> Array:
    out = np.empty((x.shape[0], x.shape[1], len(starts), len(taper)), np.float32)
    for w in range(x.shape[0]):
        for c in range(x.shape[1]):
            for f in range(len(starts)):
                source, target, gain = x[w, c, starts[f] :], out[w, c, f], scale[w, c]
                for t in range(len(taper)):
                    target[t] = source[t] * gain * taper[t]
    return out


@kernel(fastmath=FAST_MATH)
def power(spectra: NDArray[np.complex64], n_bins: int) -> Array:
    """Of bins 1 to `n_bins`, by frame."""
    n_windows, n_channels, n_frames, _ = spectra.shape
    out = np.empty((n_windows, n_channels, n_frames, n_bins), np.float32)
    for w in range(n_windows):
        for c in range(n_channels):
            for f in range(n_frames):
                for k in range(n_bins):
                    z = spectra[w, c, f, k + 1]
                    out[w, c, f, k] = z.real * z.real + z.imag * z.imag + FLOOR
    return out


@kernel(fastmath=FAST_MATH)
def mean_spectra(spectra: NDArray[np.complex64], n_bins: int, pairs: NDArray[np.intp]) -> tuple[Array, Array]:
    """Welch's power of bins 1 to `n_bins`, and each pair's coherency: real part, imaginary part and square."""
    n_windows, n_channels, n_frames, _ = spectra.shape
    auto = np.full((n_windows, n_channels, n_bins), FLOOR, np.float32)
    cross = np.zeros((n_windows, len(pairs), 3, n_bins), np.float32)
    share = np.float32(1 / n_frames)
    for w in range(n_windows):
        for f in range(n_frames):
            for c in range(n_channels):
                a, total = spectra[w, c, f, 1:], auto[w, c]
                for k in range(n_bins):
                    total[k] += share * (a[k].real * a[k].real + a[k].imag * a[k].imag)
            for p in range(len(pairs)):
                a, b = spectra[w, pairs[p, 0], f, 1:], spectra[w, pairs[p, 1], f, 1:]
                real, imag = cross[w, p, 0], cross[w, p, 1]
                for k in range(n_bins):
                    real[k] += a[k].real * b[k].real + a[k].imag * b[k].imag
                    imag[k] += a[k].imag * b[k].real - a[k].real * b[k].imag
        for p in range(len(pairs)):
            first, second, out = auto[w, pairs[p, 0]], auto[w, pairs[p, 1]], cross[w, p]
            for k in range(n_bins):
                norm = share / np.sqrt(first[k] * second[k])
                out[0, k] *= norm
                out[1, k] *= norm
                out[2, k] = out[0, k] ** 2 + out[1, k] ** 2
    return auto, cross


@kernel(fastmath=FAST_MATH)
def _running_mean(x: Array, before: int, after: int, sums: NDArray[np.float64], out: Array) -> None:
    """Over the neighbours that exist. `sums` is room for len(x) + 1 numbers."""
    n = len(x)
    sums[0] = 0.0
    for i in range(n):
        sums[i + 1] = sums[i] + x[i]
    for i in range(n):
        start, stop = max(0, i - before), min(n, i + after + 1)
        out[i] = (sums[stop] - sums[start]) / (stop - start)


@kernel(fastmath=FAST_MATH)
def less_running_mean(x: Array, reach: int) -> Array:
    out, sums = np.empty_like(x), np.empty(x.shape[2] + 1)
    for w in range(x.shape[0]):
        for c in range(x.shape[1]):
            _running_mean(x[w, c], reach, reach, sums, out[w, c])
            for k in range(x.shape[2]):
                out[w, c, k] = x[w, c, k] - out[w, c, k]
    return out


@kernel(fastmath=FAST_MATH)
def envelopes(
    frames: Array, whitening: Array, edges: NDArray[np.intp], spans: NDArray[np.intp], padded: int
) -> tuple[Array, Array]:
    """Two sets of series over the frames.

    The first is the relative amplitude in each band between `edges`, by channel, padded with zeros. The second
    is the whitened power in each of `spans`, pooled over the channels and averaged over 1, 4 and 16 frames.
    """
    n_windows, n_channels, n_frames, n_bins = frames.shape
    n_bands = len(edges) - 1
    amplitude = np.zeros((n_windows, n_channels, n_bands, padded), np.float32)
    excess = np.empty((n_windows, len(_BLOW_FRAMES) * len(spans), n_frames), np.float32)
    by_bin, pooled = np.empty((n_bins, n_frames), np.float32), np.empty((n_bins, n_frames), np.float32)
    series, sums = np.empty(n_frames, np.float32), np.empty(n_frames + 1)
    for w in range(n_windows):
        pooled[:] = 0
        for c in range(n_channels):
            for f in range(n_frames):
                for k in range(n_bins):
                    by_bin[k, f] = frames[w, c, f, k]
            for band in range(n_bands):
                out = amplitude[w, c, band]
                for k in range(edges[band], edges[band + 1]):
                    weight = whitening[w, c, k]
                    for f in range(n_frames):
                        out[f] += by_bin[k, f]
                        pooled[k, f] += by_bin[k, f] * weight
                total = np.float32(0)
                for f in range(n_frames):
                    out[f] = np.sqrt(out[f])
                    total += out[f]
                gain = np.float32(n_frames) / total
                for f in range(n_frames):
                    out[f] = out[f] * gain - np.float32(1)
        for span in range(len(spans)):
            series[:] = 0
            share = np.float32(1 / (n_channels * (spans[span, 1] - spans[span, 0])))
            for k in range(spans[span, 0], spans[span, 1]):
                for f in range(n_frames):
                    series[f] += share * pooled[k, f]
            for index, width in enumerate(_BLOW_FRAMES):
                out = excess[w, index * len(spans) + span]
                _running_mean(series, width // 2, (width - 1) // 2, sums, out)
                for f in range(n_frames):
                    out[f] = max(out[f], np.float32(1e-6))
    return amplitude, excess


# Its input is always finite, and without that promise the compiler will not vectorise a maximum.
@kernel(fastmath=True)
def contrasts(levels: Array) -> Array:
    """The peak of each series less half of each other: a blow that is brighter, or shorter, than it is loud."""
    n_windows, n_series, n_frames = levels.shape
    out = np.empty((n_windows, n_series, n_series), np.float32)
    for w in range(n_windows):
        for i in range(n_series):
            for j in range(n_series):
                a, b, peak = levels[w, i], levels[w, j], np.float32(-1e30)
                for f in range(n_frames):
                    value = a[f] - np.float32(0.5) * b[f]
                    peak = value if value > peak else peak
                out[w, i, j] = peak
    return out


@kernel(fastmath=True)
def bursts(levels: Array, n_series: int) -> Array:
    """Of the first `n_series`: the level held for 2, 4, 8 and 16 frames, and the rise and the fall over 3 frames.

    They tell a burst that lasts from a crack that is as loud.
    """
    n_windows, _, n_frames = levels.shape
    out = np.empty((n_windows, n_series, 6, n_frames), np.float32)
    for w in range(n_windows):
        for s in range(n_series):
            x = shorter = levels[w, s]
            for doubling in range(4):
                held, step = out[w, s, doubling], min(1 << doubling, n_frames)
                later = shorter[step:]
                for f in range(len(later)):
                    held[f] = min(shorter[f], later[f])
                held[len(later) :] = min(shorter[-1], shorter[-step])
                shorter = held
            rise, fall, later = out[w, s, 4], out[w, s, 5], x[3:]
            rise[:] = fall[:] = 0
            for f in range(len(later)):
                rise[f] = later[f] - x[f]
                fall[f] = x[f] - later[f]
    return out
