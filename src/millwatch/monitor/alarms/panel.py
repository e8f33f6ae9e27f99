"""The alarms of one machine, and a record of each change to them."""

import time
from collections.abc import Callable
from dataclasses import replace

from millwatch.monitor.alarms.alarm import LONGEST_SHELF_S, Alarm, AlarmRule, AlarmState, Delay
from millwatch.monitor.records import AlarmChange, AlarmRecord, Record, Serial

_CLOCK_STEP_S = 5.0
"""If the clock is set by less than this, a shelved alarm's displayed times stay as they are."""


class Panel:
    """Applies the conditions and the operators' actions to one machine's alarms, and passes each change to `emit`."""

    def __init__(
        self,
        machine: str,
        rules: dict[str, AlarmRule],
        restored: dict[str, AlarmState],
        serial: Serial,
        emit: Callable[[Record], None],
    ) -> None:
        self._machine, self._serial, self._emit = machine, serial, emit
        self.alarms = {name: Alarm(rule, restored.get(name, AlarmState())) for name, rule in rules.items()}
        """The dictionary is replaced at each change, so a `Status` can hold it without a copy."""
        self._delays = {name: Delay() for name in rules}
        self._causes: dict[str, tuple[frozenset[str] | None, frozenset[str], float]] = {}
        """By alarm: the causes that its message names, the latest causes, and how many seconds those have lasted."""
        self._shelf_ends: dict[str, float] = {}
        """When each shelving ends. It is on the monotonic clock, so setting the computer's clock does not affect it."""
        for name, alarm in self.alarms.items():
            if (until := alarm.held.shelved_until) is not None:
                longest_s = until - alarm.held.shelved_at if alarm.held.shelved_at else LONGEST_SHELF_S
                self._shelf_ends[name] = time.monotonic() + min(until - time.time(), longest_s)
            if alarm.state != "normal":
                self._change(name, "restored", alarm)

    def judge(
        self,
        name: str,
        condition: bool | None,
        elapsed_s: float,
        message: Callable[[], str] = str,
        signal_s: float | None = None,
    ) -> bool:
        """Apply a condition that has held for another `elapsed_s`, and say whether that raised the alarm."""
        alarm = self.alarms[name]
        if not self._delays[name].is_over(alarm, condition, elapsed_s):
            return False
        if condition:
            self._change(name, "raised", alarm.raised(time.time(), message()), signal_s)
        else:
            self._change(name, "cleared", alarm.cleared(), signal_s)
        return bool(condition)

    def follow(
        self, name: str, causes: frozenset[str], elapsed_s: float, message: Callable[[], str], signal_s: float
    ) -> bool:
        """Keep an active alarm up to date with its `causes`, such as the failed sensors. Say if it was raised again.

        A change of causes counts once it has lasted for the on delay. A new cause then raises the alarm again, since
        nobody has acknowledged that one. If a cause has only gone, just the message changes.
        """
        alarm, (told, pending, waited_s) = self.alarms[name], self._causes.get(name, (None, causes, 0.0))
        if not alarm.held.active or not causes:
            self._causes[name] = told if alarm.held.active else None, causes, 0.0
            return False
        if told is None and message() == alarm.held.message:  # It was just raised, or restored.
            told = causes
        waited_s = elapsed_s + (waited_s if causes == pending else 0)
        if causes == told or waited_s + 1e-9 < alarm.rule.on_delay_s:
            self._causes[name] = told, causes, waited_s
            return False
        self._causes[name] = causes, causes, 0.0
        if told is not None and causes < told:
            self._change(name, "updated", Alarm(alarm.rule, replace(alarm.held, message=message())), signal_s)
            return False
        self._change(name, "raised", alarm.raised(time.time(), message()), signal_s)
        return True

    def clear(self, name: str) -> None:
        """Clear the alarm's condition at once, without its off delay."""
        self._change(name, "cleared", self.alarms[name].cleared())

    def carry_on(self, name: str) -> None:
        """Restore a condition that a gap in the signal had cleared. This does not count as a new trip."""
        if not (alarm := self.alarms[name]).held.active:
            self._change(name, "restored", replace(alarm, held=replace(alarm.held, active=True)))

    def acknowledge(self, name: str, operator: str | None = None, note: str | None = None) -> None:
        self._change(name, "acknowledged", self.alarms[name].acknowledged(), None, operator, note)

    def shelve(
        self, name: str, duration_s: float, operator: str | None = None, note: str | None = None
    ) -> None:
        shelved = self.alarms[name].shelved(time.time(), duration_s, operator, note)
        self._shelf_ends[name] = time.monotonic() + duration_s
        self._change(name, "shelved", shelved, None, operator, note)

    def unshelve(self, name: str, operator: str | None = None, note: str | None = None) -> None:
        self._shelf_ends.pop(name, None)
        self._change(name, "unshelved", self.alarms[name].unshelved(), None, operator, note)

    def expire_shelves(self) -> None:
        for name, end in list(self._shelf_ends.items()):
            alarm, left_s = self.alarms[name], end - time.monotonic()
            step_s = time.time() + left_s - (alarm.held.shelved_until or 0)
            if left_s <= 0:
                self.unshelve(name, note="The time ran out.")
            elif abs(step_s) > _CLOCK_STEP_S:
                moved = Alarm(alarm.rule, alarm.held.with_clock_moved(step_s))
                self._change(
                    name,
                    "shelved",
                    moved,
                    note="The computer's clock was set. The alarm stays shelved for as long as before.",
                )

    def _change(
        self,
        name: str,
        change: str,
        after: Alarm,
        signal_s: float | None = None,
        operator: str | None = None,
        note: str | None = None,
    ) -> None:
        if after == self.alarms[name] and change != "restored":
            return
        self.alarms = self.alarms | {name: after}
        told = AlarmChange(
            id=self._serial(),
            time=time.time(),
            machine=self._machine,
            alarm=name,
            change=change,
            state=after.state,
            in_alarm=after.in_alarm,
            priority=after.rule.priority,
            trips=after.held.trips,
            message=after.held.message,
            signal_s=signal_s,
            operator=operator,
            note=note,
        )
        self._emit(AlarmRecord(told, after))
