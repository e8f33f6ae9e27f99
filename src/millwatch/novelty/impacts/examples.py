"""What the networks learn from: the plant's own impacts, synthetic ones mixed in, and labelled examples."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from millwatch.features.attacks_1 import attacks
from millwatch.features.impact_inputs_1 import network_inputs
from millwatch.features.impacts_1 import SPANS, Impacts
from millwatch.features.rings_1 import rings
from millwatch.features.windows import Windows
from millwatch.learn.thinning import evenly_spaced
from millwatch.novelty.impacts.generated import N_HOPS, generated_clicks, generated_impacts
from millwatch.novelty.impacts.listener import finder, with_rings
from millwatch.novelty.scale import DB

Array = NDArray[np.float32]
Indices = NDArray[np.intp]

# These count frames, of which a second has 125. The first is the most signal that is read. The others say how much is
# drawn from it for the feed's examples, and for each set of synthetic ones.
_READ_FRAMES, _FEED_FRAMES, _MIXED_FRAMES = 200_000, 150_000, 200_000
_READ_SAMPLES = 1 << 24
# The level of a synthetic impact, relative to the level that the feed exceeds for a tenth of the time. If all were
# louder, the networks would learn only loudness. Faint ones can be heard only in bands where the feed has little sound.
_CLEAR_DB, _FAINT_DB = (-4, 8), (-18, -2)
_HOPS_BETWEEN = 40
# The share of the feed's rows in which the sound rises or falls, as at a start or a stop.
_STEPPED = 0.2
_VARIED_DB = 3.0
# A few examples must not outweigh the synthetic impacts, of which each network gets about 4,000. Many may.
_N_VARIED = (3000, 9000)


@dataclass(frozen=True)
class Examples:
    """Impacts to learn from."""

    levels: Array
    """As in `Impacts`."""
    attacks: Array
    rings: Array
    channels: Indices
    windows: Indices
    """Where each was found, as an index into the training windows."""

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*(np.concatenate(arrays, axis=-1) for arrays in columns))

    def __len__(self) -> int:
        return len(self.channels)

    def __getitem__(self, which: NDArray[np.bool_] | Indices) -> Self:
        return type(self)(*(array[..., which] for array in vars(self).values()))

    def inputs(self, n_channels: int) -> Array:
        """What the networks read, with a column for each impact."""
        return with_rings(network_inputs(self.levels, self.attacks, self.channels, n_channels), self.rings)

    def varied(self, feed: "Examples", rng: np.random.Generator) -> Self:
        """Many copies, louder or softer, of which half coincide with an impact of the feed on the same sensor."""
        n = int(np.clip(2 * len(self), *_N_VARIED))
        copies = self[rng.integers(len(self), size=n)]
        order = np.argsort(feed.channels, kind="stable")
        first, stop = (feed.channels[order].searchsorted(copies.channels, side) for side in ("left", "right"))
        others = feed.levels[..., order[np.minimum(rng.uniform(first, stop).astype(np.intp), len(order) - 1)]]
        gains = np.exp(rng.normal(0, _VARIED_DB * DB, n)).astype(np.float32)
        shares = np.maximum(rng.uniform(-1, 1, n), 0).astype(np.float32)
        powers = np.expm1(copies.levels)
        steady = np.minimum(powers, powers[:1])
        powers = steady + gains * (powers - steady) + shares * np.maximum(np.expm1(others) - 2, 0)
        return replace(copies, levels=np.log1p(powers))


class Material:
    """Some of the training windows, in memory, as a row for each window and channel."""

    def __init__(self, windows: Windows, chosen: NDArray[np.bool_], details: Array | None = None) -> None:
        """`details` are as in `Listener.usual_details`. By default they are those of these windows."""
        shape = windows.format
        self._find, rows = finder(shape), np.flatnonzero(chosen)
        most = min(_READ_FRAMES // self._find.n_frames, _READ_SAMPLES // shape.n_times) // shape.n_channels
        rows = rows[evenly_spaced(len(rows), max(most, 8))]
        self._rows = next(windows.take(rows).batches(len(rows))).reshape(-1, shape.n_times)
        self._windows = np.repeat(rows, shape.n_channels)
        self._channels = np.tile(np.arange(shape.n_channels), len(rows))
        self._n_channels = shape.n_channels
        if details is None:
            own = self._find(self._rows).details
            details = np.median(own.reshape(len(rows), shape.n_channels, -1), axis=0)
        self.details = details

    def impacts(self) -> Impacts:
        return self._find(self._rows, self.details[self._channels])

    def as_recorded(self) -> Examples:
        return self._described(self.impacts(), self._rows, np.arange(len(self._rows)))

    def feed(self, rng: np.random.Generator) -> Examples:
        """The feed's impacts. Each row is rotated in time, so that every draw of it meets the frames differently."""
        find, parts = self._find, []
        for picks in self._draws(_FEED_FRAMES, rng):
            shifts = rng.integers(find.n_times, size=len(picks))
            rows = np.array([np.roll(self._rows[i], n) for i, n in zip(picks, shifts, strict=True)])
            for row in rows[rng.random(len(rows)) < _STEPPED]:
                start, length = rng.uniform(-0.3, 0.8) * len(row), max(rng.uniform(-0.3, 1.2) * len(row), 1)
                fall_db = rng.uniform(3, 24) * np.clip((np.arange(len(row)) - start) / length, 0, 1)
                row[:: rng.choice([-1, 1])] *= np.exp(-fall_db * DB / 2)
            impacts = find(rows, self.details[self._channels[picks]])
            to_seam = shifts[impacts.rows] / find.hop - impacts.frames
            is_whole = (to_seam < SPANS.min()) | (to_seam > SPANS.max() + 1)
            parts.append(self._described(impacts.take(is_whole), rows, picks))
        return Examples.join(parts)

    def with_generated(self, rng: np.random.Generator, *, faint: bool = False) -> Examples:
        """The impacts that are found where synthetic ones were mixed in."""
        find, parts = self._find, []
        sounds, usual = generated_impacts(find.hop), self._usual_amplitudes()
        levels_db = _FAINT_DB if faint else _CLEAR_DB
        if faint:
            clicks = generated_clicks(find.hop)
            sounds = np.concatenate([sounds[-len(clicks) :], clicks])
        n_laid = max(1, round(find.n_frames / _HOPS_BETWEEN))
        spacing = find.n_places / n_laid
        for picks in self._draws(_MIXED_FRAMES, rng):
            rows, shape = self._rows[picks], (len(picks), n_laid)
            hops = 1 - SPANS.min() + spacing * np.arange(n_laid) + rng.uniform(0, min(spacing, N_HOPS), shape)
            sizes = usual[self._channels[picks], None] * 10 ** (rng.uniform(*levels_db, shape) / 20)
            laid = sounds[rng.integers(len(sounds), size=shape)] * sizes[..., None].astype(np.float32)
            for (row, k), start in np.ndenumerate((hops * find.hop).astype(np.intp)):
                rows[row, start : start + laid.shape[2]] += laid[row, k, : find.n_times - start]
            impacts = find(rows, self.details[self._channels[picks]])
            # A frame's centre lies one hop after its start, and an onset is found up to a hop from the centre.
            is_laid = (np.abs(impacts.frames[:, None] + 0.75 - hops[impacts.rows]) < 1.35).any(axis=1)
            parts.append(self._described(impacts.take(is_laid), rows, picks))
        return Examples.join(parts)

    def _described(self, impacts: Impacts, rows: Array, origins: Indices) -> Examples:
        """`origins` says which of the recorded rows each of `rows` was made from."""
        own, hop = origins[impacts.rows], self._find.hop
        sharpness, peaks = attacks(rows, impacts, hop), rings(rows, impacts.rows, impacts.frames, hop)
        return Examples(impacts.levels, sharpness, peaks, self._channels[own], self._windows[own])

    def _usual_amplitudes(self) -> Array:
        """By channel, the RMS over 24 ms that a usual window exceeds for a tenth of its time."""
        length = 3 * self._find.hop
        blocks = self._rows[:, : self._find.n_times // length * length].reshape(len(self._rows), -1, length)
        loud = np.quantile(np.einsum("rbt,rbt->rb", blocks, blocks) / length, 0.9, axis=1)
        return np.sqrt(np.median(loud.reshape(-1, self._n_channels), axis=0))

    def _draws(self, n_frames: int, rng: np.random.Generator) -> list[Indices]:
        """Draw rows that hold `n_frames` in all, in batches of about a million samples."""
        n_rows = max(8, n_frames // self._find.n_frames)
        picks = np.resize(rng.permutation(len(self._rows)), n_rows)
        return np.array_split(picks, min(n_rows, 1 + (n_rows * self._find.n_times >> 20)))
