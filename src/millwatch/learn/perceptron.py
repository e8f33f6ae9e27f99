"""A small neural network that tells two kinds of example apart, in NumPy alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float32]

_HALF_BATCH = 96
_WARM_UP_STEPS = 20
_WEIGHT_DECAY = 0.01
_NOISE_ROWS = 1024


@dataclass(frozen=True, eq=False)
class Perceptron:
    """Layers of rectified units, and one linear output.

    >>> x = np.random.default_rng(0).standard_normal((2000, 2), np.float32)
    >>> is_far = np.hypot(*x.T) > 1.2
    >>> rng = np.random.default_rng(0)
    >>> network = Perceptron.untrained([2, 16], rng).trained(x[is_far], x[~is_far], 300, 0.03, rng)
    >>> bool(((network(x.T) > 0) == is_far).mean() > 0.95)
    True
    """

    layers: tuple[Array, ...]
    """Each has a row an input, and last a row of biases."""

    @classmethod
    def untrained(cls, sizes: Sequence[int], rng: np.random.Generator) -> Self:
        """`sizes` are those of the input and of each hidden layer."""
        shapes = pairwise([*sizes, 1])
        return cls(tuple(np.vstack([rng.normal(0, n**-0.5, (n, m)), [0] * m], dtype="f4") for n, m in shapes))

    @property
    def n_inputs(self) -> int:
        return len(self.layers[0]) - 1

    def __call__(self, columns: Array) -> Array:
        """The log odds of each column."""
        for index, layer in enumerate(self.layers):
            columns = layer[:-1].T @ (columns.clip(0, np.inf, out=columns) if index else columns)
            columns += layer[-1, :, None]
        return columns[0]

    def trained(
        self,
        positives: Array,
        negatives: Array,
        n_steps: int,
        rate: float,
        rng: np.random.Generator,
        *,
        negative_weight: float = 1.0,
        noise: float = 0.0,
    ) -> Self:
        """A copy after `n_steps` of Adam on the cross-entropy, with as many rows of each kind in each batch.

        `noise` is the standard deviation of what is added to the inputs, so that no single one is relied on.
        """
        ends = np.cumsum([layer.size for layer in self.layers])
        flat, gradient, mean, square = np.zeros((4, ends[-1]), np.float32)
        layers, gradients = (
            [part.reshape(old.shape) for part, old in zip(np.split(x, ends[:-1]), self.layers, strict=True)]
            for x in (flat, gradient)
        )
        flat[:] = np.concatenate([layer.ravel() for layer in self.layers])
        # The inputs are centred for the descent, and the first biases take that over afterwards.
        centre = negatives.mean(axis=0)
        layers[0][-1] += centre @ layers[0][:-1]
        offsets = rng.standard_normal((_NOISE_ROWS, len(centre)), np.float32) * np.float32(noise) - centre
        signs = np.repeat(np.array([[1], [-1]], np.float32), _HALF_BATCH, axis=0)
        weights = np.where(signs > 0, -1, negative_weight).astype(np.float32) / len(signs)
        draws = rng.integers([[len(positives)], [len(negatives)]], size=(n_steps, 2, _HALF_BATCH))
        firsts = rng.integers(_NOISE_ROWS - len(signs), size=n_steps)

        for step, (rows, first) in enumerate(zip(draws, firsts, strict=True), 1):
            inputs = [np.concatenate([positives[rows[0]], negatives[rows[1]]])]
            inputs[0] += offsets[first : first + len(signs)]
            for layer in layers[:-1]:
                inputs.append(np.maximum(inputs[-1] @ layer[:-1] + layer[-1], 0))
            odds = inputs[-1] @ layers[-1][:-1] + layers[-1][-1]
            error = weights / (1 + np.exp(np.minimum(signs * odds, 20)))
            for index in reversed(range(len(layers))):
                np.matmul(inputs[index].T, error, out=gradients[index][:-1])
                error.sum(axis=0, out=gradients[index][-1])
                if index:
                    error = np.dot(error, layers[index][:-1].T) * (inputs[index] > 0)
            # The tiny numbers keep the moments of a unit that has died from becoming subnormal, which is slow.
            mean += 0.1 * (gradient + 1e-12 - mean)
            square += 0.01 * (gradient * gradient + 1e-16 - square)
            size = rate * min(step / _WARM_UP_STEPS, 1) * (1.02 - step / n_steps)
            flat *= 1 - size * _WEIGHT_DECAY
            flat -= size * (1 - 0.99**step) ** 0.5 * mean / np.sqrt(square)
        layers[0][-1] -= centre @ layers[0][:-1]
        return type(self)(tuple(layers))

    def arrays(self, name: str) -> dict[str, Array]:
        return {f"{name}_{index}": layer for index, layer in enumerate(self.layers)}

    @classmethod
    def restore(cls, arrays: Mapping[str, Array], name: str) -> Self:
        n_layers = sum(key.rpartition("_")[0] == name for key in arrays)
        return cls(tuple(arrays[f"{name}_{index}"] for index in range(max(n_layers, 1))))
