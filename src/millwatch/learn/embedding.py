"""Maps from some columns of a feature table to a few coordinates, in which a linear model is fitted."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from millwatch.learn.subspace import leading_combinations
from millwatch.learn.thinning import evenly_spaced

Array = NDArray[np.float64]
Table = NDArray[np.float32]

_AXES = 255  # At 256 a matrix's rows collide in the cache, and Cholesky takes over twice as long.
_KERNEL_AXES = 128
_CHUNK_ROWS = 512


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
    """The expert's weight before validation."""
    n_axes: int = _AXES
    """The most principal axes. They are found from a sample of twice as many rows, which bounds their cost."""
    detrend: tuple[int, int] | None = None
    """The length of each spectrum in the columns, and the width of the running mean that is subtracted from it."""
    parts: tuple[int, ...] = ()
    """The sizes of the feature groups in the columns, if there are several. Each group gets the same total weight."""


@dataclass(frozen=True)
class Embedding:
    """`x @ weights + offset`, where x is the columns, or else their kernel distances to `landmarks`."""

    span: NDArray[np.intp]
    weights: Table
    offset: Array
    inner_weights: Table | None = None
    inner_offset: Array | None = None
    landmarks: Table | None = None

    def __post_init__(self) -> None:
        # The precision of the features, in the order in which a product with one row is quickest.
        for name in "weights", "inner_weights", "landmarks":
            if (matrix := getattr(self, name)) is not None:
                arrange = np.ascontiguousarray if name == "landmarks" else np.asfortranarray
                object.__setattr__(self, name, arrange(matrix, np.float32))

    @classmethod
    def fit(
        cls, features: Table, space: Space, sample: NDArray[np.intp], copies: Table | None = None
    ) -> tuple[Self, Table]:
        """Axes for the principal components, and the coordinates on them of each row and then each copy.

        The total variance is 1. `sample` ranks the rows. The first few are used, and about as many of the copies.
        """
        span = np.array([space.columns.start, space.columns.stop])
        x, changed = (
            features[:, space.columns],
            (features[:0] if copies is None else copies)[:, space.columns],
        )
        size = 2 * (space.n_axes + 1)
        sample = sample[: max(size // 2, size - len(changed))]
        copied = evenly_spaced(len(changed), size - len(sample))
        n_axes = min(space.n_axes, _KERNEL_AXES) if space.curved else space.n_axes
        mean, weights = _principal_axes(np.vstack([x[sample], changed[copied]]), space, n_axes)
        sample, offset = np.append(sample, len(x) + copied), -mean.astype(np.float64) @ weights
        x = _by_chunks(lambda rows: (rows - mean) @ weights, x, changed)
        if not space.curved:
            return cls(span, weights, offset), x
        landmarks = x[sample]
        similarity = _gaussian(landmarks, landmarks)
        # Nyström's coordinates, whose inner products are the kernel.
        outer, middle = leading_combinations(similarity, space.n_axes), similarity.mean(axis=0)
        outer /= np.sqrt(np.square((similarity - middle) @ outer).sum() / len(middle)) + 1e-6
        x = _by_chunks(lambda rows: (_gaussian(rows, landmarks) - middle) @ outer, x)
        return cls(span, outer, -middle.astype(np.float64) @ outer, weights, offset, landmarks), x

    def __call__(self, features: Table) -> Array:
        """One product a row. A product of whole matrices would round a row by its place in the batch."""
        x = features[:, self.span[0] : self.span[1]]
        if self.landmarks is not None:
            assert self.inner_weights is not None
            x = (np.vecmat(x, self.inner_weights) + self.inner_offset).astype(np.float32)
            x = np.exp(np.matvec(self.landmarks, x) - self._half_squares - _half_squares(x)[:, None])
        return np.vecmat(x, self.weights) + self.offset

    @cached_property
    def _half_squares(self) -> Table:
        assert self.landmarks is not None
        return _half_squares(self.landmarks)

    def then(self, weights: Array, offset: Array) -> Self:
        """This map followed by a linear one, folded into a single map."""
        folded = self.weights @ weights.astype(np.float32)
        return replace(self, weights=folded, offset=self.offset @ weights + offset)

    def arrays(self, prefix: str) -> dict[str, NDArray[Any]]:
        return {prefix + f.name: array for f in fields(self) if (array := getattr(self, f.name)) is not None}

    @classmethod
    def restore(cls, arrays: dict[str, NDArray[Any]], prefix: str) -> Self:
        return cls(**{f.name: arrays[prefix + f.name] for f in fields(cls) if prefix + f.name in arrays})


def _by_chunks(function: Callable[[Table], Table], *tables: Table) -> Table:
    """Of the tables' rows in turn, without a temporary as large as they are."""
    return np.concatenate(
        [function(x[start : start + _CHUNK_ROWS]) for x in tables for start in range(0, len(x), _CHUNK_ROWS)]
    )


def _principal_axes(rows: Table, space: Space, n_axes: int) -> tuple[Table, Table]:
    """The mean, and the weights that take a row less the mean to its coordinates."""
    mean = rows.mean(axis=0, dtype=np.float64).astype(rows.dtype)
    x, scale = rows - mean, np.ones_like(mean)
    if space.detrend:
        x = _detrended(x, *space.detrend)
    if space.standardise:
        spreads = np.split(np.sqrt(np.square(x).mean(axis=0)), np.cumsum(space.parts, dtype=np.intp)[:-1])
        scale = np.concatenate([(each + 0.05 * each.mean() + 1e-9) * len(each) ** 0.5 for each in spreads])
        x /= scale
    has_few = len(mean) <= n_axes
    axes = np.eye(len(mean), dtype=x.dtype) if has_few else x.T @ leading_combinations(x @ x.T, n_axes)
    axes /= np.sqrt(np.vecdot(x, x).mean()) + 1e-9
    axes /= scale[:, None]
    return mean, _detrended(axes.T, *space.detrend).T if space.detrend else axes


def _detrended(rows: Table, length: int, width: int) -> Table:
    """Each spectrum minus its running mean.

    With mirrored ends this filter is a symmetric matrix. So it can be applied to a model's weights in place of the
    features, and costs nothing in prediction.
    """
    from scipy.ndimage import uniform_filter1d

    spectra = rows.reshape(len(rows), -1, length)
    return (spectra - uniform_filter1d(spectra, width, mode="reflect")).reshape(rows.shape)


def _half_squares(x: NDArray) -> NDArray:
    return np.vecdot(x, x) / 2


def _gaussian(a: NDArray, b: NDArray) -> NDArray:
    return np.exp(a @ b.T - _half_squares(b) - _half_squares(a)[:, None])
