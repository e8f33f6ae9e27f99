"""Finding a machine's states: sounds that last, and that differ clearly from each other."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from millwatch.compiled import kernel
from millwatch.cores import serial_blas
from millwatch.explore.grouping import joined, pieces_of
from millwatch.explore.scan import Array
from millwatch.explore.slices import median

MOST_STATES = 10

_LEAST_SPREAD_DB = 0.3
# A cluster with less than this share of the slices holds outliers, such as the slices that an event fills.
_LEAST_SHARE = 0.015
# Over all columns, two states differ by at least this share of how much windows vary. Real sets fared alike at 0.25,
# and at 0.7 bulk materials ran together.
_LEAST_DIFFERENCE = 0.5
# A state with only a few slices must differ by more, or each short recording becomes a state. At 2, seven real sets
# kept their mean purity of 76 %. At 3, bulk materials were merged.
_WANDER = 2.0
_ROUNDS, _SHRINKAGE = 2, 0.2
# Giving a window to another state than its nearest costs the excess of its squared distance, as a share of
# `_FULL_VOTE` and at most 1. A change of state costs 5. Going to another state and back therefore pays only for more
# than ten windows, and anything briefer is an event.
_FULL_VOTE, _CHANGE = 20.0, 5.0
_QUANTILES, _SIGMAS = [0.1, 0.5, 0.9], 1.28


@dataclass(frozen=True)
class States:
    """Linear discriminants, whose scores differ as the squared Mahalanobis distances to the states do."""

    weights: NDArray[np.float64]
    """Shape (n_columns, n_states)."""
    offsets: NDArray[np.float64]
    usual: Array
    """Shape (n_states, n_columns): the median window."""
    spreads: Array
    """Shape (2, n_states, n_columns): the standard deviation below and above `usual`, which outliers do not move."""

    @classmethod
    def fit(cls, slices: list[Array]) -> Self:
        """Learn the states from the windows of some slices."""
        windows, lengths = np.concatenate(slices), np.array(list(map(len, slices)))
        typical = np.array([median(each) for each in slices])
        within = windows - np.repeat(typical, lengths, axis=0)
        numbers = _grouped(typical / (np.sqrt(np.square(within).mean(axis=0)) + _LEAST_SPREAD_DB))
        is_outlier = numbers < 0
        # A belt's load wanders, and moves all bands together by more than a change of feed does. Once the states are
        # roughly known, so is the variation within them, and the slices are assigned again with that variation
        # discounted.
        with serial_blas():
            scatter = (within.T @ within).astype(float) / len(within)
            for _ in range(_ROUNDS):
                weights, offsets = _discriminants(typical.astype(float), numbers, scatter)
                nearest = (typical @ weights + offsets).argmin(axis=1)
                kept, numbers = np.unique(nearest, return_inverse=True)
        # Outliers must not widen what counts as usual in their nearest state, or a rare period of idling would pass as
        # part of it. They count only in a state that has nothing else.
        is_outlier &= np.isin(numbers, numbers[~is_outlier])
        of_window = np.repeat(np.where(is_outlier, -1, numbers), lengths)
        quantiles = [np.quantile(windows[of_window == k], _QUANTILES, axis=0) for k in range(len(kept))]
        low, usual, high = np.stack(quantiles, 1).astype(np.float32)
        spreads = np.maximum(np.array([usual - low, high - usual]) / _SIGMAS, 2 * _LEAST_SPREAD_DB)
        return cls(weights[:, kept], offsets[kept], usual, spreads)

    def of(self, sound: Array) -> NDArray[np.intp]:
        """Return the state of each window of a recording. A window of NaN takes the state of its neighbours."""
        distances = np.nan_to_num(sound @ self.weights + self.offsets)
        votes = np.minimum((distances - distances.min(axis=1, keepdims=True)) / _FULL_VOTE, 1)
        path = np.empty(len(sound), np.intp)
        cheapest_path(votes, _CHANGE, path)
        return path

    def deviations(self, sound: Array, states: NDArray[np.intp]) -> Array:
        """Return how many standard deviations each column lies from its usual value in the window's state."""
        excess = sound - self.usual[states]
        return excess / np.where(excess < 0, self.spreads[0, states], self.spreads[1, states])


def _grouped(x: Array) -> NDArray[np.intp]:
    """Return the group of each row, or -1 for an outlier."""
    pieces = [piece for piece in pieces_of(x) if len(piece) >= _LEAST_SHARE * len(x)]
    numbers = np.full(len(x), -1)
    least_apart = _LEAST_DIFFERENCE * np.sqrt(x.shape[1])
    for number, rows in enumerate(joined(x, pieces, MOST_STATES, least_apart, _WANDER)):
        numbers[rows] = number
    return numbers


def _discriminants(
    x: NDArray[np.float64], numbers: NDArray[np.intp], scatter: NDArray[np.float64]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the discriminants' weights and offsets. `scatter` is the covariance of the windows about their slices."""
    means = np.array([x[numbers == k].mean(axis=0) for k in range(numbers.max() + 1)])
    rest = (x - means[numbers])[numbers >= 0]
    covariance = scatter + rest.T @ rest / len(rest)
    covariance += np.diag(_SHRINKAGE * covariance.diagonal() + _LEAST_SPREAD_DB**2)
    whitened = np.linalg.solve(covariance, means.T)
    return -2 * whitened, (means.T * whitened).sum(axis=0)


@kernel()
def cheapest_path(costs: NDArray[np.float64], change: float, path: NDArray[np.intp]) -> None:
    """Fill `path` with the states of least total cost, by Viterbi's algorithm. This overwrites `costs`."""
    n_rows, n_states = costs.shape
    for row in range(n_rows):
        best = 0
        for state in range(n_states):
            if row:
                costs[row, state] += min(costs[row - 1, state], costs[row - 1, path[row - 1]] + change)
            if costs[row, state] < costs[row, best]:
                best = state
        path[row] = best
    for row in range(n_rows - 2, -1, -1):
        if costs[row, path[row + 1]] <= costs[row, path[row]] + change:
            path[row] = path[row + 1]
