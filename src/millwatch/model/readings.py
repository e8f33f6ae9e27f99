"""What a model says of a run of windows."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from datetime import datetime
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from millwatch.model.stops import Stop
from millwatch.novelty.scale import N_SCORES
from millwatch.recordings.clock.zones import iso_times, seconds_of

if TYPE_CHECKING:
    import pandas as pd

STATUSES = OK, DEGRADED, UNFAMILIAR, SENSOR_FAULT = "ok", "degraded", "unfamiliar", "sensor_fault"
"""The statuses, from best to worst. A window that is both degraded and unfamiliar has the worse status."""
TRUSTED = OK, DEGRADED
"""The statuses whose answers hold, within their interval or confidence."""
_STATUSES = np.array(STATUSES, object)

Columns = dict[str, NDArray[Any]]
"""A table: arrays of numbers, or of texts and None, by name."""


@dataclass(frozen=True)
class Readings:
    """Arrays with a row a window. A window with the status `sensor_fault` has NaN in every answer."""

    labels: tuple[str, ...]
    start_s: NDArray[np.float64]
    end_s: NDArray[np.float64]
    novelty: NDArray[np.float64]
    """How far the window lies from the training data. Above 1 it is unfamiliar."""
    probabilities: NDArray[np.float64]
    """Shape (n_windows, n_labels)."""
    choice: NDArray[np.intp]
    """The index of the label, or -1."""
    levels: NDArray[np.float64]
    """Rows of (level, low, high), where the ends are those of a 90 % interval. No columns without levels."""
    stop: NDArray[np.intp]
    """Whether the machine has stopped, as a `Stop`."""
    failed: NDArray[np.bool_]
    """Shape (n_windows, n_channels): the sensors that have failed."""
    reason: NDArray[np.object_]
    """Why the status is not `ok`, or None."""
    clock: NDArray[np.float64]
    """Rows of (the window's start in seconds since 1970, the zone's offset), as `zones.seconds_of` gives them.
    Both are NaN where the recording has no start time."""
    impacts: NDArray[np.float64]
    """Two scores of how unlike the feed's the impacts are: 0 in usual running, or with no detector; 1 at an event."""
    impact_lead: NDArray[np.float64]
    """How far the highest impact lies above the next."""
    impact_reason: NDArray[np.object_]
    """Where they may be a foreign body's, what was heard and by which sensors; or None."""
    spikes: NDArray[np.intp]
    """By window and channel, the electrical spikes that were taken out."""

    @classmethod
    def blank(
        cls,
        start_s: NDArray[np.float64],
        end_s: NDArray[np.float64],
        labels: tuple[str, ...],
        has_levels: bool,
        n_channels: int = 1,
    ) -> Self:
        """Readings without answers, for the model to fill in where the sensors are healthy."""
        n = len(start_s)
        return cls(
            labels,
            start_s,
            end_s,
            novelty=np.full(n, np.nan),
            probabilities=np.full((n, len(labels)), np.nan),
            choice=np.full(n, -1),
            levels=np.full((n, 3 * has_levels), np.nan),
            stop=np.zeros(n, np.intp),
            failed=np.zeros((n, n_channels), bool),
            reason=np.empty(n, object),
            clock=np.full((n, 2), np.nan),
            impacts=np.zeros((n, N_SCORES)),
            impact_lead=np.zeros(n),
            impact_reason=np.empty(n, object),
            spikes=np.zeros((n, n_channels), np.intp),
        )

    def set_clock(self, start_time: datetime | None) -> None:
        """Give each window its clock time, from the time at 0 s of its recording."""
        if start_time:
            self.clock[:] = seconds_of(start_time)
            self.clock[:, 0] += self.start_s

    @property
    def time(self) -> NDArray[np.object_]:
        """Each window's start in ISO 8601, or None."""
        return iso_times(*self.clock.T)

    def delayed(self, by_s: float) -> Self:
        """These readings, with times that count from `by_s` seconds earlier."""
        return replace(self, start_s=self.start_s + by_s, end_s=self.end_s + by_s)

    def withdraw(self, windows: NDArray[np.intp], reason: str | NDArray[np.object_]) -> None:
        """Take back the answers of some windows, which then count as a sensor fault."""
        if len(windows):
            self.novelty[windows] = self.probabilities[windows] = self.levels[windows] = np.nan
            self.choice[windows], self.stop[windows], self.reason[windows] = -1, Stop.NONE, reason
            self.impacts[windows], self.impact_lead[windows], self.impact_reason[windows] = 0, 0, None

    def put(self, windows: NDArray[np.intp], others: Self) -> None:
        """Replace some windows' readings."""
        for name in _ARRAYS:
            getattr(self, name)[windows] = getattr(others, name)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        return cls(parts[0].labels, *(np.concatenate([getattr(p, name) for p in parts]) for name in _ARRAYS))

    def __len__(self) -> int:
        return len(self.start_s)

    def __getitem__(self, rows: slice | NDArray[Any]) -> Self:
        """Some of the windows. A slice shares its arrays with these readings."""
        return type(self)(self.labels, *[getattr(self, name)[rows] for name in _ARRAYS])

    def to_bytes(self) -> bytes:
        """A line of JSON that holds the texts and the arrays' types, and then the arrays."""
        texts: dict[str | None, int] = {}
        codes = {
            name: np.array([texts.setdefault(x, len(texts)) for x in getattr(self, name).tolist()], np.int32)
            for name in _TEXTS
        }
        arrays = [codes.get(name, getattr(self, name)) for name in _ARRAYS]
        head = json.dumps([self.labels, list(texts), [(array.dtype.str, array.shape) for array in arrays]])
        return b"".join([head.encode(), b"\n", *(array.tobytes() for array in arrays)])

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        start = content.index(b"\n") + 1
        labels, texts, types = json.loads(content[:start])
        arrays: dict[str, NDArray[Any]] = {}
        for name, (dtype, shape) in zip(_ARRAYS, types, strict=True):
            arrays[name] = np.ndarray(shape, dtype, content, start)
            start += arrays[name].nbytes
        arrays |= {name: np.array(texts, object)[arrays[name]] for name in _TEXTS}
        return cls(tuple(labels), **arrays)

    @property
    def impact(self) -> NDArray[np.float64]:
        """The higher of `impacts`."""
        return self.impacts.max(axis=1)

    @property
    def is_degraded(self) -> NDArray[np.bool_]:
        """A sensor has failed, and the answer comes from the others."""
        return self.failed.any(axis=1) & ~np.isnan(self.novelty)

    @property
    def status(self) -> NDArray[np.object_]:
        return _STATUSES[np.where(self.novelty <= 1, self.failed.any(axis=1), 2 + np.isnan(self.novelty))]

    @property
    def label(self) -> NDArray[np.object_]:
        return np.array([*self.labels, None], object)[self.choice]

    def columns(self, file: str | Sequence[str] | NDArray[np.object_]) -> Columns:
        """The prediction rows. A new column goes last, since users' scripts may count them."""
        padded = np.column_stack([self.probabilities, np.full(len(self), np.nan)])
        return {
            "file": np.full(len(self), file, object) if isinstance(file, str) else np.asarray(file, object),
            "start_s": self.start_s,
            "end_s": self.end_s,
            "status": self.status,
            "label": self.label,
            "confidence": padded[np.arange(len(self)), self.choice],
            **{f"p_{label}": p for label, p in zip(self.labels, self.probabilities.T, strict=True)},
            **dict(zip(("level", "level_low", "level_high"), self.levels.T, strict=False)),
            "novelty": self.novelty,
            "reason": self.reason,
            "time": self.time,
        }

    def to_frame(self, file: str | Sequence[str] | NDArray[np.object_]) -> "pd.DataFrame":
        return frame_of(self.columns(file))


_TEXTS = "reason", "impact_reason"
_ARRAYS = [field.name for field in fields(Readings)[1:]]


def frame_of(columns: Columns) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame({name: pd.array(x, "str") if x.dtype == object else x for name, x in columns.items()})


def join_named(named: Sequence[tuple[str, Readings]]) -> tuple[Readings, NDArray[np.object_]]:
    """Several recordings' readings as one, with the name of each window's file."""
    names, parts = zip(*named, strict=True)
    return Readings.join(parts), np.repeat(np.array(names, object), list(map(len, parts)))
