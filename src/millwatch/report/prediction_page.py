"""The report of predictions. Its tables and pictures are capped, so any amount of data gives a small page."""

import os
from collections.abc import Iterable, Iterator, Sequence

import pandas as pd

from millwatch.errors import MillwatchError
from millwatch.model import Model
from millwatch.model.readings import OK, SENSOR_FAULT, UNFAMILIAR
from millwatch.recordings import Recording, find_inputs
from millwatch.report.origin import is_simulated, name_of
from millwatch.report.overview import plot_level_ranges, plot_shares
from millwatch.report.page import Format, Page, Section, Tile
from millwatch.report.tally import Tally
from millwatch.report.timeline import plot_level_trend, plot_timeline, timeline_height
from millwatch.report.wording import clock, counted, duration, listed, number, quoted, share

Input = Recording | str | os.PathLike[str]

_TIMELINES = 4
_ROWS = 30
# A few windows in a hundred are unfamiliar by chance.
_MUCH_UNFAMILIAR = 0.05
_HESITANT = 0.7


def prediction_report(
    rows: pd.DataFrame | None,
    inputs: Input | Sequence[Input] | None,
    *,
    model: Model | None = None,
    events: pd.DataFrame | None = None,
    failures: Iterable[object] = (),
) -> Page:
    """The page that `millwatch predict --report` writes. Add sections if you wish, and call its `write`.

    Parameters
    ----------
    rows, events
        As from `Model.predict` and `Model.events`.
    inputs
        What was predicted on. It names the page, and shows whether the recordings are simulated.
    model
        To describe, and to compare the levels with those that it was trained on.
    failures
        The errors of the files that could not be read.
    """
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
        raise MillwatchError(f"The rows lack {listed(sorted(missing))}. Give those of Model.predict.")
    tally = Tally.of(rows)
    _verdict(page, tally, model, events, failed)
    if len(tally.statuses) > 1:
        _overview(page.section("All recordings"), tally, events)
    _timelines(page, tally, events)
    if events is not None and len(events):
        _events(page.section("Events"), events)
    if len(stretches := tally.doubtful_stretches()):
        stretches["status"] = stretches["status"].str.replace("_", " ")
        page.section("Sensor faults and unfamiliar stretches").table(
            stretches.set_axis(["Recording", "Status", "From", "To", "Length"], axis=1),
            "The longest first.",
            formats={"From": clock, "To": clock, "Length": duration},
            max_rows=_ROWS // 2,
        )
    _failures(page, failed)
    if model:
        page.section("The model").text(_describe(model))
    return page


def _verdict(
    page: Page, tally: Tally, model: Model | None, events: pd.DataFrame | None, failed: list[str]
) -> None:
    length_s = tally.lengths_s.sum()
    faults, unfamiliar = tally.share_of(SENSOR_FAULT), tally.share_of(UNFAMILIAR)
    warnings = [
        *([f"{counted(len(failed), 'input')} could not be read."] if failed else []),
        *([f"A sensor was faulty {share(faults)} of the time."] if faults else []),
        *([f"{share(unfamiliar)} of the time was unfamiliar."] if unfamiliar > _MUCH_UNFAMILIAR else []),
    ]
    page.verdict = " ".join([*_headline(tally, events), *warnings])
    alarmed = events is not None and len(events) > 0
    page.tone = "bad" if tally.share_of(OK) < 0.5 else "warn" if warnings or alarmed else "plain"
    page.subtitle = f"{model.method} · " if model else ""
    page.subtitle += f"{counted(len(tally.statuses), 'recording')} · {counted(len(tally.rows), 'window')}"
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
            for name, status in (("Familiar", OK), ("Unfamiliar", UNFAMILIAR), ("Sensor fault", SENSOR_FAULT))
        ),
    ]
    page.points = [("How sure", " ".join(_how_sure(tally)))]
    if steps := list(_next_steps(tally, model, events, failed)):
        page.points.append(("What to look at", steps))


def _headline(tally: Tally, events: pd.DataFrame | None) -> Iterator[str]:
    length_s = tally.lengths_s.sum()
    if not tally.share_of(OK) and (events is None or events.empty):
        yield "No window gave a reading to rely on."
        return
    if events is not None:
        watched = duration(length_s - tally.statuses[SENSOR_FAULT].sum())
        if events.empty:
            yield f"No event came in the {watched} watched."
        else:
            kinds = listed(map(quoted, events["label"].unique()))
            yield f"{counted(len(events), 'event')} of {kinds} came in the {watched} watched."
        return
    seconds = tally.labels.sum().sort_values(ascending=False, kind="stable")
    if parts := [f"{quoted(label)} {share(s / length_s)}" for label, s in seconds[seconds > 0].items()]:
        yield f"Read as {listed([f'{parts[0]} of the time', *parts[1:]])}."
    if tally.levels is not None:
        low, median, high = tally.rows["level"][tally.rows["status"] == OK].quantile([0, 0.5, 1])
        yield f"The level ran from {number(low)} to {number(high)}, with a median of {number(median)}."


def _how_sure(tally: Tally) -> Iterator[str]:
    ok = tally.rows[tally.rows["status"] == OK]
    if ok["confidence"].count():
        hesitant = (ok["confidence"] < _HESITANT).mean()
        yield (
            f"The model’s median confidence in a familiar window was {share(ok['confidence'].median())}, "
            f"and {share(hesitant) if hesitant else 'none'} of them fell under {100 * _HESITANT:.0f} %."
        )
    if tally.levels is not None and len(ok):
        reach = (ok["level_high"] - ok["level_low"]).median() / 2
        yield f"A level’s 90 % interval is typically ±{number(reach)}."
    yield "Nothing here was checked against the truth: millwatch evaluate does that, on labelled recordings."


def _next_steps(
    tally: Tally, model: Model | None, events: pd.DataFrame | None, failed: list[str]
) -> Iterator[str]:
    def where(status: str) -> str:
        return listed(f"{file} ({duration(s)})" for file, s in tally.files_with(status).items())

    if events is not None and len(events):
        strongest = events.iloc[events["peak"].argmax()]
        yield f"The strongest event is in {strongest['file']}, at {clock(strongest['peak_s'])}."
    if failed:
        yield failed[0] + f" The other {len(failed) - 1:,} are under “Inputs that failed”." * (
            len(failed) > 1
        )
    if tally.share_of(SENSOR_FAULT):
        yield f"Check the sensor, its cable and its range. It was flat, clipped or missing in {where(SENSOR_FAULT)}."
    if (tally.statuses[UNFAMILIAR] > _MUCH_UNFAMILIAR * tally.lengths_s).any():
        yield (
            f"Find out what was different in {where(UNFAMILIAR)}. If the sensor had not moved, "
            "label those stretches and add them to the training data."
        )
    known = [row["level"] for row in model.trained_on if pd.notna(row["level"])] if model else []
    if known and tally.levels is not None:
        medians, margin = tally.levels["median"], 0.05 * (max(known) - min(known))
        if len(beyond := medians[(medians < min(known) - margin) | (medians > max(known) + margin)]):
            yield (
                f"Record and label a run like {listed(beyond.index)}: the level lies beyond those of training, "
                f"{number(min(known))} to {number(max(known))}."
            )


def _event_counts(tally: Tally, events: pd.DataFrame) -> pd.Series:
    """By recording; missing where the name fits several."""
    counts = (
        events["file"]
        .value_counts()
        .reindex(tally.rows["name"].groupby(tally.rows["file"], sort=False).first(), fill_value=0)
    )
    return counts.astype("Int64").mask(counts.index.isin(tally.shared_names)).set_axis(tally.statuses.index)


def _by_interest(tally: Tally, events: pd.DataFrame | None) -> pd.Index:
    """Recordings with events first, then those with the most doubtful time, then the least confident."""
    keys = pd.DataFrame(
        {
            "events": 0 if events is None else _event_counts(tally, events).fillna(0),
            "doubtful": tally.statuses[[UNFAMILIAR, SENSOR_FAULT]].sum(axis=1),
            "hesitant": (tally.rows["confidence"] < _HESITANT).groupby(tally.rows["file"]).mean(),
        },
        index=tally.statuses.index,
    )
    return keys.sort_values(list(keys), ascending=False, kind="stable").index


def _overview(section: Section, tally: Tally, events: pd.DataFrame | None) -> None:
    lengths_s, has_labels = tally.lengths_s, tally.labels.shape[1] > 0
    height = 3.4 if 4 < len(lengths_s) <= 30 else 2.6
    if has_labels or tally.share_of(OK) < 1:
        plot_shares(tally, section.axes("What each recording was read as.", height=height))
    table = pd.DataFrame({"Length": lengths_s})
    if has_labels:
        top = tally.labels.max(axis=1).where(lambda seconds: seconds > 0)
        table["Mostly"], table["Share"] = tally.labels.idxmax(axis=1).where(top.notna()), top / lengths_s
    if tally.levels is not None and tally.share_of(OK):
        plot_level_ranges(
            tally.levels, section.axes("The level in each recording’s familiar windows.", height=height)
        )
        table["Median level"] = tally.levels["median"]
    if events is not None:
        table["Events"] = _event_counts(tally, events)
    for name, status in ("Unfamiliar", UNFAMILIAR), ("Sensor fault", SENSOR_FAULT):
        if tally.share_of(status):
            table[name] = tally.statuses[status] / lengths_s
    caption = "A number in brackets tells recordings of one name apart. " * bool(tally.shared_names)
    if len(table) > _ROWS:
        table, caption = (
            table.loc[_by_interest(tally, events)],
            f"{caption}Those that most need a look come first.",
        )
    formats: dict[str, Format] = {"Length": duration, "Median level": number}
    formats |= dict.fromkeys(["Share", "Unfamiliar", "Sensor fault"], share)
    section.table(table, caption, formats=formats, max_rows=_ROWS)


def _timelines(page: Page, tally: Tally, events: pd.DataFrame | None) -> None:
    files = _by_interest(tally, events)
    if len(files) > 1:
        # A window or two make no timeline, and the overview has shown them.
        files = files[tally.rows["file"].value_counts()[files].to_numpy() > 2]
    if files.empty:
        return
    section = page.section("Timelines" if len(files) > 1 else "Timeline")
    if len(files) > _TIMELINES:
        section.text(f"Of the {_TIMELINES} recordings that most need a look.")
    for index, file in enumerate(files[:_TIMELINES]):
        rows = tally.rows[tally.rows["file"] == file]
        known = events is not None and rows["name"].iloc[0] not in tally.shared_names
        own = events[events["file"] == file] if events is not None and known else None
        lanes = tally.labels.shape[1] > 0 or own is not None
        heights = [timeline_height(rows, known)] * lanes + [2.1] * ("level" in rows)
        caption = f"{file}." + (
            " Each lane is filled to its label’s probability; where windows share a column, the pale fill is their highest."
            * (index == 0 and tally.labels.shape[1] > 0)
        )
        axes = section.axes(
            caption, height=sum(heights), nrows=len(heights), height_ratios=heights, squeeze=False
        )[:, 0]
        if lanes:
            plot_timeline(rows, events=own, ax=axes[0])
        if "level" in rows:
            plot_level_trend(rows, ax=axes[-1])
        for ax in axes[:-1]:
            ax.set_xlabel("")


def _events(section: Section, events: pd.DataFrame) -> None:
    measure = "Peak novelty" if (events["label"] == UNFAMILIAR).all() else "Peak probability"
    many = len(events) > 2 * _ROWS
    events = events.sort_values("peak", ascending=False, kind="stable") if many else events
    table = events[["file", "label", "start_s", "raised_s", "end_s", "peak"]]
    section.table(
        table.set_axis(["Recording", "Event", "From", "Alarm at", "To", measure], axis=1),
        "Times are from the start of the recording." + " The strongest come first." * many,
        formats={
            **dict.fromkeys(["From", "Alarm at", "To"], clock),
            "Peak novelty": number,
            "Peak probability": share,
        },
        max_rows=2 * _ROWS,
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
    answers = [*map(quoted, model.labels), *["a level"] * model.has_levels]
    return (
        f"The method is {model.method}, on windows of {duration(model.window_s)} from {channels} at "
        f"{model.rate_hz:,g} Hz. It gives {listed(answers, 12)}, and was trained on "
        f"{counted(trained_on['file'].nunique(), 'recording')} in {counted(trained_on['group'].nunique(), 'group')}."
    )
