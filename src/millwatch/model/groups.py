"""Units of validation for classes that were recorded only once."""

import numpy as np
from numpy.typing import NDArray


def lone_stretches(kinds: NDArray[np.intp], groups: NDArray[np.intp], n_stretches: int) -> NDArray[np.intp]:
    """Cut each kind of window that lies in one group alone into stretches of time, numbered from 0.

    Holding such a group out whole would leave nothing to learn its kind from. Other windows get -1.
    """
    stretches = np.full(len(kinds), -1)
    for kind in np.unique(kinds):
        rows = np.flatnonzero(kinds == kind)
        if np.ptp(groups[rows]) == 0:
            stretches[rows] = np.arange(len(rows)) * n_stretches // len(rows)
    return stretches


def validation_groups(
    kinds: NDArray[np.intp], groups: NDArray[np.intp], n_stretches: int = 4
) -> NDArray[np.intp]:
    """`groups`, renumbered from 0, with each stretch of a lone kind as a group of its own."""
    stretches = lone_stretches(kinds, groups, n_stretches)
    return np.unique(np.where(stretches < 0, groups, groups.max() + 1 + stretches), return_inverse=True)[1]


def level_kinds(groups: NDArray[np.intp]) -> NDArray[np.intp]:
    """A line cannot be learnt from one level, so with fewer than three groups each is a lone kind."""
    return groups if len(np.unique(groups)) < 3 else np.zeros_like(groups)
