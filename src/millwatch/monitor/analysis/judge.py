"""From one machine's windows to its answer, its alarms and its events."""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from millwatch.model.check_due import CHECK_DUE
from millwatch.model.events.tracker import Event
from millwatch.model.health import SILENT
from millwatch.model.labels import Role, with_role
from millwatch.model.readings import OK, SENSOR_FAULT, TRUSTED, UNFAMILIAR
from millwatch.model.stops import Stop
from millwatch.monitor.alarms.panel import Panel
from millwatch.monitor.analysis.clips import Recorder
from millwatch.monitor.analysis.event_watch import EventWatch
from millwatch.monitor.analysis.observer import Observation
from millwatch.monitor.analysis.smoothing import Drift, Smoothers
from millwatch.monitor.charge import KEPT
from millwatch.monitor.config.alarm_rules import LINER_IMPACTS
from millwatch.monitor.config.settings import MachineSettings
from millwatch.monitor.config.watch_plan import WatchPlan
from millwatch.monitor.inbox import Run
from millwatch.monitor.records import EventRecord, Reading, Record, Serial, stamp
from millwatch.monitor.status import Answer, Sensor

_REMINDER_S = 86_400
_log = logging.getLogger("millwatch")


class Judge:
    """Turns windows into answers, alarms and clips.

    Delays run on the signal's time, so a replay gives the same alarms at any speed.
    """

    def __init__(
        self,
        settings: MachineSettings,
        plan: WatchPlan,
        panel: Panel,
        serial: Serial,
        emit: Callable[[Record], None],
        *,
        is_drifting: bool,
        cut_clips: dict[str, EventRecord],
    ) -> None:
        self._settings, self._plan, self._panel = settings, plan, panel
        self._serial, self._emit, self._cut_clips = serial, emit, cut_clips
        self._model = model = plan.model
        self._events, self._recorder = EventWatch(plan), self._new_recorder()
        self._smoothers = Smoothers(model, settings.smoothing_s, settings.deadband)
        self._last_time: float | None = None
        self._spikes = np.zeros(model.window.n_channels, np.intp)
        self._is_after_gap, self._reminder_time = False, plan.check_due
        self._raised_before: set[str] = set()
        """The alarms of events that were already in progress where the signal was taken up again."""
        self.drift = Drift(settings.drift_span_s, settings.drift_share, in_alarm=is_drifting)
        for name in panel.alarms.keys() - set(plan.armed):
            panel.clear(name)

    def take(self, seen: Observation, run: Run, time: float) -> Answer | None:
        """Judge the next window, which ended at `time`. Gives an answer if it is a reported one."""
        if seen.fresh is not None:
            for clip in self._recorder.push(seen.fresh, seen.end_s):
                self._emit(clip)
        if seen.is_replayed:
            self._replay(seen)
            return None
        self._judge_events(seen, run, time)
        if not seen.is_reported:
            return None
        self._spikes += seen.readings.spikes[0]
        if self._is_after_gap and self._last_time is not None:
            self._smoothers.fade(abs(time - self._last_time - self._model.window_s))
        self._last_time, self._is_after_gap = time, False
        answer = replace(
            self._answer(seen),
            status=seen.status,
            is_degraded=bool(seen.readings.is_degraded[0]),
            charge=seen.charge,
        )
        if run.may_be_late:
            answer = answer.of_unknown_age()
        if not run.is_backlog:
            self._judge_states(answer, seen, run, time)
        if time > self._reminder_time:
            _log.warning(f"{self._settings.name}: {CHECK_DUE}")
            self._reminder_time = time + _REMINDER_S
        row, quality = seen.row(), "bad" if run.is_backlog else answer.quality
        row |= {name: getattr(seen.charge, name) for name in KEPT} if seen.charge else {}
        self._emit(Reading(self._settings.name, time, row, quality, answer.state, answer.level, answer.trend))
        return answer

    def sensors(self, seen: Observation) -> tuple[Sensor, ...]:
        model, failed = self._model, seen.readings.failed[0]
        faults = model.health.faults(seen.batch.vitals[seen.index]) if failed.any() else [None] * len(failed)
        faults = [
            fault or SILENT if has_failed else None for fault, has_failed in zip(faults, failed, strict=True)
        ]
        levels = zip(
            seen.batch.loudness_db[seen.index].tolist(), *model.stop.trained_db.tolist(), strict=True
        )
        rows = [(*row, n) for row, n in zip(levels, self._spikes.tolist(), strict=True)]
        return tuple(Sensor(model.channels.name(i), fault, *rows[i]) for i, fault in enumerate(faults))

    def break_off(self) -> None:
        """The signal has a gap here, which no event or clip may span."""
        ended = {event.label for event in self._events.finish()}
        for name, targets in self._plan.events.items():
            if ended.intersection(targets):
                self._panel.clear(name)
        for clip in self._recorder.finish():
            self._emit(clip)
        self._recorder, self._is_after_gap, self._raised_before = self._new_recorder(), True, set()

    def begin_signal(self) -> None:
        """What comes after this gap continues nothing, so its events must not depend on what came before."""
        self._events.begin_signal()

    def _new_recorder(self) -> Recorder:
        return Recorder(
            self._model.rate_hz, self._model.window_s, self._settings.clip_before_s, self._cut_clips
        )

    def _replay(self, seen: Observation) -> None:
        self._events.push(seen)
        self._raised_before = {
            name
            for name, targets in self._plan.events.items()
            if (event := self._events.to_report(targets, seen, is_reported=False))
            and seen.end_s - event.raised_s >= self._panel.alarms[name].rule.on_delay_s
        }

    def _judge_events(self, seen: Observation, run: Run, time: float) -> None:
        ended = self._events.push(seen)
        for name, targets in self._plan.events.items():
            if not any(target in seen.targets for target in targets):
                continue
            event = self._events.to_report(targets, seen, is_reported=self._panel.alarms[name].held.active)
            for over in (each for each in ended if each.label in targets):
                self._recorder.extend(name, over.end_s, over.peak, is_open=event is not None)
            message, hop_s = partial(_event_message, event, run, time), self._plan.rules[targets[0]].hop_s
            if event and name in self._raised_before:
                self._panel.carry_on(name)
            self._raised_before.discard(name)
            is_raised = self._panel.judge(name, event is not None, hop_s, message, seen.file_s)
            if event and is_raised:
                earlier_s = max(round(event.raised_s - event.start_s - self._model.window_s, 3), 0.0)
                self._keep_clip(name, event.label, seen, run, time, is_open=True, earlier_s=earlier_s)
            if event:
                self._recorder.extend(name, event.end_s, event.peak, is_open=True)

    def _answer(self, seen: Observation) -> Answer:
        model, readings = self._model, seen.readings
        evidence, reason = self._events.take_evidence(), readings.reason[0]
        if seen.status == SENSOR_FAULT:
            self._smoothers.reset()
            return Answer("sensor_fault", reason=reason)
        quality, novelty = "good" if seen.status == OK else "uncertain", float(readings.novelty[0])
        if readings.stop[0] != Stop.NONE:
            self._smoothers.reset()
            stops, label = with_role(model.roles, Role.STOPPED), readings.label[0]
            state = label if label in stops else next(iter(stops), "stopped")
            return Answer("stopped", quality, state, novelty=novelty, reason=reason)
        smoother = self._smoothers.push(readings, is_familiar=seen.status in TRUSTED)
        # An event is over in seconds, so its label is shown without waiting for the smoothing.
        state = self._events.happening or smoother.state
        p = smoother.probabilities if state == smoother.state else readings.probabilities[0]
        confidence = float(p[model.labels.index(state)]) if state else None
        level, low, high = smoother.levels or (None, None, None)
        trend = level if model.has_levels else confidence if evidence is None else evidence
        return Answer("running", quality, state, confidence, level, low, high, novelty, trend, reason)

    def _judge_states(self, answer: Answer, seen: Observation, run: Run, time: float) -> None:
        is_running, is_trusted = answer.condition == "running", seen.status in TRUSTED
        if is_running:
            self.drift.push(not is_trusted, self._model.window_s)
        conditions: dict[str, bool | None] = {
            "sensor_fault": answer.condition == "sensor_fault" or answer.is_degraded,
            "drift": self.drift.is_high,
            LINER_IMPACTS: self._strikes_liner(answer),
        }
        # An unfamiliar window neither raises nor clears a load alarm, since a mill that is running down would read
        # as underloaded.
        is_known = is_trusted or seen.readings.stop[0] in (Stop.QUIET, Stop.NO_TURN)
        for name, states in self._plan.states.items():
            conditions[name] = answer.state in states if is_known else None
        for name in filter(conditions.__contains__, self._plan.armed):
            message = partial(self._message, name, answer)
            is_raised = self._panel.judge(name, conditions[name], self._model.window_s, message, seen.file_s)
            if name == "sensor_fault":
                failed = (
                    frozenset(s.name for s in self.sensors(seen) if s.fault)
                    if conditions[name]
                    else frozenset()
                )
                is_raised |= self._panel.follow(name, failed, self._model.window_s, message, seen.file_s)
            if is_raised:
                label = answer.state if name in self._plan.states else None
                self._keep_clip(name, label, seen, run, time, is_open=False)

    def _strikes_liner(self, answer: Answer) -> bool | None:
        given = self._settings.alarms.get(LINER_IMPACTS)
        n_strikes = answer.charge.liner_impacts if answer.charge else None
        if answer.condition == "stopped" or not (given and given.limit):
            return False
        return None if n_strikes is None else n_strikes >= given.limit

    def _message(self, name: str, answer: Answer) -> str:
        if name == "sensor_fault":
            return (
                f"Sensor fault: {answer.reason}" + ". The other sensors give the answer" * answer.is_degraded
            )
        if name == LINER_IMPACTS and answer.charge:
            return f"Liner impacts: {answer.charge.liner_impacts:.2g} a turn"
        if name == "drift":
            latest = f". In the latest, {answer.reason}" if answer.reason else ""
            return (
                f"Drift: {self.drift.share * 100:.0f} % of recent windows are unfamiliar to the model{latest}"
            )
        level = "" if answer.level is None else f" at level {answer.level:.3g}"
        return f"{_capital(answer.state or name)}{level}"

    def _keep_clip(
        self,
        name: str,
        label: str | None,
        seen: Observation,
        run: Run,
        time: float,
        *,
        is_open: bool,
        earlier_s: float = 0.0,
    ) -> None:
        event = EventRecord(
            id=self._serial(),
            time=time,
            machine=self._settings.name,
            alarm=name,
            label=label,
            file=seen.file,
            signal_s=seen.file_s,
            start_s=0,
            end_s=0,
            peak=None,
            rate_hz=self._model.rate_hz,
            samples=seen.copy_samples(),
        )
        normal = self._events.normal_before(seen) if is_open else None
        for clip in self._recorder.begin(event, is_open=is_open, normal=normal, earlier_s=earlier_s):
            self._emit(clip)


def _event_message(event: Event | None, run: Run, time: float) -> str:
    label = event.label if event else ""
    what = "Unfamiliar signal" if label == UNFAMILIAR else f"{_capital(label)} detected"
    when = f" in an old file, from {stamp(time)}" if run.is_backlog else ""
    return what + when + (f": {event.reason}" if event and event.reason else "")


def _capital(text: str) -> str:
    return text[:1].upper() + text[1:]
