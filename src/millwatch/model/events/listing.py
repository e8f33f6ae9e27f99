"""The events of many recordings, as a table. An event runs on from a file into the one that continues it."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

import numpy as np

from millwatch.model.events.rule import EventRule
from millwatch.model.events.tracker import Event, EventTracker
from millwatch.model.readings import Columns, Readings, frame_of
from millwatch.model.series import Place
from millwatch.wording import listed

if TYPE_CHECKING:
    import pandas as pd

_COLUMNS = [field.name for field in fields(Event)]
_log = logging.getLogger("millwatch")


def list_events(
    rule: EventRule, named: Iterable[tuple[str, Readings]], places: Mapping[str, Place] | None = None
) -> "pd.DataFrame":
    """`event_columns` as a data frame."""
    return frame_of(event_columns(rule, named, places))


def event_columns(
    rule: EventRule, named: Iterable[tuple[str, Readings]], places: Mapping[str, Place] | None = None
) -> Columns:
    """A row for each event, under the file in which it starts. Its times count from that file's start."""
    rows: list[dict[str, Any]] = []
    signals: dict[str, _Signal] = {}
    unwatched = Unwatched()
    for file, readings in named:
        unwatched.add(rule, file, readings)
        signal = _Signal(EventTracker(rule))
        if place := (places or {}).get(file):
            rows += signals.setdefault(place.signal, signal).push(file, readings, place.origin_s)
        else:
            rows += signal.push(file, readings, 0.0)
            signal.finish()
    for signal in signals.values():
        signal.finish()
    unwatched.tell()
    texts = "file", "label", "reason", "time"
    return {
        name: np.array([row[name] for row in rows], object if name in texts else float)
        for name in ("file", *_COLUMNS, "time")
    }


class Unwatched:
    """The parts of files in which no event could be heard. Untold, they would let an empty table pass for no iron."""

    def __init__(self) -> None:
        self._shares: dict[str, dict[str, float]] = {}
        """By cause and file, the share of the windows."""

    def add(self, rule: EventRule, file: str, readings: Readings) -> None:
        is_faulty = np.isnan(readings.novelty)
        is_stopped = np.isnan(rule.evidence(readings)) & ~is_faulty
        for cause, windows in ("a sensor was at fault", is_faulty), ("the machine stood still", is_stopped):
            if windows.any():
                self._shares.setdefault(cause, {})[file] = float(windows.mean())

    def tell(self) -> None:
        """Give one warning for each cause, however many files it concerns."""
        for cause, shares in self._shares.items():
            percent = 100 * sum(shares.values()) / len(shares)
            _log.warning(
                f"{listed(shares)}: {cause} for {percent:.3g} % of the time, when no event could be heard."
            )


@dataclass
class _Signal:
    """The files of one signal, in order. The tracker runs on the signal's time, and each row on its file's."""

    tracker: EventTracker
    last_start_s: float = -np.inf
    open_row: tuple[dict[str, Any], float] | None = None
    """The row of an event that has not ended yet, and the origin of its file."""

    def push(self, file: str, readings: Readings, origin_s: float) -> list[dict[str, Any]]:
        """The rows of the events that start in this file. The last may still be added to."""
        readings = readings.delayed(origin_s)
        if len(readings):
            if readings.start_s[0] - self.last_start_s > 1.5 * self.tracker.rule.hop_s:
                self.finish()  # A file between them could not be read.
            self.last_start_s = readings.start_s[-1]
        rows = []
        for event in filter(None, [*self.tracker.push(readings), self.tracker.open]):
            if self.open_row is None:
                first = np.searchsorted(readings.start_s, [event.start_s])
                rows.append({"file": file, "time": readings[first].time[0]})
                self.open_row = rows[-1], origin_s
            self._note(event)
            if event is not self.tracker.open:
                self.open_row = None
        return rows

    def finish(self) -> None:
        for event in self.tracker.finish():
            self._note(event)
        self.open_row = None

    def _note(self, event: Event) -> None:
        assert self.open_row is not None
        row, origin_s = self.open_row
        for name in _COLUMNS:
            row[name] = getattr(event, name) - origin_s if name.endswith("_s") else getattr(event, name)
