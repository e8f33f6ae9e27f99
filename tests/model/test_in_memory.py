import numpy as np
import pandas as pd
import pytest
import soundfile
from tones import RATE, campaign, tone

import millwatch
from millwatch import MillwatchError, Recording


@pytest.fixture
def listed(tmp_path):
    rows = pd.read_csv(campaign(tmp_path, channels=2, repeats=3))
    return rows.assign(
        file=[tmp_path / name for name in rows["file"]], group=list("abcabc"), start_s=0.5, end_s=3.6
    )


def test_recordings_in_memory_give_the_model_and_the_scores_of_their_files(listed):
    held = listed.assign(file=listed["file"].map(millwatch.read))
    probe = Recording(tone(130, channels=2), RATE)
    pd.testing.assert_frame_equal(*(millwatch.train(rows).predict(probe) for rows in (listed, held)))
    scores = [millwatch.evaluate(rows).predictions.drop(columns="file") for rows in (listed, held)]
    pd.testing.assert_frame_equal(*scores)


def test_a_mapping_gives_each_label_its_recordings_as_groups_of_their_own():
    data = {1: [Recording(tone(100, seed=seed), RATE) for seed in (1, 2)], "high": Recording(tone(170), RATE)}
    windows = millwatch.load_windows(data, 2)
    assert windows.labels.tolist() == ["1"] * 4 + ["high"] * 2
    assert len(set(windows.groups)) == 3
    assert set(millwatch.train(data).predict(Recording(tone(170, seed=5), RATE))["label"]) == {"high"}


def test_a_mapping_takes_folders_and_a_mistake_in_every_file_is_not_listed_for_each(tmp_path):
    for index in range(30):
        (folder := tmp_path / "ab"[index % 2]).mkdir(exist_ok=True)
        soundfile.write(folder / f"{index}.wav", np.random.default_rng(index).normal(0, 0.1, 1000), 1000)
    data = {"low": tmp_path / "a", "high": [str(tmp_path / "b")]}
    assert sorted(millwatch.load_windows(data).labels) == ["high"] * 15 + ["low"] * 15
    with pytest.raises(MillwatchError, match=r"^30 recordings(.*\n){21}  And 10 more like these\.$"):
        millwatch.load_windows(data, channels=[2])


def test_loaded_windows_are_centred_slices_of_the_files(listed):
    windows = millwatch.load_windows(listed.assign(level=range(6)), channels=[2])
    slices = np.concatenate(
        [millwatch.read(file).samples[1, 1000:7000].reshape(3, 1, -1) for file in listed["file"]]
    )
    np.testing.assert_allclose(windows.samples, slices - slices.mean(axis=-1, keepdims=True), atol=1e-7)
    assert (windows.rate_hz, windows.start_s[:4].tolist()) == (RATE, [0.5, 1.5, 2.5, 0.5])
    assert [each[::3].tolist() for each in (windows.labels, windows.levels, windows.groups)] == [
        listed["label"].tolist(),
        list(range(6)),
        list("abcabc"),
    ]


@pytest.mark.parametrize(
    ("arguments", "options", "cause"),
    [
        ((np.zeros((4, 1, 99)), np.arange(4)), {}, "Recording"),
        (({"a": np.zeros(9999)},), {}, "Recording"),
        (({"a": Recording(tone(100, channels=2), RATE)},), {"channels": [1]}, "are for files"),
    ],
)
def test_arrays_are_refused_with_the_way_to_give_them(arguments, options, cause):
    with pytest.raises(MillwatchError, match=cause):
        millwatch.train(*arguments, **options)
