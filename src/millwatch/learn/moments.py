"""Class means and covariances with each fold of whole groups left out, from one pass over the rows."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


@dataclass(frozen=True)
class Moments:
    means: Array
    """Shape (n_classes, n_features)."""
    covariance: Array
    """About each class's own mean."""
    held_out: NDArray[np.bool_]
    """The rows that played no part, and whose class is known from other rows."""
    fold: int | None
    """The fold that was left out."""


def fold_moments(
    x: NDArray[np.floating], classes: NDArray[np.intp], folds: NDArray[np.intp]
) -> Iterator[Moments]:
    """The moments without each fold in turn, and last those of all the rows. They are summed in 64 bits."""
    members = np.eye(classes.max() + 1)[classes]
    names = np.unique(folds)
    masks = folds == names[:, None]
    # A fold at a time, so that no copy is as large as `x`.
    sums = np.array([members[mask].T @ x[mask] for mask in masks])
    sizes = members.sum(axis=0)
    means = sums.sum(axis=0) / sizes[:, None]
    scatters = [(part := x[mask] - means[classes[mask]]).T @ part for mask in masks]
    total = sum(scatters[1:], scatters[0])
    for fold, mask, fold_sums, scatter in zip(names, masks, sums, scatters, strict=True):
        taken = members[mask].sum(axis=0)
        if (counts := sizes - taken).any():
            shifts = (taken[:, None] * means - fold_sums) / np.maximum(counts, 1)[:, None]
            covariance = (total - scatter - (shifts.T * counts) @ shifts) / counts.sum()
            yield Moments(means + shifts, covariance, mask & (counts > 0)[classes], fold)
    yield Moments(means, total / len(x), np.zeros(len(x), bool), None)


def prepared_moments(
    x: NDArray[np.floating],
    classes: NDArray[np.intp],
    folds: NDArray[np.intp],
    origins: NDArray[np.intp],
    weight: float,
) -> Iterator[Moments]:
    """As `fold_moments`, where `x` ends with changed copies of the rows `origins`.

    The copies move no mean. The mean square of their differences from their rows, times `weight`, is added to the
    covariance, which steers a model away from what the changes move. `held_out` covers the copies too.
    """
    n_rows, sizes, scatters = len(classes), {}, {}
    for fold in np.unique(folds):
        own = np.flatnonzero(folds[origins] == fold)
        differences = (x[n_rows + own] - x[origins[own]]).astype(np.float64)
        sizes[fold], scatters[fold] = len(own), differences.T @ differences
    total = sum(scatters.values())
    for moments in fold_moments(x[:n_rows], classes, folds):
        share = weight / max(len(origins) - sizes.get(moments.fold, 0), 1)
        covariance = moments.covariance + share * (total - scatters.get(moments.fold, 0))
        held_out = np.append(moments.held_out, moments.held_out[origins])
        yield Moments(moments.means, covariance, held_out, moments.fold)
