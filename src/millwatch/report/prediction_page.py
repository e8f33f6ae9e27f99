"""The report of predictions. Its tables and pictures are capped, so any amount of data gives a small page."""

import os
from collections.abc import Iterable, Sequence
from typing import Any, Unpack

import pandas as pd

from millwatch.errors import MillwatchError
from millwatch.model import Model
from millwatch.model.labels import Role, spelt_role
from millwatch.model.overview import describe_upkeep
from millwatch.model.readings import DEGRADED, OK, SENSOR_FAULT, TRUSTED, UNFAMILIAR
from millwatch.model.training.historian.notes import JoinNotes
from millwatch.model.training.historian.records import RecordOptions, Records
from millwatch.recordings import Recording, find_inputs
from millwatch.recordings.clock.zones import Zone
from millwatch.report.course import Course
from millwatch.report.origin import is_simulated, name_of
from millwatch.report.overview import plot_level_ranges, plot_shares
from millwatch.report.page import Format, Page, Section
from millwatch.report.prediction_verdict import LOW_CONFIDENCE, STATUS_TITLES, add_verdict
from millwatch.report.style import level_axis, plain
from millwatch.report.tally import STOPPED, Tally
from millwatch.report.timeline import plot_level_trend, plot_timeline, timeline_height
from millwatch.report.trend import Overlay, add_periods, add_trend
from millwatch.wording import clock, counted, duration, listed, number, quoted, share, titled

Input = Recording | str | os.PathLike[str]

_TIMELINES = 4
_ROWS = 30
_MOST_EVENTS = 2000


def prediction_report(
    rows: pd.DataFrame | None,
    inputs: Input | Sequence[Input] | None,
    *,
    model: Model | None = None,
    events: pd.DataFrame | None = None,
    failures: Iterable[object] = (),
    historian: Any = None,
    tag: str | None = None,
    timezone: Zone = None,
    **options: Unpack[RecordOptions],
) -> Page:
    """Make the page that `millwatch predict --report` writes. Add sections if you wish, and then call its `write`.

    Parameters
    ----------
    rows, events
        The results of `Model.predict` and `Model.events`.
    inputs
        The recordings, or None. They give the page its name, and show whether the data is simulated.
    model
        The model that made the rows. The page describes it, and compares the levels with those of its training.
    failures
        The errors of the files that could not be read.
    historian, tag, timezone
        Draw this tag of a historian's export over the trend. These and the other options are as in `millwatch.train`.
    """
    return report_beside(
        Records.read(historian, tag, timezone, **options), rows, inputs, model, events, failures
    )


def report_beside(
    records: Records,
    rows: pd.DataFrame | None,
    inputs: Input | Sequence[Input] | None,
    model: Model | None,
    events: pd.DataFrame | None,
    failures: Iterable[object],
) -> Page:
    """As `prediction_report`, with any export already read."""
    sources = (
        [inputs] if inputs is None or isinstance(inputs, Recording | str | os.PathLike) else list(inputs)
    )
    failed = list(map(str, failures))
    page = Page(
        f"Readings of {name}" if (name := name_of(sources)) else "Readings",
        simulated=is_simulated(sources, find_inputs),
    )
    if rows is None or rows.empty:
        page.verdict, page.tone = "No recording could be read.", "bad"
        _failures(page, failed)
        return page
    if missing := {"file", "start_s", "end_s", "status", "label", "confidence"} - set(rows):
        raise MillwatchError(
            f"The rows lack {listed(sorted(missing))}. Give the rows that Model.predict returns."
        )
    tally = Tally.of(rows)
    course = Course.of(tally.rows)
    name, unit = (model.level_name, model.level_unit) if model else ("level", "")
    placed = None if events is None else course.placed(events, are_states=_are_states(events, model))
    notes = model.join_notes if model else JoinNotes()
    overlay = Overlay.of(course, records, notes, name, unit) if records.series else None
    add_verdict(page, tally, course, model, placed, overlay, failed)
    if course.is_timed and len(rows) > 2:
        add_trend(page.section("Trend"), course, placed, overlay, name, unit)
    if placed is not None and len(placed):
        _events(page.section("Events"), course, placed)
    if course.is_timed and len(periods := course.periods()) > 1:
        add_periods(page.section("Periods"), course, periods, titled(name, unit))
    if len(tally.statuses) > 1:
        _overview(page.section("All recordings"), tally, course, events, name, unit)
    if not course.is_timed or len(tally.statuses) > 1:
        _timelines(page, tally, course, events, name, unit)
    _doubts(page, course)
    _failures(page, failed)
    if model:
        page.section("The model").text(" ".join([_describe(model), *describe_upkeep(model)]))
    return page


def _are_states(events: pd.DataFrame, model: Model | None) -> bool:
    """Say whether the events are of a lasting load state, and not of single pieces that each count."""
    roles = {model.roles.get(label) if model else spelt_role(label) for label in events["label"].unique()}
    return roles <= {Role.UNDERLOAD, Role.OVERLOAD, Role.STOPPED, Role.IDLE} or bool(
        model and model.states and set(events["label"]) <= set(model.states.names)
    )


def _doubts(page: Page, course: Course) -> None:
    segments = course.doubtful_segments()
    if segments.empty:
        return
    segments = segments.assign(
        status=segments["status"].str.replace("_", " "), length_s=segments["to_s"] - segments["at_s"]
    )
    caption = f"The {_ROWS // 2} longest of {len(segments):,}, in order of time." * (
        len(segments) > _ROWS // 2
    )
    segments = segments.nlargest(_ROWS // 2, "length_s").sort_index()
    page.section("Sensor faults and unfamiliar segments").table(
        segments.set_axis(["Recording", "Status", "From", "To", "First reason", "Length"], axis=1)
        .iloc[:, [0, 1, 2, 3, 5, 4]]
        .dropna(axis=1, how="all"),
        caption,
        formats={"From": course.said, "To": course.said, "Length": clock},
    )


def _event_counts(tally: Tally, events: pd.DataFrame) -> pd.Series:
    """Count the events of each recording. The count is missing where several recordings have the same name."""
    counts = (
        events["file"]
        .value_counts()
        .reindex(tally.rows["name"].groupby(tally.rows["file"], sort=False).first(), fill_value=0)
    )
    return counts.astype("Int64").mask(counts.index.isin(tally.shared_names)).set_axis(tally.statuses.index)


def _by_interest(tally: Tally, events: pd.DataFrame | None) -> pd.DataFrame:
    """Recordings with events first, then those with the most doubtful time, then the least confident."""
    keys = pd.DataFrame(
        {
            "events": 0 if events is None else _event_counts(tally, events).fillna(0),
            "doubtful": tally.statuses[[DEGRADED, UNFAMILIAR, SENSOR_FAULT]].sum(axis=1),
            "unsure": (tally.rows["confidence"] < LOW_CONFIDENCE).groupby(tally.rows["file"]).mean(),
        },
        index=tally.statuses.index,
    )
    return keys.sort_values(list(keys), ascending=False, kind="stable")


def _overview(
    section: Section, tally: Tally, course: Course, events: pd.DataFrame | None, name: str, unit: str
) -> None:
    lengths_s, has_labels = tally.lengths_s, tally.labels.shape[1] > 0
    height = 3.4 if 4 < len(lengths_s) <= 30 else 2.6
    drawn = len(lengths_s) > _TIMELINES or len(_worth_a_timeline(tally, lengths_s.index)) < len(lengths_s)
    drawn &= not course.is_timed or len(lengths_s) <= _ROWS
    if drawn and (has_labels or tally.share_of(OK) < 1):
        plot_shares(tally, section.axes("What each recording was read as.", height=height))
    table, median = pd.DataFrame({"Length": lengths_s}), f"Median {titled(name, unit)}"
    if has_labels:
        top = tally.labels.max(axis=1).where(lambda seconds: seconds > 0)
        table["Mostly"], table["Share"] = tally.labels.idxmax(axis=1).where(top.notna()), top / lengths_s
    if tally.levels is not None and tally.share_of(*TRUSTED):
        if drawn:
            plot_level_ranges(
                tally.levels,
                level_axis(name, unit),
                section.axes("The level in each recording’s familiar windows.", height=height),
            )
        table[median] = tally.levels["median"]
    if events is not None:
        table["Events"] = _event_counts(tally, events)
    for status, title in STATUS_TITLES.items():
        if status != OK and tally.share_of(status):
            table[title] = tally.statuses[status] / lengths_s
    caption = "A number in brackets tells recordings of one name apart. " * bool(tally.shared_names)
    if len(table) > _ROWS:
        table.insert(0, "Number", range(1, len(table) + 1))
        table = table.loc[_by_interest(tally, events).index]
        caption += "Any with events, faults or doubts come first."
    formats: dict[str, Format] = {"Length": duration, median: number}
    formats |= dict.fromkeys(["Share", *STATUS_TITLES.values()], share)
    section.table(table, caption, formats=formats, max_rows=_ROWS)


def _worth_a_timeline(tally: Tally, files: pd.Index) -> pd.Index:
    """Leave out the files with only a reading or two, which the overview shows well enough."""
    readings = (~tally.rows["status"].isin([SENSOR_FAULT, STOPPED])).groupby(tally.rows["file"]).sum()
    return files[readings[files].to_numpy() > 2]


def _timelines(
    page: Page, tally: Tally, course: Course, events: pd.DataFrame | None, name: str, unit: str
) -> None:
    files = tally.statuses.index
    many = len(files) > _TIMELINES
    if many:
        interest = _by_interest(tally, events)
        files = (
            interest.index[interest.any(axis=1)]
            if interest.any(axis=None)
            else files[: int(not course.is_timed)]
        )
    if len(tally.statuses) > 1:
        files = _worth_a_timeline(tally, files)[:_TIMELINES]
    if files.empty:
        return
    section = page.section("Timelines" if len(files) > 1 else "Timeline")
    if many:
        section.text(
            f"{len(files)} of the {len(tally.statuses):,} recordings, beginning with any that need a look."
        )
    for index, file in enumerate(files):
        rows = tally.rows[tally.rows["file"] == file]
        known = events is not None and rows["name"].iloc[0] not in tally.shared_names
        own = events[events["file"] == file] if events is not None and known else None
        lanes = tally.labels.shape[1] > 0 or own is not None
        heights = [timeline_height(rows, known)] * lanes + [2.1] * ("level" in rows)
        caption = (
            "Each lane is filled to its label’s probability; where windows share a column, "
            "the pale fill is their highest." * (index == 0 and tally.labels.shape[1] > 0)
        )
        axes = section.axes(
            caption, height=sum(heights) + 0.25, nrows=len(heights), height_ratios=heights, squeeze=False
        )[:, 0]
        if lanes:
            plot_timeline(rows, events=own, ax=axes[0])
        if "level" in rows:
            plot_level_trend(rows, name=name, unit=unit, ax=axes[-1])
        axes[0].set_title(plain(file, 70), loc="left", fontsize="medium", pad=6 if lanes else 20)
        for ax in axes[:-1]:
            ax.set_xlabel("")


def _events(section: Section, course: Course, events: pd.DataFrame) -> None:
    measure = "Peak novelty" if (events["label"] == UNFAMILIAR).all() else "Peak probability"
    caption = (
        f"Times are in {course.zone}." if course.is_timed else "Times are from the start of the recording."
    )
    if len(events) > _MOST_EVENTS:
        caption += f" These are the {_MOST_EVENTS:,} strongest of {len(events):,}, in order of time."
        events = events.nlargest(_MOST_EVENTS, "peak").sort_index()
    names = {"label": "Event", "start_s": "From", "raised_s": "Alarm at", "end_s": "To", "peak": measure}
    if (events["n_alarms"] > 1).any():
        names["n_alarms"] = "Alarms"
        caption += " A state that lapses briefly and returns raises several alarms, and is one event here."
    for column in "raised_s", "end_s":
        events = events.assign(**{column: list(map(course.said_after, events[column], events["start_s"]))})
    if course.is_timed:
        events = events.assign(file=events["file"].str.rpartition("/")[2])
    section.table(
        events[[*names, "file"]].rename(columns=names | {"file": "Recording"}),
        caption,
        formats={
            "From": course.said,
            "Peak novelty": number,
            "Peak probability": share,
        },
        max_rows=_MOST_EVENTS,
    )


def _failures(page: Page, failed: list[str]) -> None:
    if failed:
        page.section("Inputs that failed").table(
            pd.DataFrame({"File, cause and remedy": failed}), max_rows=2 * _ROWS
        )


def _describe(model: Model) -> str:
    trained_on = pd.DataFrame(model.trained_on)
    channels = (
        listed(model.channel_names, 8) if model.channel_names else counted(model.window.n_channels, "channel")
    )
    level = titled("a level" if model.level_name == "level" else model.level_name, model.level_unit)
    answers = [*map(quoted, model.labels), *[level] * model.has_levels]
    return (
        f"The method is {model.method}, on windows of {duration(model.window_s)} from {channels} at "
        f"{model.rate_hz:,g} Hz. It gives {listed(answers, 12)}, and was trained on "
        f"{counted(trained_on['file'].nunique(), 'recording')} in "
        f"{counted(trained_on['group'].nunique(), 'group')}."
    )
