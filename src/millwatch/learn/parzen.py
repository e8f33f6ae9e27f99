"""Parzen densities of classes and the decision of least risk (Eq. 21 to 25), on plain arrays."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist
from scipy.special import softmax

from millwatch.compiled import parallel_map

_PAIRS_AT_ONCE = 1 << 19


def row_blocks(n_rows: int, n_patterns: int) -> list[slice]:
    """Blocks of rows whose distances to every pattern fit in a few megabytes."""
    size = max(1, _PAIRS_AT_ONCE // n_patterns)
    return [slice(start, start + size) for start in range(0, n_rows, size)]


def least_risk(probabilities: NDArray[np.float64], cost: NDArray[np.float64] | None) -> NDArray[np.intp]:
    """The answer of least expected cost for each row. `cost[i, j]` is that of answering j when i is true."""
    if cost is None:
        return probabilities.argmax(axis=1)
    return np.einsum("wi,ij->wj", probabilities, cost).argmin(axis=1)


@dataclass(frozen=True, eq=False)
class Network:
    """A trained probabilistic neural network."""

    patterns: NDArray[np.float64]
    """The training rows, of shape (n_patterns, n_features)."""
    targets: NDArray[np.intp]
    """Each pattern's class, from 0. Every class has a pattern."""
    widths: NDArray[np.float64]
    """σ, of shape (n_classes, n_features)."""
    priors: NDArray[np.float64]

    def probabilities(self, rows: NDArray[np.float64]) -> NDArray[np.float64]:
        """The posterior of each class (Eq. 22), of shape (n_rows, n_classes)."""
        scores = np.column_stack([self._log_density(rows, target) for target in range(len(self.priors))])
        with np.errstate(divide="ignore"):
            return softmax(scores + np.log(self.priors), axis=1)

    def _log_density(self, rows: NDArray[np.float64], target: int) -> NDArray[np.float64]:
        """The logarithm of Eq. 21, less a constant. The nearest pattern is factored out against underflow."""
        width = self.widths[target]
        patterns = self.patterns[self.targets == target] / width

        def log_mean(block: slice) -> NDArray[np.float64]:
            squares = cdist(rows[block] / width, patterns, "sqeuclidean").clip(max=1e300)
            nearest = squares.min(axis=1)
            return np.log(np.exp((nearest[:, None] - squares) / 2).mean(axis=1)) - nearest / 2

        log_means = np.concatenate(parallel_map(log_mean, row_blocks(len(rows), len(patterns))))
        return log_means - np.log(width).sum()
