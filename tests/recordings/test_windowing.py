from itertools import pairwise

import numpy as np
import pytest

from millwatch import MillwatchError
from millwatch.recordings.windowing import Windower


def cut(samples, block, source_rate=1000, rate=1000, n_times=100, hop=100):
    windower, cuts = Windower(source_rate, rate, len(samples), n_times, hop, 7), []
    reused = np.empty((len(samples), block))
    for start in range(0, samples.shape[1], block):
        part = samples[:, start : start + block]
        reused[:, : part.shape[1]] = part
        cuts += windower.push(reused[:, : part.shape[1]])
    cuts += windower.finish()
    return joined(cuts)


def joined(cuts):
    return [
        np.concatenate(parts)
        for parts in zip(*((c.start_s, c.samples, c.original.windows()) for c in cuts), strict=True)
    ]


@pytest.mark.parametrize("source_rate", [1000, 996, 2049.18, 44_100])
@pytest.mark.parametrize("hop", [25, 333])
def test_pieces_of_a_source_give_the_windows_of_the_whole(source_rate, hop):
    x = np.random.default_rng(0).normal(size=(2, round(23.05 * source_rate)))
    whole, cuts = cut(x, 5000, source_rate, hop=hop), []
    n = len(whole[0])
    for first, stop in pairwise([0, 1, n // 3, n // 2, n - 1, None]):
        windower = Windower(source_rate, 1000, 2, 100, hop, 7)
        assert abs(windower.count(x.shape[1]) - n) <= 1
        start, end = windower.keep_to(first, stop)
        cuts += [*windower.push(x[:, start:end]), *windower.finish()]
    start_s, windows, original = joined(cuts)
    np.testing.assert_array_equal(start_s, whole[0])
    np.testing.assert_array_equal(original, whole[2])
    centred = [w - w.mean(axis=-1, keepdims=True) for w in (windows, whole[1])]
    # Rates with no simple ratio may shift a piece by a hundredth of a sample.
    np.testing.assert_allclose(*centred, atol=0.03 if source_rate == 2049.18 else 1e-5)


@pytest.mark.parametrize(
    ("source_rate", "hop", "least"), [(1000, 25, 7), (1000, 100, 7), (2000, 100, 3), (1000, 900, 1)]
)
def test_windows_that_can_wait_come_in_batches_and_are_the_same(source_rate, hop, least):
    x = np.random.default_rng(0).normal(size=(2, 5 * source_rate))
    windower = Windower(source_rate, 1000, 2, 100, hop, 7)
    cuts = [each for block in np.array_split(x, 90, axis=1) for each in windower.push(block, can_wait=True)]
    assert all(least <= len(each.start_s) <= 10 for each in cuts) and len(cuts) > 3
    for got, wanted in zip(
        joined([*cuts, *windower.finish()]), cut(x, 5000, source_rate, hop=hop), strict=True
    ):
        np.testing.assert_allclose(got, wanted, atol=1e-12)


@pytest.mark.parametrize("block", [1, 137, 4096])
@pytest.mark.parametrize("hop", [25, 100, 333])
def test_windows_are_plain_slices_even_from_a_reused_buffer(block, hop):
    x = np.random.default_rng(0).normal(size=(2, 2345))
    start_s, windows, _ = cut(x, block, hop=hop)
    starts = range(0, 2345 - 100 + 1, hop)
    np.testing.assert_array_equal(windows, [x[:, start : start + 100] for start in starts])
    np.testing.assert_allclose(start_s, np.array(starts) / 1000)


@pytest.mark.parametrize("source_rate", [996, 1500, 2049.18, 44_100])
@pytest.mark.parametrize("hop", [25, 100, 333])
def test_resampling_keeps_a_tone_drops_its_alias_and_ignores_the_block_size(source_rate, hop):
    time_s = np.arange(round(2 * source_rate)) / source_rate
    x = 1e4 + np.sin(2 * np.pi * 50 * time_s) + (source_rate > 2000) * np.sin(2 * np.pi * 900 * time_s)
    start_s, windows, original = whole = cut(x[None], len(x), source_rate, hop=hop)
    assert len(start_s) == 1900 // hop + 1
    expected = np.sin(2 * np.pi * 50 * (start_s[:, None] + np.arange(100) / 1000))
    inner = (start_s >= 0.1) & (start_s <= 1.8)
    np.testing.assert_allclose(windows[inner, 0], expected[inner], atol=2e-3)
    assert original.shape[-1] == round(source_rate / 10)
    for got, wanted in zip(cut(x[None], 137, source_rate, hop=hop), whole, strict=True):
        np.testing.assert_allclose(got, wanted, atol=1e-12)


def test_a_missing_sample_spoils_only_its_own_window():
    x = np.random.default_rng(0).normal(size=(1, 4000))
    x[0, [0, 1100]] = np.nan
    _, windows, original = cut(x, 500, source_rate=2000)
    assert np.isfinite(windows).all()
    assert np.flatnonzero(np.isnan(original).any(axis=(1, 2))).tolist() == [0, 5]


def test_a_rounded_rate_is_not_resampled_and_a_lower_one_is_refused():
    x = np.random.default_rng(0).normal(size=(1, 300))
    np.testing.assert_array_equal(cut(x, 300, source_rate=1000.05)[1].ravel(), x[0])
    with pytest.raises(MillwatchError, match=r"800 Hz.*1000 Hz"):
        cut(x, 300, source_rate=800)
