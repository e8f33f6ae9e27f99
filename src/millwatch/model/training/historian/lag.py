"""How well the signal follows a tag, for every shift between the two clocks."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from millwatch.learn.thinning import evenly_spaced
from millwatch.recordings.clock.zones import DAY_S, Seconds
from millwatch.recordings.historian.tag import Tag

Array = NDArray[np.float64]

MOST_LAG_S = 14 * 3600
"""The furthest that a zone lies from UTC."""
LAGS_S = np.union1d(np.arange(-MOST_LAG_S, MOST_LAG_S + 1, 60), np.arange(-180, 181, 10)).astype(float)

_MOMENTS = 24, 2400
_LONGEST_MOMENT_S = 20.0
_MOMENTS_A_COMPONENT, _MOST_COMPONENTS = 20, 8
_MOST_PARTS, _MOST_STATES = 32, 6


@dataclass(frozen=True)
class Moments:
    """The signal's spectrum, reduced to a few principal components at each of up to a few thousand times."""

    rows: NDArray[np.intp]
    """A window in the middle of each moment."""
    components: Array
    """The main components of the spectrum, and a last column of ones."""
    parts: NDArray[np.intp]
    """The day of each, or the quarter of a single day. They are in order."""
    are_days: bool

    @classmethod
    def of(cls, times_s: Seconds, bands: NDArray[np.floating], rows: NDArray[np.intp]) -> Self | None:
        """Summarise the windows at `rows`, whose wall times are in `times_s`. Return None if they are too few to
        show a lag.
        """
        if len(rows) < _MOMENTS[0]:
            return None
        rows = rows[np.argsort(times_s[rows], kind="stable")]
        length_s = np.clip(np.ptp(times_s[rows]) / _MOMENTS[1], 1e-3, _LONGEST_MOMENT_S)
        _, firsts, sizes = np.unique(times_s[rows] // length_s, return_index=True, return_counts=True)
        if len(firsts) < _MOMENTS[0]:
            return None
        kept = evenly_spaced(len(firsts), _MOMENTS[1])
        spectra = (np.add.reduceat(bands[rows].astype(float), firsts) / sizes[:, None])[kept]
        rows = rows[firsts + sizes // 2][kept]
        n_components = np.clip(len(rows) // _MOMENTS_A_COMPONENT, 2, _MOST_COMPONENTS)
        components = np.linalg.svd(spectra - spectra.mean(axis=0), full_matrices=False)[0][:, :n_components]
        days = np.unique(times_s[rows] // DAY_S, return_inverse=True)[1]
        are_days = days[-1] > 0
        parts = (
            days * _MOST_PARTS // max(days[-1] + 1, _MOST_PARTS)
            if are_days
            else 4 * np.arange(len(rows)) // len(rows)
        )
        return cls(
            rows, np.column_stack([components * len(rows) ** 0.5, np.ones(len(rows))]), parts, bool(are_days)
        )


@dataclass(frozen=True)
class Fits:
    """The sums of a linear regression of the tag on the signal, by part and by lag."""

    gram: Array
    cross: Array
    squares: Array

    @classmethod
    def of(cls, moments: Moments, times_s: Seconds, tag: Tag) -> Self:
        """`times_s` has each window's time on the tag's axis, or NaN."""
        sums, centre = [], np.nanmean(tag.values)
        common = (
            np.argsort(-np.bincount(tag.values[tag.values >= 0].astype(int)))[:_MOST_STATES]
            if tag.states
            else None
        )
        for part in np.unique(moments.parts):
            own = moments.parts == part
            x, values = moments.components[own], tag.at(LAGS_S[:, None] + times_s[moments.rows[own]])
            is_known = ~np.isnan(values)
            y = (
                np.nan_to_num(values - centre)[:, None]
                if common is None
                else 1.0 * (values[:, None] == common[:, None])
            )
            gram = is_known @ (x[:, :, None] * x[:, None]).reshape(len(x), -1)
            sums.append(
                (gram.reshape(-1, *x.shape[1:] * 2), (y @ x).swapaxes(1, 2), np.square(y).sum(axis=(1, 2)))
            )
        return cls(*map(np.array, zip(*sums, strict=True)))

    @property
    def n_parts(self) -> int:
        return len(self.gram)

    def errors(self, parts: NDArray[np.bool_] | slice = slice(None)) -> tuple[Array, Array]:
        """By lag, the share of the tag's variance that the signal leaves unexplained, and the mean squared error.

        Both are infinite at a lag where the recordings and the tag overlap less than half as much as at the best
        lag.
        """
        gram, cross, squares = (each[parts].sum(axis=0) for each in (self.gram, self.cross, self.squares))
        n, size = gram[:, -1, -1], gram.shape[-1]
        explained = (cross * np.linalg.solve(gram + 1e-6 * np.eye(size), cross)).sum(axis=(1, 2))
        error = np.maximum(squares - explained, 0) / np.maximum(n - size, 1)
        variance = (squares - np.square(cross[:, -1]).sum(axis=1) / np.maximum(n, 1)) / np.maximum(n - 1, 1)
        is_judged = (n >= max(n.max() / 2, 4 * size)) & (variance > 1e-9 * squares / np.maximum(n, 1))
        return np.where(is_judged, error / np.where(is_judged, variance, 1), np.inf), np.where(
            is_judged, error, np.inf
        )
