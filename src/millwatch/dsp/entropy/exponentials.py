"""The similarity exp(-d ** n) as a short sum of complex exponentials, Re sum(w * exp(-rate * d)) for d >= 0.

An exponential of a difference splits into one factor for each template, which turns a sum over pairs into
running sums. Terms come in groups of four, a cache line, and each group has a table to evaluate it.
"""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from millwatch.compiled import kernel
from millwatch.dsp.simd.lanes import LINE, aligned_empty, load_line, product, store

# The largest error of the approximation is this, divided by 1 + d ** 2, since most pairs are distant.
MAX_ERROR = 1.4e-7

# For n = 2, the four terms that make that weighted error least. Plain fitting needs five, a second group.
_GAUSSIAN_RATES = (
    3.578615041458677 + 4.959664032522642j,
    3.7943114772860524 + 0.6400988648714931j,
    3.763527678739999 + 1.9452935856374787j,
    3.697112868079681 + 3.339133401319227j,
)
_GAUSSIAN_WEIGHTS = (
    -0.0489484490967864 + 0.02453117109614933j,
    8.08208754912314 + 22.510125949490757j,
    -8.591743869218167 - 5.319055424291333j,
    1.558604637791595 - 0.07946966182922294j,
)

_GROUP = LINE // 2
# A table has rows for coarse steps, for fine steps, and for two Taylor series: one plain, one weighted.
_FINE_BITS = 6
_N_FINE = 1 << _FINE_BITS
_N_STEPS = 1 << 15
_FINE = 2 * _N_STEPS // _N_FINE + 1
_DEGREE = 4
PLAIN = _FINE + _N_FINE
WEIGHTED = PLAIN + _DEGREE + 1
_N_ROWS = WEIGHTED + _DEGREE + 1


class Exponentials(NamedTuple):
    """The tables that `decay` reads. Each field has an entry for each group, and lengths are in tolerances."""

    tables: NDArray  # (groups, rows, 8)
    steps: NDArray  # The unit in which `decay` takes a distance.
    spans: NDArray  # A table covers half its span on either side of zero.
    reaches: NDArray  # The distance beyond which the group adds nothing.


@kernel(forceinline=True)
def decay(table: NDArray, series: int, steps: float) -> Any:
    """exp(-rate * distance) for the four terms of a table, times their weights if `series` is WEIGHTED."""
    nearest = np.rint(steps)
    rest, index = steps - nearest, np.int64(nearest) + _N_STEPS
    taylor = load_line(table, series + _DEGREE)
    for power in range(_DEGREE - 1, -1, -1):
        taylor = taylor * rest + load_line(table, series + power)
    whole = product(load_line(table, index >> _FINE_BITS), load_line(table, _FINE + (index & (_N_FINE - 1))))
    return product(whole, taylor)


@kernel()
def real_sum(products: Any, scratch: NDArray) -> float:
    """The real part of the sum of four complex products, given as real × real and imaginary × imaginary."""
    store(scratch, 0, products)
    total = 0.0
    for part in range(0, LINE, 2):
        total += scratch[0, part] - scratch[0, part + 1]
    return total


@lru_cache(maxsize=16)
def tabulate(n: float) -> Exponentials | None:
    """The tables for the exponent `n`, or None where no short sum is close enough."""
    found = terms(n)
    if found is None:
        return None
    all_rates, all_weights = found
    # exp(600) can still be summed without overflow, and the second bound keeps the Taylor series short.
    all_spans = 2 * np.minimum(600 / all_rates.real, 1000 / abs(all_rates))
    all_reaches = np.log1p(abs(all_weights) * 1e10) / all_rates.real
    # A group's fastest term limits the width of a slab, which must still be twice the reach of its slowest term.
    groups: list[list[int]] = []
    for term in range(len(all_rates)):
        joined = [*groups[-1], term] if groups else []
        if 0 < len(joined) <= _GROUP and all_spans[joined].min() > 2.01 * all_reaches[joined].max():
            groups[-1] = joined
        else:
            groups.append([term])
    spans = np.array([all_spans[group].min() for group in groups])
    reaches = np.array([all_reaches[group].max() for group in groups])
    if (spans < 2.01 * reaches).any():
        return None
    steps = spans / (2 * _N_STEPS)
    tables = aligned_empty((len(groups), _N_ROWS, LINE))
    tables[:] = 0
    counts = np.r_[np.arange(-_N_STEPS, _N_STEPS + 1, _N_FINE), np.arange(_N_FINE)]
    for table, step, group in zip(tables.view(np.complex128), steps, groups, strict=True):
        rates, weights = all_rates[group], all_weights[group]
        taylor = np.array([(-rates * step) ** power / math.factorial(power) for power in range(_DEGREE + 1)])
        table[:, : len(rates)] = np.vstack(
            [np.exp(-np.outer(counts, rates * step)), taylor, taylor * weights]
        )
    return Exponentials(tables, steps, spans, reaches)


def terms(n: float) -> tuple[NDArray, NDArray] | None:
    """Return the rates, from slow to fast, and their weights. None means that no short sum is accurate enough."""
    if n == 1:
        return np.ones(1, complex), np.ones(1, complex)
    if n == 2:
        return np.array(_GAUSSIAN_RATES), np.array(_GAUSSIAN_WEIGHTS)
    if not 1 < n <= 6:
        return None
    d = np.r_[0, np.geomspace(1e-9, 0.05, 300), np.linspace(0.05, 5, 500), np.geomspace(5, 40, 100)]
    similarity, emphasis = np.exp(-(d**n)), 1 + d**2
    for order in range(8, 41, 4):
        rates = _smooth_rates(n, order)
        if n % 1:
            # d ** n has a corner at zero, which takes a ladder of ever faster real terms.
            top = abs(rates).max()
            rates = np.r_[rates, top * 2.2 ** np.arange(1, math.log(1e7 ** (1 / n) / top, 2.2))]
        basis = np.exp(-np.outer(d, rates))
        design = np.hstack([basis.real, -basis.imag]) * emphasis[:, None]
        parts = np.linalg.lstsq(design, similarity * emphasis, rcond=1e-13)[0]
        if abs(design @ parts - similarity * emphasis).max() < MAX_ERROR:
            return rates, parts[: len(rates)] + 1j * parts[len(rates) :]
    return None


def _smooth_rates(n: float, order: int) -> NDArray:
    """One of each conjugate pair among `order` decaying rates, from samples of the similarity by ESPRIT."""
    d, step = np.linspace(0, 2 * 25 ** (1 / n), 200, retstep=True)
    hankel = np.lib.stride_tricks.sliding_window_view(np.exp(-(d**n)), len(d) // 2)
    space = np.linalg.svd(hankel)[0][:, :order]
    roots = np.linalg.eigvals(np.linalg.lstsq(space[:-1], space[1:], rcond=None)[0]).astype(complex)
    rates = -np.log(roots) / step
    return np.sort(rates[(rates.imag >= 0) & (rates.real > 0)])
