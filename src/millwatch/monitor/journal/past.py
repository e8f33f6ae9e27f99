"""What a starting monitor reads from the journal, to go on where it left off."""

import os
import sqlite3
import time
from dataclasses import dataclass, field
from typing import Self

from millwatch.monitor.alarms.alarm import AlarmState
from millwatch.monitor.inbox import FileMark
from millwatch.monitor.records import AlarmChange, EventRecord

MAX_UNDELIVERED = 100_000


@dataclass
class Past:
    """The alarms' states, the files already read, the states' numbers and the unfinished clips, each by machine."""

    alarms: dict[str, dict[str, AlarmState]] = field(default_factory=dict)
    files: dict[str, dict[str, FileMark]] = field(default_factory=dict)
    states: dict[str, tuple[str, ...]] = field(default_factory=dict)
    cut_clips: dict[str, dict[str, EventRecord]] = field(default_factory=dict)
    undelivered: list[AlarmChange] = field(default_factory=list)
    """The alarm changes that the MQTT broker has not confirmed."""
    last_id: int = 0

    @classmethod
    def read(cls, connection: sqlite3.Connection) -> Self:
        past = cls()
        # A damaged character in an old message must not keep the monitor from starting.
        connection.text_factory = lambda text: text.decode(errors="replace")
        has_ages = connection.execute("PRAGMA table_info(ages)").fetchall()
        noted = "SELECT name, value, max(running_s) FROM ages GROUP BY name"
        last = {name: value or 0 for name, value, _ in connection.execute(noted)} if has_ages else {}
        set_back_s = max(last.get("time", 0) - time.time(), 0)
        for machine, alarm, active, unacknowledged, *rest in connection.execute("SELECT * FROM alarm_states"):
            held = AlarmState(bool(active), bool(unacknowledged), *rest)
            past.alarms.setdefault(machine, {})[alarm] = held.with_clock_moved(-set_back_s)
        for machine, name, *rest in connection.execute("SELECT * FROM files"):
            past.files.setdefault(machine, {})[os.fsdecode(name)] = FileMark(os.fsdecode(name), *rest)
        if connection.execute("PRAGMA table_info(states)").fetchall():
            for machine, state in connection.execute("SELECT machine, state FROM states ORDER BY number"):
                past.states[machine] = (*past.states.get(machine, ()), state)
        newest = connection.execute(
            "SELECT * FROM alarms WHERE id > (SELECT alarm_id FROM deliveries WHERE output = 'mqtt') "
            "ORDER BY id DESC LIMIT ?",
            (MAX_UNDELIVERED,),
        )
        past.undelivered = [AlarmChange(*row) for row in newest][::-1]
        ids = "SELECT max(id) FROM alarms UNION SELECT max(id) FROM events UNION SELECT alarm_id FROM deliveries"
        past.last_id = max(last.get("alarms", 0), *(each or 0 for (each,) in connection.execute(ids)))
        return past
