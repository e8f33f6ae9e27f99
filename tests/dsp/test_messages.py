"""Input that is nearly right gets the remedy that fits it."""

from functools import partial

import numpy as np
import pytest

from millwatch import MillwatchError, Recording, dsp

X = np.random.default_rng(0).normal(size=400)
MASKED = np.ma.masked_greater(X, 2)


@pytest.mark.parametrize("function", [dsp.fuzzy_entropy, partial(dsp.ewt, rate_hz=100)])
@pytest.mark.parametrize(
    ("x", "message"),
    [
        (Recording(X, 100), r"not a Recording\. Pass its \.samples"),
        ([X, X[:50]], "differ in length"),
        (np.zeros((3, 400, 4)), r"np\.swapaxes\(x, -1, -2\)"),
        (MASKED, "masked values"),
        ([X, MASKED], "masked values"),
    ],
)
def test_the_remedy_is_named(function, x, message):
    with pytest.raises(MillwatchError, match=message):
        function(x)


def test_a_mask_that_hides_nothing_changes_nothing():
    assert dsp.fuzzy_entropy(np.ma.masked_greater(X, 99)) == dsp.fuzzy_entropy(X)


def test_a_batchs_padded_bands_serve_as_bands():
    tones = 9 * np.sin(np.outer([0.5, 2], np.arange(400)))
    signals = X + np.array([tones.sum(axis=0), tones[0]])
    batch = dsp.ewt(signals, rate_hz=100)
    assert np.isnan(batch.bands_hz[1]).any()
    again = dsp.ewt(signals[1], rate_hz=100, bands=batch.bands_hz[1])
    np.testing.assert_allclose(again.residue, batch.residue[1])
    with pytest.raises(MillwatchError, match=r"bands_hz\[0\]"):
        dsp.ewt(signals, rate_hz=100, bands=batch.bands_hz)
    with pytest.raises(MillwatchError, match=r"Pass its \.modes"):
        dsp.sensitive_modes(signals, batch)
