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
        # The rows are the three bands' amplitudes, and 1 where a strike drowns them. Each starts with a 0.
        strikes, sums = find_strikes(power), np.zeros((4, len(power) + 1))
        np.sqrt(power.T, out=sums[:3, 1:])
        for frame in strikes.frames:
            sums[3, 1:][max(frame - 1, 0) : frame + RINGING_FRAMES] = 1
        edges = start - first + (end - start) / N_BINS * np.arange(N_BINS + 1)
        before = np.minimum(edges.astype(np.intp), len(power) - 1)
        last_steps = sums[:, before + 1] * (edges - before)
        binned = np.diff(sums.cumsum(axis=1)[:, before] + last_steps)
        bands, drowned = binned[:3], binned[3]
        medians = np.sort(bands)[:, [(N_BINS - 1) // 2, N_BINS // 2]].mean(axis=1, keepdims=True)
        relative = bands / (medians + 1e-300)
        strikes_deg = 360 * (first + strikes.frames - start) / (end - start) % 360
        return cls(relative.mean(axis=0), (drowned == 0) * 1.0, strikes, strikes_deg)


def mean_profile(profiles: Sequence[Profile]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The amplitude in each bin, and the number of turns behind it."""
    weights = np.sum([each.weights for each in profiles], axis=0)
    total = np.sum([each.amplitude * each.weights for each in profiles], axis=0)
    return np.where(weights > 0, total / np.maximum(weights, 1), 1), weights
