"""The dates and times in the names of files and folders."""

import os
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path

from millwatch.recordings.clock.dates import ORDERS, Stamp, dates_in, resolve_dates, stamp_of

_DATE = (
    r"(?P<date>\d{4}(?P<a>[-_./ ])\d\d?(?P=a)\d\d?|\d\d?(?P<b>[-_. ])\d\d?(?P=b)(?:\d{4}|\d\d)|\d{4}[-_/]\d\d/\d\d"
    r"|\d{4}年\d\d?月\d\d?日|(?:\d{4}|\d\d?)[-_. ]?[a-zäé]{3,9}[-_. ]?(?:\d{4}|\d\d)|[a-z]{3,9}[-_. ]\d\d?,?[-_. ]\d{4}"
    r"|\d{8}|\d{6}(?!\d))"
)
# After the time, a minus sign and four digits are more often a counter than an offset, unless the name is ISO 8601.
_TIME = (
    r"(?P<hour>\d\d|\d(?=\D))(?P<mark>[-_.:h/时\uf03a：]?)(?P<minute>\d\d)"
    r"(?:(?:(?P=mark)|m|分|(?<=/\d\d)[-_.]?)(?P<second>\d\d)(?:(?:[.,]|(?=\d{3}(?!\d)))(?P<fraction>\d{1,9}))?)?[ms分秒]?"
    r"(?:[-_ ]?(?P<half>[ap]m))?"
    r"(?:[-_ ]?(?P<zone>(?:utc|gmt)(?:[-+]\d\d?(?::?\d\d)?(?!\d))?|(?<=\d)z|\+\d\d(?:[-:_]?\d\d)?|-\d\d:\d\d)"
    r"|(?P<minus>-(?:0\d|1[0-2])[03]0))?(?![a-z\d])"
)
_DATE_AND_TIME = re.compile(
    rf"(?<!\d)(?={_DATE}(?P<join>[-_. ,]{{0,3}}|[-_ ]?t| at |(?<!/\d)/){_TIME})", re.I
)
_DATE_ALONE = re.compile(rf"(?<!\d)(?={_DATE}(?!\d))", re.I)
_TIME_ALONE = re.compile(rf"(?<!\d)(?={_TIME})", re.I)
_UNIX_TIME = re.compile(r"(?<![a-z\d])(1[4-9]\d{8})(?:\.?(\d{3}|\d{6}|\d{9}))?(?![a-z\d])", re.I)
_UTC = re.compile(r"(?<![a-z])(?:utc|gmt)(?![a-z]|[-+]\d\d?(?!\d))", re.I)
_FOLDERS = 4


@dataclass(frozen=True)
class _Named:
    stamp: Stamp = field(default_factory=dict)
    counter: int | None = None
    """What the digits of the time would be as a counter, where they may be one, as in `2026-10-24_0007`."""


def times_in_names(
    paths: Sequence[Path], order: str | None = None
) -> tuple[list[datetime | None], str | None]:
    """Return the time in the name of each file and its folders, and a question for the user if the dates are
    ambiguous.

    The names are read together: if one of them can only have the day first, all of them have.

    >>> names = "mill_20241024T031500Z.wav", "2024/10/24/03-15.wav", "2024-10-24/run 7.wav"
    >>> [str(each) for each in times_in_names(list(map(Path, names)))[0]]
    ['2024-10-24 03:15:00+00:00', '2024-10-24 03:15:00', 'None']
    """
    found = list(map(_read, paths))
    doubtful = [each for each in found if each.counter is not None]
    # The digits are counters if their last two ever exceed 59, or if they all stay below 0100.
    are_counters = not all(each.stamp for each in doubtful) or all(
        (each.counter or 0) < 100 for each in doubtful
    )
    stamps = [{} if are_counters and each.counter is not None else each.stamp for each in found]
    times, question = resolve_dates(stamps, order)
    if question:
        unsettled = next(
            path for path, stamp, at in zip(paths, stamps, times, strict=True) if stamp and not at
        )
        question = f"{unsettled}: {question}"
    return times, question


def begins_with_date(folders: str) -> bool:
    """Whether a relative path begins with a folder, or with nested folders, whose name is only a date.

    >>> [begins_with_date(x) for x in ("2021-10-24/shell", "2021/10/24", "full/2021-10-24", "2021-10-24 full")]
    [True, True, False, False]
    """
    match = re.match(rf"{_DATE}(?:/|$)", folders, re.I)
    return bool(match and dates_in(match["date"]))


def _read(path: Path) -> _Named:
    folder, name = os.path.split(path)
    stem = re.sub(r"\.[a-z]\w*$", "", name, flags=re.I)
    folders = _last_folders(folder if path.is_absolute() else os.path.abspath(folder))  # noqa: PTH100
    named = _in_name(stem) or _with_folders(folders, stem) or _Named()
    if named.stamp and _UTC.search(stem):
        return _Named(
            {k: at.replace(tzinfo=at.tzinfo or UTC) for k, at in named.stamp.items()}, named.counter
        )
    return named


@lru_cache(maxsize=64)
def _last_folders(folder: str) -> str:
    return "/".join(Path(folder).parts[-_FOLDERS:])


def _in_name(text: str) -> _Named | None:
    """Find the first date with a time. A four-digit year is preferred, since two digits may be a sensor's number."""
    matches = [match for match in _DATE_AND_TIME.finditer(text) if dates_in(match["date"])]
    matches.sort(key=lambda match: not re.search(r"(?<!\d)(?:\d{4}|\d{8})(?!\d)", match["date"]))
    for match in matches:
        is_iso = match["join"].lower() == "t"
        parts = match.groupdict() | ({"zone": match["minus"]} if is_iso and match["minus"] else {})
        is_bare = not (is_iso or match["mark"] or match["second"] or match["zone"])
        if (stamp := stamp_of(match["date"], parts)) or is_bare:
            return _Named(stamp, int(match["hour"] + match["minute"]) if is_bare else None)
    if (unix := _UNIX_TIME.search(text)) and int(unix[1]) < time.time() + 86_400:
        return _Named(dict.fromkeys(ORDERS, datetime.fromtimestamp(float(f"{unix[1]}.{unix[2] or 0}"), UTC)))
    return None


def _with_folders(folders: str, stem: str) -> _Named | None:
    """Find a time that is split between folders and name, as in `2026/10/24/03/15.wav` or `2026-10-24/031500.wav`."""
    if not (day := _last_date(folders)):
        return None
    date_text, rest = day
    if hour := re.fullmatch(r"[-_/T ](\d\d)", rest):
        minutes = re.search(r"(?<!\d)(\d\d)(?:[-_.]?(\d\d))?$", stem)
        if minutes and not re.search(rf"(?<!\d){hour[1]}[-_.:h]?\d\d", stem):
            return _Named(stamp_of(date_text, {"hour": hour[1], "minute": minutes[1], "second": minutes[2]}))
    matches = [match for match in _TIME_ALONE.finditer(stem) if len(match["hour"]) == 2]
    if not matches:
        return None
    # In `mill_01_03-15-00` the time is the match that has seconds and ends last.
    match = max(matches, key=lambda each: (bool(each["second"]), each.end("second"), each.end("minute")))
    if match["mark"] == "_" and not match["second"]:
        return None
    digits = match["hour"] + match["minute"] + (match["second"] or "")
    return _Named(
        stamp_of(date_text, match.groupdict()), None if match["mark"] or match["zone"] else int(digits)
    )


@lru_cache(maxsize=64)
def _last_date(folders: str) -> tuple[str, str] | None:
    """The date of the nearest folder that has one, and the text after it."""
    matches = [match for match in _DATE_ALONE.finditer(folders) if dates_in(match["date"])]
    match = max(matches, key=lambda each: each.end("date"), default=None)
    return match and (match["date"], folders[match.end("date") :])
