"""Version 1 of the attacks: how sharp the start of each impact is. This module is frozen with `impacts_1.py`.

Steel touches steel for a fraction of a millisecond, and the click dies away within two. In the frames of 16 ms that
find the impacts, most of such a click is lost in the noise around it. So each onset is looked at again through
frames of 24 samples, in eight wide bands.
"""

import numpy as np
from numpy.typing import NDArray

from millwatch.compiled import FAST_MATH, as_read_only, kernel
from millwatch.dsp.simd.lanes import (
    LANES,
    load,
    load_line,
    maximum,
    power,
    real_parts,
    square_root,
    store,
    sum_of_parts,
)
from millwatch.features.impacts_1 import Impacts, Indices

Array = NDArray[np.float32]

N_ATTACK_FEATURES = 3 * LANES

_LENGTH, _STEP = 24, 8
# Short frames are summed in blocks, so that about this many blocks fill a hop of 8 ms at any sample rate.
_BLOCKS_A_HOP = 10
_CYCLES_A_SAMPLE = np.linspace(0.06, 0.42, LANES)
_WAVES = np.hanning(_LENGTH + 2)[1:-1, None] * np.exp(
    2j * np.pi * np.outer(np.arange(_LENGTH), _CYCLES_A_SAMPLE)
)
_BASIS = _WAVES.astype(np.complex64).view(np.float32).ravel()
_IS_TREBLE = (_CYCLES_A_SAMPLE > 0.25).astype(np.float32)
# Any sample that a recorder can give is far above this, and the square of it is still a float32.
_FLOOR = np.float32(1e-30)


def attacks(rows: Array, impacts: Impacts, hop: int) -> Array:
    """Shape (`N_ATTACK_FEATURES`, n_impacts), for the `impacts` that were found in `rows` with frames `hop` apart.

    Each feature is the logarithm of 1 plus a band's power over its floor, in the three hops around the onset. The
    first eight take each band's highest power, the next its mean, and the last its power when the treble is highest.
    """
    x = as_read_only(rows)
    frames_a_block = max(1, round(hop / (_BLOCKS_A_HOP * _STEP)))
    blocks = np.empty((3 * hop // (_STEP * frames_a_block), LANES), np.float32)
    found = np.empty((len(impacts.rows), N_ATTACK_FEATURES), np.float32)
    _measure(x, impacts.rows, impacts.frames * hop - hop // 2, frames_a_block, blocks, found)
    return np.log(found, out=found).T


@kernel(allocates=False, fastmath=FAST_MATH)
def _measure(
    x: Array, rows: Indices, starts: Indices, frames_a_block: int, blocks: Array, found: Array
) -> None:
    """Fills `found`. `blocks` is working space."""
    is_treble, n_blocks, zeros = load_line(_IS_TREBLE, 0), len(blocks), load(_BASIS, 0) * 0
    zero = is_treble * 0
    for index in range(len(starts)):
        samples, at = x[rows[index]], starts[index]
        highest = total = roots = zero
        begun = half_done = zeros
        for block in range(n_blocks):
            own = zero + _FLOOR
            # Each step's samples begin one frame, continue another and end a third. The first two steps end none.
            for frame in range(0 if block else -2, frames_a_block):
                first = second = third = zeros
                for t in range(_STEP):
                    sample = samples[np.uintp(at + t)]
                    first = first + load(_BASIS, t) * sample
                    second = second + load(_BASIS, t + _STEP) * sample
                    third = third + load(_BASIS, t + 2 * _STEP) * sample
                begun, half_done, done = first, begun + second, half_done + third
                own, at = own + real_parts(power(done)) if frame >= 0 else own, at + _STEP
            store(blocks, block, own)
            highest, total, roots = maximum(highest, own), total + own, roots + square_root(square_root(own))
        # The floor is the mean of the fourth roots, which a click hardly raises.
        gain = (zero + n_blocks) / roots
        gain = (gain * gain) * (gain * gain)
        sharpest, most_treble = 0, np.float32(0)
        for block in range(n_blocks):
            treble = sum_of_parts(load_line(blocks, block) * gain * is_treble)
            if treble > most_treble:
                sharpest, most_treble = block, treble
        store(found, 3 * index, highest * gain + 1)
        store(found, 3 * index + 1, total * gain * np.float32(1 / n_blocks) + 1)
        store(found, 3 * index + 2, load_line(blocks, sharpest) * gain + 1)
