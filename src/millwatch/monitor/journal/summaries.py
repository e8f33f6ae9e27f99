"""Summaries of the readings, which outlive them and make a long trend as quick as a short one.

A row of `summaries` counts the windows of one state in one step of time, so that five minutes of overload still
show in a step of two hours. It covers the readings up to the id in `summarised`, whatever their time, so a late
file adds to the step that it belongs to. `horizons` says, for each size of step, before what time rows were deleted.
"""

import sqlite3

STEPS_S = (60, 600, 7200)
RAW = 0
"""The length of step that stands for the readings themselves."""
_ROWS = 5000

COUNTS = {
    "windows": "count(*)",
    "doubtful": "sum(status IS NOT 'ok')",
    "unfamiliar": "sum(status IS 'unfamiliar' AND trend NOT NULL)",
    "degraded": "sum(status IS 'degraded')",
    "faulty": "sum(status IS 'sensor_fault')",
    "valued": "count(trend)",
    "total": "total(trend)",
}
"""The columns that can be added up, each with the SQL that computes it from readings."""
OF_READINGS = f"{', '.join(COUNTS.values())}, min(trend), max(trend)"
OF_SUMMARIES = f"{', '.join(f'sum({name})' for name in COUNTS)}, min(low), max(high)"

# A journal of format 1 may have readings whose quantity was never noted.
_NAMELESS = (
    "INSERT INTO trends SELECT DISTINCT NULL, machine, NULL, 0 FROM readings NOT INDEXED "
    "WHERE id > :after AND id <= :last AND machine NOT IN (SELECT machine FROM trends)"
)
_ADD = f"""
WITH finest (trend, step, state, {", ".join(COUNTS)}, low, high) AS (
    SELECT (
        SELECT id FROM trends WHERE machine = readings.machine AND after_id < readings.id
        ORDER BY after_id DESC, id DESC LIMIT 1
    ), CAST(time / {STEPS_S[0]} AS INTEGER), coalesce(state, ''), {OF_READINGS}
    FROM readings WHERE id > :after AND id <= :last GROUP BY 1, 2, 3
), sizes (size) AS (VALUES {", ".join(f"({size})" for size in STEPS_S)})
INSERT INTO summaries SELECT size, trend, step * {STEPS_S[0]} / size, state, {OF_SUMMARIES}
FROM finest CROSS JOIN sizes WHERE trend NOT NULL GROUP BY 1, 2, 3, 4
ON CONFLICT (step_s, trend, step, state) DO UPDATE SET
    {", ".join(f"{name} = {name} + excluded.{name}" for name in COUNTS)},
    low = coalesce(min(low, excluded.low), low, excluded.low),
    high = coalesce(max(high, excluded.high), high, excluded.high)
"""


def progress(connection: sqlite3.Connection) -> tuple[int, int]:
    """Return the ids of the last summarised reading and of the last reading."""
    query = "SELECT up_to_id, (SELECT coalesce(max(id), 0) FROM readings) FROM summarised"
    done, newest = connection.execute(query).fetchone()
    return done, newest


def reuse_ids(connection: sqlite3.Connection) -> None:
    """Move the bookkeeping back after the newest readings were lost or deleted, since their ids will be used again."""
    newest = connection.execute("SELECT coalesce(max(id), 0) FROM readings").fetchone()
    for statement in (
        "INSERT INTO summarised SELECT ? WHERE NOT EXISTS (SELECT * FROM summarised)",
        "UPDATE summarised SET up_to_id = min(up_to_id, ?)",
        "UPDATE trends SET after_id = min(after_id, ?)",
        "UPDATE ages SET value = min(value, ?) WHERE name = 'readings'",
    ):
        connection.execute(statement, newest)


def summarise(connection: sqlite3.Connection) -> bool:
    """Add some more readings to the summaries, and say if any are left."""
    done, newest = progress(connection)
    if done >= newest:
        if done > newest:
            with connection:
                reuse_ids(connection)
        return False
    with connection:
        query = f"SELECT max(id) FROM (SELECT id FROM readings WHERE id > ? ORDER BY id LIMIT {_ROWS})"
        ids = {"after": done, "last": connection.execute(query, (done,)).fetchone()[0]}
        for statement in (_NAMELESS, _ADD, "UPDATE summarised SET up_to_id = :last"):
            connection.execute(statement, ids)
    return ids["last"] < newest
