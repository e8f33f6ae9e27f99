import numpy as np
import pytest
from naive import descent as naive

from millwatch.learn.descent import BLOCK, descend
from millwatch.learn.perceptron import Perceptron


def arguments(sizes):
    rng = np.random.default_rng(0)
    positives, negatives, offsets = rng.standard_normal((3, 100, sizes[0]), np.float32)
    examples, draws = (
        (positives + 0.5, np.asfortranarray(negatives)),
        rng.integers(100, size=(30, 2, 2 * BLOCK)),
    )
    return (
        Perceptron.untrained(sizes, rng).layers,
        examples,
        draws,
        offsets,
        rng.integers(50, size=30),
        0.01,
        3.0,
    )


@pytest.mark.parametrize("sizes", [[83, 32, 16], [5], [16, 3], [2, 17, 40, 7]])
def test_the_steps_are_those_of_adam_for_any_sizes_of_layer(sizes):
    for ours, expected in zip(descend(*arguments(sizes)), naive.descend(*arguments(sizes)), strict=True):
        np.testing.assert_allclose(ours, expected, atol=1e-4)


def test_examples_of_another_width_are_refused():
    with pytest.raises(ValueError, match="4 columns"):
        descend(arguments([4, 8])[0], *arguments([3, 8])[1:])
