"""The records that the analysis passes to the journal and the outputs. Times are in seconds since 1970."""

import math
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray

from millwatch.monitor.alarms.alarm import Alarm
from millwatch.monitor.inbox import FileMark

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
RECORDING, WHOLE, CUT = "recording", "whole", "cut"
"""The states of a clip. A gap in the signal, or the monitor's end, leaves it cut short."""


def moment(seconds: float) -> datetime:
    """Return the time in UTC. Unlike `datetime.fromtimestamp` on Windows, this accepts times before 1970."""
    return _EPOCH + timedelta(seconds=seconds)


def stamp(seconds: float | None) -> str | None:
    """Return the time as ISO 8601 in UTC.

    >>> stamp(1.5)
    '1970-01-01T00:00:01.500Z'
    """
    if seconds is None:
        return None
    return moment(seconds).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def plain(value: Any) -> Any:
    """Return the value in a form that JSON and SQLite can hold. Numbers are rounded as `predict` rounds them."""
    if isinstance(value, float):
        return round(value, 6) if math.isfinite(value) else None
    if isinstance(value, str) and not value.isascii():  # A file's name need not be valid Unicode.
        return value.encode(errors="backslashreplace").decode()
    return value


class Serial:
    """Gives rising ids. They follow the clock, so they keep rising across a restart even if the journal is lost."""

    def __init__(self, last: int = 0) -> None:
        self.last = last

    def __call__(self) -> int:
        self.last = max(self.last + 1, int(time.time() * 1000))
        return self.last


@dataclass(frozen=True)
class Reading:
    """The monitor's result for one window."""

    machine: str
    time: float
    row: dict[str, Any]
    """The prediction row."""
    quality: str
    state: str | None
    smoothed_level: float | None
    trend: float | None
    """The value that the machine's trend shows."""


@dataclass(frozen=True)
class AlarmChange:
    """One change of an alarm. The fields are the columns of the journal's table `alarms`."""

    id: int
    time: float
    machine: str
    alarm: str
    change: str
    """One of raised, updated, cleared, acknowledged, shelved, unshelved, and restored (after a restart)."""
    state: str
    in_alarm: bool
    priority: str
    trips: int
    message: str
    signal_s: float | None = None
    """The time in the signal at which it was decided."""
    operator: str | None = None
    note: str | None = None

    def to_json(self) -> dict[str, Any]:
        values = {key: plain(value) for key, value in vars(self).items()}
        return values | {"time": stamp(self.time), "in_alarm": bool(self.in_alarm)}


@dataclass(frozen=True)
class AlarmRecord:
    change: AlarmChange
    after: Alarm


@dataclass(frozen=True)
class EventRecord:
    """An event with its clip. It is sent when the event opens, and again when the clip has ended."""

    id: int
    time: float
    machine: str
    alarm: str
    label: str | None
    file: str
    signal_s: float
    start_s: float
    """The event's place in its clip."""
    end_s: float
    peak: float | None
    rate_hz: float
    samples: NDArray[np.float32] = field(repr=False)
    running: tuple[float, float, str] | None = None
    """The start, the end and the label of the normal running before it, in the seconds of its clip."""
    clip_state: str = RECORDING


@dataclass(frozen=True)
class ClipPart:
    """The samples that a growing clip has gained, from its sample number `first` on."""

    event: EventRecord
    first: int
    samples: NDArray[np.float32] = field(repr=False)


@dataclass(frozen=True)
class FileProgress:
    machine: str
    mark: FileMark


@dataclass(frozen=True)
class StateNumbers:
    machine: str
    states: tuple[str, ...]


@dataclass(frozen=True)
class TrendQuantity:
    """Says which quantity the `trend` of the following readings holds."""

    machine: str
    quantity: str


Record = Reading | AlarmRecord | EventRecord | ClipPart | FileProgress | StateNumbers | TrendQuantity
