"""Linear maps that make distances between rows of features meaningful."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from millwatch.cores import serial_blas

_LEAST_SHRINKAGE = 0.1


@dataclass(frozen=True, eq=False)
class Scaling:
    """(rows - centre) @ matrix, fitted on training rows."""

    centre: NDArray[np.float64]
    matrix: NDArray[np.float64]

    @classmethod
    def fit(
        cls,
        rows: NDArray[np.float64],
        targets: NDArray[np.intp],
        kind: Literal["whiten", "standard", "range", "none"],
    ) -> Self:
        if kind == "none":
            return cls(np.zeros(rows.shape[1]), np.eye(rows.shape[1]))
        if kind == "range":
            return cls(rows.min(axis=0), np.diag(1 / _usable(np.ptp(rows, axis=0), rows)))
        spread = _usable(rows.std(axis=0), rows)
        if kind == "standard":
            return cls(rows.mean(axis=0), np.diag(1 / spread))
        return cls(rows.mean(axis=0), _whitening(rows / spread, targets) / spread[:, None])

    def __call__(self, rows: NDArray[np.float64]) -> NDArray[np.float64]:
        # Unlike a BLAS product, this rounds a row the same way whatever other rows come with it.
        return np.einsum("wi,ij->wj", rows - self.centre, self.matrix)


def _usable(spread: NDArray[np.float64], rows: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the spread to divide by. It is 1 for a feature that varies only by rounding."""
    return np.where(spread > 1e-9 * np.abs(rows).max(axis=0), spread, 1.0)


def _whitening(rows: NDArray[np.float64], targets: NDArray[np.intp]) -> NDArray[np.float64]:
    """The inverse square root of the shrunk covariance within classes, for rows of unit spread."""
    from sklearn.covariance import ledoit_wolf_shrinkage

    means = np.array([rows[targets == target].mean(axis=0) for target in range(targets.max() + 1)])
    scatter = rows - means[targets]
    spread = np.maximum(scatter.std(axis=0), 1e-3)
    scatter /= spread
    with serial_blas():
        shrinkage = max(ledoit_wolf_shrinkage(scatter, assume_centered=True), _LEAST_SHRINKAGE)
        values, vectors = np.linalg.eigh(scatter.T @ scatter / len(scatter))
        return (vectors / np.sqrt((1 - shrinkage) * values + shrinkage)) @ vectors.T / spread[:, None]
