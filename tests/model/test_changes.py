"""The changes that training prepares for, against what they should do to a known signal."""

import numpy as np
import pytest
from scipy import signal

from millwatch.features.layout import FeatureGroup
from millwatch.features.sets import STANDARD
from millwatch.features.warping import StandardWarp, Warp
from millwatch.features.windows import WindowFormat, Windows
from millwatch.learn.folds import deal
from millwatch.learn.moments import prepared_moments
from millwatch.model.training.changes import Change, Changer
from millwatch.model.training.spool import Quota

RATE_HZ, TONE_HZ, RESONANCE_HZ = 8000, 700, 2000


class Extreme:
    """A generator that draws the top of every range."""

    def uniform(self, low, high, size=None):
        return np.full(size or (), high)


@pytest.fixture(scope="module")
def windows():
    ringing = signal.lfilter(
        *signal.iirpeak(RESONANCE_HZ, 25, RATE_HZ), np.random.default_rng(0).normal(size=16 * RATE_HZ)
    )
    x = ringing + 0.1 * np.sin(2 * np.pi * TONE_HZ * np.arange(len(ringing)) / RATE_HZ)
    return x.reshape(16, 1, -1).astype(np.float32)


def tone_and_resonance(x):
    hz, power = signal.welch(x.ravel(), RATE_HZ, nperseg=RATE_HZ, noverlap=0)
    top = (hz > 1200) & (power > power[hz > 1200].max() / 10)
    return hz[power[hz < 1200].argmax()], np.average(hz[top], weights=power[top])


@pytest.mark.parametrize(
    ("change", "moves"), [(Change(wear=0.03), (1, 1.03)), (Change(drift=0.03), (1.03, 1.03))]
)
def test_wear_moves_the_resonances_alone_and_drift_moves_the_tones_too(windows, change, moves):
    changer = Changer(windows, Extreme())
    changed = np.array([changer(index, change) for index in range(len(windows))])
    np.testing.assert_allclose(
        np.divide(tone_and_resonance(changed), (TONE_HZ, RESONANCE_HZ)), moves, atol=0.004
    )
    assert changed.std() == pytest.approx(windows.std(), rel=0.1)


def test_gain_and_noise_have_their_stated_size(windows):
    changer, x = Changer(windows, np.random.default_rng(0)), windows[0] - windows[0].mean()
    np.testing.assert_allclose(Changer(windows, Extreme())(0, Change(gain_db=20)), 10 * x, atol=1e-4)
    added = [changer(0, Change(noise_under_db=(20, 20))) - x for _ in range(20)]
    assert np.std(added) == pytest.approx(windows.std() / 10, rel=0.1)


def test_the_noise_floor_rises_by_its_stated_size_and_never_buries_the_machine(windows):
    class Highest(np.random.Generator):
        uniform = Extreme.uniform

    def raised(noise_rms):
        noisy = windows + np.random.default_rng(1).normal(0, noise_rms, windows.shape).astype(np.float32)
        changer = Changer(noisy, Highest(np.random.PCG64(0)))
        return np.std([changer(i, Change(floor_db=6)) - noisy[i] for i in range(len(noisy))]), noisy.std()

    assert raised(0.02)[0] == pytest.approx(0.02 * np.sqrt(10**0.6 - 1), rel=0.15)
    added, whole = raised(1)
    assert added == pytest.approx(whole / np.sqrt(10), rel=0.05)


def test_a_selection_of_windows_has_only_its_own_copies():
    window = WindowFormat(1, 1, 64)
    samples = np.arange(5, dtype=np.float32)[:, None, None] + np.zeros((1, 64), np.float32)
    origins = np.array([0, 0, 3, 4])
    windows = Windows.of(samples, window).with_copies(Windows.of(samples[origins], window), origins)
    copies, behind = windows.take([4, 1, 0]).copies()
    assert (next(copies.batches())[:, 0, 0].tolist(), behind.tolist()) == ([0, 0, 4], [2, 2, 0])


def test_prepared_moments_leave_out_the_copies_of_the_held_out_fold():
    rng = np.random.default_rng(0)
    x, classes, origins = rng.normal(size=(90, 3)), np.arange(60) % 2, rng.integers(60, size=30)
    folds = deal(classes, np.arange(60) // 6)
    for fold, moments in enumerate(prepared_moments(x, classes, folds, origins, 0.5)):
        kept = folds != fold
        means = np.array([x[:60][kept & (classes == each)].mean(axis=0) for each in (0, 1)])
        own, moved = (x[:60] - means[classes])[kept], (x[60:] - x[origins])[kept[origins]]
        np.testing.assert_allclose(
            moments.covariance, own.T @ own / len(own) + 0.5 * moved.T @ moved / len(moved)
        )
        np.testing.assert_array_equal(moments.held_out, ~np.append(kept, kept[origins]))


def test_a_warp_moves_the_peak_of_each_channel_and_leaves_other_groups():
    hz = np.arange(1.0, 101)
    layout = {"spectrum": FeatureGroup(slice(0, 200), hz), "other": FeatureGroup(slice(200, 203))}
    moved = Warp.of(layout, 0.9)(np.float32(np.concatenate([hz == 50, hz == 80, [1, 2, 3]])))
    assert (hz[moved[:200].reshape(2, -1).argmax(axis=1)].tolist(), moved[200:].tolist()) == (
        [45, 72],
        [1, 2, 3],
    )


def test_the_bands_of_a_warped_row_are_those_of_the_resampled_signal(windows):
    window = WindowFormat(RATE_HZ, 1, RATE_HZ)
    changer, extract = Changer(windows, Extreme()), STANDARD.extractor(window)
    drifted = extract(np.array([changer(index, Change(drift=0.06)) for index in range(len(windows))]))
    rows, near = extract(windows), extract.layout["bands"].of_channel(0)[-10:]
    summed, interpolated = (
        np.abs((warp.of(extract.layout, 1.06)(rows) - drifted).mean(axis=0)[near]).max()
        for warp in (StandardWarp, Warp)
    )
    assert summed < 0.2 and interpolated > 0.6


def test_a_quota_spreads_its_picks_over_the_segment():
    picked = np.flatnonzero(Quota(20).picks(np.arange(1000.0), 1000))
    assert 18 <= len(picked) <= 22 and np.diff(picked).max() < 100
