"""The spectra of eight tapered frames at once, one to a lane, which stay in the cache for the caller to use."""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import extending, types
from numpy.typing import NDArray

from millwatch.compiled import kernel
from millwatch.dsp.simd.lane_fft import fft_tables, inverse_fft
from millwatch.dsp.simd.lanes import LANES, PARTS, load, load_repeated, product, store, transposed

Array = NDArray[np.float32]

_CONJUGATE = np.array([1, -1], np.float32)


class Fourier(NamedTuple):
    """The tables of `inverse_fft`, in 32 bits."""

    slots: NDArray[np.uint32]
    twiddles: Array

    @classmethod
    def of(cls, length: int) -> "Fourier":
        slots, twiddles = fft_tables(length)
        return cls(slots, twiddles.astype(np.complex64).view(np.float32))


class Taper(NamedTuple):
    """A frame goes through a complex FFT of half its length, with the odd samples as the imaginary parts."""

    halves: Array
    pairs: NDArray[np.uint32]
    """The slots of the bins k and n - k in turn. They are in the order of memory, which suits the cache."""
    turns: Array
    """For each of those pairs, the factor that joins the spectrum of the odd samples to that of the even ones."""
    slots: NDArray[np.uint32]
    twiddles: Array

    @classmethod
    def of(cls, weights: NDArray[np.float64]) -> "Taper":
        """The length must be a multiple of 16."""
        n = len(weights) // 2
        fourier = Fourier.of(n)
        bins = 1 + np.argsort(fourier.slots[1 : n // 2 + 1])
        turns = -1j * np.exp(1j * np.pi * bins / n)
        return cls(
            (weights / 2).astype(np.float32),
            fourier.slots[np.column_stack([bins, n - bins])].ravel(),
            turns.astype(np.complex64).view(np.float32),
            *fourier,
        )


def _transpose(_: Any, source: Any, starts: Any, row: Any, shift: Any, target: Any, at: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        def address(argument: int, index: Any, kind: Any) -> Any:
            data = context.make_array(signature.args[argument])(context, builder, args[argument]).data
            return builder.bitcast(builder.gep(data, [index]), kind.as_pointer())

        _, _, row, shift, _, at = args
        pairs, whole, rows = ir.VectorType(ir.DoubleType(), LANES), row.type, []
        for lane in range(LANES):
            start = builder.load(address(1, builder.add(row, whole(lane)), whole))
            rows.append(builder.load(address(0, builder.add(start, shift), pairs), align=4))
        for lane, column in enumerate(transposed(builder, rows)):
            index = builder.add(at, whole(lane))
            builder.store(column, address(4, builder.mul(index, whole(PARTS)), pairs), align=4)

    return types.none(source, starts, types.intp, types.intp, target, types.intp), emit


transpose: Any = extending.intrinsic(_transpose)
"""`transpose(source, starts, row, shift, target, at)` turns a square of 8 × 8 pairs of float32.

Its rows begin `shift` numbers after `starts[row : row + 8]`, and its columns become the vectors of `target`
from `at` on. No index is checked.
"""


@kernel(allocates=False)
def frame_spectra(
    x: Array, starts: NDArray[np.intp], first: int, gains: Array, taper: Taper, z: Array
) -> None:
    """Transform the frames of `x` at `starts[first : first + 8]`, tapered, and times the vector `gains`.

    The conjugate of bin k is left in the vector `taper.slots[k]` of `z`, for 0 < k < half the frame's length.
    """
    halves, pairs, turns, slots, twiddles = taper
    n, gain, conjugate = len(slots), load(gains, 0), load_repeated(_CONJUGATE, 0)
    for at in range(0, n, LANES):
        transpose(x, starts, first, 2 * at, z, at)
        for t in range(LANES):
            store(z, at + t, load(z, at + t) * gain * load_repeated(halves, at + t))
    inverse_fft(z, n, twiddles)
    # The spectra of the even and the odd samples are told apart by their symmetry, and joined.
    for k in range(n // 2):
        low, high = pairs[2 * k], pairs[2 * k + 1]
        a, b = load(z, low), load(z, high) * conjugate
        even, odd = a + b, product(a - b, load_repeated(turns, k))
        store(z, low, even + odd)
        store(z, high, (even - odd) * conjugate)
