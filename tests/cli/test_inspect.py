import json

import numpy as np
import pytest
import typer
from matplotlib.figure import Figure
from matplotlib.image import imread
from typer.testing import CliRunner

from millwatch import MillwatchError
from millwatch.cli.inspect import inspect
from millwatch.recordings import read
from millwatch.report.signal import plot_spectrum, plot_waveform


def run(*arguments):
    app = typer.Typer()
    app.command()(inspect)
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


@pytest.fixture
def table(tmp_path):
    times = np.arange(5000) / 2000
    rows = "".join(f"{i},{t},{2 * np.sin(2 * np.pi * 123.4 * t):.6f},0,ok\n" for i, t in enumerate(times))
    (tmp_path / "run.csv").write_text("No,time,$\\shell$ [g],_dead,state\n" + rows)
    return tmp_path / "run.csv"


def test_json_gives_the_rate_the_levels_and_the_use_of_each_column(table):
    found = json.loads(run(table, "--json"))
    assert (found["rate_hz"], found["n_times"], found["duration_s"], found["units"]) == (
        2000,
        5000,
        2.5,
        ["g", ""],
    )
    assert found["rate_source"] == "the time column 'time'"
    assert found["channels"][0]["rms"] == pytest.approx(2**0.5, rel=1e-3)
    assert [use["taken_for"] for use in found["columns"]] == [
        "index",
        "time",
        "channel 1",
        "channel 2",
        "text",
    ]


def test_the_text_names_faults_and_columns_that_were_left_out(table):
    shown = run(table, "--channels", "2")
    assert "2000 Hz, from the time column" in shown and "flat" in shown and "not chosen" in shown


def test_a_file_without_a_rate_is_still_described_and_drawn(tmp_path):
    np.save(tmp_path / "run.npy", np.random.default_rng(0).normal(size=(3, 500)))
    shown = run(tmp_path / "run.npy", "--plot", tmp_path / "run.png")
    assert "unknown" in shown and "--rate" in shown and "500 samples" in shown
    assert imread(tmp_path / "run.png").std() > 0.05
    assert json.loads(run(tmp_path / "run.npy", "--json", "--rate", 250))["duration_s"] == 2


def test_a_picture_never_replaces_a_recording(table):
    before = table.read_bytes()
    with pytest.raises(MillwatchError, match=r"\.png"):
        run(table, "--plot", table)
    assert table.read_bytes() == before


def test_plots_show_the_tone_and_keep_names_as_text(table, tmp_path):
    run(table, "--plot", tmp_path / "run.png")
    figure = Figure()
    waveform, spectrum = figure.subplots(2)
    plot_waveform(read(table), waveform)
    plot_spectrum(read(table), spectrum)
    figure.savefig(tmp_path / "both.png")
    frequencies, density = spectrum.lines[0].get_data()
    assert frequencies[np.nanargmax(density)] == pytest.approx(123.4, abs=0.5)
    assert waveform.lines[0].get_ydata().max() == pytest.approx(2, rel=1e-3)
    assert [text.get_text() for text in spectrum.get_legend().get_texts()] == ["$\\shell$ [g]", "_dead"]


@pytest.mark.parametrize("name", ["crusher.mw", "crusher.bin"])
def test_a_model_is_described(crusher_model, tmp_path, name):
    crusher_model.save(tmp_path / name)
    text, facts = run(tmp_path / name), json.loads(run(tmp_path / name, "--json"))
    assert "iron (role: foreign)" in text and "at 10240 Hz" in text and "it checks loudness" in text
    assert facts["alarms"] == {"iron": ["iron"]} and facts["labels"]["idle"]["role"] == "idle"
    assert sum(facts["relies_on"].values()) == pytest.approx(1)
