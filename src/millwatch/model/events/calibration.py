"""Setting an event threshold from the number of false alarms that the plant can bear."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import gammaincinv

from millwatch.errors import MillwatchError
from millwatch.model.events.replay import Replayed, new_to, replay
from millwatch.model.events.rule import EventRule
from millwatch.model.events.tracker import Event, find_events
from millwatch.model.model import Model
from millwatch.model.readings import Readings
from millwatch.novelty.scale import SHIFT_H
from millwatch.recordings import Recording, read_data
from millwatch.recordings.channels import ChannelChoice
from millwatch.recordings.clock.start import Clock
from millwatch.recordings.clock.zones import Zone
from millwatch.recordings.datasets.timing import with_times
from millwatch.recordings.source import entries_in

Normal = Recording | str | os.PathLike[str]


def most_events(seen: int) -> float:
    """The 95 % upper bound on the mean of a Poisson count: 3.0 where none was seen."""
    return float(gammaincinv(seen + 1, 0.95))


def watched_hours(readings: Readings, rule: EventRule) -> float:
    """How long an event could have been heard: with healthy sensors, and the machine running."""
    return float(np.count_nonzero(~np.isnan(rule.evidence(readings)))) * rule.hop_s / 3600


@dataclass(frozen=True)
class Calibration:
    """The result of `millwatch.calibrate`. Printing it gives the new threshold and the rate that it can promise."""

    model: Model
    """The model with the new threshold."""
    rule: EventRule
    old_rule: EventRule
    hours: float
    """The normal running that was listened to, with healthy sensors."""
    false_alarms: int
    """How many the new threshold raises in those hours."""
    wanted_per_shift: float
    shift_h: float
    silenced: tuple[tuple[str, Event], ...]
    """Each alarm that the old threshold raises and the new one does not, with the file that holds its peak. The
    strongest comes first."""

    @property
    def most_per_shift(self) -> float:
        """The 95 % upper bound on the false alarms in a shift."""
        return most_events(self.false_alarms) / self.hours * self.shift_h

    @property
    def promised(self) -> bool:
        """Whether the recordings were long enough to promise the wanted rate."""
        return self.most_per_shift <= self.wanted_per_shift

    def __str__(self) -> str:
        rule = self.rule
        text = (
            f"An event of {rule.target} opens at a smoothed {rule.measure} of {rule.shown(rule.on):.6g}, where "
            f"it was {rule.shown(self.old_rule.on):.6g}. That gave "
            f"{self.false_alarms} false alarms in {self.hours:.3g} h of normal running: at most "
            f"{self.most_per_shift:,.1f} in a shift of {self.shift_h:g} h, with 95 % confidence."
        )
        if self.silenced:
            places = ", ".join(f"{file} at {event.peak_s:.1f} s" for file, event in self.silenced[:3])
            text += (
                f"\nIt silences {len(self.silenced)} of the alarms in these recordings, and all like them from now "
                f"on. Listen to {places}. If that is not normal running, label it and calibrate again."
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
    normal: Normal | Sequence[Normal],
    target: str,
    false_alarms_per_shift: float = 1.0,
    *,
    shift_h: float = SHIFT_H,
    rate_hz: float | None = None,
    channels: ChannelChoice = None,
    timezone: Zone = None,
    date_order: str | None = None,
) -> Calibration:
    """Find the lowest threshold, from the default up, that keeps to `false_alarms_per_shift`, with 95 % confidence.

    Where the recordings are too short to promise the rate, the threshold is one that they never reach. A promise of
    one false alarm a shift takes at least three shifts of recordings.

    Parameters
    ----------
    model
        The model whose threshold is to be set. It is not changed.
    normal
        One or more recordings, folders or manifests of normal running. Recordings that the model was trained on, and
        segments that are labelled as the event, are skipped. Files that continue each other are read as one signal.
    target
        The label whose events raise the alarm, or `"unfamiliar"`.
    false_alarms_per_shift
        How many false alarms the plant can accept in a shift.
    shift_h
        The length of a shift, in hours.
    rate_hz, channels, timezone, date_order
        These say how to read the files, as in `millwatch.read`.

    Returns
    -------
    Calibration
        Its `model` has the new threshold. Look at its `silenced` alarms before you save that model, since iron that
        nobody has labelled raises the threshold just as false alarms do.

    See Also
    --------
    millwatch.evaluate : With `event`, it measures how many events the new threshold still catches.

    Examples
    --------
    >>> import millwatch
    >>> model = millwatch.load_model("crusher.mw")  # doctest: +SKIP
    >>> calibrate(model, "normal-shifts/", "iron").model.save("crusher.mw")  # doctest: +SKIP
    """
    if not (0 < false_alarms_per_shift < math.inf and 0 < shift_h < math.inf):
        raise MillwatchError("The number of false alarms in a shift, and its hours, must both be above 0.")
    rule = model.event_rule(target)
    default = rule.with_threshold(rule.default_on)
    given = [normal] if isinstance(normal, Recording | str | os.PathLike) else normal
    clock, entries = Clock.of(timezone, date_order), []
    if paths := [each for each in given if not isinstance(each, Recording)]:
        entries += with_times(read_data(paths, need_labels=False), clock)
    if recordings := [each for each in given if isinstance(each, Recording)]:
        entries += entries_in(recordings, None, None)
    signals = replay(model, default, new_to(model, entries, rate_hz, channels), rate_hz, channels)
    normal_running = [signal.without_events() for signal in signals]
    return choose_threshold(model, default, normal_running, false_alarms_per_shift, shift_h)


def choose_threshold(
    model: Model,
    default: EventRule,
    signals: Sequence[Replayed],
    false_alarms_per_shift: float,
    shift_h: float,
) -> Calibration:
    """The calibration for signals of normal running."""
    runs = [signal.readings for signal in signals]
    hours = sum(watched_hours(readings, default) for readings in runs)
    if not hours:
        raise MillwatchError(
            "These recordings hold no normal running that is new to the model and has healthy sensors. "
            "Give recordings that it was not trained on. If they have labels, normal running must have one that the "
            f"model knows ({', '.join(model.labels)}), since any other may count as an event."
        )
    budget = false_alarms_per_shift * hours / shift_h

    def count(on: float) -> int:
        return sum(len(find_events(default.with_threshold(on), readings)) for readings in runs)

    def bearable(on: float) -> bool:
        seen = count(on)
        return seen == 0 or most_events(seen) <= budget

    low = high = default.on
    if not bearable(low):
        high = max(np.nanmax(default.evidence(readings), initial=0) for readings in runs) + 1e-6
        for _ in range(12):
            middle = (low + high) / 2
            low, high = (low, middle) if bearable(middle) else (middle, high)
    rule, old = default.with_threshold(float(high)), model.event_rule(default.target)
    raised = [
        _in_its_file(signal, event) for signal in signals for event in find_events(old, signal.readings)
    ]
    silenced = sorted(
        (pair for pair in raised if pair[1].peak <= rule.shown(rule.on)), key=lambda pair: -pair[1].peak
    )
    return Calibration(
        model.with_rule(rule), rule, old, hours, count(high), false_alarms_per_shift, shift_h, tuple(silenced)
    )


def _in_its_file(signal: Replayed, event: Event) -> tuple[str, Event]:
    file, origin_s = signal.file_at(event.peak_s)
    return file, replace(
        event, **{name: x - origin_s for name, x in vars(event).items() if name.endswith("_s")}
    )
