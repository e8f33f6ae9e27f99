"""Fuzzy entropy of one signal."""

import numpy as np
from numpy.typing import NDArray

from millwatch.compiled import kernel


def entropy(signal: NDArray, tolerance: float, m: int, n: float) -> float:
    sums = []
    for length in (m, m + 1):
        templates = np.lib.stride_tricks.sliding_window_view(signal, length)[: len(signal) - m]
        templates = (templates - templates.mean(axis=1, keepdims=True)) / tolerance
        sums.append(_log_sum(templates[np.argsort(templates[:, 0])], n))
    return sums[0] - sums[1]


@kernel()
def _log_sum(templates: NDArray, n: float) -> float:
    least, total, reach = np.inf, 0.0, np.inf
    for i in range(len(templates)):
        for j in range(i + 1, len(templates)):
            distance = templates[j, 0] - templates[i, 0]
            if distance > reach:
                break
            for k in range(1, templates.shape[1]):
                distance = max(distance, abs(templates[j, k] - templates[i, k]))
            if distance > reach:
                continue
            power = distance * distance if n == 2 else distance**n
            if power < least:
                total *= np.exp(power - least)
                least, reach = power, (power + 30) ** (1 / n)
            total += np.exp(least - power)
    return np.log(total) - least
