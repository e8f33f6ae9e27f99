import numpy as np
import pytest
from naive import entropy as naive

from millwatch import dsp
from millwatch.dsp.entropy import sample

SIGNALS = naive.awkward_signals(1100)


def same(expected):
    return pytest.approx(expected, abs=1e-12, nan_ok=True)


@pytest.mark.parametrize("name", SIGNALS)
@pytest.mark.parametrize(("m", "r"), [(1, 0.15), (2, 0.01), (2, 0.15), (2, 10), (3, 0.2), (7, 0.5)])
def test_equals_the_definition(name, m, r):
    assert dsp.sample_entropy(SIGNALS[name], m, r) == same(naive.sample_entropy(SIGNALS[name], m, r))


@pytest.mark.parametrize("n_times", [300, 6000])
@pytest.mark.parametrize("m", [2, 3])
def test_equals_antropy(n_times, m):
    antropy = pytest.importorskip("antropy")
    for x in naive.awkward_signals(n_times).values():
        assert dsp.sample_entropy(x, m) == same(antropy.sample_entropy(x, m, 0.15 * x.std()))


@pytest.mark.parametrize("grid_cost", [0, np.inf], ids=["on the grid", "directly"])
@pytest.mark.parametrize("n_times", [4, 5, 511, 512, 513, 1023, 1024, 1025, 1536, 2100])
def test_both_counts_at_the_edges_of_blocks(n_times, grid_cost, monkeypatch):
    monkeypatch.setattr(sample, "_GRID_COST", grid_cost)
    for x in naive.awkward_signals(n_times, seed=n_times).values():
        for m in 1, 2:
            assert dsp.sample_entropy(x, m, 0.4) == same(naive.sample_entropy(x, m, 0.4))


@pytest.mark.parametrize("n_times", [107_000, 300_000])
def test_long_signals_whose_levels_match_only_themselves(n_times):
    x = np.random.default_rng(0).integers(0, 3, n_times)
    words = 3 * x[:-2] + x[1:-1]
    short, long = (counts @ (counts - 1) for counts in (np.bincount(words), np.bincount(3 * words + x[2:])))
    assert dsp.sample_entropy(x) == same(np.log(short / long))


def test_both_counts_agree_on_a_long_signal(monkeypatch):
    x = naive.awkward_signals(270_000)["band"]
    results = []
    for cost in (0, np.inf):
        monkeypatch.setattr(sample, "_GRID_COST", cost)
        results.append(dsp.sample_entropy(x))
    assert results[0] == results[1]


@pytest.mark.parametrize(("step", "tolerance"), [(1, 1), (0.1, 0.1), (0.1, 0.3)])
def test_differences_right_at_the_tolerance(step, tolerance):
    x = SIGNALS["quantised"] * step
    assert dsp.sample_entropy(x, tolerance=tolerance) == same(naive.sample_entropy(x, tolerance=tolerance))


def test_zero_infinite_and_undefined():
    assert dsp.sample_entropy([0, 1] * 5, tolerance=0.1) == 0
    assert dsp.sample_entropy([0, 0, 1, 0, 0, 2], tolerance=0.1) == np.inf
    assert np.isnan(dsp.sample_entropy([0, 1, 2, 3, 4, 5], tolerance=0.1))
