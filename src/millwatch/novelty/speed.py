"""Whether the drive's tones lie where some speed in training put them.

A drive moves its tones and leaves the resonances. So the speed has changed if tones are missing from their places,
and all turn up at one multiple of their frequencies. A drive's tones are low, and a few per cent may move one by less
than a bin. So each peak is placed between the bins, on a logarithmic scale, where a speed moves all by as many cells.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from millwatch.compiled import kernel
from millwatch.features.sets import STANDARD, FeatureSet
from millwatch.features.windows import WindowFormat, Windows
from millwatch.learn.thinning import evenly_spaced
from millwatch.novelty.check import Check, CrashStop, KnownWindows
from millwatch.recordings.channels import Channels

Array = NDArray[np.float32]

# The scale of frequency has cells of 0.5 %, from the first bin to the last. A peak also fills the cells beside its own.
_CELL, _FIRST_BIN, _LAST_BIN = 0.005, 5, 384
_N_CELLS = round(np.log(_LAST_BIN / _FIRST_BIN) / _CELL)
# In cells: a tone is in its place up to 3.5 % away, as training prepares for, and is sought up to a factor of 1.4.
_NEAR, _FAR = 6, 68
# Heights are over the bins this far to each side, in the natural logarithm of power. A tone has 6.5 dB.
_BESIDE, _LEAST_PEAK, _LEAST_HEIGHT = 3, 0.75, 1.5
# A tone that moves onto the flank of a resonance stands out less there, so a peak of 11 dB counts in full, if it
# has three quarters of the tone's height.
_CLEAR_HEIGHT = 2.5
# A low resonance can be as narrow as a tone, but its peak wanders from window to window. A tone's wanders only as far
# as the noise around it explains: by this many bins times the noise's share of its amplitude. On the simulated mill
# tones have about 0.1, and resonances 0.8. A motor's slip may move a tone by the share that follows.
_MOST_JITTER, _MOST_SLIP = 0.35, 0.002
_N_TONES, _MOST_SPEEDS = 12, 12
_RUN_WINDOWS, _MOST_RUNS = 8, 64
# What a tone that stays in its place counts against those that move. It may be the mains, or a neighbour's.
_STAYING_WEIGHT = 0.15
# The share of the tones that must have moved together.
_LEAST_THRESHOLD, _QUANTILE, _MARGIN = 0.35, 0.97, 1.2
# Another speed is no event, so this check never lifts the novelty as far as one.
_CEILING = 1.5


@dataclass(frozen=True, eq=False)
class Speed(Check):
    """The two items are a speed under and over every speed in training. One between two of those passes."""

    name = "speed"
    subject = "speed"
    names_cause, is_graded = True, False

    classes: NDArray[np.intp]
    """The class of each run of training windows that stands for one speed."""
    tones: NDArray[np.intp]
    """Shape (n_runs, n_tones, 2): the channel and the cell of each tone of a run."""
    heights: Array
    """Shape (n_runs, n_tones). Where a run has fewer tones, the rest are infinite."""
    taken: Array
    """Shape (n_runs, n_tones, 2 * far + 1): the highest peaks that the run itself has in the cells around each tone."""
    near: NDArray[np.intp]
    clear_height: Array
    staying_weight: NDArray[np.float64]

    @classmethod
    def fit(cls, known: KnownWindows) -> Self:
        runs = [_runs_to_keep(known.windows.take(rows)) for rows in known.members]
        check = cls._of(runs, np.full((len(runs), 2), _LEAST_THRESHOLD))
        for index, rows in enumerate(known.members):
            own = cls._of([runs[index]], check.threshold[:1])
            windows = known.windows.take(np.flatnonzero(rows)[evenly_spaced(rows.sum(), 256)])
            seen = [each for each in (windows, known.windows.take(rows).copies()[0]) if len(each)]
            usual = max(float(np.quantile(own.score(each), _QUANTILE)) for each in seen)
            check.threshold[index] = max(_LEAST_THRESHOLD, _MARGIN * usual)
        return check

    @classmethod
    def _of(cls, runs: list[list["_Run"]], threshold: NDArray[np.floating], near: int = _NEAR) -> Self:
        every = [run for own in runs for run in own]
        return cls(
            (STANDARD,),
            threshold,
            _CEILING,
            np.repeat(np.arange(len(runs)), list(map(len, runs))),
            np.array([run.tones for run in every], np.intp).reshape(-1, _N_TONES, 2),
            np.array([run.heights for run in every], np.float32).reshape(-1, _N_TONES),
            np.array([run.taken for run in every], np.float32).reshape(-1, _N_TONES, 2 * _FAR + 1),
            np.array(near),
            np.array(_CLEAR_HEIGHT, np.float32),
            np.array(_STAYING_WEIGHT),
        )

    @property
    def is_active(self) -> bool:
        return len(self.classes) > 0

    def score(self, windows: Windows) -> Array:
        scores = np.zeros((len(windows), *self.threshold.shape), np.float32)
        if self.is_active:
            starts = np.flatnonzero(np.diff(self.classes, prepend=-1))
            moved = self._moved(_peaks(_lines(self.features[0], windows)))
            scores[:, self.classes[starts]] = np.minimum.reduceat(moved, starts, axis=1)
        return scores

    def _moved(self, peaks: Array) -> Array:
        """Shape (n_windows, n_runs, 2): the share of each run's tones that lie lower, or higher, by one factor."""
        peaks, near, far = peaks.reshape(len(peaks), -1), int(self.near), self.taken.shape[2] // 2
        places, is_tone = self.tones @ [_N_CELLS, 1], np.isfinite(self.heights)
        present = peaks.take(np.add.outer(np.arange(-near, near + 1), places), axis=1).max(axis=1)
        lost = np.clip(1.5 - 2 * present / self.heights, 0, 1) * is_tone
        votes = np.zeros((*lost.shape[:2], 2 * far + 1), np.float32)
        scales = np.reciprocal(
            np.clip(self.clear_height, 0.75 * self.heights, self.heights), dtype=np.float32
        )
        # The kernel checks no index.
        if self.taken.shape != (*lost.shape[1:], 2 * far + 1) or not (
            scales.shape == places.shape and far <= places.min() <= places.max() < peaks.shape[1] - far
        ):
            raise ValueError("its tones do not fit its spectra")
        # Mostly no run has lost half a tone, and there is nothing to search for.
        is_searched = (lost.sum(axis=2, keepdims=True) >= 0.5).any(axis=1, keepdims=True)
        _vote(peaks, places - far, lost * is_searched, self.taken, scales, votes)
        voters = np.vecdot(np.maximum(lost, float(self.staying_weight)), is_tone)
        sides = np.stack([votes[..., : far - near].max(axis=2), votes[..., far + near + 1 :].max(axis=2)], 2)
        sides[sides < sides[..., ::-1]] = 0
        return sides / np.maximum(voters, 1)[..., None]

    def reasons(self, window: WindowFormat, channels: Channels) -> list[str]:
        return [f"the speed is {side} than any that training covered" for side in ("lower", "higher")]

    def without(self, failed: Collection[int]) -> Self:
        is_unheard = np.isin(self.tones[..., 0], list(failed))
        return replace(self, heights=np.where(is_unheard, np.float32(np.inf), self.heights))

    def recalibrated(self, stop: CrashStop) -> Self:
        """Add the recording's tones, since a new sensor or a sister mill may have others.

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
        return replace(self._of(runs, self.threshold), features=self.features)


@kernel(allocates=False, fastmath={"contract"})
def _vote(
    peaks: Array, firsts: NDArray[np.intp], lost: Array, taken: Array, scales: Array, votes: Array
) -> None:
    """Each lost tone votes for every factor at which the window has a peak that the tone's own run lacks."""
    for window in range(len(lost)):
        for run in range(lost.shape[1]):
            for tone in range(lost.shape[2]):
                weight, scale = lost[window, run, tone], scales[run, tone]
                around, own, out = peaks[window, firsts[run, tone] :], taken[run, tone], votes[window, run]
                for k in range(len(out) if weight > 0 else 0):
                    found = (around[k] - own[k]) * scale
                    out[k] += weight * (np.float32(0) if found < 0 else np.float32(1) if found > 1 else found)


@dataclass(frozen=True)
class _Run:
    """The tones of some consecutive windows, as in `Speed`."""

    tones: NDArray[np.intp]
    heights: Array
    taken: Array

    @classmethod
    def of(cls, lines: Array) -> Self:
        """From their `lines`, of shape (n_windows, n_channels, n_bins)."""
        summits, heights = _summits(np.median(lines, axis=0), _LEAST_HEIGHT)
        channels, bins = np.divmod(summits, lines.shape[2])
        in_each = summits + lines[0].size * np.arange(len(lines))[:, None]
        steps = lines.take(in_each[..., None] + [-1, 0, 1]).argmax(axis=2) - 1
        places = bins + steps + _top(lines, in_each + steps)
        place = np.median(places, axis=0)
        is_steady = places.std(axis=0) < np.maximum(_MOST_JITTER * np.exp(-heights / 2), _MOST_SLIP * place)
        cells = _cells(place)
        found = np.flatnonzero(is_steady & (cells >= _FAR) & (cells < _N_CELLS - _FAR))
        found = found[np.argsort(-heights[found], kind="stable")]
        # Each tone is read from the sensor that hears it best.
        is_again = np.tril(np.abs(np.subtract.outer(place[found], place[found])) < 1, -1).any(axis=1)
        found = found[~is_again][:_N_TONES]
        tones, padded = np.full((_N_TONES, 2), [0, _FAR]), np.full(_N_TONES, np.inf, np.float32)
        tones[: len(found)], padded[: len(found)] = np.column_stack([channels, cells])[found], heights[found]
        peaks = _peaks(lines).max(axis=0)
        return cls(tones, padded, peaks[tones[:, :1], tones[:, 1:] + np.arange(-_FAR, _FAR + 1)])


def _runs_to_keep(windows: Windows) -> list[_Run]:
    """A few runs of one class, and then each whose speed lies beyond those before it. None if most have no tone."""
    starts = _RUN_WINDOWS * evenly_spaced(max(1, len(windows) // _RUN_WINDOWS), _MOST_RUNS)
    rows = np.minimum(starts[:, None] + np.arange(_RUN_WINDOWS), len(windows) - 1)
    lines = [_lines(STANDARD, windows.take(each)) for each in rows]
    runs = list(map(_Run.of, lines))
    with_tones = np.flatnonzero([np.isfinite(run.heights[0]) for run in runs])
    if 2 * len(with_tones) <= len(runs):
        return []
    kept = list(with_tones[evenly_spaced(len(with_tones), 3)])
    peaks = _peaks(np.array([np.median(lines[index], axis=0) for index in with_tones]))
    while len(kept) < _MOST_SPEEDS:
        so_far = Speed._of([[runs[index] for index in kept]], np.ones((1, 2)), near=0)
        beyond = so_far._moved(peaks).min(axis=1).max(axis=1)
        if beyond.max() < _LEAST_THRESHOLD / 2:
            break
        kept.append(with_tones[beyond.argmax()])
    return [runs[index] for index in kept]


def _lines(features: FeatureSet, windows: Windows) -> Array:
    """Shape (n_windows, n_channels, n_bins)."""
    lines = features.of(windows)[:, features.layout(windows.format)["fine_lines"].columns]
    return np.ascontiguousarray(lines.reshape(len(windows), windows.format.n_channels, -1)[..., :_LAST_BIN])


def _peaks(lines: Array) -> Array:
    """Shape (n_windows, n_channels, n_cells): the height of the peak that lies in each cell, or 0."""
    summits, heights = _summits(lines, _LEAST_PEAK)
    spectra, bins = np.divmod(summits, lines.shape[2])
    cells = spectra * _N_CELLS + _cells(bins + _top(lines, summits)).clip(1, _N_CELLS - 2)
    peaks = np.zeros((*lines.shape[:2], _N_CELLS), np.float32)
    for step in (-1, 1, 0):
        peaks.put(cells + step, heights)
    return peaks


def _summits(lines: Array, least: float) -> tuple[NDArray[np.intp], Array]:
    """The flat indices of the bins that lie above both neighbours with over the `least` height, and their heights."""
    flat, n_bins = lines.ravel(), lines.shape[-1]
    below, before, here, after, above = (
        flat[_BESIDE + k : len(flat) - _BESIDE + k] for k in (-_BESIDE, -1, 0, 1, _BESIDE)
    )
    heights = here - np.float32(0.5) * (below + above)
    found = np.flatnonzero((here > before) & (here >= after) & (heights > least))
    found = found[found % n_bins < n_bins - 2 * _BESIDE]  # The others reach into the next spectrum.
    return found + _BESIDE, heights[found]


def _top(lines: Array, indices: NDArray[np.intp]) -> Array:
    """How many bins above each flat index lies the top of a parabola through it and its neighbours."""
    before, here, after = (lines.take(indices + k) for k in (-1, 0, 1))
    return np.clip((after - before) / np.maximum(4 * here - 2 * (before + after), 1e-6), -1, 1)


def _cells(bins: NDArray[np.floating]) -> NDArray[np.intp]:
    """Bin 0 is at one bin's width, not at 0 Hz."""
    return np.rint(np.log((bins + 1) / _FIRST_BIN) / _CELL).astype(np.intp)
