"""The events of one unbroken signal, and which of them are worth an alarm."""

import math

from millwatch.model.events.normal_nearby import MARGIN_WINDOWS, LabelledSpan
from millwatch.model.events.tracker import Event, EventTracker
from millwatch.model.readings import UNFAMILIAR
from millwatch.monitor.analysis.observer import Observation
from millwatch.monitor.config.watch_plan import WatchPlan

# In windows. The `unfamiliar` alarm waits just under half a window for a named alarm, such as `iron`. It is skipped if
# its event ends within three windows of the named one.
_WAIT_FOR_A_NAME, _COVERED_AFTER = 0.49, 3


class EventWatch:
    """One tracker for each target that an alarm watches. The events are those that `Model.events` finds in a file."""

    def __init__(self, plan: WatchPlan) -> None:
        self._window_s, self._normal_label = plan.model.window_s, plan.model.normal_label
        self._rules = plan.rules
        self.begin_signal()
        self._evidence: list[float] = []
        self._abnormal_end_s = -math.inf
        """The end of the latest window that was not surely normal running."""
        self._normal_s = -math.inf, -math.inf
        """The start and the end of the last normal running before that window that was long enough to learn from."""
        self._named_end_s = -math.inf
        """When the latest event of a label ended."""

    def begin_signal(self) -> None:
        """Forget how the feed has sounded. No event may be open."""
        self._trackers = {target: EventTracker(rule) for target, rule in self._rules.items()}
        self._named = [tracker for target, tracker in self._trackers.items() if target != UNFAMILIAR]
        self._trended = next(iter(self._trackers.values()), None)

    def push(self, seen: Observation) -> list[Event]:
        """Take the next window, and give the events that it ends."""
        trended = self._trended
        was_open = bool(trended and trended.open)
        ended = [
            event
            for target in seen.targets
            for event in self._trackers[target].push_evidence([seen.evidence(target)])
        ]
        self._named_end_s = max([self._named_end_s, *(each.open.end_s for each in self._named if each.open)])
        if trended and trended.rule.target in seen.targets and not math.isnan(trended.smoothed):
            self._evidence.append(trended.rule.shown(trended.smoothed))
            if trended.open and not was_open:  # An earlier window may have opened it.
                self._evidence.append(trended.open.peak)
        if seen.targets and not self._is_normal(seen):
            if seen.start_s - self._abnormal_end_s >= (1 + MARGIN_WINDOWS) * self._window_s:
                self._normal_s = self._abnormal_end_s, seen.start_s
            self._abnormal_end_s = seen.end_s
        return ended

    def finish(self) -> list[Event]:
        """End the events in progress, at a gap in the signal."""
        self._abnormal_end_s = self._named_end_s = -math.inf
        return [event for tracker in self._trackers.values() for event in tracker.finish()]

    def to_report(self, targets: tuple[str, ...], seen: Observation, *, is_reported: bool) -> Event | None:
        """The open event for an alarm on `targets`, which `is_reported` if that alarm is active already.

        The `unfamiliar` alarm is skipped while a named alarm, such as `iron`, covers the same event.
        """
        event = next(filter(None, (self._trackers[target].open for target in targets)), None)
        if event is None or event.label != UNFAMILIAR or is_reported:
            return event
        is_early = bool(self._named) and seen.end_s - event.raised_s < _WAIT_FOR_A_NAME * self._window_s
        covered_s = self._named_end_s + _COVERED_AFTER * self._window_s
        return None if is_early or (event.start_s < self._named_end_s and event.end_s <= covered_s) else event

    @property
    def happening(self) -> str | None:
        """The label of an event in progress."""
        return next((tracker.rule.target for tracker in self._named if tracker.open), None)

    def take_evidence(self) -> float | None:
        """The highest evidence for the first target since the last call, as users see it.

        It is the value that opens the events, so the trend crosses the threshold whenever the alarm is raised.
        """
        evidence, self._evidence = self._evidence, []
        return max(evidence, default=None)

    def normal_before(self, seen: Observation) -> LabelledSpan | None:
        """The normal running before an event that this window raises, with a margin from anything else."""
        if not self._normal_label:
            return None
        (start_s, end_s), margin_s = self._normal_s, MARGIN_WINDOWS * self._window_s
        return start_s + margin_s, min(end_s, seen.start_s - margin_s), self._normal_label

    def _is_normal(self, seen: Observation) -> bool:
        is_calm = bool(self._normal_label) and not any(tracker.open for tracker in self._trackers.values())
        return is_calm and seen.batch.is_surely_normal[seen.index]
