"""Class means and covariances with each fold of whole groups left out, from one pass over the rows."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

_FOLDS = 5


@dataclass(frozen=True)
class Moments:
    means: Array
    """Shape (n_kinds, n_features)."""
    covariance: Array
    """About each kind's own mean."""
    held_out: NDArray[np.bool_]
    """The rows that played no part, and whose kind is known from other rows."""


def deal(kinds: NDArray[np.intp], groups: NDArray[np.intp], order: Array | None = None) -> NDArray[np.intp]:
    """Each row's fold. Groups are dealt in turn, by their rarest kind or else by their mean of `order`."""
    if order is None:
        rarity = np.argsort(np.argsort(np.bincount(kinds), kind="stable"))
        key = np.full(groups.max() + 1, np.inf)
        np.minimum.at(key, groups, rarity[kinds])
    else:
        key = np.bincount(groups, order) / np.maximum(np.bincount(groups), 1)
    return (np.argsort(np.argsort(key, kind="stable")) % _FOLDS)[groups]


def fold_moments(
    x: NDArray[np.floating], kinds: NDArray[np.intp], folds: NDArray[np.intp]
) -> Iterator[Moments]:
    """The moments without each fold in turn, and last those of all the rows. They are summed in 64 bits."""
    members = np.eye(kinds.max() + 1)[kinds]
    masks = [folds == fold for fold in np.unique(folds)]
    # A fold at a time, so that no copy is as large as `x`.
    sums = np.array([members[mask].T @ x[mask] for mask in masks])
    sizes = members.sum(axis=0)
    means = sums.sum(axis=0) / sizes[:, None]
    scatters = [(part := x[mask] - means[kinds[mask]]).T @ part for mask in masks]
    total = np.sum(scatters, axis=0)
    for mask, fold_sums, scatter in zip(masks, sums, scatters, strict=True):
        taken = members[mask].sum(axis=0)
        if (counts := sizes - taken).any():
            shifts = (taken[:, None] * means - fold_sums) / np.maximum(counts, 1)[:, None]
            covariance = (total - scatter - (shifts.T * counts) @ shifts) / counts.sum()
            yield Moments(means + shifts, covariance, mask & (counts > 0)[kinds])
    yield Moments(means, total / len(x), np.zeros(len(x), bool))
