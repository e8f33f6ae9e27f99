"""The checks that every public function in `dsp` makes of its input."""

import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from millwatch.errors import MillwatchError

# An array with more rows than this, and no more columns, is taken to have time down its rows by mistake.
_TRANSPOSED = 32


def as_signal(x: ArrayLike, *, name: str = "x", min_times: int = 2, keep_float32: bool = False) -> NDArray:
    """Check `x`, and return it as a C-ordered float64 array. It may be the caller's own array, so never write to it."""
    array = as_array(x, name)
    if array.ndim > 1 and array.shape[-1] <= _TRANSPOSED < array.shape[-2]:
        remedy = f"its transpose, {name}.T" if array.ndim == 2 else f"np.swapaxes({name}, -1, -2)"
        raise MillwatchError(
            f"{name} has the shape {array.shape}, but time must be the last axis. Pass {remedy}."
        )
    if array.shape[-1] < min_times:
        raise MillwatchError(f"{name} has {array.shape[-1]} samples, but it needs at least {min_times}.")
    dtype = np.float32 if keep_float32 and array.dtype == np.float32 else np.float64
    array = np.ascontiguousarray(array, dtype=dtype)
    if not np.isfinite(array).all():
        raise MillwatchError(f"{name} holds NaN or infinity. Cut those samples out first.")
    return array


def as_array(x: ArrayLike, name: str = "x") -> NDArray:
    """Check that `x` is an array of real numbers with at least one axis, and return it."""
    unmasked(x, name)
    try:
        array = np.asarray(x)
    except ValueError as error:
        raise MillwatchError(
            f"The rows of {name} differ in length. Cut them to one length, or pass them one at a time."
        ) from error
    if array.dtype.kind in "biuf" and array.ndim:
        return array
    if array.dtype == object and array.size:
        for part in ("samples", "modes"):
            if hasattr(first := array.flat[0], part):
                raise MillwatchError(
                    f"{name} must be an array of real numbers, not a {type(first).__name__}. Pass its .{part}."
                )
    raise MillwatchError(
        f"{name} must be an array of real numbers, not {array.dtype} of shape {array.shape}."
    )


def unmasked(x: Any, name: str) -> Any:
    """Return `x`, or refuse it if it has masked values, which NumPy would silently treat as samples."""
    is_rows = isinstance(x, list | tuple) and x and isinstance(x[0], np.ndarray)
    for part in x if is_rows else (x,):
        if isinstance(part, np.ma.MaskedArray) and np.ma.is_masked(part):
            raise MillwatchError(
                f"{name} has masked values, which cannot be skipped. Cut them out, or fill them with .filled(value)."
            )
    return x


def unit_scale(x: NDArray[np.float64]) -> float:
    """Return the power of two that brings the peak of `x` near 1, so that no square overflows or underflows."""
    return math.ldexp(1.0, min(-math.frexp(max(-x.min(), x.max()))[1], 1023))


# These two functions test for the built-in types first, since isinstance is slow with an abstract class.
def positive(name: str, value: float) -> float:
    """Return `value` as a float, or refuse it unless it is finite and above zero."""
    if not (isinstance(value, (float, int, Real)) and math.isfinite(value) and value > 0):
        raise MillwatchError(f"{name} must be a number above 0, not {value!r}.")
    return float(value)


def count(name: str, value: int, minimum: int = 1) -> int:
    """Return `value` as an int, or refuse it unless it is a whole number of at least `minimum`."""
    if not (isinstance(value, (int, Integral)) and value >= minimum):
        raise MillwatchError(f"{name} must be a whole number of at least {minimum}, not {value!r}.")
    return int(value)


def one_of(name: str, value: object, choices: Sequence[str]) -> None:
    """Refuse a `value` that is none of the words in `choices`."""
    if not (isinstance(value, str) and value in choices):
        listed = f"{', '.join(map(repr, choices[:-1]))} or {choices[-1]!r}"
        raise MillwatchError(f"{name} must be {listed}, not {value!r}.")
