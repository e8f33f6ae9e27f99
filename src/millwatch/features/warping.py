"""Rows of features as they would be with every frequency a little higher or lower."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from millwatch.features.layout import FeatureGroup

Table = NDArray[np.float32]


@dataclass(frozen=True)
class Warp:
    """Interpolates each spectrum in a row. Groups that are no spectrum stay as they are."""

    below: NDArray[np.intp]
    above: NDArray[np.intp]
    share: Table
    """Of the column `above`."""

    @classmethod
    def of(cls, layout: dict[str, FeatureGroup], ratio: float) -> Self:
        """A peak at the frequency f moves to `ratio` times f."""
        places = np.arange(max(group.columns.stop for group in layout.values()), dtype=np.float64)
        for group in layout.values():
            if (hz := group.frequencies_hz) is not None and (np.diff(hz) > 0).all():
                parts = places[group.columns].reshape(-1, len(hz))
                parts[:] = parts[:, :1] + np.interp(hz / ratio, hz, np.arange(len(hz)))
        below = places.astype(np.intp)
        return cls(below, np.ceil(places).astype(np.intp), (places - below).astype(np.float32))

    def __call__(self, rows: Table) -> Table:
        below, above = rows.take(self.below, axis=-1), rows.take(self.above, axis=-1)
        return below + self.share * (above - below)


@dataclass(frozen=True)
class StandardWarp:
    """As `Warp`, for the standard features, with the group `bands` summed anew from the finer `spectrum`.

    A band is wider than a resonance, so interpolating between bands would smear what should move from one to the next.
    """

    warp: Warp
    bands: slice
    spectrum: slice
    overlaps: Table
    """Shape (2, n_spectrum, n_bands): each band's weights in its own place, and in the place that it comes from."""

    @classmethod
    def of(cls, layout: dict[str, FeatureGroup], ratio: float) -> Self:
        coarse, fine = layout["bands"].edges_hz, layout["spectrum"].edges_hz
        assert coarse is not None and fine is not None
        fine = np.array([0, *fine[1:-1], np.inf])
        ends = np.clip(np.array([coarse, coarse / ratio])[:, None], fine[:-1, None], fine[1:, None])
        overlaps = (np.diff(ends) / np.diff(ends).sum(axis=1, keepdims=True)).astype(np.float32)
        others = {name: group for name, group in layout.items() if name != "bands"}
        return cls(Warp.of(others, ratio), layout["bands"].columns, layout["spectrum"].columns, overlaps)

    def __call__(self, rows: Table) -> Table:
        moved, power = (
            self.warp(rows),
            np.exp(rows[:, self.spectrum]).reshape(len(rows), -1, self.overlaps.shape[1]),
        )
        before, after = (np.vecmat(power, each) for each in self.overlaps)
        moved[:, self.bands] += np.log(after / before).reshape(len(rows), -1)
        return moved
