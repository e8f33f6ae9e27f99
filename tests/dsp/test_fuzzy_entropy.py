import numpy as np
import pytest
from naive import entropy as naive

from millwatch import dsp
from millwatch.dsp.entropy import exponentials, neighbours, octants
from millwatch.errors import MillwatchError

SIGNALS = naive.awkward_signals(700)


def close(expected):
    return pytest.approx(expected, abs=1e-6)


@pytest.fixture
def sweeps_only(monkeypatch):
    monkeypatch.setattr(neighbours, "log_similarity_sum", lambda *_: pytest.fail("Summed pair by pair."))


@pytest.mark.parametrize("name", SIGNALS)
@pytest.mark.parametrize(
    ("m", "r", "n"),
    [
        *((2, r, 2) for r in (0.003, 0.05, 0.15, 5)),
        *((2, 0.15, n) for n in (0.5, 1, 1.5, 2.5, 3, 4, 9, 20)),
        *((m, 0.2, 2) for m in (1, 3, 4)),
        (6, 0.02, 2.5),
    ],
)
def test_equals_the_definition(name, m, r, n):
    assert dsp.fuzzy_entropy(SIGNALS[name], m, r, n) == close(naive.fuzzy_entropy(SIGNALS[name], m, r, n))


def test_short_signals_with_any_settings_equal_the_definition():
    rng = np.random.default_rng(1)
    for _ in range(300):
        m, r, n = int(rng.integers(1, 4)), 10 ** rng.uniform(-2, 0.5), rng.choice([1, 1.5, 2, 2, 2])
        x = np.round(rng.standard_t(2, rng.integers(m + 2, 120)) * rng.choice([2, 1e6])) + 0.1
        x[0] += 1e-3
        assert dsp.fuzzy_entropy(x, m, r, n) == close(naive.fuzzy_entropy(x, m, r, n))


@pytest.mark.parametrize("r", [0.01, 1e-4])
def test_few_matches(r):
    x = SIGNALS["noise"][:100]
    assert dsp.fuzzy_entropy(x, r=r) == close(naive.fuzzy_entropy(x, r=r))


def test_errors_do_not_pile_up_on_any_grid_of_levels(sweeps_only):
    x = np.round(2 * np.random.default_rng(2).standard_normal(3000))
    for r in np.geomspace(0.03, 2, 60):
        assert dsp.fuzzy_entropy(x, r=r) == close(naive.fuzzy_entropy_of_few_levels(x, r))


@pytest.mark.parametrize(("n_times", "r"), [(16_385, 0.15), (16_387, 0.15), (107_000, 0.15), (40_000, 0.02)])
def test_long_signals(n_times, r, sweeps_only):
    x = np.round(3 * np.random.default_rng(3).standard_normal(n_times))
    assert dsp.fuzzy_entropy(x, r=r) == close(naive.fuzzy_entropy_of_few_levels(x, r))


@pytest.mark.parametrize("n", [1, 1.5, 2])
def test_templates_spread_over_many_slabs(n, sweeps_only):
    x = np.cumsum(np.linspace(-800, 800, 1500) * (-1) ** np.arange(1500)).repeat(2)
    x = np.r_[x, np.zeros(200)]
    assert dsp.fuzzy_entropy(x, n=n, tolerance=0.5) == close(naive.fuzzy_entropy(x, n=n, tolerance=0.5))


@pytest.mark.parametrize("name", SIGNALS)
@pytest.mark.parametrize(("r", "n"), [(0.04, 2), (0.3, 2), (0.15, 1), (0.3, 3)])
def test_templates_of_four_samples_on_several_trees(name, r, n, monkeypatch):
    for constant, value in {"_FEWEST": 0, "_DIRECT_BITS": 3, "_TREE_BITS": 4}.items():
        monkeypatch.setattr(octants, constant, value)
    assert dsp.fuzzy_entropy(SIGNALS[name], 3, r, n) == close(naive.fuzzy_entropy(SIGNALS[name], 3, r, n))


def test_a_long_signal_with_templates_of_four_samples(sweeps_only):
    x = np.round(np.random.default_rng(3).standard_normal(70_001))
    assert dsp.fuzzy_entropy(x, 3, 0.4) == close(naive.fuzzy_entropy_of_few_levels(x, 0.4, m=3))


def test_an_enormous_spike_leaves_digits_for_the_rest(sweeps_only):
    x = SIGNALS["noise"].copy()
    x[[100, 300]] = 1e12, -3e9
    assert dsp.fuzzy_entropy(x, tolerance=0.3) == close(naive.fuzzy_entropy(x, tolerance=0.3))


@pytest.mark.parametrize("n", [1, 1.2, 1.5, 2, 2.5, 3, 4, 6])
def test_exponentials_follow_the_similarity_between_their_fitted_points(n):
    rates, weights = exponentials.terms(n)
    d = np.r_[0, np.geomspace(1e-10, 50, 20_000)]
    error = (np.exp(-np.outer(d, rates)) @ weights).real - np.exp(-(d**n))
    assert np.max(abs(error) * (1 + d**2)) < 1.1 * exponentials.MAX_ERROR
    assert exponentials.tabulate(n) is not None


def test_a_straight_line_gives_zero():
    assert dsp.fuzzy_entropy(np.arange(500)) == close(0)


def test_an_exponent_that_overflows_is_refused():
    with pytest.raises(MillwatchError, match="Lower n"):
        dsp.fuzzy_entropy(SIGNALS["noise"][:20], r=1e-6, n=500)
