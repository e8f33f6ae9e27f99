"""What a model keeps so that it can be recalibrated, and the correction that it applies once it has been."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Annotated, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel, ConfigDict, Field

from millwatch.features.sets import LOUDNESS, STANDARD, FeatureSet
from millwatch.features.warping import StandardWarp
from millwatch.features.windows import Extractor, WindowFormat, Windows
from millwatch.learn.thinning import evenly_spaced
from millwatch.stored import Stored, nested, within

Array = NDArray[np.float64]

_LEVELS_FOR_A_CURVE = 5
_ENOUGH_WINDOWS = 2048


class _Checked(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)


class Recalibration(_Checked):
    """One entry in a model's history of corrections. Wear and gains are relative to training."""

    time: datetime
    """The start of the recording or, if that is not known, the time of the recalibration."""
    files: tuple[str, ...]
    n_windows: int
    levels: tuple[float, ...]
    """The true levels that were given."""
    readings: tuple[float, ...]
    """What the model read at each of them before."""
    sounds_like: tuple[float, ...]
    """What it read at each of them once wear and gains were allowed for, and nothing else."""
    wear: Annotated[float, Field(gt=-0.5, lt=0.5)]
    """The share by which the resonances lie lower."""
    gains_db: tuple[float, ...]
    """By sensor, how much louder it is than in training at the same level."""
    doubts: tuple[str, ...]
    """The warnings that the figure may be wrong, or that the correction holds only near it."""


class LevelLine(_Checked):
    """Takes the level that is read from corrected features to the true one."""

    slope: float = 1.0
    offset: float = 0.0
    widening: float = 0.0
    """The share of the distance to the nearest checked level that is added to the interval, in quadrature."""
    checked: Annotated[tuple[float, ...], Field(min_length=1)] = (0.0,)

    def __call__(self, intervals: Array) -> Array:
        """Correct rows of (level, low, high)."""
        level = self.slope * intervals[:, :1] + self.offset
        gap = np.abs(level - self.checked).min(axis=1, keepdims=True)
        half_width = np.hypot(max(self.slope, 1) * (intervals[:, 2:] - intervals[:, :1]), self.widening * gap)
        return level + half_width * [0, -1, 1]


@dataclass(frozen=True, eq=False)
class Correction:
    """Takes a window's features back to what the installation gave in training."""

    features: tuple[FeatureSet, ...]
    window: WindowFormat
    wear: float
    offsets: tuple[NDArray[np.floating], ...]
    """By feature set: what is added once the resonances are back in their places."""
    line: LevelLine

    @cached_property
    def _warp(self) -> StandardWarp:
        return StandardWarp.of(self.features[0].layout(self.window), 1 / (1 - self.wear))

    def __call__(self, windows: Windows) -> Windows:
        standard, loudness = (features.of(windows) for features in self.features)
        tables = zip(self.features, (self._warp(standard), loudness), self.offsets, strict=True)
        return windows.with_features({each.extractor(self.window): x + offset for each, x, offset in tables})


@dataclass(frozen=True, eq=False)
class Upkeep:
    """The mean features of training, as a curve over the level. No samples are kept."""

    features: tuple[FeatureSet, ...]
    """The standard set and the loudness."""
    window: WindowFormat
    ends: Array
    """The lowest and the highest level in training."""
    curves: tuple[NDArray[np.floating], ...]
    """By feature set, a row for each term of `_terms`."""
    correction: Correction | None = None
    history: tuple[Recalibration, ...] = ()

    @classmethod
    def fit(cls, windows: Windows, levels: Array) -> Self:
        ends, features = np.array([levels.min(), levels.max()]), (STANDARD, LOUDNESS)
        rows = np.argsort(levels, kind="stable")[evenly_spaced(len(levels), _ENOUGH_WINDOWS)]
        n_terms = 3 if len(np.unique(levels[rows])) >= _LEVELS_FOR_A_CURVE else 2
        solver = np.linalg.pinv(_terms(levels[rows], ends)[:, :n_terms])
        tables = (each.of(windows.take(rows)) for each in features)
        return cls(features, windows.format, ends, tuple(solver.astype(x.dtype) @ x for x in tables))

    def expected(self, levels: ArrayLike) -> Windows:
        """The mean features that training gives at these levels, as windows that have no samples."""
        terms = _terms(np.asarray(levels, np.float64), self.ends)
        tables: dict[Extractor, NDArray] = {
            features.extractor(self.window): terms[:, : len(curve)].astype(curve.dtype) @ curve
            for features, curve in zip(self.features, self.curves, strict=True)
        }
        return Windows.of(np.empty((len(terms), 0, 0), np.float32), self.window, tables)

    def store(self) -> Stored:
        values = {"history": [entry.model_dump(mode="json") for entry in self.history]}
        arrays = {"ends": self.ends, **nested("curves", dict(zip("01", self.curves, strict=True)))}
        if correction := self.correction:
            arrays |= nested("offsets", dict(zip("01", correction.offsets, strict=True)))
            return Stored({**values, "line": correction.line.model_dump()}, arrays, features=self.features)
        return Stored(values, arrays, features=self.features)

    @classmethod
    def restore(cls, stored: Stored, window: WindowFormat) -> Self:
        history, correction = stored.value("history", tuple[Recalibration, ...]), None
        curves, offsets = (tuple(within(name, stored.arrays).values()) for name in ("curves", "offsets"))
        if history:
            line = stored.value("line", LevelLine)
            correction = Correction(stored.features, window, history[-1].wear, offsets, line)
        widths = [
            max(group.columns.stop for group in each.layout(window).values()) for each in stored.features
        ]
        if [curve.shape[1:] for curve in curves] != [(width,) for width in widths]:
            raise ValueError("its mean features do not fit its window")
        return cls(stored.features, window, stored.arrays["ends"].reshape(2), curves, correction, history)


def _terms(levels: Array, ends: Array) -> Array:
    """The terms of a curve that is a parabola between the ends, and a straight line beyond them."""
    x = (2 * levels - ends.sum()) / (ends[1] - ends[0])
    inside = x.clip(-1, 1)
    return np.column_stack([np.ones_like(x), x, inside * (2 * x - inside)])
