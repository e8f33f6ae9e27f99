"""The checks that every public function in `dsp` makes of its input."""

import math
from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike, NDArray

from millwatch.errors import MillwatchError

# More signals than this, each shorter than this, is a table with time down its rows.
_TRANSPOSED = 32


def as_signal(x: ArrayLike, *, name: str = "x", min_times: int = 2, keep_float32: bool = False) -> NDArray:
    """`x` as a finite, C-ordered float64 array with time last. It may be the caller's own: never write to it."""
    array = np.asarray(x)
    if array.dtype.kind not in "biuf" or array.ndim == 0:
        raise MillwatchError(
            f"{name} must be an array of real numbers, not {array.dtype} of shape {array.shape}."
        )
    if array.ndim > 1 and array.shape[-1] <= _TRANSPOSED < array.shape[-2]:
        raise MillwatchError(
            f"{name} has the shape {array.shape}, but time must be the last axis. Pass its transpose, {name}.T."
        )
    if array.shape[-1] < min_times:
        raise MillwatchError(f"{name} has {array.shape[-1]} samples, but this needs at least {min_times}.")
    dtype = np.float32 if keep_float32 and array.dtype == np.float32 else np.float64
    array = np.ascontiguousarray(array, dtype=dtype)
    if not np.isfinite(array).all():
        raise MillwatchError(f"{name} holds NaN or infinity. Cut those samples out first.")
    return array


def unit_scale(x: NDArray[np.float64]) -> float:
    """The power of two that brings the peak of `x` near 1: exact, and no square then overflows or vanishes."""
    return math.ldexp(1.0, min(-math.frexp(max(-x.min(), x.max()))[1], 1023))


# The plain types come first in these two, since a test against an abstract one is slow.
def positive(name: str, value: float) -> float:
    """`value` as a finite number above zero."""
    if not (isinstance(value, (float, int, Real)) and math.isfinite(value) and value > 0):
        raise MillwatchError(f"{name} must be a number above 0, not {value!r}.")
    return float(value)


def count(name: str, value: int, minimum: int = 1) -> int:
    """`value` as a whole number of at least `minimum`."""
    if not (isinstance(value, (int, Integral)) and value >= minimum):
        raise MillwatchError(f"{name} must be a whole number of at least {minimum}, not {value!r}.")
    return int(value)
