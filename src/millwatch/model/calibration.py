"""Setting an event threshold from the number of false alarms that the plant can bear."""

import math
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.special import gammaincinv

from millwatch import progress
from millwatch.errors import MillwatchError
from millwatch.model.events import EventRule, find_events
from millwatch.model.intake import ChannelChoice, Source
from millwatch.model.model import Model
from millwatch.model.readings import UNFAMILIAR, Readings
from millwatch.recordings import find_inputs


def most_events(seen: int) -> float:
    """The 95 % upper bound on the mean of a Poisson count: 3.0 where none was seen."""
    return float(gammaincinv(seen + 1, 0.95))


def watched_hours(readings: Readings, rule: EventRule) -> float:
    """How long healthy sensors were watched."""
    return float(np.count_nonzero(~np.isnan(readings.novelty))) * rule.hop_s / 3600


@dataclass(frozen=True)
class Calibration:
    model: Model
    """The model with the new threshold."""
    rule: EventRule
    hours: float
    false_alarms: int
    """On the recordings given, at the new threshold."""
    wanted_per_shift: float
    shift_h: float

    @property
    def most_per_shift(self) -> float:
        """The 95 % upper bound."""
        return most_events(self.false_alarms) / self.hours * self.shift_h

    @property
    def promised(self) -> bool:
        return self.most_per_shift <= self.wanted_per_shift

    def __str__(self) -> str:
        rule = self.rule
        measure = "novelty" if rule.target == UNFAMILIAR else "probability"
        text = (
            f"An event of {rule.target} opens at a smoothed {measure} of {rule.shown(rule.on):.6g}. That gave "
            f"{self.false_alarms} false alarms in {self.hours:.3g} h of normal running: at most "
            f"{self.most_per_shift:.3g} in a shift of {self.shift_h:g} h, with 95 % confidence."
        )
        if self.promised:
            return text
        needed_h = most_events(0) / self.wanted_per_shift * self.shift_h
        return (
            f"{text}\nThere is too little data to promise {self.wanted_per_shift:g} a shift. "
            f"That takes at least {needed_h:.3g} h of normal running."
        )


def calibrate(
    model: Model,
    normal: str | os.PathLike[str] | Sequence[str | os.PathLike[str]],
    target: str,
    false_alarms_per_shift: float = 1.0,
    *,
    shift_h: float = 8.0,
    rate_hz: float | None = None,
    channels: ChannelChoice = None,
) -> Calibration:
    """Find the lowest threshold, from the default up, that keeps to `false_alarms_per_shift`, with 95 % confidence.

    `normal` is a path or a list of paths: recordings, folders or manifests of running that the model was not
    trained on. Rows that are labelled as the event are passed over. Where the recordings are too short to promise
    the rate, the threshold is one that they never reach.
    """
    if not (0 < false_alarms_per_shift < math.inf and 0 < shift_h < math.inf):
        raise MillwatchError("The false alarms a shift, and the hours of a shift, must be numbers above 0.")
    default = replace(model, event_rules={}).event_rule(target)
    paths = [normal] if isinstance(normal, str | os.PathLike) else normal
    entries = [
        e for path in paths for e in find_inputs(Path(path)) if not model.is_event(e.label, default.target)
    ]
    runs = [
        model.read(Source.open(e, rate_hz, channels), default.hop_s)
        for e in progress.track(entries, "Listening")
    ]
    return choose_threshold(model, default, runs, false_alarms_per_shift, shift_h)


def choose_threshold(
    model: Model, default: EventRule, runs: Iterable[Readings], false_alarms_per_shift: float, shift_h: float
) -> Calibration:
    runs = list(runs)
    hours = sum(watched_hours(readings, default) for readings in runs)
    if not hours:
        raise MillwatchError("There is no normal running with healthy sensors among these recordings.")
    budget = false_alarms_per_shift * hours / shift_h

    def count(on: float) -> int:
        return sum(len(find_events(replace(default, on=on), readings)) for readings in runs)

    def bearable(on: float) -> bool:
        seen = count(on)
        return seen == 0 or most_events(seen) <= budget

    low = high = default.on
    if not bearable(low):
        high = max(np.nanmax(default.evidence(readings), initial=0) for readings in runs) + 1e-6
        for _ in range(12):
            middle = (low + high) / 2
            low, high = (low, middle) if bearable(middle) else (middle, high)
    rule = replace(default, on=float(high))
    tuned = replace(model, event_rules={**model.event_rules, rule.target: rule})
    return Calibration(tuned, rule, hours, count(high), false_alarms_per_shift, shift_h)
