import numpy as np
import pytest
from naive import wavelets as naive
from numpy.testing import assert_allclose

from millwatch import MillwatchError, dsp
from millwatch.dsp.wavelets.series import padded_length

RATE = 10_240
# Of the largest value in the row.
TOLERANCE = 0.03


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape)


def image(x, **settings):
    return dsp.scalogram(x, rate_hz=RATE, **settings).magnitude


def error(magnitude, expected):
    return abs(magnitude - expected) / expected.max(axis=-1, keepdims=True)


@pytest.mark.parametrize(
    ("n_times", "shape"),
    [
        (2, (3, 5)),
        (100, (224, 224)),
        (127, (60, 1)),
        (128, (61, 128)),
        (129, (63, 7)),
        (1009, (224, 224)),
        (3000, (90, 4000)),
        (10_240, (224, 224)),
    ],
)
def test_it_is_the_pooled_transform(n_times, shape):
    x = noise(n_times) ** 3
    result = dsp.scalogram(x, rate_hz=RATE, shape=shape, voices=1)
    assert (result.magnitude.shape, result.magnitude.dtype) == (shape, np.float32)
    full = abs(naive.cwt(x, RATE, result.frequencies_hz, padded=padded_length(n_times)))
    errors = error(result.magnitude, naive.pool(full, *shape))
    assert errors.max() < TOLERANCE and errors.mean() < 0.005
    assert (result.magnitude > 0).all()


@pytest.mark.parametrize(("rows", "n_filters"), [(1, 81), (7, 84), (32, 96)])
def test_few_rows_pool_at_least_ten_filters_an_octave(rows, n_filters):
    x = noise(2048)
    full = abs(dsp.cwt(x, rate_hz=RATE, n_filters=n_filters).coefficients)
    assert error(image(x, shape=(rows, 20)), naive.pool(full, rows, 20)).max() < TOLERANCE


@pytest.mark.parametrize(
    "settings", [{"beta": 60}, {"gamma": 2, "beta": 8}, {"frequency_range_hz": (50, 900)}]
)
def test_it_takes_the_settings_of_the_transform(settings):
    x = noise(4000)
    full = abs(dsp.cwt(x, rate_hz=RATE, n_filters=224, **settings).coefficients)
    assert error(image(x, **settings), naive.pool(full, 224, 224)).max() < TOLERANCE


@pytest.mark.parametrize("ratio", [1.1, 1.3, 1.6, 2.2])
def test_two_tones_that_beat(ratio):
    x = np.sin(np.outer([0.1, 0.1 * ratio], np.arange(4000))).sum(axis=0)
    full = abs(dsp.cwt(x, rate_hz=RATE, n_filters=224).coefficients)
    assert_allclose(image(x), naive.pool(full, 224, 224), rtol=0, atol=TOLERANCE)


def test_real_sound_is_the_pooled_transform(shared):
    import soundfile

    sound, _ = soundfile.read(shared / "data/bulk-material/messing_nut_M4_1.wav")
    x = sound[max(0, abs(sound[:, 0]).argmax() - 5000) :, 0][:11_025]
    full = abs(dsp.cwt(x, rate_hz=RATE, n_filters=224).coefficients)
    assert error(image(x), naive.pool(full, 224, 224)).max() < TOLERANCE


def test_a_click_reads_the_same_wherever_it_falls():
    positions = np.arange(5000, 5060)
    clicks = np.zeros((len(positions), RATE))
    clicks[np.arange(len(positions)), positions] = 1
    images = image(clicks)
    heights = abs(dsp.cwt(clicks[0], rate_hz=RATE, n_filters=224).coefficients).max(axis=1)
    assert_allclose(images.max(axis=2) / heights, 1, atol=0.021)
    columns = np.searchsorted(np.arange(224) * RATE // 224, positions, side="right") - 1
    assert images[:, 0].argmax(axis=1).tolist() == columns.tolist()


@pytest.mark.parametrize("rate_hz", [1000, 10_240, 10_240.5, 96_000])
@pytest.mark.parametrize("rows", [8, 224])
def test_a_200_hz_tone_reads_1_within_a_row_of_200_hz(rate_hz, rows):
    tone = np.sin(2 * np.pi * 200 * np.arange(int(rate_hz)) / rate_hz)
    result = dsp.scalogram(tone, rate_hz=rate_hz, shape=(rows, 224))
    column = result.magnitude[:, 100]
    assert abs(column.argmax() - abs(np.log(result.frequencies_hz / 200)).argmin()) <= 1
    assert 0.96 < column.max() < 1.001


def test_the_axes_are_the_centres_of_the_cells():
    result = dsp.scalogram(noise(2000), rate_hz=1000, shape=(3, 4), voices=1, frequency_range_hz=(100, 400))
    assert_allclose(result.frequencies_hz, [400, 200, 100])
    assert_allclose(result.times_s, [0.25, 0.75, 1.25, 1.75])


@pytest.mark.parametrize("gain", [1e-25, 2**-20, 1e25])
def test_it_scales_with_the_signal_in_any_units(gain):
    assert_allclose(image(gain * (noise(999) + 1e6)) / gain, image(noise(999)), atol=1e-5)


def test_a_flat_signal_is_black():
    assert not image(np.full(999, 0.1)).any()


@pytest.mark.parametrize("batch", [(0,), (3,), (11, 3)])
@pytest.mark.parametrize("shape", [(224, 224), (10, 30)])
def test_a_batch_equals_each_alone(batch, shape):
    x = noise(*batch, 12_001).astype(np.float32)
    together = image(x, shape=shape)
    assert together.shape == batch + shape
    for index in np.ndindex(batch):
        assert_allclose(together[index], image(x[index], shape=shape), atol=1e-6)


@pytest.mark.parametrize(
    ("x", "shape", "cause"),
    [
        (noise(1000), 224, "pair"),
        (noise(1000), (224, 0), "at least 1"),
        (noise(1000), (10**6, 224), "limit"),
        (noise(1000), (224, 10**12), "GB"),
    ],
)
def test_mistakes_are_named(x, shape, cause):
    with pytest.raises(MillwatchError, match=cause):
        image(x, shape=shape)
