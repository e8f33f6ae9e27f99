"""Alarms for events in old files, which must not change the alarms' present conditions."""

import math

from millwatch.monitor.alarms.panel import Panel
from millwatch.monitor.records import AlarmRecord, Record, Serial


def relay_to(panel: Panel, machine: str) -> Panel:
    """Return a second panel for old files. Its alarms trip those of `panel`, whose conditions stay as they are."""

    def trip(record: Record) -> None:
        if isinstance(record, AlarmRecord) and (change := record.change).change == "raised":
            was_active = panel.alarms[change.alarm].held.active
            panel.clear(change.alarm)
            panel.judge(change.alarm, True, math.inf, lambda: change.message, change.signal_s)
            if not was_active:
                panel.clear(change.alarm)

    return Panel(machine, {name: alarm.rule for name, alarm in panel.alarms.items()}, {}, Serial(), trip)
