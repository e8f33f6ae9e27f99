"""One trend across all recordings against the clock, with a historian's tag over it, and the periods of each state."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from millwatch.errors import MillwatchError
from millwatch.model.readings import TRUSTED
from millwatch.model.training.historian.archive import no_overlap
from millwatch.model.training.historian.clocks import Alignment, Search, ahead
from millwatch.model.training.historian.lag import Moments
from millwatch.model.training.historian.notes import JoinNotes
from millwatch.model.training.historian.records import Records
from millwatch.recordings.clock.spans import span_text
from millwatch.recordings.historian.tag import Tag
from millwatch.report.course import Course
from millwatch.report.page import Format, Section
from millwatch.report.style import INK, plain, prepared, titled
from millwatch.report.time_axis import label_clock
from millwatch.report.timeline import plot_level_trend, plot_timeline, timeline_height
from millwatch.wording import difference, duration, number, time_unit

_POINTS = 800
_MOST_PERIODS = 300
_LEAST_FOR_A_LAG = 12


@dataclass(frozen=True)
class Overlay:
    """A historian's tag, beside the rows of a course."""

    tag: Tag
    lag_s: float
    is_level: bool
    """Whether the tag is the quantity that the model gives, so that the two share an axis."""
    errors: NDArray[np.float64]
    """If it is, each trusted level minus the tag's value."""
    shift: str
    """A warning if the two clocks seem to differ, and otherwise empty."""
    remarks: tuple[str, ...]
    """Which corrections from training were applied to the tag, and which were not."""

    @classmethod
    def of(cls, course: Course, records: Records, notes: JoinNotes, name: str, unit: str) -> Self:
        series, rows = notes.corrected(records).series, course.rows
        remarks = [f"As in training, the tag is taken as {notes.correction}."] * (
            series is not records.series
        )
        assert series is not None
        if not course.is_timed:
            raise MillwatchError(
                "A tag can be drawn only over recordings that all have a start time. "
                "Put the date and time in their names, or leave out --historian."
            )
        if rows["offset_s"].notna().all() != bool(series.states_zone or records.zone):
            raise MillwatchError(
                f"Of the recordings and {series.source}, only one states its zone. Give the other's with --timezone."
            )
        middles_s, lag_s = ((rows["at_s"] + rows["to_s"]) / 2).to_numpy(), records.lag_s or 0.0
        walls_s = middles_s + rows["offset_s"].fillna(0).to_numpy()
        order = series.date_order(walls_s)
        tag = series.tag(order, records.zone, records.longest_gap_s)
        if tag.range_s[0] - lag_s > middles_s[-1] or tag.range_s[1] - lag_s < middles_s[0]:
            raise no_overlap(walls_s, series.walls(order), records)
        levels = (
            rows["level"].where(rows["status"].isin(TRUSTED)).to_numpy() if "level" in rows else np.empty(0)
        )
        known = np.flatnonzero(~np.isnan(levels))
        errors = levels[known] - tag.at(middles_s[known] + lag_s)
        if notes.clock_options and not records.clock_options and records.lag_s is None:
            # A clock may have been set since training, so its lag is kept only while it still fits better.
            as_trained = levels[known] - tag.at(middles_s[known] + (notes.lag_s or 0.0))
            both = ~np.isnan(errors + as_trained)
            if notes.lag_s and both.sum() >= _LEAST_FOR_A_LAG and as_trained[both].std() < errors[both].std():
                lag_s, errors = notes.lag_s, as_trained
                remarks.append(f"The historian’s clock is taken to be {ahead(lag_s)}, as it was in training.")
            else:
                remarks.append(
                    f"Training aligned the clocks with {notes.clock_options}, which is not applied here. If they "
                    "still differ, give that again."
                )
        errors = errors[~np.isnan(errors)]
        is_near = len(errors) > 0 and bool(np.median(np.abs(errors)) < np.ptp(levels[known]))
        is_alike = tag.unit == unit if tag.unit and unit else is_near
        is_level = len(known) > 0 and not tag.states and (is_alike or tag.name.casefold() == name.casefold())
        shift = ""
        if is_level and (moments := Moments.of(walls_s, levels[:, None], known)):
            search = Search.of([Alignment(middles_s, records.zone, lag_s)], moments, lambda _: tag)
            if (found_s := search.alignment(*search.best).lag_s) != lag_s and search.is_clear:
                shift = (
                    f"The level follows {tag.name} far better with the historian’s clock {ahead(found_s)}. Check "
                    f"--timezone, or give --lag {span_text(found_s, '')}."
                )
        return cls(tag, lag_s, is_level, errors if is_level else errors[:0], shift, tuple(remarks))

    def comparison(self, unit: str) -> str | None:
        if not len(self.errors):
            return None
        bias, error = float(self.errors.mean()), float(np.abs(self.errors).mean())
        side = f", and lay {difference(abs(bias), unit)} {'over' if bias > 0 else 'under'} it in the mean"
        return (
            f"The level differed from {self.tag.name} by {difference(error, unit)} on average"
            f"{side * (abs(bias) > error / 4)}. That is a fair test only on days that the model was not trained on."
        )


def add_trend(
    section: Section,
    course: Course,
    events: pd.DataFrame | None,
    overlay: Overlay | None,
    name: str,
    unit: str,
) -> None:
    """Draw the trend of all the rows. `events` are those that `Course.placed` returns."""
    rows = course.rows
    first_s, last_s = rows["at_s"].min(), rows["until_s"].max()
    is_trusted = rows["status"].isin(TRUSTED)
    answers = [column for column in rows if column.startswith(("p_", "level"))]
    drawn = rows[answers].where(is_trusted).assign(file="", status=rows["status"], start_s=rows["at_s"])
    drawn["end_s"] = np.fmax(
        rows["until_s"], np.fmin(rows["at_s"] + 2 * (last_s - first_s) / _POINTS, last_s)
    )
    has_lanes, has_level = any(x.startswith("p_") for x in rows) or events is not None, "level" in rows
    has_panel = overlay is not None and not overlay.is_level
    heights = (
        [2.8] * has_level + [1.5] * has_panel + [timeline_height(rows, events is not None) - 0.3] * has_lanes
    )
    caption = (
        f"Times are in {course.zone}. Only trusted windows are drawn, and gaps in the recordings stay empty."
    )
    caption += " Each lane is filled to its label’s probability." * has_lanes
    axes = section.axes(
        caption, height=sum(heights) + 0.5, nrows=len(heights), height_ratios=heights, squeeze=False
    )[:, 0]
    unit_s = time_unit(last_s - first_s)[1]
    times_s = np.linspace(first_s, last_s, _POINTS)
    values = overlay.tag.at(times_s + overlay.lag_s) if overlay else times_s[:0]
    if has_level:
        over = (
            {"historian" if overlay.tag.name == name else overlay.tag.name: (times_s, values)}
            if overlay and overlay.is_level
            else None
        )
        plot_level_trend(drawn, name=name, unit=unit, lines=over, ax=axes[0])
    if overlay and has_panel:
        ax, tag = prepared(axes[int(has_level)]), overlay.tag
        ax.plot(
            times_s / unit_s,
            values,
            color=INK,
            linewidth=1,
            drawstyle="steps-post" if tag.is_held else "default",
        )
        ax.set_title(titled(plain(tag.name, 60), tag.unit), loc="left", fontsize="small")
        if tag.states:
            ax.set_yticks(range(len(tag.states)), [plain(state, 24) for state in tag.states])
    if has_lanes:
        plot_timeline(drawn, events=events, ax=axes[-1])
    for ax in axes:
        label_clock(ax, first_s, last_s, unit_s, course.offsets_at)
        ax.tick_params(labelbottom=ax is axes[-1])


def add_periods(section: Section, course: Course, periods: pd.DataFrame, level_title: str) -> None:
    """Add tables of the periods that `Course.periods` returns."""
    periods = periods.assign(length_s=periods["until_s"] - periods["at_s"])
    totals = (
        periods.groupby("state")["length_s"].agg(["size", "sum", "max"]).sort_values("sum", ascending=False)
    )
    section.table(
        totals.set_axis(["Periods", "In all", "The longest"], axis=1).rename_axis("State"),
        formats={"In all": span_text, "The longest": span_text},
    )
    caption = f"A period has the state that most windows had in each {duration(course.period_s)} of it."
    heard_s, covered_s = course.rows["seconds"].sum(), periods["length_s"].sum()
    if heard_s < 0.9 * covered_s:
        caption = (
            f"Only {span_text(heard_s)} of this time was recorded. Each recording stands for the time until the next, "
            "so a period may really have been shorter or longer by that step, and a short one may have been missed."
        )
    if len(periods) > _MOST_PERIODS:
        caption += f" These are the {_MOST_PERIODS} longest of {len(periods):,}."
        periods = periods.nlargest(_MOST_PERIODS, "length_s").sort_index()
    names = {"state": "State", "at_s": "From", "until_s": "To", "length_s": "Length"}
    names |= {"level": f"Mean {level_title}"} if periods["level"].notna().any() else {}
    formats: dict[str, Format] = dict.fromkeys(
        ["From", "To"], lambda time_s: course.said(time_s, exactly=False)
    )
    formats |= {"Length": span_text, f"Mean {level_title}": number}
    section.table(
        periods[list(names)].rename(columns=names), caption, formats=formats, max_rows=_MOST_PERIODS
    )
