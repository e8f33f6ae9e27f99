"""Denoising by empirical wavelets whose bands are placed once, on training windows."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from millwatch import dsp
from millwatch.cores import parallel_map
from millwatch.dsp.ewt_bands import adaptive_bands
from millwatch.dsp.mirrored import mirrored_spectrum, power_shares
from millwatch.dsp.mode_selection import over_threshold
from millwatch.learn.thinning import thinned

BandRule = Literal["fixed", "adaptive", "classic", "none"]
Selection = Literal["auto", "window", "fixed"]
ChannelBands = tuple[tuple[tuple[float, float], ...], ...]
"""For each channel, its (low, high) pairs in Hz."""
EachWindow = Callable[[], Iterable[NDArray[np.floating]]]
"""Starts a pass over windows of the shape (n_channels, n_times), which need not all be in memory."""

# The windows of each class that settle the bands and the selection.
_SURVEYED = 200


@dataclass(frozen=True)
class Denoising:
    """Keeps the sensitive modes of windows of the shape (n_windows, n_channels, n_times)."""

    rate_hz: float
    bands: ChannelBands | BandRule
    """Fixed bands, a rule to apply in each window, or "none". `fitted` turns "fixed" into bands."""
    n_modes: int
    transition: float
    select: bool = True
    """Whether Eq. 32 picks among the modes of each window. Otherwise all are summed."""

    @property
    def bands_hz(self) -> list[NDArray[np.float64]] | None:
        """For each channel, its fixed bands in the shape (n_bands, 2). None if the bands are not fixed."""
        return None if isinstance(self.bands, str) else [np.array(pairs) for pairs in self.bands]

    def __call__(self, windows: NDArray[np.floating]) -> NDArray[np.floating]:
        if self.bands == "none":
            return windows
        channels = [
            dsp.ewt_denoise(
                windows[:, channel],
                rate_hz=self.rate_hz,
                n_modes=self.n_modes,
                bands=self.bands if isinstance(self.bands, str) else self.bands[channel],
                transition=self.transition,
                select=self.select,
            )
            for channel in range(windows.shape[1])
        ]
        return np.stack(channels, axis=1)

    def fitted(
        self,
        windows: EachWindow,
        targets: NDArray[np.intp],
        selection: Selection,
        loss: Callable[[Self], float],
    ) -> Self:
        """Place the bands, and decide whether Eq. 32 is applied in each window or once. "auto" compares `loss`."""
        if self.bands != "fixed":
            return self
        bands = self._training_bands(windows, len(targets))
        each_window = replace(self, bands=bands)
        if selection == "window":
            return each_window
        once = replace(self, bands=self._sensitive_bands(windows, targets, bands), select=False)
        return once if selection == "fixed" else min(once, each_window, key=loss)

    def _training_bands(self, windows: EachWindow, n_windows: int) -> ChannelBands:
        """Place adaptive bands on each channel's mean spectrum, in which loud and quiet windows weigh the same."""
        total = sum(np.array([power_shares(row) for row in mirrored_spectrum(x)]) for x in windows())
        return frozen(
            adaptive_bands(power, self.n_modes, n_windows) * (self.rate_hz / 2) for power in np.asarray(total)
        )

    def _sensitive_bands(
        self, windows: EachWindow, targets: NDArray[np.intp], bands: ChannelBands
    ) -> ChannelBands:
        """The bands that Eq. 32 keeps for some class, by their mean correlation over its windows."""

        def correlations(signal: NDArray[np.floating], pairs: ArrayLike) -> NDArray[np.float64]:
            parts = dsp.ewt(signal, rate_hz=self.rate_hz, bands=pairs, transition=self.transition)
            return dsp.sensitive_modes(signal, parts.modes).correlations

        by_window = parallel_map(lambda window: list(map(correlations, window, bands)), windows())
        kept = []
        for pairs, table in zip(bands, map(np.array, zip(*by_window, strict=True)), strict=True):
            by_class = np.array([table[targets == target].mean(axis=0) for target in np.unique(targets)])
            kept.append(np.array(pairs)[over_threshold(by_class)[1].any(axis=0)])
        return frozen(kept)


def surveyed(targets: NDArray[np.intp]) -> NDArray[np.intp]:
    """Choose the windows to fit a `Denoising` on, evenly spaced within each class."""
    members = (np.flatnonzero(targets == target) for target in np.unique(targets))
    picks = [thinned(own, _SURVEYED) for own in members]
    return np.sort(np.concatenate(picks))


def frozen(bands: Iterable[NDArray[np.float64]]) -> ChannelBands:
    """Each channel's array of bands, made hashable."""
    return tuple(tuple((float(low), float(high)) for low, high in pairs) for pairs in bands)
