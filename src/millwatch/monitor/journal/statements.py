"""The SQL statements that write each type of record."""

import os
from collections.abc import Sequence
from dataclasses import astuple, fields
from typing import Any

from millwatch.monitor.alarms.alarm import AlarmState
from millwatch.monitor.charge import KEPT
from millwatch.monitor.inbox import FileMark
from millwatch.monitor.records import (
    RECORDING,
    AlarmChange,
    AlarmRecord,
    ClipPart,
    EventRecord,
    FileProgress,
    Reading,
    Record,
    StateNumbers,
    TrendQuantity,
    plain,
)

Statement = tuple[str, Any]
"""A statement, and its values by position or by name."""

_OF_ROW = (
    *("file", "start_s", "end_s", "status", "label", "confidence", "level", "level_low", "level_high"),
    *("novelty", "reason", *KEPT),
)
_OF_READING = ("time", "machine", "quality", "state", "smoothed_level", "trend")
"""The columns of `readings` that come from the prediction row, and those that are fields of `Reading`."""


def _insert(table: str, columns: Sequence[str]) -> str:
    return f"INSERT OR REPLACE INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"


READING = _insert("readings", _OF_READING + _OF_ROW)
_ALARM = _insert("alarms", [field.name for field in fields(AlarmChange)])
_ALARM_STATE = _insert("alarm_states", ["machine", "alarm", *(field.name for field in fields(AlarmState))])
FILE_PROGRESS = _insert("files", ["machine", *(field.name for field in fields(FileMark))])
CLIP_PART = "INSERT OR REPLACE INTO clip_parts VALUES (?, ?, ?, ?, ?)"
_LARGEST_PART = 32_000_000
"""In bytes. A larger part would delay the alarm, so it is not journalled, and the clip's file is its only copy."""
_EVENT = (
    "INSERT INTO events (id, time, machine, alarm, label, file, signal_s, start_s, end_s, peak) "
    f"VALUES (?{', ?' * 9}) ON CONFLICT (id) DO UPDATE SET end_s = excluded.end_s, peak = excluded.peak"
)
_TREND = (
    # Readings from before the first quantity was noted are taken to have it.
    "UPDATE trends SET quantity = :quantity WHERE machine = :machine AND quantity IS NULL",
    "INSERT INTO trends SELECT NULL, :machine, :quantity, 0 WHERE :machine NOT IN (SELECT machine FROM trends)",
    "INSERT INTO trends SELECT NULL, :machine, :quantity, (SELECT coalesce(max(id), 0) FROM readings) "
    "WHERE :quantity != (SELECT quantity FROM trends WHERE machine = :machine ORDER BY id DESC LIMIT 1)",
)


def statements(record: Record) -> list[Statement]:
    match record:
        case Reading():
            values = (*(getattr(record, name) for name in _OF_READING), *map(record.row.get, _OF_ROW))
            return [(READING, tuple(map(plain, values)))]
        case AlarmRecord(change, after):
            state = (change.machine, change.alarm, *astuple(after.held))
            return [(_ALARM, astuple(change)), (_ALARM_STATE, state)]
        case EventRecord():
            what = (record.id, record.time, record.machine, record.alarm, record.label, record.file)
            when = (record.signal_s, record.start_s, record.end_s, record.peak)
            work = [(_EVENT, tuple(map(plain, (*what, *when))))]
            if record.clip_state == RECORDING:
                work.append(("UPDATE events SET clip_state = ? WHERE id = ?", (RECORDING, record.id)))
                work += _part(ClipPart(record, 0, record.samples))
            if record.running:
                sql = "INSERT OR REPLACE INTO running VALUES (?, ?, ?, ?)"
                work.append((sql, (record.id, *map(plain, record.running))))
            return work
        case ClipPart(event):
            so_far = (plain(event.end_s), plain(event.peak), event.id)
            return [("UPDATE events SET end_s = ?, peak = ? WHERE id = ?", so_far), *_part(record)]
        case TrendQuantity(machine, quantity):
            return [(sql, {"machine": machine, "quantity": plain(quantity)}) for sql in _TREND]
        case FileProgress(machine, mark):
            return [(FILE_PROGRESS, (machine, os.fsencode(mark.name), *astuple(mark)[1:]))]
        case StateNumbers(machine, states):
            sql = "INSERT OR REPLACE INTO states VALUES (?, ?, ?)"
            return [(sql, (machine, number, plain(state))) for number, state in enumerate(states)]


def _part(part: ClipPart) -> list[Statement]:
    if part.samples.nbytes > _LARGEST_PART:
        return []
    content = part.samples.T.astype("<f4", copy=False).tobytes()
    return [(CLIP_PART, (part.event.id, part.first, part.event.rate_hz, len(part.samples), content))]
