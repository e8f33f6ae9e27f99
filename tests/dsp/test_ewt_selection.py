import numpy as np
import pytest

from millwatch import MillwatchError, dsp
from millwatch.dsp.mode_selection import over_threshold


@pytest.mark.parametrize("gain", [1, 1e-170, 1e160])
def test_correlations_are_pearsons(gain):
    modes = np.random.default_rng(0).normal(5, [[3], [2], [0.1]], (3, 500))
    x = modes.sum(axis=0)
    chosen = dsp.sensitive_modes(gain * x, gain * modes)
    np.testing.assert_allclose(chosen.correlations, np.corrcoef(x, modes)[0, 1:])
    np.testing.assert_allclose(chosen.signal / gain, modes[0] + modes[1])


@pytest.mark.parametrize(("best", "expected"), [(1.0, 1 / 7), (0.5, 0.25), (0.4, 0.4), (0.56229, 0.21438)])
def test_the_threshold_is_equation_32(best, expected):
    assert over_threshold(np.array([0.1, best]))[0] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("best", [0.4, 0.35, 0.3, 0.29, 0.01, 0.0, -0.2])
def test_up_to_the_pole_and_under_it_only_the_best_mode_is_kept(best):
    threshold, selected = over_threshold(best - np.array([0.1, 0, 0.001]))
    assert threshold == best
    assert selected.tolist() == [False, True, False]


def test_modes_of_another_signal_are_refused():
    with pytest.raises(MillwatchError, match=r"modes has the shape \(3, 99\)"):
        dsp.sensitive_modes(np.arange(100), np.ones((3, 99)))
