"""Figures and lists as a reader would say them, for messages, tables and reports alike."""

import math
import re
from collections.abc import Iterable

UNKNOWN = "–"


def share(value: float | None) -> str:
    """Write a share from 0 to 1 as a percentage, which is never rounded to 0 or to 100.

    >>> [share(value).split()[0] for value in (1, 0.9999, 0.6531, 1e-5, 0)]
    ['100', '>99.9', '65.3', '<0.1', '0']
    """
    if value is None or math.isnan(value):
        return UNKNOWN
    if value in (0, 1):
        return f"{100 * value:.0f} %"
    return ("<0.1" if value < 0.001 else ">99.9" if value > 0.999 else f"{100 * value:.1f}") + " %"


def share_range(interval: tuple[float, float]) -> str:
    return f"{100 * interval[0]:.0f} to {100 * interval[1]:.0f} %"


def number(value: float | None) -> str:
    """Write a number to three significant digits, but with every digit before the point.

    >>> number(2.3456), number(12345.6), number(0.000012345), number(float("nan"))
    ('2.35', '12,346', '0.0000123', '–')
    """
    if value is None or math.isnan(value):
        return UNKNOWN
    if abs(value) >= 100:
        return f"{value:,.0f}"
    import numpy as np  # The command line imports this module, and must start quickly.

    return np.format_float_positional(value, 3, fractional=False, trim="-")


def number_range(interval: tuple[float, float]) -> str:
    """Write an interval as two numbers.

    >>> number_range((1.234, 5)), number_range((math.nan, math.nan))
    ('1.23 to 5', '–')
    """
    return UNKNOWN if all(map(math.isnan, interval)) else " to ".join(map(number, interval))


def titled(name: str, unit: str) -> str:
    """A quantity as a heading or an axis names it.

    >>> titled("WT-101", "t"), titled("level", "")
    ('WT-101 (t)', 'level')
    """
    return f"{name} ({unit})" if unit else name


def amount(value: float | None, unit: str) -> str:
    """Write a number with its unit.

    >>> amount(33.333, "%"), amount(2, ""), amount(None, "t")
    ('33.3 %', '2', '–')
    """
    return text if (text := number(value)) == UNKNOWN or not unit else f"{text} {unit}"


def difference(value: float | None, unit: str) -> str:
    """Write a difference between two levels, so that one in per cent is not taken for a relative error.

    >>> difference(0.738, "%"), difference(12, "t")
    ('0.738 points', '12 t')
    """
    return amount(value, "points" if unit == "%" else unit)


def counted(n: int, noun: str) -> str:
    """Write a count with its noun, in the plural if need be.

    >>> counted(1, "group"), counted(1200, "window")
    ('1 group', '1,200 windows')
    """
    return f"{n:,} {noun}{'s' * int(n != 1)}"


def listed(names: Iterable[object], most: int = 3) -> str:
    """Write names as a list in a sentence. Those beyond `most` are only counted.

    >>> listed("ab"), listed("abcde")
    ('a and b', 'a, b, c and 2 more')
    """
    words = list(map(str, names))
    if len(words) > most:
        words = [*words[:most], f"{len(words) - most:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def time_unit(seconds: float) -> tuple[str, int]:
    """The unit that suits a duration, and its length in seconds."""
    return ("h", 3600) if seconds >= 7200 else ("min", 60) if seconds > 300 else ("s", 1)


def duration(seconds: float) -> str:
    unit, length_s = time_unit(seconds)
    return f"{number(seconds / length_s)} {unit}"


def clock(seconds: float) -> str:
    """Write a time within a recording as a sound editor shows it.

    >>> clock(55.75), clock(3599.999), clock(54_061)
    ('0:55.75', '1:00:00.00', '15:01:01.00')
    """
    minutes, hundredths = divmod(round(100 * seconds), 6000)
    hours, minutes = divmod(minutes, 60)
    return (f"{hours}:{minutes:02}" if hours else str(minutes)) + f":{hundredths / 100:05.2f}"


def quoted(label: object) -> str:
    """Put a label in quotation marks, since it may be any word or number."""
    return f"“{label}”"


def natural_order(name: str) -> tuple[list[str], str]:
    """A key that sorts names folder by folder, and their numbers by value.

    >>> sorted(["run 10", "run 2"], key=natural_order)
    ['run 2', 'run 10']
    """
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), name).split("/"), name
