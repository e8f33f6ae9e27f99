"""Scores of held-out answers, with intervals that take the groups, not the windows, as independent."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import stdtrit

from millwatch.cores import serial_blas

# In batches, so that the weights of many thousand groups fit in memory.
_DRAWS, _BATCHES = 4000, 40


@dataclass(frozen=True)
class ClassScores:
    """`confusion` has the true labels down its rows and the answers across."""

    confusion: pd.DataFrame
    accuracy: float
    accuracy_interval: tuple[float, float]
    balanced_accuracy: float
    """The mean sensitivity of the classes that were tested."""
    balanced_accuracy_interval: tuple[float, float]
    by_class: pd.DataFrame
    """`precision`, `sensitivity`, `specificity`, `f1` and `n_windows` by label; NaN where 0 divides 0."""

    @classmethod
    def of(cls, truth: ArrayLike, answers: ArrayLike, groups: ArrayLike, order: Sequence[str] = ()) -> Self:
        """From a label, an answer and a group for each window. Labels stand as in `order`, and any others after."""
        true, answered = pd.Series(truth), pd.Series(answers)
        present = {*true.unique(), *answered.unique()}
        labels = pd.Index([label for label in order if label in present] + sorted(present - set(order)))
        rows, columns = labels.get_indexer(true), labels.get_indexer(answered)
        group = pd.Series(groups).factorize()[0]
        confusion = np.zeros((len(labels), len(labels)), np.int64)
        hits, tries = np.zeros((2, group.max() + 1, len(labels)), np.int64)
        np.add.at(confusion, (rows, columns), 1)
        np.add.at(tries, (group, rows), 1)
        np.add.at(hits, (group, rows), rows == columns)
        right, total = confusion.diagonal(), len(rows)
        actual, claimed = confusion.sum(axis=1), confusion.sum(axis=0)
        with np.errstate(invalid="ignore"):
            by_class = pd.DataFrame(
                {
                    "precision": right / claimed,
                    "sensitivity": right / actual,
                    "specificity": (total - actual - claimed + right) / (total - actual),
                    "f1": 2 * right / (actual + claimed),
                    "n_windows": actual,
                },
                index=labels,
            )
        return cls(
            pd.DataFrame(confusion, index=labels, columns=labels),
            float(right.sum() / total),
            share_interval(hits.sum(axis=1, keepdims=True), tries.sum(axis=1, keepdims=True)),
            float(by_class["sensitivity"].mean()),
            share_interval(hits[:, actual > 0], tries[:, actual > 0]),
            by_class,
        )


@dataclass(frozen=True)
class LevelScores:
    """In the units of the level."""

    mean_absolute_error: float
    mean_absolute_error_interval: tuple[float, float]
    bias: float
    coverage: float
    """The share of true levels that lay inside their 90 % interval."""
    mean_interval_width: float

    @classmethod
    def of(cls, rows: pd.DataFrame) -> Self:
        """From prediction rows with `true_level` and `group`."""
        errors = rows["level"] - rows["true_level"]
        sums, counts = errors.abs().groupby(rows["group"]).agg(["sum", "size"]).to_numpy().T
        mean, n = float(sums.sum() / counts.sum()), len(sums)
        # Student's interval for a ratio, with the groups as the cases.
        with np.errstate(invalid="ignore"):
            reach = (
                stdtrit(n - 1, 0.975)
                * np.sqrt(n * np.square(sums - mean * counts).sum() / (n - 1))
                / counts.sum()
            )
        return cls(
            mean,
            (float(np.maximum(mean - reach, 0)), float(mean + reach)),
            float(errors.mean()),
            float(rows["true_level"].between(rows["level_low"], rows["level_high"]).mean()),
            float((rows["level_high"] - rows["level_low"]).mean()),
        )


def share_interval(hits: NDArray[np.integer], tries: NDArray[np.integer]) -> tuple[float, float]:
    """A 95 % interval for the mean over columns of hits / tries, where each row is an independent group.

    It is a Bayesian bootstrap of the groups, with half a group that is all wrong and half a group that is all
    right added. For groups that are each all right or all wrong, that is Jeffreys' interval. Without the two
    halves, a perfect score on three groups would claim certainty.
    """
    rng = np.random.default_rng(0)
    counts, n_columns = np.hstack([hits, tries, np.ones((len(hits), 1))]), hits.shape[1]
    batches = (rng.standard_exponential((_DRAWS // _BATCHES, len(hits))) for _ in range(_BATCHES))
    with serial_blas():
        sums = np.concatenate([weights @ counts for weights in batches])
    shares, seen = (sums[:, :n_columns] / sums[:, n_columns:-1]).mean(axis=1), sums[:, -1]
    wrong, right = rng.standard_gamma(0.5, (2, _DRAWS))
    low, high = np.quantile((seen * shares + right) / (seen + wrong + right), [0.025, 0.975])
    share = (hits.sum(axis=0) / tries.sum(axis=0)).mean()
    return float(min(low, share)), float(max(high, share))
