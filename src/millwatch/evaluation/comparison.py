"""Two methods set against each other, group by group."""

from dataclasses import dataclass
from typing import Literal, Self

import pandas as pd
from scipy.special import bdtr

from millwatch.evaluation.scores import Scores

Task = Literal["label", "level"]

FEWEST_TO_COMPARE = 6
"""With fewer groups, even a win in every one has a chance of over 5 % in the sign test."""
# Scores tie within this much balanced accuracy, or within this share of the level's error.
_TIED_ACCURACY, _TIED_ERROR = 0.01, 0.02


@dataclass(frozen=True)
class Duel:
    """In how many of the independent groups one method did better than another, and in how many worse."""

    better: int
    worse: int
    n_groups: int
    lead: float = 0.0
    """By how much its balanced accuracy is higher, or its mean level error lower, over all the groups."""
    tie_margin: float = 0.0

    @classmethod
    def of(cls, ours: Scores, theirs: Scores, task: Task) -> Self | None:
        """Return None unless both methods were scored on the task."""
        if task == "label" and ours.classes and theirs.classes:
            lead, margin = ours.classes.balanced_accuracy - theirs.classes.balanced_accuracy, _TIED_ACCURACY
        elif task == "level" and ours.levels and theirs.levels:
            own, rival = ours.levels.mean_absolute_error, theirs.levels.mean_absolute_error
            lead, margin = rival - own, _TIED_ERROR * max(own, rival)
        else:
            return None
        mine, other = (
            errors(s.predictions, task).groupby(s.predictions["group"]).mean() for s in (ours, theirs)
        )
        leads = (other - mine).dropna()
        return cls(int((leads > 1e-12).sum()), int((leads < -1e-12).sum()), len(leads), lead, margin)

    @property
    def p_value(self) -> float:
        """The p-value of a two-sided sign test, which leaves out the groups that tie."""
        return min(1.0, 2 * float(bdtr(min(self.better, self.worse), self.better + self.worse, 0.5)))

    @property
    def clear(self) -> bool:
        """Whether the sign test, at 5 %, finds the first method better."""
        return self.better > self.worse and self.p_value < 0.05

    @property
    def is_tie(self) -> bool:
        """Whether the overall scores are too close to matter, and the sign test finds no difference either."""
        return abs(self.lead) <= self.tie_margin and self.p_value >= 0.05


def errors(rows: pd.DataFrame, task: Task) -> pd.Series:
    """Return each window's error: 1 for a wrong label, or the level's absolute error. It is NaN if not scored."""
    if task == "level":
        return (rows["level"] - rows["true_level"]).abs()
    scored = rows["label"].notna() & rows["true_label"].notna()
    return (rows["label"] != rows["true_label"]).astype(float).where(scored)
