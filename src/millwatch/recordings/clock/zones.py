"""Time zones, and times as numbers.

An instant is seconds since 1970 in UTC. A wall time is what a clock showed, counted in the same way as if it were UTC.
"""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from difflib import get_close_matches
from typing import TypeAlias
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
from numpy.typing import NDArray

from millwatch.errors import MillwatchError

Zone: TypeAlias = str | tzinfo | None
Seconds: TypeAlias = NDArray[np.float64]

DAY_S = 86_400
# Every zone's offset, and every change of it, falls on a quarter of an hour.
_QUARTER_S = 900
_EPOCH = datetime(1970, 1, 1)
_OFFSET = re.compile(r"(?:utc|gmt|z)? ?(?:([-+−])(\d\d?)(?:[:_-]?([0-5]\d))?)?", re.I)


def fixed_zone(text: str) -> tzinfo | None:
    """The zone that `Z`, `UTC`, `+02:00` or `UTC-5` states, if the text is one of those."""
    match = _OFFSET.fullmatch(text.strip())
    if not match or not match[0] or int(match[2] or 0) > 14:
        return None
    offset = timedelta(hours=int(match[2] or 0), minutes=int(match[3] or 0))
    return timezone(offset if match[1] == "+" else -offset) if offset else UTC


def find_zone(zone: Zone) -> tzinfo | None:
    """Find a time zone by its name, in any letter case, or by its offset from UTC.

    >>> str(find_zone("europe/berlin")), str(find_zone("UTC+5:30"))
    ('Europe/Berlin', 'UTC+05:30')
    """
    if zone is None or isinstance(zone, tzinfo):
        return zone
    name = str(zone).strip().replace(" ", "_")
    if fixed := fixed_zone(str(zone)):
        return fixed
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        known = {each.casefold(): each for each in available_timezones()}
    if name.casefold() in known:
        return ZoneInfo(known[name.casefold()])
    known |= {each.rpartition("/")[2]: full for each, full in known.items()}
    near = [known[each] for each in get_close_matches(name[:60].casefold(), known, 1, 0.8)]
    example = (
        f"Did you mean {near[0]}?"
        if near
        else "Give a name such as Europe/Berlin or UTC, or an offset such as +02:00."
    )
    raise MillwatchError(f"There is no time zone {zone!r}. {example}")


def seconds_of(time: datetime) -> tuple[float, float]:
    """Return the instant and its offset from UTC, in seconds. If the zone is unknown, return the wall time and NaN."""
    wall_s, offset = (time.replace(tzinfo=None) - _EPOCH).total_seconds(), time.utcoffset()
    return (wall_s, np.nan) if offset is None else (wall_s - offset.total_seconds(), offset.total_seconds())


def time_of(seconds: float, offset_s: float = np.nan) -> datetime:
    """The inverse of `seconds_of`."""
    if np.isnan(offset_s):
        return _EPOCH + timedelta(seconds=seconds)
    return (_EPOCH + timedelta(seconds=seconds + offset_s)).replace(
        tzinfo=timezone(timedelta(seconds=offset_s))
    )


def offsets_at(instants_s: Seconds, zone: tzinfo) -> Seconds:
    """How far the zone's clocks were ahead of UTC at each instant."""
    quarters, index = np.unique(instants_s // _QUARTER_S, return_inverse=True)
    times = (time_of(quarter * _QUARTER_S, 0).astimezone(zone) for quarter in quarters.tolist())
    return np.array([seconds_of(time)[1] for time in times])[index]


def instants_of(walls_s: Seconds, zone: tzinfo) -> tuple[Seconds, Seconds]:
    """The first and the second time that the zone's clocks showed each wall time.

    The two are equal, except in the hour that repeats in autumn. In the hour that is skipped in spring, the first is
    the later.
    """
    quarters, index = np.unique(walls_s // _QUARTER_S, return_inverse=True)
    times = [time_of(quarter * _QUARTER_S).replace(tzinfo=zone) for quarter in quarters.tolist()]
    first, second = (np.array([seconds_of(time.replace(fold=fold))[1] for time in times]) for fold in (0, 1))
    return walls_s - first[index], walls_s - second[index]


def iso_times(seconds: Seconds, offsets_s: Seconds, *, whole: bool = False) -> NDArray[np.object_]:
    """Times in ISO 8601, all to the millisecond or all to the second, so that any program reads them as one format.

    >>> iso_times(np.array([0.25, 0, np.nan]), np.array([7200, np.nan, np.nan])).tolist()
    ['1970-01-01T02:00:00.250+02:00', '1970-01-01T00:00:00.000', None]
    """
    texts = np.empty(len(seconds), object)
    if (known := ~np.isnan(seconds)).any():
        walls = np.round(1000 * (seconds + np.nan_to_num(offsets_s))[known]).astype("datetime64[ms]")
        offsets, index = np.unique(offsets_s[known], return_inverse=True)
        suffixes = np.array([time_of(0, offset).isoformat()[19:] for offset in offsets.tolist()], object)
        texts[known] = np.datetime_as_string(walls, "s" if whole else "ms").astype(object) + suffixes[index]
    return texts
