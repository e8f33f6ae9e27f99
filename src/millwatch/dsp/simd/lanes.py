"""A Numba type for a few numbers that move as one, in whatever vector registers the CPU has.

LLVM vectorises long loops, but unrolls a loop of eight into scalar code, and cannot tell that the legs of a
butterfly do not overlap. It does lower an explicit vector to AVX-512, AVX2, SSE or NEON. The operators act
part by part, with a scalar on the right applied to all. Complex numbers are real and imaginary parts in turn.

Arrays must be C-ordered, and no index is checked.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numpy.typing import DTypeLike, NDArray

LANES = 8
"""The complex numbers that `load` takes."""
PARTS = 2 * LANES
LINE = 8
"""The numbers that `load_line` takes: at 64 bits each, a cache line."""
_LINE_BYTES = 64
_FUSED = ["contract"]

# Numba's annotations take an intrinsic's first parameter, its typing context, for one that callers pass.
_intrinsic: Callable[[Callable], Any] = extending.intrinsic


def aligned_empty(shape: tuple[int, ...], dtype: DTypeLike = np.float64) -> NDArray:
    """An array that starts on a cache line, so that no load straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.empty(size + _LINE_BYTES, np.uint8)
    return np.ndarray(shape, dtype, raw, -raw.ctypes.data % _LINE_BYTES)


class _Vector(types.Type):
    def __init__(self, dtype: types.Type, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"Vector({dtype}, {width})")


@extending.register_model(_Vector)
class _Model(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _Vector) -> None:
        part = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(part, vector.width))


def _shuffled(
    builder: Any, vector: Any, source: Callable[[int], int], width: int = 0, second: Any = None
) -> Any:
    """Part k of the result is part `source(k)` of `vector` followed by `second`."""
    picks = [source(part) for part in range(width or vector.type.count)]
    mask = ir.VectorType(ir.IntType(32), len(picks))(picks)
    return builder.shuffle_vector(vector, vector if second is None else second, mask)


def _repeated(builder: Any, number: Any, width: int) -> Any:
    single = builder.insert_element(ir.VectorType(number.type, 1)(None), number, ir.IntType(32)(0))
    return _shuffled(builder, single, lambda _: 0, width)


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    known = builder.module.globals.get(name)
    return builder.call(
        known or ir.Function(builder.module, ir.FunctionType(result, [v.type for v in values]), name), values
    )


def _address(context: Any, builder: Any, signature: Any, args: Any, width: int) -> Any:
    """A pointer to item `args[1]` of the array `args[0]`, taken as a run of vectors of `width` numbers."""
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    vector = ir.VectorType(context.get_data_type(signature.args[0].dtype), width)
    return builder.gep(builder.bitcast(data, vector.as_pointer()), [args[1]])


def _loader(n_read: int, width: int, source: Callable[[int], int]) -> Any:
    @_intrinsic
    def load(_: Any, array: Any, index: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            read = builder.load(_address(context, builder, signature, args, n_read), align=4)
            return _shuffled(builder, read, source, width)

        return _Vector(array.dtype, width)(array, types.intp), emit

    return load


load = _loader(PARTS, PARTS, lambda part: part)
"""`load(array, i)`: the i-th eight complex numbers of a real array."""
load_reals = _loader(LANES, PARTS, lambda part: part // 2)
"""`load_reals(array, i)`: the i-th eight real numbers, each in both parts of its lane."""
load_repeated = _loader(2, PARTS, lambda part: part % 2)
"""`load_repeated(array, i)`: the i-th complex number, in every lane."""
load_line = _loader(LINE, LINE, lambda part: part)
"""`load_line(array, i)`: the i-th eight numbers, which may stand for four complex ones."""


@_intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """The reverse of `load` and of `load_line`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args, vector.width), align=4)

    return types.none(array, types.intp, _Vector(array.dtype, vector.width)), emit


def transposed(builder: Any, rows: list[Any]) -> list[Any]:
    """Emit the shuffles that turn eight vectors of eight numbers into the columns of that square."""

    def zipped(a: Any, b: Any, span: int, half: bool) -> Any:
        return _shuffled(builder, a, lambda k: k + (LINE - span if k & span else 0) + half * span, second=b)

    for span in 1, 2, 4:
        rows = [zipped(rows[k & ~span], rows[k | span], span, bool(k & span)) for k in range(LINE)]
    return rows


@_intrinsic
def store_transposed(_: Any, target: Any, at: Any, stride: Any, source: Any, first: Any) -> Any:
    """Take eight lines of `source` from `first` on, and write lane k of them at `target.flat[at + k * stride]`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        _, at, stride, _, first = args
        into, out_of = (context.make_array(signature.args[i])(context, builder, args[i]).data for i in (0, 3))
        line = ir.VectorType(context.get_data_type(source.dtype), LINE).as_pointer()
        lines = builder.gep(builder.bitcast(out_of, line), [first])
        rows = [builder.load(builder.gep(lines, [at.type(k)]), align=4) for k in range(LINE)]
        for k, column in enumerate(transposed(builder, rows)):
            place = builder.gep(into, [builder.add(at, builder.mul(stride, at.type(k)))])
            builder.store(column, builder.bitcast(place, line), align=4)

    return types.none(target, types.intp, types.intp, source, types.intp), emit


@_intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to fetch the number at a flat index into the cache. Any index is safe."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = builder.bitcast(_address(context, builder, signature, args, 1), ir.IntType(8).as_pointer())
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, *map(ir.IntType(32), (0, 3, 1)))

    return types.none(array, types.intp), emit


@_intrinsic
def line_of(_: Any, number: Any) -> Any:
    """One number, eight times."""
    dtype = types.unliteral(number)
    return _Vector(dtype, LINE)(dtype), lambda _context, builder, _signature, args: _repeated(
        builder, args[0], LINE
    )


def _unary(instructions: Callable[[Any, Any], Any]) -> Any:
    return _intrinsic(
        lambda _, a: (a(a), lambda _context, builder, _signature, args: instructions(builder, *args))
    )


def _on_two(instructions: Callable[[Any, Any, Any], Any]) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        (a, b), (left, right) = signature.args, args
        if a != b:
            right = _repeated(builder, context.cast(builder, right, b, a.dtype), a.width)
        return instructions(builder, left, right)

    return emit


def _binary(instructions: Callable[[Any, Any, Any], Any]) -> Any:
    return _intrinsic(lambda _, a, b: (a(a, b), _on_two(instructions)))


def _operator(symbol: Any, on_integers: str, on_floats: str = "") -> None:
    """Typed and lowered in place, where an overload would compile a function for each pair of types."""

    def instructions(builder: Any, a: Any, b: Any) -> Any:
        if isinstance(a.type.element, ir.IntType):
            return getattr(builder, on_integers)(a, b)
        return getattr(builder, on_floats)(a, b, flags=_FUSED)

    extending.type_callable(symbol)(lambda _: lambda a, b: a if isinstance(a, _Vector) else None)
    extending.lower_builtin(symbol, _Vector, types.Any)(_on_two(instructions))


_operator(operator.add, "add", "fadd")
_operator(operator.sub, "sub", "fsub")
_operator(operator.mul, "mul", "fmul")
_operator(operator.truediv, "sdiv", "fdiv")
_operator(operator.and_, "and_")
_operator(operator.xor, "xor")


def _swapped(builder: Any, z: Any) -> Any:
    return _shuffled(builder, z, lambda part: part ^ 1)


@_unary
def times_i(builder: Any, z: Any) -> Any:
    return builder.fmul(_swapped(builder, z), z.type([-1.0, 1.0] * (z.type.count // 2)), flags=_FUSED)


@_unary
def mirror(builder: Any, z: Any) -> Any:
    """The conjugates, in the reverse order."""
    backwards = _shuffled(builder, z, lambda part: (z.type.count - 1 - part) ^ 1)
    return builder.fmul(backwards, z.type([1.0, -1.0] * (z.type.count // 2)))


@_unary
def power(builder: Any, z: Any) -> Any:
    """The squared magnitude, in both parts of each lane."""
    squares = builder.fmul(z, z)
    return builder.fadd(squares, _swapped(builder, squares))


@_intrinsic
def real_parts(_: Any, z: Any) -> Any:
    """The first part of each lane, which makes a line."""
    line = _Vector(z.dtype, z.width // 2)
    return line(z), lambda _context, builder, _signature, args: _shuffled(
        builder, args[0], lambda k: 2 * k, line.width
    )


@_binary
def product(builder: Any, z: Any, w: Any) -> Any:
    """The complex product, written so that x86 fuses it into one multiply and one alternating multiply-add."""
    straight = builder.fmul(z, _shuffled(builder, w, lambda part: part & ~1), flags=_FUSED)
    crossed = builder.fmul(_swapped(builder, z), _shuffled(builder, w, lambda part: part | 1), flags=_FUSED)
    less, more = builder.fsub(straight, crossed, flags=_FUSED), builder.fadd(straight, crossed, flags=_FUSED)
    return _shuffled(builder, less, lambda part: part + z.type.count * (part % 2), second=more)


@_binary
def maximum(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


@_binary
def minimum(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


@_binary
def is_below(builder: Any, a: Any, b: Any) -> Any:
    """1 in each part where `a` is less than `b`, and 0 elsewhere."""
    return builder.select(builder.fcmp_ordered("<", a, b), a.type([1.0] * a.type.count), a.type(None))


@_unary
def square_root(builder: Any, a: Any) -> Any:
    return _call(builder, f"llvm.sqrt.v{a.type.count}{a.type.element.intrinsic_name}", a.type, a)


def _reduction(instructions: Callable[[Any, Any, Any], Any]) -> Any:
    """Joins the two halves of a vector again and again, until one number is left."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        (a,) = args
        while (half := a.type.count // 2) > 0:
            upper = _shuffled(builder, a, half.__add__, half)
            a = instructions(builder, _shuffled(builder, a, lambda part: part, half), upper)
        return builder.extract_element(a, ir.IntType(32)(0))

    return _intrinsic(lambda _, a: (a.dtype(a), emit))


sum_of_parts = _reduction(lambda builder, a, b: builder.fadd(a, b))
product_of_parts = _reduction(lambda builder, a, b: builder.fmul(a, b))
highest_part = _reduction(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))


@_unary
def bit_count(builder: Any, bits: Any) -> Any:
    """The set bits of an int64, or of each in a line."""
    name = f"llvm.ctpop.v{LINE}i64" if isinstance(bits.type, ir.VectorType) else "llvm.ctpop.i64"
    return _call(builder, name, bits.type, bits)
