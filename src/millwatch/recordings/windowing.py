"""Cutting a stream of samples into windows at a model's rate, with the same result for any block size."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import soxr
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from millwatch.errors import MillwatchError

SAME_RATE = 1e-4
"""Rates closer than this share differ only by the rounding in a file's header."""
CLEARLY_LOWER = 0.01
"""A rate lower by more than this share lacks part of the band, which resampling cannot bring back."""
LARGEST = 1e15
"""No sensor reads this much. Instruments write such numbers to mark an overload."""


@dataclass(frozen=True)
class Cut:
    """Consecutive windows. The arrays of samples have the shape (n_windows, n_channels, n_times)."""

    start_s: NDArray[np.float64]
    end_s: NDArray[np.float64]
    samples: NDArray[np.floating]
    """At the wanted rate."""
    original: NDArray[np.floating]
    """At the source's rate. Resampling smooths over clipping and dropouts, so health is judged on these."""


class _Buffer:
    """The samples of a stream from some point on."""

    def __init__(self) -> None:
        self._blocks: list[NDArray[np.floating]] = []
        self._first = 0
        self.n_times = 0

    def add(self, block: NDArray[np.floating]) -> None:
        self._blocks.append(block)
        self.n_times += block.shape[1]

    def windows(self, starts: NDArray[np.intp], n_times: int) -> NDArray[np.floating]:
        if len(self._blocks) > 1:
            self._blocks = [np.concatenate(self._blocks, axis=1)]
        # Only a stream's last window can reach past the end, by the rounding of a resampled length.
        starts = np.minimum(starts, self.n_times - n_times) - self._first
        return sliding_window_view(self._blocks[0], n_times, axis=1).swapaxes(0, 1)[starts]

    def keep_from(self, start: int) -> None:
        """Forget what lies before `start`, and copy the rest: the source may reuse its block."""
        if len(self._blocks) == 1:
            start = min(start, self.n_times)
            self._blocks, self._first = [self._blocks[0][:, start - self._first :]], start
        if self._blocks:
            self._blocks[-1] = self._blocks[-1].copy()


class Windower:
    """Takes blocks of shape (n_channels, any length), and gives every window as soon as it is complete."""

    def __init__(
        self,
        source_rate_hz: float,
        rate_hz: float,
        n_channels: int,
        n_times: int,
        hop: int,
        batch_windows: int,
    ) -> None:
        if source_rate_hz < rate_hz * (1 - CLEARLY_LOWER):
            raise MillwatchError(
                f"it is sampled at {source_rate_hz:g} Hz, below the model's {rate_hz:g} Hz. "
                f"Record at {rate_hz:g} Hz or more, or train a model at the lower rate."
            )
        self._n_channels, self._n_times, self._hop, self._batch_windows = (
            n_channels,
            n_times,
            hop,
            batch_windows,
        )
        self._source = self._resampled = _Buffer()
        self._resampler, self._ratio = None, 1.0
        if abs(source_rate_hz / rate_hz - 1) > SAME_RATE:
            self._resampler = soxr.ResampleStream(source_rate_hz, rate_hz, n_channels, dtype="float64")
            self._resampled, self._ratio = _Buffer(), source_rate_hz / rate_hz
        self._rate_hz = rate_hz if self._resampler else source_rate_hz
        self._offsets = np.full((n_channels, 1), np.nan)
        self.n_windows = 0

    @property
    def duration_s(self) -> float:
        """How much signal has come in."""
        return self._source.n_times / self._ratio / self._rate_hz

    def push(self, block: NDArray[np.floating]) -> Iterator[Cut]:
        self._source.add(block)
        if self._resampler:
            self._resampled.add(self._resampler.resample_chunk(self._about_zero(block).T).T)
        return self._cut()

    def finish(self) -> Iterator[Cut]:
        """The windows that the resampler still held. What is left over, short of a window, is dropped."""
        if self._resampler:
            self._resampled.add(self._resampler.resample_chunk(np.empty((0, self._n_channels)), last=True).T)
        return self._cut()

    def _about_zero(self, block: NDArray[np.floating]) -> NDArray[np.float64]:
        """The resampler would ring at a step from zero to a sensor's bias, and spread a NaN to other windows."""
        finite = np.abs(block) < LARGEST
        for channel in np.flatnonzero(np.isnan(self._offsets[:, 0]) & finite.any(axis=1)):
            self._offsets[channel] = block[channel, finite[channel].argmax()]
        return np.where(finite, block - self._offsets, 0.0)

    def _cut(self) -> Iterator[Cut]:
        source_times = round(self._n_times * self._ratio)
        complete = (self._resampled.n_times - self._n_times) // self._hop + 1
        while self.n_windows < complete and self._source.n_times >= source_times:
            starts = (
                np.arange(self.n_windows, min(complete, self.n_windows + self._batch_windows)) * self._hop
            )
            self.n_windows += len(starts)
            samples = original = self._resampled.windows(starts, self._n_times)
            if self._resampler:
                original = self._source.windows((starts * self._ratio).astype(np.intp), source_times)
            yield Cut(starts / self._rate_hz, (starts + self._n_times) / self._rate_hz, samples, original)
        self._resampled.keep_from(self.n_windows * self._hop)
        if self._resampler:
            self._source.keep_from(max(0, int((self.n_windows * self._hop - 2) * self._ratio)))
