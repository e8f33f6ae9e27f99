"""Each record as SQL."""

import os
from dataclasses import astuple
from typing import Any

from millwatch.monitor.records import (
    AlarmRecord,
    EventRecord,
    FileProgress,
    Reading,
    Record,
    StateNumbers,
    TrendQuantity,
    plain,
)

Statement = tuple[str, tuple[Any, ...]]

_ROW = ("file", "start_s", "end_s", "status", "label", "confidence", "level", "level_low", "level_high")
READING = f"INSERT INTO readings VALUES (NULL{', ?' * 15})"
FILE_PROGRESS = "INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?, ?)"
_EVENT = (
    "INSERT INTO events (id, time, machine, alarm, label, file, signal_s, start_s, end_s, peak) "
    f"VALUES (?{', ?' * 9}) ON CONFLICT (id) DO UPDATE SET end_s = excluded.end_s, peak = excluded.peak"
)
# Readings from before the first quantity was noted are taken to have it.
_TREND = (
    "INSERT INTO trends VALUES (?, ?, 0) ON CONFLICT (machine) DO UPDATE SET quantity = excluded.quantity, "
    "after_id = (SELECT coalesce(max(id), 0) FROM readings) WHERE quantity != excluded.quantity"
)


def statements(record: Record) -> list[Statement]:
    match record:
        case Reading():
            values = (record.time, record.machine, *map(record.row.get, _ROW), record.quality, record.state)
            return [(READING, tuple(map(plain, (*values, record.smoothed_level, record.trend))))]
        case AlarmRecord(change, after):
            state = (change.machine, change.alarm, *astuple(after.held))
            return [
                (f"INSERT OR REPLACE INTO alarms VALUES (?{', ?' * 12})", astuple(change)),
                (f"INSERT OR REPLACE INTO alarm_states VALUES (?{', ?' * 7})", state),
            ]
        case EventRecord():
            what = (record.id, record.time, record.machine, record.alarm, record.label, record.file)
            when = (record.signal_s, record.start_s, record.end_s, record.peak)
            work = [(_EVENT, tuple(map(plain, (*what, *when))))]
            if record.running:
                sql = "INSERT OR REPLACE INTO running VALUES (?, ?, ?, ?)"
                work.append((sql, (record.id, *map(plain, record.running))))
            return work
        case TrendQuantity(machine, quantity):
            return [(_TREND, (machine, plain(quantity)))]
        case FileProgress(machine, mark):
            return [(FILE_PROGRESS, (machine, os.fsencode(mark.name), *astuple(mark)[1:]))]
        case StateNumbers(machine, states):
            sql = "INSERT OR REPLACE INTO states VALUES (?, ?, ?)"
            return [(sql, (machine, number, plain(state))) for number, state in enumerate(states)]
