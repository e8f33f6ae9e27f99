"""Fuzzy entropy of one signal: each of its two sums takes the quickest route that is accurate for it."""

import math

from numpy.typing import NDArray

from millwatch.dsp.entropy import dominance, neighbours, octants
from millwatch.dsp.entropy.exponentials import tabulate
from millwatch.errors import MillwatchError


def entropy(signal: NDArray, tolerance: float, m: int, n: float) -> float:
    n_templates = len(signal) - m
    sums: dict[int, float] = {}
    exponentials = tabulate(n) if m <= 4 else None
    if exponentials and m <= 3:
        swept = dominance.similarity_sums(
            signal[: n_templates + 2], tolerance, exponentials, with_triples=m > 1
        )
        sums |= enumerate(swept or (), 2)

    def log_sum(length: int) -> float:
        # A template of one sample is zero once its mean is subtracted, so every pair has the similarity 1.
        if length == 1:
            return math.log(n_templates * (n_templates - 1) / 2)
        # A sweep has a small absolute error for each pair, so its sum is accepted only if it is large enough.
        if sums.get(length, 0) >= n_templates:
            return math.log(sums[length])
        columns = neighbours.templates(signal, tolerance, n_templates, length)
        if (
            exponentials
            and length == 4
            and (total := octants.similarity_sum(columns, n, exponentials)) >= n_templates
        ):
            return math.log(total)
        return neighbours.log_similarity_sum(columns, n)

    result = log_sum(m) - log_sum(m + 1)
    if not math.isfinite(result):
        raise MillwatchError(
            f"No two templates are close enough for the exponent n={n:g}. Lower n or raise r."
        )
    return result
