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


@pytest.mark.parametrize("sizes", [[83, 32, 16], [5], [16, 3], [2, 17, 40, 7]])
@pytest.mark.parametrize("n_rows", [0, 1, 3 * BLOCK + 1])
def test_a_network_answers_from_its_last_inputs_as_plain_products_do(sizes, n_rows):
    layers = descend(*arguments(sizes))
    x = rows = np.random.default_rng(1).standard_normal((n_rows, 90), np.float32)
    for layer in layers:
        z = x[:, 1 - len(layer) :] @ layer[:-1] + layer[-1]
        x = np.maximum(z, 0)
    np.testing.assert_allclose(Perceptron(layers)(rows.T), z[:, 0], atol=1e-4)


def test_layers_that_do_not_fit_each_other_or_the_inputs_are_refused():
    layers, columns = arguments([4, 8])[0], np.zeros((4, 9), np.float32)
    with pytest.raises(ValueError, match="do not fit"):
        Perceptron((layers[0], layers[1][1:]))(columns)
    with pytest.raises(ValueError, match="cannot read 3"):
        Perceptron(layers)(columns[1:])
