"""The Mahalanobis distance to each class: of each channel's spectral shape, of its tones, and of the impacts."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
from numpy.typing import NDArray

from millwatch.cores import parallel_map
from millwatch.features.sets import STANDARD, FeatureSet
from millwatch.features.windows import WindowFormat, Windows
from millwatch.learn.copies import Copies
from millwatch.learn.folds import deal, lone_segments, validation_groups
from millwatch.learn.moments import prepared_moments
from millwatch.novelty.check import ALL_SENSORS, Check, KnownWindows
from millwatch.novelty.scale import DB
from millwatch.recordings.channels import Channels
from millwatch.stored import Stored

Array = NDArray[np.float64]

# Segments of one recording agree far better than two days do, so a class that was recorded once gets more tolerance.
_LEAST_THRESHOLD, _LEAST_LONE_THRESHOLD = 1.0, 2.0
_QUANTILE, _MARGIN = 0.98, 1.3
# What a change weighs beside the spread of the windows themselves, and the margin beyond the changed copies.
_CHANGE_WEIGHT, _COPIES_MARGIN = 1.0, 1.15


@dataclass(frozen=True)
class _Item:
    """Some features of a window that are judged together."""

    columns: slice
    channel: int
    reason: str
    centre: bool
    """Subtract the features' own mean, which is the channel's gain."""
    slack_db: float
    """Each feature may differ by about this much even where training saw no change, as from a single recording."""

    def of(self, features: NDArray[np.float32]) -> Array:
        x = features[:, self.columns].astype(np.float64)
        return x - x.sum(axis=1, keepdims=True) / x.shape[1] if self.centre else x

    def fit(
        self,
        features: NDArray[np.float32],
        copies: Copies,
        classes: NDArray[np.intp],
        folds: NDArray[np.intp],
    ) -> tuple[Array, Array, list[float]]:
        """The whitening, the classes' whitened means, and the limit that each class's held-out distances set."""
        from scipy.linalg import solve_triangular

        x, owners = np.vstack([self.of(features), self.of(copies.features)]), copies.extend(classes)
        identity, distances = np.eye(x.shape[1]), np.full(len(x), np.nan)
        for moments in prepared_moments(x, classes, folds, copies.origins, _CHANGE_WEIGHT):
            factor = np.linalg.cholesky(moments.covariance + (self.slack_db * DB) ** 2 * identity)
            whitening = solve_triangular(factor, identity, lower=True).T
            means, rows = moments.means @ whitening, moments.held_out
            distances[rows] = _distances(x[rows] @ whitening, means)[np.arange(rows.sum()), owners[rows]]
        is_copy = np.arange(len(x)) >= len(classes)

        def usual(rows: NDArray[np.bool_]) -> float:
            seen = distances[rows & ~np.isnan(distances)]
            return float(np.quantile(seen, _QUANTILE)) if len(seen) else 0.0

        members = (owners == each for each in range(len(means)))
        return (
            whitening,
            means,
            [max(_MARGIN * usual(own & ~is_copy), _COPIES_MARGIN * usual(own & is_copy)) for own in members],
        )


@lru_cache(maxsize=32)
def _items(features: FeatureSet, window: WindowFormat) -> list[_Item]:
    layout = features.layout(window)

    def by_channel(group: str, reason: str, centre: bool, slack_db: float) -> list[_Item]:
        parts = enumerate(layout[group].of_channel(channel) for channel in range(window.n_channels))
        return [
            _Item(slice(part[0], part[-1] + 1), channel, reason, centre, slack_db) for channel, part in parts
        ]

    return [
        *by_channel("bands", "the spectrum of {} has a shape that training did not see", True, 2.0),
        *by_channel("broad_lines", "the tones of {} differ from those in training", False, 1.0),
        _Item(
            layout["blows"].columns,
            ALL_SENSORS,
            "the impacts differ in strength or number from training",
            False,
            0.5,
        ),
    ]


@dataclass(frozen=True, eq=False)
class Distances(Check):
    """The threshold lies well beyond the distances of groups that were held out, and of their changed copies."""

    name = "distances"
    subject = "the spectrum"
    reads_correction = True

    whitening: list[Array]
    means: list[Array]
    """By item, each class's mean after whitening."""

    @classmethod
    def fit(cls, known: KnownWindows) -> Self:
        features, classes, groups = STANDARD.of(known.windows), known.classes, known.groups
        folds = deal(classes, validation_groups(classes, groups))
        copies = Copies(*STANDARD.of_copies(known.windows))
        fitted = parallel_map(
            lambda item: item.fit(features, copies, classes, folds), _items(STANDARD, known.windows.format)
        )
        whitening, means, limits = map(list, zip(*fitted, strict=True))
        least = np.full(len(known.labels), _LEAST_THRESHOLD)
        least[classes[lone_segments(classes, groups, 1) == 0]] = _LEAST_LONE_THRESHOLD
        return cls((STANDARD,), np.maximum(limits, least).T, None, whitening, means)

    def score(self, windows: Windows) -> Array:
        rows, items = self.features[0].of(windows), _items(self.features[0], windows.format)
        scores = np.empty((len(rows), *self.threshold.shape))
        for index, (item, whitening, means) in enumerate(zip(items, self.whitening, self.means, strict=True)):
            scores[..., index] = _distances(item.of(rows) @ whitening, means)
        return scores

    def sensors(self, window: WindowFormat) -> NDArray[np.intp]:
        return np.array([item.channel for item in _items(self.features[0], window)])

    def reasons(self, window: WindowFormat, channels: Channels) -> list[str]:
        return [
            item.reason.format(channels.name(max(item.channel, 0)))
            for item in _items(self.features[0], window)
        ]

    def store(self) -> Stored:
        arrays = {"threshold": self.threshold}
        for index, (whitening, means) in enumerate(zip(self.whitening, self.means, strict=True)):
            arrays |= {f"{index}_whitening": whitening, f"{index}_means": means}
        return Stored({"ceiling": self.ceiling}, arrays, features=self.features)

    @classmethod
    def restore(cls, stored: Stored) -> Self:
        arrays, threshold = stored.arrays, stored.arrays["threshold"]
        whitening, means = (
            [arrays[f"{index}_{name}"] for index in range(threshold.shape[1])]
            for name in ("whitening", "means")
        )
        return cls(stored.features, threshold, stored.value("ceiling", float | None), whitening, means)


def _distances(x: Array, means: Array) -> Array:
    """Root mean square, of shape (n_windows, n_classes)."""
    squares = np.vecdot(x, x)[:, None] + np.vecdot(means, means) - 2 * x @ means.T
    return np.sqrt(np.maximum(squares, 0) / x.shape[1])
