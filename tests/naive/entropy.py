"""The entropies straight from their definitions, over every pair of templates."""

import numpy as np
from scipy.spatial.distance import pdist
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
