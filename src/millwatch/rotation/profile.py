"""One turn's vibration against the angle."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from millwatch.rotation.angles import N_BINS
from millwatch.rotation.strikes import RINGING_FRAMES, Strikes, find_strikes


@dataclass(frozen=True)
class Profile:
    amplitude: NDArray[np.float64]
    """By bin of angle. Each band is divided by its median around the turn, so gain and mounting do not count."""
    weights: NDArray[np.float64]
    """0 where the ringing of a liner strike hides the charge's sound, and otherwise 1."""
    strikes: Strikes
    strikes_deg: NDArray[np.float64]

    @classmethod
    def of(cls, power: NDArray[np.float32], start: float, end: float) -> Self | None:
        """Profile the frames from `start` to `end`. Return None if the sensor was flat or not finite there."""
        first = int(start)
        power = power[first : int(np.ceil(end))]
        if not (np.isfinite(power).all() and np.mean(power[:, 1] > 1e-25) > 0.9):
            return None
        strikes, is_drowned = find_strikes(power), np.zeros(len(power))
        for frame in strikes.frames:
            is_drowned[max(frame - 1, 0) : frame + RINGING_FRAMES] = 1
        sums = np.cumsum(np.vstack([np.zeros(4), np.column_stack([np.sqrt(power), is_drowned])]), axis=0)
        edges = np.linspace(start - first, end - first, N_BINS + 1)
        *bands, drowned = (np.diff(np.interp(edges, np.arange(len(sums)), column)) for column in sums.T)
        relative = bands / (np.median(bands, axis=1, keepdims=True) + 1e-300)
        strikes_deg = 360 * (first + strikes.frames - start) / (end - start) % 360
        return cls(relative.mean(axis=0), (drowned == 0) * 1.0, strikes, strikes_deg)


def mean_profile(profiles: Sequence[Profile]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The amplitude in each bin, and the number of turns behind it."""
    weights = np.sum([each.weights for each in profiles], axis=0)
    total = np.sum([each.amplitude * each.weights for each in profiles], axis=0)
    return np.where(weights > 0, total / np.maximum(weights, 1), 1), weights
