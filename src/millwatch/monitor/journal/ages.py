"""The age of the journal's rows, counted as the time for which the monitor has run since it wrote them.

The computer's clock cannot be used: if it is set a year ahead for a moment, every row looks a year old. So the table
`ages` notes, at intervals of running time, the newest id of `readings` and of `alarms`, and the clock's time.
"""

import sqlite3
import time

_NEWEST = {
    "readings": "SELECT max(id) FROM readings",
    # Alarms and events draw their ids from one series.
    "alarms": "SELECT max(id) FROM (SELECT max(id) AS id FROM alarms UNION ALL SELECT max(id) FROM events)",
}


class Ages:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        (before_s,) = connection.execute("SELECT coalesce(max(running_s), 0) FROM ages").fetchone()
        self._origin = time.monotonic() - before_s

    def note(self, interval_s: float, longest_s: float) -> None:
        """Note the newest ids and the time. One note is kept for each `interval_s`, for at least `longest_s`."""
        now_s, execute = time.monotonic() - self._origin, self._connection.execute
        values = {name: execute(query).fetchone()[0] for name, query in _NEWEST.items()}
        for name, value in (values | {"time": time.time()}).items():
            forget = "DELETE FROM ages WHERE name = ? AND running_s"
            execute(f"{forget} > ?", (name, now_s - now_s % interval_s))
            execute(f"{forget} < ?", (name, now_s - 2 * longest_s))
            execute("INSERT OR REPLACE INTO ages VALUES (?, ?, ?)", (name, now_s, value))

    def ago(self, name: str, age_s: float) -> float:
        """Return the value that was noted under `name` at least `age_s` of running time ago, or 0 if there is none."""
        query = "SELECT value FROM ages WHERE name = ? AND running_s <= ? ORDER BY running_s DESC LIMIT 1"
        row = self._connection.execute(query, (name, time.monotonic() - self._origin - age_s)).fetchone()
        return (row and row[0]) or 0
