"""From three simulated days and a historian's export to a model and a trend, by the command line."""

import sys

import numpy as np
import pandas as pd
import pytest
from scipy.signal import welch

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
    run("predict m.mw plant/recordings --timezone Europe/Berlin --every 1h -o trend.xlsx")
    trend = pd.read_excel("trend.xlsx", engine="openpyxl")
    assert trend["time"][26:28].tolist() == ["2026-10-25T02:00:00+02:00", "2026-10-25T02:00:00+01:00"]
    seconds = (pd.to_datetime(trend["time"], utc=True) - START).dt.total_seconds()
    operation = Operation.of(0)
    errors = (trend["level"] - operation.fill_pct(seconds)).abs()
    assert (
        errors.mean() < 1.5 and errors.count() > 60 and np.isnan(errors[~operation.is_running(seconds)]).all()
    )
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
