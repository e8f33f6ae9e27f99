import numpy as np
import pandas as pd
import pytest
import soxr
from live import RATE, crusher_signal, mill_signal, with_iron, write_wav
from made_up import with_iron_rule

import millwatch


def assert_same(rows, expected):
    expected = expected.drop(columns="time")
    rows = pd.DataFrame(rows)[expected.columns]
    for column in expected.columns.drop("file"):
        if column in ("status", "label", "reason"):
            assert rows[column].fillna("").tolist() == expected[column].fillna("").tolist()
        else:
            np.testing.assert_allclose(rows[column].astype(float), expected[column], atol=1e-4)


@pytest.mark.parametrize(("block", "rate"), [(137, RATE), (4096, RATE), (10**6, RATE), (1000, 16_000)])
def test_any_block_size_gives_the_rows_and_events_of_predict(rig, crusher_path, block, rate):
    signal = soxr.resample(with_iron().T, RATE, rate).T
    signal[1, 13 * rate :] = 0
    live = rig({"model": crusher_path})
    live.feed(signal, block=block, rate=rate)
    live.finish()

    model, recording = millwatch.load_model(crusher_path), millwatch.Recording(signal, rate)
    expected = model.predict(recording)
    assert {"coal", "iron"} <= set(expected.label) and "degraded" in set(expected.status)
    assert_same([reading.row for reading in live.readings()], expected)
    raised = [change.signal_s for change in live.changes("iron") if change.change == "raised"]
    assert raised == pytest.approx(model.events(recording, "iron").raised_s.tolist()) and raised


def test_a_new_signal_is_not_judged_by_the_feed_of_the_one_before(rig, crusher_path):
    live, trends = rig({"model": crusher_path}), []
    for signal in with_iron(), crusher_signal(("iron", 11)), with_iron():
        n_before = len(live.readings())
        live.feed(signal)
        live.finish()
        trends.append([reading.trend for reading in live.readings()[n_before:]])
    assert max(trends[0]) > 0.5 and trends[2] == pytest.approx(trends[0], rel=1e-3)


def test_single_samples_give_the_same_rows(rig, mill_path):
    signal = mill_signal((30, 2))
    live = rig({"model": mill_path})
    live.feed(signal, block=1)
    expected = millwatch.load_model(mill_path).predict(millwatch.Recording(signal, RATE))
    assert_same([reading.row for reading in live.readings()], expected)


def test_a_hop_that_does_not_divide_the_window_leaves_the_rows_alone(rig, crusher_path, tmp_path):
    model = with_iron_rule(millwatch.load_model(crusher_path), 0.3, 2.0, 3)
    model.save(tmp_path / "odd.mw")
    live = rig({"model": "odd.mw"})
    live.feed(with_iron(), block=5000)
    recording = millwatch.Recording(with_iron(), RATE)
    assert_same([reading.row for reading in live.readings()], model.predict(recording))
    assert live.changes("iron")[0].signal_s == pytest.approx(model.events(recording, "iron").raised_s[0])


def test_the_command_replays_a_file_and_leaves_nothing_behind(launch, crusher_path, tmp_path):
    write_wav(tmp_path / "shift.wav", with_iron())
    live = launch(crusher_path, "--source", "shift.wav", "--speed", 1000, "--stale-after", 600)
    assert live.wait() == 0
    rows = live.having(type="reading")
    assert_same(rows, millwatch.load_model(crusher_path).predict(tmp_path / "shift.wav"))
    assert {row["file"] for row in rows} == {"shift.wav"}
    assert [line["change"] for line in live.having(type="alarm")] == ["raised", "cleared"]
    assert [path.name for path in tmp_path.iterdir()] == ["shift.wav"]


def test_raw_samples_on_standard_input_give_the_same_rows(launch, crusher_path):
    counts = np.round(crusher_signal(("coal", 3)) * 32768).astype("<i2")
    interleaved = np.vstack([np.zeros_like(counts[:1]), counts[::-1]]).T.tobytes()
    live = launch(crusher_path, "--source", "-", "--rate", RATE, "--input-channels", 4, "--channels", "4,3,2")
    live.process.stdin.write(interleaved + b"\1")
    live.process.stdin.close()
    assert live.wait() == 0
    expected = millwatch.load_model(crusher_path).predict(millwatch.Recording(counts / 32768, RATE))
    assert_same(live.having(type="reading"), expected)


def test_no_window_spans_lost_samples(rig, mill_path):
    signal = mill_signal((30, 5))
    live = rig({"model": mill_path})
    live.feed(signal[:, : 3 * RATE // 2])
    live.feed(signal[:, : 5 * RATE // 2], lost=RATE // 4)
    assert [reading.row["start_s"] for reading in live.readings()] == [0, 1.75, 2.75]
    assert (live.status().lost_samples, live.status().gaps) == (RATE // 4, 1)
