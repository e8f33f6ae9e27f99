"""Recognising a manifest's columns, and those that would be ignored by mistake."""

import logging
import re
from collections.abc import Callable, Iterable, Sequence
from difflib import SequenceMatcher
from itertools import islice

from millwatch.errors import MillwatchError
from millwatch.recordings.clock.dates import dates_in, is_time_of_day, stamp_in_cell
from millwatch.recordings.columns.vocabulary import words

MAX_COLUMNS = 200
"""How many of a row's cells are searched for a header's names."""

_SPELLINGS = {
    "file": "file|files|file ?name|file ?path|path",
    "label": "labels?",
    "level": "level(?: percent| pct)?",
    "group": "groups?",
    "start_s": "start (?:s|secs?|seconds)",
    "end_s": "end (?:s|secs?|seconds)",
    "rate_hz": "(?:sampl(?:e|ing) )?rate hz|sampl(?:e|ing) rate",
    "channels": "channels",
    "label_track": "label ?track",
}
_FIELD = re.compile("|".join(f"(?P<{field}>{names})" for field, names in _SPELLINGS.items()))
_LEVEL_IN = re.compile(r"level ?[(\[]([^()\[\]]{1,20})[)\]]", re.I)

# For each column, other names that users give it, and a pattern for the cells that confirm it. A `start` that holds
# dates is not taken for `start_s`.
_TIME_UNIT = r"(?: ?(?:time|at|in))?(?: (?:s|secs?|seconds|ms|min|h|samples?|index))?"
_TIME = r"[\d.,]+ ?(?:s|ms|min)?|\d+:[\d:.,]+"
_NEAR_MISSES = {
    "label": (r"(?:class )?label \w+|class|标签", r".+"),
    "level": (r"(?:fill|load) level.*|level \w+", r"[-\d.,]+ ?%?"),
    "group": (r"(?:\w+ )?groups?(?: ?\w+)?|grp|gruppe|groupe|grupo|gruppo|группа|分?[组組]别?", r".+"),
    "start_s": (rf"(?:t ?)?(?:start|begin|from|onset|offset|anfang|开始\w*){_TIME_UNIT}|t0", _TIME),
    "end_s": (rf"(?:t ?)?(?:end|stop|to|until|finish|ende|结束\w*){_TIME_UNIT}", _TIME),
    "rate_hz": (
        r"(?:sampl(?:e|ing) ?)?rate(?: k?hz)?|sampl(?:e|ing) freq.*|(?:fs|sr)(?: k?hz)?|采样\w*率",
        r"[\d., ]+.*",
    ),
    "channels": (r"ch|chan|channel(?: ids?| names?| no)?|通道", r".+"),
    "label_track": (r"(?:label ?)?tracks?", r".+\.txt"),
}
_LENGTH = re.compile(rf"(?:duration|length){_TIME_UNIT}")
_CLOCK = re.compile(
    r"(?:(?:start(?:ed)?|recorded|recording|clock|local|utc) ?)*(?:date|time|date ?time|time ?stamp|at|on)?"
    r"(?: local| utc)?|datum|zeit|uhrzeit|zeitstempel|fecha|hora|heure|日期|时间|开始时间"
)
# A workbook gives a date without a time as midnight.
_MIDNIGHT = re.compile(r" 00:00:00$")
_FOR_TRAINING = ("label", "level", "group", "label_track")
_log = logging.getLogger("millwatch")


def field_of(cell: str) -> str | None:
    """The column that a header's cell names, if any."""
    match = _FIELD.fullmatch(words(cell[:100]))
    return match.lastgroup if match else "level" if _LEVEL_IN.fullmatch(cell.strip()) else None


def level_unit(header_cell: str, cells: Iterable[str]) -> str:
    """
    >>> level_unit("Level [t]", []), level_unit("level_pct", []), level_unit("level", ["33 %"])
    ('t', '%', '%')
    """
    if match := _LEVEL_IN.fullmatch(header_cell.strip()):
        return match[1].strip()
    is_percent = "%" in header_cell or words(header_cell[:100]) != "level"
    return "%" * (is_percent or any(cell.rstrip().endswith("%") for cell in cells))


def find_columns(header: Sequence[str]) -> dict[str, int]:
    """Where each known column is. Its own name wins over another spelling."""
    fields, columns = list(map(field_of, header)), {}
    for field in _SPELLINGS:
        found = [i for i, other in enumerate(fields) if other == field]
        found = [i for i in found if words(header[i]) == words(field)] or found
        if len(found) > 1:
            raise MillwatchError(f"it has two '{field}' columns. Remove or rename one.")
        if found:
            columns[field] = found[0]
    return columns


def time_columns(header: Sequence[str], cells_in: Callable[[int], Iterable[str]]) -> dict[int, str]:
    """Find the column of clock times, or the pair of a date and a time of day. Each maps to the zone that its name
    states.

    A column of such a name that holds anything else, such as a date alone, is a remark.
    """
    names = {i: words(name[:100]) for i, name in enumerate(header[:MAX_COLUMNS])}
    named = {i: " UTC" * ("utc" in name) for i, name in names.items() if name and _CLOCK.fullmatch(name)}
    cells = {i: list(islice(filter(str.strip, cells_in(i)), 20)) for i in named}

    def column_of(is_right: Callable[[str], object]) -> int | None:
        return next((i for i in named if 2 * sum(bool(is_right(x)) for x in cells[i]) > len(cells[i])), None)

    day = column_of(lambda cell: dates_in(_MIDNIGHT.sub("", cell)))
    time_of_day = column_of(is_time_of_day)
    if day is not None and time_of_day is not None:
        return {day: "", time_of_day: named[day] or named[time_of_day]}
    whole = column_of(lambda cell: stamp_in_cell(cell) and not (_MIDNIGHT.search(cell) or cell.isdecimal()))
    return {} if whole is None else {whole: named[whole]}


def time_cell(row: Sequence[str], columns: dict[int, str]) -> str:
    """A row's clock time as one text, given its `time_columns`."""
    if not columns or not all(i < len(row) and row[i].strip() for i in columns):
        return ""
    *day, time = (row[i].strip() for i in columns)
    text = " ".join([*(_MIDNIGHT.sub("", cell) for cell in day), time])
    zoned = text + "".join(columns.values())
    return zoned if zoned != text and stamp_in_cell(zoned) else text


def check_others(
    header: Sequence[str], cells_in: Callable[[int], Iterable[str]], source: object, *, for_training: bool
) -> None:
    """Refuse a column that seems meant as one of the missing ones. For training, also name the columns that are not
    used.
    """
    columns = find_columns(header)
    others = {
        i: name.strip()
        for i, name in enumerate(header[:MAX_COLUMNS])
        if name.strip() and i not in columns.values()
    }
    missing = [f for f in _NEAR_MISSES if f not in columns and (for_training or f not in _FOR_TRAINING)]
    for i, name in others.items():
        for field in missing:
            is_length = field == "end_s" and "start_s" in columns and _LENGTH.fullmatch(words(name))
            if (is_length or _resembles(words(name[:100]), field)) and any(
                re.fullmatch(_NEAR_MISSES[field][1], cell.strip(), re.I) for cell in cells_in(i)
            ):
                remedy = (
                    "Give 'end_s' instead, or rename it"
                    if is_length
                    else f"Call it '{field}' or, if it holds something else, give it a clearly different name"
                )
                raise MillwatchError(f"its column '{name}' would be ignored. {remedy}.")
    if others and for_training:
        unused = f"{source}: these columns are not used: {', '.join(list(others.values())[:12])}."
        if "group" in columns:
            _log.info(unused)
        else:
            _log.warning(f"{unused} If one tells which recordings belong together, call it 'group'.")


def _resembles(name: str, field: str) -> bool:
    """Whether `name` is another word for `field`, or is `field` with a typing error."""
    own = words(field)
    return (
        bool(re.fullmatch(_NEAR_MISSES[field][0], name))
        or (len(name) <= len(own) + 4 and SequenceMatcher(None, name, own).ratio() >= 0.75)
        or sorted(name) == sorted(own.removesuffix(" s"))
    )
