"""What the page asks of the journal."""

import sqlite3
import time
from pathlib import Path
from typing import Any

from millwatch.monitor.journal.database import reading
from millwatch.monitor.records import AlarmChange, plain, stamp

_PAGE = "WHERE id < ? AND machine = coalesce(?, machine) ORDER BY id DESC LIMIT ?"


def trends(
    folder: Path, machines: list[str], span_s: float, n_points: int
) -> dict[str, list[dict[str, Any]]]:
    """By machine, the last `span_s` in up to `n_points` equal steps. A step without readings is left out."""
    step_s, now = span_s / n_points, time.time()
    query = (
        "SELECT avg(time) AS time, avg(trend) AS mean, min(trend) AS low, max(trend) AS high, "
        "avg(status = 'unfamiliar' AND trend IS NOT NULL) AS unfamiliar, "
        "avg(status = 'sensor_fault') AS faulty "
        "FROM readings WHERE machine = ? AND time >= ? GROUP BY CAST(time / ? AS INTEGER) ORDER BY 1"
    )
    with reading(folder) as connection:
        return {
            machine: [_json(row) for row in connection.execute(query, (machine, now - span_s, step_s))]
            for machine in machines
        }


def alarm_history(folder: Path, machine: str | None, before: int, limit: int) -> list[dict[str, Any]]:
    with reading(folder) as connection:
        rows = connection.execute(f"SELECT * FROM alarms {_PAGE}", (before, machine, limit))
        return [AlarmChange(*row).to_json() for row in rows]


def events(folder: Path, machine: str | None, before: int, limit: int) -> list[dict[str, Any]]:
    with reading(folder) as connection:
        return [
            _json(row)
            for row in connection.execute(f"SELECT * FROM events {_PAGE}", (before, machine, limit))
        ]


def event(folder: Path, event_id: int) -> dict[str, Any] | None:
    found = events(folder, None, event_id + 1, 1)
    return found[0] if found and found[0]["id"] == event_id else None


def _json(row: sqlite3.Row) -> dict[str, Any]:
    return {key: plain(value) for key, value in dict(row).items()} | {"time": stamp(row["time"])}
