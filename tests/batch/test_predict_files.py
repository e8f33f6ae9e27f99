import pickle
import shutil
import sqlite3
import subprocess
import sys
import tracemalloc
from contextlib import closing

import pandas as pd
import polars as pl
import psutil
import pytest
import soundfile
from tones import RATE, campaign, tone

import millwatch
from millwatch import MillwatchError, predict_files
from millwatch.batch import pieces, predicting, run, workers


def read_rows(path):
    """Pandas would take a column of texts that is empty for numbers."""
    return pd.read_csv(path, dtype={"reason": "str", "time": "str"})


def stop_after(finished, n_pieces):
    def then():
        if len(finished) >= n_pieces:
            del finished.then
            raise KeyboardInterrupt

    finished.then = then


@pytest.mark.parametrize("hop_s", [None, 0.7])
def test_pieces_give_the_rows_of_whole_recordings(crusher_model, archive, tmp_path, finished, hop_s):
    assert predict_files(crusher_model, archive, tmp_path / "rows.csv", hop_s=hop_s) == []
    whole = crusher_model.predict(archive, hop_s=hop_s)
    pd.testing.assert_frame_equal(read_rows(tmp_path / "rows.csv"), whole, atol=1e-4)
    assert len(finished) > 23 + 30
    assert [path.name for path in tmp_path.iterdir()] == ["rows.csv"]


def test_a_warning_from_a_later_piece_of_a_long_recording_is_shown(crusher_model, archive, tmp_path, caplog):
    samples, rate_hz = soundfile.read(archive / "long.wav", 12 * 10_240)
    samples[round(9.5 * rate_hz), 1] = 50
    soundfile.write(tmp_path / "spike.wav", samples, rate_hz, "FLOAT")
    predict_files(crusher_model, tmp_path / "spike.wav", tmp_path / "rows.csv")
    assert caplog.text.count("electrical spikes were taken out between 9 and 10 s: 1 on channel 2") == 1


def test_stretches_of_a_manifest_are_split_too(crusher_model, archive, tmp_path):
    listed = tmp_path / "list.csv"
    listed.write_text(f"file,start_s,end_s\n{archive}/long.wav,2.5,33.2\n{archive}/fast.wav,11,900\n")
    predict_files(crusher_model, listed, tmp_path / "rows.csv")
    rows = read_rows(tmp_path / "rows.csv")
    assert rows["start_s"].tolist() == [*(2.5 + k for k in range(30)), *range(11, 40)]
    pd.testing.assert_frame_equal(rows, crusher_model.predict(listed), atol=1e-4)


def test_events_run_across_the_pieces(crusher_model, crusher_data, tmp_path):
    recording = crusher_data.parent / "continuous" / "long01.wav"
    predict_files(crusher_model, recording, tmp_path / "iron.csv", event="iron")
    whole = crusher_model.events(recording, "iron")
    assert len(whole) > 0
    pd.testing.assert_frame_equal(read_rows(tmp_path / "iron.csv"), whole, atol=1e-6)


def test_parquet_holds_text_as_given_and_nothing_where_a_sensor_is_dead(
    mill_model, mill_data, tmp_path, monkeypatch
):
    monkeypatch.setattr(predicting, "_TABLE_ROWS", 3)
    samples, rate_hz = soundfile.read(next(mill_data.parent.rglob("*.wav")))
    samples[:rate_hz] = 0
    for name in ("=1+1.wav", "欠负荷.wav"):
        (tmp_path / "in").mkdir(exist_ok=True)
        soundfile.write(tmp_path / "in" / name, samples, rate_hz, "FLOAT")
    predict_files(mill_model, tmp_path / "in", tmp_path / "[a]" / "rows.parquet")
    assert [path.name for path in (tmp_path / "[a]").iterdir()] == ["rows.parquet"]
    rows = pl.read_parquet(tmp_path / "[a]" / "rows.parquet", glob=False)
    assert rows.drop("reason").row(0) == ("=1+1.wav", 0, 1, "sensor_fault", *[None] * 10)
    pd.testing.assert_frame_equal(
        pd.DataFrame(rows.to_dict(as_series=False)).astype({"time": "str"}),
        mill_model.predict(tmp_path / "in"),
    )


def test_one_core_threads_and_processes_write_the_same_bytes(crusher_model, archive, tmp_path, monkeypatch):
    for jobs in (1, 3):
        with millwatch.use_cores(jobs):
            predict_files(crusher_model, archive, tmp_path / f"{jobs}.csv")
    pools, read_in_processes = [], workers.read_in_processes
    monkeypatch.setattr(workers, "read_in_processes", lambda *a: pools.append(a) or read_in_processes(*a))
    monkeypatch.setattr(workers, "_START_S", -1e9)
    with millwatch.use_cores(2):
        predict_files(crusher_model, archive, tmp_path / "processes.csv")
    assert len(pools) == 1
    assert len({path.read_bytes() for path in tmp_path.iterdir()}) == 1


def test_a_stopped_run_resumes_and_reads_no_piece_twice(crusher_model, archive, tmp_path, finished, caplog):
    predict_files(crusher_model, archive, tmp_path / "whole.csv")
    every_piece = sorted(finished)
    finished.clear()
    (output := tmp_path / "rows.csv").write_text("old results")
    for n_pieces in (5, 25):
        stop_after(finished, n_pieces)
        with pytest.raises(KeyboardInterrupt), millwatch.use_cores(1):
            predict_files(crusher_model, archive, output)
        assert output.read_text() == "old results"
    assert "rows.csv.unfinished" in caplog.text
    predict_files(crusher_model, archive, output)
    assert sorted(finished) == every_piece
    assert output.read_bytes() == (tmp_path / "whole.csv").read_bytes()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["rows.csv", "whole.csv"]


@pytest.mark.parametrize("change", ["file", "model", "hop"])
def test_resuming_never_reuses_what_has_changed(
    crusher_model, crusher_data, archive, tmp_path, finished, change
):
    recording = shutil.copy(archive / "short00.wav", tmp_path / "a.wav")
    stop_after(finished, 1)
    with pytest.raises(KeyboardInterrupt):
        predict_files(crusher_model, recording, tmp_path / "rows.csv")
    if change == "file":
        shutil.copy(archive / "short07.wav", recording)
    model = millwatch.train(crusher_data, "loudness") if change == "model" else crusher_model
    hop_s = 0.5 if change == "hop" else None
    predict_files(model, recording, tmp_path / "rows.csv", hop_s=hop_s)
    pd.testing.assert_frame_equal(
        read_rows(tmp_path / "rows.csv"), model.predict(recording, hop_s=hop_s), atol=1e-7
    )


def test_after_a_long_run_with_failures_only_those_are_read_again(
    crusher_model, archive, tmp_path, finished, monkeypatch
):
    monkeypatch.setattr(predicting, "_WORTH_KEEPING_S", 0)
    inputs = [archive / "short00.wav", tmp_path / "away.wav", archive / "short01.wav"]
    (failure,) = predict_files(crusher_model, inputs, tmp_path / "rows.csv")
    assert "away.wav: there is no such file" in failure
    assert pd.read_csv(tmp_path / "rows.csv")["file"].nunique() == len(finished) == 2
    shutil.copy(archive / "short02.wav", inputs[1])
    assert predict_files(crusher_model, inputs, tmp_path / "rows.csv") == []
    assert pd.read_csv(tmp_path / "rows.csv")["file"].unique().tolist() == list(map(str, inputs))
    assert len(finished) == 3
    assert not (tmp_path / "rows.csv.unfinished").exists()


def test_a_recording_that_fails_midway_gives_no_rows(crusher_model, archive, tmp_path, finished):
    recording = shutil.copy(archive / "long.wav", tmp_path / "a.wav")
    finished.then = lambda: len(finished) > 3 and recording.unlink(missing_ok=True)
    with millwatch.use_cores(1):
        failures = predict_files(crusher_model, [recording, archive / "short00.wav"], tmp_path / "rows.csv")
    assert len(failures) == 1
    assert set(pd.read_csv(tmp_path / "rows.csv")["file"]) == {str(archive / "short00.wav")}


def test_two_runs_cannot_share_an_output(crusher_model, archive, tmp_path, monkeypatch):
    def second_run(*_):
        monkeypatch.undo()
        predict_files(crusher_model, archive, tmp_path / "rows.csv")

    monkeypatch.setattr(run, "read_here", second_run)
    with pytest.raises(MillwatchError, match="another run is writing"):
        predict_files(crusher_model, archive, tmp_path / "rows.csv")


@pytest.mark.parametrize("is_database", [False, True])
def test_a_strange_file_in_the_ledgers_place_is_left_alone(crusher_model, archive, tmp_path, is_database):
    strange = tmp_path / "rows.csv.unfinished"
    if is_database:
        with closing(sqlite3.connect(strange)) as database:
            database.execute("CREATE TABLE notes (text)")
    else:
        strange.write_text("my notes " * 100)
    before = strange.read_bytes()
    with pytest.raises(MillwatchError, match="remove this file"):
        predict_files(crusher_model, archive, tmp_path / "rows.csv")
    assert strange.read_bytes() == before


@pytest.mark.parametrize("name", ["rows.xls", "mill.mw", "today.WAV"])
def test_a_name_that_promises_another_format_is_refused(crusher_model, archive, tmp_path, name):
    with pytest.raises(MillwatchError, match=r"must end in \.csv, \.xlsx or \.parquet"):
        predict_files(crusher_model, archive, tmp_path / name)


def test_a_model_survives_pickling(mill_model, mill_data):
    copy = pickle.loads(pickle.dumps(mill_model))
    pd.testing.assert_frame_equal(copy.predict(mill_data), mill_model.predict(mill_data), rtol=1e-12)


def test_fifteen_hours_take_no_more_memory_than_one(tmp_path, monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_SAMPLES", 1 << 22)
    model, peaks = millwatch.train(campaign(tmp_path / "data", seconds=40), window_s=10), []
    for hours in (1, 15):
        with soundfile.SoundFile(tmp_path / "long.wav", "w", RATE, 1, "PCM_16") as file:
            samples = tone(100, 600)[0]
            for _ in range(6 * hours):
                file.write(samples)
        tracemalloc.start()
        with millwatch.use_cores(1):
            predict_files(model, tmp_path / "long.wav", tmp_path / "rows.csv")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert len(pd.read_csv(tmp_path / "rows.csv")) == 360 * hours
    (tmp_path / "long.wav").unlink()
    assert peaks[1] < 1.2 * peaks[0]


KILLED = """
import sys, time, millwatch, psutil
from millwatch.batch import backlog, run, workers

def read_some(job, backlog):
    next(reading := workers.read_in_processes(job, backlog, 1))
    print(*(child.pid for child in psutil.Process().children()), flush=True)
    time.sleep(600)

run.read_here = read_some
millwatch.predict_files(*sys.argv[1:])
"""


def test_workers_end_when_their_parent_is_killed(crusher_model, archive, tmp_path):
    crusher_model.save(tmp_path / "m.mw")
    command = [sys.executable, "-c", KILLED, tmp_path / "m.mw", archive]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as parent:
        children = [psutil.Process(int(pid)) for pid in parent.stdout.readline().split()]
        parent.kill()
    assert children
    _, left = psutil.wait_procs(children, timeout=30)
    assert [child for child in left if child.status() != psutil.STATUS_ZOMBIE] == []


def test_numbered_files_come_in_the_order_of_their_numbers(crusher_model, archive, tmp_path):
    names = ["day 2/run 9.wav", "day 2/run 10.wav", "day 10/run 1.wav"]
    for name in names:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(archive / "short00.wav", tmp_path / name)
    assert crusher_model.predict(tmp_path)["file"].unique().tolist() == names
