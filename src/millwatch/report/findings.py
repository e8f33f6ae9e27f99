"""What an evaluation's held-out rows show beyond its scores: who wins where, and which recordings fail."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from scipy.special import bdtr, betaincinv

from millwatch.evaluation import Scores
from millwatch.evaluation.events import EventScores
from millwatch.model.readings import SENSOR_FAULT, UNFAMILIAR

Task = Literal["label", "level"]

FEWEST_TO_COMPARE = 6
"""With fewer groups, even a win in every one has a chance of over 5 % in the sign test."""


@dataclass(frozen=True)
class Duel:
    """In how many of the independent groups one method did better than another, and in how many worse."""

    better: int
    worse: int
    n_groups: int

    @classmethod
    def of(cls, ours: Scores, theirs: Scores, task: Task) -> "Duel":
        mine, other = (
            errors(s.predictions, task).groupby(s.predictions["group"]).mean().dropna()
            for s in (ours, theirs)
        )
        lead = (other - mine).dropna()
        return cls(int((lead > 1e-12).sum()), int((lead < -1e-12).sum()), len(lead))

    @property
    def clear(self) -> bool:
        """Whether a two-sided sign test, at 5 %, finds the first method better."""
        return self.better > self.worse and 2 * bdtr(self.worse, self.better + self.worse, 0.5) < 0.05


def errors(rows: pd.DataFrame, task: Task) -> pd.Series:
    """Return each window's error: 1 for a wrong label, or the level's absolute error. It is NaN if not scored."""
    if task == "level":
        return (rows["level"] - rows["true_level"]).abs()
    scored = rows["label"].notna() & rows["true_label"].notna()
    return (rows["label"] != rows["true_label"]).astype(float).where(scored)


def guessing_error(rows: pd.DataFrame) -> float:
    """The mean error of the best constant answer, which is the median level."""
    truth = rows.dropna(subset="level")["true_level"]
    return float((truth - truth.median()).abs().mean())


def by_recording(scores: Scores) -> pd.DataFrame:
    """Return a row for each file, with the worst first. It has columns for whatever was scored."""
    rows = scores.predictions
    files, status = rows["file"], rows["status"]
    table = pd.DataFrame({"windows": files.groupby(files, sort=False).size()})
    if scores.classes:
        wrong = errors(rows, "label")
        pairs = rows[wrong == 1].value_counts(["file", "true_label", "label"]).reset_index()
        commonest = pairs.drop_duplicates("file").set_index("file")
        table = table.assign(
            wrong=wrong.groupby(files).sum().astype(int),
            wrong_share=wrong.groupby(files).mean(),
            truth=commonest["true_label"].combine_first(_only_label(rows)),
            taken_for=commonest["label"],
            taken=commonest["count"],
        )
    if scores.levels:
        scored = rows.dropna(subset=["level", "true_level"]).groupby("file")
        table = table.assign(
            true_level=scored["true_level"].mean(),
            level=scored["level"].mean(),
            level_error=errors(rows, "level").groupby(files).mean(),
        )
    table = table.assign(
        unfamiliar=(status == UNFAMILIAR).groupby(files).sum(),
        faults=(status == SENSOR_FAULT).groupby(files).sum(),
    )
    keys = [key for key in ("wrong_share", "level_error", "faults") if key in table]
    return table.sort_values(keys, ascending=False, kind="stable")


def _only_label(rows: pd.DataFrame) -> pd.Series:
    labels = rows.groupby("file")["true_label"]
    return labels.first().where(labels.nunique() == 1)


def events_by_recording(events: EventScores) -> pd.DataFrame:
    """Count the `events`, the `missed` ones and the `false` alarms of each file, with the worst file first."""
    truth, alarms = events.truth, events.alarms
    counts = {
        "missed": truth["delay_s"].isna().groupby(truth["file"]).sum(),
        "false": alarms["false"].groupby(alarms["file"]).sum(),
        "events": truth.groupby("file").size(),
    }
    return (
        pd.DataFrame(counts).fillna(0).astype(int).sort_values(list(counts), ascending=False, kind="stable")
    )


def least_caught(n_caught: int, n_events: int) -> float:
    """The 95 % lower bound on the share of events that are caught, by Clopper and Pearson.

    >>> round(least_caught(29, 29), 3)
    0.902
    """
    return float(betaincinv(n_caught, n_events - n_caught + 1, 0.05)) if n_caught else 0.0


def unknown_labels(rows: pd.DataFrame) -> list[str]:
    """True labels that the model cannot give."""
    return [label for label in np.unique(rows["true_label"].dropna()) if f"p_{label}" not in rows]
