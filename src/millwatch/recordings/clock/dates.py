"""Dates and times as people and programs write them, and the question of whether the day or the month comes first."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from functools import lru_cache
from typing import TypeAlias

import numpy as np

from millwatch.errors import MillwatchError
from millwatch.recordings.clock.zones import DAY_S, Seconds, fixed_zone, seconds_of, time_of

ORDERS = ("dmy", "mdy", "ymd")

Stamp: TypeAlias = Mapping[str, datetime]
"""The meaning of a text under each order of day, month and year that fits it. An ISO date has one meaning under all."""

EXCEL_DAYS = 25_569
"""Excel's number for 1 January 1970."""
EXCEL_NUMBER = r"[3-6]\d{4}(?:[.,]\d+)?"
"""Excel's numbers for times from 1982 to 2091."""

STAMP = (
    r"(?i)^(?P<date>.*?\d日?)(?:[T_]|[\s,;:-]+)(?P<half_first>上午|下午)? ?"
    r"(?P<hour>\d\d?)[:.h](?P<minute>[0-5]\d)(?:[:.](?P<second>[0-5]\d)(?:[.,:](?P<fraction>\d+))?)?"
    r"\s*(?P<half>[ap]\.?\s?m\.?)?\s*(?P<zone>z|(?:utc|gmt)?\s?[-+]\d\d?(?::?\d\d)?|utc|gmt)?(?: [a-z]{1,4}t)?$"
)
"""A date and a time of day in a cell. Python and Polars read the pattern alike."""

_MONTH_NAMES = (
    "jan ene gen|feb fev|mar mrz|apr avr abr|may mai mag mei maj|jun juin giu|jul juil lug|aug aou ago|sep set|"
    "oct okt out ott|nov|dec dez dic des"
)
_MONTHS = {name: n for n, names in enumerate(_MONTH_NAMES.split("|"), 1) for name in names.split()}
_FIRST_YEAR = 1980


def check_order(order: str | None) -> str | None:
    if order is not None and str(order).lower() not in ORDERS:
        raise MillwatchError(f"The order of dates must be dmy, mdy or ymd, not {order!r}.")
    return order and order.lower()


@lru_cache(maxsize=4096)
def dates_in(text: str) -> Mapping[str, date]:
    """Return the date that a text means under each order of day, month and year that fits it.

    >>> {order: str(day) for order, day in dates_in("5/6/2024").items()}
    {'dmy': '2024-06-05', 'mdy': '2024-05-06'}
    >>> {str(day) for text in ("24-Oct-21", "Sunday, October 24, 2021", "20211024") for day in dates_in(text).values()}
    {'2021-10-24'}
    """
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text[:60].casefold()))
    numbers = re.findall("[0-9]+", plain)
    months = [
        n for word in re.findall("[a-z]{3,}", plain) if (n := _MONTHS.get(word[:4]) or _MONTHS.get(word[:3]))
    ]
    if months and len(numbers) == 2:
        day, year = numbers[::-1] if len(numbers[0]) == 4 else numbers
        return dict.fromkeys(ORDERS, found) if (found := _date(year, str(months[-1]), day)) else {}
    if len(numbers) == 1 and len(digits := numbers[0]) in (6, 8):
        year_first = [digits[:-4], digits[-4:-2], digits[-2:]]
        numbers = (
            year_first if len(digits) == 6 or _date(*year_first) else [digits[:2], digits[2:4], digits[4:]]
        )
    if months or len(numbers) != 3:
        return {}
    if len(numbers[0]) == 4:
        return dict.fromkeys(ORDERS, found) if (found := _date(*numbers)) else {}
    readings = {order: _date(*(numbers[order.index(part)] for part in "ymd")) for order in ORDERS}
    possible = {order: day for order, day in readings.items() if day}
    # A reading with a year in the future is dropped, unless all the readings have one.
    return {order: day for order, day in possible.items() if day.year <= date.today().year} or possible


def _date(year: str, month: str, day: str) -> date | None:
    if len(year) in (2, 4) and len(month) <= 2 and len(day) <= 2:
        with suppress(ValueError):
            found = date(int(year) + 2000 * (len(year) == 2), int(month), int(day))
            return found if _FIRST_YEAR <= found.year < 2100 else None
    return None


def stamp_of(date_text: str, parts: Mapping[str, str | None]) -> Stamp:
    """A date with a time of day, whose `parts` are named as in `STAMP`."""
    hour, minute, second = (int(parts.get(name) or 0) for name in ("hour", "minute", "second"))
    if half := parts.get("half") or parts.get("half_first"):
        hour = hour % 12 + 12 * (half[0] in "pP下")
    if 3600 * hour + 60 * minute + second > DAY_S or max(minute, second) > 59:
        return {}
    since = timedelta(hours=hour, minutes=minute, seconds=second + float(f"0.{parts.get('fraction') or 0}"))
    zone = fixed_zone(parts.get("zone") or "")
    return {order: datetime.combine(day, time(), zone) + since for order, day in dates_in(date_text).items()}


def stamp_in_cell(text: str) -> Stamp:
    """Read a cell that holds a date with a time of day, or Excel's number for one. Any other cell gives an empty
    result.
    """
    text = " ".join(text[:100].split())
    if match := re.match(STAMP, text):
        return stamp_of(match["date"], match.groupdict())
    if re.fullmatch(EXCEL_NUMBER, text):
        seconds = round((float(text.replace(",", ".")) - EXCEL_DAYS) * DAY_S, 2)
        return dict.fromkeys(ORDERS, time_of(seconds))
    return {}


def is_time_of_day(text: str) -> bool:
    return ":" in text and not stamp_in_cell(text) and bool(stamp_in_cell(f"2000-01-01 {text}"))


def likely_orders(walls_s: Mapping[str, Seconds]) -> list[str]:
    """Return the date orders that remain possible, given the wall times that each would mean. Orders that agree
    count once.

    A series that continues through midnight reveals the order, since the wrong one makes it jump by a month there.
    """
    distinct: dict[str, Seconds] = {}
    for order, times in walls_s.items():
        if not any(np.array_equal(times, other) for other in distinct.values()):
            distinct[order] = times
    if len(distinct) < 2:
        return list(distinct)
    n_midnights = {order: _midnights_passed(times) for order, times in distinct.items()}
    return [order for order, n in n_midnights.items() if n == max(n_midnights.values())]


def _midnights_passed(walls_s: Seconds) -> int:
    times = np.unique(walls_s)
    steps, is_new_day = np.diff(times), np.diff(times // DAY_S) > 0
    return int((steps[is_new_day] <= 2 * steps[~is_new_day].max(initial=0)).sum())


def resolve_dates(stamps: Sequence[Stamp], order: str | None) -> tuple[list[datetime | None], str | None]:
    """Resolve time stamps that all have one date order. Those that stay ambiguous are None, and come with a question
    for the user.
    """
    shared = [each for each in ORDERS if all(each in stamp for stamp in stamps if stamp)]
    if order and (order in shared or not shared):
        shared = [order]
    if any(len(set(stamp.values())) > 1 for stamp in stamps):
        shared = likely_orders(
            {each: np.array([seconds_of(x[each])[0] for x in stamps if each in x]) for each in shared}
        )
    times, question = [], None
    for stamp in stamps:
        meanings = sorted({stamp[each] for each in shared if each in stamp} or set(stamp.values()))
        times.append(meanings[0] if len(meanings) == 1 else None)
        if len(meanings) > 1 and not question:
            question = which_date({each: stamp[each] for each in shared or stamp if each in stamp})
    return times, question


def which_date(meanings: Mapping[str, date]) -> str:
    days = " or ".join(f"{day.day} {day:%B %Y} (--date-order {order})" for order, day in meanings.items())
    return f"is the date {days}?"
