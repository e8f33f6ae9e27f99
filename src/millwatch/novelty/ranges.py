"""Gross changes: a sensor's loudness, noise floor, balance or spectrum lies far outside its range in training."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from millwatch.features.sets import LOUDNESS, STANDARD, FeatureSet
from millwatch.features.windows import WindowFormat, Windows
from millwatch.novelty.check import ALL_SENSORS, Check, KnownWindows
from millwatch.novelty.scale import DB
from millwatch.recordings.channels import Channels

# How far a channel may lie outside its range: 10 dB in its power, its quietest band and its balance with the other
# channels, and a factor of 1.5 in its spectrum's unevenness, which is least for white noise.
_MARGINS = np.array([10 * DB, 10 * DB, 10 * DB, np.log(1.5)])
_POWER, _FLOOR, _BALANCE, _UNEVENNESS = range(4)
_LEAST_UNEVENNESS = 0.01
# Changed copies widen the range only so far that this share of the margin is left beyond them.
_BEYOND_COPIES = 0.2
_UNDER_AND_OVER = (
    (
        "{} is much quieter than in training",
        "the noise floor of {} is much lower than in training",
        "{} is much quieter beside the other sensors than in training",
        "the spectrum of {} is much flatter than in training, as that of noise is",
    ),
    (
        "{} is much louder than in training",
        "the noise floor of {} is much higher than in training",
        "{} is much louder beside the other sensors than in training",
        "the spectrum of {} is much more uneven than in training",
    ),
)


@dataclass(frozen=True, eq=False)
class Ranges(Check):
    """The score is the distance under or over the range, for each of four quantities of each channel."""

    name = "ranges"
    subject = "loudness"
    reads_correction = True

    ends: NDArray[np.float64]
    """Shape (n_classes, 2, n_channels, 4): the least and the greatest value in training."""
    least_unevenness: NDArray[np.float64]
    """Keeps the logarithm of a flat spectrum's unevenness finite."""

    @classmethod
    def fit(cls, known: KnownWindows) -> Self:
        features, least = (STANDARD, LOUDNESS), np.array(_LEAST_UNEVENNESS)
        values = _quantities(known.windows, features, least)
        ends = np.array([[values[rows].min(axis=0), values[rows].max(axis=0)] for rows in known.members])
        copies, origins = known.windows.copies()
        changed = _quantities(copies, features, least) if len(origins) else values[:0]
        for index in np.unique(known.classes[origins]):
            low, high = np.quantile(changed[known.classes[origins] == index], [0.01, 0.99], axis=0)
            inside = (1 - _BEYOND_COPIES) * _MARGINS
            ends[index] = np.minimum(ends[index, 0], low + inside), np.maximum(ends[index, 1], high - inside)
        return cls(features, np.broadcast_to(_MARGINS, ends.shape).reshape(len(ends), -1), None, ends, least)

    def score(self, windows: Windows) -> NDArray[np.float64]:
        beyond = _quantities(windows, self.features, self.least_unevenness)[:, None, None] - self.ends
        beyond[:, :, 0] *= -1
        return beyond.reshape(len(windows), len(self.ends), -1)

    def sensors(self, window: WindowFormat) -> NDArray[np.intp]:
        sensors = np.broadcast_to(np.arange(window.n_channels)[:, None], self.ends.shape[1:]).copy()
        sensors[..., _BALANCE] = ALL_SENSORS
        return sensors.ravel()

    def means_silence(self, windows: Windows) -> NDArray[np.bool_]:
        silence = np.zeros(self.ends.shape[1:], bool)
        silence[0, :, [_POWER, _UNEVENNESS]] = True
        return np.tile(silence.ravel(), (len(windows), 1))

    def reasons(self, window: WindowFormat, channels: Channels) -> list[str]:
        names = [channels.name(index) for index in range(channels.count)]
        return [text.format(name) for texts in _UNDER_AND_OVER for name in names for text in texts]


def _quantities(
    windows: Windows, features: tuple[FeatureSet, ...], least_unevenness: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Shape (n_windows, n_channels, 4): the logarithms of the quantities in `_MARGINS`."""
    standard, loudness = features
    bands = standard.of(windows)[:, standard.layout(windows.format)["bands"].columns].astype(np.float64)
    bands = bands.reshape(len(windows), windows.format.n_channels, -1)
    power = 2 * loudness.of(windows)
    balance = power - power.mean(axis=1, keepdims=True)
    return np.stack([power, bands.min(axis=2), balance, np.log(bands.std(axis=2) + least_unevenness)], axis=2)
