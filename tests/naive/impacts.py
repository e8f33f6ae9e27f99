"""The impacts of one row of samples, written for clarity."""

from itertools import pairwise

import numpy as np
from scipy import fft

SPANS = [(-3, -1), (0, 2), (2, 4), (4, 8), (8, 14)]


def impacts(x, length, most, usual_detail=None):
    """The onsets' frames, the sharpest first, and for each the levels of shape (n_spans, n_bands)."""
    frames = np.array([x[i : i + length] for i in range(0, len(x) - length + 1, length // 2)], float)
    power = np.abs(np.fft.rfft(frames * np.hanning(length + 2)[1:-1])) ** 2
    edges = np.unique(np.round(np.geomspace(1 + 12, int(0.45 * length) + 12, 49) - 12).astype(int))
    bands = np.add.reduceat(power[:, : edges[-1]], edges[:-1], axis=1)
    background = np.sort(bands[::2], axis=0)[len(bands) // 8]
    bands /= background
    rises = np.zeros(len(bands))
    for f in range(3, len(bands) - 1):
        ratios = (bands[f : f + 2].sum(axis=0) + 6) / (bands[f - 3 : f - 1].sum(axis=0) + 6)
        rises[f] = np.mean(np.maximum(ratios, 1) ** 0.5) - 1
    onsets = [f for f in range(3, len(bands) - 13) if 0.12 < rises[f] == rises[f - 2 : f + 3].max()]
    onsets = sorted(onsets, key=lambda f: -rises[f])[:most]
    if usual_detail is not None:
        cosines = fft.dct(np.log(background))
        cosines[:4] = 0
        bands *= np.exp(np.clip(fft.idct(cosines) - usual_detail, -1, 1))
    return onsets, np.log1p([[bands[f + a : f + b].mean(axis=0) for a, b in SPANS] for f in onsets])


def attack(x, onset, hop):
    """The 24 features of how sharply the impact in the frame `onset` starts."""
    n_summed, first = max(1, round(hop / 80)), onset * hop - hop // 2
    n_frames = 3 * hop // (8 * n_summed) * n_summed
    frames = np.array([x[first + 8 * i :][:24] for i in range(n_frames)], float) * np.hanning(26)[1:-1]
    cycles = np.linspace(0.06, 0.42, 8)
    power = np.abs(frames @ np.exp(2j * np.pi * np.outer(np.arange(24), cycles))) ** 2
    power = power.reshape(-1, n_summed, 8).sum(axis=1)
    power /= np.mean(power**0.25, axis=0) ** 4
    sharpest = power[:, cycles > 0.25].sum(axis=1).argmax()
    return np.log1p([*power.max(axis=0), *power.mean(axis=0), *power[sharpest]])


def ring(x, onset, hop):
    """The 34 features of the narrow peaks that the impact in the frame `onset` adds."""
    length, top = 8 * hop, int(0.45 * 8 * hop)
    edges = list(np.round(np.geomspace(42, top + 40, min(112, (top - 2) // 16 * 16) + 1) - 40).astype(int))
    for i in range(1, len(edges)):
        edges[i] = max(edges[i], edges[i - 1] + 1)
    levels = []
    for start in (max(0, int((onset - 7.25) * hop)), int((onset - 0.5) * hop)):
        power = np.abs(np.fft.rfft(x[start : start + length] * np.hanning(length + 2)[1:-1])) ** 2
        levels.append(np.log([power[low:high].mean() for low, high in pairwise(edges)]))
    (before, after), bands = levels, np.arange(len(edges) - 1)
    weights = np.exp(-0.5 * ((bands[:, None] - bands) / 3) ** 2)
    smooth_before, smooth_after = np.array(levels) @ (weights / weights.sum(axis=0))
    new_peaks = after - smooth_after - np.maximum(before - smooth_before, 0)
    spectra = np.clip([new_peaks, after - np.maximum(before, smooth_before)], 0, 12)
    return np.append(spectra.reshape(2, 16, -1).max(axis=2), 2 * np.sqrt(np.mean(spectra**2, axis=1)))


def summaries(levels):
    """Of one impact's levels, of shape (n_spans, n_bands)."""
    bands = np.arange(levels.shape[1])
    weights = np.exp(-0.5 * ((bands[:, None] - bands) / 2) ** 2)
    before, attack, early, middle, late = 2 * (levels - levels @ (weights / weights.sum(axis=0)))
    held = [attack, np.min([attack, early], 0), np.min([early, middle], 0), np.min([early, middle, late], 0)]
    held = np.array([*held, (attack + early + middle) / 3]) - np.maximum(before, 0)
    spectra = np.maximum([*held, before, *(levels[1:] - levels[0])], 0)
    rms = np.sqrt(np.mean(spectra**2, axis=1))
    return np.concatenate([spectra.max(axis=1), 3 * spectra.mean(axis=1), 2 * rms, levels.mean(axis=1)])
