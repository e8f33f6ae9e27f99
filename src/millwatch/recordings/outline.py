"""A recording of any length reduced to what a picture shows: its envelope and its mean spectrum."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from millwatch.recordings.recording import Recording
from millwatch.recordings.table import BLOCK_VALUES

_MAX_BINS = 4000
_SEGMENT = 4096


@dataclass(frozen=True, eq=False)
class Outline:
    """The lowest and the highest sample in each span that begins at one of `times`, and the power spectral density.

    The arrays have one row for each channel. If `rate_hz` is None, times are in samples, and frequencies in cycles
    per sample.
    """

    rate_hz: float | None
    channel_names: tuple[str, ...] | None
    units: tuple[str, ...]
    times: NDArray
    low: NDArray
    high: NDArray
    frequencies: NDArray
    density: NDArray


class Outliner:
    """Builds an outline from consecutive blocks. The spectrum is Welch's, with Hann windows."""

    def __init__(self, n_channels: int) -> None:
        self._n_times, self._bin = 0, 1
        self._low = self._high = self._rest = np.empty((n_channels, 0))
        self._power = np.zeros((n_channels, _SEGMENT // 2 + 1))
        self._n_segments = np.zeros((n_channels, 1))

    def add(self, block: NDArray) -> None:
        block = np.where(np.isfinite(block), block, np.nan)
        self._add_envelope(block)
        joined = np.hstack([self._rest, block])
        hop = _SEGMENT // 2
        n_segments = max(joined.shape[1] // hop - 1, 0)
        if n_segments:
            power = _periodograms(
                np.lib.stride_tricks.sliding_window_view(joined, _SEGMENT, axis=1)[:, ::hop]
            )
            self._power += np.nansum(power, axis=1)
            self._n_segments += np.isfinite(power[..., :1]).sum(axis=1)
        self._rest = joined[:, n_segments * hop :]

    def _add_envelope(self, block: NDArray) -> None:
        while self._n_times + block.shape[1] > _MAX_BINS * self._bin:
            self._bin *= 2
            if pairs := range(0, self._low.shape[1], 2):
                self._low = np.fmin.reduceat(self._low, pairs, axis=1)
                self._high = np.fmax.reduceat(self._high, pairs, axis=1)
        open_rows = -self._n_times % self._bin
        starts = np.union1d([0], np.arange(open_rows, block.shape[1], self._bin))

        def extended(edge: NDArray, pick: np.ufunc) -> NDArray:
            new = pick.reduceat(block, starts, axis=1)
            if open_rows:
                new[:, 0] = pick(new[:, 0], edge[:, -1])
            return np.hstack([edge[:, :-1] if open_rows else edge, new])

        self._low, self._high = extended(self._low, np.fmin), extended(self._high, np.fmax)
        self._n_times += block.shape[1]

    def result(self, rate_hz: float | None, names: tuple[str, ...] | None, units: tuple[str, ...]) -> Outline:
        length, rate = min(_SEGMENT, self._n_times), rate_hz or 1.0
        with np.errstate(invalid="ignore", divide="ignore"):
            power = _periodograms(self._rest) if length < _SEGMENT else self._power / self._n_segments
        times = np.arange(self._low.shape[1]) * self._bin / rate
        return Outline(
            rate_hz,
            names,
            units,
            times,
            self._low,
            self._high,
            np.fft.rfftfreq(length, 1 / rate),
            power / rate,
        )


def _periodograms(segments: NDArray) -> NDArray:
    """The one-sided density of each segment, for a rate of 1."""
    length = segments.shape[-1]
    window = np.hanning(length + 1)[:-1]
    power = np.abs(np.fft.rfft((segments - segments.mean(axis=-1, keepdims=True)) * window)) ** 2
    power[..., 1 : (length + 1) // 2] *= 2
    return power / np.sum(window**2)


def outline_of(recording: Recording) -> Outline:
    outliner = Outliner(recording.n_channels)
    step = BLOCK_VALUES // recording.n_channels
    for start in range(0, recording.n_times, step):
        outliner.add(recording.samples[:, start : start + step])
    return outliner.result(recording.rate_hz, recording.channel_names, recording.units)
