"""Eight inverse FFTs at once, in place, for lengths whose prime factors are 2, 3 and 5.

SciPy's FFT uses 128-bit registers and copies its input and output. Here the caller adds the few bins under a
filter straight into the buffer, and reads the result while it is still in the cache. It is the output that is
scrambled: loads at power-of-two strides cost far less than stores do.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from millwatch.compiled import kernel
from millwatch.dsp.simd.lanes import load, load_repeated, product, store, times_i

# The late stages run on blocks of at most this many vectors, which fit the first-level cache.
_BLOCK = 320

_SIN_3 = math.sin(2 * math.pi / 3)
_COS_5, _SIN_5 = math.cos(2 * math.pi / 5), math.sin(2 * math.pi / 5)
_COS_25, _SIN_25 = math.cos(4 * math.pi / 5), math.sin(4 * math.pi / 5)


@kernel(allocates=False)
def _radix(size: int) -> int:
    """Into how many parts a transform of `size` points is split. Powers of 4 come last."""
    return (
        4 if size & (size - 1) == 0 and size % 3 == 1 else 5 if size % 5 == 0 else 3 if size % 3 == 0 else 2
    )


def fft_tables(length: int) -> tuple[NDArray[np.uint32], NDArray[np.complex128]]:
    """The slot in which each point of the output lands, and the twiddle factors, `length` of each.

    The stage that makes `radix` transforms of `span` points has span·(radix − 1) factors, so they start at
    `span`.
    """
    slots, twiddles, size = np.zeros(1, int), [], length
    while size > 1:
        radix = _radix(size)
        span = size // radix
        twiddles.append(np.exp(2j * np.pi / size * np.outer(np.arange(span), np.arange(1, radix))).ravel())
        slots = np.add.outer(span * np.arange(radix), slots).ravel()
        size = span
    return slots.astype(np.uint32), np.concatenate([[1], *twiddles[::-1]], dtype=complex)


@kernel(allocates=False)
def inverse_fft(z: NDArray, length: int, twiddles: NDArray) -> None:
    """Turn the bins a[k] in `z` into Σ a[k]·exp(2πi·km/length), each m in its slot, in every lane."""
    block = length
    while block > _BLOCK:
        block //= _radix(block)
    for start in range(0, length, block):
        # Depth first: an early stage runs only when the first of its blocks is due.
        size = length
        while size > 1:
            radix = _radix(size)
            if size <= block or start % size == 0:
                _split(z, start, start + max(size, block), size // radix, radix, twiddles)
            size //= radix


@kernel(allocates=False, forceinline=True)
def _turned(value: Any, twiddles: NDArray, index: int, span: int) -> Any:
    """One output of a butterfly, times its twiddle factor. In the last stage those are all 1."""
    return product(value, load_repeated(twiddles, index)) if span > 1 else value


@kernel(allocates=False)
def _split(z: NDArray, start: int, stop: int, span: int, radix: int, twiddles: NDArray) -> None:
    """One stage: each transform between `start` and `stop` becomes `radix` transforms of `span` points."""
    for first in range(start, stop, span * radix):
        for j in range(span):
            i, w = first + j, span + j * (radix - 1)
            a, b = load(z, i), load(z, i + span)
            if radix == 4:
                c, d = load(z, i + 2 * span), load(z, i + 3 * span)
                even, odd = a - c, times_i(b - d)
                store(z, i, (a + c) + (b + d))
                store(z, i + span, _turned(even + odd, twiddles, w, span))
                store(z, i + 2 * span, _turned((a + c) - (b + d), twiddles, w + 1, span))
                store(z, i + 3 * span, _turned(even - odd, twiddles, w + 2, span))
            elif radix == 2:
                store(z, i, a + b)
                store(z, i + span, _turned(a - b, twiddles, w, span))
            elif radix == 3:
                c = load(z, i + 2 * span)
                even, odd = a - (b + c) * 0.5, times_i(b - c) * _SIN_3
                store(z, i, a + (b + c))
                store(z, i + span, _turned(even + odd, twiddles, w, span))
                store(z, i + 2 * span, _turned(even - odd, twiddles, w + 1, span))
            else:
                c, d, e = load(z, i + 2 * span), load(z, i + 3 * span), load(z, i + 4 * span)
                outer, inner, outer_odd, inner_odd = b + e, c + d, times_i(b - e), times_i(c - d)
                store(z, i, a + outer + inner)
                even, odd = a + outer * _COS_5 + inner * _COS_25, outer_odd * _SIN_5 + inner_odd * _SIN_25
                store(z, i + span, _turned(even + odd, twiddles, w, span))
                store(z, i + 4 * span, _turned(even - odd, twiddles, w + 3, span))
                even, odd = a + outer * _COS_25 + inner * _COS_5, outer_odd * _SIN_25 - inner_odd * _SIN_5
                store(z, i + 2 * span, _turned(even + odd, twiddles, w + 1, span))
                store(z, i + 3 * span, _turned(even - odd, twiddles, w + 2, span))
