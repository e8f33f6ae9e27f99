"""Dealing groups of windows into folds, so that no group is both learnt from and scored.

Classes, groups and folds are arrays with one number from 0 for each row.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.intp]
Table = NDArray[np.float32]

N_FOLDS = 5
_SEGMENTS = 4
_MOST_STEPS = 50
_VALIDATION_SHARE = 1 / N_FOLDS


def lone_segments(classes: Indices, groups: Indices, n_segments: int) -> Indices:
    """Cut each class that lies in one group alone into segments of time, numbered from 0.

    Holding such a group out whole would leave nothing to learn its class from. Other rows get -1.
    """
    segments = np.full(len(classes), -1)
    for each in np.unique(classes):
        rows = np.flatnonzero(classes == each)
        if np.ptp(groups[rows]) == 0:
            segments[rows] = np.arange(len(rows)) * n_segments // len(rows)
    return segments


def validation_groups(classes: Indices, groups: Indices) -> Indices:
    """Renumber `groups` from 0. A class that has only one group is cut into segments, which count as groups."""
    segments = lone_segments(classes, groups, _SEGMENTS)
    return np.unique(np.where(segments < 0, groups, groups.max() + 1 + segments), return_inverse=True)[1]


def _are_steps(levels: NDArray[np.float64]) -> bool:
    """Say whether the levels are a few that were set on purpose. A historian's are nearly all different."""
    return len(np.unique(levels)) <= _MOST_STEPS


def level_classes(levels: NDArray[np.float64], groups: Indices) -> Indices:
    """Return the classes by which levels are split: those with only one group are split in time.

    All rows are one class if at least two levels remain whichever group is held out, or if the levels vary without
    steps, as a historian's do. Otherwise each level is a class of its own.
    """
    classes = np.unique(levels, return_inverse=True)[1]
    if not _are_steps(levels):
        return np.zeros_like(classes)
    pairs = np.unique(np.column_stack([classes, groups]), axis=0)
    only_here = pairs[np.bincount(pairs[:, 0])[pairs[:, 0]] == 1, 1]
    remaining = classes.max() + 1 - np.bincount(only_here, minlength=1).max()
    return np.zeros_like(classes) if remaining >= 2 else classes


def level_steps(levels: NDArray[np.float64]) -> Indices:
    """Number the levels from 0. Levels that vary without steps are binned into tenths of their range.

    A thousand different levels from one day tell little more than ten do.
    """
    if _are_steps(levels):
        return np.unique(levels, return_inverse=True)[1]
    return (9.999 * (levels - levels.min()) / np.ptp(levels)).astype(np.intp)


def deal(classes: Indices, groups: Indices, order: NDArray[np.float64] | None = None) -> Indices:
    """Assign each row to one of five folds. Groups are dealt in turn, by their rarest class or their mean `order`.

    Training uses this, since it costs one sort however many groups there are.

    >>> deal(np.array([0, 0, 0, 1]), np.array([0, 0, 1, 2])).tolist()
    [1, 1, 2, 0]
    """
    if order is None:
        rarity = np.argsort(np.argsort(np.bincount(classes), kind="stable"))
        key = np.full(groups.max() + 1, np.inf)
        np.minimum.at(key, groups, rarity[classes])
    else:
        key = np.bincount(groups, order) / np.maximum(np.bincount(groups), 1)
    return (np.argsort(np.argsort(key, kind="stable")) % N_FOLDS)[groups]


def deal_stratified(classes: Indices, groups: Indices, n_folds: int) -> Indices:
    """Assign each row to one of at most `n_folds` folds, with a similar number of each class's rows in every fold.

    Scores that are reported use this, since it also evens out groups of unequal size. With a fold for each group,
    one group is left out at a time.
    """
    names, folds = np.unique(groups, return_inverse=True)
    if n_folds >= len(names):
        return folds
    from sklearn.model_selection import StratifiedGroupKFold

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        dealer = StratifiedGroupKFold(min(n_folds, max(2, np.bincount(classes).max())))
        for index, (_, test) in enumerate(dealer.split(groups, classes, groups)):
            folds[test] = index
    return np.unique(folds, return_inverse=True)[1]


def shuffle_alike(contents: Indices, groups: Indices, rng: np.random.Generator) -> Indices:
    """Indices that turn one deal into another, as `folds[indices]`, by swapping groups that are alike.

    `contents` has one number for each group, which is equal for groups that may change places.
    """
    partners = np.arange(len(contents))
    for content in np.unique(contents):
        partners[contents == content] = rng.permutation(partners[contents == content])
    first_rows = np.unique(groups, return_index=True)[1]
    # A group that stays keeps its own rows, since it may be cut into segments of time.
    return np.where(partners[groups] == groups, np.arange(len(groups)), first_rows[partners[groups]])


def held_out_scores(score: Callable[[Table, Table], Table], rows: Table, groups: Indices) -> Table:
    """Score each row of one class by `score(seen, new)`, with its own fold unseen. A single row is scored on itself."""
    one_class = np.zeros_like(groups)
    folds = deal(one_class, validation_groups(one_class, groups))
    masks = [folds == fold for fold in np.unique(folds)]
    scores = [score(rows if mask.all() else rows[~mask], rows[mask]) for mask in masks]
    return np.concatenate(scores)[np.argsort(np.argsort(folds, kind="stable"))]


@dataclass(frozen=True, eq=False)
class Holdout:
    """The rows that train, validate and test a model that is too slow to be fitted once a fold.

    Every class has a training row. With very few rows, the other two parts may be empty.
    """

    training: Indices
    validation: Indices
    test: Indices

    @classmethod
    def by_group(cls, classes: Indices, groups: Indices, rng: np.random.Generator) -> Self:
        """Validate on whole groups, which hold as near as may be to a fifth of each class."""
        counts = np.zeros((groups.max() + 1, classes.max() + 1))
        np.add.at(counts, (groups, classes), 1)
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
        return cls(np.flatnonzero(~validates), np.flatnonzero(validates), np.empty(0, np.intp))

    @classmethod
    def by_window(cls, classes: Indices, rng: np.random.Generator) -> Self:
        """The crusher paper's split, which ignores groups: each class's rows at random, 7 : 2 : 1.

        >>> holdout = Holdout.by_window(np.repeat([0, 1, 2], [560, 570, 410]), np.random.default_rng(0))
        >>> len(holdout.training), len(holdout.validation), len(holdout.test)
        (1078, 308, 154)
        """
        parts = np.zeros(len(classes), int)
        for each in np.unique(classes):
            rows = rng.permutation(np.flatnonzero(classes == each))
            parts[rows[round(0.7 * len(rows)) :]] = 1
            parts[rows[round(0.9 * len(rows)) :]] = 2
        return cls(*(np.flatnonzero(parts == part) for part in range(3)))
