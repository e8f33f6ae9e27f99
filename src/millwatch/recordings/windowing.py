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
    """Shape (n_channels, any length), C-contiguous. What lies outside the windows may hold anything."""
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
    """The samples of a stream from some point on, in an array that has space for more.

    A sample that has been added is never overwritten, so a strip stays valid.
    """

    def __init__(self, first: int = 0) -> None:
        self._array: NDArray[np.floating] = np.empty((0, 0), np.float32)
        self._origin = self._first = self.n_times = first
        """The places in the stream of the array's start, of the first sample that is still needed, and of the end."""

    def add(self, block: NDArray[np.floating], n_expected: int = 0) -> None:
        """Copy the block, which its source may reuse. `n_expected` samples are to come before any is forgotten."""
        length, dtype = block.shape[1], np.promote_types(self._array.dtype, block.dtype)
        if self.n_times + length - self._origin > self._array.shape[1] or dtype != self._array.dtype:
            # The space grows with what is kept, or tiny blocks would have it copied again and again.
            n_spare = max(length * math.ceil(n_expected / max(length, 1)), length, self.n_times - self._first)
            self._move(len(block), n_spare, dtype)
        if length:
            self._array[:, self.n_times - self._origin :][:, :length] = block
        self.n_times += length

    def strip(self, starts: NDArray[np.intp], n_times: int) -> Strip:
        # Only a stream's last window can reach past the end, by the rounding of a resampled length.
        return Strip(self._array, np.minimum(starts, self.n_times - n_times) - self._origin, n_times)

    def keep_from(self, start: int) -> None:
        """Forget what lies before `start`, and give back the memory if that is most of it."""
        self._first = max(self._first, min(start, self.n_times))
        if self._first - self._origin > 2 * (self.n_times - self._first):
            self._move(len(self._array), 0, self._array.dtype)

    def _move(self, n_channels: int, n_spare: int, dtype: np.dtype) -> None:
        kept = self._array[:, self._first - self._origin : self.n_times - self._origin]
        self._array, self._origin = np.empty((n_channels, kept.shape[1] + n_spare), dtype), self._first
        if kept.size:
            self._array[:, : kept.shape[1]] = kept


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

    def push(self, block: NDArray[np.floating], *, can_wait: bool = False) -> Iterator[Cut]:
        """With `can_wait`, windows are held back until they fill a batch, since small batches are slow to read."""
        # No more of the source is held than a batch would take at the wanted rate and with no gaps between windows.
        n_fitting = int(self._batch_windows * min(self._n_times / self._hop / self._ratio, 1))
        n_windows = max(n_fitting, 1) if can_wait else 1
        n_expected = (n_windows - 1) * self._hop
        self._source.add(block, round(n_expected * self._ratio))
        if self._resampler and block.size:
            block = self._about_zero(block)
            self._last = block[:, -1].copy()
            self._resampled.add(self._resampler.resample_chunk(block.T).T, n_expected)
        return self._cut(n_windows)

    def finish(self) -> Iterator[Cut]:
        """The windows that were still held back. What is left over, short of a window, is dropped."""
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

    def _cut(self, least_windows: int = 1) -> Iterator[Cut]:
        source_times = round(self._n_times * self._ratio)
        complete = int(min(self._stop, (self._resampled.n_times - self._n_times) // self._hop + 1))
        is_due = complete - self.n_windows >= least_windows and self._source.n_times >= source_times
        while is_due and (n_left := complete - self.n_windows):
            # Batches of about equal size, so that no tiny one is left over.
            size = math.ceil(n_left / max(1, round(n_left / self._batch_windows)))
            starts = np.arange(self.n_windows, self.n_windows + size) * self._hop
            self.n_windows += size
            samples = original = self._resampled.strip(starts, self._n_times)
            if self._resampler:
                original = self._source.strip((starts * self._ratio).astype(np.intp), source_times)
            yield Cut(starts / self._rate_hz, (starts + self._n_times) / self._rate_hz, samples, original)
        self._resampled.keep_from(self.n_windows * self._hop)
        if self._resampler:
            self._source.keep_from(max(0, int((self.n_windows * self._hop - 2) * self._ratio)))
