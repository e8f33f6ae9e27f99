"""Whether the plant's broadband noise has risen further than training prepares for.

Noise fills the valleys of a mill's spectrum much as more ore does, so a level or a load state then reads too high.
The measure is a discriminant that follows the noise in the changed copies, and as little as it can of their other
changes and of the fill. Far beyond the recorded fills it cannot tell noise from ore.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from millwatch.features.sets import STANDARD, FeatureSet
from millwatch.features.windows import WindowFormat, Windows
from millwatch.learn.copies import has_raised_floor
from millwatch.learn.thinning import evenly_spaced
from millwatch.novelty.check import Check, KnownWindows
from millwatch.recordings.channels import Channels

Array = NDArray[np.float64]

_ENOUGH_WINDOWS, _SHRINKAGE = 1024, 0.1
# The limit is this share of what a tenth of the copies exceed. The simulated mill reaches it with noise that is about
# 8 dB under it, where its level is 2 points too high.
_QUANTILE, _SHARE = 0.9, 0.85
# Where the copies' noise hardly shows, the limit still lies this far beyond the windows of training.
_OWN_QUANTILE, _MARGIN = 0.98, 2.0
# More noise is no event. This is also under the ceiling of the evidence of running, whose reason suits a stop better.
_CEILING = 1.3


@dataclass(frozen=True, eq=False)
class NoiseFloor(Check):
    """The score is the rise of the floor on all working sensors, where 1 is the mean in the copies that have one.

    It checks only a mill's loads, since only their copies have a raised floor.
    """

    name = "noise_floor"
    subject = "the plant's noise"
    mistakes_overload = reads_correction = True

    weights: Array
    """Shape (n_channels, n_features)."""
    usual: Array
    """By channel, the mean of the weighted features in training."""
    rises: Array
    """By channel, how much greater that is in the copies with a raised floor."""
    checked: Array
    """By class, 1 if it is checked and otherwise 0."""

    @classmethod
    def fit(cls, known: KnownWindows) -> Self:
        checked = known.is_load.astype(np.float64)
        windows, threshold = known.windows.take(known.is_load[known.classes]), np.ones((len(checked), 1))
        copies, origins = windows.copies()
        is_raised = copies.features(has_raised_floor) if len(origins) else np.zeros(0, bool)
        if is_raised.all() or not is_raised.any():
            none = np.zeros(windows.format.n_channels)
            return cls((STANDARD,), threshold, _CEILING, np.zeros((len(none), 0)), none, none, checked)
        seen = _spectra(STANDARD, windows.take(evenly_spaced(len(windows), _ENOUGH_WINDOWS)))
        changed = _spectra(STANDARD, copies)
        steps = changed - _spectra(STANDARD, windows.take(origins))
        rise = steps[is_raised].mean(axis=0) - steps[~is_raised].mean(axis=0)
        spread = _covariances(np.concatenate([seen, changed[~is_raised]]))
        spread += (_SHRINKAGE * spread + 1e-6) * np.eye(spread.shape[1])
        weights = np.linalg.solve(spread, rise[..., None])[..., 0]
        usual, rises = np.vecdot(seen.mean(axis=0), weights), np.vecdot(rise, weights)
        check = cls((STANDARD,), threshold, _CEILING, weights, usual, rises, checked)
        prepared = max(np.quantile(check._rise(changed), _QUANTILE), 1)
        threshold[:] = max(_SHARE * prepared, _MARGIN * np.quantile(check._rise(seen), _OWN_QUANTILE))
        return check

    @property
    def is_active(self) -> bool:
        return bool(self.rises.any())

    def score(self, windows: Windows) -> Array:
        rise = self._rise(_spectra(self.features[0], windows)) if self.is_active else np.zeros(len(windows))
        return np.outer(rise, self.checked)[..., None]

    def _rise(self, spectra: NDArray[np.float32]) -> Array:
        return (np.vecdot(spectra, self.weights) - self.usual) @ (self.rises > 0) / self.rises.sum()

    def reasons(self, window: WindowFormat, channels: Channels) -> list[str]:
        return ["the background noise is much higher than in training, which makes a mill sound fuller"]

    def without(self, failed: Collection[int]) -> Self:
        return replace(self, rises=np.where(np.isin(np.arange(len(self.rises)), list(failed)), 0, self.rises))


def _spectra(features: FeatureSet, windows: Windows) -> NDArray[np.float32]:
    """Shape (n_windows, n_channels, n_features): the level in each band, and that of the sound between the impacts."""
    rows, layout = features.of(windows), features.layout(windows.format)
    shape = len(rows), windows.format.n_channels, -1
    return np.dstack([rows[:, layout[name].columns].reshape(shape) for name in ("bands", "steady")])


def _covariances(spectra: NDArray[np.float32]) -> Array:
    """By channel."""
    x = (spectra - spectra.mean(axis=0, dtype=np.float64)).swapaxes(0, 1)
    return x.mT @ x / len(spectra)
