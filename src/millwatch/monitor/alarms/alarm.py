"""One alarm, with the states of ISA-18.2."""

from dataclasses import dataclass, replace
from typing import Literal

from millwatch.errors import MillwatchError
from millwatch.monitor.config.settings import Priority

STATES = ("normal", "unacknowledged", "acknowledged", "returned", "shelved")
"""The states, in the order of their codes. `returned` means back to normal, but not yet acknowledged."""
LONGEST_SHELF_S = 24 * 3600


@dataclass(frozen=True)
class AlarmRule:
    """How one alarm behaves: its priority, its advice to the operator, its delays, and whether it latches."""

    kind: Literal["event", "state", "own"]
    """What raises it: the events of a label, the load state, or a check of the monitor's own, such as `stale`."""
    priority: Priority
    advice: str
    on_delay_s: float = 0
    off_delay_s: float = 0
    latch: bool = False


@dataclass(frozen=True)
class AlarmState:
    """The part of an alarm that survives a restart. Times are in seconds since 1970."""

    active: bool = False
    """Whether the alarm's condition holds, once its delays have passed."""
    unacknowledged: bool = False
    shelved_until: float | None = None
    trips: int = 0
    raised: float | None = None
    message: str = ""
    shelved_at: float | None = None
    shelved_by: str | None = None
    shelf_note: str | None = None

    def with_clock_moved(self, step_s: float) -> "AlarmState":
        """Return the state after the computer's clock was set ahead by `step_s`, with as much shelving time left."""
        if self.shelved_until is None:
            return self
        shelved_at = self.shelved_at and self.shelved_at + step_s
        return replace(self, shelved_until=self.shelved_until + step_s, shelved_at=shelved_at)


@dataclass(frozen=True)
class Alarm:
    """An alarm's rule and its present state. Each change returns a new `Alarm`."""

    rule: AlarmRule
    held: AlarmState = AlarmState()

    @property
    def state(self) -> str:
        held = self.held
        if held.shelved_until is not None:
            return "shelved"
        if held.unacknowledged:
            return "unacknowledged" if held.active or self.rule.latch else "returned"
        return "acknowledged" if held.active else "normal"

    @property
    def in_alarm(self) -> bool:
        """Whether the alarm is on. This is the bit that a PLC acts on."""
        return self.state in ("unacknowledged", "acknowledged")

    def raised(self, now: float, message: str) -> "Alarm":
        # While it is shelved, only a latching alarm remembers a trip, so that iron never goes unnoticed.
        unacknowledged = self.held.shelved_until is None or self.rule.latch or self.held.unacknowledged
        trips = self.held.trips + 1
        return self._with(
            active=True, unacknowledged=unacknowledged, trips=trips, raised=now, message=message
        )

    def cleared(self) -> "Alarm":
        return self._with(active=False)

    def acknowledged(self) -> "Alarm":
        return self._with(unacknowledged=False)

    def shelved(
        self, now: float, duration_s: float, operator: str | None = None, note: str | None = None
    ) -> "Alarm":
        if not 0 < duration_s <= LONGEST_SHELF_S:
            raise MillwatchError(
                f"An alarm can be shelved for up to 24 hours, not {duration_s:g} s. Choose a shorter time."
            )
        unacknowledged = self.held.unacknowledged and self.rule.latch
        return self._with(
            shelved_until=now + duration_s,
            shelved_at=now,
            shelved_by=operator,
            shelf_note=note,
            unacknowledged=unacknowledged,
        )

    def unshelved(self) -> "Alarm":
        if self.held.shelved_until is None:
            return self
        return self._with(
            shelved_until=None,
            shelved_at=None,
            shelved_by=None,
            shelf_note=None,
            unacknowledged=self.held.unacknowledged or self.held.active,
        )

    def _with(self, **values: object) -> "Alarm":
        return Alarm(self.rule, replace(self.held, **values))  # type: ignore[arg-type]


class Delay:
    """The timer for one alarm's on delay and off delay."""

    def __init__(self) -> None:
        self._waited_s = 0.0

    def is_over(self, alarm: Alarm, condition: bool | None, elapsed_s: float) -> bool:
        """Count `elapsed_s`, and say whether the condition has differed from the alarm for its whole delay.

        None means that the condition is unknown. The timer then runs slowly backwards, so that a few isolated windows
        cannot add up to an alarm.
        """
        if condition is None:
            self._waited_s = max(self._waited_s - elapsed_s / 4, 0.0)
            return False
        self._waited_s += elapsed_s
        differs = condition != alarm.held.active
        over = differs and self._waited_s + 1e-9 >= (
            alarm.rule.on_delay_s if condition else alarm.rule.off_delay_s
        )
        if over or not differs:
            self._waited_s = 0.0
        return over
