import numpy as np
import pytest

from millwatch import MillwatchError, learn
from millwatch.learn.swarm import coefficients


def rastrigin(points):
    return (points**2 + 10 - 10 * np.cos(2 * np.pi * points)).sum(axis=-1)


@pytest.mark.parametrize("variant", ["aepso", "pso"])
def test_it_finds_the_lowest_of_many_minima(variant):
    found = learn.aepso(rastrigin, [(-5, 4)] * 2, variant=variant, vectorized=True)
    np.testing.assert_allclose(found.position, 0, atol=1e-4)
    assert found.history.shape == (501,)
    assert (np.diff(found.history) <= 0).all()
    assert found.value == found.history[-1] == rastrigin(found.position)


@pytest.mark.parametrize("variant", ["aepso", "pso"])
def test_an_optimum_on_the_bound_keeps_every_point_inside(variant):
    seen = []

    def slope(points):
        seen.append(points)
        return points[:, 0] - points[:, 1]

    found = learn.aepso(slope, [(1, 2), (-3, 5)], n_iterations=2000, variant=variant, vectorized=True)
    assert found.position.tolist() == [1, 5]
    assert ((np.array(seen) >= [1, -3]) & (np.array(seen) <= [2, 5])).all()


def test_the_schedule_is_that_of_equations_28_and_29():
    at = {share: coefficients(share, "aepso", (0.9, 0.4), (2.5, 1.5)) for share in (0, 0.499, 0.5, 1)}
    assert at[0] == pytest.approx((0.716, 2.5, 1.5), abs=1e-3)
    assert at[1] == pytest.approx((0.542, 1.5, 2.5), abs=1e-3)
    assert (at[0.499][1], at[0.5][1]) == (2.5, 1.5)
    assert coefficients(0.3, "pso", (0.9, 0.4), (2.5, 1.5)) == (0.65, 2, 2)


def test_one_point_at_a_time_equals_the_whole_swarm():
    runs = [
        learn.aepso(rastrigin, [(-5, 5)] * 3, n_iterations=20, vectorized=v, seed=3) for v in (False, True)
    ]
    np.testing.assert_array_equal(runs[0].history, runs[1].history)


def test_nan_never_leads():
    found = learn.aepso(lambda p: np.nan if p[0] < 1 else p[0], [(-5, 5)], n_iterations=100)
    assert found.value == pytest.approx(1, abs=1e-3)


def test_a_start_is_tried():
    assert learn.aepso(rastrigin, [(-5, 5)] * 9, n_iterations=0, start=np.zeros(9)).value == 0


@pytest.mark.parametrize(
    "options",
    [
        {"bounds": [(2, 1)]},
        {"bounds": [(0, np.inf)]},
        {"n_particles": 0},
        {"variant": "de"},
        {"start": [1, 2]},
    ],
)
def test_mistakes_are_named(options):
    with pytest.raises(MillwatchError, match=next(iter(options))):
        learn.aepso(rastrigin, **{"bounds": [(0, 1)], **options})
