"""Several views of a window, each suited to another kind of machine, from two short-time spectra.

Frames of about a quarter of the window resolve tones and resonances. Frames of about 5 ms resolve blows. Trained
models hold weights for exactly these numbers, so a change here needs a new model format.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, pairwise

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from millwatch.compiled import parallel_map
from millwatch.dsp import view_kernels as kernels

Array = NDArray[np.float32]

# Recorders and resamplers differ in how they roll off above 90 % of the Nyquist frequency.
_TOP = 0.45
_QUANTILES = np.array([0.1, 0.5, 0.75, 0.9, 0.97, 0.99, 1.0])
_BLOW_EDGES = np.array([0, 0.07, 0.14, 0.25, 0.42, 0.65, 1])
_BLOW_SPANS = np.array([(0, 2), (1, 3), (2, 4), (3, 5), (4, 6), (5, 6), (0, 3)])
# Enough to outweigh the cost of a NumPy call, and few enough to stay in the cache.
_CHUNK_SAMPLES = 1 << 18


@dataclass(frozen=True)
class View:
    """Where a view lies in a row of features. It has a part for each channel, unless it pools or pairs them."""

    columns: slice
    frequencies_hz: NDArray[np.float64] | None
    """The frequency of each feature in one channel's part."""

    def of_channel(self, channel: int, low_hz: float = 0, high_hz: float = np.inf) -> NDArray[np.intp]:
        """The columns of one channel's part, within a band."""
        assert self.frequencies_hz is not None
        within = (low_hz <= self.frequencies_hz) & (self.frequencies_hz < high_hz)
        return self.columns.start + channel * len(within) + np.flatnonzero(within)


class _Frames:
    """Hann frames that overlap by half or a little more, so that they reach both ends of the window."""

    def __init__(self, length: int, n_times: int, rate_hz: float) -> None:
        n_frames = -(-2 * (n_times - length) // length) + 1
        self.starts = np.linspace(0, n_times - length, n_frames).round().astype(np.intp)
        taper = np.hanning(length + 2)[1:-1]
        self.taper = (taper / np.linalg.norm(taper)).astype(np.float32)
        self.n_bins = int(_TOP * length)
        self.frequencies_hz = np.arange(1, self.n_bins + 1) * rate_hz / length

    def spectra(self, x: Array, scale: Array) -> NDArray[np.complex64]:
        """Shape (n_windows, n_channels, n_frames, length / 2 + 1)."""
        return fft.rfft(kernels.frame(x, scale, self.starts, self.taper), overwrite_x=True)


class _Bands:
    """Means over runs of neighbouring bins."""

    def __init__(self, n_bins: int, n_bands: int, *, log: bool) -> None:
        edges = np.geomspace(2, n_bins + 2, n_bands + 1) - 2 if log else np.linspace(0, n_bins, n_bands + 1)
        self.edges = np.unique(edges.round().astype(np.intp))
        self._widths = np.diff(self.edges).astype(np.float32)

    def __call__(self, values: NDArray) -> NDArray:
        return np.add.reduceat(values, self.edges[:-1], axis=-1) / self._widths


@dataclass(frozen=True)
class Views:
    """Turns windows of shape (n_windows, n_channels, n_times) into rows of features, laid out as in `layout`.

    Each channel of each window must have zero mean, and must vary.
    """

    rate_hz: float
    n_channels: int
    n_times: int

    def __call__(self, windows: Array) -> Array:
        rows = np.empty((len(windows), max(view.columns.stop for view in self.layout.values())), np.float32)
        step = max(1, _CHUNK_SAMPLES // (self.n_channels * self.n_times))

        def fill(start: int) -> None:
            for name, (values, _) in self._compute(windows[start : start + step]).items():
                rows[start : start + step, self.layout[name].columns] = values.reshape(len(values), -1)

        parallel_map(fill, range(0, len(windows), step))
        return rows

    @cached_property
    def layout(self) -> dict[str, View]:
        probe = np.resize(np.array([1, -1], np.float32), (1, self.n_channels, self.n_times))
        layout, start = {}, 0
        for name, (values, frequencies_hz) in self._compute(probe).items():
            layout[name] = View(slice(start, start := start + values.size), frequencies_hz)
        return layout

    @cached_property
    def _design(self) -> "_Design":
        return _Design(self)

    def _compute(self, x: Array) -> dict[str, tuple[Array, NDArray[np.float64] | None]]:
        d = self._design
        x = np.ascontiguousarray(x)
        rms = kernels.rms(x)
        scale, loudness = np.reciprocal(rms), 2 * np.log(rms)[..., None]

        power, cross = kernels.mean_spectra(d.long.spectra(x, scale), d.long.n_bins, d.pairs)
        spaced = np.log(d.spaced(power))
        views: dict[str, tuple[Array, NDArray[np.float64] | None]] = {
            "bands": (np.log(d.broad(power)) + loudness, d.broad_hz),
            "spectrum": (spaced - spaced.mean(axis=-1, keepdims=True), d.spaced_hz),
            "fine_lines": (kernels.less_running_mean(np.log(power), 15), d.long.frequencies_hz),
            "log_lines": (kernels.less_running_mean(spaced, 7), d.spaced_hz),
            "broad_lines": (kernels.less_running_mean(np.log(d.even(power)), 4), d.even_hz),
        }
        if len(d.pairs):
            views["coherence"] = d.paired(cross), None

        frames = kernels.power(d.short.spectra(x, scale), d.short.n_bins)
        # The geometric mean over time hardly notices a blow, so it is the sound between the blows.
        steady = np.log(frames).mean(axis=2)
        views["steady"] = steady - steady.mean(axis=-1, keepdims=True), d.short.frequencies_hz
        envelopes, excess = kernels.envelopes(
            frames, np.exp(-steady), d.carriers.edges, d.blow_spans, d.envelope_length
        )
        beats = fft.rfft(envelopes, overwrite_x=True)[..., 1:]
        beats = (beats.real**2 + beats.imag**2) / np.float32(frames.shape[2])
        views["envelope"] = np.log(d.beats(beats) + kernels.FLOOR), d.envelope_hz
        np.log(excess, out=excess)
        views["contrasts"] = kernels.contrasts(excess), None
        for name, series in {"blows": excess, "bursts": kernels.bursts(excess, len(d.blow_spans))}.items():
            series.sort(axis=-1)
            views[name] = series[..., d.quantile_frames], None
        return views


class _Design:
    """The frames and bands that suit a window's length and rate."""

    def __init__(self, views: Views) -> None:
        long_length = min(4096, 1 << int(np.log2(views.n_times / 4)))
        short_length = int(np.clip(2 ** round(np.log2(0.005 * views.rate_hz)), 16, min(256, long_length)))
        self.long = long = _Frames(long_length, views.n_times, views.rate_hz)
        self.short = short = _Frames(short_length, views.n_times, views.rate_hz)
        self.broad = _Bands(long.n_bins, 40, log=True)
        self.spaced = _Bands(long.n_bins, 400, log=True)
        self.even = _Bands(long.n_bins, 128, log=False)
        self.paired = _Bands(long.n_bins, 64, log=True)
        self.broad_hz, self.spaced_hz, self.even_hz = (
            bands(long.frequencies_hz) for bands in (self.broad, self.spaced, self.even)
        )
        # Beyond four channels only neighbours are paired, so that the cost grows with their number.
        channels = range(views.n_channels)
        pairs = combinations(channels, 2) if views.n_channels <= 4 else pairwise(channels)
        self.pairs = np.array(list(pairs), np.intp).reshape(-1, 2)

        n_frames = len(short.starts)
        self.carriers = _Bands(short.n_bins, 10, log=True)
        self.envelope_length = fft.next_fast_len(n_frames, real=True)
        self.beats = _Bands(self.envelope_length // 2, 12, log=True)
        self.envelope_hz = np.repeat(self.carriers(short.frequencies_hz), len(self.beats.edges) - 1)
        edges = np.maximum((short.n_bins * _BLOW_EDGES).round().astype(np.intp), np.arange(len(_BLOW_EDGES)))
        self.blow_spans = edges[_BLOW_SPANS]
        self.quantile_frames = (_QUANTILES * (n_frames - 1)).round().astype(np.intp)
