"""What a tacho adds to a model: that the mill turns, at a speed that training saw, and the level from its toe."""

from dataclasses import dataclass, fields, replace
from typing import Annotated, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveFloat

from millwatch.errors import MillwatchError
from millwatch.features.sets import TURNS
from millwatch.features.turns_1 import PULSES, RPM, TOES, of_turns
from millwatch.features.windows import Windows
from millwatch.model.readings import Readings
from millwatch.model.states import LoadStates
from millwatch.model.stops import HAS_STOPPED, Stop
from millwatch.novelty.swell import Swell
from millwatch.rotation.angles import difference_deg
from millwatch.stored import Stored

Array = NDArray[np.float64]

# Training prepares for a motor's slip and a little more.
_SPEED_TOLERANCE = 0.035
# The sound's interval is validated only at the speeds of training, give or take a slip.
_SPEED_SLIP = 0.025
# A sensor is used if nine windows in ten show its toe, and the range of levels moves the toe by four times its scatter.
_LEAST_SHARE, _LEAST_MOVE = 0.9, 4.0
# A few recordings cannot show how the ore, the liners and the slurry move the toe.
_LEAST_SCATTER_DEG = 1.0
_Z_90 = 1.645
# In half widths of the 90 % interval of their difference, how far the toe's level and the sound's may lie apart.
_MOST_DISAGREEMENT = 2.0
# Above 1, and short of an event.
_NOVELTY = 1.05


@dataclass(frozen=True, eq=False)
class ToeLevels:
    """By sensor, the toe as a plane over the level and the speed. A sensor that is of no use has the weight 0."""

    toe_deg: Array
    """At the level and the speed of `centre`."""
    slopes: Array
    """Shape (2, n_channels): in degrees for each unit of level, and for each rpm."""
    centre: Array
    scatter_deg: Array
    weights: Array

    @classmethod
    def fit(cls, turns: Array, levels: Array) -> Self | None:
        x, n_channels = np.column_stack([levels, turns[:, RPM]]), turns[:, TOES].shape[1]
        centre, arrays = x.mean(axis=0), np.zeros((5, n_channels))
        for channel, toes in enumerate(turns[:, TOES].T):
            if (seen := ~np.isnan(toes)).mean() < _LEAST_SHARE:
                continue
            middle = np.angle(np.exp(1j * np.radians(toes[seen])).sum(), deg=True)
            design, angles = (
                np.column_stack([np.ones(seen.sum()), x[seen] - centre]),
                difference_deg(toes[seen], middle),
            )
            # The speed's slope stays near 0 unless the speeds differ by more than a slip.
            ridge = np.diag([0, 0, seen.sum() * (0.01 * centre[1]) ** 2])
            offset, *slopes = plane = np.linalg.lstsq(design.T @ design + ridge, design.T @ angles)[0]
            scatter = np.hypot((angles - design @ plane).std(), _LEAST_SCATTER_DEG)
            if abs(slopes[0]) * np.ptp(levels) > _LEAST_MOVE * scatter:
                arrays[:, channel] = middle + offset, *slopes, scatter, (slopes[0] / scatter) ** 2
        return cls(arrays[0], arrays[1:3], centre, arrays[3], arrays[4]) if arrays[4].any() else None

    def __call__(self, turns: Array, failed: NDArray[np.bool_]) -> tuple[Array, Array]:
        """By window, the level and the half width of its 90 % interval, or NaN."""
        moved = self._moved_deg(turns)
        weights = np.where(np.isnan(moved) | failed, 0, self.weights)
        levels = self.centre[0] + np.nan_to_num(moved) / np.where(self.weights > 0, self.slopes[0], 1)
        total = np.where(weights.any(axis=1), weights.sum(axis=1), np.nan)
        # The sensors see one charge, so together they are taken to be no surer than the best alone.
        return (weights * levels).sum(axis=1) / total, _Z_90 / np.sqrt(weights.max(axis=1) + 0 * total)

    def at_level(self, turns: Array, level: float) -> Self:
        """Shifted to read `level` from these windows, as after the tacho's mark or a sensor has been moved."""
        shifts = np.exp(1j * np.radians(self._moved_deg(turns) - self.slopes[0] * (level - self.centre[0])))
        weights = np.where(np.isnan(shifts).mean(axis=0) < 0.5, self.weights, 0)
        return replace(
            self, toe_deg=self.toe_deg + np.angle(np.nansum(shifts, axis=0), deg=True), weights=weights
        )

    def _moved_deg(self, turns: Array) -> Array:
        """How far each toe has moved, beyond what the speed explains."""
        return difference_deg(
            turns[:, TOES], self.toe_deg + self.slopes[1] * (turns[:, RPM, None] - self.centre[1])
        )


@dataclass(frozen=True, eq=False)
class Turning:
    rpms: tuple[float, ...]
    """The distinct speeds of training, sorted."""
    speed_tolerance: float
    speed_slip: float
    """This far from any of those, as a share, the variance of the sound's level is taken to double."""
    shell: int | None
    """The first sensor that showed a toe."""
    toe_levels: ToeLevels | None
    most_disagreement: float
    novelty: float
    """The novelty of a window that is unfamiliar only by the tacho's evidence."""

    @classmethod
    def fit(cls, windows: Windows, levels: Array) -> Self:
        """`levels` is NaN for the windows that have none."""
        turns = windows.features(of_turns)
        if not (is_turning := ~np.isnan(turns[:, RPM])).any():
            raise MillwatchError("The tacho shows no steady turning in the windows to learn from.")
        turns, levels = turns[is_turning], levels[is_turning]
        shows_toe = np.flatnonzero((~np.isnan(turns[:, TOES])).mean(axis=0) > _LEAST_SHARE)
        known = ~np.isnan(levels)
        toe_levels = ToeLevels.fit(turns[known], levels[known]) if len(np.unique(levels[known])) > 1 else None
        rpms, shell = tuple(np.unique(turns[:, RPM].round(2)).tolist()), next(map(int, shows_toe), None)
        return cls(rpms, _SPEED_TOLERANCE, _SPEED_SLIP, shell, toe_levels, _MOST_DISAGREEMENT, _NOVELTY)

    @property
    def rpm_range(self) -> tuple[float, float]:
        return self.rpms[0], self.rpms[-1]

    def amend(
        self, readings: Readings, windows: Windows, states: LoadStates | None, swell: Swell | None
    ) -> None:
        turns = windows.features(of_turns)
        is_open = ~np.isnan(readings.novelty) & ~np.isnan(turns[:, PULSES]) & (readings.stop == Stop.NONE)
        if self.toe_levels and readings.levels.size:
            self._add_toe(readings, np.flatnonzero(is_open), turns, states)
        (slowest, fastest), rpm = self.rpm_range, turns[:, RPM]
        is_other = (rpm < slowest * (1 - self.speed_tolerance)) | (rpm > fastest * (1 + self.speed_tolerance))
        for row in np.flatnonzero(is_open & is_other):
            trained = f"training saw {slowest:.3g} to {fastest:.3g}"
            self._doubt(readings, [row], f"the mill's speed is {rpm[row]:.3g} rpm, and {trained}")
        self._doubt(readings, is_open & np.isnan(rpm), "the tacho's pulses are irregular")
        if len(still := np.flatnonzero(is_open & (turns[:, PULSES] == 0))):
            sounds_turning = swell.hears_turning(windows.take(still)) if swell else np.zeros(len(still), bool)
            self._doubt(readings, still[sounds_turning], "the tacho gives no pulse, though the mill turns")
            self._doubt(readings, still[~sounds_turning], f"{HAS_STOPPED}: the tacho gives no pulse")
            readings.stop[still[~sounds_turning]] = Stop.NO_TURN

    def _add_toe(
        self, readings: Readings, rows: NDArray[np.intp], turns: Array, states: LoadStates | None
    ) -> None:
        """Weigh the toe's level with the sound's. Their errors have other causes, so each checks the other."""
        assert self.toe_levels is not None
        by_toe, toe_width = self.toe_levels(turns[rows], readings.failed[rows])
        by_sound, sound_width = readings.levels[rows, 0], readings.levels[rows, 2] - readings.levels[rows, 0]
        untried = np.abs(turns[rows, RPM, None] / self.rpms - 1).min(axis=1)
        sound_width = sound_width * np.hypot(1, untried / self.speed_slip)
        apart = np.abs(by_toe - by_sound) / np.hypot(toe_width, sound_width)
        reason = "the toe's angle and the sound give different levels, as if a sensor or the tacho's mark had moved"
        self._doubt(readings, rows[apart > self.most_disagreement], reason)
        share = np.square(sound_width) / (np.square(sound_width) + np.square(toe_width))
        level = by_sound + share * (by_toe - by_sound)
        # Where they agree less well than their intervals say, one of those is too narrow.
        width = np.minimum(toe_width, sound_width) * np.maximum(apart, 1)
        rows, both = rows[~np.isnan(apart)], ~np.isnan(apart)
        readings.levels[rows] = (level[:, None] + width[:, None] * [0, -1, 1])[both]
        if states:
            readings.probabilities[rows, : len(states.names)] = states.probabilities(readings.levels[rows])
            readings.choice[rows] = states.index(readings.levels[rows, 0])

    def _doubt(self, readings: Readings, rows: NDArray | list, reason: str) -> None:
        readings.novelty[rows], readings.reason[rows] = (
            np.maximum(readings.novelty[rows], self.novelty),
            reason,
        )

    def recalibrated(self, windows: Windows, level: float) -> Self:
        toe_levels = self.toe_levels and self.toe_levels.at_level(windows.features(of_turns), level)
        return replace(self, toe_levels=toe_levels)

    def store(self) -> Stored:
        values = {name: value for name, value in vars(self).items() if name != "toe_levels"}
        return Stored(values, vars(self.toe_levels) if self.toe_levels else {}, features=(TURNS,))

    @classmethod
    def restore(cls, stored: Stored, n_channels: int) -> Self:
        toe_levels = None
        if stored.arrays:
            toe_levels = ToeLevels(*(stored.arrays[field.name] for field in fields(ToeLevels)))
            toe_levels(np.zeros((1, 2 + n_channels)), np.zeros((1, n_channels), bool))
        return cls(
            stored.value("rpms", Annotated[tuple[PositiveFloat, ...], Field(min_length=1)]),
            stored.value("speed_tolerance", float),
            stored.value("speed_slip", float),
            stored.value("shell", int | None),
            toe_levels,
            stored.value("most_disagreement", float),
            stored.value("novelty", float),
        )
