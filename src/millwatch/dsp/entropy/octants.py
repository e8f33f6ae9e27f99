"""The summed similarity of all pairs of templates of four samples, in O(N log² N).

Without its mean, such a template is (u + v + w, u - v - w, -u + v - w, -u - v + w), so the largest difference
between two is |Δu| + |Δv| + |Δw|, and its exponential is a product. Each bit of the rank in u is one job. It
takes the pairs whose ranks first differ in that bit, by a sweep in the order of v over a tree on the rank in w.
"""

import math

import numpy as np
from numpy.typing import NDArray

from millwatch.compiled import kernel
from millwatch.cores import parallel_map
from millwatch.dsp.entropy import neighbours
from millwatch.dsp.entropy.dominance import IS_LEFT, IS_RIGHT, by_high_bits
from millwatch.dsp.entropy.exponentials import PLAIN, WEIGHTED, Exponentials, decay, real_sum
from millwatch.dsp.simd.lanes import LINE, aligned_empty, line_of, load_line, store

# With fewer templates, or among ranks that share all but these low bits, a direct sum is quicker.
_FEWEST = 2000
_DIRECT_BITS = 7
# A tree on this many bits of the rank stays in the cache. Longer ranks take several trees.
_TREE_BITS = 12


def similarity_sum(columns: NDArray, n: float, exponentials: Exponentials) -> float:
    """The sum for `neighbours.templates` of four samples, or 0 where a direct sum is the better route."""
    if columns.shape[1] < _FEWEST:
        return 0.0
    columns = columns - columns.mean(axis=1, keepdims=True)
    norms, widest = abs(columns).max(axis=0), 0.499 * exponentials.spans.min()
    inner = norms <= widest
    if inner.mean() < 0.5:
        return 0.0
    total = _inner_sum(columns[:, inner], n, exponentials)
    if not inner.all():
        # The few templates of an impact lie beyond the tables' range, so they are compared pair by pair.
        near = norms > widest - exponentials.reaches.max()
        for sign, chosen in (1, near), (-1, near & inner):
            if chosen.sum() > 1:
                total += sign * math.exp(neighbours.log_similarity_sum(columns[:, chosen], n))
    return total


def _inner_sum(columns: NDArray, n: float, exponentials: Exponentials) -> float:
    columns = columns.take(np.argsort(columns[0] + columns[1]), axis=1)
    points = np.ascontiguousarray((columns[0] + columns[1:]).T / 2)
    by_v, by_w = np.argsort(points[:, 1]), np.argsort(points[:, 2])

    def job(bit: int) -> float:
        swept, ranked = (by_high_bits(order, -1, bit + 1) for order in (by_v, by_w))
        ranks = np.empty_like(ranked)
        ranks[ranked] = np.arange(len(ranked))
        # An item is a point's rank in u, above its rank in w.
        items = swept << 32 | ranks[swept]
        tree, total = aligned_empty((4 << _TREE_BITS, LINE)), 0.0
        depth = math.ceil((bit + 1) / math.ceil((bit + 1) / _TREE_BITS))
        for top in range(bit + 1, 0, -depth):
            buckets = by_high_bits(items, (1 << 32) - 1, top)
            for table, step in zip(exponentials.tables, exponentials.steps, strict=True):
                total += _sweep(buckets, points, bit, top, min(top, depth), table, 1 / step, tree)
        return total

    ends = np.minimum((np.arange(len(points)) | (1 << _DIRECT_BITS) - 1) + 1, len(points))
    bits = range(_DIRECT_BITS, (len(points) - 1).bit_length())
    return neighbours.sum_up_to(columns, ends, n) + sum(parallel_map(job, bits[::-1]))


@kernel()
def _sweep(
    items: NDArray,
    points: NDArray,
    bit: int,
    top: int,
    depth: int,
    table: NDArray,
    scale: float,
    tree: NDArray,
) -> float:
    """The pairs whose ranks first differ at `bit` in u, and in the `depth` bits under `top` in w."""
    leaves, total = 1 << depth, line_of(0.0)
    for start in range(0, len(items), 1 << top):
        for node in range(4 * leaves):
            store(tree, node, line_of(0.0))
        for at in range(start, min(start + (1 << top), len(items))):
            item = items[np.uint64(at)]
            index, half = np.uint64(item >> 32), item >> 32 >> bit & 1
            u, v, w = (
                (2 * half - 1) * scale * points[index, 0],
                scale * points[index, 1],
                scale * points[index, 2],
            )
            as_lower, as_upper = decay(table, PLAIN, u - v - w), decay(table, PLAIN, u - v + w)
            lower = upper = line_of(0.0)
            node = item >> top - depth & leaves - 1 | leaves
            # Each half in u has its own sum at a node: of the lower factors on the left, of the upper on the right.
            for _ in range(depth):
                left, right = IS_LEFT[np.uint64(node & 1)], IS_RIGHT[np.uint64(node & 1)]
                own, across = 2 * node + half, load_line(tree, (2 * node + half) ^ 3)
                store(tree, own, as_lower * left + (as_upper * right + load_line(tree, own)))
                lower, upper = across * right + lower, across * left + upper
                node >>= 1
            total = total + (
                decay(table, WEIGHTED, u + v + w) * lower + decay(table, WEIGHTED, u + v - w) * upper
            )
    return real_sum(total, tree)
