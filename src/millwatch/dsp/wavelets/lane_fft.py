"""Eight inverse FFTs at once, in place, for lengths whose prime factors are 2, 3 and 5.

SciPy's FFT uses 128-bit registers and copies its input and output. Here the caller adds the few bins under a
filter straight into their slots, and reads the result while it is still in the cache.
"""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from millwatch.compiled import kernel
from millwatch.dsp.wavelets.lanes import load, load_repeated, product, store, times_i

# The early stages run on blocks of at most this many vectors, which fit the first-level cache.
_BLOCK = 320

_SIN_3 = math.sin(2 * math.pi / 3)
_COS_5, _SIN_5 = math.cos(2 * math.pi / 5), math.sin(2 * math.pi / 5)
_COS_25, _SIN_25 = math.cos(4 * math.pi / 5), math.sin(4 * math.pi / 5)


@kernel()
def _radix(rest: int) -> int:
    """The radix of the next stage, when the stages still to come multiply to `rest`."""
    return 4 if rest % 4 == 0 else 2 if rest % 2 == 0 else 3 if rest % 3 == 0 else 5


@lru_cache(maxsize=64)
def fft_tables(length: int) -> tuple[NDArray[np.int32], NDArray[np.complex128]]:
    """The slot of each bin, and the twiddle factors, `length` of each.

    The stage that joins `radix` transforms of `span` points has span·(radix − 1) factors, so they start at
    `span`.
    """
    slots, twiddles, span = np.zeros(1, np.int32), [np.ones(1)], 1
    while span < length:
        radix = _radix(length // span)
        turns = np.outer(np.arange(span), np.arange(1, radix)) / (span * radix)
        twiddles.append(np.exp(2j * np.pi * turns).ravel())
        slots = np.add.outer(slots, span * np.arange(radix, dtype=np.int32)).ravel()
        span *= radix
    return slots, np.concatenate(twiddles)


@kernel()
def inverse_fft(z: NDArray, length: int, twiddles: NDArray) -> None:
    """Turn bins a[k], each in its slot of `z`, into z[m] = Σ a[k]·exp(2πi·km/length), in every lane."""
    block = 1
    while block < length and block * _radix(length // block) <= _BLOCK:
        block *= _radix(length // block)
    for stop in range(block, length + 1, block):
        # Depth first: each later stage runs as soon as the blocks that it joins are done.
        span = 1
        while span < length:
            radix = _radix(length // span)
            size = max(block, span * radix)
            if stop % size:
                break
            for start in range(stop - size, stop, span * radix):
                _join(z, start, span, radix, twiddles)
            span *= radix


@kernel(forceinline=True)
def _join(z: NDArray, start: int, span: int, radix: int, twiddles: NDArray) -> None:
    """Join `radix` neighbouring transforms of `span` points into one."""
    w = span
    for i in range(start, start + span):
        a = load(z, i)
        b = product(load(z, i + span), load_repeated(twiddles, w))
        if radix == 2:
            first, second = a + b, a - b
        else:
            c = product(load(z, i + 2 * span), load_repeated(twiddles, w + 1))
            if radix == 3:
                even, odd = a - (b + c) * 0.5, times_i(b - c) * _SIN_3
                first, second, third = a + (b + c), even + odd, even - odd
            else:
                d = product(load(z, i + 3 * span), load_repeated(twiddles, w + 2))
                if radix == 4:
                    even, odd = a - c, times_i(b - d)
                    first, second, third, fourth = (
                        (a + c) + (b + d),
                        even + odd,
                        (a + c) - (b + d),
                        even - odd,
                    )
                else:
                    e = product(load(z, i + 4 * span), load_repeated(twiddles, w + 3))
                    outer, inner, turn_outer, turn_inner = b + e, c + d, times_i(b - e), times_i(c - d)
                    even, odd = (
                        a + outer * _COS_25 + inner * _COS_5,
                        turn_outer * _SIN_25 - turn_inner * _SIN_5,
                    )
                    third, fourth = even + odd, even - odd
                    even, odd = (
                        a + outer * _COS_5 + inner * _COS_25,
                        turn_outer * _SIN_5 + turn_inner * _SIN_25,
                    )
                    first, second = a + outer + inner, even + odd
                    store(z, i + 4 * span, even - odd)
                store(z, i + 3 * span, fourth)
            store(z, i + 2 * span, third)
        store(z, i + span, second)
        store(z, i, first)
        w += radix - 1
