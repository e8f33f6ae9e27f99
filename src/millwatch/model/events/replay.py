"""Whole signals read for events, with the segments in which their labels say that one happens.

Files that continue each other are one signal, as they are in `predict` and the monitor, whatever their labels.
"""

import logging
import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import PurePath

import numpy as np

from millwatch import progress
from millwatch.cores import parallel_map
from millwatch.logs import collected
from millwatch.model.events.rule import EventRule
from millwatch.model.fingerprint import fingerprint_of
from millwatch.model.health import examine
from millwatch.model.model import Model
from millwatch.model.readings import Readings
from millwatch.model.series import Place
from millwatch.recordings import Entry
from millwatch.recordings.channels import ChannelChoice
from millwatch.recordings.source import Source
from millwatch.wording import natural_order

log = logging.getLogger("millwatch")

Span = tuple[float, float]


@dataclass(frozen=True)
class Replayed:
    """One unbroken signal. Its times count from the start of its first file."""

    name: str
    readings: Readings
    spans: Sequence[Span] = ()
    """The true events. All else is taken as normal running."""
    places: Sequence[Place] = ()
    """Its files in order, if there are several."""

    def file_at(self, time_s: float) -> tuple[str, float]:
        """The first file that holds this time, and the time at which that file starts."""
        if not self.places:
            return self.name, 0.0
        index = bisect_right(
            self.places, time_s, 1, key=lambda place: (place.own.begin - 0.5) / place.rate_hz
        )
        return self.places[index - 1].own.entry.file, self.places[index - 1].origin_s

    def without_events(self) -> "Replayed":
        """A copy with no answer in any window that holds part of a true event."""
        readings = deepcopy(self.readings)
        for start_s, end_s in self.spans:
            rows = np.arange(
                readings.end_s.searchsorted(start_s, "right"), readings.start_s.searchsorted(end_s)
            )
            readings.withdraw(rows, "it is labelled as an event")
        return replace(self, readings=readings)


def whole_files(entries: Iterable[Entry]) -> list[tuple[Entry, list[Entry]]]:
    """Each listed recording once, whole and unlabelled, with the rows that list it.

    They come in the order of their paths, since a manifest may be sorted by label.
    """
    by_file = defaultdict(list)
    for entry in entries:
        file = entry.path.resolve() if entry.recording is None else id(entry.recording)
        by_file[file, str(entry.channels)].append(entry)
    return [
        (replace(rows[0], label=None, level=None, start_s=None, end_s=None), rows)
        for rows in sorted(by_file.values(), key=lambda rows: natural_order(rows[0].path.as_posix()))
    ]


def replay(
    model: Model, rule: EventRule, entries: Iterable[Entry], rate_hz: float | None, channels: ChannelChoice
) -> list[Replayed]:
    """Read each listed file once and whole, as `Model.events` does."""
    files = whole_files(entries)
    named, places = model.read_entries([whole for whole, _ in files], rule.hop_s, rate_hz, channels, rule)
    signals = defaultdict(list)
    for index, ((name, readings), (_, rows)) in enumerate(zip(named, files, strict=True)):
        events = [row for row in rows if model.is_event(row.label, rule.target)]
        part = Replayed(name, readings, [(row.start_s or 0.0, row.end_s or math.inf) for row in events])
        signals[places[name].signal if name in places else index].append(part)
    return [
        _joined(parts, [places[part.name] for part in parts]) if len(parts) > 1 else parts[0]
        for parts in signals.values()
    ]


def _joined(parts: list[Replayed], places: list[Place]) -> Replayed:
    readings, spans = [], []
    for part, place in zip(parts, places, strict=True):
        readings.append(part.readings.delayed(place.origin_s))
        last_s = place.own.end / place.rate_hz
        spans += [
            (place.origin_s + start_s, last_s if end_s == math.inf else place.origin_s + end_s)
            for start_s, end_s in part.spans
        ]
    return Replayed(f"{parts[0].name} to {parts[-1].name}", Readings.join(readings), spans, places)


def new_to(
    model: Model, entries: Iterable[Entry], rate_hz: float | None, channels: ChannelChoice
) -> list[Entry]:
    """The rows of the recordings that the model was not trained on."""

    def is_known(file: tuple[Entry, list[Entry]]) -> bool:
        whole, rows = file
        advance(1)
        with collected():  # A file's oddities are told when it is read.
            source = Source.open(whole, rate_hz, channels)
            return _was_trained_on(model, source, [row.start_s or 0 for row in rows])

    files = whole_files(entries)
    with progress.task("Looking for training recordings", len(files)) as advance:
        marked = list(zip(files, parallel_map(is_known, files), strict=True))
    if known := [whole.file for (whole, _), skipped in marked if skipped]:
        log.warning(
            f"The model was trained on {len(known)} of the recordings, such as {known[0]}, so those are skipped."
        )
    return [row for (_, rows), skipped in marked if not skipped for row in rows]


def _was_trained_on(model: Model, source: Source, starts_s: Iterable[float]) -> bool:
    """Segments are looked for at the start, at `starts_s`, and wherever one began in a training file of this name."""
    known, name = {row["fingerprint"] for row in model.trained_on}, PurePath(source.name).name
    namesakes = (row["start_s"] or 0 for row in model.trained_on if row["file"].endswith(name))
    starts = {round(start_s * source.rate_hz) for start_s in (0, *starts_s, *namesakes)}
    waiting, position = {start: model.stream(source).intake for start in starts}, 0
    for block in source.blocks:
        for start in [start for start in waiting if start < position + block.shape[1]]:
            cuts = waiting[start].push(block[:, max(0, start - position) :])
            if fingerprint := next(filter(None, (fingerprint_of(*examine(cut)) for cut in cuts)), None):
                if fingerprint in known:
                    return True
                del waiting[start]
        if not waiting:
            break
        position += block.shape[1]
    return False
