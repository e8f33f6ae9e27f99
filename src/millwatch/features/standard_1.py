"""Version 1 of the standard features: ten groups, each suited to some machines, from two short-time spectra.

Frames of about a quarter of the window resolve tones and resonances. Frames of about 5 ms resolve impacts. Stored
models hold weights for exactly these numbers, so this module is frozen. Better features are a new version.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, count, pairwise

import numpy as np
from numpy.typing import NDArray

from millwatch.compiled import as_read_only
from millwatch.cores import n_threads, parallel_map
from millwatch.dsp.simd.frame_fft import Fourier, Taper
from millwatch.dsp.simd.lanes import LANES, PARTS
from millwatch.features import kernels
from millwatch.features.layout import FeatureGroup

Array = NDArray[np.float32]
_Named = dict[str, tuple[Array, NDArray[np.float64] | None]]
"""Each group's values, with the windows on the first axis, and its frequencies."""

# Recorders and resamplers differ in how they roll off above 90 % of the Nyquist frequency.
_TOP = 0.45
_QUANTILES = np.array([0.1, 0.5, 0.75, 0.9, 0.97, 0.99, 1.0])
_IMPACT_EDGES = np.array([0, 0.07, 0.14, 0.25, 0.42, 0.65, 1])
_IMPACT_SPANS = np.array([(0, 2), (1, 3), (2, 4), (3, 5), (4, 6), (5, 6), (0, 3)])
_IMPACT_FRAMES = (1, 4, 16)
_N_BURSTS = 5
# A chunk has at least enough samples to be worth a thread. The upper limit bounds the memory, and is high enough
# that little of the time is spent holding the GIL.
_CHUNK_SAMPLES = (1 << 18, 1 << 20)


class _Frames:
    """Hann frames that overlap by half or a little more, so that they reach both ends of the window."""

    def __init__(self, length: int, n_times: int, rate_hz: float) -> None:
        self.n_frames = -(-2 * (n_times - length) // length) + 1
        self.starts = np.linspace(0, n_times - length, self.n_frames).round().astype(np.intp)
        taper = np.hanning(length + 2)[1:-1]
        self.taper = Taper.of(taper / math.hypot(*taper))
        self.n_bins = int(_TOP * length)
        self.frequencies_hz = np.arange(1, self.n_bins + 1) * rate_hz / length


class _Bands:
    """Means over runs of neighbouring bins."""

    def __init__(self, n_bins: int, n_bands: int, *, log: bool) -> None:
        edges = np.geomspace(2, n_bins + 2, n_bands + 1) - 2 if log else np.linspace(0, n_bins, n_bands + 1)
        self.edges = np.unique(edges.round().astype(np.intp))

    def __len__(self) -> int:
        return len(self.edges) - 1

    def __call__(self, values: Array) -> Array:
        out = _empty(*values.shape[:-1], len(self))
        kernels.band_means(_rows(values), self.edges, _rows(out))
        return out

    def centres(self, frequencies_hz: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.add.reduceat(frequencies_hz, self.edges[:-1]) / np.diff(self.edges)


@dataclass(frozen=True)
class Standard1:
    """Turns windows of shape (n_windows, n_channels, n_times) into rows of features, laid out as in `layout`.

    Each channel of each window must have zero mean, and must vary.
    """

    rate_hz: float
    n_channels: int
    n_times: int

    def __call__(self, windows: Array) -> Array:
        rows = _empty(len(windows), max(group.columns.stop for group in self.layout.values()))
        least, most = (max(1, size // (self.n_channels * self.n_times)) for size in _CHUNK_SAMPLES)
        step = min(most, max(least, -(-len(windows) // n_threads())))

        def fill(start: int) -> None:
            groups = self._compute(windows[start : start + step]).values()
            np.concatenate(
                [values.reshape(len(values), -1) for values, _ in groups], 1, rows[start : start + step]
            )

        parallel_map(fill, range(0, len(windows), step))
        return rows

    @cached_property
    def layout(self) -> dict[str, FeatureGroup]:
        layout, start, edges_hz = {}, 0, self._families[0].edges_hz
        for name, (values, frequencies_hz) in self._compute(_empty(0, self.n_channels, self.n_times)).items():
            layout[name] = FeatureGroup(
                slice(start, start := start + math.prod(values.shape[1:])), frequencies_hz, edges_hz.get(name)
            )
        return layout

    @cached_property
    def _families(self) -> tuple["_Tones", "_Impacts"]:
        long_length = min(4096, 1 << int(np.log2(self.n_times / 4)))
        short_length = int(np.clip(2 ** round(np.log2(0.005 * self.rate_hz)), 16, min(256, long_length)))
        return _Tones(self, long_length), _Impacts(self, short_length)

    def _compute(self, windows: Array) -> _Named:
        if windows.shape[1:] != (self.n_channels, self.n_times):  # The kernels check no index.
            raise ValueError(f"{self} cannot take windows of the shape {windows.shape}")
        x = as_read_only(windows)
        rms = _empty(*x.shape[:2])
        kernels.root_mean_squares(x, rms)
        tones, impacts = self._families
        return tones(x, rms) | impacts(x, rms)


class _Tones:
    """The groups from long frames."""

    def __init__(self, shape: Standard1, length: int) -> None:
        self.frames = frames = _Frames(length, shape.n_times, shape.rate_hz)
        channels = range(shape.n_channels)
        self.starts = _padded(np.add.outer(frames.starts, shape.n_times * np.array(channels)).ravel(), LANES)
        self.broad = _Bands(frames.n_bins, 40, log=True)
        self.spaced = _Bands(frames.n_bins, 400, log=True)
        self.even = _Bands(frames.n_bins, 128, log=False)
        self.paired = _Bands(frames.n_bins, 64, log=True)
        self.broad_hz, self.spaced_hz, self.even_hz = (
            bands.centres(frames.frequencies_hz) for bands in (self.broad, self.spaced, self.even)
        )
        self.edges_hz = {
            name: (bands.edges + 0.5) * shape.rate_hz / length
            for name, bands in (("bands", self.broad), ("spectrum", self.spaced))
        }
        # Beyond four channels only neighbours are paired, so that the cost grows with their number.
        pairs = combinations(channels, 2) if shape.n_channels <= 4 else pairwise(channels)
        self.pairs = np.array([*((channel, channel) for channel in channels), *pairs], np.intp)

    def __call__(self, x: Array, rms: Array) -> _Named:
        frames, n_pairs = self.frames, len(self.pairs) - x.shape[1]
        power, cross = _empty(*rms.shape, frames.n_bins), _empty(len(x), n_pairs, 3, frames.n_bins)
        kernels.welch(x, rms, self.starts, frames.taper, frames.n_frames, self.pairs, power, cross)
        spaced = np.log(self.spaced(power))
        return {
            "bands": (np.log(self.broad(power)) + 2 * np.log(rms)[..., None], self.broad_hz),
            "spectrum": (_less_mean(spaced), self.spaced_hz),
            "fine_lines": (_less_running_mean(np.log(power), 31), frames.frequencies_hz),
            "log_lines": (_less_running_mean(spaced, 15), self.spaced_hz),
            "broad_lines": (_less_running_mean(np.log(self.even(power)), 9), self.even_hz),
            **({"coherence": (self.paired(cross), None)} if n_pairs else {}),
        }


class _Impacts:
    """The groups from short frames."""

    def __init__(self, shape: Standard1, length: int) -> None:
        self.frames = frames = _Frames(length, shape.n_times, shape.rate_hz)
        self.starts = _padded(frames.starts, PARTS).reshape(-1, LANES, 2).swapaxes(1, 2).ravel()
        self.carriers = _Bands(frames.n_bins, 10, log=True)
        # The first length that has no prime factors but 2, 3 and 5.
        envelope_length = next(n for n in count(frames.n_frames) if 30**32 % n == 0)
        self.fourier, self.beats = Fourier.of(envelope_length), _Bands(envelope_length // 2, 12, log=True)
        self.envelope_hz = np.repeat(self.carriers.centres(frames.frequencies_hz), len(self.beats))
        edges = np.maximum(
            (frames.n_bins * _IMPACT_EDGES).round().astype(np.intp), np.arange(len(_IMPACT_EDGES))
        )
        self.spans = edges[_IMPACT_SPANS]
        self.ranks = (_QUANTILES * (frames.n_frames - 1)).round().astype(np.intp)

    def __call__(self, x: Array, rms: Array) -> _Named:
        frames, n_windows, n_spans = self.frames, len(x), len(self.spans)
        # The geometric mean over time hardly notices an impact, so it is the sound between the impacts.
        steady = _empty(*rms.shape, frames.n_bins)
        carried = _empty(n_windows, x.shape[1] * len(self.carriers), len(self.starts))
        excess = np.zeros((n_spans, n_windows, len(self.starts)), np.float32)
        kernels.short_spectra(
            x,
            rms,
            self.starts,
            frames.taper,
            frames.n_frames,
            self.carriers.edges,
            self.spans,
            steady,
            carried,
            excess,
        )
        beats = _empty(*carried.shape[:2], len(self.beats))
        kernels.beats(carried, frames.n_frames, self.fourier, self.beats.edges, beats)

        levels = np.zeros((len(_IMPACT_FRAMES) * n_spans, *excess.shape[1:]), np.float32)
        for index, width in enumerate(_IMPACT_FRAMES):
            kernels.running_mean(
                _rows(excess), frames.n_frames, width, _rows(levels[index * n_spans : (index + 1) * n_spans])
            )
        np.log(np.maximum(levels, 1e-6, out=levels), out=levels)
        contrasts = _empty(n_windows, len(levels), len(levels))
        bursts = _empty(n_spans, _N_BURSTS, n_windows, frames.n_frames)
        kernels.impacts(levels, frames.n_frames, contrasts, bursts)
        levels[..., : frames.n_frames].sort()
        bursts.sort()
        falls = -bursts[:, -1:, :, -1 - self.ranks]  # The rises, upside down.
        return {
            "steady": (_less_mean(steady), frames.frequencies_hz),
            "envelope": (np.log(beats), self.envelope_hz),
            "contrasts": (contrasts, None),
            "blows": (levels[..., self.ranks].swapaxes(0, 1), None),
            "bursts": (np.concatenate([bursts[..., self.ranks], falls], 1).transpose(2, 0, 1, 3), None),
        }


def _empty(*shape: int) -> Array:
    return np.empty(shape, np.float32)


def _rows(x: Array) -> Array:
    return x.reshape(-1, x.shape[-1])


def _padded(starts: NDArray[np.intp], multiple: int) -> NDArray[np.intp]:
    return np.append(starts, np.zeros(-len(starts) % multiple, np.intp))


def _less_mean(x: Array) -> Array:
    return x - x.sum(axis=-1, keepdims=True) / x.shape[-1]


def _less_running_mean(x: Array, width: int) -> Array:
    means = np.empty_like(x)
    kernels.running_mean(_rows(x), x.shape[-1], width, _rows(means))
    return np.subtract(x, means, out=means)
