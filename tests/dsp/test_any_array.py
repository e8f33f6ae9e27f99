"""What holds for every function of a signal, whatever form its array has."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from millwatch import MillwatchError, dsp

IDLE = 3000 * np.random.default_rng(1).normal(size=2000)
KEEP_THE_LENGTH = {
    "ewt": lambda x: dsp.ewt(x, rate_hz=1).modes,
    "classic ewt": lambda x: dsp.ewt(x, rate_hz=1, bands="classic").modes,
    "ewt_denoise": partial(dsp.ewt_denoise, rate_hz=1),
    "sensitive_modes": lambda x: dsp.sensitive_modes(x, x[..., None, :]).signal,
    "spectral_subtraction": partial(dsp.spectral_subtraction, noise=IDLE, rate_hz=10_240),
    "cwt": lambda x: dsp.cwt(x, rate_hz=1, voices=1).coefficients,
}
FUNCTIONS = KEEP_THE_LENGTH | {
    "noise_spectrum": lambda x: dsp.noise_spectrum(x, rate_hz=10_240).power,
    "scalogram": lambda x: dsp.scalogram(x, rate_hz=1).magnitude,
    "fuzzy_entropy": dsp.fuzzy_entropy,
    "sample_entropy": dsp.sample_entropy,
    "multiscale_entropy": partial(dsp.multiscale_entropy, scales=3),
}

every_function = pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)


def counts(n_times):
    x = 30_000 * np.sin(np.arange(n_times)) + 5000 * np.random.default_rng(0).normal(size=n_times)
    return x.clip(-32768, 32767).astype(np.int16)


@pytest.mark.parametrize("function", KEEP_THE_LENGTH.values(), ids=KEEP_THE_LENGTH)
@pytest.mark.parametrize("n_times", [127, 128, 129, 1009])
def test_the_length_is_kept(function, n_times):
    assert function(counts(n_times)).shape[-1] == n_times


@every_function
def test_int16_equals_its_float64_copy(function):
    x = counts(40_000)
    assert x.min() == -32768
    assert_array_equal(function(x), function(x.astype(float)))


@every_function
def test_read_only_strided_and_float32_arrays_work_and_stay_unchanged(function):
    x = counts(2048).astype(float)
    expected = function(x)
    frozen, doubled, single = x.copy(), x.repeat(2), x.astype(np.float32)
    frozen.flags.writeable = False
    assert_array_equal(function(frozen), expected)
    assert_array_equal(function(doubled[::2]), expected)
    assert_allclose(function(single), expected, rtol=1e-6)
    for array in x, doubled[::2], single:
        assert_array_equal(array, counts(2048))


@every_function
def test_time_down_the_rows_hints_at_the_transpose(function):
    with pytest.raises(MillwatchError, match="transpose"):
        function(np.ones((1000, 2)))
