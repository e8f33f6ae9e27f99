"""The summed similarity of all pairs of templates, pair by pair, for any length and exponent.

Templates are sorted by their first value, and each is compared only with close ones. The sum is kept
relative to the closest pair, so it stays exact where every similarity would underflow.
"""

import math

import numpy as np
from numpy.typing import NDArray

from millwatch.compiled import FAST_MATH, kernel
from millwatch.cores import parallel_map

# Pairs that are left out add less than exp(-this) of the sum, all together.
_NEGLIGIBLE = 18.0
# Distances are made this many at a time, to stay in the first-level cache.
_CHUNK = 1024
# A thread takes this many templates at a time.
_ROWS_A_JOB = 1024

_LN_2 = math.log(2)
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
# Adding this rounds a small float to a whole number, which is then the low bits of the sum.
_ROUNDER = 1.5 * 2.0**52
_ATANH = tuple(2 / power for power in range(19, 0, -2))
_EXP = tuple(1 / math.factorial(power) for power in range(12, -1, -1))
_SHORT_EXP = _EXP[-7:]


def templates(signal: NDArray, tolerance: float, n_templates: int, length: int) -> NDArray:
    """The templates less their means, in tolerances, of the shape (length, n_templates)."""
    columns = np.array([signal[k : k + n_templates] - signal[:n_templates] for k in range(length)])
    return (columns - columns.mean(axis=0)) / tolerance


def log_similarity_sum(columns: NDArray, n: float) -> float:
    """The logarithm of the sum of exp(-d ** n) over the pairs of two or more `templates`."""
    columns = columns.take(np.argsort(columns[0]), axis=1)
    closest = _closest_distance(columns)
    with np.errstate(over="ignore"):
        least = np.float64(closest) ** n
        reach = (least + _NEGLIGIBLE + 2 * math.log(columns.shape[1])) ** (1 / n) * (1 + 1e-12)
    total = sum_up_to(columns, np.searchsorted(columns[0], columns[0] + reach, side="right"), n, float(least))
    # The closest pair adds 1, unless its power is so large that rounding alone moves the exponent.
    return math.log(max(total, 1.0) if least > 1e6 else total) - float(least)


def sum_up_to(columns: NDArray, ends: NDArray, n: float, least: float = 0.0) -> float:
    """The sum of exp(least - d ** n) between each template and the later ones before its end."""

    def job(start: int) -> float:
        return _sum_rows(columns, ends, start, min(start + _ROWS_A_JOB, len(ends)), n, least)

    return sum(parallel_map(job, range(0, len(ends), _ROWS_A_JOB)))


@kernel()
def _closest_distance(columns: NDArray) -> float:
    """The least distance between two templates, or 0 if that is within the tolerance."""
    closest = np.inf
    for i in range(columns.shape[1]):
        for j in range(i + 1, columns.shape[1]):
            distance = columns[0, j] - columns[0, i]
            if distance >= closest:
                break
            for k in range(1, len(columns)):
                distance = max(distance, abs(columns[k, j] - columns[k, i]))
            closest = min(closest, distance)
        if closest <= 1:
            return 0.0
    return closest


@kernel(fastmath=FAST_MATH)
def _sum_rows(columns: NDArray, ends: NDArray, start: int, stop: int, n: float, least: float) -> float:
    distances, powers = np.empty(_CHUNK), np.empty(_CHUNK)
    total, last = 0.0, len(columns) - 1
    for i in range(start, stop):
        for first in range(i + 1, ends[i], _CHUNK):
            size = min(_CHUNK, ends[i] - first)
            # Four values a pass, to spare trips through memory. Repeating the last one is harmless.
            for k in range(0, len(columns), 4):
                k1, k2, k3 = min(k + 1, last), min(k + 2, last), min(k + 3, last)
                own, own1, own2, own3 = columns[k, i], columns[k1, i], columns[k2, i], columns[k3, i]
                for j in range(size):
                    at = np.uint64(first + j)
                    gap = _larger(abs(columns[k, at] - own), abs(columns[k1, at] - own1))
                    gap = _larger(gap, _larger(abs(columns[k2, at] - own2), abs(columns[k3, at] - own3)))
                    distances[j] = _larger(gap, distances[j]) if k else gap
            if n == 2:
                for j in range(size):
                    total += _similarity(least - distances[j] * distances[j])
            else:
                _raise(distances, size, n, powers)
                for j in range(size):
                    total += _similarity(least - powers[j])
    return total


@kernel(inline="always")
def _larger(x: float, y: float) -> float:
    """Return the larger number in one instruction. `max` takes more, to handle NaN."""
    return x if x > y else y


@kernel(inline="always")
def _similarity(exponent: float) -> float:
    """exp(exponent) to 1e-11 of 1, as the 64th power of a series. The library's exp is not vectorised."""
    x = (exponent if exponent < 0 else 0.0) / 64
    result = 0.0
    for coefficient in _SHORT_EXP:
        result = result * x + coefficient
    for _ in range(6):
        result *= result
    return result if x > -1 else 0.0


@kernel(fastmath={"contract"})
def _raise(distances: NDArray, size: int, n: float, powers: NDArray) -> None:
    """powers = distances ** n, in loops that vectorise."""
    if n <= 16 and n == int(n):
        for j in range(size):
            powers[j] = distances[j]
        for _ in range(int(n) - 1):
            for j in range(size):
                powers[j] *= distances[j]
    else:
        for j in range(size):
            powers[j] = n * _log2(distances[j]) if distances[j] > 0 else -np.inf
        for j in range(size):
            powers[j] = _exp2(powers[j])


@kernel(inline="always")
def _log2(x: float) -> float:
    bits = np.float64(x).view(np.int64)
    exponent = (bits - _ROOT_HALF_BITS) >> 52
    mantissa = np.int64(bits - (exponent << 52)).view(np.float64)
    ratio, series = (mantissa - 1) / (mantissa + 1), 0.0
    for coefficient in _ATANH:
        series = series * (ratio * ratio) + coefficient
    return np.int32(exponent) + series * ratio * (1 / _LN_2)


@kernel(inline="always")
def _exp2(x: float) -> float:
    x = -1000.0 if x < -1000 else 1023.0 if x > 1023 else x
    rounded = np.float64(x + _ROUNDER)
    rest, series = (x - (rounded - _ROUNDER)) * _LN_2, 0.0
    for coefficient in _EXP:
        series = series * rest + coefficient
    return series * np.int64((rounded.view(np.int64) + 1023) << 52).view(np.float64)
