"""Counts of templates inside boxes, 512 templates at a time.

Samples are replaced by their ranks, so those within the tolerance of one sample form a run of consecutive ranks.
The templates are ordered by one of their samples and cut into blocks. For each other sample, a block has a table
whose row k has a bit set for the k templates that are lowest in that sample. The exclusive or of two rows then
marks all the templates inside a run.
"""

import numpy as np
from numpy.typing import NDArray

from millwatch.compiled import kernel
from millwatch.dsp.simd.lanes import LINE, aligned_empty, bit_count, line_of, load_line, store

BLOCK = 64 * LINE
# The last axis of `boxes`: a sample's own rank, and the run of ranks that it matches.
RANK, LOW, HIGH = range(3)
_FOUR_ONES = 0x0001_0001_0001_0001


def count_in_boxes(boxes: NDArray, starts: NDArray, ends: NDArray, blocks: range) -> NDArray:
    """How many templates of each block lie in the others' boxes, without and with the last sample.

    `boxes` is (samples, templates, 3), where a rank of -1 marks a sample past the signal's ends. Each
    template looks only at the places from its start to its end. `starts` and `ends` are (searches, templates)
    and never fall along a row. The result is (searches, blocks, 2).
    """
    firsts = BLOCK * np.array(blocks, np.int32)
    # For each search and block: the first template that must be compared with the block, and the one after the last.
    rows = np.array(
        [
            [end.searchsorted(firsts + 1), start.searchsorted(firsts + BLOCK)]
            for start, end in zip(starts, ends, strict=True)
        ]
    )
    counts = np.empty((len(starts), len(blocks), 2, LINE), np.int64)
    tables = aligned_empty((len(boxes) * (BLOCK + 1), LINE), np.int64)
    present = np.zeros((len(boxes), 4 * (boxes.shape[1] // 256 + 2)), np.int64)
    before = np.empty(present.shape, np.uint16)
    _count(boxes, starts, ends, firsts, rows, _FIRST_PLACES, tables, present, before, counts)
    return counts.sum(axis=-1)


# Row k has its first k bits set.
_FIRST_PLACES = np.packbits(np.tri(BLOCK + 1, BLOCK, -1, bool), axis=1, bitorder="little").view(np.int64)


@kernel()
def _count(
    boxes: NDArray,
    starts: NDArray,
    ends: NDArray,
    firsts: NDArray,
    rows: NDArray,
    places: NDArray,
    tables: NDArray,
    present: NDArray,
    before: NDArray,
    counts: NDArray,
) -> None:
    n_samples = len(boxes)
    for at in range(counts.shape[1]):
        first = np.int64(firsts[at])
        for k in range(n_samples):
            _tabulate(boxes[k, first : first + BLOCK], present[k], before[k], tables[k * (BLOCK + 1) :])
        for search in range(len(starts)):
            short = long = line_of(0)
            for row in range(rows[search, 0, at], rows[search, 1, at]):
                i = np.uint64(row)
                inside = load_line(places, max(starts[search, i] - first, 0))
                inside = wider = inside ^ load_line(places, min(ends[search, i] - first, BLOCK))
                for k in range(n_samples):
                    low, high = boxes[k, i, LOW], boxes[k, i, HIGH]
                    low_word, high_word = np.uint64(low >> 6), np.uint64(high >> 6)
                    low = k * (BLOCK + 1) + _row(present[k, low_word], before[k, low_word], low)
                    high = k * (BLOCK + 1) + _row(present[k, high_word], before[k, high_word], high)
                    wider, inside = inside, inside & (load_line(tables, low) ^ load_line(tables, high))
                short, long = short + bit_count(wider), long + bit_count(inside)
            store(counts[search, at], 0, short)
            store(counts[search, at], 1, long)
        for k in range(n_samples):
            for place in range(first, min(first + BLOCK, boxes.shape[1])):
                present[k, np.uint64(max(boxes[k, np.uint64(place), RANK], 0) >> 6)] = 0


@kernel()
def _tabulate(block: NDArray, present: NDArray, before: NDArray, table: NDArray) -> None:
    """Fill a block's table, a bit for each rank in the block, and the count of those before each word.

    `present` must come in as zeros.
    """
    fours = before.view(np.int64)
    for word in range(len(fours)):
        fours[word] = 0
    for place in range(len(block)):
        rank = block[place, RANK]
        if rank >= 0:
            present[np.uint64(rank >> 6)] |= 1 << (rank & 63)
            before[np.uint64((rank >> 6) + 1)] += 1
    total = 0
    for word in range(len(fours)):
        # One product gives the running sums of four counts.
        sums = fours[word] * _FOUR_ONES
        fours[word] = sums + total * _FOUR_ONES
        total += sums >> 48
    for row in range(total + 1):
        store(table, row, line_of(0))
    for place in range(len(block)):
        rank = block[place, RANK]
        if rank >= 0:
            at = np.uint64(rank >> 6)
            table[np.uint64(_row(present[at], before[at], rank) + 1), place >> 6] = 1 << (place & 63)
    lowest = line_of(0)
    for row in range(total + 1):
        lowest = lowest ^ load_line(table, row)
        store(table, row, lowest)


@kernel(inline="always")
def _row(present: int, before: int, rank: int) -> int:
    """How many of a block's ranks are below this one, given the word that it falls in."""
    return before + bit_count(present & ((1 << (rank & 63)) - 1))
