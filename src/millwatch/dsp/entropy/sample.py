"""Sample entropy of one signal, from exact counts of the matching pairs of templates."""

import math

import numpy as np
from numpy.typing import NDArray

from millwatch.compiled import kernel, n_threads, parallel_map
from millwatch.dsp.entropy.bitsets import BLOCK, HIGH, LOW, RANK, count_in_boxes

# Costs, in looks at a block: what waking a thread must save, and the grid's cost for each template.
_SPREAD_FROM = 100_000
_GRID_COST = 20


def entropy(signal: NDArray, tolerance: float, m: int) -> float:
    order = np.argsort(signal)
    runs, highs, n_close = _runs(signal, order, tolerance)
    n_looks = n_close / BLOCK
    if m == 2 and n_looks > _GRID_COST * len(signal):
        short, long = _count_on_grid(order, runs)
    else:
        short, long = _count_directly(order, runs, highs, m, n_threads() if n_looks > _SPREAD_FROM else 1)
    return math.log(short / long) if long else math.inf if short else math.nan


def _count_directly(order: NDArray, runs: NDArray, highs: NDArray, m: int, n_shares: int) -> list[int]:
    """Each template looks at the later ones that match it in their first sample."""
    boxes = _boxes(order, runs, 0, m, 1)
    starts = np.arange(1, len(order) + 1, dtype=np.int32)
    blocks = range(math.ceil(len(order) / BLOCK))
    counts = parallel_map(
        lambda share: count_in_boxes(boxes, starts[None], highs[None], blocks[share::n_shares])[0],
        range(n_shares),
    )
    short, long = np.vstack(counts).sum(axis=0).tolist()
    if m == 1:
        # With one sample, no box has kept out the signal's last, which starts no template.
        short -= int(runs[-1, HIGH] - runs[-1, LOW]) - 1
    return [short, long]


def _count_on_grid(order: NDArray, runs: NDArray) -> list[int]:
    """The counts for m = 2, in a time that does not depend on how many pairs match.

    The faces of each box move to the nearest plane of a coarse grid, one sample after another. What a face
    passes on its way is a block or two, and the box that is left is read from running sums over the grid.
    """
    n_times = len(order)
    # Whole blocks on either side of a plane. The size balances the blocks passed against the grid's cells.
    cell = 2 * BLOCK * max(1, round(math.sqrt(n_times) / 500))
    blocks = range(math.ceil(n_times / BLOCK))
    gains = np.where(np.array(blocks) * BLOCK % cell < cell // 2, 1, -1)

    def part(sample: int) -> NDArray:
        if sample == 3:
            return np.array(_count_whole_cells(order, runs, cell))
        faces = _faces(order, runs, cell)
        low, high = gains @ count_in_boxes(_boxes(order, runs, sample, 2, cell), *faces, blocks)
        # The third sample is no part of the shorter templates.
        return (high - low) * [sample < 2, 1]

    # Every pair was met from both sides, and every template met itself.
    return ((np.sum(parallel_map(part, range(4)), axis=0) - (n_times - 2)) // 2).tolist()


@kernel()
def _runs(signal: NDArray, order: NDArray, tolerance: float) -> tuple[NDArray, NDArray, int]:
    """Each sample's rank and the run of ranks that it matches; the runs' ends by rank; the matching pairs."""
    n_times = len(signal)
    ordered, highs = np.empty(n_times + 1), np.empty(n_times, np.int32)
    for rank in range(n_times):
        ordered[rank] = signal[np.uint64(order[rank])]
    ordered[n_times] = np.nan
    rank = high = 0
    while rank < n_times:
        # The very subtraction of the definition, so that rounding decides each match as it does there.
        matches = np.int64(ordered[np.uint64(high)] - ordered[np.uint64(rank)] <= tolerance)
        highs[np.uint64(rank)] = high
        rank, high = rank + 1 - matches, high + matches
    # Matching is mutual, so a run starts after all the ranks whose own runs have ended.
    n_ending = np.zeros(n_times + 1, np.int32)
    for high in highs:
        n_ending[np.uint64(high)] += 1
    runs = np.empty((n_times, 3), np.int32)
    low = n_close = 0
    for rank in range(n_times):
        low += n_ending[rank]
        n_close += rank - low
        time = np.uint64(order[rank])
        runs[time, RANK], runs[time, LOW], runs[time, HIGH] = rank, low, highs[rank]
    return runs, highs, n_close


@kernel()
def _boxes(order: NDArray, runs: NDArray, sample: int, m: int, cell: int) -> NDArray:
    """The runs of each template's other samples, in the order of this one. Earlier ones lie on the grid."""
    n_times = len(order)
    boxes = np.empty((m, n_times, 3), np.int32)
    for place in range(n_times):
        start = order[place] - sample
        for k in range(m):
            rank, low, high = -1, 0, 0
            if 0 <= start < n_times - m:
                time = np.uint64(start + k + (k >= sample))
                rank, low, high = runs[time, RANK], runs[time, LOW], runs[time, HIGH]
                if k < sample:
                    low, high = min(_plane(low, cell) * cell, n_times), min(_plane(high, cell) * cell, n_times)
            boxes[k, place, RANK], boxes[k, place, LOW], boxes[k, place, HIGH] = rank, low, high
    return boxes


@kernel()
def _faces(order: NDArray, runs: NDArray, cell: int) -> tuple[NDArray, NDArray]:
    """The starts and ends of the ranks that the low and the high face of each run pass."""
    starts, ends = np.empty((2, len(order)), np.int32), np.empty((2, len(order)), np.int32)
    for rank in range(len(order)):
        for side in range(2):
            face = runs[np.uint64(order[rank]), LOW + side]
            plane = _plane(face, cell) * cell
            starts[side, rank], ends[side, rank] = min(face, plane), max(face, plane)
    return starts, ends


@kernel()
def _count_whole_cells(order: NDArray, runs: NDArray, cell: int) -> tuple[int, int]:
    """The templates in all the boxes with their faces on the grid, without and with the third sample."""
    n_times = len(order)
    n_planes = n_times // cell + 2
    # below[y, z] counts the templates passed so far that lie under both planes.
    below = np.zeros((n_planes, n_planes), np.int32)
    arrived, line = np.zeros((n_planes, n_planes), np.int32), np.empty(n_planes, np.int32)
    boxes = _boxes(order, runs, 0, 2, cell)
    done = np.zeros(2, np.int64)
    short = long = 0
    for plane in range(n_planes):
        for side in range(2):
            while done[side] < n_times and _plane(runs[order[done[side]], LOW + side], cell) == plane:
                at = done[side]
                y0, y1 = _plane(boxes[0, at, LOW], cell), _plane(boxes[0, at, HIGH], cell)
                z0, z1 = _plane(boxes[1, at, LOW], cell), _plane(boxes[1, at, HIGH], cell)
                short += (2 * side - 1) * (below[y1, -1] - below[y0, -1])
                long += (2 * side - 1) * (below[y1, z1] - below[y0, z1] - below[y1, z0] + below[y0, z0])
                done[side] += 1
        for at in range(plane * cell, min((plane + 1) * cell, n_times)):
            if boxes[0, at, RANK] >= 0:
                y, first = boxes[0, at, RANK] // cell + 1, boxes[1, at, RANK] // cell + 1
                for z in range(n_planes - first):
                    arrived[y, np.uint64(first + z)] += 1
        for z in range(n_planes):
            line[z] = 0
        for y in range(n_planes):
            for z in range(n_planes):
                line[z] += arrived[y, z]
                below[y, z] = line[z]
    return short, long


@kernel(inline="always")
def _plane(rank: int, cell: int) -> int:
    """The plane of the grid that is nearest to a rank."""
    return np.int64(np.uint32(rank + (cell >> 1)) // np.uint32(cell))
