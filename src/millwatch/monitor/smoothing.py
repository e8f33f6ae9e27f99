"""A steady level and a load state that does not chatter."""

import math

import numpy as np

from millwatch.model.model import Model
from millwatch.model.readings import Readings

_LEAD = 0.2
"""By how much a label's smoothed probability must pass the present state's."""


class Smoother:
    """An exponential mean with the time constant `smoothing_s`, and hysteresis on the state.

    `deadband` is the width of the band around each bound, in the level's unit. Without one it is half
    the width of the model's 90 % interval, since a smaller change is mostly noise.
    """

    def __init__(self, model: Model, smoothing_s: float, deadband: float | None) -> None:
        self._states, self._labels, self._deadband = model.states, model.labels, deadband
        self._weight = -math.expm1(-model.window_s / smoothing_s) if smoothing_s else 1.0
        self.reset()

    def reset(self) -> None:
        """Forget the past, as after a fault or a stop."""
        self._count = 0
        self._mean = self.probabilities = np.zeros(1)
        self._index: int | None = None
        self.levels: tuple[float, ...] = ()
        """The smoothed level and the ends of its interval, where the model has levels."""

    @property
    def state(self) -> str | None:
        return None if self._index is None else self._labels[self._index]

    def push(self, reading: Readings) -> None:
        """Take one healthy window."""
        if np.isnan(reading.levels).any():  # A state without a level, such as idle, has nothing to smooth.
            self.reset()
            self._index, self.probabilities = int(reading.choice[0]), reading.probabilities[0]
            return
        if not self._count:
            self._index = None
        self._count += 1
        # A plain mean at first, so that the first window does not linger.
        weight = max(self._weight, 1 / self._count)
        values = np.concatenate([reading.probabilities[0], reading.levels[0]])
        self._mean = self._mean + weight * (values - self._mean)
        p, self.levels = self._mean[: len(self._labels)], tuple(self._mean[len(self._labels) :].tolist())
        self.probabilities = p
        if self._index is None:
            self._index = int(reading.choice[0]) if reading.choice[0] >= 0 else None
        elif self._states:
            level, low, high = self.levels
            half = ((high - low) / 2 if self._deadband is None else self._deadband) / 2
            lowest, highest = self._states.index(np.array([level - half, level + half])).tolist()
            self._index = min(max(self._index, lowest), highest)
        elif p.max() - p[self._index] > _LEAD:
            self._index = int(p.argmax())


class Drift:
    """The recent share of unfamiliar windows. It is high from `limit` until it falls to half of that."""

    def __init__(self, span_s: float, limit: float, *, in_alarm: bool) -> None:
        self._span_s, self._limit = span_s, limit
        self.share = limit if in_alarm else 0.0
        self.is_high = in_alarm

    def push(self, is_unfamiliar: bool, elapsed_s: float) -> None:
        self.share += -math.expm1(-elapsed_s / self._span_s) * (is_unfamiliar - self.share)
        self.is_high = self.share >= (self._limit / 2 if self.is_high else self._limit)
