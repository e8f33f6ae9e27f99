"""What a machine's settings and model ask of the monitor: which alarms are armed, and which labels raise them."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from millwatch import progress
from millwatch.errors import MillwatchError, about
from millwatch.model.check_due import check_due
from millwatch.model.default_alarms import ALARM_ROLES, is_guard, labels_with
from millwatch.model.events.rule import EventRule
from millwatch.model.labels import Role, find_label, spelt_role
from millwatch.model.model import Model
from millwatch.monitor.config.alarm_rules import LINER_IMPACTS, alarm_rules
from millwatch.monitor.config.settings import MachineSettings, RotationSettings
from millwatch.monitor.config.trend_scale import TrendScale, trend_scale
from millwatch.recordings.source import Source
from millwatch.rotation.tracker import TurnTracker

_WORSENING = (
    *(Role.NORMAL, Role.NUISANCE, Role.OTHER, Role.IDLE, Role.STOPPED),
    *(Role.UNDERLOAD, Role.OVERLOAD, Role.FOREIGN),
)


@dataclass(frozen=True)
class WatchPlan:
    """A model with its machine's settings applied, and the alarms that it can raise."""

    model: Model = field(repr=False)
    guards: bool
    """Whether unfamiliar events raise an alarm by default. The first model decides, so no later one can disarm it."""
    events: dict[str, tuple[str, ...]]
    """By alarm, the labels (or `unfamiliar`) whose events raise it."""
    states: dict[str, tuple[str, ...]]
    """By alarm, the states that raise it."""
    armed: tuple[str, ...]
    level_unit: str = ""
    check_due: float = math.inf
    """When the level should next be checked, in seconds since 1970."""
    rotation: RotationSettings | None = None
    """The channels for the mill's speed and angles, or None if those are not measured."""

    @classmethod
    def of(cls, settings: MachineSettings, model: Model, guards: bool | None = None) -> Self:
        model = model.with_states(settings.bounds, settings.states) if settings.bounds else model
        if settings.stopped_below_db is not None:
            model = replace(model, stop=replace(model.stop, quiet_db=settings.stopped_below_db))
        events, states, armed = {}, {}, []
        guards = is_guard(model) if guards is None else guards
        for name, rule in alarm_rules(settings, guards=guards).items():
            given = settings.alarms.get(name)
            if given and not given.enabled:
                continue
            if rule.kind != "own":
                labels = (given.label,) if given and given.label else _labels_for(name, model)
                if not (labels or given):
                    continue
                with about(f"alarms.{name}"):
                    if rule.kind == "event":
                        events[name] = tuple(model.event_rule(label).target for label in labels or [name])
                    else:
                        states[name] = tuple(_state(label, model) for label in labels or [name])
            armed.append(name)
        rotation = settings.rotation or (RotationSettings() if model.channels.tacho else None)
        if LINER_IMPACTS in armed and rotation is None:
            raise MillwatchError(
                f"alarms.{LINER_IMPACTS} needs a shell sensor. Name one under [machine.rotation]."
            )
        due = check_due(model, settings.model, settings.check_every_days)
        unit = model.level_unit if settings.level_unit is None else settings.level_unit
        return cls(model, guards, events, states, tuple(armed), unit, due, rotation)

    @cached_property
    def rules(self) -> dict[str, EventRule]:
        """The event rules that any alarm uses, by label. The trend shows the evidence for the first."""
        return {target: self.model.event_rule(target) for each in self.events.values() for target in each}

    @cached_property
    def scale(self) -> TrendScale:
        alarmed = {state for each in self.states.values() for state in each}
        return trend_scale(self.model, next(iter(self.rules.values()), None), alarmed)

    @property
    def level_range(self) -> tuple[float, float]:
        return (self.scale.low, self.scale.high) if self.model.has_levels else (0, 100)

    def severity(self, state: str) -> tuple[bool, int]:
        """Return a key that sorts the worst state last: first by whether it has an alarm, and then by its role."""
        is_watched = any(state in labels for labels in (self.events | self.states).values())
        return is_watched, _WORSENING.index(self.model.roles.get(state) or spelt_role(state) or Role.OTHER)

    @property
    def armed_text(self) -> str:
        is_unwatched = self.model.has_levels and not self.states and not self.model.states
        hint = ". There is none on the load, because that needs bounds such as 20,40" if is_unwatched else ""
        return f"alarms: {', '.join(self.armed) or 'none'}{hint}"

    def warm_up(self) -> None:
        """Compile and load what the model needs, which would otherwise delay the first alarm."""
        model = self.model
        noise = np.random.default_rng(0).normal(size=(model.channels.count, model.window.n_times))
        noise *= 10 ** (model.stop.trained_db[1, :, None] / 20)
        noise = np.insert(noise, model.channels.tacho.place, 0, axis=0) if model.channels.tacho else noise
        with progress.hidden():
            for dtype in (np.float32, np.float64):
                model.stream(Source("", model.rate_hz, model.channels.inputs)).push(noise.astype(dtype))
            if self.rotation:
                TurnTracker(model.rate_hz, has_tacho=True).push(noise[[0, 0]])


def _labels_for(alarm: str, model: Model) -> tuple[str, ...]:
    """Return the labels for an alarm whose settings name none: by role for a standard alarm, and else by its name."""
    if alarm in ALARM_ROLES:
        return labels_with(model, ALARM_ROLES[alarm])
    named = tuple(target for target in model.event_rules if _letters(target) == _letters(alarm))
    return named or (labels_with(model, Role(alarm)) if alarm in tuple(Role) else ())


def _letters(name: str) -> str:
    """Keep only letters and digits, since a label may have spaces where an alarm's name has none."""
    return "".join(filter(str.isalnum, name.casefold()))


def _state(wanted: str, model: Model) -> str:
    if label := find_label(wanted, model.labels):
        return label
    remedy = f"Set label to one of: {', '.join(model.labels)}." if model.labels else "Set bounds."
    raise MillwatchError(f"The model has no state {wanted!r}. {remedy}")
