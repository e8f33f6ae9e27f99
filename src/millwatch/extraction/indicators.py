"""The plain indicators of vibration: RMS, peak, crest factor, kurtosis, and the RMS in each octave band."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.fft import dct

from millwatch.features.windows import WindowFormat

# Base-ten octaves: band 0 lies at 1 kHz, and ten bands span a factor of 1000.
_OCTAVE = 10**0.3
_NOMINAL = (1, 2, 4, 8, 16, 31.5, 63, 125, 250, 500)
# A band is given if a window holds this many periods of its lower edge. Below that, a tone smears over its neighbours.
_LEAST_PERIODS = 5


@dataclass(frozen=True)
class Indicators:
    """Turns centred windows of shape (n_windows, n_channels, n_times) into (n_windows, n_channels, n_indicators)."""

    window: WindowFormat

    @cached_property
    def _bands(self) -> range:
        """The numbers of the octaves that the window resolves, and that lie wholly under half the rate."""
        limits_hz = np.array([_LEAST_PERIODS / self.window.window_s, self.window.rate_hz / 2])
        low, high = np.log(limits_hz / 1000) / np.log(_OCTAVE)
        return range(int(np.ceil(low + 0.5)), int(np.floor(high - 0.5)) + 1)

    @property
    def names(self) -> dict[str, bool]:
        """The indicators' names in order, each with whether it has the channel's unit. The others are ratios."""
        centres_hz = (_NOMINAL[band % 10] * 1000.0 ** (band // 10 + 1) for band in self._bands)
        octaves = {f"octave {centre:.10g} Hz": True for centre in centres_hz}
        return {"rms": True, "peak": True, "crest factor": False, "kurtosis": False, **octaves}

    def __call__(self, windows: NDArray[np.float32]) -> NDArray[np.float64]:
        n_times, squares = self.window.n_times, np.square(windows, dtype=np.float64)
        power, peak = squares.mean(axis=-1), np.sqrt(squares.max(axis=-1))
        rms, fourth = np.sqrt(power), np.einsum("wct,wct->wc", squares, squares) / n_times
        # The cosine transform mirrors the window, so a slow swing, such as gravity on a turning shell, makes no step
        # that would leak into every band. Unlike a taper, it weighs an impact the same wherever in the window it is.
        energy = np.square(dct(windows, norm="ortho"), dtype=np.float64)
        edges_hz = 1000 * _OCTAVE ** (np.arange(self._bands.start, self._bands.stop + 1) - 0.5)
        edges = np.ceil(2 * self.window.window_s * edges_hz).astype(np.intp)
        octaves = np.add.reduceat(energy[..., : edges[-1]], edges[:-1], axis=-1) / n_times
        return np.dstack([rms, peak, peak / rms, fourth / power**2, np.sqrt(octaves)])
