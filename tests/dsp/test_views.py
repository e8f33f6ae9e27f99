import numpy as np
import pytest
from scipy import signal

from millwatch.dsp import view_kernels
from millwatch.dsp.views import Views


def noise(*shape, seed=0):
    x = np.random.default_rng(seed).normal(size=shape)
    return (x - x.mean(axis=-1, keepdims=True)).astype(np.float32)


def test_lines_and_coherence_equal_scipys_welch():
    x = noise(1, 2, 8192)
    x[0, 1] += np.roll(x[0, 0], 3)
    views = Views(8000, 2, 8192)
    row = views(x)[0]
    options = {"fs": 8000, "window": np.hanning(2050)[1:-1], "detrend": False}
    log_power = np.log(signal.welch(x[0, 0].astype(float), **options)[1][1:922])
    lines = [log_power[k] - log_power[max(0, k - 15) : k + 16].mean() for k in range(921)]
    np.testing.assert_allclose(row[views.layout["fine_lines"].of_channel(0)], lines, atol=1e-4)
    squared = row[views.layout["coherence"].columns].reshape(3, -1)[2]
    np.testing.assert_allclose(
        squared[:5], signal.coherence(*x[0].astype(float), **options)[1][1:6], atol=1e-4
    )


def test_only_the_band_levels_depend_on_the_gain():
    x, views = noise(2, 3, 4000), Views(8000, 3, 4000)
    change = views(x * np.float32([[1e-9], [1], [1e9]])) - views(x)
    bands = views.layout["bands"]
    np.testing.assert_allclose(change[:, bands.of_channel(2)], np.log(1e18), atol=1e-3)
    np.testing.assert_allclose(change[:, bands.columns.stop :], 0, atol=5e-3)


def test_a_row_does_not_depend_on_its_batch():
    x, views = noise(19, 3, 10_240), Views(10_240, 3, 10_240)
    np.testing.assert_array_equal(views(x), np.vstack([views(x[i : i + 1]) for i in range(19)]))


@pytest.mark.parametrize(
    ("rate", "channels", "n_times"), [(50, 1, 64), (96_000, 2, 127), (1000, 8, 1009), (48_000, 1, 192_000)]
)
def test_any_format_and_any_signal_give_finite_features(rate, channels, n_times):
    x = noise(3, channels, n_times)
    x[1] = np.sin(np.pi / 4 * np.arange(n_times))
    x[2] = np.arange(n_times) == 9
    assert np.isfinite(Views(rate, channels, n_times)(x)).all()


def test_a_blow_is_seen_wherever_it_falls_in_the_window():
    views = Views(10_240, 1, 10_240)
    x = np.repeat(noise(1, 1, 10_240), 4, axis=0)
    x[[1, 2, 3], 0, [30, 5000, 10_210]] += 60
    peaks = views(x)[:, views.layout["blows"].columns].max(axis=1)
    assert (peaks[1:] > peaks[0] + 1).all()


def test_the_kernels_on_series_equal_their_definitions():
    levels = noise(1, 3, 40)
    x = levels[0]
    np.testing.assert_allclose(view_kernels.contrasts(levels)[0], (x[:, None] - x / 2).max(axis=2), atol=1e-6)
    bursts = view_kernels.bursts(levels, 2)[0, 1]
    for held, length in zip(bursts, (2, 4, 8, 16), strict=False):
        np.testing.assert_array_equal(
            held[: 41 - length], [x[1, f : f + length].min() for f in range(41 - length)]
        )
    np.testing.assert_array_equal(bursts[4, :37], x[1, 3:] - x[1, :-3])
