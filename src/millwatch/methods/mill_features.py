"""The features of `ewt-mfe-pnn`: the multiscale entropy of each channel's sensitive modes (§3)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from millwatch.learn.denoising import ChannelBands, Denoising
from millwatch.learn.entropy_features import Kind, finite_curves
from millwatch.methods.mill_settings import MillSettings


@dataclass(frozen=True)
class EntropyCurves:
    """Turns windows into curves of shape (n_windows, n_channels, scales). A key of `Windows.features`."""

    denoising: Denoising
    entropy: tuple[int, Kind, int, float, float]
    """scales, kind, m, r and n."""

    @classmethod
    def of(
        cls, settings: MillSettings, rate_hz: float, bands: ChannelBands | None, select: bool
    ) -> "EntropyCurves":
        denoising = Denoising(rate_hz, bands or settings.bands, settings.n_modes, settings.transition, select)
        return cls(denoising, (settings.scales, settings.entropy, settings.m, settings.r, settings.n))

    def __call__(self, windows: NDArray[np.float32]) -> NDArray[np.float64]:
        return finite_curves(self.denoising(windows), *self.entropy)
