"""The start of a recording, as the lines of a header or a file's attributes state it."""

import re
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime

from millwatch.recordings.clock.dates import Stamp, dates_in, stamp_in_cell
from millwatch.recordings.columns.vocabulary import words
from millwatch.recordings.table import CLOCK_DOUBT_S, Start

_WHEN = r"(?:date(?: ?(?:/|and|&)? ?time)?|times?(?: ?stamp)?|datum|(?:uhr)?zeit|heure)"
_RUN = r"(?:acq\w*|record\w*|meas\w*|mess|test|log\w*|session|run|wf)"
_OF_START = (
    rf"(?:start(?:ed|ing)?|beginn?)(?: ?{_WHEN}| at| on| of {_RUN})?|{_WHEN} (?:of )?start(?:ed)?|t ?0"
    r"|recorded(?: at| on)?|(?:开始|起始|采集|采样)(?:时间|日期)|開始時刻"
)
# A key stands alone, or follows a word for the measurement. So "End time" and "Calibration date" do not match.
KEY = re.compile(
    rf"""(?:^|(?<=[\t,;|"'{{])|(?<=\d\ ))[\s#%/*]*(?:{_RUN}\ ?)?"""
    rf"(?:(?P<start>{_OF_START})|(?P<trigger>trigger(?:ed)?(?: ?{_WHEN}| at)?|触发时间)|{_WHEN}|日期|时间|日時)"
    r"""(?:\ ?[(\[]?(?P<utc>utc|gmt)[)\]]?|\ ?[(\[][^)\]]{,30}[)\]])?[\s:：=,;|"']+(?=\w)""",
    re.I,
)
_DATE = (
    r"(?:[^\W\d]{3,9},? )?(?:\d{1,4}[-/.年](?:\d\d?|[^\W\d]{3,9})[-/.月]\d{1,4}日?|\d\d?\.? [^\W\d]{3,9}\.? \d{4}"
    r"|[^\W\d]{3,9}\.? \d\d?,? \d{4}|(?:19|20)\d{6})(?!\d)"
)
_TIME = r"\d\d?:\d\d(?::\d\d(?:[.,:]\d+)?)?(?: ?[ap]m)?(?: ?(?:z|(?:utc|gmt)? ?[-+]\d\d?(?::?\d\d)?|utc|gmt))?(?!\w)"
_VALUE = re.compile(
    rf"""(?P<date>{_DATE})?(?:[-T_\s,;"]*(?P<time>{_TIME}))?(?:(?<![\d:])(?P<unix>1\d{{9}})\.?(?P<fraction>\d*))?""",
    re.I,
)
_C_TIME = re.compile(r"\b([A-Z][a-z]{2}) +(\d\d?) (\d\d:\d\d:\d\d) (\d{4})\b")


def start_in_lines(lines: Iterable[str], place: str = "the header") -> Start | None:
    """Find the start time in the lines of a header.

    A key for the start has priority over one for the trigger, and that over a bare date. Among equals, the last is
    used.

    >>> start = start_in_lines(["Date,2024/03/01", "Time,08:00:00", "End time,09:00:00"])
    >>> str(start.time), start.source
    ('2024-03-01 08:00:00', "'Time' in the header")
    """
    date = (0, "")
    time = (0, "", "")
    for line in lines:
        line = _C_TIME.sub(r"\1 \2 \4 \3", line[:500].replace("_", " "))
        for key in KEY.finditer(line):
            value, rank = _VALUE.match(line, key.end()), 2 if key["start"] else int(bool(key["trigger"]))
            assert value
            day, clock = value["date"], value["time"] and value["time"] + "Z" * _needs_utc(key, value["time"])
            if value["unix"]:
                at = datetime.fromtimestamp(float(f"{value['unix']}.{value['fraction']}"), UTC)
                day, clock = at.isoformat().split("T")
            if day and dates_in(day) and rank >= date[0]:
                date = rank, day
            # Without a date, a start at zero is a place on the time axis.
            if clock and rank >= time[0] and (day or clock.strip("0:.,")):
                time = rank, clock, key[0].strip(" \t#%/*:：=,;|\"'")
    meanings = stamp_from(date[1], time[1])
    doubt_s = CLOCK_DOUBT_S if re.search(r":\d\d[.,:]\d", time[1][3:]) else 1.0
    return Start(meanings, f"'{time[2]}' in {place}", doubt_s) if meanings else None


def _needs_utc(key: re.Match[str], time: str) -> bool:
    return bool(key["utc"]) and not re.search(r"[-+z]|utc|gmt", time, re.I)


def start_in(facts: Mapping[str, object]) -> Start | None:
    """The start among named texts and numbers, such as attributes or a MATLAB file's scalars."""
    lines = (f"{words(name)}={value}" for name, value in facts.items())
    return start_in_lines(lines, "the file")


def stamp_from(date: str, time: str) -> Stamp:
    """Return the possible meanings of a date and a time of day. A date with dots always has the day first."""
    meanings = stamp_in_cell(f"{date} {time}") if date and time else {}
    return {"dmy": meanings["dmy"]} if "dmy" in meanings and re.search(r"\d\.\d", date) else meanings


def stamp_in(text: str) -> Stamp:
    """What the first date with a time of day in `text` may mean."""
    value = re.search(
        rf"(?<![\d:])({_DATE})[-T_\s,;]*({_TIME})", _C_TIME.sub(r"\1 \2 \4 \3", text[:500]), re.I
    )
    return stamp_from(*value.groups()) if value else {}
