"""Scoring events: how many are caught, how soon, and how often the alarm is false."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from millwatch.logs import collected
from millwatch.model.events.calibration import most_events, watched_hours
from millwatch.model.events.listing import list_events
from millwatch.model.events.replay import Replayed, Span
from millwatch.model.model import Model
from millwatch.model.readings import Readings

PROMPT_S = 1.5
"""The longest delay that still lets a plant stop the feed."""
# Labels that end one file and begin the next are one event, although their times are rounded.
_TOUCHING_S = 0.01


@dataclass(frozen=True)
class EventScores:
    """How a model's alarms compare with the true events.

    An alarm catches an event if it is raised after the event's start, and while a window still holds part of it. Labels
    often start late, so an alarm also does if it is raised less than a window before the start, and lasts into the
    event. Any other alarm is false, even one that happens to be open when an event comes.
    """

    target: str
    truth: pd.DataFrame
    """A row for each true event: `file`, `start_s`, `end_s` and `delay_s`, which is NaN where it was missed."""
    alarms: pd.DataFrame
    """A row for each alarm, as from `Model.events`, with the column `false`."""
    normal_hours: float

    @classmethod
    def of(cls, model: Model, target: str, file: str, readings: Readings, spans: Iterable[Span]) -> Self:
        """Score the readings of one unbroken recording, whose true events lie at `spans`, in seconds."""
        rule = model.event_rule(target)
        with collected():  # Stops and faults are told once for all the files, by whoever reads them.
            alarms = list_events(rule, [(file, readings)])
        starts, ends = np.array(list(_merged(spans))).reshape(-1, 2).T
        ends = np.minimum(ends, readings.end_s[-1])
        raised = alarms["raised_s"].to_numpy()
        latest = np.searchsorted(starts, raised) - 1
        reach_s = model.window_s + rule.hop_s * (rule.n_smoothed - 1)
        true = raised <= np.append(ends, -np.inf)[latest] + reach_s
        next_s = np.append(starts, np.inf)[latest + 1]
        is_early = ~true & (next_s - raised < model.window_s) & (alarms["end_s"].to_numpy() > next_s)
        latest, true = latest + is_early, true | is_early
        delays = np.full(len(starts), np.nan)
        np.fmin.at(delays, latest[true], np.maximum(raised[true] - starts[latest[true]], 0))
        truth = pd.DataFrame({"file": file, "start_s": starts, "end_s": ends, "delay_s": delays})
        normal_hours = max(0.0, watched_hours(readings, rule) - np.maximum(ends - starts, 0).sum() / 3600)
        return cls(rule.target, truth, alarms.assign(false=~true), normal_hours)

    @classmethod
    def of_signals(cls, model: Model, target: str, signals: Iterable[Replayed]) -> Self:
        """Score several signals. Each event and each alarm is listed under the file in which it starts."""
        parts = []
        for signal in signals:
            part = cls.of(model, target, signal.name, signal.readings, signal.spans)
            parts.append(
                replace(part, truth=_by_file(part.truth, signal), alarms=_by_file(part.alarms, signal))
            )
        return cls.join(parts)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        truth = pd.concat([part.truth for part in parts], ignore_index=True)
        alarms = pd.concat([part.alarms for part in parts], ignore_index=True)
        return cls(parts[0].target, truth, alarms, sum(part.normal_hours for part in parts))

    @property
    def counts(self) -> tuple[int, int, int]:
        """How many events were caught, how many happened, and how many alarms were false."""
        return int(self.truth["delay_s"].count()), len(self.truth), int(self.alarms["false"].sum())

    @property
    def is_prompt(self) -> pd.Series:
        """By true event, whether its alarm came within `PROMPT_S`."""
        return self.truth["delay_s"] <= PROMPT_S + 1e-9

    def to_dict(self) -> dict[str, str | float | None]:
        """The figures. Shares and delays are None without true events, and rates without normal running."""
        delays, n_false, hours = self.truth["delay_s"], self.counts[2], self.normal_hours or math.nan
        figures = {
            "n_events": len(delays),
            "caught": delays.notna().mean(),
            "caught_promptly": self.is_prompt.mean(),
            "prompt_s": PROMPT_S,
            "median_delay_s": delays.median(),
            "longest_delay_s": delays.max(),
            "normal_hours": self.normal_hours,
            "false_alarms": n_false,
            "false_alarms_per_hour": n_false / hours,
            "false_alarms_per_hour_upper": most_events(n_false) / hours,
        }
        return {"target": self.target, **{name: None if pd.isna(x) else x for name, x in figures.items()}}


def _by_file(rows: pd.DataFrame, signal: Replayed) -> pd.DataFrame:
    """The rows of a signal, each with its file's name and with times that count from that file's start."""
    if not signal.places or rows.empty:
        return rows
    files, origins_s = zip(*map(signal.file_at, rows["start_s"]), strict=True)
    times = rows.columns.intersection(["start_s", "raised_s", "end_s", "peak_s"])
    return rows.assign(
        file=pd.array(files, "str"), **{name: rows[name] - np.array(origins_s) for name in times}
    )


def _merged(spans: Iterable[Span]) -> Iterator[Span]:
    current = None
    for start, end in sorted(spans):
        if current and start > current[1] + _TOUCHING_S:
            yield current
            current = None
        current = (current[0], max(current[1], end)) if current else (start, end)
    if current:
        yield current
