"""What to record next, from what an evaluation lacked or got wrong. The most pressing comes first."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from millwatch.evaluation import Evaluation
from millwatch.evaluation.events import EventScores
from millwatch.model.estimator import BASELINE
from millwatch.model.events.calibration import most_events
from millwatch.model.readings import UNFAMILIAR
from millwatch.report.findings import better_method, by_recording, unknown_labels
from millwatch.wording import clock, counted, duration, listed, number, quoted, share

SHIFT_H = 8
_ENOUGH_GROUPS = 5
_ENOUGH_LEVELS = 5
_ENOUGH_EVENTS = 29
"""This many events without a miss show, with 95 % confidence, that nine in ten are caught."""
_ENOUGH_WINDOWS = 30


def what_to_record(evaluation: Evaluation) -> list[str]:
    """List the advice as sentences. There is always at least one."""
    table = by_recording(evaluation.scores[evaluation.method])
    better = None if evaluation.events else better_method(evaluation)
    advice = [
        *([evaluation.optimism.remedy] if evaluation.optimism else []),
        *(_on_events(evaluation.events) if evaluation.events else []),
        *_on_sensors(evaluation, table),
        *(_on_method(evaluation, better) if better else []),
        *_on_groups(evaluation),
        *_on_classes(evaluation, table, better),
        *_on_levels(evaluation),
    ]
    return advice or [
        "These recordings show no gap. Record again after a change of liners, ore or sensor, "
        "and check the model on that with evaluate --model."
    ]


def _on_events(events: EventScores) -> Iterator[str]:
    (n_caught, n_events, n_false), hours = events.counts, events.normal_hours
    if n_missed := n_events - n_caught:
        yield (
            f"Listen to the {counted(n_missed, 'missed event')} listed below, "
            "and add similar events to the training data."
        )
    if n_false > hours / SHIFT_H:
        loudest = events.alarms[events.alarms["false"]].nlargest(1, "peak").iloc[0]
        yield (
            f"Listen first to the {counted(n_false, 'alarm')} counted as false, such as {loudest['file']} at "
            f"{clock(loudest['peak_s'])}: a true event that nobody labelled counts as one. Label any that is "
            "true. If some are really false, add such running to the training data, or raise the threshold with "
            "millwatch calibrate."
        )
    if hours < (needed_h := most_events(0) * SHIFT_H):
        yield (
            f"Record at least {math.ceil(needed_h)} h of normal running. "
            "It takes that long without a false alarm "
            f"to promise fewer than one a shift, and this test has {duration(3600 * hours)}."
        )
    elif n_false <= hours / SHIFT_H < most_events(n_false):
        yield (
            f"Record more normal running: with {counted(n_false, 'false alarm')}, it takes "
            f"{math.ceil(most_events(n_false) * SHIFT_H)} h to promise fewer than one a shift."
        )
    if n_events < _ENOUGH_EVENTS:
        yield (
            f"Record at least {counted(_ENOUGH_EVENTS - n_events, 'more event')} of {quoted(events.target)}. "
            f"It takes {_ENOUGH_EVENTS} without a miss to show that nine in ten are caught."
        )


def _on_sensors(evaluation: Evaluation, table: pd.DataFrame) -> Iterator[str]:
    if len(faulty := table[table["faults"] > 0.05 * table["windows"]]):
        yield f"Check the sensor, its cable and its range, and record {listed(faulty.index)} again."
    unfamiliar = table[table["unfamiliar"] > table["windows"] / 2]
    if len(unfamiliar) and not _watches_for_the_unfamiliar(evaluation):
        yield (
            f"The model found {listed(unfamiliar.index)} unfamiliar. If the sensors were working, "
            "record more in those conditions."
        )


def _on_method(evaluation: Evaluation, better: str) -> Iterator[str]:
    if classes := evaluation.scores[better].classes:
        yield (
            f"Try {better} before you record more. On these same recordings it is right "
            f"{share(classes.balanced_accuracy)} of the time, and {evaluation.method} "
            f"{share(evaluation.balanced_accuracy)}."
        )


def _on_groups(evaluation: Evaluation) -> Iterator[str]:
    rows, classes = evaluation.predictions, evaluation.classes
    groups = rows.groupby("true_label")["group"].nunique().sort_values(kind="stable")
    apart = "each on another day or after a restart"
    if len(few := groups[groups < _ENOUGH_GROUPS]):
        now = listed(f"{quoted(label)} has {n}" for label, n in few.head(3).items())
        now += f"; {len(few)} classes in all have too few" * (len(few) > 3)
        yield f"Record at least {_ENOUGH_GROUPS} separate runs of every class, {apart}: {now}."
    elif (n_groups := rows["group"].nunique()) < 2 * _ENOUGH_GROUPS and not classes:
        yield f"Record at least {2 * _ENOUGH_GROUPS} separate runs, {apart}: there are {n_groups}."
    elif classes and classes.balanced_accuracy >= 0.9 > classes.balanced_accuracy_interval[0]:
        yield (
            f"Record more runs, {apart}, to narrow the interval. Longer recordings of the same runs will not."
        )


def _on_classes(evaluation: Evaluation, table: pd.DataFrame, better: str | None) -> Iterator[str]:
    """The mistakes that a `better` method avoids are no reason to record more, so its scores are the ones judged."""
    if not (classes := evaluation.scores[better or evaluation.method].classes):
        return
    rows = evaluation.predictions
    unknown = unknown_labels(rows)
    if unknown and not _watches_for_the_unfamiliar(evaluation):
        yield f"Train on {listed(map(quoted, unknown))}, which the model does not know and cannot get right."
    if untested := [c[2:] for c in rows if c.startswith("p_") and not (rows["true_label"] == c[2:]).any()]:
        yield f"Record {listed(map(quoted, untested))}, which the model knows and this test lacks."
    # A recording that every method gets wrong, in a class that is otherwise right, points at its label.
    failed = table[(table["wrong_share"] >= 0.9) & ~table["truth"].isin(unknown)]
    for name, other in evaluation.scores.items():
        if name not in (evaluation.method, BASELINE) and other.classes:
            failed = failed[by_recording(other)["wrong_share"][failed.index] >= 0.5]
    rest = rows[~rows["file"].isin(failed.index)].dropna(subset=["label", "true_label"])
    otherwise = (rest["label"] == rest["true_label"]).groupby(rest["true_label"]).mean()
    suspect = failed[failed["truth"].isin(otherwise.index[otherwise >= 0.9])]
    # A level near the bound between two states is easily read as the other state, with no fault in its label.
    if evaluation.levels and len(suspect):
        suspect = suspect[~(suspect["level_error"] <= evaluation.levels.mean_interval_width)]
    if len(suspect):
        yield (
            f"Check the label of {listed(suspect.index)}, and what else was different there: "
            "nearly every window is wrong, while the rest of the class is right."
        )
    # States that divide the level have no labels to check, and improve only as the level does.
    if evaluation.bounds and evaluation.levels:
        if classes.balanced_accuracy < 0.9:
            yield (
                f"Record more days on which the level passes {listed(map(number, evaluation.bounds))}, where the "
                "load state changes."
            )
        return
    known = classes.confusion.drop(unknown, errors="ignore")
    mixed = known.div(known.sum(axis=1), axis=0).stack()
    mixed = mixed[mixed.index.get_level_values(0) != mixed.index.get_level_values(1)]
    if mixed.max() >= 0.05:
        truth, answer = map(quoted, mixed.idxmax())
        yield (
            f"Record more of {truth} and {answer}, in varied conditions: "
            f"{share(mixed.max())} of {truth} was taken for {answer}{f', even by {better}' if better else ''}."
        )
    if rows["true_label"].nunique() < 2:
        return
    baseline = evaluation.baseline.classes if evaluation.method != BASELINE else None
    if baseline and baseline.balanced_accuracy >= max(classes.balanced_accuracy - 0.02, 0.9):
        yield (
            "Record each class at other feed rates or with other ore. Loudness alone tells these recordings "
            "apart, so they do not show whether the model holds when the loudness changes."
        )
    elif len(rare := classes.by_class.query(f"0 < n_windows < {_ENOUGH_WINDOWS} and sensitivity < 0.8")) and (
        classes.by_class.drop(rare.index)["sensitivity"].mean() >= 0.9
    ):
        yield (
            f"Record more of {listed(map(quoted, rare.index))}, and check that no such windows have another label. "
            f"A class with under {_ENOUGH_WINDOWS} windows is hard to learn, and the other classes are told apart well."
        )
    elif classes.balanced_accuracy < 0.75:
        yield (
            "Try another place for the sensor. millwatch explain shows which sensors and bands tell the most."
        )


def _on_levels(evaluation: Evaluation) -> Iterator[str]:
    if not (levels := evaluation.levels):
        return
    known = np.unique(evaluation.predictions["true_level"].dropna())
    gaps = np.diff(known)
    if len(known) < _ENOUGH_LEVELS:
        between = ", between these and beyond them" if len(known) > 1 else ""
        yield f"Record more levels{between}: the test has only {listed(map(number, known), 4)}."
    elif gaps.max() > max(0.15 * gaps.sum(), 1.5 * np.median(gaps)):
        low, high = known[gaps.argmax() :][:2]
        yield f"Record levels between {number(low)} and {number(high)}, where there are none."
    if levels.coverage < 0.8:
        yield (
            f"Record each level in more conditions: the 90 % intervals held the true level only "
            f"{share(levels.coverage)} of the time, so runs differ more than training showed."
        )


def _watches_for_the_unfamiliar(evaluation: Evaluation) -> bool:
    return evaluation.events is not None and evaluation.events.target == UNFAMILIAR
