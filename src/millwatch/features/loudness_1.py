"""Version 1 of the loudness features: the natural logarithm of each channel's RMS. This module is frozen."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from millwatch.compiled import as_read_only
from millwatch.features import kernels
from millwatch.features.layout import FeatureGroup


@dataclass(frozen=True)
class Loudness1:
    """Turns windows of shape (n_windows, n_channels, n_times) into rows of shape (n_windows, n_channels)."""

    rate_hz: float
    n_channels: int
    n_times: int

    def __call__(self, windows: NDArray[np.float32]) -> NDArray[np.float64]:
        rms = np.empty(windows.shape[:2], np.float32)
        kernels.root_mean_squares(as_read_only(windows), rms)
        return np.log(rms, dtype=np.float64)

    @property
    def layout(self) -> dict[str, FeatureGroup]:
        return {"loudness": FeatureGroup(slice(0, self.n_channels))}
