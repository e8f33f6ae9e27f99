"""Which windows train the network, which validate it and which test it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

_VALIDATION_SHARE = 0.2


@dataclass(frozen=True, eq=False)
class Split:
    """Indices of windows. Every class has a training window; with very few, the others may be empty."""

    training: NDArray[np.intp]
    validation: NDArray[np.intp]
    test: NDArray[np.intp]


def by_group(targets: NDArray[np.intp], groups: NDArray[np.intp], rng: np.random.Generator) -> Split:
    """Hold out whole groups, as near as may be to a fifth of each class."""
    counts = np.zeros((groups.max() + 1, targets.max() + 1))
    np.add.at(counts, (groups, targets), 1)
    order = rng.permutation(len(counts))
    counts, totals = counts[order], counts.sum(axis=0)

    def miss(held: NDArray[np.float64]) -> NDArray[np.float64]:
        # A class that is not validated at all is worse than any share up to 70 %.
        return np.where(held == 0, 0.25, (held / totals - _VALIDATION_SHARE) ** 2).sum(axis=-1)

    chosen, held = np.zeros(len(counts), bool), np.zeros_like(totals)
    while True:
        allowed = ~chosen & (held + counts < totals).all(axis=1)
        misses = np.where(allowed, miss(held + counts), np.inf)
        best = misses.argmin()
        if misses[best] >= miss(held):
            break
        chosen[best], held = True, held + counts[best]
    validates = np.isin(groups, order[chosen])
    return Split(np.flatnonzero(~validates), np.flatnonzero(validates), np.empty(0, np.intp))


def by_window(targets: NDArray[np.intp], rng: np.random.Generator) -> Split:
    """The paper's split: each class's windows at random, 7 : 2 : 1.

    >>> split = by_window(np.repeat([0, 1, 2], [560, 570, 410]), np.random.default_rng(0))
    >>> len(split.training), len(split.validation), len(split.test)
    (1078, 308, 154)
    """
    parts = np.zeros(len(targets), int)
    for target in np.unique(targets):
        rows = rng.permutation(np.flatnonzero(targets == target))
        parts[rows[round(0.7 * len(rows)) :]] = 1
        parts[rows[round(0.9 * len(rows)) :]] = 2
    return Split(*(np.flatnonzero(parts == part) for part in range(3)))
