import numpy as np
import pytest

from millwatch.learn.subspace import leading_combinations


def axes_of(rows, most):
    rows = rows.astype(np.float32)
    return rows.T.astype(float) @ leading_combinations(rows @ rows.T, most)


@pytest.mark.parametrize("n_rows", [40, 70, 128])
def test_the_axes_are_perpendicular_and_keep_nearly_as_much_variance_as_the_principal_ones(n_rows):
    rows = np.random.default_rng(0).normal(size=(n_rows, 300)) * np.arange(1, 301) ** -0.5
    axes = axes_of(rows, 63)
    np.testing.assert_allclose(axes.T @ axes, np.eye(min(n_rows, 63)), atol=0.002)
    assert np.square(rows @ axes).sum() > 0.96 * np.square(np.linalg.svdvals(rows)[:63]).sum()


def test_a_feature_that_only_the_last_row_has_is_kept():
    rows = np.random.default_rng(0).normal(size=(128, 300))
    rows[:, 0], rows[-1] = 0, 100 * np.eye(300)[0]
    assert np.linalg.norm(axes_of(rows, 63)[0]) > 0.99


@pytest.mark.parametrize("n_distinct", [1, 3, 20])
@pytest.mark.parametrize("size", [0, 1e-4, 1e4])
def test_repeated_rows_give_no_axis_of_rounding_errors(n_distinct, size):
    distinct = size * np.random.default_rng(0).normal(size=(n_distinct, 2000))
    lengths = np.linalg.svdvals(axes_of(np.resize(distinct, (128, 2000)), 63))
    np.testing.assert_allclose(lengths, np.arange(63) < n_distinct * (size > 0), atol=0.02)


def test_features_that_are_all_equal_give_one_axis():
    for seed in range(8):
        rows = np.random.default_rng(seed).normal(size=(60, 1)) + np.zeros(400)
        assert np.square(axes_of(rows, 63)).sum() == pytest.approx(1, abs=0.01)
