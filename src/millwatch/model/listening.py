"""Whole recordings heard for events, with the stretches in which their labels say that one happens."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from millwatch import progress
from millwatch.model.events import EventRule
from millwatch.model.intake import ChannelChoice, Source
from millwatch.model.model import Model
from millwatch.model.readings import Readings
from millwatch.recordings import Entry

Span = tuple[float, float]


@dataclass(frozen=True)
class Heard:
    file: str
    readings: Readings
    spans: list[Span]
    """The true events. All else is taken as normal running."""

    def without_events(self) -> Readings:
        """The readings, with no answer in any window that holds part of a true event."""
        readings, near = self.readings, np.zeros(len(self.readings), bool)
        for start_s, end_s in self.spans:
            near |= (readings.end_s > start_s) & (readings.start_s < end_s)
        probabilities = np.where(near[:, None], np.nan, readings.probabilities)
        return replace(
            readings, novelty=np.where(near, np.nan, readings.novelty), probabilities=probabilities
        )


def listen(
    model: Model, rule: EventRule, entries: Iterable[Entry], rate_hz: float | None, channels: ChannelChoice
) -> Iterator[Heard]:
    """Each listed file, once and whole."""
    by_file: dict[tuple[object, ...], list[Entry]] = {}
    for entry in entries:
        by_file.setdefault((entry.path.resolve(), str(entry.channels)), []).append(entry)
    for rows in progress.track(by_file.values(), "Listening for events"):
        source = Source.open(replace(rows[0], start_s=None, end_s=None), rate_hz, channels)
        spans = [
            (row.start_s or 0.0, row.end_s or math.inf)
            for row in rows
            if model.is_event(row.label, rule.target)
        ]
        yield Heard(source.name, model.read(source, rule.hop_s), spans)
