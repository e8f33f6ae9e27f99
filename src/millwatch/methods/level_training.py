"""Fitting the committees that read a level, and the width of their intervals."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from millwatch.learn.committee import LevelCommittee
from millwatch.learn.copies import Copies
from millwatch.learn.embedding import Space
from millwatch.learn.folds import level_steps
from millwatch.methods.experts import spare_spaces, working

Array = NDArray[np.float64]

COVERAGE = 0.9

# Segments of the same recordings show nothing of the change from one day to the next, so this share of the range of
# levels is added to the interval. With only two levels it is larger, because every difference between the two
# recordings is taken for the level.
_UNSEEN_DAYS, _UNSEEN_DAYS_OF_TWO = 0.2, 0.4
# The most by which the answers from few recordings are stretched, to undo the shrinkage of their regressions.
_MOST_STRETCH = 2.0


@dataclass(frozen=True)
class SensorExperts:
    """Experts that each see one sensor, so that those of a failed sensor can be left out."""

    committee: LevelCommittee
    sensors: NDArray[np.intp]
    """By expert, the first and the stop of its sensors."""
    weights: Array
    """By expert, its share of the answer."""

    def without(self, failed: Collection[int]) -> Self | None:
        if not (kept := working(self.sensors, failed)).any():
            return None
        scale = 1 / self.weights[kept].sum()
        return type(self)(
            self.committee.only(kept).scaled(scale), self.sensors[kept], scale * self.weights[kept]
        )

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {"sensors": self.sensors, "weights": self.weights, **self.committee.arrays()}

    @classmethod
    def restore(cls, arrays: dict[str, NDArray[Any]]) -> Self:
        return cls(LevelCommittee.restore(arrays), arrays["sensors"], arrays["weights"])


@dataclass(frozen=True)
class LevelTraining:
    features: NDArray[np.float32]
    copies: Copies
    levels: Array
    groups: NDArray[np.intp]
    split_in_time: bool
    """The groups are segments of the same recordings, since there are too few to hold one out."""
    seed: int

    @property
    def n_recordings(self) -> int:
        return len(np.unique(np.column_stack([self.groups, level_steps(self.levels)]), axis=0))

    def fit(self, experts: Sequence[Space]) -> tuple[LevelCommittee, Array, Array]:
        """The committee, its held-out answers and its weights, as from `LevelCommittee.fit`.

        A regression pulls its answers towards the middle, which lowers the error between the recorded levels.
        With only two or three of those, most real levels lie beyond them, so the pull is undone.
        """
        committee, held_out, weights = LevelCommittee.fit(
            self.features, experts, self.levels, self.groups, self.seed, self.copies
        )
        if not self.split_in_time:
            return committee, held_out, weights
        middle, n_rows = self.levels.mean(), len(self.levels)
        slopes = (self.levels - middle) @ held_out[:n_rows] / (n_rows * self.levels.var())
        stretch = 1 / np.clip(slopes / weights, 1 / _MOST_STRETCH, 1)
        offsets = (1 - stretch) * weights * middle
        return committee.scaled(stretch, offsets), held_out * stretch + offsets, weights

    def fit_by_sensor(self, experts: Sequence[Space], n_channels: int) -> tuple[SensorExperts, Array]:
        """The experts, divided among the sensors, and their held-out answers."""
        spaces, sensors = spare_spaces(experts, n_channels)
        committee, held_out, weights = self.fit(spaces)
        return SensorExperts(committee, sensors, weights), held_out

    def half_width(self, held_out: Array) -> float:
        """A conformal quantile of the errors, with the recordings as the cases. It covers the copies too."""
        errors = np.abs(held_out - self.copies.extend(self.levels))
        coverage = min(1, COVERAGE * (1 + 1 / self.n_recordings))
        own, changed = np.split(errors, [len(self.levels)])
        half_width = max(np.quantile(own, coverage), np.quantile(changed, COVERAGE) if len(changed) else 0)
        if self.split_in_time:
            share = _UNSEEN_DAYS if len(np.unique(self.levels)) > 2 else _UNSEEN_DAYS_OF_TWO
            return float(np.hypot(half_width, share * np.ptp(self.levels)))
        # A few days seldom include the worst one, just as a few samples understate the spread of their population.
        return float(half_width * np.sqrt(1 + 2 / len(np.unique(self.groups))))

    def half_widths(self, experts: SensorExperts, held_out: Array, n_channels: int) -> Array:
        """Shape (2, n_channels): the half width without each sensor, and with that sensor alone."""
        own = np.array([~working(experts.sensors, [channel]) for channel in range(n_channels)])
        return np.array(
            [
                [self.half_width(held_out @ kept / (experts.weights @ kept)) for kept in each]
                for each in (~own, own)
            ]
        )
