import numpy as np
import pytest
from naive.wavelets import morse
from numpy.testing import assert_allclose

from millwatch import MillwatchError, dsp

SHAPES = [(3, 20), (3, 60), (2, 8), (1, 4), (6, 1)]


@pytest.mark.parametrize(("gamma", "beta"), SHAPES)
def test_the_filters_are_the_published_wavelet(gamma, beta):
    bank, frequencies = dsp.morse_bank(2000, rate_hz=1000, gamma=gamma, beta=beta), np.linspace(-50, 500, 551)
    expected = [morse(frequencies, peak, gamma, beta) for peak in bank.frequencies_hz]
    assert_allclose(bank.response(frequencies), expected, atol=1e-12)


@pytest.mark.parametrize(("gamma", "beta"), [*SHAPES, (1, 1), (50, 1), (1, 10_000), (50, 10_000)])
@pytest.mark.parametrize("share", [0.9, 0.5, 1e-17])
def test_the_band_ends_where_the_response_has_that_share(gamma, beta, share):
    wavelet = dsp.MorseWavelet(gamma, beta)
    low, high = wavelet.band(share)
    assert low < 1 < high
    assert_allclose(wavelet.response([low, 1, high]), [2 * share, 2, 2 * share], rtol=1e-8)


@pytest.mark.parametrize("rate_hz", [1000, 10_240.5, 96_000])
def test_the_default_bank_is_the_papers(rate_hz):
    bank = dsp.morse_bank(10_240, rate_hz=rate_hz)
    assert bank.response(rate_hz / 2)[0] == pytest.approx(bank.response(bank.frequencies_hz[0])[0] / 2)
    assert_allclose(bank.frequencies_hz[:-10] / bank.frequencies_hz[10:], 2)
    assert 3.4 < bank.frequencies_hz[-1] * 10_240 / rate_hz < 3.8


def test_the_time_spread_is_that_of_the_wavelet():
    wavelet, cycles = dsp.MorseWavelet(), np.fft.fftfreq(4096) * 100
    energy = abs(np.fft.ifft(wavelet.response(np.arange(4096) / 100))) ** 2
    assert np.sqrt(np.average(cycles**2, weights=energy)) == pytest.approx(wavelet.spread_cycles, rel=0.02)


def test_a_range_is_stepped_by_voices_or_by_count():
    settings = {"rate_hz": 1000, "frequency_range_hz": [25, 400]}
    assert_allclose(dsp.morse_bank(999, voices=1, **settings).frequencies_hz, [400, 200, 100, 50, 25])
    assert_allclose(dsp.morse_bank(999, n_filters=3, **settings).frequencies_hz, [400, 100, 25])


def test_a_bank_is_built_once_and_cannot_be_changed():
    bank = dsp.morse_bank(500, rate_hz=1000)
    assert bank is dsp.morse_bank(np.int64(500), rate_hz=1000.0, beta=20)
    assert not bank.frequencies_hz.flags.writeable


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"rate_hz": 0}, "rate_hz"),
        ({"gamma": -1}, "gamma"),
        ({"beta": 1e6}, "beta"),
        ({"voices": 2.5}, "voices"),
        ({"voices": 10**9}, "limit"),
        ({"frequency_range_hz": 5}, "pair"),
        ({"frequency_range_hz": (0, 100)}, "above 0"),
        ({"frequency_range_hz": (200, 100)}, "low to high"),
        ({"frequency_range_hz": (10, 600)}, "500 Hz"),
    ],
)
def test_mistakes_are_named(settings, cause):
    with pytest.raises(MillwatchError, match=cause):
        dsp.morse_bank(1000, **{"rate_hz": 1000, **settings})
