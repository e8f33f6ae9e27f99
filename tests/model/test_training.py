import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from tones import RATE, campaign, tone, write

import millwatch
from millwatch import MillwatchError, Recording

COLUMNS = ["file", "start_s", "end_s", "status", "label", "confidence"]


@pytest.mark.parametrize("method", ["auto", "ewt-mfe-pnn"])
@pytest.mark.parametrize("labels", [("1", "2", "3"), ("欠负荷", "NA", "None", "007")])
def test_labels_come_back_as_given_through_the_model_file(tmp_path, labels, method):
    millwatch.train(campaign(tmp_path, labels), method).save(tmp_path / "m.mw")
    model = millwatch.load_model(tmp_path / "m.mw")
    for index, label in enumerate(labels):
        rows = model.predict(Recording(tone(100 + 70 * index, 3.5, seed=99), RATE))
        assert list(rows) == COLUMNS + [f"p_{name}" for name in sorted(labels)] + [
            "novelty",
            "reason",
            "time",
        ]
        assert rows["label"].tolist() == [label] * 3
        assert rows["status"].eq("ok").all()
        assert rows["end_s"].tolist() == [1, 2, 3]
        np.testing.assert_allclose(rows.filter(like="p_").sum(axis=1), 1)
        np.testing.assert_array_equal(rows["confidence"], rows[f"p_{label}"])


def test_a_folder_of_labels_with_one_window_a_class_trains(tmp_path):
    write(tmp_path / "low" / "a.wav", tone(100, 1))
    write(tmp_path / "high" / "a.wav", tone(300, 1, seed=1))
    assert millwatch.train(tmp_path).predict(Recording(tone(300, 2, seed=5), RATE))["label"].eq("high").all()


def test_mixed_rates_train_at_the_lowest(tmp_path):
    for index, rate in enumerate([8000, 4000, 2000, 4000]):
        write(
            tmp_path / "ab"[index % 2] / f"{index}.wav",
            tone(100 + 200 * (index % 2), rate=rate, seed=index),
            rate,
        )
    model = millwatch.train(tmp_path)
    assert model.rate_hz == 2000
    rows = model.predict(Recording(tone(300, rate=44_100, seed=9), 44_100))
    assert (rows["label"] + rows["status"]).tolist() == ["bok"] * 4


def test_a_subset_of_the_labels(crusher_data):
    assert millwatch.train(crusher_data, "loudness", labels="Coal, iron").labels == ("coal", "iron")
    with pytest.raises(MillwatchError, match=r"No recording is labelled rock.*coal, idle"):
        millwatch.train(crusher_data, labels=["coal", "rock"])


def test_dead_and_short_stretches_are_left_out_with_a_message(tmp_path, caplog):
    data = campaign(tmp_path, repeats=3)
    broken = tone(100)
    broken[0, :RATE], broken[0, 2 * RATE + 5] = 0, np.nan
    write(tmp_path / "0_0.wav", broken)
    write(tmp_path / "1_0.wav", tone(170, 0.5))
    model = millwatch.train(data)
    assert [row["n_windows"] for row in model.trained_on] == [2, 4, 4, 4, 4]
    assert "0_0.wav: 2 of 4 windows" in caplog.text
    assert "shorter than one window are left out: 1 in 1_0.wav" in caplog.text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"window_s": 10}, "shorter than one window of 10 s"),
        ({"window_s": 0.001}, "holds 2 samples"),
        ({"window_s": 1e9}, "Choose a --window between"),
        ({"window_s": float("nan")}, "above 0"),
        ({"method": "svm"}, "no method 'svm'.*auto"),
        ({"method": "ewt-mfe-pnn", "labels": ["low"]}, "only one class, low"),
        ({"method": "ewt-mfe-pnn", "settings": {"modes": 3}}, "'modes' is not a setting.*n_modes"),
        ({"method": "ewt-mfe-pnn", "settings": {"n_modes": "many"}}, "n_modes should be .* not 'many'"),
        ({"bounds": (20, 40)}, "needs a level column"),
        ({"seed": -1}, "seed must be"),
    ],
)
def test_mistakes_name_their_cause(tmp_path, options, message):
    with pytest.raises(MillwatchError, match=message):
        millwatch.train(campaign(tmp_path), **options)


def test_a_channel_that_is_dead_throughout_is_named(tmp_path, caplog):
    data = campaign(tmp_path, channels=2)
    for name in ("1_0.wav", "1_1.wav"):
        write(tmp_path / name, tone(170, channels=2) * [[1], [0]])
    with pytest.raises(MillwatchError, match="no window labelled high is usable"):
        millwatch.train(data)
    assert "channel 2 is flat" in caplog.text


def test_files_with_other_channels_are_refused(tmp_path):
    data = campaign(tmp_path)
    write(tmp_path / "1_1.wav", tone(170, channels=2))
    with pytest.raises(MillwatchError, match=r"1_1.wav: it has 2 channels, but 0_0.wav has 1 channel"):
        millwatch.train(data)


def test_reordered_columns_give_the_same_rows(tmp_path):
    def table(path, x):
        path.parent.mkdir(exist_ok=True)
        pd.DataFrame(x).to_csv(path, index=False)
        return path

    for seed, (label, pitch) in enumerate([("a", 100), ("b", 150)]):
        x = tone(pitch, channels=2, seed=seed)
        table(tmp_path / label / "x.csv", {"inlet": x[0], "outlet": x[1]})
    model = millwatch.train(tmp_path, rate_hz=RATE)
    swapped = table(tmp_path / "swapped.csv", {"Outlet": x[1], "spare": x[0] * 0, "inlet": x[0]})
    rows = [
        model.predict(path, rate_hz=RATE).drop(columns="file") for path in (tmp_path / "b" / "x.csv", swapped)
    ]
    pd.testing.assert_frame_equal(*rows)


def test_windows_that_spill_to_disk_give_the_same_model(mill_data, mill_model, monkeypatch):
    monkeypatch.setattr("millwatch.model.training.spool._IN_MEMORY_BYTES", 1000)
    pd.testing.assert_frame_equal(
        millwatch.train(mill_data).predict(mill_data), mill_model.predict(mill_data)
    )


def test_training_leaves_the_global_random_state_alone(mill_data):
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    millwatch.train(mill_data, "ewt-mfe-pnn")
    np.testing.assert_array_equal(np.random.get_state()[1], before)  # noqa: NPY002


@pytest.mark.parametrize("method", ["auto", "ewt-mfe-pnn"])
def test_one_thread_and_two_write_the_same_file(mill_data, tmp_path, method):
    for threads in "12":
        limits = dict.fromkeys(["NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], threads)
        command = ["train", mill_data, "--method", method, "-o", tmp_path / threads]
        subprocess.run([sys.executable, "-m", "millwatch", *command], env=os.environ | limits, check=True)
    assert (tmp_path / "1").read_bytes() == (tmp_path / "2").read_bytes()


@pytest.mark.parametrize("choice", ["2,1", "2"])
def test_channels_picked_by_number_are_picked_again(tmp_path, choice):
    millwatch.train(campaign(tmp_path, channels=2), channels=choice).save(tmp_path / "m.mw")
    model, path = millwatch.load_model(tmp_path / "m.mw"), tmp_path / "1_0.wav"
    for given in (path, millwatch.read(path), millwatch.read(path, channels=choice)):
        rows = model.predict(given)
        assert (rows["label"] + rows["status"]).tolist() == ["highok"] * 4


def test_known_units_are_converted(tmp_path):
    for seed, (label, pitch) in enumerate([("a", 100), ("b", 170)]):
        (tmp_path / label).mkdir()
        pd.DataFrame({"shell [g]": tone(pitch, seed=seed)[0]}).to_csv(tmp_path / label / "x.csv", index=False)
    model, x = millwatch.train(tmp_path, rate_hz=RATE), tone(170, seed=5)
    rows = [
        model.predict(Recording(x * size, RATE, units=[unit]))
        for unit, size in [("g", 1), ("m/s²", 9.80665), ("mg", 1000)]
    ]
    for other in rows[1:]:
        pd.testing.assert_frame_equal(other, rows[0], atol=1e-6)


def test_a_status_is_no_label(tmp_path):
    with pytest.raises(MillwatchError, match="unfamiliar is a status"):
        millwatch.train(campaign(tmp_path, ["normal", "Unfamiliar"]))


def test_groups_given_on_some_rows_only_are_refused(tmp_path):
    data = campaign(tmp_path)
    pd.read_csv(data).assign(group=["monday", None, "tuesday", None]).to_csv(data, index=False)
    with pytest.raises(MillwatchError, match="row 3 has no group, while row 2 has one"):
        millwatch.train(data)
