"""Cutting a stream of samples into windows at a model's rate, with the same result for any block size."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from millwatch.errors import MillwatchError

SAME_RATE = 1e-4
"""Rates closer than this share differ only by the rounding in a file's header."""
CLEARLY_LOWER = 0.01
"""A rate lower by more than this share lacks part of the band, which resampling cannot bring back."""
LARGEST = 1e15
"""No sensor reads this much. Instruments write such numbers to mark an overload."""


# In samples at the wanted rate: well over the reach of the resampler's filter.
_RESAMPLER_REACH = 512
# Among this many samples, one falls on a sample of the source if the rates have any simple ratio.
_PHASES = 4096
CONTEXT_TIMES = _RESAMPLER_REACH + _PHASES + 2
"""How far beyond its windows `Windower.keep_to` may ask for samples, counted at the wanted rate."""


@dataclass(frozen=True)
class Strip:
    """Windows as places in a signal, so that they are not copied until they are used."""

    signal: NDArray[np.floating]
    """Shape (n_channels, any length), C-contiguous."""
    starts: NDArray[np.intp]
    n_times: int

    def windows(self) -> NDArray[np.floating]:
        """Shape (n_windows, n_channels, n_times)."""
        return sliding_window_view(self.signal, self.n_times, axis=1).swapaxes(0, 1)[self.starts]

    @classmethod
    def join(cls, strips: Sequence["Strip"]) -> "Strip":
        """Strips with the same channels and length of window, one after the other."""
        parts = [each.signal[:, each.starts[0] : each.starts[-1] + each.n_times] for each in strips]
        starts, length = [], 0
        for each, part in zip(strips, parts, strict=True):
            starts.append(each.starts + (length - each.starts[0]))
            length += part.shape[1]
        return cls(np.concatenate(parts, axis=1), np.concatenate(starts), strips[0].n_times)


@dataclass(frozen=True)
class Cut:
    """Some windows, with their times in seconds."""

    start_s: NDArray[np.float64]
    end_s: NDArray[np.float64]
    resampled: Strip
    """At the wanted rate."""
    original: Strip
    """At the source's rate. Resampling smooths over clipping and dropouts, so health is judged on these."""
    tacho: Strip | None = None
    """One channel, at the wanted rate."""

    @classmethod
    def join(cls, cuts: Sequence["Cut"]) -> "Cut":
        """The windows of cuts that have one format and one source rate. They may come from different signals."""
        if len(cuts) == 1:
            return cuts[0]
        resampled = Strip.join([cut.resampled for cut in cuts])
        tachos = [cut.tacho for cut in cuts if cut.tacho]
        return cls(
            np.concatenate([cut.start_s for cut in cuts]),
            np.concatenate([cut.end_s for cut in cuts]),
            resampled,
            resampled
            if cuts[0].original is cuts[0].resampled
            else Strip.join([cut.original for cut in cuts]),
            Strip.join(tachos) if tachos else None,
        )

    def delayed(self, delay_s: float) -> "Cut":
        """With its times that much later."""
        return replace(self, start_s=self.start_s + delay_s, end_s=self.end_s + delay_s) if delay_s else self

    def with_last_as_tacho(self) -> "Cut":
        resampled, original = (
            replace(each, signal=each.signal[:-1]) for each in (self.resampled, self.original)
        )
        tacho = replace(self.resampled, signal=self.resampled.signal[-1:])
        return Cut(
            self.start_s,
            self.end_s,
            resampled,
            resampled if self.original is self.resampled else original,
            tacho,
        )

    @cached_property
    def samples(self) -> NDArray[np.floating]:
        return self.resampled.windows()


class _Buffer:
    """The samples of a stream from some point on."""

    def __init__(self, first: int = 0) -> None:
        self._blocks: list[NDArray[np.floating]] = []
        self._is_joined = False
        self._first = self.n_times = first

    def add(self, block: NDArray[np.floating]) -> None:
        self._blocks.append(block)
        self._is_joined = False
        self.n_times += block.shape[1]

    def strip(self, starts: NDArray[np.intp], n_times: int) -> Strip:
        if not self._is_joined:
            shape = len(self._blocks[0]), sum(block.shape[1] for block in self._blocks)
            joined = np.empty(shape, np.result_type(np.float32, *{block.dtype for block in self._blocks}))
            self._blocks, self._is_joined = [np.concatenate(self._blocks, axis=1, out=joined)], True
        # Only a stream's last window can reach past the end, by the rounding of a resampled length.
        return Strip(self._blocks[0], np.minimum(starts, self.n_times - n_times) - self._first, n_times)

    def keep_from(self, start: int) -> None:
        """Forget what lies before `start`, and copy the rest: the source may reuse its block."""
        if len(self._blocks) == 1:
            start = max(self._first, min(start, self.n_times))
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
        self._n_times, self._hop, self._batch_windows = n_times, hop, batch_windows
        self._source = self._resampled = _Buffer()
        self._resampler, self._ratio = None, 1.0
        if abs(source_rate_hz / rate_hz - 1) > SAME_RATE:
            import soxr

            self._resampler = soxr.ResampleStream(source_rate_hz, rate_hz, n_channels, dtype="float64")
            self._resampled, self._ratio = _Buffer(), source_rate_hz / rate_hz
        self._rate_hz = rate_hz if self._resampler else source_rate_hz
        self._offsets, self._last = np.full((n_channels, 1), np.nan), np.zeros(n_channels)
        self._stop: float = math.inf
        self.n_windows = 0
        """The number of the next window."""

    def count(self, source_times: int) -> int:
        """How many windows a source of this length holds, give or take one."""
        return max(0, int(source_times / self._ratio - self._n_times) // self._hop + 1)

    def window_at(self, source_sample: int) -> int:
        """The number of the first window that starts at this sample of the source, or after it."""
        return math.ceil(round(source_sample / self._ratio, 3) / self._hop)

    def keep_to(self, first: int, stop: int | None) -> tuple[int, int | None]:
        """Give only the windows from `first` to `stop`, as from the whole source. Returns the samples to push."""
        start, reach = first * self._hop, _RESAMPLER_REACH if self._resampler else 0
        if self._resampler:
            # The resampler starts on a sample of the source, so that must be where one of ours lies.
            near = np.maximum(start - reach - np.arange(_PHASES), 0)
            start = int(near[np.abs(near * self._ratio - np.rint(near * self._ratio)).round(6).argmin()])
        self._source = self._resampled = _Buffer(round(start * self._ratio))
        if self._resampler:
            self._resampled = _Buffer(start)
        self.n_windows, self._stop = first, math.inf if stop is None else stop
        end = (
            None
            if stop is None
            else math.ceil(((stop - 1) * self._hop + self._n_times + reach) * self._ratio)
        )
        return self._source.n_times, end

    @property
    def duration_s(self) -> float:
        """How much signal has come in."""
        return self._source.n_times / self._ratio / self._rate_hz

    def push(self, block: NDArray[np.floating]) -> Iterator[Cut]:
        self._source.add(block)
        if self._resampler and block.size:
            block = self._about_zero(block)
            self._last = block[:, -1].copy()
            self._resampled.add(self._resampler.resample_chunk(block.T).T)
        return self._cut()

    def finish(self) -> Iterator[Cut]:
        """The windows that the resampler still held. What is left over, short of a window, is dropped."""
        if self._resampler:
            # The signal is held at its last sample, since the resampler would ring at a step to zero.
            held = np.tile(self._last, (math.ceil(_RESAMPLER_REACH * self._ratio), 1))
            n_left = max(0, round(self._source.n_times / self._ratio) - self._resampled.n_times)
            self._resampled.add(self._resampler.resample_chunk(held, last=True)[:n_left].T)
        return self._cut()

    def _about_zero(self, block: NDArray[np.floating]) -> NDArray[np.float64]:
        """Subtract each channel's first sample, and put 0 in place of samples that are not finite.

        Otherwise the resampler would ring at the step from zero to a sensor's bias, and spread a NaN to other windows.
        """
        finite = np.abs(block) < LARGEST
        for channel in np.flatnonzero(np.isnan(self._offsets[:, 0]) & finite.any(axis=1)):
            self._offsets[channel] = block[channel, finite[channel].argmax()]
        return np.where(finite, block - self._offsets, 0.0)

    def _cut(self) -> Iterator[Cut]:
        source_times = round(self._n_times * self._ratio)
        complete = int(min(self._stop, (self._resampled.n_times - self._n_times) // self._hop + 1))
        while self.n_windows < complete and self._source.n_times >= source_times:
            starts = (
                np.arange(self.n_windows, min(complete, self.n_windows + self._batch_windows)) * self._hop
            )
            self.n_windows += len(starts)
            samples = original = self._resampled.strip(starts, self._n_times)
            if self._resampler:
                original = self._source.strip((starts * self._ratio).astype(np.intp), source_times)
            yield Cut(starts / self._rate_hz, (starts + self._n_times) / self._rate_hz, samples, original)
        self._resampled.keep_from(self.n_windows * self._hop)
        if self._resampler:
            self._source.keep_from(max(0, int((self.n_windows * self._hop - 2) * self._ratio)))
