"""An export's column of times, and how it is placed on one axis across the changes to and from summer time."""

from dataclasses import dataclass
from datetime import date, tzinfo
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from millwatch.errors import MillwatchError
from millwatch.recordings.clock.dates import (
    EXCEL_DAYS,
    EXCEL_NUMBER,
    ORDERS,
    STAMP,
    dates_in,
    likely_orders,
)
from millwatch.recordings.clock.zones import DAY_S, Seconds, fixed_zone, instants_of

UNIX_TIME = r"1\d{9}(?:\d{3}|\.\d+)?"

_MOST_DATES = 40_000
_MOST_UNREAD = 0.05
_HOUR_S, _YEAR_S = 3600, 360 * DAY_S


@dataclass(frozen=True)
class Stamps:
    """A time for each row, or NaN."""

    walls_s: dict[str, Seconds]
    """Under each order of day, month and year that remains possible."""
    offsets_s: Seconds | None
    """From UTC, if the export states them."""

    @classmethod
    def of(cls, texts: pl.Series, stated: tzinfo | None, order: str | None) -> Self:
        """`stated` is a zone that the column's header names, and `order` is the user's."""
        # A long export repeats each time for every tag.
        distinct = texts.drop_nulls().unique(maintain_order=True)
        rows = texts.replace_strict(distinct, pl.int_range(len(distinct), eager=True), default=len(distinct))
        walls, offsets = _read(distinct)
        if not walls:
            raise MillwatchError(
                "its dates have the day first in some rows, and the month first in others. Export them all as "
                "2026-10-24."
            )
        _check_read(distinct, next(iter(walls.values())))
        known = {each: times[~np.isnan(times)] for each, times in walls.items()}
        orders = [order] if order in walls else likely_orders(known)
        if stated:
            offsets = np.nan_to_num(offsets, nan=_offset_s(stated))
        has_offset = ~np.isnan(offsets[~np.isnan(walls[orders[0]])])
        if 0 < has_offset.mean() < 1:
            raise MillwatchError("some of its times state a zone and some do not. Export them all alike.")
        index = rows.to_numpy()
        return cls(
            {each: np.append(walls[each], np.nan)[index] for each in orders},
            np.append(offsets, np.nan)[index] if has_offset.any() else None,
        )

    def placed(self, rows: NDArray[np.intp], order: str, zone: tzinfo | None) -> tuple[Seconds, Seconds]:
        """Return the instants of one tag's `rows`, which are in order of time, and the instants at which its value
        becomes unknown.

        Without a zone, the instants are the wall times. A row that cannot be placed has NaN.
        """
        walls_s = self.walls(order)[rows]
        if self.offsets_s is not None:
            return walls_s - self.offsets_s[rows], np.empty(0)
        times_s, unsorted_s = _in_zone(walls_s, zone) if zone else (walls_s, np.empty(0))
        times_s, repeated_s = _without_repeats(times_s)
        return times_s, np.append(unsorted_s, repeated_s)

    def every_instant(self, order: str, zone: tzinfo | None) -> Seconds:
        """Each instant that a row may stand for."""
        times_s = self.walls(order) - (0 if self.offsets_s is None else self.offsets_s)
        times_s = times_s[~np.isnan(times_s)]
        return np.concatenate(instants_of(times_s, zone)) if zone and self.offsets_s is None else times_s

    def walls(self, order: str) -> Seconds:
        return self.walls_s.get(order, next(iter(self.walls_s.values())))


def _offset_s(zone: tzinfo | None) -> float:
    offset = zone.utcoffset(None) if zone else None
    return np.nan if offset is None else offset.total_seconds()


def _read(texts: pl.Series) -> tuple[dict[str, Seconds], Seconds]:
    """The wall times under each order that fits every date, and the offsets."""
    sample = texts.head(50)
    numbers = texts.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False).to_numpy()
    if 2 * sample.str.contains(f"^{UNIX_TIME}$").sum() > len(sample):
        seconds = np.where(numbers > 1e12, numbers / 1000, numbers)
        return {"ymd": np.where((seconds > 1e9) & (seconds < 2e9), seconds, np.nan)}, np.zeros(len(texts))
    parts = texts.str.replace_all(r"\s+", " ").str.extract_groups(STAMP).struct.unnest()
    hour, minute, second = (
        pl.col(name).cast(pl.Float64, strict=False) for name in ("hour", "minute", "second")
    )
    half = pl.coalesce("half", "half_first")
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * half.str.contains("^[pP下]"))
    fraction = ("0." + pl.col("fraction")).cast(pl.Float64, strict=False).fill_null(0)
    since_s = parts.select(3600 * hour + 60 * minute + second.fill_null(0) + fraction).to_series().to_numpy()
    is_number = texts.str.contains(f"^{EXCEL_NUMBER}$").to_numpy()
    if np.isnan(since_s).all() and not is_number.any():
        raise MillwatchError(
            f"its times, such as {texts[0]!r}, have no time of day. Write them as 2026-10-24 03:15:00."
        )
    days = parts["date"].zip_with(parts["date"].is_not_null(), texts).set(pl.Series(~np.isnan(numbers)), None)
    since_s = np.where(since_s > DAY_S, np.nan, np.nan_to_num(since_s))
    from_excel = np.where(is_number, np.round((numbers - EXCEL_DAYS) * DAY_S, 2), np.nan)
    walls = {order: np.fmax(days_s + since_s, from_excel) for order, days_s in _days(days).items()}
    zones = {text: _offset_s(fixed_zone(text)) for text in parts["zone"].drop_nulls().unique()}
    return walls, parts["zone"].replace_strict(zones, default=None, return_dtype=pl.Float64).to_numpy()


def _days(texts: pl.Series) -> dict[str, Seconds]:
    distinct = texts.drop_nulls().unique(maintain_order=True)
    if len(distinct) > _MOST_DATES:
        raise MillwatchError(
            f"its times, such as {texts.drop_nulls()[-1]!r}, are not written in a known way. Write them as "
            "2026-10-24 03:15:00."
        )
    dates = {text: found for text in distinct if (found := dates_in(text))}
    _check_one_spelling(list(dates))
    epoch = date(1970, 1, 1)
    return {
        order: texts.replace_strict(
            {text: (found[order] - epoch).total_seconds() for text, found in dates.items()},
            default=None,
            return_dtype=pl.Float64,
        ).to_numpy()
        for order in ORDERS
        if all(order in found for found in dates.values())
    }


def _check_one_spelling(texts: list[str]) -> None:
    """A spreadsheet that expects the other order swaps day and month up to the 12th, and leaves the rest as text."""
    converted = [text for text in texts if text[:4].isdecimal()]
    left = [text for text in texts if not text[:4].isdecimal() and len(dates_in(text)) < len(ORDERS)]
    if (
        converted
        and left
        and all(dates_in(text)["ymd"].day <= 12 for text in converted if "ymd" in dates_in(text))
    ):
        raise MillwatchError(
            f"its dates are written in two ways, as {converted[0]} and {left[0]}. A spreadsheet may have swapped "
            "the day and month of the first kind. Give the export as the historian wrote it."
        )


def _check_read(texts: pl.Series, walls_s: Seconds) -> None:
    """Refuse a column in which many times cannot be read. A few are allowed, for a footer or a repeated header."""
    unread = texts.filter(pl.Series(np.isnan(walls_s)) & texts.str.contains(r"\d"))
    if np.isnan(walls_s).all() or len(unread) > max(3, _MOST_UNREAD * len(texts)):
        example = unread[0] if len(unread) else texts[0]
        raise MillwatchError(
            f"{len(unread):,} of its times cannot be read, such as {example[:60]!r}. Write them as 2026-10-24 03:15:00."
        )


def _in_zone(walls_s: Seconds, zone: tzinfo) -> tuple[Seconds, Seconds]:
    """Convert wall times to instants, and also return the instants at which the value becomes unknown.

    In the hour that repeats in autumn, the times step back once, and the rows after that step are the second pass.
    With no such step or with several, as after sorting, the rows of that hour cannot be placed.
    """
    first, second = instants_of(walls_s, zone)
    instants, unknown = np.where(first == second, first, np.nan), []
    repeated = np.flatnonzero(first < second)
    for night in np.unique(walls_s[repeated] // DAY_S):
        rows = repeated[walls_s[repeated] // DAY_S == night]
        steps = np.diff(walls_s[rows])
        back = np.flatnonzero(steps < 0 if len(rows) > 2 else steps <= 0)
        if len(back) == 1:
            instants[rows] = np.where(np.arange(len(rows)) <= back[0], first[rows], second[rows])
        else:
            unknown += [first[rows].min(), second[rows].max()]
    return instants, np.array(unknown)


def _without_repeats(times_s: Seconds) -> tuple[Seconds, Seconds]:
    """Drop an hour that occurs twice. It is the end of summer time on a clock whose zone is unknown or wrong, so it
    cannot be placed.
    """
    known_s = times_s[~np.isnan(times_s)]
    again_s = known_s[1:][known_s[1:] <= np.maximum.accumulate(known_s)[:-1]]
    nights = np.split(again_s := np.sort(again_s), np.flatnonzero(np.diff(again_s) > DAY_S) + 1)
    times_s, unknown = times_s.copy(), []
    for night_s in nights:
        if (
            len(night_s) > 1
            and _HOUR_S / 4 <= np.ptp(night_s) <= _HOUR_S
            and len(nights) <= 1 + np.ptp(known_s) // _YEAR_S
        ):
            times_s[(night_s[0] <= times_s) & (times_s <= night_s[-1])] = np.nan
            unknown.append(night_s[0])
    return times_s, np.array(unknown)
