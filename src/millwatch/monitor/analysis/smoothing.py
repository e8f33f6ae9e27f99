"""A steady level and a load state that does not chatter."""

import math
from copy import copy

import numpy as np

from millwatch.model.model import Model
from millwatch.model.readings import Readings

_LEAD = 0.2
"""By how much a label's smoothed probability must pass the present state's."""
_WIDEST_BAND = 0.1
_FADED = 0.01
"""The weight, in windows, under which the past is forgotten."""


class Smoother:
    """An exponential mean with the time constant `smoothing_s`, and hysteresis on the state.

    `deadband` is the width of the band around each bound, in the level's unit. Without one it is half
    the width of the model's 90 % interval, since a smaller change is mostly noise. The interval of a model that
    is prepared for changes can be far wider than its noise, so its band is at most a tenth of the highest bound.
    """

    def __init__(self, model: Model, smoothing_s: float, deadband: float | None) -> None:
        self._states, self._labels, self._deadband = model.states, model.labels, deadband
        self._window_s, self._smoothing_s = model.window_s, smoothing_s
        bounds = model.states.bounds if model.states and model.upkeep else [0]
        self._widest = _WIDEST_BAND * max(map(abs, bounds)) or math.inf
        self.reset()

    def reset(self) -> None:
        """Forget the past, as after a fault or a stop."""
        self._weight = 0.0
        self._mean = self.probabilities = np.zeros(1)
        self._index: int | None = None
        self.levels: tuple[float, ...] = ()
        """The smoothed level and the ends of its interval, where the model has levels."""

    def fade(self, elapsed_s: float) -> None:
        """Let time pass without a window."""
        self._weight *= math.exp(-elapsed_s / self._smoothing_s) if self._smoothing_s else 0.0

    @property
    def state(self) -> str | None:
        return None if self._index is None else self._labels[self._index]

    def push(self, reading: Readings) -> None:
        """Take one healthy window."""
        if np.isnan(reading.levels).any():  # A state without a level, such as idle, has nothing to smooth.
            self.reset()
            self._index, self.probabilities = int(reading.choice[0]), reading.probabilities[0]
            return
        if self._weight < _FADED:
            self.reset()
        self.fade(self._window_s)
        self._weight += 1
        values = np.concatenate([reading.probabilities[0], reading.levels[0]])
        self._mean = self._mean + (values - self._mean) / self._weight
        p, self.levels = self._mean[: len(self._labels)], tuple(self._mean[len(self._labels) :].tolist())
        self.probabilities = p
        if self._index is None:
            self._index = int(reading.choice[0]) if reading.choice[0] >= 0 else None
        elif self._states:
            level, low, high = self.levels
            usual = min((high - low) / 2, self._widest)
            half = (usual if self._deadband is None else self._deadband) / 2
            lowest, highest = self._states.index(np.array([level - half, level + half])).tolist()
            self._index = min(max(self._index, lowest), highest)
        elif p.max() - p[self._index] > _LEAD:
            self._index = int(p.argmax())


class Smoothers:
    """Keeps unfamiliar windows out of the values that are published as good.

    They go into a copy of the smoother, which is dropped at the next familiar window.
    """

    def __init__(self, model: Model, smoothing_s: float, deadband: float | None) -> None:
        self._window_s = model.window_s
        self._familiar = Smoother(model, smoothing_s, deadband)
        self._guessing: Smoother | None = None

    def push(self, reading: Readings, *, is_familiar: bool) -> Smoother:
        """Take one healthy window, and give the smoother that holds it."""
        if is_familiar:
            self._guessing, smoother = None, self._familiar
        else:
            self._guessing = smoother = self._guessing or copy(self._familiar)
            self._familiar.fade(self._window_s)
        smoother.push(reading)
        return smoother

    def fade(self, elapsed_s: float) -> None:
        self._guessing = None
        self._familiar.fade(elapsed_s)

    def reset(self) -> None:
        self._guessing = None
        self._familiar.reset()


class Drift:
    """The recent share of unfamiliar windows. It is high from `limit` until it falls to half of that."""

    def __init__(self, span_s: float, limit: float, *, in_alarm: bool) -> None:
        self._span_s, self._limit = span_s, limit
        self.share = limit if in_alarm else 0.0
        self.is_high = in_alarm

    def push(self, is_unfamiliar: bool, elapsed_s: float) -> None:
        self.share += -math.expm1(-elapsed_s / self._span_s) * (is_unfamiliar - self.share)
        self.is_high = self.share >= (self._limit / 2 if self.is_high else self._limit)
