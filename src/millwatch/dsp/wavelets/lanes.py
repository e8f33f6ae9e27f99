"""A Numba type for eight complex numbers that move as one, in whatever vector registers the CPU has.

LLVM will not vectorise a butterfly by itself, since it cannot tell that the legs do not overlap. It does
lower an explicit vector to AVX-512, AVX2, SSE or NEON. The numbers are held as real and imaginary parts in
turn, and `+`, `-` and `*` act on those 16 parts, with a scalar on the right applied to all.

Nothing here checks bounds. Numba's disk cache notices edits only to a kernel's own file, so clear
`__pycache__` after editing this one or `lane_fft`.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model
from numpy.typing import DTypeLike, NDArray

from millwatch.compiled import kernel

LANES = 8
PARTS = 2 * LANES
_CACHE_LINE = 64

lane_kernel = partial(kernel, _nrt=False)
"""For kernels that allocate nothing. Counting references inside a butterfly makes it 15 times slower."""


def empty_lanes(length: int, dtype: DTypeLike) -> NDArray:
    """A flat real array for `length` vectors, aligned so that no load straddles two cache lines."""
    size = length * PARTS * np.dtype(dtype).itemsize
    raw = np.empty(size + _CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % _CACHE_LINE
    return raw[start : start + size].view(dtype)


class _Lanes(types.Type):
    def __init__(self, dtype: types.Float) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(_Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager.lookup(lanes.dtype).get_value_type(), PARTS))


def _shuffled(builder: Any, vector: Any, picks: list[int], second: Any = None) -> Any:
    mask = ir.Constant(ir.VectorType(ir.IntType(32), PARTS), picks)
    return builder.shuffle_vector(vector, vector if second is None else second, mask)


def _address(context: Any, builder: Any, signature: Any, args: Any, width: int) -> Any:
    """A pointer to item `args[1]` of the array `args[0]`, taken as a run of vectors of `width` numbers."""
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    element = context.get_data_type(signature.args[0].dtype)
    index = context.cast(builder, args[1], signature.args[1], types.intp)
    return builder.gep(builder.bitcast(data, ir.VectorType(element, width).as_pointer()), [index])


def _loader(width: int, picks: list[int]) -> Any:
    @intrinsic
    def load(_: Any, array: Any, index: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            vector = builder.load(_address(context, builder, signature, args, width), align=4)
            return _shuffled(builder, vector, picks)

        return _Lanes(array.dtype)(array, index), emit

    return load


load = _loader(PARTS, list(range(PARTS)))
"""`load(array, i)`: the i-th eight complex numbers of a contiguous real array."""
load_reals = _loader(LANES, [part // 2 for part in range(PARTS)])
"""`load_reals(array, i)`: the i-th eight real numbers, each in both parts of its lane."""
load_repeated = _loader(2, [part % 2 for part in range(PARTS)])
"""`load_repeated(array, i)`: the i-th complex number, in every lane."""


def _store(_: Any, array: Any, index: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args, PARTS), align=4)

    return types.none(array, index, _Lanes(array.dtype)), emit


store: Any = intrinsic(_store)
"""`store(array, i, value)`: the reverse of `load`."""


def _unary(instructions: Callable[[Any, Any], Any]) -> Any:
    @intrinsic
    def apply(_: Any, a: Any) -> Any:
        return a(a), lambda _context, builder, _signature, args: instructions(builder, *args)

    return apply


def _binary(instructions: Callable[[Any, Any, Any], Any]) -> Any:
    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
            left, right = args
            if not isinstance(b, _Lanes):
                first = builder.insert_element(left, right, ir.IntType(32)(0))
                right = _shuffled(builder, first, [0] * PARTS)
            return instructions(builder, left, right)

        return a(a, b if isinstance(b, _Lanes) else a.dtype), emit

    return apply


def _arithmetic(symbol: Any, instruction: str) -> None:
    apply = _binary(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"]))

    @overload(symbol)
    def implement(a, b):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202
        return (lambda a, b: apply(a, b)) if isinstance(a, _Lanes) else None


_arithmetic(operator.add, "fadd")
_arithmetic(operator.sub, "fsub")
_arithmetic(operator.mul, "fmul")

_SWAP = [part ^ 1 for part in range(PARTS)]


def _times_i(builder: Any, z: Any) -> Any:
    return builder.fmul(_shuffled(builder, z, _SWAP), z.type([-1.0, 1.0] * LANES), flags=["contract"])


def _mirror(builder: Any, z: Any) -> Any:
    return builder.fmul(_shuffled(builder, z, _SWAP[::-1]), z.type([1.0, -1.0] * LANES))


def _product(builder: Any, z: Any, w: Any) -> Any:
    """Written so that x86 fuses it into one multiply and one alternating multiply-add."""
    flags = ["contract"]
    straight = builder.fmul(z, _shuffled(builder, w, [part & ~1 for part in range(PARTS)]), flags=flags)
    imaginary = _shuffled(builder, w, [part | 1 for part in range(PARTS)])
    crossed = builder.fmul(_shuffled(builder, z, _SWAP), imaginary, flags=flags)
    less, more = builder.fsub(straight, crossed, flags=flags), builder.fadd(straight, crossed, flags=flags)
    return _shuffled(builder, less, [part + PARTS * (part % 2) for part in range(PARTS)], more)


def _power(builder: Any, z: Any) -> Any:
    squares = builder.fmul(z, z)
    return builder.fadd(squares, _shuffled(builder, squares, _SWAP))


times_i = _unary(_times_i)
mirror = _unary(_mirror)
"""The conjugates, in the reverse order."""
power = _unary(_power)
"""The squared magnitude, in both parts of each lane."""
product = _binary(_product)
"""The complex product, lane by lane."""
maximum = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
