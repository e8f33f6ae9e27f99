"""Lengths of time, as users type them and as messages say them."""

import re
from datetime import timedelta
from typing import TypeAlias

from millwatch.errors import MillwatchError

Span: TypeAlias = str | float | timedelta

_UNITS = {"s|secs?|seconds?": 1, "m|mins?|minutes?": 60, "h|hrs?|hours?": 3600, "d|days?": 86_400}
_PART = re.compile(r"(\d{1,9}(?:\.\d+)?) ?([a-z]+) ?")
_LONGEST_S = 3660 * 86_400


def span_s(option: str, span: Span) -> float:
    """Convert a length of time to seconds. A number is in seconds already, and a text needs its unit.

    >>> span_s("--every", "1min"), span_s("--lag", "-1h 30min"), span_s("--lag", "0"), span_s("--lag", 2.5)
    (60.0, -5400.0, 0.0, 2.5)
    """
    seconds = None
    if isinstance(span, timedelta):
        seconds = span.total_seconds()
    elif isinstance(span, int | float):
        seconds = float(span)
    elif signed := re.fullmatch(rf"([-+−]?)(0|(?:{_PART.pattern})+)", str(span)[:40].strip().lower()):
        parts = [(float(n), _unit_s(unit)) for n, unit in _PART.findall(signed[2])]
        if all(unit_s for _, unit_s in parts):
            seconds = (1.0 if signed[1] in "+" else -1.0) * sum(n * unit_s for n, unit_s in parts)
    if seconds is None or not abs(seconds) <= _LONGEST_S:
        raise MillwatchError(f"{option} takes a length of time such as 30s, 10min, 8h or 1d, not {span!r}.")
    return seconds


def positive_span_s(option: str, span: Span) -> float:
    if (seconds := span_s(option, span)) <= 0:
        raise MillwatchError(f"{option} must be above 0, not {span!r}.")
    return seconds


def _unit_s(unit: str) -> int:
    return next((seconds for names, seconds in _UNITS.items() if re.fullmatch(names, unit)), 0)


def span_text(seconds: float, space: str = " ") -> str:
    """Write a length of time to the second. With `space=""`, the text can be typed as the value of an option.

    >>> span_text(3600), span_text(-5430, ""), span_text(0.2)
    ('1 h', '-1h30min30s', '0 s')
    """
    minutes, s = divmod(round(abs(seconds)), 60)
    parts = [
        f"{n}{space}{unit}" for n, unit in zip((*divmod(minutes, 60), s), ("h", "min", "s"), strict=True) if n
    ]
    return "-" * bool(seconds <= -0.5) + (space.join(parts) or f"0{space}s")
