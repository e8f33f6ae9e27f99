"""Copying a table's readable rows, around its damaged pages, from the database that is attached as `damaged`."""

import sqlite3
from contextlib import suppress
from typing import Any

from millwatch.monitor.journal.database import is_damage
from millwatch.monitor.journal.summaries import STEPS_S

_ROWS = 16_384
_LAST_ID = 2**63 - 1


def copy_rows(connection: sqlite3.Connection, table: str) -> None:
    (sql,) = connection.execute("SELECT sql FROM main.sqlite_master WHERE name = ?", (table,)).fetchone()
    with suppress(_Gone):
        if "WITHOUT ROWID" in sql:
            _copy_by_key(connection, table)
        else:
            _copy_by_id(connection, table)


class _Gone(Exception):
    """The damaged file has no such table."""


def _tried(connection: sqlite3.Connection, sql: str, *values: Any) -> list[Any] | None:
    """Run a statement and return its rows, or None if it met a damaged page."""
    try:
        return connection.execute(sql, values).fetchall()
    except sqlite3.Error as error:
        if "no such table" in str(error):
            raise _Gone from None
        if not is_damage(error):
            raise
        return None


def _copy_by_id(connection: sqlite3.Connection, table: str) -> None:
    """Copy in batches, which get smaller as they near a damaged page."""
    rest = f"FROM damaged.{table} NOT INDEXED WHERE rowid >= ? ORDER BY rowid LIMIT ?"
    first, size = 0, _ROWS
    while first is not None:
        ids = _tried(connection, f"SELECT max(id) FROM (SELECT rowid AS id {rest})", first, size)
        if ids and (ids[0][0] is None or not first <= ids[0][0] < _LAST_ID):
            return
        if (
            ids
            and _tried(connection, f"INSERT OR IGNORE INTO main.{table} SELECT * {rest}", first, size) == []
        ):
            first, size = ids[0][0] + 1, min(2 * size, _ROWS)
        elif size > 1:
            size //= 2
        elif (readable := _next_readable(connection, f"SELECT * {rest}", first)) is None:
            return
        else:
            first = readable


def _next_readable(connection: sqlite3.Connection, query: str, bad: int) -> int | None:
    """Return the first readable id after the damage. Ids may lie far apart, so it takes growing steps, then bisects."""
    leap = 1
    while _tried(connection, query, good := bad + leap, 1) is None:
        bad, leap = good, leap + leap // 4 + 1
        if bad + leap > _LAST_ID:
            return None
    while good - bad > 1:
        middle = (bad + good) // 2
        bad, good = (middle, good) if _tried(connection, query, middle, 1) is None else (bad, middle)
    return good


def _copy_by_key(connection: sqlite3.Connection, table: str) -> None:
    """Copy a table without row ids. Each machine's range of keys is read from both ends, as far as the damage."""
    insert = f"INSERT OR IGNORE INTO main.{table}"
    if _tried(connection, f"{insert} SELECT * FROM damaged.{table} WHERE 1") is not None:
        return
    columns = connection.execute(f"PRAGMA main.table_info({table})").fetchall()
    keys = [column[1] for column in sorted(columns, key=lambda column: column[5]) if column[5]]
    prefixes: list[tuple[Any, ...]] = [()]
    with suppress(sqlite3.OperationalError):  # Format 1 may lack `trends`.
        trends = connection.execute("SELECT rowid, machine FROM main.trends").fetchall()
        if table == "summaries":
            prefixes = [(size_s, trend) for size_s in STEPS_S for trend, _ in trends]
        elif keys[0] == "machine":
            prefixes += {(machine,) for _, machine in trends}
    for prefix in prefixes:
        where = " AND ".join(["1", *(f"{key} = ?" for key in keys[: len(prefix)])])
        for direction in ("ASC", "DESC"):
            order, rows = ", ".join(f"{key} {direction}" for key in keys), list[Any]()
            with suppress(sqlite3.DatabaseError):  # `rows` keeps those that came before the error.
                query = f"SELECT * FROM damaged.{table} WHERE {where} ORDER BY {order}"
                rows.extend(connection.execute(query, prefix))
            connection.execute("BEGIN")
            connection.executemany(f"{insert} VALUES ({', '.join('?' * len(columns))})", rows)
            connection.execute("COMMIT")
