"""Finding sensor faults without a trained model, by comparing each window with the rest of the recordings."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from millwatch.model.health import CLIPPED, SPREAD, STUCK, alive

FAULTS = ("not finite", "flat", "too quiet", "stuck", "clipped")

_MOST_CLIPPED, _MOST_STUCK = 0.02, 0.25
# A stopped machine's signal spans only a few steps of the converter, so it looks both clipped and stuck. Those two
# faults are therefore sought only above this share of the usual range.
_AUDIBLE = 0.1
# A sensor is too quiet if it has fallen 30 dB further than another, while that other is within 12 dB of its usual
# range. The 12 dB allow for a lighter feed.
_FALLEN, _USUAL = 0.03, 0.25


@dataclass(frozen=True)
class SensorCheck:
    usual: NDArray[np.float64]
    """Each channel's range while the machine runs: the upper quartile of its windows."""

    @classmethod
    def fit(cls, vitals: NDArray[np.float32]) -> Self:
        ranges = np.where(alive(vitals.astype(float)), vitals[..., SPREAD], 0)
        return cls(np.maximum(np.quantile(ranges, 0.75, axis=0), 1e-30).astype(float))

    def faults(self, vitals: NDArray[np.float32]) -> NDArray[np.intp]:
        """Return the index in `FAULTS` for each window and channel, or -1 if there is no fault."""
        ratios = vitals[..., SPREAD] / self.usual
        is_audible, best = ratios > _AUDIBLE, np.minimum(np.nan_to_num(ratios).max(axis=1, keepdims=True), 1)
        shown = np.array(
            [
                np.isnan(ratios),
                ~alive(vitals.astype(float)),
                (ratios < _FALLEN * best) & (best > _USUAL),
                is_audible & (vitals[..., STUCK] > _MOST_STUCK),
                is_audible & (vitals[..., CLIPPED] > _MOST_CLIPPED),
            ]
        )
        return np.where(shown.any(axis=0), shown.argmax(axis=0), -1)

    def healthy(self, vitals: NDArray[np.float32]) -> NDArray[np.bool_]:
        """Return whether all sensors work, for each window."""
        return self.faults(vitals).max(axis=1) < 0
