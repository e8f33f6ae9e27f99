import numpy as np
import pytest
from scipy import signal

from millwatch import dsp
from millwatch.dsp.noise_floor import noise_floor

RATE_HZ = 10240
TIMES_S = np.arange(RATE_HZ) / RATE_HZ


def noise(rng, exponent=0):
    """Unit noise whose power goes as the frequency to `exponent`."""
    shape = np.arange(RATE_HZ // 2 + 1.0).clip(1) ** (exponent / 2)
    x = np.fft.irfft(np.fft.rfft(rng.normal(size=RATE_HZ)) * shape)
    return x / x.std()


def resonance(rng, centre_hz, quality):
    x = signal.lfilter(*signal.iirpeak(centre_hz, quality, fs=RATE_HZ), noise(rng))
    return x / x.std()


def tone(frequency_hz):
    return np.sin(2 * np.pi * frequency_hz * TIMES_S)


def best_correlations(parts, x):
    modes = dsp.ewt(x, rate_hz=RATE_HZ).modes
    return np.corrcoef(parts, modes)[: len(parts), len(parts) :].max(axis=1)


@pytest.mark.parametrize("n_averaged", [1, 50])
@pytest.mark.parametrize("slope", ["level", "pink", "blue", "by the hertz"])
def test_the_floor_passes_under_tones_and_a_resonance(slope, n_averaged):
    f = np.arange(5000) + 0.5
    floor = {"level": f**0, "pink": 1 / f, "blue": f, "by the hertz": np.exp(-f / 1000)}[slope]
    power = floor * np.random.default_rng(0).gamma(n_averaged, 1 / n_averaged, len(f))
    power[1000:1600] *= 30
    power[::97] *= 1000
    error_db = 10 * np.log10(noise_floor(power, n_averaged) / floor)
    assert np.median(np.abs(error_db)) < 1


@pytest.mark.parametrize("exponent", [0, -1, 1])
def test_pure_noise_is_left_whole(exponent):
    rng = np.random.default_rng(0)
    x = np.array([noise(rng, exponent) for _ in range(20)])
    parts = dsp.ewt(x, rate_hz=RATE_HZ)
    assert parts.bands_hz.tolist() == [[[0, RATE_HZ / 2]]] * 20
    np.testing.assert_allclose(parts.modes[:, 0], x, atol=1e-10)


@pytest.mark.parametrize("exponent", [0, -1])
def test_broad_resonances_get_a_band_each(exponent):
    rng = np.random.default_rng(1)
    found = []
    for _ in range(9):
        parts = np.array([resonance(rng, 800, 5), resonance(rng, 2500, 8)])
        found.append(best_correlations(parts, parts.sum(axis=0) + 0.5 * noise(rng, exponent)))
    assert np.median(found, axis=0).min() > 0.87


def test_a_faint_tone_is_found_on_a_steep_floor():
    x = 0.02 * tone(1000.3) + noise(np.random.default_rng(2), -2)
    assert best_correlations([tone(1000.3)], x) > 0.95


def test_a_recorders_filter_does_not_lower_the_floor():
    filtered = signal.sosfilt(signal.ellip(8, 0.1, 80, 0.8, output="sos"), noise(np.random.default_rng(3)))
    [(low, high)] = dsp.ewt(tone(1000) + filtered, rate_hz=RATE_HZ).bands_hz
    assert 950 < low < 1000 < high < 1050


def test_close_tones_are_parted():
    parts = np.array([tone(50), tone(62.3), 0.3 * tone(3000.4)])
    assert best_correlations(parts, parts.sum(axis=0) + noise(np.random.default_rng(4))).min() > 0.95


def test_n_modes_keeps_the_strongest():
    x = tone(300) + 3 * tone(900) + 2 * tone(4000) + noise(np.random.default_rng(5))
    bands_hz = dsp.ewt(x, rate_hz=RATE_HZ, n_modes=2).bands_hz
    assert ((bands_hz[:, 0] < [900, 4000]) & (bands_hz[:, 1] > [900, 4000])).all()
    assert bands_hz[0, 0] > 300


@pytest.mark.parametrize("bands", ["adaptive", "classic"])
def test_bands_do_not_depend_on_gain_or_offset(bands):
    x = tone(300) + tone(900) + noise(np.random.default_rng(6))
    found = [dsp.ewt(y, rate_hz=RATE_HZ, bands=bands).bands_hz.tolist() for y in (x, x * 2.0**-20, x + 1e6)]
    assert found[0] == found[1] == found[2]


def test_classic_bands_meet_at_the_minima_between_the_highest_maxima():
    magnitude = np.interp(np.arange(101), [0, 10, 22, 30, 35, 40, 61, 70, 100], [0, 9, 1, 3, 2, 8, 1, 7, 0])
    parts = dsp.ewt(np.fft.irfft(magnitude), rate_hz=200, n_modes=3, bands="classic")
    np.testing.assert_allclose(parts.bands_hz, [(0, 22), (22, 61), (61, 100)])
