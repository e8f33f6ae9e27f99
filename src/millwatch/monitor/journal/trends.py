"""A machine's trend over any range of time, from the readings or from their summaries."""

import math
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from millwatch.monitor.journal import summaries
from millwatch.monitor.journal.database import reading
from millwatch.monitor.journal.summaries import COUNTS, OF_READINGS, OF_SUMMARIES, RAW, STEPS_S
from millwatch.monitor.records import plain, stamp

Severity = Callable[[str], Any]
"""A key that sorts a machine's states, the worst last."""

# Up to this many readings that are not yet summarised are quicker to find by their ids than by their times.
_SHORT_TAIL = 50_000
_SHARES = ("doubtful", "unfamiliar", "degraded", "faulty")
_PERIODS_OF_THIS_QUANTITY = """
SELECT id, after_id, coalesce(until_id, 1 << 62) FROM (
    SELECT *, lead(after_id) OVER (ORDER BY id) AS until_id FROM trends WHERE machine = :machine
) WHERE quantity IS (SELECT quantity FROM trends WHERE machine = :machine ORDER BY id DESC LIMIT 1)
"""
_FROM_READINGS = (
    f"SELECT CAST(time / :step_s AS INTEGER), state, avg(time), {OF_READINGS} FROM readings {{index}} "
    "WHERE machine = :machine AND time >= :start AND time < :end AND id > :after AND id <= :until GROUP BY 1, 2"
)
_FROM_SUMMARIES = (
    "SELECT step * :size_s / :step_s, state, sum((step + 0.5) * windows) * :size_s / sum(windows), "
    f"{OF_SUMMARIES} FROM summaries WHERE step_s = :size_s AND trend = :trend "
    "AND step >= :start / :size_s AND step < :end / :size_s GROUP BY 1, 2"
)


def trends(
    folder: Path, machines: Mapping[str, Severity], start: float, end: float, n_points: int
) -> dict[str, list[dict[str, Any]]]:
    """Return each machine's trend from `start` to `end`, in about `n_points` equal steps.

    The steps are longer where the detail is no longer kept. A step without readings is left out, and so are the
    readings of an earlier model whose trend showed another quantity.
    """
    with reading(folder) as connection:
        connection.execute("BEGIN")  # No reading may pass into the summaries between two queries.
        step_s = (end - start) / n_points
        size_s = _size_of_summaries(connection, start, step_s)
        span = {"start": start, "end": end, "step_s": step_s, "size_s": size_s}
        if size_s != RAW:
            step_s = math.ceil(step_s / size_s) * size_s
            span |= {"start": start // size_s * size_s, "end": -(-end // size_s) * size_s, "step_s": step_s}
        found = {}
        for machine, severity in machines.items():
            steps = defaultdict(list)
            for step, *part in _parts(connection, span | {"machine": machine}):
                steps[step].append(part)
            found[machine] = [_point(steps[step], step, step_s, end, severity) for step in sorted(steps)]
    return found


def _size_of_summaries(connection: sqlite3.Connection, start: float, step_s: float) -> int:
    """Choose the coarsest summaries that fit in a step, or coarser ones if those no longer reach back to `start`."""
    horizons = dict(connection.execute("SELECT step_s, time FROM horizons").fetchall())
    sizes = (RAW, *STEPS_S)
    fitting = max(size for size in sizes if size <= step_s)
    return next((size for size in sizes if size >= fitting and horizons.get(size, start) <= start), sizes[-1])


def _parts(connection: sqlite3.Connection, span: dict[str, Any]) -> Iterator[sqlite3.Row]:
    """Yield rows with a step, a state, the mean time, the counts, and the lowest and highest value."""
    done, newest = summaries.progress(connection) if span["size_s"] else (0, math.inf)
    index = "NOT INDEXED" if newest - done <= _SHORT_TAIL else "INDEXED BY readings_by_machine"
    for trend, after, until in connection.execute(_PERIODS_OF_THIS_QUANTITY, span).fetchall() or [
        (None, 0, 1 << 62)
    ]:
        if span["size_s"]:
            yield from connection.execute(_FROM_SUMMARIES, span | {"trend": trend})
        if max(after, done) < until:
            ids = {"after": max(after, done), "until": until}
            yield from connection.execute(_FROM_READINGS.format(index=index), span | ids)


def _point(parts: list[Any], step: int, step_s: float, end: float, severity: Severity) -> dict[str, Any]:
    names, times, *counted, lows, highs = zip(*parts, strict=True)
    counts = dict(zip(COUNTS, map(sum, counted), strict=True))
    n_windows, time = counts["windows"], 0.0
    states: dict[str, float] = defaultdict(float)
    for name, mean_time, count in zip(names, times, counted[0], strict=True):
        time += mean_time * count / n_windows
        if name:
            states[name] += count / n_windows
    return {
        "time": stamp(min(time, end)),
        "mean": plain(counts["total"] / counts["valued"]) if counts["valued"] else None,
        "low": min((low for low in lows if low is not None), default=None),
        "high": max((high for high in highs if high is not None), default=None),
        **{name: plain(counts[name] / n_windows) for name in _SHARES},
        "start": stamp(step * step_s),
        "end": stamp((step + 1) * step_s),
        "windows": n_windows,
        "states": {name: plain(share) for name, share in states.items()},
        "worst_state": max(states, key=lambda name: (severity(name), states[name]), default=None),
    }
