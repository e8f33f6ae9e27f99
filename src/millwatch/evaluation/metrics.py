"""Scores of held-out answers, with intervals that take the groups, not the windows, as independent."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import stdtrit

from millwatch.cores import serial_blas
from millwatch.model.readings import TRUSTED

# The bootstrap draws in batches, so that the weights of many thousands of groups fit in memory.
_DRAWS, _BATCHES = 4000, 40


@dataclass(frozen=True)
class ClassScores:
    """The scores of the labels, as shares from 0 to 1, with 95 % intervals.

    `confusion` counts the windows, with the true labels down its rows and the answers across.
    """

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
        """Score a label, an answer and a group for each window. Labels are listed as in `order`, and then the rest."""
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
    """The scores of the level, in its own units. `bias` is positive if the level reads too high."""

    mean_absolute_error: float
    mean_absolute_error_interval: tuple[float, float]
    bias: float
    coverage: float
    """The share of true levels that lay inside their 90 % interval."""
    mean_interval_width: float

    @classmethod
    def of(cls, rows: pd.DataFrame) -> Self:
        """Score prediction rows that have the columns `true_level` and `group`."""
        errors = rows["level"] - rows["true_level"]
        mean, margin = mean_with_margin(errors.abs(), rows["group"])
        return cls(
            mean,
            (float(np.maximum(mean - margin, 0)), mean + margin),
            float(errors.mean()),
            float(rows["true_level"].between(rows["level_low"], rows["level_high"]).mean()),
            float((rows["level_high"] - rows["level_low"]).mean()),
        )


def figures_of(rows: pd.DataFrame) -> dict[str, float]:
    """Score some prediction rows, without intervals. A figure that they cannot give is NaN or absent."""
    labelled = rows.dropna(subset=["label", "true_label"])
    is_right = (labelled["label"] == labelled["true_label"]).astype(float)
    figures = {
        "n_windows": len(rows),
        "trusted": rows["status"].isin(TRUSTED).mean(),
        "accuracy": is_right.mean(),
        "balanced_accuracy": is_right.groupby(labelled["true_label"]).mean().mean(),
    }
    if "level" in rows:
        rows = rows.dropna(subset=["level", "true_level"])
        figures["mean_absolute_error"] = (rows["level"] - rows["true_level"]).abs().mean()
        figures["coverage"] = rows["true_level"].between(rows["level_low"], rows["level_high"]).mean()
    return figures


def mean_with_margin(values: ArrayLike, groups: ArrayLike) -> tuple[float, float]:
    """Return the mean, and half the width of Student's 95 % interval with the groups as the independent cases.

    With only one group, the half-width is NaN.
    """
    values, index = np.asarray(values, np.float64), pd.Series(np.asarray(groups)).factorize()[0]
    sums = np.bincount(index, values - values.mean())
    n = len(sums)
    error = np.sqrt(sums @ sums * n / (n - 1)) / len(values) if n > 1 else np.nan
    return float(values.mean()), float(stdtrit(n - 1, 0.975) * error)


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
