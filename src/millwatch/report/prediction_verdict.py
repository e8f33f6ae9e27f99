"""Predictions in plain words: what was read, how surely, and what to look at."""

from collections.abc import Iterator

import pandas as pd

from millwatch.model import Model
from millwatch.model.readings import DEGRADED, OK, SENSOR_FAULT, TRUSTED, UNFAMILIAR
from millwatch.report.course import Course
from millwatch.report.page import Page, Tile
from millwatch.report.tally import STOPPED, Tally
from millwatch.report.trend import Overlay
from millwatch.wording import amount, counted, difference, duration, listed, number, quoted, share

LOW_CONFIDENCE = 0.7
"""A window whose confidence is below this counts as doubtful."""
STATUS_TITLES = {
    OK: "Familiar",
    DEGRADED: "Degraded",
    UNFAMILIAR: "Unfamiliar",
    SENSOR_FAULT: "Sensor fault",
    STOPPED: "Stopped",
}


def add_verdict(
    page: Page,
    tally: Tally,
    course: Course,
    model: Model | None,
    events: pd.DataFrame | None,
    overlay: Overlay | None,
    failed: list[str],
) -> None:
    """Fill in the page's verdict and its headline figures. `events` are those that `Course.placed` returns."""
    name, unit = (model.level_name, model.level_unit) if model else ("level", "")
    length_s = tally.lengths_s.sum()
    faults, unfamiliar = tally.share_of(SENSOR_FAULT, DEGRADED), tally.share_of(UNFAMILIAR)
    warnings = [
        *([f"Could not read {counted(len(failed), 'input')}."] if failed else []),
        *([f"A sensor was faulty {share(faults)} of the time."] if faults else []),
        *(
            [f"The signal was unfamiliar {share(unfamiliar)} of the time{_because(tally)}."]
            if _is_often_unfamiliar(tally)
            else []
        ),
        *([overlay.shift] if overlay and overlay.shift else []),
    ]
    stopped = tally.share_of(STOPPED)
    stops = [f"The machine was stopped {share(stopped)} of the time."] * bool(stopped)
    page.verdict = " ".join([*_headline(tally, events, name, unit), *stops, *warnings])
    alarmed = events is not None and len(events) > 0
    is_mostly_lost = tally.share_of(UNFAMILIAR, SENSOR_FAULT) > tally.share_of(*TRUSTED)
    page.tone = "bad" if is_mostly_lost else "warn" if warnings or alarmed else "plain"
    page.subtitle = f"{model.method} · " if model else ""
    page.subtitle += f"{counted(len(tally.statuses), 'recording')} · {counted(len(tally.rows), 'window')}"
    if course.is_timed:
        first, last = (
            course.said(s, exactly=False) for s in (course.rows["at_s"].min(), course.rows["to_s"].max())
        )
        page.subtitle += f" · {first} to {last}"
    page.tiles = [
        Tile(
            "Read",
            duration(length_s),
            counted(len(tally.statuses), "recording") + f", {len(failed):,} failed" * bool(failed),
        ),
        *(
            [Tile("Events", f"{len(events):,}", f"in {counted(events['file'].nunique(), 'recording')}")]
            if events is not None
            else []
        ),
        *(
            Tile(name, share(tally.share_of(status)), duration(tally.statuses[status].sum()))
            for status, name in STATUS_TITLES.items()
            if status not in (DEGRADED, STOPPED) or tally.share_of(status)
        ),
    ]
    page.points = [("How sure", " ".join(_how_sure(tally, overlay, unit)))]
    if steps := list(_next_steps(tally, course, model, events, failed)):
        page.points.append(("What to look at", steps))


def _is_often_unfamiliar(tally: Tally) -> bool:
    """Say whether more than the odd window is unfamiliar: overall, in one recording, or in one minute."""
    rows = tally.rows[tally.rows["status"] == UNFAMILIAR]
    return bool(
        tally.share_of(UNFAMILIAR) > 0.05
        or (tally.statuses[UNFAMILIAR] > tally.lengths_s / 2).any()
        or (rows["seconds"].groupby([rows["file"], rows["start_s"] // 60]).sum() > 15).any()
    )


def _because(tally: Tally) -> str:
    """Give the commonest reason of the unfamiliar windows, as the end of a sentence."""
    reasons = tally.rows["reason"][tally.rows["status"] == UNFAMILIAR].value_counts()
    if reasons.empty:
        return ""
    return f", {'most often ' * (len(reasons) > 1)}because {reasons.index[0]}"


def _headline(tally: Tally, events: pd.DataFrame | None, name: str, unit: str) -> Iterator[str]:
    length_s = tally.lengths_s.sum()
    if not tally.share_of(*TRUSTED) and (events is None or events.empty):
        if tally.share_of(UNFAMILIAR, SENSOR_FAULT):
            yield "No window gave a reading to rely on."
        return
    if events is not None:
        watched = duration(length_s - tally.statuses[[SENSOR_FAULT, STOPPED]].sum(axis=None))
        if events.empty:
            yield f"No event came in the {watched} watched."
        else:
            event_labels = listed(map(quoted, events["label"].unique()))
            yield f"{counted(len(events), 'event')} of {event_labels} came in the {watched} watched."
        return
    seconds = tally.labels.sum().sort_values(ascending=False, kind="stable")
    if parts := [f"{quoted(label)} {share(s / length_s)}" for label, s in seconds[seconds > 0].items()]:
        yield f"Read as {listed([f'{parts[0]} of the time', *parts[1:]], 4)}."
    if tally.levels is not None:
        low, median, high = tally.rows["level"][tally.rows["status"].isin(TRUSTED)].quantile([0, 0.5, 1])
        level = "The level" if name == "level" else f"The level ({name})"
        yield f"{level} ran from {number(low)} to {amount(high, unit)}, with a median of {amount(median, unit)}."


def _how_sure(tally: Tally, overlay: Overlay | None, unit: str) -> Iterator[str]:
    ok = tally.rows[tally.rows["status"].isin(TRUSTED)]
    if sum(column.startswith("p_") for column in ok) == 1:
        yield "The model knows one class, so it can only say whether a window is familiar."
    elif ok["confidence"].count():
        doubtful = (ok["confidence"] < LOW_CONFIDENCE).mean()
        yield (
            f"The model’s median confidence in a familiar window was {share(ok['confidence'].median())}, "
            f"and {share(doubtful) if doubtful else 'none'} of them fell under {100 * LOW_CONFIDENCE:.0f} %."
        )
    if tally.levels is not None and len(ok):
        reach = (ok["level_high"] - ok["level_low"]).median() / 2
        yield f"A level’s 90 % interval is typically ±{difference(reach, unit)}."
    unchecked = (
        "Nothing here was checked against the truth: millwatch evaluate does that, on labelled recordings."
    )
    yield (overlay and overlay.comparison(unit)) or unchecked
    yield from overlay.remarks if overlay else ()


def _next_steps(
    tally: Tally, course: Course, model: Model | None, events: pd.DataFrame | None, failed: list[str]
) -> Iterator[str]:
    def where(status: str) -> str:
        return listed(f"{file} ({duration(s)})" for file, s in tally.files_with(status).items())

    if events is not None and len(events):
        strongest = events.iloc[events["peak"].argmax()]
        yield f"The strongest event is in {strongest['file']}, at {course.said(strongest['peak_s'])}."
    if failed:
        yield failed[0] + " See “Inputs that failed” for more." * (len(failed) > 1)
    if tally.share_of(SENSOR_FAULT):
        yield (
            "Check the sensor, its cable and its range. It was flat, "
            f"clipped or missing in {where(SENSOR_FAULT)}."
        )
    if tally.share_of(DEGRADED):
        yield f"Repair the sensor that failed in {where(DEGRADED)}. The answers there come from the others."
    if _is_often_unfamiliar(tally):
        remedy = (
            "If the liners have worn, or a sensor has changed, measure the level at a crash stop and run millwatch "
            "recalibrate. Otherwise, label"
            if tally.levels is not None
            else "If no sensor has moved, label"
        )
        yield (
            f"Find out what was different in {where(UNFAMILIAR)}. A stop reads as unfamiliar too, if a sensor stays "
            f"too loud to show it. {remedy} those segments and add them to the training data."
        )
    known = model.estimator.levels.calibrated[[0, -1]].tolist() if model and model.estimator.levels else []
    if model and known and tally.levels is not None:
        medians, margin = tally.levels["median"], 0.05 * (max(known) - min(known))
        if len(beyond := medians[(medians < min(known) - margin) | (medians > max(known) + margin)]):
            yield (
                f"Record and label a run like {listed(beyond.index)}: "
                "the level lies beyond those of training, "
                f"{number(min(known))} to {amount(max(known), model.level_unit)}."
            )
