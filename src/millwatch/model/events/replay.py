"""Whole recordings read for events, with the segments in which their labels say that one happens."""

import logging
import math
from collections.abc import Iterable, Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import PurePath

import numpy as np
from numpy.typing import NDArray

from millwatch import progress
from millwatch.model.events.rule import EventRule
from millwatch.model.fingerprint import fingerprint_of
from millwatch.model.health import examine
from millwatch.model.model import Model
from millwatch.model.readings import Readings
from millwatch.recordings import Entry
from millwatch.recordings.channels import ChannelChoice
from millwatch.recordings.source import Source

log = logging.getLogger("millwatch")

Span = tuple[float, float]


@dataclass(frozen=True)
class Replayed:
    file: str
    readings: Readings
    spans: list[Span]
    """The true events. All else is taken as normal running."""

    def without_events(self) -> Readings:
        """The readings, with no answer in any window that holds part of a true event."""
        readings = deepcopy(self.readings)
        for start_s, end_s in self.spans:
            rows = np.arange(
                readings.end_s.searchsorted(start_s, "right"), readings.start_s.searchsorted(end_s)
            )
            readings.withdraw(rows, "it is labelled as an event")
        return readings


def replay(
    model: Model,
    rule: EventRule,
    entries: Iterable[Entry],
    rate_hz: float | None,
    channels: ChannelChoice,
    *,
    new_only: bool = False,
) -> Iterator[Replayed]:
    """Read each listed file once and whole. With `new_only`, skip those that the model was trained on."""
    by_file: dict[tuple[object, ...], list[Entry]] = {}
    for entry in entries:
        by_file.setdefault((entry.path.resolve(), str(entry.channels)), []).append(entry)
    trained_on = []
    for rows in progress.track(by_file.values(), "Listening for events"):
        source = Source.open(replace(rows[0], start_s=None, end_s=None), rate_hz, channels)
        starts_s = [row.start_s or 0 for row in rows]
        readings = (
            read_if_new(model, source, rule, starts_s) if new_only else model.read(source, rule.hop_s, rule)
        )
        if readings is None:
            trained_on.append(source.name)
            continue
        events = [row for row in rows if model.is_event(row.label, rule.target)]
        yield Replayed(source.name, readings, [(row.start_s or 0.0, row.end_s or math.inf) for row in events])
    if trained_on:
        log.warning(
            "The model was trained on %d of the recordings, such as %s, so those are skipped.",
            len(trained_on),
            trained_on[0],
        )


def read_if_new(
    model: Model, source: Source, rule: EventRule, starts_s: Iterable[float] = ()
) -> Readings | None:
    """The readings of a source, or None if the model was trained on a segment of it. The source is read only once.

    Segments are looked for at the start, at `starts_s`, and wherever one began in a training file of this name.
    """
    known, name = {row["fingerprint"] for row in model.trained_on}, PurePath(source.name).name
    namesakes = (row["start_s"] or 0 for row in model.trained_on if row["file"].endswith(name))
    starts = {round(start_s * source.rate_hz) for start_s in (0, *starts_s, *namesakes)}
    waiting = {start: model.stream(source).intake for start in starts}
    is_new = True

    def while_new() -> Iterator[NDArray[np.floating]]:
        nonlocal is_new
        position = 0
        for block in source.blocks:
            yield block
            end = position + block.shape[1]
            for start in [start for start in waiting if start < end]:
                cuts = waiting[start].push(block[:, max(0, start - position) :])
                if fingerprint := next(filter(None, (fingerprint_of(*examine(cut)) for cut in cuts)), None):
                    del waiting[start]
                    if fingerprint in known:
                        is_new = False
                        return
            position = end

    readings = model.read(replace(source, blocks=while_new(), seek=None), rule.hop_s, rule)
    return readings if is_new else None
