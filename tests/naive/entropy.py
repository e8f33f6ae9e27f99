"""The entropies straight from their definitions, over every pair of templates, and signals to try them on."""

import numpy as np
from scipy.signal import butter, lfilter, sosfilt
from scipy.spatial.distance import pdist, squareform
from scipy.special import logsumexp


def templates(x, length, m):
    x = np.asarray(x, dtype=float)
    return np.array([x[i : i + length] for i in range(len(x) - m)])


def fuzzy_entropy(x, m=2, r=0.15, n=2, tolerance=None):
    tolerance = tolerance or r * np.std(x)
    logs = []
    for length in (m, m + 1):
        rows = templates(x, length, m)
        distances = pdist(rows - rows.mean(axis=1, keepdims=True), "chebyshev")
        logs.append(logsumexp(-((distances / tolerance) ** n)))
    return logs[0] - logs[1]


def fuzzy_entropy_of_few_levels(x, r=0.15, m=2):
    """For n = 2 on a long, quantised signal: each distinct template once, weighted by its count."""
    logs = []
    for length in (m, m + 1):
        rows = np.lib.stride_tricks.sliding_window_view(x, length)[: len(x) - m]
        rows, counts = np.unique(rows - rows[:, :1], axis=0, return_counts=True)
        distances = squareform(pdist(rows - rows.mean(axis=1, keepdims=True), "chebyshev"))
        logs.append(np.log(counts @ np.exp(-((distances / (r * np.std(x))) ** 2)) @ counts - counts.sum()))
    return logs[0] - logs[1]


def sample_entropy(x, m=2, r=0.15, tolerance=None):
    tolerance = tolerance or r * np.std(x)
    short, long = (np.sum(pdist(templates(x, length, m), "chebyshev") <= tolerance) for length in (m, m + 1))
    with np.errstate(all="ignore"):
        return np.log(short / long)


def multiscale_entropy(x, scales, entropy, r=0.15, **settings):
    curve = []
    for scale in range(1, scales + 1):
        means = [np.mean(x[i : i + scale]) for i in range(0, len(x) - scale + 1, scale)]
        curve.append(entropy(means, tolerance=r * np.std(x), **settings))
    return np.array(curve)


def awkward_signals(n_times, seed=0):
    """Signals by name, each of a kind that troubles some shortcut."""
    rng = np.random.default_rng(seed)
    noise, times = rng.standard_normal(n_times), np.arange(n_times)
    hits = (times % 397 == 5) * rng.standard_normal(n_times)
    return {
        "noise": noise,
        "band": sosfilt(butter(4, [0.04, 0.08], "band", output="sos"), noise),
        "tone": np.sin(0.37 * times),
        "periodic": times % 7.0,
        "quantised": np.round(3 * noise),
        "spike": 1e-3 * noise + 1e3 * (times == n_times // 3),
        "impacts": lfilter([100], [1, -1.2, 0.9], hits) + 0.02 * noise,
        "heavy tails": rng.standard_cauchy(n_times),
    }
