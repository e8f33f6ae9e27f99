"""When the chosen channels began, by what their file states, and whether they began together."""

from collections.abc import Sequence
from datetime import UTC, datetime

from millwatch.recordings.clock.zones import DAY_S
from millwatch.recordings.columns.kinds import Survey
from millwatch.recordings.columns.time_axis import EXCEL_DATES, MATLAB_DATES, UNIX_TIMES, unit_s
from millwatch.recordings.table import Start

_UNIX = Start.at(datetime(1970, 1, 1, tzinfo=UTC), "")
_EXCEL = Start.at(datetime(1899, 12, 30), "")
_MATLAB_DAYS_BEFORE_EXCEL = 693_960
# Clocks that were never set count from 1904, 1970 or 1980.
_SET_YEARS = range(1981, 2100)


def start_of(channels: Sequence[tuple[Survey, int]]) -> Start | None:
    """Return the start that a time column gives, else the one stated for a channel, else the one stated for its
    table.
    """
    for survey, i in channels:
        stamped = [_first_stamp(survey, j) for j in survey.axes_of(i) if j in survey.onsets]
        for start in filter(None, [*stamped, survey.table.columns[i].start, survey.table.start]):
            if all(time.year in _SET_YEARS for time in start.meanings.values()):
                return start
    return None


def _first_stamp(survey: Survey, j: int) -> Start | None:
    """Convert the first value of a time column to a date, from the epoch that the format states or from a usual one."""
    column, (first, step) = survey.table.columns[j], survey.onsets[j]
    if column.zero and first == 0:
        return column.zero
    size = unit_s(column, first, step, ())
    if not size:
        return None
    is_unix = UNIX_TIMES[0] < first * size < UNIX_TIMES[1]
    if column.zero and not is_unix:
        return column.zero.later(first * size)
    source = "the time column" + (f" '{column.name}'" if column.name else "")
    if size == DAY_S and MATLAB_DATES[0] < first < MATLAB_DATES[1]:
        first -= _MATLAB_DAYS_BEFORE_EXCEL
    if size == DAY_S and EXCEL_DATES[0] < first < EXCEL_DATES[1]:
        return _EXCEL.later(round(first * DAY_S, 4), source)
    # LabVIEW counts seconds from 1904, which as Unix time would lie some sixty years ahead.
    if is_unix:
        return _UNIX.later(first * size - 2_082_844_800 * (first * size > 3e9), source)
    return None


def lag_s(one: tuple[Survey, int], other: tuple[Survey, int], rate_hz: float) -> float:
    """Return how much later the other channel begins, or 0 if that is within one sample plus the clocks'
    uncertainty.
    """
    a, b = one[0].table.columns[one[1]], other[0].table.columns[other[1]]
    if (a.start, a.offset_s) == (b.start, b.offset_s) and not (one[0].onsets and other[0].onsets):
        return 0.0
    lags = [(b.offset_s - a.offset_s, 0.0)]
    if a.start and b.start:
        lags.append((b.start.seconds_after(a.start), max(a.start.doubt_s, b.start.doubt_s)))
    (first_a, step_a), (first_b, step_b) = (_onset(*channel) for channel in (one, other))
    if 0 < 0.9 * step_a < step_b < 1.1 * step_a:
        lags.append(((first_b - first_a) / step_a / rate_hz, 0.0))
    return next((lag for lag, doubt_s in lags if abs(lag) > doubt_s + 1.001 / rate_hz), 0.0)


def _onset(survey: Survey, i: int) -> tuple[float, float]:
    return next((survey.onsets[j] for j in survey.axes_of(i) if j in survey.onsets), (0.0, 0.0))
