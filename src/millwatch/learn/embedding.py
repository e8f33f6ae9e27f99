"""Maps from some columns of a feature table to a few coordinates, in which a linear model is fitted."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

# The axes are found from a sample of the rows, so that the cost grows only in step with their number.
_SAMPLE = 512
_AXES = 256
_KERNEL_AXES = 128


@dataclass(frozen=True)
class Space:
    """Which columns an expert sees, and how."""

    name: str
    columns: slice
    standardise: bool = False
    """Features in one unit, such as the bins of a log spectrum, keep their relative sizes."""
    curved: bool = False
    """Put a Gaussian kernel over the coordinates."""
    prior: float = 1.0
    """The expert's weight before validation has its say."""


@dataclass(frozen=True)
class Embedding:
    """`x @ weights + offset`, where x is the columns, or else their kernel distances to `landmarks`."""

    span: NDArray[np.intp]
    weights: Array
    offset: Array
    inner_weights: Array | None = None
    inner_offset: Array | None = None
    landmarks: Array | None = None

    @classmethod
    def fit(cls, features: NDArray[np.float32], space: Space, sample: NDArray[np.intp]) -> Self:
        """Principal axes, with a total variance of 1. `sample` ranks the rows, and the first few are used."""
        span = np.array([space.columns.start, space.columns.stop])
        x = features[sample[:_SAMPLE], space.columns].astype(np.float64)
        weights, offset = _principal_axes(x, space.standardise, _KERNEL_AXES if space.curved else _AXES)
        if not space.curved:
            return cls(span, weights, offset)
        landmarks = x @ weights + offset
        similarity = _gaussian(landmarks, landmarks)
        values, vectors = _leading(similarity, _AXES)
        # Nyström's coordinates, whose inner products are the kernel.
        outer = vectors / np.sqrt(values)
        coordinates = similarity @ outer
        outer /= np.sqrt(coordinates.var(axis=0).sum()) + 1e-12
        return cls(span, outer, -(similarity @ outer).mean(axis=0), weights, offset, landmarks)

    def __call__(self, features: NDArray[np.float32]) -> Array:
        x = features[:, self.span[0] : self.span[1]].astype(np.float64)
        if self.landmarks is not None:
            assert self.inner_weights is not None and self.inner_offset is not None
            x = _gaussian(x @ self.inner_weights + self.inner_offset, self.landmarks)
        return x @ self.weights + self.offset

    def of_many(self, features: NDArray[np.float32]) -> Array:
        return np.concatenate(
            [self(features[start : start + 2048]) for start in range(0, len(features), 2048)]
        )

    def then(self, weights: Array, offset: Array) -> Self:
        """This map followed by a linear one, folded into a single map."""
        return replace(self, weights=self.weights @ weights, offset=self.offset @ weights + offset)

    def arrays(self, prefix: str) -> dict[str, NDArray[Any]]:
        return {prefix + name: array for name, array in vars(self).items() if array is not None}

    @classmethod
    def restore(cls, arrays: dict[str, NDArray[Any]], prefix: str) -> Self:
        return cls(**{f.name: arrays[prefix + f.name] for f in fields(cls) if prefix + f.name in arrays})


def ranked_sample(kinds: NDArray[np.intp], rng: np.random.Generator) -> NDArray[np.intp]:
    """The rows in a random order that takes the kinds in turn, so that a rare one is in any sample."""
    order = rng.permutation(len(kinds))
    turn = np.empty(len(kinds))
    for kind in np.unique(kinds):
        among = kinds[order] == kind
        turn[among] = np.arange(among.sum())
    return order[np.argsort(turn, kind="stable")]


def _principal_axes(x: Array, standardise: bool, n_axes: int) -> tuple[Array, Array]:
    mean, spread = x.mean(axis=0), x.std(axis=0)
    scale = spread + 0.05 * spread.mean() + 1e-9 if standardise else np.ones_like(spread)
    x = (x - mean) / scale
    if len(x) < x.shape[1]:
        values, vectors = _leading(x @ x.T, n_axes)
        axes = x.T @ (vectors / np.sqrt(values))
    else:
        axes = _leading(x.T @ x, n_axes)[1]
    weights = axes / (scale[:, None] * (np.sqrt(np.square(x).sum() / len(x)) + 1e-9))
    return weights, -mean @ weights


def _leading(matrix: Array, most: int) -> tuple[Array, Array]:
    """The largest eigenvalues that stand clear of rounding, at least one, and their vectors."""
    values, vectors = np.linalg.eigh(matrix)
    n_kept = np.clip((values > 1e-8 * values[-1]).sum(), 1, most)
    return np.maximum(values[-n_kept:], 1e-30), vectors[:, -n_kept:]


def _gaussian(a: Array, b: Array) -> Array:
    return np.exp(a @ b.T - 0.5 * (np.square(a).sum(axis=1)[:, None] + np.square(b).sum(axis=1)))
