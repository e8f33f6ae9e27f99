"""From readings to events, by smoothing and hysteresis, for files, calibration, evaluation and the monitor alike."""

import math
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

from millwatch.model.events.background import Background
from millwatch.model.events.rule import EventRule
from millwatch.model.readings import Readings


@dataclass(frozen=True)
class Event:
    """One event of a label, or of `"unfamiliar"`. Times are in seconds from the start of the signal."""

    label: str
    start_s: float
    """The start of the window that raised it."""
    raised_s: float
    """When a live monitor can know of it, which is usually at the end of that window."""
    end_s: float
    peak_s: float
    peak: float
    """The highest smoothed probability, or novelty."""
    reason: str | None
    """Which sensors heard what impacts, or else what was unfamiliar in the windows that raised it, if anything was."""


class Evidence(NamedTuple):
    """What one window says of a rule's events, whatever came before it."""

    start_s: float
    end_s: float
    value: float
    reason: str | None
    scores: list[float]
    """Those of its impacts."""
    lead: float
    is_agreed: bool
    """Whether the method names the foreign body too. Such a window does not count towards the background."""


def evidence_by_window(rule: EventRule, readings: Readings) -> list[Evidence]:
    """The readings need not be of one signal, so the monitor works this out for many machines at once."""
    reasons = readings.impact_reason if rule.impacts else readings.reason
    columns = readings.start_s, readings.end_s, rule.evidence(readings), reasons, readings.impacts
    others = readings.impact_lead, rule.is_agreed(readings)
    return list(map(Evidence, *(column.tolist() for column in (*columns, *others))))


class EventTracker:
    """Takes the readings of one signal, in blocks of any size. `open` is the event in progress, if any.

    It remembers how the feed has sounded, so a file that continues no other needs a tracker of its own.
    """

    def __init__(self, rule: EventRule) -> None:
        self.rule = rule
        self.open: Event | None = None
        self.smoothed = math.nan
        """The evidence that was last compared with the thresholds. It is NaN after a gap, a fault or a stop."""
        self._recent: deque[float] = deque(maxlen=rule.n_smoothed)
        self._reasons: deque[str | None] = deque(maxlen=rule.n_smoothed)
        self._peak, self._n_under = -math.inf, 0
        # The feed is the same after lost samples, a fault or a stop, so the background outlasts them.
        self._background = Background(rule.impacts) if rule.impacts else None
        self._early: list[Evidence] = []
        """The windows since the last event that were judged before the background had settled."""

    def push(self, readings: Readings) -> list[Event]:
        """The events that these readings end. A sensor fault or a stop ends one, and starts the smoothing afresh."""
        return self.push_evidence(evidence_by_window(self.rule, readings))

    def push_evidence(self, windows: Iterable[Evidence]) -> list[Event]:
        """As `push`, from what `evidence_by_window` gives for the readings."""
        rule, background, ended = self.rule, self._background, []
        for window in windows:
            start_s, end_s, evidence, reason, scores, lead, is_agreed = window
            if math.isnan(evidence):
                ended += self.finish()
                continue
            if background:
                evidence -= background.taken_from(scores) if is_agreed else background.push(scores, lead)
                if self.open is None and not background.is_settled:
                    self._look_back(background, end_s)
                    self._early.append(window)
            self._recent.append(evidence)
            self._reasons.append(reason)
            # Until there are enough windows, the missing ones count as just too weak to hold an event open.
            mean = (sum(self._recent) + rule.off * (rule.n_smoothed - len(self._recent))) / rule.n_smoothed
            self.smoothed = mean
            if self.open is None and mean >= rule.on:
                self._open(window, mean, self._reasons[self._recent.index(max(self._recent))], end_s)
            if self.open is None:
                continue
            self._early.clear()
            self._n_under = self._n_under + 1 if mean < rule.off else 0
            if self._n_under == rule.n_closing:
                ended.append(self.open)
                self.open = None
            elif mean > self._peak:
                self._peak = mean
                self.open = replace(
                    self.open, end_s=end_s, peak_s=(start_s + end_s) / 2, peak=rule.shown(mean)
                )
            elif mean >= rule.off:
                self.open = replace(self.open, end_s=end_s)
        return ended

    def _open(self, window: Evidence, mean: float, reason: str | None, raised_s: float) -> None:
        rule, (start_s, end_s) = self.rule, window[:2]
        self.open = Event(
            rule.target, start_s, raised_s, end_s, (start_s + end_s) / 2, rule.shown(mean), reason
        )
        self._peak, self._n_under = mean, 0

    def _look_back(self, background: Background, now_s: float) -> None:
        """Judge the first windows again. Iron at the very start of a signal passes for the feed until it ceases."""
        early, n = self._early, self.rule.n_smoothed
        values = [each.value - background.taken_from(each.scores) for each in early]
        for stop in range(n, len(values) + 1):
            if (mean := sum(values[stop - n : stop]) / n) >= self.rule.on:
                self._open(early[stop - 1], mean, early[stop - 1].reason, now_s)
                self.open = self.open and replace(self.open, end_s=early[-1].end_s)
                return

    def finish(self) -> list[Event]:
        """End the event in progress, at the end of the signal or at a gap in it."""
        ended, self.open, self.smoothed = self.open, None, math.nan
        self._recent.clear()
        self._reasons.clear()
        self._early.clear()
        return [ended] if ended else []


def find_events(rule: EventRule, readings: Readings) -> list[Event]:
    """All the events in one unbroken run of readings."""
    tracker = EventTracker(rule)
    return tracker.push(readings) + tracker.finish()
