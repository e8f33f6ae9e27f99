"""Whether a window resembles anything in the training data, whatever the method."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import linalg
from threadpoolctl import threadpool_limits

from millwatch.compiled import parallel_map
from millwatch.learn.moments import deal, fold_moments
from millwatch.methods.auto import view_features, views_of
from millwatch.methods.loudness import log_rms
from millwatch.methods.method import Stored
from millwatch.methods.windows import WindowFormat, Windows
from millwatch.model.groups import lone_stretches, validation_groups

Array = NDArray[np.float64]

_DB = np.log(10) / 10  # One decibel, in the natural logarithm of power.
# How far a channel may lie outside the range that training saw: 10 dB in its power, its background and its balance
# with the other channels, and a factor of 1.5 in its spectrum's unevenness, which is least for white noise.
_OUTLINE_MARGINS = np.array([10 * _DB, 10 * _DB, 10 * _DB, np.log(1.5)])
# Stretches of one recording agree far better than two days do, so a kind that was recorded once gets more room.
_LEAST_LIMIT, _LEAST_LONE_LIMIT = 1.0, 2.0
# In medians of the distance. Hard stones in clean simulated coal seldom reach it.
_STRAY = 4.0
_QUANTILE, _MARGIN = 0.98, 1.3


@dataclass(frozen=True)
class _Aspect:
    """Some features of a window, judged by their Mahalanobis distance to the nearest kind of window."""

    columns: NDArray[np.intp]
    centre: bool
    """Subtract the features' own mean, which is the channel's gain."""
    slack_db: float
    """Each feature may differ by about this much even where training saw no change, as from a single recording."""

    def of(self, features: NDArray[np.float32]) -> Array:
        x = features[:, self.columns].astype(np.float64)
        return x - x.mean(axis=1, keepdims=True) if self.centre else x


@lru_cache(maxsize=32)
def _aspects(window: WindowFormat) -> list[_Aspect]:
    """The shape of each channel's spectrum, its lines, and the blows that all channels hear."""
    layout = views_of(window).layout
    channels = range(window.n_channels)
    return [
        *(_Aspect(layout["bands"].of_channel(channel), True, 2.0) for channel in channels),
        *(_Aspect(layout["broad_lines"].of_channel(channel), False, 1.0) for channel in channels),
        _Aspect(np.r_[layout["blows"].columns], False, 0.5),
    ]


def _outline(windows: Windows) -> Array:
    """Shape (n_windows, n_channels, 4): the logarithms of the quantities in `_OUTLINE_MARGINS`."""
    bands = view_features(windows)[:, views_of(windows.format).layout["bands"].columns].astype(np.float64)
    bands = bands.reshape(len(windows), windows.format.n_channels, -1)
    power = 2 * windows.features(log_rms)
    balance = power - power.mean(axis=1, keepdims=True)
    return np.stack([power, bands.min(axis=2), balance, np.log(bands.std(axis=2) + 0.01)], axis=2)


@dataclass(frozen=True)
class Familiarity:
    """A window must resemble one kind of training window in every aspect.

    Each distance is scaled so that 1 lies well beyond those of groups that were held out.
    """

    labels: tuple[str | None, ...]
    """Of each kind; None for the windows with a level."""
    outlines: Array
    """Shape (2, n_kinds, n_channels, 4): the least and the greatest outline of each kind."""
    whitening: list[Array]
    means: list[Array]
    """By aspect, each kind's mean after whitening."""
    limits: Array
    """Shape (n_aspects, n_kinds)."""

    @classmethod
    def fit(
        cls,
        windows: Windows,
        kinds: NDArray[np.intp],
        labels: tuple[str | None, ...],
        groups: NDArray[np.intp],
    ) -> Self:
        features, folds, outline = (
            view_features(windows),
            deal(kinds, validation_groups(kinds, groups)),
            _outline(windows),
        )
        least = np.full(kinds.max() + 1, _LEAST_LIMIT)
        least[kinds[lone_stretches(kinds, groups, 1) == 0]] = _LEAST_LONE_LIMIT

        def fit_aspect(aspect: _Aspect) -> tuple[Array, Array, Array]:
            x = aspect.of(features)
            distances = np.full(len(x), np.nan)
            for moments in fold_moments(x, kinds, folds):
                covariance = moments.covariance + (aspect.slack_db * _DB) ** 2 * np.eye(x.shape[1])
                whitening = linalg.solve_triangular(
                    np.linalg.cholesky(covariance), np.eye(x.shape[1]), lower=True
                ).T
                means, rows = moments.means @ whitening, moments.held_out
                distances[rows] = _distances(x[rows] @ whitening, means)[np.arange(rows.sum()), kinds[rows]]
            seen = [distances[(kinds == kind) & ~np.isnan(distances)] for kind in range(len(means))]
            limits = [_MARGIN * np.quantile(d, _QUANTILE) if len(d) else 0 for d in seen]
            return whitening, means, np.maximum(limits, least)

        with threadpool_limits(1, "blas"):
            whitening, means, limits = zip(*parallel_map(fit_aspect, _aspects(windows.format)), strict=True)
        outlines = [
            [end(outline[kinds == kind], axis=0) for kind in range(kinds.max() + 1)]
            for end in (np.min, np.max)
        ]
        return cls(labels, np.array(outlines), list(whitening), list(means), np.array(limits))

    def novelty(self, windows: Windows) -> Array:
        """By window and kind, the largest of the scaled distances."""
        features, outline = view_features(windows), _outline(windows)[:, None]
        beyond = np.maximum(self.outlines[0] - outline, outline - self.outlines[1]) / _OUTLINE_MARGINS
        novelty = beyond.max(axis=(2, 3))
        for aspect, whitening, means, limits in zip(
            _aspects(windows.format), self.whitening, self.means, self.limits, strict=True
        ):
            novelty = np.maximum(novelty, _distances(aspect.of(features) @ whitening, means) / limits)
        return novelty

    def store(self) -> Stored:
        arrays = {"outlines": self.outlines, "limits": self.limits}
        for index, (whitening, means) in enumerate(zip(self.whitening, self.means, strict=True)):
            arrays |= {f"{index}_whitening": whitening, f"{index}_means": means}
        return Stored({"labels": self.labels}, arrays)

    @classmethod
    def restore(cls, stored: Stored) -> Self:
        arrays = stored.arrays
        whitening, means = (
            [arrays[f"{i}_{name}"] for i in range(len(arrays["limits"]))] for name in ("whitening", "means")
        )
        return cls(tuple(stored.values["labels"]), arrays["outlines"], whitening, means, arrays["limits"])


def strays(windows: Windows) -> NDArray[np.bool_]:
    """The few windows whose blows lie far from those of the rest, by medians, which they cannot shift.

    Their neighbours go with them, since an event starts and fades with weaker blows.
    """
    blows = _aspects(windows.format)[-1].of(view_features(windows))
    deviations = np.abs(blows - np.median(blows, axis=0))
    distances = np.sqrt(np.square(deviations / (np.median(deviations, axis=0) + 0.5 * _DB)).mean(axis=1))
    far = distances > max(_STRAY * np.median(distances), np.quantile(distances, 0.9), 2)
    return np.convolve(far, np.ones(5))[2:-2] > 0


def _distances(x: Array, means: Array) -> Array:
    """Root mean square, of shape (n_windows, n_kinds)."""
    squares = np.square(x).sum(axis=1)[:, None] + np.square(means).sum(axis=1) - 2 * x @ means.T
    return np.sqrt(np.maximum(squares, 0) / x.shape[1])
