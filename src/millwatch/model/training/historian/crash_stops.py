"""Crash stops: the mill is halted under load and its charge is measured, which gives one true level."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from millwatch.errors import MillwatchError
from millwatch.model.training.historian.correction import TagCorrection
from millwatch.recordings.clock.zones import Seconds
from millwatch.recordings.columns.vocabulary import words
from millwatch.recordings.historian.export import Export, Series
from millwatch.recordings.historian.tag import Tag
from millwatch.wording import amount, counted, listed

log = logging.getLogger("millwatch")

Array = NDArray[np.float64]

BEFORE_S = 60.0
"""A measured level applies to the running in this time before its stop."""
AROUND_S = 900.0
"""The recordings this near a stop show when the mill halted."""
# A time that was noted by hand is often a few minutes after the mill halted.
_NOTED_WITHIN_S = 300.0
# For a slope, the tag must have differed by this share of its range from one stop to another.
_LEAST_SPREAD = 0.2


def read_crash_stops(source: Any, date_order: str | None) -> Series:
    """Read a table of times and levels. The levels are in the column named `level` or the like, or else in the only
    column of numbers.
    """
    export = Export.read(source, date_order)
    named = [tag for tag in export.tags if words(tag) in ("level", "fill", "level pct", "fill pct", "charge")]
    if len(export.tags) > 1 and not named:
        named = [tag for tag in export.tags if _holds_numbers(export, tag)]
        if len(named) == 1:
            log.info(f"{export.name}: the measured levels are taken from the column {named[0]}.")
    if len(export.tags) > 1 and len(named) != 1:
        raise MillwatchError(
            f"{export.name}: it has the columns {listed(export.tags, 8)}. Name the column of measured levels "
            "'level'."
        )
    series = export.series(named[0] if named else None)
    if series.values.states or series.values.words:
        found = listed(series.values.states or series.values.words)
        raise MillwatchError(f"{export.name}: each crash stop needs a number for its level, not {found}.")
    return series


def _holds_numbers(export: Export, tag: str) -> bool:
    try:
        return not export.series(tag).values.states
    except MillwatchError:  # A column of remarks may be empty, or hold any text.
        return False


def nearest_stop(times_s: Seconds, stops: Tag) -> NDArray[np.intp]:
    """The index of the stop within `AROUND_S` of each time, or -1."""
    middles_s = (stops.times_s[1:] + stops.times_s[:-1]) / 2
    nearest = np.searchsorted(middles_s, times_s)
    return np.where(np.abs(times_s - stops.times_s[nearest]) <= AROUND_S, nearest, -1)


def levels_before(stops: Tag, times_s: Seconds, is_running: NDArray[np.bool_]) -> Array:
    """Give each stop's level to the windows in the last minute of running before it. All other windows get NaN."""
    levels, nearest, unheard = np.full(len(times_s), np.nan), nearest_stop(times_s, stops), 0
    for index, (stop_s, level) in enumerate(zip(stops.times_s, stops.values, strict=True)):
        before = (nearest == index) & is_running & (stop_s - _NOTED_WITHIN_S <= times_s) & (times_s <= stop_s)
        if before.any():
            levels[before & (times_s > times_s[before].max() - BEFORE_S)] = level
        after = (nearest == index) & (times_s > stop_s + _NOTED_WITHIN_S)
        unheard += bool(after.any() and is_running[nearest == index].all())
    if np.isnan(levels).all():
        raise MillwatchError(
            "No recording has the mill running in the 5 minutes before a crash stop. Record the whole minute before "
            "each stop, or check that the table and the recordings use the same clock."
        )
    if n_missed := len(stops.values) - len(np.unique(nearest[~np.isnan(levels)])):
        log.warning(f"The mill was not recorded running just before {counted(n_missed, 'crash stop')}.")
    if unheard:
        log.warning(
            f"At {counted(unheard, 'crash stop')}, the recordings go on and the mill is not heard to stop. Check "
            "that the table and the recordings use the same clock, or give --lag."
        )
    return levels


def anchored(tag: Tag, stops: Tag) -> tuple[Tag, TagCorrection]:
    """Correct the tag so that it agrees with the crash stops, and tell the user how."""
    read = tag.at(stops.times_s - BEFORE_S / 2)
    is_known = ~np.isnan(read)
    read, true = read[is_known], stops.values[is_known]
    if not len(read):
        raise MillwatchError(
            f"{tag.name} has no value in the minute before any crash stop. Export those times too."
        )
    low, high = np.nanquantile(tag.values, [0.01, 0.99])
    is_alike = tag.unit == stops.unit if tag.unit and stops.unit else 0.5 < np.mean(read) / np.mean(true) < 2
    has_spread = np.ptp(read) >= _LEAST_SPREAD * (high - low) > 0
    if not (is_alike or has_spread):
        raise MillwatchError(
            f"{tag.name} read {amount(read[0], tag.unit)} at a crash stop that found {amount(true[0], stops.unit)}, "
            "so it has another scale. Converting it takes two crash stops at clearly different levels."
        )
    slope, offset = 1.0, float(np.mean(true - read))
    if has_spread:
        line = np.polyfit(read, true, 1)
        # Two points always lie on a line, so it takes three stops to show that a tag's scale is wrong as well.
        least_misfit = max(3 * np.std(true - np.polyval(line, read)), 0.05 * (high - low))
        if not is_alike or (len(read) > 2 and np.std(true - read) > least_misfit):
            slope, offset = line
    name, unit = (tag.name, tag.unit or stops.unit) if is_alike else (stops.name, stops.unit)
    correction = TagCorrection(tag.name, float(slope), float(offset), name, unit)
    text = f"By {counted(len(read), 'crash stop')}, the level is {correction}."
    if len(read) > 1 + (slope != 1):
        text += f" They differ from that by up to {amount(np.abs(slope * read + offset - true).max(), unit)}."
    if not is_known.all():
        text += f" At {(~is_known).sum():,} more, the tag has no value."
    log.info(text)
    return replace(tag, name=name, unit=unit, values=slope * tag.values + offset), correction
