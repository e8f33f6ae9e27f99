"""When a machine has stopped. Files, calibration, evaluation and the monitor all go by this rule."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from millwatch.features.sets import LOUDNESS, FeatureSet
from millwatch.features.windows import Windows
from millwatch.stored import Stored

HAS_STOPPED = "the machine has stopped"
"""The words by which the reason of a prediction row tells a stop from other unfamiliar windows."""

_QUIET_DB = 10.0
_DB_PER_NEPER = 20 / math.log(10)


class Stop:
    """How a window shows that the machine has stopped. NumPy takes five times as long to compare with an enum."""

    NONE = 0
    LABELLED = 1
    """The model gives it a label with the role `stopped`. That is as sure as the window is familiar."""
    QUIET = 2
    """Every sensor is far quieter than in anything that the model was trained on."""
    NO_TURN = 3
    """The tacho gives no pulse, and the sound does not say that the mill turns."""


@dataclass(frozen=True, eq=False)
class StopRule:
    features: FeatureSet
    trained_db: NDArray[np.float64]
    """Shape (2, n_channels): the least and the greatest RMS in training, in decibels over 1 of the channel's unit."""
    quiet_db: float
    """How far under the least every sensor must be."""

    @classmethod
    def fit(cls, windows: Windows) -> Self:
        loudness_db = _DB_PER_NEPER * LOUDNESS.of(windows)
        return cls(LOUDNESS, np.array([loudness_db.min(axis=0), loudness_db.max(axis=0)]), _QUIET_DB)

    def __call__(
        self, windows: Windows, is_labelled: NDArray[np.bool_], failed: Collection[int] = ()
    ) -> NDArray[np.intp]:
        """Each window's `Stop`. `is_labelled` marks those whose label has the role `stopped`."""
        is_quiet = self.loudness_db(windows) < self.trained_db[0] - self.quiet_db
        if failed:
            is_quiet[:, list(failed)] = True
        return np.where(is_quiet.all(axis=1), Stop.QUIET, np.where(is_labelled, Stop.LABELLED, Stop.NONE))

    def loudness_db(self, windows: Windows) -> NDArray[np.float64]:
        """Shape (n_windows, n_channels)."""
        return _DB_PER_NEPER * self.features.of(windows)

    @property
    def reason(self) -> str:
        return f"{HAS_STOPPED}: every sensor is over {self.quiet_db:g} dB quieter than in training"

    def store(self) -> Stored:
        return Stored({"quiet_db": self.quiet_db}, {"trained_db": self.trained_db}, features=(self.features,))

    @classmethod
    def restore(cls, stored: Stored, n_channels: int) -> Self:
        trained_db = stored.arrays["trained_db"].reshape(2, n_channels)
        return cls(stored.features[0], trained_db, stored.value("quiet_db", float))
