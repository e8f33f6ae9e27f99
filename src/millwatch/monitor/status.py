"""The present state of each machine, as every output shows it."""

import logging
import math
import time
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from millwatch.model.check_due import CHECK_DUE
from millwatch.model.readings import UNFAMILIAR
from millwatch.monitor.alarms.alarm import Alarm
from millwatch.monitor.charge import Charge
from millwatch.monitor.config.alarm_rules import LINER_IMPACTS
from millwatch.monitor.config.watch_plan import WatchPlan
from millwatch.monitor.records import plain, stamp

QUALITIES = ("good", "uncertain", "bad")
CONDITIONS = ("running", "stopped", "starting", "sensor_fault", "stale", "backlog", "ended")
"""Both are in the order of their codes."""

# NAMUR NE 107.
NORMAL, FAILURE, CHECK_FUNCTION, OUT_OF_SPECIFICATION, MAINTENANCE = range(5)
_log = logging.getLogger("millwatch")


@dataclass(frozen=True)
class Sensor:
    name: str
    fault: str | None
    loudness_db: float
    trained_low_db: float
    trained_high_db: float
    spikes: int = 0
    """How many electrical spikes were removed since the model was loaded."""


@dataclass(frozen=True)
class Answer:
    """The result of the last window. If its quality is bad, it holds no values."""

    condition: str
    quality: str = "bad"
    state: str | None = None
    confidence: float | None = None
    level: float | None = None
    level_low: float | None = None
    level_high: float | None = None
    novelty: float | None = None
    trend: float | None = None
    reason: str | None = None
    """Why the window was unfamiliar, or which sensor has failed."""
    status: str | None = None
    """The window's status, as in a prediction row."""
    is_degraded: bool = False
    """A sensor has failed, and the values come from the others. Their quality is then Uncertain."""
    charge: Charge | None = None
    """The speed and angles. They are measured without the model, so `quality` does not apply to them."""
    sensors: tuple[Sensor, ...] = ()
    window: NDArray[np.float32] | None = field(default=None, repr=False, compare=False)
    may_be_late: bool = False
    """The window may be much older than it is dated, since late files look just like a recorder's slow clock."""

    def of_unknown_age(self) -> "Answer":
        """Return the same values with a quality that is uncertain at best."""
        return replace(self, quality="bad" if self.quality == "bad" else "uncertain", may_be_late=True)


@dataclass(frozen=True, eq=False)
class Status:
    """All that the outputs show of one machine. It is never changed, only replaced, so any thread may read it."""

    machine: str
    source: str
    is_simulated: bool
    plan: WatchPlan
    alarms: dict[str, Alarm]
    answer: Answer
    states: tuple[str, ...] = ()
    """Every label that the machine's models have had, in the order of their numbers."""
    started: float = field(default_factory=time.time)
    time: float | None = None
    """When the last window ended."""
    expires: float = math.inf
    """When the answer goes stale, on the monotonic clock."""
    windows: int = 0
    lost_samples: int = 0
    gaps: int = 0
    lag_s: float = 0
    unfamiliar_share: float = 0
    problem: str | None = None
    model_problem: str | None = None

    def now(self) -> "Status":
        """Return the status, turned stale if it has expired.

        Outputs call this, so a hung analysis leaves no good value.
        """
        if time.monotonic() < self.expires or self.answer.condition in ("stale", "ended"):
            return self
        return replace(self, answer=Answer("stale"))

    @property
    def age_s(self) -> float:
        """The age of the last reading or, before the first, the time since the monitor started."""
        return max(time.time() - (self.time or self.started), 0.0)

    @property
    def is_check_due(self) -> bool:
        """Whether the level has gone unchecked for too long, or has drifted in a way that recalibration can correct."""
        has_drifted = self.plan.model.upkeep is not None and self.alarms["drift"].held.active
        return has_drifted or time.time() > self.plan.check_due

    @property
    def ne107(self) -> int:
        answer = self.answer
        if answer.quality == "bad":
            return FAILURE if answer.condition in ("sensor_fault", "stale") else CHECK_FUNCTION
        if answer.may_be_late or (answer.condition == "running" and answer.status == UNFAMILIAR):
            return OUT_OF_SPECIFICATION
        needs_work = answer.is_degraded or self.alarms["drift"].held.active or self.model_problem
        return MAINTENANCE if needs_work or self.is_check_due else NORMAL

    @property
    def charge(self) -> Charge:
        """The speed and angles. They are empty if the rotation is not measured, or the signal is stale."""
        return self.answer.charge or Charge()

    @property
    def state_index(self) -> int:
        """The state's number, or -1."""
        return self.states.index(self.answer.state) if self.answer.state in self.states else -1

    def to_json(self) -> dict[str, Any]:
        answer = self.answer
        values: dict[str, Any] = {
            "machine": self.machine,
            "time": stamp(self.time),
            "age_s": self.age_s,
            "quality": answer.quality,
            "condition": answer.condition,
            "degraded": answer.is_degraded,
            "ne107": self.ne107,
            "state": answer.state,
            "state_confidence": answer.confidence,
            "smoothed_level": answer.level,
            "smoothed_low": answer.level_low,
            "smoothed_high": answer.level_high,
            "level_name": self.plan.model.level_name if self.plan.model.has_levels else None,
            "level_unit": self.plan.level_unit or None,
            "novelty": answer.novelty,
            "reason": answer.reason,
            "unfamiliar_share": self.unfamiliar_share,
            "in_alarm": [name for name, alarm in self.alarms.items() if alarm.in_alarm],
            "windows": self.windows,
            "lost_samples": self.lost_samples,
            "gaps": self.gaps,
            "lag_s": self.lag_s,
            "check_due": self.is_check_due,
            "problem": self.problem or self.model_problem or (CHECK_DUE if self.is_check_due else None),
        }
        if self.plan.rotation:
            values["rotation"] = {key: plain(value) for key, value in self.charge.values().items()}
        return {key: plain(value) for key, value in values.items()}

    def alarm_quality(self, name: str) -> str:
        """Say how far an alarm that is off can be trusted. The quality is bad if it is not armed, or has no signal."""
        answer = self.answer
        if name not in self.plan.armed:
            return "bad"
        if name == "stale" or name == answer.condition == "sensor_fault":
            return "good"
        if name == LINER_IMPACTS:
            return "bad" if self.charge.liner_impacts is None and answer.condition != "stopped" else "good"
        # An unfamiliar window cannot raise a load alarm.
        is_guess = name in self.plan.states and answer.condition == "running" and answer.status == UNFAMILIAR
        return "bad" if answer.quality == "bad" else "uncertain" if is_guess or answer.may_be_late else "good"

    def alarm_json(self, name: str) -> dict[str, Any]:
        alarm = self.alarms[name]
        times = {key: stamp(getattr(alarm.held, key)) for key in ("raised", "shelved_until", "shelved_at")}
        return {
            "machine": self.machine,
            "alarm": name,
            "armed": name in self.plan.armed,
            "state": alarm.state,
            "in_alarm": alarm.in_alarm,
            "priority": alarm.rule.priority,
            "advice": alarm.rule.advice,
            **asdict(alarm.held) | times,
        }


class Board:
    """The shared state that the analysis loop writes and the outputs read."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.posted: dict[str, Status] = {}
        self.heartbeat = 0
        """Only the analysis loop advances it, twice a second."""
        self.problems: dict[str, str | None] = {}
        """By part of the monitor, such as the journal, what is wrong with it."""
        self.dropped: dict[str, int] = {}
        """By part, how many records it could not keep."""

    def statuses(self) -> list[Status]:
        return [status.now() for status in list(self.posted.values())]

    def tell(self, part: str, problem: str | None) -> bool:
        """Set or clear a part's problem, and log it when it begins. Return whether this ended a problem."""
        before, self.problems[part] = self.problems.get(part), problem
        if problem and not before:
            _log.warning(problem)
        return bool(before and not problem)

    def present_problems(self) -> dict[str, str]:
        return {part: problem for part, problem in dict(self.problems).items() if problem}
