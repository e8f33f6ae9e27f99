"""Sample entropy of one signal."""

import numpy as np
from numpy.typing import NDArray

from millwatch.compiled import kernel


def entropy(signal: NDArray, tolerance: float, m: int) -> float:
    return _entropy(signal, np.argsort(signal[:-m]), tolerance, m)


@kernel()
def _entropy(signal: NDArray, order: NDArray, tolerance: float, m: int) -> float:
    short, long = 0.0, 0.0
    for at, i in enumerate(order):
        for j in order[at + 1 :]:
            k = 0
            while k <= m and abs(signal[i + k] - signal[j + k]) <= tolerance:
                k += 1
            if k == 0:
                break
            short += k >= m
            long += k > m
    return np.log(short / long)
