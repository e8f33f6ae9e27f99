"""The features of `ewt-mfe-pnn`: the multiscale entropy of each channel's sensitive modes (§3)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from millwatch import dsp
from millwatch.dsp.ewt_bands import adaptive_bands
from millwatch.dsp.mirrored import mirrored_spectrum, power_shares
from millwatch.dsp.mode_selection import over_threshold
from millwatch.methods.mill_settings import MillSettings
from millwatch.methods.windows import Windows

ChannelBands = tuple[tuple[tuple[float, float], ...], ...]
"""For each channel, its (low, high) pairs in Hz."""


@dataclass(frozen=True)
class EntropyCurves:
    """Turns windows into curves of shape (n_windows, n_channels, scales). A key of `Windows.features`."""

    rate_hz: float
    bands: ChannelBands | str
    """Fixed bands, a rule to apply in each window, or "none"."""
    select: bool
    """Whether Eq. 32 picks among the modes of each window. Otherwise all are summed."""
    n_modes: int
    transition: float
    entropy: tuple[int, str, int, float, float]
    """scales, kind, m, r and n."""

    @classmethod
    def of(
        cls, settings: MillSettings, rate_hz: float, bands: ChannelBands | None, select: bool
    ) -> "EntropyCurves":
        entropy = settings.scales, settings.entropy, settings.m, settings.r, settings.n
        return cls(rate_hz, bands or settings.bands, select, settings.n_modes, settings.transition, entropy)

    def __call__(self, windows: NDArray[np.float32]) -> NDArray[np.float64]:
        signals = np.stack([self._reconstruct(windows[:, c], c) for c in range(windows.shape[1])], axis=1)
        curves = dsp.multiscale_entropy(signals, *self.entropy)  # type: ignore[arg-type]
        # Where no templates match, sample entropy is undefined. One match among all pairs is its upper limit.
        scales, _, m, _, _ = self.entropy
        templates = windows.shape[-1] // np.arange(1, scales + 1) - m
        return np.where(np.isfinite(curves), curves, np.log(templates * (templates - 1) / 2))

    def _reconstruct(self, signals: NDArray[np.float32], channel: int) -> NDArray[np.floating]:
        if self.bands == "none":
            return signals
        bands = self.bands if isinstance(self.bands, str) else self.bands[channel]
        return dsp.ewt_denoise(
            signals,
            rate_hz=self.rate_hz,
            n_modes=self.n_modes,
            bands=bands,
            transition=self.transition,
            select=self.select,
        )


def training_bands(windows: Windows, n_modes: int) -> ChannelBands:
    """The adaptive windows of each channel's mean spectrum, to which loud and quiet windows add alike."""
    total = sum(
        np.array([[power_shares(spectrum) for spectrum in window] for window in spectra]).sum(axis=0)
        for spectra in (mirrored_spectrum(batch.astype(np.float64)) for batch in windows.batches())
    )
    nyquist_hz = windows.format.rate_hz / 2
    return frozen([adaptive_bands(power, n_modes, len(windows)) * nyquist_hz for power in np.asarray(total)])


def sensitive_bands(
    windows: Windows, targets: NDArray[np.intp], bands: ChannelBands, transition: float
) -> ChannelBands:
    """The bands that Eq. 32 keeps for some class, by their mean correlation over its windows."""
    correlations: list[list[NDArray[np.float64]]] = [[] for _ in bands]
    for batch in windows.batches(max(1, windows.format.batch_windows // 8)):  # The modes multiply the memory.
        for channel, found in enumerate(correlations):
            signals = batch[:, channel]
            parts = dsp.ewt(
                signals, rate_hz=windows.format.rate_hz, bands=bands[channel], transition=transition
            )
            found.append(dsp.sensitive_modes(signals, parts.modes).correlations)
    kept = []
    for pairs, table in zip(bands, map(np.concatenate, correlations), strict=True):
        by_class = np.array([table[targets == target].mean(axis=0) for target in np.unique(targets)])
        kept.append(np.array(pairs)[over_threshold(by_class)[1].any(axis=0)])
    return frozen(kept)


def frozen(bands: list[NDArray[np.float64]]) -> ChannelBands:
    """Each channel's array of bands, made hashable."""
    return tuple(tuple((float(low), float(high)) for low, high in pairs) for pairs in bands)
