"""Whether the drive's tones lie where some speed in training put them.

A drive moves its tones and leaves the resonances. So the speed has changed if tones are missing from their places,
and all turn up at one multiple of their frequencies.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from millwatch.features.sets import STANDARD, FeatureSet
from millwatch.features.windows import WindowFormat, Windows
from millwatch.learn.thinning import evenly_spaced
from millwatch.novelty.check import Check, CrashStop, KnownWindows
from millwatch.recordings.channels import Channels

Array = NDArray[np.float32]

# Speeds, as multiples of one in training: those that training prepares for, and slower and faster ones.
_NEAR = np.linspace(0.965, 1.035, 15)
_FAR = np.array([np.geomspace(1 / 1.045, 1 / 1.4, 60), np.geomspace(1.045, 1.4, 60)])
# Above this bin, a tone could slip between two of those speeds.
_TOP_BIN = 256
# A tone stands this far above the bins beside it, in the natural logarithm of power: 6.5 dB.
_LEAST_HEIGHT, _BESIDE = 1.5, 3
# Beyond those bins the flanks of a resonance go on falling, by more than this share of its height.
_MOST_FLANK = 0.25
_N_TONES, _MOST_SPEEDS = 12, 12
_RUN_WINDOWS, _MOST_RUNS = 8, 64
# What a tone that stays in its place counts against those that move. It may be a narrow resonance, or the mains.
_STAYING_WEIGHT = 0.15
# The share of the tones that must have moved together.
_LEAST_THRESHOLD, _QUANTILE, _MARGIN = 0.35, 0.99, 1.2
# Another speed is no event, so this check never lifts the novelty as far as one.
_CEILING = 1.5


@dataclass(frozen=True, eq=False)
class Speed(Check):
    """The two items are a speed under and over every speed in training. One between two of those passes."""

    name = "speed"
    subject = "speed"
    names_cause = True

    classes: NDArray[np.intp]
    """The class of each run of training windows that stands for one speed."""
    tones: NDArray[np.intp]
    """Shape (n_runs, n_tones, 2): the channel and the bin of each tone of a run."""
    heights: Array
    """Shape (n_runs, n_tones). Where a run has fewer tones, the rest are infinite."""
    taken: Array
    """Shape (n_runs, n_tones, 2, n_far): the height that the run itself has where another speed would put a tone."""
    near: NDArray[np.float64]
    far: NDArray[np.float64]
    staying_weight: NDArray[np.float64]
    n_bins: NDArray[np.intp]
    """How many of each channel's lowest bins are searched."""

    @classmethod
    def fit(cls, known: KnownWindows) -> Self:
        runs = [_runs_to_keep(known.windows.take(rows)) for rows in known.members]
        check = cls._of(runs, np.full((len(runs), 2), _LEAST_THRESHOLD), _n_bins(known.windows.format))
        for index, rows in enumerate(known.members):
            windows = known.windows.take(np.flatnonzero(rows)[evenly_spaced(rows.sum(), 256)])
            seen = [each for each in (windows, known.windows.take(rows).copies()[0]) if len(each)]
            usual = max(float(np.quantile(check.score(each)[:, index], _QUANTILE)) for each in seen)
            check.threshold[index] = max(_LEAST_THRESHOLD, _MARGIN * usual)
        return check

    @classmethod
    def _of(cls, runs: list[list["_Run"]], threshold: NDArray[np.floating], n_bins: int) -> Self:
        every = [run for own in runs for run in own]
        return cls(
            (STANDARD,),
            threshold,
            _CEILING,
            np.repeat(np.arange(len(runs)), list(map(len, runs))),
            np.array([run.tones for run in every], np.intp).reshape(-1, _N_TONES, 2),
            np.array([run.heights for run in every], np.float32).reshape(-1, _N_TONES),
            np.array([run.taken for run in every], np.float32).reshape(-1, _N_TONES, *_FAR.shape),
            _NEAR,
            _FAR,
            np.array(_STAYING_WEIGHT),
            np.array(n_bins),
        )

    @property
    def is_active(self) -> bool:
        return len(self.classes) > 0

    def score(self, windows: Windows) -> Array:
        scores = np.zeros((len(windows), *self.threshold.shape), np.float32)
        if self.is_active:
            starts = np.flatnonzero(np.diff(self.classes, prepend=-1))
            moved = self._moved(_heights(_lines(self.features[0], windows, int(self.n_bins))))
            scores[:, self.classes[starts]] = np.minimum.reduceat(moved, starts, axis=1)
        return scores

    def _moved(self, heights: Array) -> Array:
        """Shape (n_windows, n_runs, 2): the share of each run's tones that lie lower, or higher, by one factor."""
        heights = heights.reshape(len(heights), -1)
        near, far, can_move = self._places
        present = heights.take(near, axis=1).max(axis=1) / self.heights
        lost = np.clip(1.5 - 2 * present, 0, 1) * np.isfinite(self.heights)
        votes = np.zeros((*lost.shape[:2], far.shape[2]), np.float32)
        taken, scales = self.taken.reshape(far.shape), 1 / self.heights[..., None]
        # Mostly no run has lost half a tone, and there is nothing to search for.
        for row in np.flatnonzero((lost.sum(axis=2) >= 0.5).any(axis=1)):
            found = heights[row].take(far)
            found -= taken
            found *= scales
            np.vecmat(lost[row], found.clip(0, 1, out=found), out=votes[row])
        voters = np.vecmat(np.maximum(lost, float(self.staying_weight)), can_move)
        return (votes / np.maximum(voters, 1)).reshape(*lost.shape[:2], *self.far.shape).max(axis=3)

    @cached_property
    def _places(self) -> tuple[NDArray[np.intp], NDArray[np.intp], Array]:
        """Where each near and each far speed puts each tone, and 1 where a far one moves it by its own width."""
        first, bins, top = self.tones[..., 0] * self.n_bins, self.tones[..., 1], int(self.n_bins) - 1
        near = _bins_at(bins, self.near[:, None, None], top)
        far = _bins_at(bins[..., None], self.far.ravel(), top)
        can_move = (np.abs(far - bins[..., None]) >= 2) & np.isfinite(self.heights)[..., None]
        return first + near, first[..., None] + far, can_move.astype(np.float32)

    def reasons(self, window: WindowFormat, channels: Channels) -> list[str]:
        return [f"the speed is {side} than any that training covered" for side in ("lower", "higher")]

    def without(self, failed: Collection[int]) -> Self:
        is_unheard = np.isin(self.tones[..., 0], list(failed))
        return replace(self, heights=np.where(is_unheard, np.float32(np.inf), self.heights))

    def recalibrated(self, stop: CrashStop) -> Self:
        """Add the recording's tones, since a low resonance may have passed for a tone, and wear has moved it.

        A correction holds at the speed of its recording. If training did not cover that speed, it is the only one.
        """
        own, scores = stop.class_index, self.score(stop.windows)
        is_covered = (np.median(scores[:, own], axis=0) <= self.threshold[own]).all()
        runs = [
            [
                _Run(self.tones[i], self.heights[i], self.taken[i])
                for i in np.flatnonzero(self.classes == index)
            ]
            for index in range(len(self.threshold))
        ]
        runs[own] = (runs[own][:_MOST_SPEEDS] if is_covered else []) + _runs_to_keep(stop.windows)
        return replace(self._of(runs, self.threshold, int(self.n_bins)), features=self.features)


@dataclass(frozen=True)
class _Run:
    """The tones of some consecutive windows, as in `Speed`."""

    tones: NDArray[np.intp]
    heights: Array
    taken: Array

    @classmethod
    def of(cls, lines: Array) -> Self:
        """From their mean `lines`, of shape (n_channels, n_bins)."""
        heights, (below, above) = _heights(lines), _beside(lines, _BESIDE)
        flanks = (below + above - np.add(*_beside(lines, 2 * _BESIDE))) / 2
        is_tone = (lines >= np.maximum(*_beside(lines, 1))) & (flanks < _MOST_FLANK * heights)
        clear = np.where(is_tone & (heights > _LEAST_HEIGHT), heights, 0)[:, :_TOP_BIN]
        bins = np.argsort(-np.pad(clear.max(axis=0), (0, _N_TONES)), kind="stable")[:_N_TONES]
        is_found, bins = np.arange(_N_TONES) < np.count_nonzero(clear.any(axis=0)), bins % clear.shape[1]
        channels = clear[:, bins].argmax(axis=0)
        taken = heights[channels[:, None, None], _bins_at(bins[:, None, None], _FAR, lines.shape[1] - 1)]
        own = np.where(is_found, clear[channels, bins], np.float32(np.inf))
        return cls(np.column_stack([channels, bins]), own, np.maximum(taken, 0))


def _runs_to_keep(windows: Windows) -> list[_Run]:
    """A few runs of one class, and then each whose speed lies beyond those before it. None if most have no tone."""
    starts = _RUN_WINDOWS * evenly_spaced(max(1, len(windows) // _RUN_WINDOWS), _MOST_RUNS)
    rows = np.minimum(starts[:, None] + np.arange(_RUN_WINDOWS), len(windows) - 1)
    n_bins = _n_bins(windows.format)
    means = np.array([np.median(_lines(STANDARD, windows.take(each), n_bins), axis=0) for each in rows])
    runs = [_Run.of(lines) for lines in means]
    with_tones = np.flatnonzero([np.isfinite(run.heights[0]) for run in runs])
    if 2 * len(with_tones) <= len(runs):
        return []
    kept = list(with_tones[evenly_spaced(len(with_tones), 3)])
    while len(kept) < _MOST_SPEEDS:
        so_far = Speed._of([[runs[index] for index in kept]], np.ones((1, 2)), means.shape[2])
        beyond = so_far._moved(_heights(means[with_tones])).min(axis=1).max(axis=1)
        if beyond.max() < _LEAST_THRESHOLD / 2:
            break
        kept.append(with_tones[beyond.argmax()])
    return [runs[index] for index in kept]


def _n_bins(window: WindowFormat) -> int:
    """As far up as a tone can move."""
    return min(len(STANDARD.layout(window)["fine_lines"].of_channel(0)), 3 * _TOP_BIN // 2)


def _lines(features: FeatureSet, windows: Windows, n_bins: int) -> Array:
    """Shape (n_windows, n_channels, n_bins)."""
    lines = features.of(windows)[:, features.layout(windows.format)["fine_lines"].columns]
    return lines.reshape(len(windows), windows.format.n_channels, -1)[..., :n_bins]


def _beside(lines: Array, distance: int) -> tuple[Array, Array]:
    bins, top = np.arange(lines.shape[-1]), lines.shape[-1] - 1
    return lines.take(np.maximum(bins - distance, 0), -1), lines.take(np.minimum(bins + distance, top), -1)


def _heights(lines: Array) -> Array:
    below, above = _beside(lines, _BESIDE)
    return lines - np.float32(0.5) * (below + above)


def _bins_at(bins: NDArray[np.intp], speeds: NDArray[np.float64], top: int) -> NDArray[np.intp]:
    """The first bin is at one bin's width, not at 0 Hz."""
    return np.clip(np.rint((bins + 1) * speeds).astype(np.intp) - 1, 0, top)
