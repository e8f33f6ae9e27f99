"""From three simulated days and a historian's export to a model and a trend, by the command line."""

import os
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.signal import welch
from tones import tone, write

import millwatch
from millwatch import cli, simulate
from millwatch.simulate.commissioning import START, Operation


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    def run(line):
        monkeypatch.setattr(sys, "argv", ["millwatch", *line.split()])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        printed = capsys.readouterr()
        assert not stop.value.code, printed.err
        return printed.out + printed.err

    monkeypatch.chdir(tmp_path)
    return run


def test_one_command_gives_a_model_and_a_second_its_trend(run):
    simulate.write_plant("plant", every_s=3600, duration_s=2, lag_s=3600)
    said = run(
        "train plant/recordings --historian plant/historian.csv --tag ml1_fill --timezone Europe/Berlin -o m.mw"
    )
    assert "1 h ahead" in said and "in an outage" in said and "was stopped" in said
    assert "hardly follows" not in said
    said = run("predict m.mw plant/recordings --timezone Europe/Berlin --every 1h -o trend.xlsx")
    assert "Wrote trend.xlsx, from 144 windows of 72 recordings." in said
    assert "is due" not in said
    os.utime("m.mw", (time.time() - 46 * 86_400,) * 2)
    assert "A check of the level is due" in run("predict m.mw plant/recordings/2026-10-23")
    trend = pd.read_excel("trend.xlsx", engine="openpyxl")
    assert trend["time"][26:28].tolist() == ["2026-10-25T02:00:00+02:00", "2026-10-25T02:00:00+01:00"]
    seconds = (pd.to_datetime(trend["time"], utc=True) - START).dt.total_seconds()
    operation = Operation.of(0)
    errors = (trend["level"] - operation.fill_pct(seconds)).abs()
    assert (
        errors.mean() < 1.5 and errors.count() > 60 and np.isnan(errors[~operation.is_running(seconds)]).all()
    )
    run(
        "evaluate plant/recordings --model m.mw --historian plant/historian.csv --tag ML1_FILL --timezone "
        "Europe/Berlin --lag 1h --no-changes --report test.html"
    )
    page = " ".join(Path("test.html").read_text(encoding="utf-8").split())
    assert "with the model m.mw" in page
    assert "the tag ML1_FILL, from historian.csv. The two clocks were aligned by --lag 1h." in page
    said = run(
        "recalibrate m.mw plant/before_stops --crash-stops plant/crash_stops.csv --timezone Europe/Berlin --lag 1h "
        "-o m2.mw"
    )
    assert "The crash stops give a level to" in said and "questioned" not in said
    assert "ML1_FILL, calibrated from" in run("inspect m.mw")
    shown = run("inspect plant/recordings/2026-10-23 plant/recordings/2026-10-25 --timezone Europe/Berlin")
    assert "Gap      24 h 59 min 58 s, from 2026-10-24 01:00:02+02:00 to 2026-10-25 02:00:00+02:00" in shown


def test_the_simulated_plant_can_be_written_again_after_wear(tmp_path):
    new, worn = (
        millwatch.read(
            next(simulate.write_plant(tmp_path / name, days=1, every_s=86_400, **changes).rglob("*.wav"))
        )
        for name, changes in {"new": {}, "worn": {"wear_pct": 6, "gain_db": 6}}.items()
    )
    np.testing.assert_allclose(worn.samples.std(axis=1) / new.samples.std(axis=1), [2, 1, 1], rtol=0.15)
    hz, power = welch(np.array([new.samples[2], worn.samples[2]]), new.rate_hz, nperseg=2048)
    near = (hz > 850) & (hz < 1100)
    was, now = (hz[near] * power[:, near] ** 2).sum(axis=1) / (power[:, near] ** 2).sum(axis=1)
    assert now / was == pytest.approx(0.94, abs=0.025)


def test_training_warns_of_levels_that_the_sound_does_not_follow(run, tmp_path):
    rng = np.random.default_rng(0)
    rows = [(write(tmp_path / f"{k}.wav", tone(100, seed=k)).name, rng.uniform(20, 40)) for k in range(8)]
    pd.DataFrame(rows, columns=["file", "level"]).round(1).to_csv("manifest.csv", index=False)
    assert "The model hardly follows the level" in run("train manifest.csv -o m.mw")


def test_simulated_days_of_a_crusher_have_start_times_and_their_truth(run):
    run("simulate crusher-days days --days 1")
    truth = pd.read_csv("days/truth.csv")
    assert set(truth["label"]) == {"coal", "idle", "stopped", "iron", "flap"}
    files = truth.drop_duplicates("file")
    recordings = [millwatch.read(f"days/{file}") for file in files["file"]]
    assert [recording.start_time.hour for recording in recordings] == list(range(24))
    rms = pd.Series([recording.samples.std() for recording in recordings]).groupby(files["label"].to_numpy())
    assert rms.max()["stopped"] < rms.min()["idle"] < rms.max()["idle"] < rms.min()["coal"]
