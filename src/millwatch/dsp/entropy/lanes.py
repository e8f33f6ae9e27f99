"""Eight 64-bit numbers as one value inside a kernel: a cache line, and one to four vector registers.

Numba vectorises long loops, but unrolls a loop of eight into scalar code. LLVM lowers these operations to
whatever the processor has. Arrays must be C-ordered, and no index is checked.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model
from numpy.typing import NDArray

from millwatch.compiled import kernel

WIDTH = 8

# Numba's annotations take an intrinsic's first parameter, its typing context, for one that callers pass.
intrinsic: Callable[[Callable], Any] = extending.intrinsic


class Lanes(types.Type):
    def __init__(self, dtype: types.Type) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager.lookup(lanes.dtype).get_value_type(), WIDTH))


def _address(context: Any, builder: Any, array_type: Any, array: Any, row: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.gep(
        builder.bitcast(data, context.get_value_type(Lanes(array_type.dtype)).as_pointer()), [row]
    )


def _shuffle(builder: Any, value: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(value, value, ir.Constant(ir.VectorType(ir.IntType(32), WIDTH), order))


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    function_type = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, function_type, name), values)


@intrinsic
def load(_: Any, array: Any, row: Any) -> Any:
    """One row of an array of the shape (rows, 8)."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, *values), align=8)

    return Lanes(array.dtype)(array, types.int64), emit


@intrinsic
def store(_: Any, array: Any, row: Any, lanes: Any) -> Any:
    """Overwrite one row of an array of the shape (rows, 8)."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, *values[:2]), align=8)

    return types.void(array, types.int64, lanes), emit


@intrinsic
def repeat(_: Any, number: Any) -> Any:
    """One number in every lane."""
    dtype = types.unliteral(number)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        empty = ir.Constant(context.get_value_type(signature.return_type), None)
        return _shuffle(builder, builder.insert_element(empty, values[0], ir.IntType(32)(0)), [0] * WIDTH)

    return Lanes(dtype)(dtype), emit


@intrinsic
def complex_product(_: Any, left: Any, right: Any) -> Any:
    """The products of four complex numbers, each held as a real and an imaginary lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        x, y = values
        real = _shuffle(builder, y, [lane & ~1 for lane in range(WIDTH)])
        imaginary = _shuffle(builder, y, [lane | 1 for lane in range(WIDTH)])
        turned = builder.fmul(_shuffle(builder, x, [lane ^ 1 for lane in range(WIDTH)]), imaginary)
        turned = builder.fmul(turned, ir.Constant(x.type, [-1.0, 1.0] * (WIDTH // 2)))
        return _call(builder, "llvm.fmuladd.v8f64", x.type, x, real, turned)

    return left(left, right), emit


@intrinsic
def bit_count(_: Any, bits: Any) -> Any:
    """The set bits of an int64, or of each lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        name = "llvm.ctpop.v8i64" if isinstance(bits, Lanes) else "llvm.ctpop.i64"
        return _call(builder, name, values[0].type, values[0])

    return bits(bits), emit


def _define(operation: Callable, on_integers: str, on_floats: str = "") -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            if isinstance(left.dtype, types.Float):
                return getattr(builder, on_floats)(*values, flags=["contract"])
            return getattr(builder, on_integers)(*values)

        return left(left, right), emit

    @overload(operation)
    def choose(left, right):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202
        return (lambda left, right: apply(left, right)) if isinstance(left, Lanes) and left == right else None


_define(operator.add, "add", "fadd")
_define(operator.mul, "mul", "fmul")
_define(operator.and_, "and_")
_define(operator.xor, "xor")


@kernel()
def aligned_zeros(n_rows: int) -> NDArray:
    """Zeros of the shape (n_rows, 8) in which no row straddles two cache lines."""
    buffer = np.zeros((n_rows + 1) * WIDTH)
    skip = -(np.int64(buffer.ctypes.data) // 8) % WIDTH
    return buffer[skip : skip + n_rows * WIDTH].reshape(n_rows, WIDTH)
