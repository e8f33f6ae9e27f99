"""A small neural network that tells two kinds of example apart."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray

from millwatch.learn.descent import BLOCK, Forward, descend

Array = NDArray[np.float32]

_HALF_BATCH = 16 * BLOCK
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
        """The log odds of each column, from its last `n_inputs` rows. Columns that lie in one piece are quickest."""
        return self._forward(columns.T)

    @cached_property
    def _forward(self) -> Forward:
        return Forward(self.layers)

    def given(self, last_inputs: Array) -> Self:
        """The network of the other inputs, in which the last ones always have these values."""
        first, n = self.layers[0], self.n_inputs - len(last_inputs)
        return type(self)((np.vstack([first[:n], first[-1] + last_inputs @ first[n:-1]]), *self.layers[1:]))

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
        # The inputs are centred for the descent, and the first biases take that over afterwards.
        centre, first = negatives.mean(axis=0), self.layers[0].copy()
        first[-1] += centre @ first[:-1]
        offsets = rng.standard_normal((_NOISE_ROWS, len(centre)), np.float32) * np.float32(noise) - centre
        draws = rng.integers([[len(positives)], [len(negatives)]], size=(n_steps, 2, _HALF_BATCH))
        firsts = rng.integers(_NOISE_ROWS - 2 * _HALF_BATCH, size=n_steps)
        layers = descend(
            [first, *self.layers[1:]], (positives, negatives), draws, offsets, firsts, rate, negative_weight
        )
        layers[0][-1] -= centre @ layers[0][:-1]
        return type(self)(layers)

    def arrays(self, name: str) -> dict[str, Array]:
        return {f"{name}_{index}": layer for index, layer in enumerate(self.layers)}

    @classmethod
    def restore(cls, arrays: Mapping[str, Array], name: str) -> Self:
        n_layers = sum(key.rpartition("_")[0] == name for key in arrays)
        return cls(tuple(arrays[f"{name}_{index}"] for index in range(max(n_layers, 1))))
