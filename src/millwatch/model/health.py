"""Whether a window came from a working sensor."""

import math
from dataclasses import dataclass, replace
from functools import reduce
from typing import Self

import numpy as np
from numpy.typing import NDArray

from millwatch.compiled import kernel
from millwatch.dsp.simd.lanes import PARTS, aligned_empty, highest_part, load, maximum, minimum, sum_of_parts
from millwatch.recordings.channels import Channels
from millwatch.recordings.windowing import LARGEST, Cut
from millwatch.stored import Stored

SILENT = "carrying only noise"
"""The fault of a sensor whose samples look valid, but which no longer hears the machine. `novelty` finds it."""

# The last axis of an array of vitals.
SPREAD, CLIPPED, STUCK = range(3)

# A signal 40 dB under its usual range in a class is only the recorder's own noise. One that is 10 dB over that range
# shows that the machine is in another class.
_DEAD, _LOUDER = 0.01, 3.2


def examine(cut: Cut) -> tuple[NDArray[np.float32], NDArray[np.float64]]:
    """The windows as methods take them, and the vitals of each channel, of shape (n_windows, n_channels, 3).

    The vitals are the range of the samples (NaN if any is not finite), the share of them at either end of that
    range, and the longest run of equal samples as a share of the window.
    """
    resampled, original = cut.resampled, cut.original
    centred = aligned_empty((len(cut.start_s), len(resampled.signal), resampled.n_times), np.float32)
    vitals = np.empty((*centred.shape[:2], 3))
    _centre(resampled.signal, resampled.starts, centred)
    _take_vitals(original.signal, original.starts, original.n_times, vitals)
    return centred, vitals


@kernel(allocates=False, fastmath={"reassoc"})
def _centre(signal: NDArray, starts: NDArray[np.intp], centred: NDArray[np.float32]) -> None:
    n_windows, n_channels, n_times = centred.shape
    for window in range(n_windows):
        for channel in range(n_channels):
            x, out, total = signal[channel, starts[window] :], centred[window, channel], 0.0
            for i in range(n_times):
                total += x[i]
            mean = total / n_times
            for i in range(n_times):
                out[i] = x[i] - mean


@kernel(allocates=False, fastmath={"reassoc"})
def _take_vitals(
    signal: NDArray, starts: NDArray[np.intp], n_times: int, vitals: NDArray[np.float64]
) -> None:
    for window in range(len(starts)):
        for channel in range(len(signal)):
            x, out = signal[channel, starts[window] :], vitals[window, channel]
            # The last vector overlaps the one before it, so that no sample is left over.
            lows = highs = load(x[n_times - PARTS :], 0)
            zeros = lows * 0  # They become NaN if any sample is not finite.
            for index in range(n_times // PARTS):
                part = load(x, index)
                lows, highs, zeros = minimum(lows, part), maximum(highs, part), zeros + part * 0
            if math.isnan(sum_of_parts(zeros)):
                out[SPREAD], out[CLIPPED], out[STUCK] = np.nan, 0.0, 0.0
                continue
            low, high, at_ends = -highest_part(lows * -1), highest_part(highs), np.float32(0)
            for i in range(n_times):
                at_ends += np.float32(1) if (x[i] == low) | (x[i] == high) else np.float32(0)
            # A run that matters spans many samples, so it is enough to look for one at every 16th.
            longest = end = 0
            for i in range(1, n_times, 16):
                if i >= end and x[i] == x[i - 1]:
                    start, end = i, i
                    while start > 0 and x[start - 1] == x[i]:
                        start -= 1
                    while end < n_times and x[end] == x[i]:
                        end += 1
                    longest = end - start if end - start > longest else longest
            out[SPREAD] = high - low if high - low < LARGEST else np.nan
            out[CLIPPED], out[STUCK] = at_ends / n_times, longest / n_times


def alive(vitals: NDArray[np.float64]) -> NDArray[np.bool_]:
    """By window and channel: finite, and not constant."""
    return vitals[..., SPREAD] > 1 / LARGEST


@dataclass(frozen=True)
class HealthLimits:
    """How far each channel may go beyond what training saw. `limits` has the shape (n_channels, 3)."""

    limits: NDArray[np.float64]
    usual: NDArray[np.float64]
    """Shape (n_classes, n_channels): the median range in each class."""
    dead_ratio: float
    """A range under this share of the usual one is the recorder's own noise."""
    louder_ratio: float
    """A range over this multiple of a class's usual one shows that the machine is in another class."""

    @classmethod
    def fit(cls, vitals: NDArray[np.float64], classes: NDArray[np.intp]) -> Self:
        """Judge by the most extreme class, so that a rare class that always clips is no fault."""
        quantiles = np.array(
            [np.quantile(vitals[classes == each], [0.1, 0.9, 0.5], axis=0) for each in np.unique(classes)]
        )
        limits = 3 * quantiles[:, 1].max(axis=0)
        limits[:, CLIPPED] += 0.02
        limits[:, STUCK] += 0.1
        limits[:, SPREAD] = quantiles[:, 0, :, SPREAD].min(axis=0) * _DEAD
        return cls(limits, quantiles[:, 2, :, SPREAD], _DEAD, _LOUDER)

    def _too_quiet(self, spreads: NDArray[np.float64]) -> NDArray[np.bool_]:
        """Whether a channel is far quieter than in the quietest class, or than in the class that the others hear.

        Without the second test, a dead sensor on a running machine would pass once a stopped one had been trained on.
        """
        quiet = spreads < self.limits[:, SPREAD]
        if not (spreads[..., None, :] <= self.dead_ratio * self.usual).any():
            return quiet
        with np.errstate(all="ignore"):
            ratios = spreads[..., None, :] / self.usual
            loudest = ratios.max(axis=-1, keepdims=True)
            is_under = ratios < self.dead_ratio * np.minimum(loudest, 1)
            fits = ~(is_under | (loudest > self.louder_ratio)).any(axis=-1, keepdims=True)
            heard = np.abs(np.log(loudest)).argmin(axis=-2, keepdims=True)
        return quiet | (np.take_along_axis(is_under, heard, axis=-2)[..., 0, :] & ~fits.any(axis=-2))

    def _symptoms(self, vitals: NDArray[np.float64]) -> dict[str, NDArray[np.bool_]]:
        return {
            "not finite": np.isnan(vitals[..., SPREAD]),
            "flat": ~alive(vitals),
            "too quiet": self._too_quiet(vitals[..., SPREAD]),
            "stuck": vitals[..., STUCK] > self.limits[:, STUCK],
            "clipped": vitals[..., CLIPPED] > self.limits[:, CLIPPED],
        }

    def failed(self, vitals: NDArray[np.float64]) -> NDArray[np.bool_]:
        """By window and channel."""
        return reduce(np.logical_or, self._symptoms(vitals).values())

    def healthy(self, vitals: NDArray[np.float64]) -> NDArray[np.bool_]:
        """By window: every channel is within its limits."""
        return np.logical_not(self.failed(vitals).any(axis=1))

    def with_gains(self, gains_db: NDArray[np.float64]) -> Self:
        """The limits for sensors that have each become more sensitive by `gains_db`."""
        limits, gains = self.limits.copy(), 10 ** (gains_db / 20)
        limits[:, SPREAD] *= gains
        return replace(self, limits=limits, usual=self.usual * gains)

    def faults(self, vitals: NDArray[np.float64]) -> list[str | None]:
        """What is wrong with each channel of one window, whose vitals have the shape (n_channels, 3)."""
        symptoms = self._symptoms(vitals).items()
        return [
            next((fault for fault, shows in symptoms if shows[channel]), None)
            for channel in range(len(vitals))
        ]

    def reasons(self, vitals: NDArray[np.float64], channels: Channels) -> NDArray[np.object_]:
        """By window, its faults in words, such as "channel 2 is flat"."""
        symptoms = self._symptoms(vitals)
        shown = np.array(list(symptoms.values()))
        patterns, index = np.unique(
            np.where(shown.any(axis=0), shown.argmax(axis=0), -1), axis=0, return_inverse=True
        )
        names = list(symptoms)
        texts = [
            ", ".join(f"{channels.name(channel)} is {names[k]}" for channel, k in enumerate(row) if k >= 0)
            for row in patterns
        ]
        return np.array(texts, object)[index]

    def store(self) -> Stored:
        values = {"dead_ratio": self.dead_ratio, "louder_ratio": self.louder_ratio}
        return Stored(values, {"limits": self.limits, "usual": self.usual})

    @classmethod
    def restore(cls, stored: Stored, n_channels: int) -> Self:
        limits, usual = stored.arrays["limits"], stored.arrays["usual"]
        if (limits.shape, usual.shape[1:]) != ((n_channels, 3), (n_channels,)):
            raise ValueError("its sensors' limits do not fit its channels")
        return cls(limits, usual, stored.value("dead_ratio", float), stored.value("louder_ratio", float))
