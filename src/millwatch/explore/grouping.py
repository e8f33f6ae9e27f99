"""Clustering rows into as many groups as are clearly separate."""

from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from millwatch.cores import serial_blas

Indices = NDArray[np.intp]

_MOST_PIECES, _ROWS_A_PIECE = 24, 3
# The two halves of one normal distribution lie 2.7 standard deviations apart, so groups must lie further apart. On
# seven real sets, 3 agreed with the hidden labels better than 3.5 or 4, and far better than the silhouette score,
# which often stops at two groups.
_APART = 3.0


def pieces_of(x: NDArray[np.floating]) -> list[Indices]:
    """Split the rows by Ward's method into more clusters than there will be groups, and return their row numbers."""
    from scipy.cluster.hierarchy import fcluster, linkage

    if len(x) < 2:
        return [np.arange(len(x))]
    with serial_blas():
        centred = x.astype(float) - x.mean(axis=0)
        products = centred @ centred.T
    squares = products.diagonal()[:, None] + products.diagonal() - 2 * products
    distances = np.sqrt(np.maximum(squares[np.triu_indices(len(x), 1)], 0))
    n_pieces = int(np.clip(len(x) // _ROWS_A_PIECE, min(len(x), 4), _MOST_PIECES))
    numbers = fcluster(linkage(distances, "ward"), n_pieces, "maxclust")
    return [np.flatnonzero(numbers == number) for number in np.unique(numbers)]


def joined(
    x: NDArray[np.floating], pieces: list[Indices], most: int, least_apart: float, wander: float = 0
) -> list[Indices]:
    """Merge the clusters in `pieces`, and return the row numbers of each group that results.

    Two groups are merged while they overlap, or while their means are less than `least_apart` from each other. The
    mean of a few rows is uncertain, so the square of that limit grows by `wander` times (1/n + 1/m) for groups of n
    and m rows. If more than `most` groups then remain, those are merged that add least to the variance (Ward's rule).
    """
    members, rows = dict(enumerate(pieces)), {k: x[piece] for k, piece in enumerate(pieces)}

    def compare(pair: tuple[int, int]) -> tuple[float, float, float]:
        a, b = rows[pair[0]], rows[pair[1]]
        distance, rarity = float(np.linalg.norm(a.mean(axis=0) - b.mean(axis=0))), 1 / len(a) + 1 / len(b)
        apart = _APART * distance / least_apart
        return min(separation(a, b), apart), apart / np.sqrt(1 + wander * rarity), distance**2 / rarity

    def closest(measure: int) -> tuple[int, int]:
        return min(pairs, key=lambda pair: pairs[pair][measure])

    pairs = {pair: compare(pair) for pair in combinations(members, 2)}
    while pairs:
        # The wider limit comes second. Otherwise small groups would merge with each other, and then stand apart.
        measure = next((k for k in (0, 1) if pairs[closest(k)][k] < _APART), 2)
        if measure == 2 and len(members) <= most:
            break
        kept, gone = closest(measure)
        members[kept] = np.concatenate([members[kept], members.pop(gone)])
        rows[kept] = np.concatenate([rows[kept], rows.pop(gone)])
        pairs = {p: compare(p) if kept in p else known for p, known in pairs.items() if gone not in p}
    return list(members.values())


def separation(a: NDArray[np.floating], b: NDArray[np.floating]) -> float:
    """Return how many standard deviations lie between two sets of rows, along the line through their means.

    Each row is measured on a line that was drawn without it. With hundreds of columns and a few rows, any two sets
    would otherwise seem far apart.
    """

    def beyond_the_middle(own: NDArray[np.floating], other: NDArray[np.floating]) -> NDArray[np.floating]:
        rest = (own.sum(axis=0) - own) / (len(own) - 1) if len(own) > 1 else own
        line = rest - other.mean(axis=0)
        return ((own - rest + line / 2) * line).sum(axis=1) / (np.linalg.norm(line, axis=1) + 1e-9)

    one, other = beyond_the_middle(a, b), beyond_the_middle(b, a)
    return float((one.mean() + other.mean()) / np.sqrt((one.var() + other.var()) / 2 + 1e-9))
