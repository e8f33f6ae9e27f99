"""Sample entropy of one signal, from exact counts of the matching pairs of templates."""

import math
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from millwatch.compiled import kernel
from millwatch.cores import n_threads, parallel_map
from millwatch.dsp.entropy.bitsets import BLOCK, HIGH, LOW, RANK, count_in_boxes
from millwatch.dsp.simd.lanes import prefetch

# In comparisons of a template with a block: the least work that repays a thread, and the grid's cost a template.
_SPREAD_FROM = 100_000
_GRID_COST = 20
_RANKS_A_JOB = 1 << 16
_CHUNK = 128


def entropy(signal: NDArray, tolerance: float, m: int) -> float:
    order = np.argsort(signal)
    # `runs` is by time and `faces`, the lows and the highs of the same runs, by rank.
    runs, faces = np.empty((len(signal), 3), np.int32), np.zeros((2, len(signal)), np.int32)
    n_pairs = _fill_runs(np.append(signal[order], np.nan), order, tolerance, runs, faces)
    n_comparisons = n_pairs / BLOCK
    if m <= 2 and n_comparisons > _GRID_COST * len(signal):
        short, long = [n_pairs, *_count_on_grid(order, runs, faces, m)][m - 1 : m + 1]
    else:
        short, long = _count_directly(
            order, runs, faces, m, n_threads() if n_comparisons > _SPREAD_FROM else 1
        )
    # The last m samples were counted as a template, but have none to follow them.
    n_templates = len(signal) - m
    alike = [abs(signal[k : k + n_templates] - signal[k + n_templates]) <= tolerance for k in range(m)]
    short -= int(np.count_nonzero(reduce(np.logical_and, alike)))
    return math.log(short / long) if long else math.inf if short else math.nan


def _count_directly(order: NDArray, runs: NDArray, faces: NDArray, m: int, n_shares: int) -> list[int]:
    """Compare each template with the later ones that match it in their first sample."""
    boxes = _boxes(order, runs, np.arange(1, m + 1), 0)
    starts = np.arange(1, len(order) + 1, dtype=np.int32)
    blocks = range(math.ceil(len(order) / BLOCK))
    counts = parallel_map(
        lambda share: count_in_boxes(boxes, starts[None], faces[1:], blocks[share::n_shares])[0],
        range(n_shares),
    )
    return np.vstack(counts).sum(axis=0).tolist()


def _count_on_grid(order: NDArray, runs: NDArray, faces: NDArray, m: int) -> list[int]:
    """The counts for two samples and, if m is 2, for three, in a time that does not depend on how many pairs match.

    The faces of each box move to the nearest plane of a coarse grid, one sample after another. What a face
    passes on its way is a block or two, and the box that is left is read from running sums over the grid.
    """
    n_times = len(order)
    # At least a whole block on either side of a plane, and at most 512 planes.
    cell_bits = max(BLOCK.bit_length(), n_times.bit_length() - 9)
    planes = (faces + (1 << cell_bits - 1)) >> cell_bits
    moved = planes << cell_bits
    starts, ends = np.minimum(faces, moved), np.maximum(faces, moved)
    blocks = range(math.ceil(n_times / BLOCK))
    # A face lies above its plane in the lower half of a cell, and below it in the upper half.
    signs = 1 - 2 * (np.array(blocks) * BLOCK >> cell_bits - 1 & 1)
    boxes = _boxes(order, runs, np.array([-2, -1, 1, 2]), cell_bits)

    def part(sample: int) -> NDArray:
        if sample == 3:
            return np.array(_count_whole_cells(boxes[2:], planes, cell_bits))
        low, high = signs @ count_in_boxes(boxes[2 - sample : 4 - sample], starts, ends, blocks)
        # The third sample is no part of the shorter templates.
        return (high - low) * [sample < 2, 1]

    # Every pair was counted from both sides, and every template was counted with itself.
    return (
        (np.sum(parallel_map(part, [3, *range(m + 1)]), axis=0) - [n_times - 1, n_times - 2]) // 2
    ).tolist()


def _boxes(order: NDArray, runs: NDArray, offsets: NDArray, cell_bits: int) -> NDArray:
    """For each sample in the order of rank, the runs of the samples at these offsets in time.

    The runs of earlier samples are rounded to the grid.
    """
    boxes = np.empty((len(offsets), len(order), 3), np.int32)
    parallel_map(
        lambda start: _fill_boxes(order, runs, offsets, cell_bits, start, boxes),
        range(0, len(order), _RANKS_A_JOB),
    )
    return boxes


@kernel()
def _fill_boxes(
    order: NDArray, runs: NDArray, offsets: NDArray, cell_bits: int, start: int, boxes: NDArray
) -> None:
    n_times = len(order)
    # In chunks, so that one fetch from memory serves every offset.
    for first in range(start, min(start + _RANKS_A_JOB, n_times), _CHUNK):
        if n_times > _RANKS_A_JOB:  # Fewer are in the cache already.
            for place in range(np.uint64(first), np.uint64(min(first + _CHUNK, n_times))):
                prefetch(runs, 3 * (order[place] + offsets[0]))
                prefetch(runs, 3 * (order[place] + offsets[-1]) + 2)
        for k, offset in enumerate(offsets):
            bits = cell_bits if offset < 0 else 0
            half = (1 << bits) >> 1
            for place in range(np.uint64(first), np.uint64(min(first + _CHUNK, n_times))):
                time = np.uint64(order[place] + offset)
                rank, low, high = -1, 0, 0
                if time < np.uint64(n_times):
                    rank = runs[time, RANK]
                    low = min((runs[time, LOW] + half) >> bits << bits, n_times)
                    high = min((runs[time, HIGH] + half) >> bits << bits, n_times)
                boxes[k, place, RANK], boxes[k, place, LOW], boxes[k, place, HIGH] = rank, low, high


@kernel()
def _fill_runs(ordered: NDArray, order: NDArray, tolerance: float, runs: NDArray, faces: NDArray) -> int:
    """Find the run of ranks that each sample matches, and count the pairs. NaN ends the `ordered` signal."""
    n_times, lows, highs = len(order), faces[0], faces[1]
    # Two halves in step, since each comparison waits for the one before it.
    middle = n_times // 2
    rank, high, upper_rank, upper_high = 0, 0, middle, middle
    while rank < middle or upper_rank < n_times:
        # This is the definition's own subtraction, so that rounding decides each match in the same way.
        if rank < middle:
            matches = int(ordered[np.uint64(high)] - ordered[np.uint64(rank)] <= tolerance)
            highs[np.uint64(rank)] = high
            rank, high = rank + 1 - matches, high + matches
        if upper_rank < n_times:
            matches = int(ordered[np.uint64(upper_high)] - ordered[np.uint64(upper_rank)] <= tolerance)
            highs[np.uint64(upper_rank)] = upper_high
            upper_rank, upper_high = upper_rank + 1 - matches, upper_high + matches
    # Matching is mutual, so a run starts after all the ranks whose own runs have ended.
    for rank in range(n_times):
        if highs[rank] < n_times:
            lows[np.uint64(highs[rank])] = rank + 1
    low = n_pairs = 0
    for rank in range(n_times):
        lows[rank] = low = max(low, lows[rank])
        n_pairs += rank - low
        time = np.uint64(order[rank])
        runs[time, RANK], runs[time, LOW], runs[time, HIGH] = rank, low, highs[rank]
    return n_pairs


@kernel()
def _count_whole_cells(boxes: NDArray, planes: NDArray, cell_bits: int) -> tuple[int, int]:
    """The templates in all the boxes with their faces on the grid, without and with the third sample."""
    n_times = boxes.shape[1]
    n_planes = (n_times >> cell_bits) + 2
    # below[y, z] counts the templates passed so far that lie under both planes. Rows are whole vectors.
    width = -(-n_planes // 64) * 64
    below, line = np.zeros((n_planes, width), np.int32), np.empty(width, np.int32)
    heads, links = np.empty(n_planes, np.int64), np.empty(1 << cell_bits, np.int64)
    done = np.zeros(2, np.int64)
    short = long = 0
    for plane in range(n_planes):
        for side in range(2):
            at = done[side]
            while at < n_times and planes[side, at] == plane:
                y0, y1 = _plane(boxes[0, at, LOW], cell_bits), _plane(boxes[0, at, HIGH], cell_bits)
                z0, z1 = _plane(boxes[1, at, LOW], cell_bits), _plane(boxes[1, at, HIGH], cell_bits)
                short += (2 * side - 1) * (below[y1, width - 1] - below[y0, width - 1])
                long += (2 * side - 1) * (below[y1, z1] - below[y0, z1] - below[y1, z0] + below[y0, z0])
                at += 1
            done[side] = at
        # The templates up to the next plane, linked by their cell in y.
        first = plane << cell_bits
        for y in range(n_planes):
            heads[y] = -1
        for at in range(first, min(first + len(links), n_times)):
            if boxes[0, at, RANK] >= 0:
                y = (boxes[0, at, RANK] >> cell_bits) + 1
                links[at - first], heads[y] = heads[y], at
        for z in range(width):
            line[z] = 0
        for y in range(n_planes):
            at = heads[y]
            while at >= 0:
                cell = np.int32(boxes[1, at, RANK] >> cell_bits)
                for z in range(width):
                    line[z] += np.int32(z) > cell
                at = links[at - first]
            for z in range(width):
                below[y, z] += line[z]
    return short, long


@kernel(inline="always")
def _plane(rank: int, cell_bits: int) -> np.uint64:
    return np.uint64((rank + (1 << cell_bits - 1)) >> cell_bits)
