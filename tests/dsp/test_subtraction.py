import numpy as np
import pytest
from naive.subtraction import subtract
from numpy.testing import assert_allclose, assert_array_equal

from millwatch import MillwatchError, dsp

RATE = 10_240


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def clean(x, idle, **settings):
    return dsp.spectral_subtraction(x, idle, rate_hz=RATE, **settings)


@pytest.mark.parametrize("n_times", [1, 5, 127, 128, 129, 1009, 33_000])
@pytest.mark.parametrize(("frame", "alpha", "beta"), [(128, 4, 0.01), (30, 1, 0.2)])
def test_it_follows_equation_1(n_times, frame, alpha, beta):
    x, idle = 2 * noise(n_times), noise(2000, seed=1)
    spectrum = dsp.noise_spectrum(idle, rate_hz=RATE, frame=frame)
    expected = subtract(x, idle, frame, alpha, beta)
    assert_allclose(clean(x, spectrum, alpha=alpha, beta=beta), expected, atol=1e-11)


def test_silent_noise_takes_nothing_away():
    x = noise(3001)
    assert_allclose(clean(x, np.zeros(1000)), x, atol=1e-12)


def test_the_floor_does_not_revive_a_dead_sensor():
    assert not clean(np.zeros(3000), noise(3000)).any()


def test_a_tone_and_an_impact_survive_while_hum_and_hiss_go():
    t = np.arange(2 * RATE) / RATE
    wanted = np.sin(2 * np.pi * 700 * t) + 9 * np.exp(-abs(t - 1) * 200) * np.sin(2 * np.pi * 2500 * t)
    mixed, idle = (np.sin(2 * np.pi * 100 * t + seed) + 0.5 * noise(len(t), seed=seed) for seed in (1, 2))
    left = clean(wanted + mixed, idle) - wanted
    assert 10 * np.log10(mixed.var() / left.var()) > 12


def test_white_noise_reads_its_variance():
    spectrum = dsp.noise_spectrum(3 * noise(600_000), rate_hz=RATE)
    assert_allclose(spectrum.power, 9, rtol=0.12)
    assert spectrum.frequencies_hz[[1, -1]].tolist() == [20, RATE / 2]


@pytest.mark.parametrize(
    ("rate_hz", "n_times", "frame"),
    [(1000, 1000, 64), (RATE, RATE, 512), (96_000, 96_000, 4096), (RATE, 300, 256)],
)
def test_the_default_frame_is_near_50_ms_and_fits_the_noise(rate_hz, n_times, frame):
    assert dsp.noise_spectrum(noise(n_times), rate_hz=rate_hz).frame == frame


def test_a_stored_spectrum_gives_what_its_samples_gave():
    x, idle = noise(2, 3000), noise(2, 3000, seed=1)
    stored = dsp.noise_spectrum(idle, rate_hz=RATE).power.tolist()
    assert_array_equal(clean(x, dsp.NoiseSpectrum(stored, RATE)), clean(x, idle))


def test_each_channel_of_a_batch_gets_its_own_noise():
    x, idle = noise(4, 3, 2000), noise(3, 3000, seed=1) * [[0.1], [0.5], [2]]
    together = clean(x, idle)
    for window, channel in np.ndindex(4, 3):
        assert_array_equal(together[window, channel], clean(x[window, channel], idle[channel]))


def test_a_single_noise_channel_serves_a_plain_signal():
    x, idle = noise(2000), noise(1, 3000, seed=1)
    assert_array_equal(clean(x, idle), clean(x, idle[0]))


@pytest.mark.parametrize("size", [1, 137, 256, 4096])
@pytest.mark.parametrize("n_times", [100, 512, 768, 9001])
def test_blocks_give_the_same_as_the_whole(size, n_times):
    x, idle = 2 * noise(2, n_times), noise(2, 3000, seed=1)
    stream, blocks, returned = dsp.SpectralSubtractor(idle, rate_hz=RATE), [], 0
    for start in range(0, n_times, size):
        blocks.append(stream.push(x[:, start : start + size]))
        returned += blocks[-1].shape[-1]
        assert min(start + size, n_times) - returned < 512
    assert_allclose(np.hstack([*blocks, stream.flush()]), clean(x, idle), rtol=0, atol=1e-13)


def test_a_stream_keeps_no_view_of_a_reused_buffer_and_restarts_after_a_flush():
    x, idle = noise(40, 600), noise(3000, seed=1)
    stream, buffer = dsp.SpectralSubtractor(idle, rate_hz=RATE), np.empty((40, 20))
    for _ in range(2):
        blocks = []
        for block in np.hsplit(x, 30):
            buffer[:] = block
            blocks.append(stream.push(buffer))
        assert_allclose(np.hstack([*blocks, stream.flush()]), clean(x, idle), atol=1e-13)


def test_a_refused_block_leaves_the_stream_as_it_was():
    x, idle = noise(2, 2000), noise(3000, seed=1)
    stream = dsp.SpectralSubtractor(idle, rate_hz=RATE)
    first = stream.push(x[:, :900])
    for block, cause in ((np.full((2, 9), np.nan), "NaN"), (np.zeros((3, 9)), "earlier")):
        with pytest.raises(MillwatchError, match=cause):
            stream.push(block)
    assert_allclose(np.hstack([first, stream.push(x[:, 900:]), stream.flush()]), clean(x, idle), atol=1e-13)


def test_float32_stays_float32():
    assert clean(noise(1000).astype(np.float32), noise(1000)).dtype == np.float32


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: clean(noise(2, 1000), noise(3, 1000)), "one for each"),
        (lambda: clean(noise(1000), noise(10)), "at least 16"),
        (lambda: clean(noise(1000), noise(1000), alpha=-1), "alpha"),
        (lambda: clean(noise(1000), noise(1000), beta=np.nan), "beta"),
        (lambda: clean(noise(1000), dsp.noise_spectrum(noise(1000), rate_hz=8000)), "8000 Hz.*10240 Hz"),
        (lambda: dsp.noise_spectrum(noise(1000), rate_hz=RATE, frame=33), "even"),
        (lambda: dsp.noise_spectrum(noise(1000), rate_hz=RATE, frame=2048), "at least 2048"),
        (lambda: dsp.NoiseSpectrum([1, -1, 1], RATE), "negative"),
    ],
)
def test_mistakes_are_named(call, cause):
    with pytest.raises(MillwatchError, match=cause):
        call()
