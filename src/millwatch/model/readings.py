"""What a model says of a run of windows."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import pandas as pd

OK, UNFAMILIAR, SENSOR_FAULT = "ok", "unfamiliar", "sensor_fault"
_STATUSES = np.array([OK, UNFAMILIAR, SENSOR_FAULT], object)

Columns = dict[str, NDArray[Any]]
"""A table: arrays of numbers, or of texts and None, by name."""


@dataclass(frozen=True)
class Readings:
    """Arrays with a row a window. A window with a sensor fault has NaN in every answer."""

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

    @classmethod
    def faulty(
        cls,
        start_s: NDArray[np.float64],
        end_s: NDArray[np.float64],
        labels: tuple[str, ...],
        has_levels: bool,
    ) -> Self:
        """Readings without answers, for the model to fill in where the sensors are healthy."""
        n = len(start_s)
        novelty, probabilities, levels = (
            np.full(shape, np.nan) for shape in (n, (n, len(labels)), (n, 3 * has_levels))
        )
        return cls(labels, start_s, end_s, novelty, probabilities, np.full(n, -1), levels)

    def withdraw(self, windows: NDArray[np.bool_]) -> None:
        """Take back the answers of some windows, which then count as a sensor fault."""
        if windows.any():
            self.novelty[windows] = self.probabilities[windows] = self.levels[windows] = np.nan
            self.choice[windows] = -1

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        arrays = (np.concatenate([getattr(part, f.name) for part in parts]) for f in fields(cls)[1:])
        return cls(parts[0].labels, *arrays)

    def to_bytes(self) -> bytes:
        """Row by row, so that the bytes of consecutive readings can be joined."""
        arrays = [getattr(self, field.name) for field in fields(self)[1:]]
        return np.column_stack(arrays).astype("<f8", copy=False).tobytes()

    @classmethod
    def from_bytes(cls, content: bytes, labels: tuple[str, ...], has_levels: bool) -> Self:
        n = 3 + len(labels)
        rows = np.frombuffer(content, "<f8").reshape(-1, n + 1 + 3 * has_levels)
        return cls(
            labels,
            rows[:, 0],
            rows[:, 1],
            rows[:, 2],
            rows[:, 3:n],
            rows[:, n].astype(np.intp),
            rows[:, n + 1 :],
        )

    def __len__(self) -> int:
        return len(self.start_s)

    @property
    def status(self) -> NDArray[np.object_]:
        return _STATUSES[(self.novelty > 1) + 2 * np.isnan(self.novelty)]

    def columns(self, file: str | Sequence[str] | NDArray[np.object_]) -> Columns:
        """The prediction rows."""
        padded = np.column_stack([self.probabilities, np.full(len(self), np.nan)])
        return {
            "file": np.full(len(self), file, object) if isinstance(file, str) else np.asarray(file, object),
            "start_s": self.start_s,
            "end_s": self.end_s,
            "status": self.status,
            "label": np.array([*self.labels, None], object)[self.choice],
            "confidence": padded[np.arange(len(self)), self.choice],
            **{f"p_{label}": p for label, p in zip(self.labels, self.probabilities.T, strict=True)},
            **dict(zip(("level", "level_low", "level_high"), self.levels.T, strict=False)),
        }

    def to_frame(self, file: str | Sequence[str] | NDArray[np.object_]) -> "pd.DataFrame":
        import pandas as pd

        columns = self.columns(file).items()
        return pd.DataFrame({name: pd.array(x, "str") if x.dtype == object else x for name, x in columns})


def join_named(named: Sequence[tuple[str, Readings]]) -> tuple[Readings, NDArray[np.object_]]:
    """Several recordings' readings as one, with the name of each window's file."""
    names, parts = zip(*named, strict=True)
    return Readings.join(parts), np.repeat(np.array(names, object), list(map(len, parts)))
