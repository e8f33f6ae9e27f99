import tracemalloc

import numpy as np
import pytest
from naive import entropy as naive

from millwatch import dsp
from millwatch.cores import use_cores
from millwatch.errors import MillwatchError

NOISE = np.random.default_rng(0).standard_normal(1201)

either_kind = pytest.mark.parametrize("kind", ["fuzzy", "sample"])


@either_kind
@pytest.mark.parametrize("name", ["noise", "band", "impacts"])
def test_equals_the_definition_with_the_tolerance_of_scale_one(kind, name):
    x = naive.awkward_signals(2003)[name]
    expected = naive.multiscale_entropy(x, 20, getattr(naive, f"{kind}_entropy"))
    np.testing.assert_allclose(dsp.multiscale_entropy(x, kind=kind), expected, rtol=0, atol=1e-6)


@either_kind
def test_a_batch_equals_each_signal_alone(kind):
    batch = NOISE[:1200].reshape(2, 3, 200) * np.arange(1, 4)[:, None]
    alone = [[dsp.multiscale_entropy(x, 3, kind) for x in signals] for signals in batch]
    np.testing.assert_array_equal(dsp.multiscale_entropy(batch, 3, kind), alone)


def test_shapes():
    assert isinstance(dsp.fuzzy_entropy(NOISE), float)
    assert dsp.sample_entropy(np.ones((2, 1, 50))).shape == (2, 1)
    assert dsp.multiscale_entropy(np.ones((0, 100))).shape == (0, 20)


@either_kind
@pytest.mark.parametrize("m", [2, 3])
def test_the_number_of_threads_changes_nothing(kind, m):
    x = np.random.default_rng(1).standard_normal(20_000)
    curves = []
    for threads in (2, 1, 3, 16):
        with use_cores(threads):
            curves.append(dsp.multiscale_entropy(x, 3, kind, m).tolist())
    assert curves == curves[:1] * 4


@either_kind
@pytest.mark.parametrize(("gain", "offset"), [(2.0**-20, 0), (1, 1e6), (-1e250, 0), (1e-250, 0)])
def test_gain_and_offset_change_nothing(kind, gain, offset):
    expected = dsp.multiscale_entropy(NOISE, 4, kind)
    np.testing.assert_allclose(dsp.multiscale_entropy(gain * NOISE + offset, 4, kind), expected, atol=1e-8)


@either_kind
def test_a_tolerance_is_in_the_units_of_the_signal(kind):
    absolute = dsp.multiscale_entropy(50 * NOISE, 4, kind, tolerance=0.2 * 50 * NOISE.std())
    np.testing.assert_allclose(absolute, dsp.multiscale_entropy(NOISE, 4, kind, r=0.2), atol=1e-9)


@either_kind
@pytest.mark.parametrize("level", [0, 0.1, -1e300])
def test_a_constant_signal_gives_zero(kind, level):
    assert dsp.multiscale_entropy(np.full(100, level), kind=kind).tolist() == [0] * 20


@either_kind
def test_a_signal_whose_means_are_constant_gives_zero_there(kind):
    assert dsp.multiscale_entropy([1, -1] * 50, 2, kind)[1] == pytest.approx(0, abs=1e-6)


@either_kind
def test_memory_grows_with_the_length_and_not_its_square(kind):
    x = np.random.default_rng(3).standard_normal(107_000)
    dsp.multiscale_entropy(x, 1, kind)
    tracemalloc.start()
    dsp.multiscale_entropy(x, 1, kind)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40 * x.nbytes


@pytest.mark.parametrize(
    ("x", "settings", "message"),
    [
        (NOISE[:30], {}, "30 samples.*at least 80"),
        (NOISE[:3], {"scales": 1}, "at least 4"),
        (np.r_[NOISE, np.nan], {}, "NaN"),
        (NOISE, {"kind": "approximate"}, "'fuzzy' or 'sample'"),
        (NOISE, {"scales": 0}, "scales must"),
        (NOISE, {"m": 1.5}, "m must"),
        (NOISE, {"r": 0}, "r must"),
        (NOISE, {"n": -1}, "n must"),
        (NOISE, {"tolerance": np.nan}, "tolerance must"),
        (NOISE, {"r": 1e-300}, "Raise r"),
    ],
)
def test_bad_input_names_its_cause(x, settings, message):
    with pytest.raises(MillwatchError, match=message):
        dsp.multiscale_entropy(x, **settings)


def test_partial_mean():
    skewed = 2 * (1 + 1 / np.sqrt(2))
    curves = [[1, 2, 3], [1, 1, 4], [3, 0, 3], [0.1, 0.1, 0.1], [0, 0, 0]]
    np.testing.assert_allclose(dsp.partial_mean(curves), [2, skewed, skewed, 0.1, 0])


def test_partial_mean_takes_many_short_curves():
    assert dsp.partial_mean(np.ones((500, 20))).tolist() == [1] * 500


def test_partial_mean_refuses_an_undefined_entropy():
    with pytest.raises(MillwatchError, match="NaN or infinity"):
        dsp.partial_mean([1, np.inf])
