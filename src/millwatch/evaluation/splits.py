"""Which windows to train on and which to test, so that no recording is on both sides."""

from dataclasses import dataclass
from numbers import Integral

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from millwatch.errors import MillwatchError
from millwatch.learn.folds import N_FOLDS, deal_stratified, level_classes, lone_segments
from millwatch.wording import counted

BY_TRAINED_MODEL = "scored by the trained model"
"""The description of the split where there is none."""
MAX_SINGLE_GROUPS = 10
_FEWEST_TO_SPLIT = 4
_SMALL_PART = 0.25


@dataclass(frozen=True)
class Optimism:
    """Why a score is better than new recordings would give: training saw some of those that it is tested on."""

    cause: str
    """A clause without its full stop."""
    remedy: str
    is_partial: bool = False
    """Whether only a small part of the windows is affected."""

    @property
    def claim(self) -> str:
        return f"{'A part of the' if self.is_partial else 'The'} score is optimistic"

    @property
    def finding(self) -> str:
        return f"{self.claim}: {self.cause}."

    def __str__(self) -> str:
        return f"{self.finding} {self.remedy}"


@dataclass(frozen=True)
class Split:
    """Every window is tested in exactly one fold."""

    folds: list[tuple[NDArray[np.bool_], NDArray[np.bool_]]]
    """Masks of the windows to train on and to test."""
    description: str
    optimism: Optimism | None = None


def split(table: pd.DataFrame, n_folds: int | None = None) -> Split:
    """Leave one group out up to 10 groups, and beyond that deal the groups into 5 folds with like classes.

    A class that lies in one group alone is cut in time instead, with a window left out on each side of a cut.
    """
    if not isinstance(n_folds, Integral | None):
        raise MillwatchError(
            f"folds must be a whole number, not {type(n_folds).__name__}. For splits of your own, give the recordings "
            "of each fold the same group, and set folds to the number of groups."
        )
    if n_folds is not None and n_folds < 2:
        raise MillwatchError(f"There must be at least 2 folds, not {n_folds}.")
    groups = pd.factorize(table["group"])[0]
    by_label = table["label"].notna().any()
    classes = (
        pd.factorize(table["label"], use_na_sentinel=False)[0]
        if by_label
        else level_classes(table["level"].to_numpy(), groups)
    )
    lone = lone_segments(classes, groups, 1) == 0
    fold = np.empty(len(table), np.intp)
    description = "split in time"
    if lone.all():
        n_folds = min(n_folds or N_FOLDS, max(2, np.bincount(classes).min() // 2))
    else:
        strata = (
            classes
            if by_label
            else pd.qcut(table["level"].rank(), 3, labels=False, duplicates="drop").to_numpy()
        )
        n_groups = len(np.unique(groups[~lone]))
        n_folds = n_folds or (n_groups if n_groups <= MAX_SINGLE_GROUPS else N_FOLDS)
        fold[~lone] = deal_stratified(strata[~lone], groups[~lone], n_folds)
        description = (
            "leaving one group out at a time"
            if n_folds >= n_groups
            else f"each holding out some of the {n_groups} groups whole"
        )
        n_folds = int(fold[~lone].max()) + 1
    fold[lone] = lone_segments(classes, groups, n_folds)[lone]

    names = table["label" if by_label else "file" if classes.any() else "group"][lone]
    for name, n_windows in names.value_counts().items():
        if n_windows < _FEWEST_TO_SPLIT:
            group = table["group"][names.index[names == name]].iloc[0]
            remedy = (
                "leave it out with --labels"
                if by_label and classes.max() > 1
                else "choose a shorter --window"
            )
            raise MillwatchError(
                f"{name} has only {counted(n_windows, 'window')}, all from {group}. That is too few both to "
                f"train and to test on. Record it again on another day, or {remedy}."
            )
    folds = []
    for test in (fold == index for index in range(n_folds)):
        train = ~test
        for each in np.unique(classes[lone]):
            rows = np.flatnonzero(classes == each)
            train[rows[np.convolve(test[rows], [1, 1, 1], "same") > 0]] = False
        folds.append((train, test))
    optimism = None
    if lone.any():
        optimism = Optimism(
            f"{', '.join(map(str, names.unique()))} came from one recording or group each, "
            "which was split in time with a gap",
            "Record each state again on another day for an honest score.",
            is_partial=bool(lone.mean() <= _SMALL_PART),
        )
    return Split(folds, f"{n_folds} folds, {description}", optimism)


def check_whole_files(table: pd.DataFrame, event: str) -> None:
    """Refuse a label that has only one group. Events are scored on whole files, so it cannot be split in time."""
    groups = table.groupby("label")["group"].unique()
    lone = {str(label): own[0] for label, own in groups.items() if len(own) == 1}
    for label in sorted(lone, key=lambda label: label.casefold() != event.strip().casefold()):
        can_go = label.casefold() != event.strip().casefold() and len(lone) < len(groups)
        remedy = "leave it out with --labels" if can_go else "train, and score that --model on new recordings"
        raise MillwatchError(
            f"All the {label} comes from one day or group, {lone[label]}, so none is left to learn from when that "
            f"is held out. Add {label} from another, or {remedy}."
        )


def usable_noise(noise: pd.Series, trained: pd.Series, tested: pd.Series) -> NDArray[np.bool_]:
    """Mark the windows of idle noise that a fold may learn from. Each series gives the groups of some windows.

    The noise of a held-out group stays out, unless there is no other.
    """
    usable = ~noise.isin(set(tested.unique()) - set(trained.unique())).to_numpy()
    return usable if usable.any() else ~usable
