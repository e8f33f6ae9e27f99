"""Fuzzy entropy of one signal: each of its two sums takes the quickest route that is accurate for it."""

import math

from numpy.typing import NDArray

from millwatch.dsp.entropy import dominance, neighbours
from millwatch.dsp.entropy.exponentials import tabulate
from millwatch.errors import MillwatchError


def entropy(signal: NDArray, tolerance: float, m: int, n: float) -> float:
    n_templates = len(signal) - m
    # Less its mean, a template of one sample is zero, so all those pairs are fully alike.
    sums = {1: n_templates * (n_templates - 1) / 2}
    if m <= 3 and (exponentials := tabulate(n)):
        swept = dominance.likeness_sums(
            signal[: n_templates + 2], tolerance, exponentials, with_triples=m > 1
        )
        # The sweeps err by a fixed amount for each pair in reach, which only enough close pairs outweigh.
        sums |= {length: total for length, total in enumerate(swept or (), 2) if total >= n_templates}

    def log_sum(length: int) -> float:
        if length in sums:
            return math.log(sums[length])
        return neighbours.log_likeness_sum(signal, tolerance, n_templates, length, n)

    result = log_sum(m) - log_sum(m + 1)
    if not math.isfinite(result):
        raise MillwatchError(
            f"No two templates are close enough for the exponent n={n:g}. Lower n or raise r."
        )
    return result
