"""Levels, faults and outlines, against NumPy and SciPy on the whole signal."""

import numpy as np
import pytest
from scipy.signal import welch

from millwatch.recordings import Recording, table
from millwatch.recordings.outline import Outliner, outline_of
from millwatch.recordings.summary import summarise

NOISE = np.random.default_rng(0).normal(size=30_000)


@pytest.fixture
def levels_of(tmp_path, monkeypatch):
    monkeypatch.setattr(table, "BLOCK_VALUES", 999)

    def levels_of(signal):
        np.save(tmp_path / "run.npy", signal)
        return summarise(tmp_path / "run.npy").channels[0]

    return levels_of


def test_levels_in_blocks_equal_those_of_the_whole(levels_of):
    x = NOISE + 1e6
    levels = levels_of(x)
    expected = (x.mean(), np.sqrt(np.mean(x**2)), x.std(), x.min(), x.max())
    assert (levels.mean, levels.rms, levels.std, levels.min, levels.max) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(
    ("signal", "faults"),
    [
        (NOISE, ()),
        (np.round(NOISE * 2), ()),
        (np.round(100 * np.sin(np.arange(30_000) * 0.1234)), ()),
        (np.zeros(500), ("flat: every sample is the same",)),
        (np.r_[NOISE[:9000], np.zeros(2500), NOISE[:9000]], ("flat in part: 2500 equal samples in a row",)),
        (np.clip(NOISE, -2, 2), (f"clipped: {np.sum(np.abs(NOISE) >= 2)} of 30000 samples",)),
        (np.r_[NOISE[:98], np.nan, np.inf], ("not finite: 2 of 100 samples",)),
    ],
)
def test_faults(levels_of, signal, faults):
    assert levels_of(signal).faults == faults


@pytest.mark.parametrize("block", [137, 4096, 30_000])
def test_an_outline_is_the_same_for_any_blocks(block):
    outliner = Outliner(1)
    for start in range(0, len(NOISE), block):
        outliner.add(NOISE[None, start : start + block])
    outline = outliner.result(500, None, ("",))
    np.testing.assert_allclose(outline.density[0], welch(NOISE, 500, nperseg=4096)[1])
    np.testing.assert_array_equal(outline.high[0], NOISE.reshape(-1, 8).max(axis=1))
    np.testing.assert_array_equal(outline.low[0], NOISE.reshape(-1, 8).min(axis=1))


def test_the_outline_of_a_short_recording():
    outline = outline_of(Recording(NOISE[:301], 500))
    np.testing.assert_allclose(
        [outline.frequencies, outline.density[0]], welch(NOISE[:301], 500, nperseg=301)
    )
