"""The rise and fall of a shell sensor's signal as it passes under the charge, once a turn.

A stopped mill beside a running twin has the twin's tones and impacts. But its sensors stand still, so the sound no
longer swells. This shows only in windows of about a turn or more.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from millwatch.features.sets import STANDARD, FeatureSet
from millwatch.features.windows import WindowFormat, Windows
from millwatch.novelty.check import ALL_SENSORS, Check, KnownWindows
from millwatch.novelty.scale import DB
from millwatch.recordings.channels import Channels

_SLOWEST_BANDS = 3
# Steady noise has about -9 dB here, and a simulated mill's din -3 dB. Its shell sensors have 7 dB or more.
_LEAST_SWELL, _TOLERANCE = 2 * DB, 6 * DB
_WEAKEST_QUANTILE = 0.02
# A machine that has stopped is no event, so this check never lifts the novelty as far as one.
_CEILING = 1.5


@dataclass(frozen=True, eq=False)
class Swell(Check):
    """The score is the least by which any sensor's swell falls short, since a stop takes it from all."""

    name = "swell"
    subject = "turning"
    names_cause = True

    weakest: NDArray[np.float64]
    """Shape (n_classes, n_channels): in training. It is infinite for a sensor that did not swell in every window."""

    @classmethod
    def fit(cls, known: KnownWindows) -> Self:
        swell = _swell(STANDARD, known.windows)
        weakest = np.array([np.quantile(swell[rows], _WEAKEST_QUANTILE, axis=0) for rows in known.members])
        threshold = np.full((len(weakest), 1), _TOLERANCE)
        return cls((STANDARD,), threshold, _CEILING, np.where(weakest > _LEAST_SWELL, weakest, np.inf))

    @property
    def is_active(self) -> bool:
        return bool(np.isfinite(self.weakest).any())

    def score(self, windows: Windows) -> NDArray[np.float64]:
        if not self.is_active:
            return np.zeros((len(windows), len(self.weakest), 1))
        lacks = (self.weakest - _swell(self.features[0], windows)[:, None]).min(axis=2, keepdims=True)
        return np.where(np.isinf(lacks), 0, lacks)

    def hears_turning(self, windows: Windows) -> NDArray[np.bool_]:
        """By window: it swells as some class did in training."""
        swells = np.isfinite(self.weakest).any(axis=1)
        return np.asarray(((self.score(windows) < self.threshold)[..., 0] & swells).any(axis=1))

    def reasons(self, window: WindowFormat, channels: Channels) -> list[str]:
        return ["the sound no longer rises and falls as in training, as if the machine had stopped turning"]

    def sensors(self, window: WindowFormat) -> NDArray[np.intp]:
        return np.array([ALL_SENSORS])


def _swell(features: FeatureSet, windows: Windows) -> NDArray[np.float64]:
    """By window and channel, the logarithm of the power in the slowest changes of the relative amplitude."""
    group = features.layout(windows.format)["envelope"]
    assert group.frequencies_hz is not None
    n_carriers = len(np.unique(group.frequencies_hz))
    envelope = features.of(windows)[:, group.columns].reshape(
        len(windows), windows.format.n_channels, n_carriers, -1
    )
    return np.log(np.exp(envelope[..., :_SLOWEST_BANDS].astype(np.float64)).mean(axis=3)).mean(axis=2)
