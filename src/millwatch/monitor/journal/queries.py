"""Reading alarms, events and models from the journal."""

import json
import sqlite3
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from millwatch.monitor.journal.database import RELABELLED, reading
from millwatch.monitor.records import AlarmChange, plain, stamp

LARGEST_ID = 2**62
_CONDITIONS = {
    "machine": "machine = :machine",
    "alarm": "alarm = :alarm",
    "ids": "id IN (SELECT value FROM json_each(:ids))",
}
_CONDITIONS_IN = {
    "alarms": _CONDITIONS
    | {
        "change": "change = :change",
        "search": "instr(folded(message, operator, note), folded(:search))",
    },
    "events": _CONDITIONS
    | {
        "labelled": f"{RELABELLED} = :labelled",
        "search": "instr(folded(new_label, operator, file), folded(:search))",
    },
}

# An event comes right after the change that raised its alarm, and has the same place in the signal.
_EVENT = """*, (
    SELECT time FROM alarms WHERE id = (SELECT max(id) FROM alarms WHERE id < events.id) AND change = 'raised'
    AND machine = events.machine AND alarm = events.alarm AND abs(signal_s - events.signal_s) < 1e-5
) AS raised"""


@dataclass(frozen=True)
class Selection:
    """A filter for alarm changes or events. A field that is None matches everything."""

    machine: str | None = None
    alarm: str | None = None
    change: str | None = None
    labelled: bool | None = None
    search: str | None = None
    """Part of a message, a note, a label or a name, in any letter case."""
    ids: tuple[int, ...] | None = None


def alarm_history(
    folder: Path, chosen: Selection | None = None, before: int = LARGEST_ID, limit: int = 100
) -> list[dict[str, Any]]:
    """Return up to `limit` alarm changes with ids below `before`, the newest first."""
    return [AlarmChange(*row).to_json() for row in _page(folder, "alarms", chosen, before, limit)]


def events(
    folder: Path, chosen: Selection | None = None, before: int = LARGEST_ID, limit: int = 100
) -> list[dict[str, Any]]:
    """An event's `time` is when it was heard, and `raised` when its alarm was."""
    return [_json(row) for row in _page(folder, "events", chosen, before, limit, _EVENT)]


def event(folder: Path, event_id: int) -> dict[str, Any] | None:
    return next(iter(events(folder, Selection(ids=(event_id,)))), None)


def counts(folder: Path, table: str, chosen: Selection, before: int) -> dict[str, Any]:
    """Count the rows that match, those of them with an id from `before` on, and all rows by machine and alarm."""
    tally = "SELECT count(*), count(*) FILTER (WHERE id >= :before)"
    ((total, newer),) = _select(folder, table, chosen, f"{tally} FROM {table} WHERE {{}}", before=before)
    labelled = f"count(*) FILTER (WHERE {RELABELLED})" if table == "events" else "0"
    groups = f"SELECT machine, alarm, count(*) AS total, {labelled} AS labelled FROM {table} GROUP BY 1, 2"
    return {"total": total, "newer": newer, "groups": list(map(dict, _select(folder, table, None, groups)))}


def models(folder: Path) -> dict[str, dict[str, Any]]:
    """Return the facts of each machine's latest model, `since` when it is in use, and if it `replaced` another."""
    query = "SELECT machine, since, facts, count(*) > 1, max(id) FROM models GROUP BY machine"
    with reading(folder) as connection:
        return {
            machine: json.loads(facts) | {"since": stamp(since), "replaced": bool(replaced)}
            for machine, since, facts, replaced, _ in connection.execute(query)
        }


@dataclass(frozen=True)
class KnownMachine:
    """What the journal alone says about a machine, without its model."""

    first: float | None
    """The times of its oldest and its newest reading."""
    last: float | None
    window_s: float
    quantity: str
    states: tuple[str, ...]


def machines(folder: Path) -> dict[str, KnownMachine]:
    names = "SELECT DISTINCT machine FROM readings UNION SELECT machine FROM events UNION SELECT machine FROM models"
    own = "WHERE machine = :machine"
    query = f"""SELECT (SELECT min(time) FROM readings {own}), (SELECT max(time) FROM readings {own}),
        coalesce((SELECT round(end_s - start_s, 6) FROM readings {own} ORDER BY time DESC LIMIT 1), 1),
        coalesce((SELECT quantity FROM trends {own} ORDER BY id DESC LIMIT 1), 'trend')"""
    found = {}
    with reading(folder) as connection:
        for (machine,) in connection.execute(names).fetchall():
            first, last, window_s, quantity = connection.execute(query, {"machine": machine}).fetchone()
            states = connection.execute(
                "SELECT state FROM states WHERE machine = ? ORDER BY number", (machine,)
            )
            found[machine] = KnownMachine(
                first, last, window_s, quantity, tuple(state for (state,) in states)
            )
    return found


def event_of_alarm(folder: Path, change_id: int) -> dict[str, Any] | None:
    """Return the event of an alarm change. It is the next event by id, and has the same place in the signal."""
    query = (
        "SELECT events.*, alarms.time AS raised FROM alarms JOIN events USING (machine, alarm) "
        "WHERE alarms.id = ? AND change = 'raised' "
        "AND events.id = (SELECT min(id) FROM events WHERE id > alarms.id) "
        "AND abs(events.signal_s - alarms.signal_s) < 1e-5"
    )
    with reading(folder) as connection:
        return next(map(_json, connection.execute(query, (change_id,))), None)


def has_event(folder: Path, machine: str, file: str, within_s: float) -> bool:
    """Say whether an alarm was raised in the first `within_s` seconds of a file."""
    query = "SELECT 1 FROM events WHERE machine = ? AND file = ? AND signal_s <= ?"
    with reading(folder) as connection:
        return bool(connection.execute(query, (machine, plain(file), within_s)).fetchone())


def labels_for(folder: Path, machine: str, known: tuple[str, ...]) -> list[str]:
    """Return the `known` labels, and then those that operators have given to the machine's events, commonest first."""
    query = "SELECT new_label FROM events WHERE machine = ? AND new_label NOT NULL GROUP BY 1 ORDER BY count(*) DESC"
    with reading(folder) as connection:
        used = [label for (label,) in connection.execute(query, (machine,))]
    return list(dict.fromkeys([*known, *used]))


def _page(
    folder: Path, table: str, chosen: Selection | None, before: int, limit: int, columns: str = "*"
) -> list[sqlite3.Row]:
    query = f"SELECT {columns} FROM {table} WHERE id < :before AND {{}} ORDER BY id DESC LIMIT :limit"
    return _select(folder, table, chosen, query, before=before, limit=limit)


def _select(
    folder: Path, table: str, chosen: Selection | None, query: str, **values: Any
) -> list[sqlite3.Row]:
    """Run `query`, with the conditions of `chosen` in place of its braces."""
    chosen = chosen or Selection()
    conditions = [sql for name, sql in _CONDITIONS_IN[table].items() if getattr(chosen, name) is not None]
    values |= asdict(chosen) | {"ids": json.dumps(chosen.ids)}
    with reading(folder) as connection:
        # SQLite's own lower() knows only ASCII.
        connection.create_function("folded", -1, _folded, deterministic=True)
        return connection.execute(query.format(" AND ".join(conditions) or "1"), values).fetchall()


def _folded(*texts: str | None) -> str:
    return "\n".join(filter(None, texts)).casefold()


def _json(row: sqlite3.Row) -> dict[str, Any]:
    values = {key: plain(value) for key, value in dict(row).items()}
    return values | {key: stamp(row[key]) for key in ("time", "raised", "labelled_at") if key in values}
