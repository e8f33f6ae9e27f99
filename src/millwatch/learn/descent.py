"""A `Perceptron`'s answers, and the steps of Adam that train it. They are compiled, so threads can run them at once.

The products are written out here: at these sizes, calls to BLAS take a quarter longer, and compile more slowly.
"""

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import NDArray

from millwatch.compiled import FAST_MATH, kernel
from millwatch.dsp.simd.lanes import (
    PARTS,
    aligned_empty,
    is_below,
    load,
    maximum,
    prefetch,
    square_root,
    store,
)

Array = NDArray[np.float32]

BLOCK = 6
"""The rows that are multiplied at once. Their sums fit the registers of any processor with AVX2."""
_WARM_UP_STEPS = 20
_WEIGHT_DECAY = 0.01
# The units that fill up a layer's last vector have this bias, so they never fire and never learn.
_NEVER = -1e6


class Forward:
    """Gives the layers' output for each row. It reads only the last columns, if there are more than it has inputs."""

    def __init__(self, layers: Sequence[Array]) -> None:
        self._sizes = np.array([len(layers[0]) - 1, *(layer.shape[-1] for layer in layers)])
        if [layer.shape for layer in layers] != [(n + 1, m) for n, m in pairwise(self._sizes)]:
            raise ValueError("the layers of a network do not fit each other")
        self._weights = _filled(0, sum(map(len, layers)), _whole(self._sizes[1:].max()))
        for layer, stop in zip(layers, accumulate(map(len, layers)), strict=True):
            self._weights[stop - len(layer) : stop, : layer.shape[1]] = layer

    def __call__(self, rows: Array) -> Array:
        if rows.shape[1] < self._sizes[0]:  # The kernel checks no index.
            raise ValueError(f"a network of {self._sizes[0]} inputs cannot read {rows.shape[1]}")
        x = np.ascontiguousarray(
            rows if len(rows) >= BLOCK else np.resize(rows, (BLOCK, rows.shape[1])), "f4"
        )
        odds, units = np.empty(len(x), np.float32), np.empty((2, BLOCK, self._weights.shape[1]), np.float32)
        _forward(x, self._weights, self._sizes, units, odds)
        return odds[: len(rows)]


@kernel(allocates=False)
def _forward(x: Array, weights: Array, sizes: NDArray[np.int64], units: Array, odds: Array) -> None:
    """`weights` has the layers one under another, and they write to the two halves of `units` in turn."""
    n_vectors = weights.shape[1] // PARTS
    for start in range(0, len(x), BLOCK):
        top = start if start + BLOCK < len(x) else len(x) - BLOCK
        inputs, first = x[top:, x.shape[1] - sizes[0] :], 0
        for index in range(len(sizes) - 1):
            outputs, width = units[index % 2], sizes[index + 1] + PARTS - 1
            _multiply(inputs, weights[first:], outputs, 0, sizes[index], width)
            inputs, first = outputs[:, 0:], first + sizes[index] + 1
            for column in range(width // PARTS):
                biases = load(weights, (first - 1) * n_vectors + column)
                for at in range(column, BLOCK * n_vectors, n_vectors):
                    z = load(outputs, at) + biases
                    store(outputs, at, maximum(z * 0, z) if index + 2 < len(sizes) else z)
        for row in range(BLOCK):
            odds[top + row] = inputs[row, 0]


def descend(
    layers: Sequence[Array],
    examples: tuple[Array, Array],
    draws: NDArray[np.int64],
    offsets: Array,
    firsts: NDArray[np.int64],
    rate: float,
    negative_weight: float,
) -> tuple[Array, ...]:
    """The layers after a step for each batch of `draws`.

    `examples` are the positives and the negatives, and `draws[step, kind]` picks a multiple of `BLOCK` rows of each.
    The rows of `offsets` from `firsts[step]` on are added to them.
    """
    n_inputs, n_rows = len(layers[0]) - 1, 2 * draws.shape[2]
    if any(x.shape[1:] != (n_inputs,) for x in examples):  # The kernel checks no index.
        raise ValueError(f"The examples must have {n_inputs} columns")
    widths = np.array([n_inputs, *(_whole(layer.shape[1]) for layer in layers)])
    n_units, n_columns = widths[1:].max(), _whole(widths.max() + BLOCK)
    state = _filled(0, 5, len(layers), n_columns, n_units)
    for padded, layer, width in zip(state[0], layers, widths, strict=False):
        padded[width] = _NEVER
        padded[_rows(layer, width), : layer.shape[1]] = layer
    steps = np.arange(1, len(draws) + 1)
    rates = rate * np.minimum(steps / _WARM_UP_STEPS, 1) * (1.02 - steps / len(steps))
    _steps(
        tuple(np.require(x, np.float32, ["C", "W"]) for x in examples),
        np.array([-1, negative_weight], np.float32) / n_rows,
        draws,
        offsets,
        firsts,
        np.array([1 - rates * _WEIGHT_DECAY, rates * np.sqrt(1 - 0.99**steps)], np.float32),
        widths,
        state,
        _filled(1, len(layers), n_rows, n_columns),
        _filled(0, len(layers), n_rows, n_units),
    )
    return tuple(
        padded[_rows(layer, width), : layer.shape[1]]
        for padded, layer, width in zip(state[0], layers, widths, strict=False)
    )


def _whole(size: int) -> int:
    return -(-size // PARTS) * PARTS


def _rows(layer: Array, width: int) -> list[int]:
    """Where a layer's weights, and then its biases, lie once its inputs have been padded to `width`."""
    return [*range(len(layer) - 1), width]


def _filled(value: float, *shape: int) -> Array:
    array = aligned_empty(shape, np.float32)
    array.fill(value)
    return array


@kernel(allocates=False, fastmath=FAST_MATH)
def _steps(
    examples: tuple[Array, ...],
    costs: Array,
    draws: NDArray[np.int64],
    offsets: Array,
    firsts: NDArray[np.int64],
    schedule: Array,
    widths: NDArray[np.int64],
    state: Array,
    inputs: Array,
    outputs: Array,
) -> None:
    """`inputs` has ones after each layer's inputs, for the biases. Each output is overwritten by its error.

    `schedule` has each step's decay of the weights, and its size. A few rows at a time go forward and back, while the
    next few are fetched from memory.
    """
    layers, gradients, means, squares, transposes = state[0], state[1], state[2], state[3], state[4]
    half, last, n_inputs = draws.shape[2], len(layers) - 1, widths[0]
    for step in range(len(draws)):
        for index in range(1, last + 1):
            for i in range(widths[index]):
                for j in range(widths[index + 1]):
                    transposes[index, j, i] = layers[index, i, j]

        for top in range(0, 2 * half, BLOCK):
            kind = top // half
            source, drawn = examples[kind], draws[step, kind]
            for row in range(top, top + BLOCK):
                for i in range(0, n_inputs, PARTS):
                    prefetch(source, drawn[(row + BLOCK) % half] * n_inputs + i)
                example, offset, x = source[drawn[row % half]], offsets[firsts[step] + row], inputs[0, row]
                for i in range(n_inputs):
                    x[i] = example[i] + offset[i]
            for index in range(last + 1):
                n, m = widths[index], widths[index + 1]
                _multiply(inputs[index], layers[index], outputs[index], top, n + 1, m)
                if index < last:
                    for row in range(top, top + BLOCK):
                        for i in range(m // PARTS):
                            store(inputs[index + 1, row], i, maximum(load(outputs[index, row], i), 0))
            for row in range(top, top + BLOCK):
                z = outputs[last, row]
                odds = -z[0] if kind else z[0]
                store(z, 0, load(z, 0) * 0)
                z[0] = costs[kind] / (1 + math.exp(odds if odds < 20 else np.float32(20)))
            for index in range(last, 0, -1):
                n, m = widths[index], widths[index + 1]
                _multiply(outputs[index], transposes[index], outputs[index - 1], top, m, n)
                for row in range(top, top + BLOCK):
                    z, x = outputs[index - 1, row], inputs[index, row]
                    for i in range(n // PARTS):
                        store(z, i, load(z, i) * is_below(load(x, i) * -1, 0))

        decay, size = schedule[0, step], schedule[1, step]
        for index in range(last + 1):
            for top in range(0, widths[index] + 1, BLOCK):
                _multiply(inputs[index].T, outputs[index], gradients[index], top, 2 * half, widths[index + 1])
            layer, gradient, mean, square = layers[index], gradients[index], means[index], squares[index]
            for i in range((widths[index] + 1) * layer.shape[1] // PARTS):
                g, first, second = load(gradient, i), load(mean, i), load(square, i)
                # The tiny numbers keep the moments of a unit that has died from becoming subnormal, which is slow.
                first, second = first + (g + 1e-12 - first) * 0.1, second + (g * g + 1e-16 - second) * 0.01
                store(mean, i, first)
                store(square, i, second)
                store(layer, i, load(layer, i) * decay - first * size / square_root(second))


@kernel(allocates=False)
def _multiply(left: Array, right: Array, out: Array, top: int, n_terms: int, width: int) -> None:
    """Write `BLOCK` rows of `left[:, :n_terms] @ right[:n_terms, :width]`, from the row `top` on."""
    stride = right.shape[1] // PARTS
    for column in range(width // PARTS):
        a = b = c = d = e = f = load(right, column) * 0
        for k in range(n_terms):
            term = load(right, k * stride + column)
            a, b, c = a + term * left[top, k], b + term * left[top + 1, k], c + term * left[top + 2, k]
            d, e, f = d + term * left[top + 3, k], e + term * left[top + 4, k], f + term * left[top + 5, k]
        for row, total in enumerate((a, b, c, d, e, f)):
            store(out, (top + row) * stride + column, total)
