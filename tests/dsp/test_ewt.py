from itertools import pairwise

import numpy as np
import pytest
from naive import ewt as naive

from millwatch import MillwatchError, dsp, simulate
from millwatch.dsp.ewt_filters import squared_filters


def noisy_tones(n_times, frequencies=(0.05, 0.2), seed=0):
    tones = sum(3 * np.sin(2 * np.pi * f * np.arange(n_times)) for f in frequencies)
    return tones + np.random.default_rng(seed).normal(size=n_times)


@pytest.mark.parametrize("transition", [0.1, 1.0])
@pytest.mark.parametrize(
    "bands_hz", [[(0, 40), (40, 130.5), (130.5, 500)], [(20, 60), (200, 210), (210, 480)]]
)
def test_modes_equal_the_printed_equations(bands_hz, transition):
    x = noisy_tones(480)
    parts = dsp.ewt(x, rate_hz=1000, bands=bands_hz, transition=transition)
    np.testing.assert_allclose(parts.modes, naive.modes(x, 1000, bands_hz, transition), atol=1e-11)
    np.testing.assert_array_equal(parts.bands_hz, bands_hz)


@pytest.mark.parametrize("seed", range(10))
def test_filters_that_tile_the_axis_add_up_to_one(seed):
    rng = np.random.default_rng(seed)
    bands = np.array(list(pairwise([0, *np.sort(rng.random(8) ** 3), 1])))
    total = np.zeros(999)
    for bins, gains in squared_filters(bands, 999, rng.choice([0.01, 0.5, 1])):
        total[bins] += gains
        assert (gains >= 0).all()
    np.testing.assert_allclose(total, 1, rtol=0, atol=1e-12)


@pytest.mark.parametrize("bands", ["adaptive", "classic"])
@pytest.mark.parametrize("n_times", [2, 3, 5, 17, 127, 128, 129, 1009, 12940, 262_147])
def test_modes_and_residue_are_the_signal(n_times, bands):
    x = noisy_tones(n_times)
    parts = dsp.ewt(x, rate_hz=1, bands=bands)
    assert parts.modes.shape == (len(parts.bands_hz), n_times)
    np.testing.assert_allclose(parts.modes.sum(axis=0) + parts.residue, x, rtol=0, atol=1e-10)
    assert dsp.ewt_denoise(x, rate_hz=1, bands=bands).shape == x.shape
    if bands == "classic":
        assert np.abs(parts.residue).max() < 1e-10


def test_the_papers_signal_is_taken_apart_and_denoised():
    figures = []
    for seed in range(50):
        signal = simulate.paper_signal(seed=seed)
        modes = dsp.ewt(signal.noisy, rate_hz=1000).modes
        gain_db = signal.snr_db(dsp.ewt_denoise(signal.noisy, rate_hz=1000)) - signal.snr_db(signal.noisy)
        figures.append([*np.corrcoef(signal.components, modes)[:3, 3:].max(axis=1), gain_db])
    assert (np.median(figures, axis=0) >= [0.95, 0.95, 0.95, 10]).all()


def test_the_papers_signal_without_noise_keeps_its_trend():
    signal = simulate.paper_signal()
    modes = dsp.ewt(signal.clean, rate_hz=1000).modes
    assert np.corrcoef(signal.components, modes)[:3, 3:].max(axis=1).min() > 0.98


def test_a_batch_equals_each_signal_alone_and_is_padded():
    x = np.array([noisy_tones(1000, f) for f in [(0.1,), (0.1, 0.2, 0.3), (0.2, 0.4), ()]]).reshape(2, 2, -1)
    batch, denoised = dsp.ewt(x, rate_hz=1), dsp.ewt_denoise(x, rate_hz=1)
    assert batch.modes.shape == (2, 2, 3, 1000)
    np.testing.assert_allclose(dsp.sensitive_modes(x, batch.modes).signal, denoised, atol=1e-12)
    for index in np.ndindex(2, 2):
        alone = dsp.ewt(x[index], rate_hz=1)
        n_bands = len(alone.modes)
        np.testing.assert_array_equal(batch.modes[index][:n_bands], alone.modes)
        np.testing.assert_array_equal(batch.bands_hz[index][:n_bands], alone.bands_hz)
        np.testing.assert_array_equal(batch.residue[index], alone.residue)
        np.testing.assert_array_equal(denoised[index], dsp.ewt_denoise(x[index], rate_hz=1))
        assert not batch.modes[index][n_bands:].any()
        assert np.isnan(batch.bands_hz[index][n_bands:]).all()


@pytest.mark.parametrize("gain", [1, 1e-170, 1e160])
@pytest.mark.parametrize("n_times", [960, 961], ids=["in the spectrum", "in time"])
def test_denoising_sums_the_sensitive_modes_or_all(n_times, gain):
    bands, n_kept = np.linspace(0, 0.48, 12).reshape(6, 2), set()
    for seed in range(40):
        x = gain * (
            noisy_tones(n_times, (0.02, 0.2)[: 1 + seed % 2], seed) + np.linspace(5, 5 + seed / 4, n_times)
        )
        modes = dsp.ewt(x, rate_hz=1, bands=bands).modes
        chosen = dsp.sensitive_modes(x, modes)
        n_kept.add(chosen.selected.sum())
        for select, expected in (True, chosen.signal), (False, modes.sum(axis=0)):
            denoised = dsp.ewt_denoise(x, rate_hz=1, bands=bands, select=select)
            np.testing.assert_allclose(denoised, expected, rtol=0, atol=1e-12 * gain)
    assert len(n_kept) > 1


@pytest.mark.parametrize("level", [0.0, 0.1, 1e6])
def test_a_constant_is_one_mode(level):
    x = np.full(501, level)
    assert dsp.ewt(x, rate_hz=2).bands_hz.tolist() == [[0, 1]]
    np.testing.assert_allclose(dsp.ewt_denoise(x, rate_hz=2), x)


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        ([0, np.nan, 1], {}, "NaN"),
        (np.ones(64), {"rate_hz": 0}, "rate_hz"),
        (np.ones(64), {"n_modes": 0}, "n_modes"),
        (np.ones(64), {"transition": 1.5}, "transition"),
        (np.ones(64), {"bands": "otsu"}, "'adaptive', 'classic' or"),
        (np.ones(64), {"bands": [10, 20, 30]}, "pairs"),
        (np.ones(64), {"bands": [(10, 30), (20, 40)]}, "overlapping"),
        (np.ones(64), {"bands": [(10, 51)]}, "50 Hz"),
        (np.ones(64), {"bands": [(10, np.nan)]}, "must rise"),
    ],
)
def test_mistakes_are_named(x, options, message):
    with pytest.raises(MillwatchError, match=message):
        dsp.ewt(x, **{"rate_hz": 100, **options})
