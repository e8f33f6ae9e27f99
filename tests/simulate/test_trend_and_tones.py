import numpy as np
import pytest

from millwatch import simulate


def test_the_components_are_those_of_equation_12():
    signal = simulate.paper_signal()
    trend, tone, step = signal.components
    assert trend[500] == 0.5
    for part, frequency_hz, amplitude in (tone, 17, 1.1), (step[:500], 28, 0.7), (step[500:], 32, 0.8):
        spectrum = 2 * np.abs(np.fft.rfft(part)) / len(part)
        assert spectrum.argmax() * 1000 / len(part) == frequency_hz
        assert spectrum.max() == pytest.approx(amplitude)


def test_the_noise_has_the_stated_level_and_follows_the_seed():
    first, again, other = (simulate.paper_signal(snr_db=10, seed=seed) for seed in (1, 1, 2))
    assert np.mean((first.noisy - first.clean) ** 2) == pytest.approx(np.mean(first.clean**2) / 10)
    assert np.array_equal(first.noisy, again.noisy)
    assert not np.array_equal(first.noisy, other.noisy)
