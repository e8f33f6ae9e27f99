"""The summed similarity of all pairs of templates of two and of three samples, in O(N log N).

Without its mean, a template of two samples is one number, so the sum runs along a sorted line. One of three is
(a, b, c) with a + b + c = 0. Between two of those, the largest difference is the one whose sign differs from
the other two: the distance is a_j - a_i exactly when b_j < b_i and c_j < c_i, and likewise in turn for b and
c. Each of these three directions is a sweep in the order of b over a binary tree on the rank of c.

Coordinates are fixed-point, so that they add to exactly zero. A *key* holds one in its high bits and the
template's index in its low bits, so that a plain sort orders the templates and settles ties. An *item*
holds a in its high bits and the rank of c in its low bits.
"""

import math
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from millwatch.compiled import kernel
from millwatch.cores import n_threads, parallel_map
from millwatch.dsp.entropy.exponentials import PLAIN, WEIGHTED, Exponentials, decay, real_sum
from millwatch.dsp.simd.lanes import LINE, aligned_empty, line_of, load_line, product, store

# Rounding the coordinates by more than this many tolerances would show in the result.
_COARSEST_UNIT = 5e-9
# Below this many templates, waking a thread costs more than it saves.
_SPREAD_FROM = 6000
# A tree on up to this many bits of the rank stays in the cache. Longer ranks take two trees.
_ONE_TREE_BITS = 14
# Each direction is two jobs, for the high and the low bits of the rank. The line is the last.
_N_JOBS = 7
# The row of keys for two samples, after those of a, b and c.
_PAIRS = 3
IS_LEFT, IS_RIGHT = np.eye(2)


def similarity_sums(
    signal: NDArray, tolerance: float, exponentials: Exponentials, *, with_triples: bool
) -> tuple[float, float] | None:
    """Return the sums for two and three samples, or None if the signal's range is too many tolerances wide."""
    n_templates = len(signal) - 1 - with_triples
    bits = n_templates.bit_length()
    keys = np.empty((_PAIRS + 1, n_templates), np.int64)
    rises = signal[1:] - signal[:-1]
    unit = _fill_keys(rises, keys, bits) / tolerance
    if unit > _COARSEST_UNIT:
        rises = _close_gaps(rises, 2 * exponentials.reaches.max() * tolerance)
        unit = _fill_keys(rises, keys, bits) / tolerance
    if unit > _COARSEST_UNIT:
        return None
    sums = np.zeros(_N_JOBS)

    def run(jobs: tuple[int, int]) -> None:
        tree = aligned_empty((1 << max(min(bits, _ONE_TREE_BITS), (bits + 1) // 2), LINE))
        _run_jobs(keys, bits, unit, *exponentials, *jobs, tree, sums)

    if not with_triples:
        keys[_PAIRS].sort()
        run((_N_JOBS - 1, _N_JOBS))
    elif n_templates < _SPREAD_FROM:
        keys.sort()
        run((0, _N_JOBS))
    else:
        parallel_map(np.ndarray.sort, np.array_split(keys, min(n_threads(), len(keys))))
        n_shares = min(n_threads(), _N_JOBS)
        parallel_map(run, pairwise(_N_JOBS * share // n_shares for share in range(n_shares + 1)))
    *triples, doubles = sums.tolist()
    return doubles, sum(triples)


def _close_gaps(rises: NDArray, widest: float) -> NDArray:
    """Move outliers closer, to leave more digits for the other values. Pairs across a gap still add nothing."""
    values, places = np.unique(rises, return_inverse=True)
    moved = np.r_[0, np.minimum(np.diff(values), widest).cumsum()]
    return (moved - moved[-1] / 2)[places]


@kernel()
def _fill_keys(rises: NDArray, keys: NDArray, bits: int) -> float:
    """Fill the keys for two samples and, if there are enough rises, for three. Return the fixed-point unit."""
    # Floats without their sign are in the order of their bits, and a maximum of integers vectorises.
    largest = np.int64(0)
    for rise in rises:
        largest = max(largest, np.float64(abs(rise)).view(np.int64))
    unit = max(np.int64(largest).view(np.float64), 1e-200) / (1 << (61 - bits))
    # With the rises rounded to multiples of six units, their halves and thirds are exact.
    scale, low = 1 / (6 * unit), (1 << bits) - 1
    for i in range(keys.shape[1]):
        keys[_PAIRS, i] = 3 * np.int64(np.rint(rises[i] * scale)) << bits
    if len(rises) > keys.shape[1]:
        for i in range(keys.shape[1]):
            rise, next_rise = np.int64(np.rint(rises[i] * scale)), np.int64(np.rint(rises[i + 1] * scale))
            keys[0, i] = (-4 * rise - 2 * next_rise) << bits | i
            keys[1, i] = (2 * rise - 2 * next_rise) << bits | i
            # Ties fall the other way in c, as if (i, i, -2i) were added, so each pair has one direction.
            keys[2, i] = (2 * rise + 4 * next_rise) << bits | (low - i)
    return unit


@kernel()
def _run_jobs(
    keys: NDArray,
    bits: int,
    unit: float,
    tables: NDArray,
    steps: NDArray,
    spans: NDArray,
    reaches: NDArray,
    first: int,
    stop: int,
    tree: NDArray,
    sums: NDArray,
) -> None:
    """Add the share of each job from `first` to `stop` to its place in `sums`."""
    for direction in range(first // 2, (stop + 1) // 2):
        ordered = keys[direction]
        items = ordered if direction == _PAIRS else _items(keys, direction, bits)
        extent = ((ordered[-1] >> bits) - (ordered[0] >> bits)) * unit
        for group in range(len(tables)):
            table, scale = tables[group], unit / steps[group]
            if direction == _PAIRS:
                sums[-1] += _line_sum(ordered, bits, table, scale, reaches[group] / steps[group], tree)
                continue
            if extent <= spans[group]:
                slabs, bounds, width = items, np.empty(2, np.int64), ordered[-1] >> bits
                bounds[0], bounds[1] = 0, len(items)
                centre = (width + (ordered[0] >> bits)) // 2
            else:
                span, reach = int(spans[group] / unit), int(reaches[group] / unit)
                slabs, bounds = _cut_slabs(items, ordered, bits, span - reach, reach)
                centre, width = span // 2, span - reach
            for job in range(max(first, 2 * direction), min(stop, 2 * direction + 2)):
                for slab in range(len(bounds) - 1):
                    own = slabs[bounds[slab] : bounds[slab + 1]]
                    sums[job] += _sweep(own, bits, job % 2 == 0, centre, width, table, scale, tree)


@kernel()
def _line_sum(ordered: NDArray, bits: int, table: NDArray, scale: float, reach: float, out: NDArray) -> float:
    weights = load_line(table, WEIGHTED)
    behind = total = line_of(0.0)
    for i in range(len(ordered) - 1):
        gap = ((ordered[i + 1] >> bits) - (ordered[i] >> bits)) * scale
        behind = product(behind + weights, decay(table, PLAIN, min(gap, reach)))
        total = total + behind
    store(out, 0, total)
    return out[0, 0] + out[0, 2] + out[0, 4] + out[0, 6]


@kernel()
def _items(keys: NDArray, direction: int, bits: int) -> NDArray:
    """The items of one direction, in the order of its sweep."""
    low = (1 << bits) - 1
    swept, ranked = keys[(direction + 1) % 3], keys[(direction + 2) % 3]
    flip_swept, flip_ranked = low * (direction == 1), low * (direction == 0)
    by_index, items = np.empty(len(swept), np.int64), np.empty(len(swept), np.int64)
    for rank in range(len(ranked)):
        by_index[np.uint64(ranked[rank] & low ^ flip_ranked)] = rank - (ranked[rank] & ~low)
    for at in range(len(swept)):
        items[at] = by_index[np.uint64(swept[at] & low ^ flip_swept)] - (swept[at] & ~low)
    return items


@kernel()
def _cut_slabs(
    items: NDArray, ordered: NDArray, bits: int, width: int, reach: int
) -> tuple[NDArray, NDArray]:
    """Regroup the items in slabs along a, so that exp(rate * a) cannot overflow. Also return each slab's bounds.

    A slab owns the items up to `width` above its floor, and has a copy of those within a further `reach`, which
    are called its guests. In each slab, a is counted from the floor and the ranks from zero.
    """
    n_items, low = len(items), (1 << bits) - 1
    floors, bounds = np.empty(n_items, np.int64), np.zeros(n_items + 1, np.int64)
    n_slabs = 0
    for key in ordered:
        a = key >> bits
        if n_slabs == 0 or a > floors[n_slabs - 1] + width:
            floors[n_slabs] = a
            n_slabs += 1
        bounds[n_slabs] += 1
        if n_slabs > 1 and a <= floors[n_slabs - 2] + width + reach:
            bounds[n_slabs - 1] += 1
    for slab in range(n_slabs):
        bounds[slab + 1] += bounds[slab]

    # By rank: the first slab that holds the item, and its place in the sweep there and in the next, or -1.
    places = np.empty((n_items, 4), np.int64)
    filled = np.zeros(n_slabs, np.int64)
    for item in items:
        a, slab, n_left = item >> bits, 0, n_slabs
        while n_left > 1:
            slab += n_left // 2 * (floors[slab + n_left // 2] <= a)
            n_left -= n_left // 2
        rank = item & low
        places[rank, 0], places[rank, 1], places[rank, 2], places[rank, 3] = a, slab, filled[slab], -1
        filled[slab] += 1
        if slab > 0 and a <= floors[slab - 1] + width + reach:
            places[rank, 3] = filled[slab - 1]
            filled[slab - 1] += 1

    slabs, ranked = np.empty(bounds[n_slabs], np.int64), np.zeros(n_slabs, np.int64)
    for rank in range(n_items):
        for as_guest in range(2):
            slab, place = places[rank, 1] - as_guest, places[rank, 2 + as_guest]
            if place >= 0:
                slabs[bounds[slab] + place] = (places[rank, 0] - floors[slab]) << bits | ranked[slab]
                ranked[slab] += 1
    return slabs, bounds[: n_slabs + 1]


@kernel()
def _sweep(
    items: NDArray,
    bits: int,
    high: bool,
    centre: int,
    width: int,
    table: NDArray,
    scale: float,
    tree: NDArray,
) -> float:
    """Sum the similarity of each item to the earlier items of lower rank.

    With `high`, only the pairs whose ranks first differ in their high bits count, and otherwise only the rest. An
    item above `width` is a guest: others are compared with it, but it adds no sum of its own.
    """
    n_items, low = len(items), (1 << bits) - 1
    rank_bits = math.frexp(n_items - 1)[1]
    low_bits = rank_bits // 2 if rank_bits > _ONE_TREE_BITS else 0
    if high:
        depth, shift, bucket = rank_bits - low_bits, low_bits, n_items
    else:
        depth, shift, bucket = low_bits, 0, 1 << low_bits
    if depth == 0:
        return 0.0
    if not high:
        items = by_high_bits(items, low, low_bits)
    leaves = 1 << depth
    total = line_of(0.0)
    for start in range(0, n_items, bucket):
        for node in range(leaves):
            store(tree, node, line_of(0.0))
        for at in range(start, min(start + bucket, n_items)):
            item = items[np.uint64(at)]
            a = ((item >> bits) - centre) * scale
            own, lower = decay(table, PLAIN, a), line_of(0.0)
            node = (item & low) >> shift & (leaves - 1) | leaves
            # A node sums its left half. Coming from the right takes that sum, and from the left adds to it;
            # weights of 0 and 1 do so without a branch, which would be mispredicted every other time.
            for _ in range(depth):
                side = np.uint64(node & 1)
                node >>= 1
                left = load_line(tree, node)
                lower = left * IS_RIGHT[side] + lower
                store(tree, node, own * IS_LEFT[side] + left)
            if item >> bits <= width:
                total = decay(table, WEIGHTED, -a) * lower + total
    return real_sum(total, tree)


@kernel()
def by_high_bits(items: NDArray, low: int, low_bits: int) -> NDArray:
    """The items in buckets of consecutive ranks, each still in the order of the sweep."""
    places, result = np.empty((len(items) >> low_bits) + 1, np.int64), np.empty(len(items), np.int64)
    for bucket in range(len(places)):
        places[bucket] = bucket << low_bits
    for item in items:
        high = np.uint64((item & low) >> low_bits)
        result[np.uint64(places[high])] = item
        places[high] += 1
    return result
