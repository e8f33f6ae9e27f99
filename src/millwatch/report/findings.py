"""What an evaluation's held-out rows show beyond its scores: who wins where, and which recordings fail."""

import numpy as np
import pandas as pd
from scipy.special import betaincinv

from millwatch.evaluation import Evaluation, Scores
from millwatch.evaluation.comparison import Duel, errors
from millwatch.evaluation.events import EventScores
from millwatch.model.estimator import BASELINE
from millwatch.model.readings import SENSOR_FAULT, UNFAMILIAR


def better_method(evaluation: Evaluation) -> str | None:
    """Name the method that gives the best labels, if it beats the first one overall and in more groups than not."""
    leads = {}
    for name, scores in evaluation.scores.items():
        duel = Duel.of(scores, evaluation.scores[evaluation.method], "label") if name != BASELINE else None
        if duel and duel.lead > duel.tie_margin and duel.better > duel.worse:
            leads[name] = duel.lead
    return max(leads, key=leads.__getitem__, default=None)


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
