"""Prometheus metrics, computed at each scrape. The web server offers them at /metrics."""

import math
from collections.abc import Callable, Iterator

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from millwatch.monitor.alarms.alarm import STATES
from millwatch.monitor.status import CONDITIONS, QUALITIES, Board, Status

_Value = Callable[[Status], float | None]
_GAUGES: dict[str, tuple[str, _Value]] = {
    "quality": ("0 good, 1 uncertain, 2 bad", lambda s: QUALITIES.index(s.answer.quality)),
    "condition": (
        ", ".join(f"{code} {name}" for code, name in enumerate(CONDITIONS)),
        lambda s: CONDITIONS.index(s.answer.condition),
    ),
    "ne107": ("The NAMUR NE 107 status", lambda s: s.ne107),
    "level": ("The smoothed level", lambda s: s.answer.level),
    "confidence": ("The probability of the state", lambda s: s.answer.confidence),
    "novelty": (
        "How far the window lies from the training data; above 1 it is unfamiliar",
        lambda s: s.answer.novelty,
    ),
    "unfamiliar_ratio": ("The recent share of unfamiliar windows", lambda s: s.unfamiliar_share),
    "rpm": ("The mill's speed, in turns a minute", lambda s: s.charge.rpm),
    "toe_degrees": ("The angle of the charge's toe", lambda s: s.charge.toe_deg),
    "shoulder_degrees": ("The angle of the charge's shoulder", lambda s: s.charge.shoulder_deg),
    "impact_degrees": ("The angle at which balls strike bare liner", lambda s: s.charge.impact_deg),
    "liner_impacts": ("The number of impacts on bare liner in a turn", lambda s: s.charge.liner_impacts),
    "age_seconds": ("The time since the last window ended", lambda s: s.age_s),
    "lag_seconds": ("The time from the last window's arrival to its reading", lambda s: s.lag_s),
}
_COUNTERS: dict[str, tuple[str, _Value]] = {
    "windows": ("The number of windows that were analysed", lambda s: s.windows),
    "lost_samples": ("Samples lost before the analysis", lambda s: s.lost_samples),
    "gaps": ("The number of gaps in the signal", lambda s: s.gaps),
}


class Metrics(Collector):
    def __init__(self, board: Board) -> None:
        self._board = board

    def collect(self) -> Iterator[Metric]:
        board, statuses = self._board, self._board.statuses()
        yield CounterMetricFamily("millwatch_heartbeat", "Advanced by the analysis loop", board.heartbeat)
        for kind, table in ((GaugeMetricFamily, _GAUGES), (CounterMetricFamily, _COUNTERS)):
            for name, (meaning, value_of) in table.items():
                family = kind(f"millwatch_{name}", meaning, labels=["machine"])
                for status in statuses:
                    value = value_of(status)
                    family.add_metric([status.machine], math.nan if value is None else value)
                yield family
        state = GaugeMetricFamily("millwatch_state", "1 for the present state", labels=["machine", "state"])
        by_alarm = ["machine", "alarm"]
        in_alarm = GaugeMetricFamily("millwatch_in_alarm", "1 while in alarm or latched", labels=by_alarm)
        codes = ", ".join(f"{code} {name}" for code, name in enumerate(STATES))
        alarm_state = GaugeMetricFamily("millwatch_alarm_state", codes, labels=by_alarm)
        trips = CounterMetricFamily(
            "millwatch_alarm_trips", "How often the alarm was raised", labels=by_alarm
        )
        armed = GaugeMetricFamily("millwatch_alarm_armed", "1 if the alarm is armed", labels=by_alarm)
        meaning = "0 good, 1 uncertain, 2 bad: the alarm is not armed, or has no signal"
        quality = GaugeMetricFamily("millwatch_alarm_quality", meaning, labels=by_alarm)
        for status in statuses:
            for label in status.plan.model.labels:
                state.add_metric([status.machine, label], label == status.answer.state)
            for name, alarm in status.alarms.items():
                in_alarm.add_metric([status.machine, name], alarm.in_alarm)
                alarm_state.add_metric([status.machine, name], STATES.index(alarm.state))
                trips.add_metric([status.machine, name], alarm.held.trips)
                armed.add_metric([status.machine, name], name in status.plan.armed)
                quality.add_metric([status.machine, name], QUALITIES.index(status.alarm_quality(name)))
        failing = GaugeMetricFamily("millwatch_failing", "1 while a part cannot do its job", labels=["part"])
        dropped = CounterMetricFamily(
            "millwatch_dropped", "Records that a part of the monitor had to drop", labels=["part"]
        )
        for part in board.dropped | board.problems:
            failing.add_metric([part], bool(board.problems.get(part)))
        for part, count in dict(board.dropped).items():
            dropped.add_metric([part], count)
        yield from (state, in_alarm, alarm_state, trips, armed, quality, failing, dropped)
