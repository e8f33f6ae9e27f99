"""The rise and fall of a shell sensor's signal as it passes under the charge, once a turn.

A stopped mill beside a running twin has the twin's tones and impacts. But its sensors stand still, so the sound no
longer swells. This shows only in windows of about a turn or more. The swell is the power of the slowest changes of
amplitude over that of faster ones. In any steady sound the two are equal, whatever its spectrum and its impacts.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from millwatch.features.sets import STANDARD, FeatureSet
from millwatch.features.windows import WindowFormat, Windows
from millwatch.novelty.check import Check, KnownWindows
from millwatch.novelty.scale import DB
from millwatch.recordings.channels import Channels

# Bands of the envelope's spectrum. In a window of 4 s, they reach 1.5 Hz, and span 5 to 25 Hz.
_SLOW_BANDS, _FAST_BANDS = 3, (5, 8)
# A simulated mill's din has 0 ± 1 dB. Its shell sensors have 12 dB or more, and still 8 dB in a gross overload.
# A sensor counts if it keeps over the second value in training.
_MOST_WHEN_STEADY, _LEAST_SWELL = 3.5 * DB, 4.5 * DB
_WEAKEST_QUANTILE = 0.02
# A machine that has stopped is no event, so this check never lifts the novelty as far as one.
_CEILING = 1.5
# A swell may be this much under the weakest in training and its copies. The ceiling lets a stop's reason come first.
_SHALLOW_MARGIN, _SHALLOW_CEILING = 1.0 * DB, 1.1


@dataclass(frozen=True, eq=False)
class Swell(Check):
    """The score is how far the swell has fallen towards that of steady sound, on the sensor that keeps most of it."""

    name = "swell"
    subject = "turning"
    names_cause = True

    weakest: NDArray[np.float64]
    """Shape (n_classes, n_channels): in training. It is infinite for a sensor that did not swell in every window."""
    limit: NDArray[np.float64]
    """The swell that scores 1, for all classes and channels or for each."""

    @classmethod
    def fit(cls, known: KnownWindows) -> Self:
        swell = _swell(STANDARD, known.windows)
        weakest = np.array([np.quantile(swell[rows], _WEAKEST_QUANTILE, axis=0) for rows in known.members])
        weakest[weakest < _LEAST_SWELL] = np.inf
        return cls((STANDARD,), np.ones((len(weakest), 1)), _CEILING, weakest, np.array(_MOST_WHEN_STEADY))

    @property
    def is_active(self) -> bool:
        return bool(np.isfinite(self.weakest).any())

    def score(self, windows: Windows) -> NDArray[np.float64]:
        if not self.is_active:
            return np.zeros((len(windows), len(self.weakest), 1))
        left = _swell(self.features[0], windows)[:, None] - self.limit
        lost = 1 - left / (self.weakest - self.limit)
        least = lost.min(axis=2, keepdims=True, where=np.isfinite(self.weakest), initial=np.inf)
        return np.where(np.isinf(least), 0, least)

    def hears_turning(self, windows: Windows) -> NDArray[np.bool_]:
        """By window: it swells as some class did in training."""
        swells = np.isfinite(self.weakest).any(axis=1)
        return np.asarray(((self.score(windows) < self.threshold)[..., 0] & swells).any(axis=1))

    def reasons(self, window: WindowFormat, channels: Channels) -> list[str]:
        return ["the sound no longer rises and falls as in training, as if the machine had stopped turning"]

    def without(self, failed: Collection[int]) -> Self:
        is_failed = np.isin(np.arange(self.weakest.shape[1]), list(failed))
        return replace(self, weakest=np.where(is_failed, np.inf, self.weakest))


@dataclass(frozen=True, eq=False)
class ShallowSwell(Swell):
    """The same score, but to a limit just under the swell of training. It checks only a mill's loads.

    A neighbour's din fills the quiet part of each turn. It hides a full mill most, which then sounds much emptier.
    """

    name = "shallow_swell"
    subject = "a neighbour's sound"
    mistakes_overload = reads_correction = True

    @classmethod
    def fit(cls, known: KnownWindows) -> Self:
        check = super().fit(known)
        weakest = np.where(known.is_load[:, None], check.weakest, np.inf)
        least = np.where(np.isfinite(weakest), weakest, 0)
        for index, rows in enumerate(known.members):
            if np.isfinite(weakest[index]).any() and len(copies := known.windows.take(rows).copies()[0]):
                prepared = np.quantile(_swell(STANDARD, copies), _WEAKEST_QUANTILE, axis=0)
                least[index] = np.minimum(least[index], prepared)
        return replace(check, ceiling=_SHALLOW_CEILING, weakest=weakest, limit=least - _SHALLOW_MARGIN)

    def reasons(self, window: WindowFormat, channels: Channels) -> list[str]:
        return [
            "the sound rises and falls less than in training, as under a neighbour's din, which can hide an overload"
        ]


def _swell(features: FeatureSet, windows: Windows) -> NDArray[np.float64]:
    """By window and channel, the logarithm of the ratio, as the mean over the bands of the sound."""
    group = features.layout(windows.format)["envelope"]
    assert group.frequencies_hz is not None
    n_carriers = len(np.unique(group.frequencies_hz))
    envelope = features.of(windows)[:, group.columns].reshape(
        len(windows), windows.format.n_channels, n_carriers, -1
    )
    first, stop = _FAST_BANDS
    power = np.exp(envelope[..., :stop].astype(np.float64))
    slow, fast = power[..., :_SLOW_BANDS], power[..., min(first, power.shape[3] - 1) :]
    return np.log(slow.mean(axis=3) / fast.mean(axis=3)).mean(axis=2)
