import csv
import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from tones import campaign, tone, write

import millwatch
from millwatch.cli import main
from millwatch.cores import n_threads
from millwatch.methods.auto import Auto


@pytest.fixture
def run(monkeypatch, capfd, tmp_path):
    """Runs a command in `tmp_path`, and returns its exit status, output and messages."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("millwatch.progress.say_once", lambda _: None)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["millwatch", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capfd.readouterr()
        code = stop.value.code
        return (1, out, err + code) if isinstance(code, str) else (code, out, err)

    return run


@pytest.fixture
def trained(run, tmp_path):
    assert run("train", campaign(tmp_path / "data", ["=1+1", "-5", "欠负荷"]), "-o", "m.mw")[0] == 0


def test_simulate_train_evaluate_predict(run):
    assert run("simulate", "mill", "mill", "--runs", 2, "--duration", 4)[:2] == (
        0,
        f"{Path('mill/manifest.csv')}\n",
    )
    assert run("train", "mill", "--method", "ewt-mfe-pnn", "--set", "scales=5", "-o", "m.mw")[:2] == (0, "")
    assert millwatch.load_model("m.mw").estimator.settings.scales == 5
    code, out, _ = run("evaluate", "mill/manifest.csv", "--json", "--folds", 2)
    assert (code, list(json.loads(out)["methods"])) == (0, ["auto", "loudness"])
    code, out, _ = run("predict", "m.mw", "mill", "--hop", 0.5)
    expected = millwatch.load_model("m.mw").predict("mill", hop_s=0.5)
    pd.testing.assert_frame_equal(
        pd.read_csv(io.StringIO(out), dtype={"reason": "str", "time": "str"}), expected, atol=1e-7
    )
    assert "high_hz" in run("explain", "mill")[1]
    assert "n_modes=10" in run("methods")[1]


def test_users_text_stays_text_in_a_spreadsheet(run, trained):
    shutil.copy("data/0_0.wav", "@x.wav")
    assert run("predict", "m.mw", "@x.wav", "data/1_0.wav", "data/2_0.wav", "-o", "out.csv")[0] == 0
    with Path("out.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert [(row["file"][:3], row["label"]) for row in rows[::4]] == [
        ("'@x", "'=1+1"),
        ("dat", "-5"),
        ("dat", "欠负荷"),
    ]


def test_label_tracks_go_into_a_folder_that_exists(run, trained):
    Path("tracks").mkdir()
    code, _, err = run("predict", "m.mw", "data/0_0.wav", "--event", "unfamiliar", "--audacity", "tracks")
    assert (code, "Wrote 0 label tracks." in err) == (0, True)


def test_a_cut_off_file_between_good_ones(run, trained):
    Path("cut.wav").write_bytes(Path("data/0_1.wav").read_bytes()[:30])
    code, out, err = run("predict", "m.mw", "data/0_0.wav", "cut.wav", "absent.wav", "data/1_0.wav")
    assert code == 1
    assert [Path(file).name for file in pd.read_csv(io.StringIO(out))["file"].unique()] == [
        "0_0.wav",
        "1_0.wav",
    ]
    assert sorted(line.split(":")[1].strip() for line in err.splitlines()) == ["absent.wav", "cut.wav"]


def test_inspect_gives_a_folder_a_line_a_file(run, tmp_path):
    write(tmp_path / "in" / "live.wav", tone(100))
    write(tmp_path / "in" / "dead.wav", 0.5 + 1e-3 * tone(100))
    Path("in/empty.wav").touch()
    code, out, err = run("inspect", "in")
    assert (code, "empty.wav: the file is empty" in err) == (1, True)
    assert [float(line.split()[4]) for line in out.splitlines()[1:]] == pytest.approx(
        [1.43e-4, 0.143], rel=0.02
    )
    assert [
        item["rate_hz"] for item in json.loads(run("inspect", "in/live.wav", "in/dead.wav", "--json")[1])
    ] == [2000] * 2


def test_the_same_name_in_two_folders_stays_apart(run, trained, tmp_path):
    for folder in "ab":
        write(tmp_path / folder / "x.wav", tone(100))
    assert pd.read_csv(io.StringIO(run("predict", "m.mw", "a", "b")[1]))["file"].nunique() == 2


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("train absent -o m.mw", "absent"),
        ("train data --window 9 -o m.mw", "shorter than one window"),
        ("train data --set nonsense -o m.mw", "NAME=VALUE"),
        ("train data -o data", "cannot be written"),
        ("train data -o data/0_0.wav", "is one of the inputs"),
        ("predict m.mw data -o m.mw", "is one of the inputs"),
        ("predict m.mw data/manifest.csv -o data/manifest.csv", "is one of the inputs"),
        ("predict m.mw plain.csv -o old.csv", "--rate"),
        ("predict old.csv data", "is damaged, or is not a millwatch model"),
        ("predict absent.mw data", "no such model file"),
        ("predict m.mw data --hop 0", "The hop must be"),
        ("predict m.mw data --bounds 20,40", "without a level column"),
        ("predict m.mw data --audacity old.csv", "--event"),
        ("evaluate data --model m.mw --method auto", "scored as it is"),
    ],
)
def test_a_mistake_is_one_line_and_damages_nothing(run, trained, tmp_path, command, cause):
    Path("old.csv").write_text("old results")
    pd.Series(tone(100)[0]).to_csv("plain.csv", index=False, header=["a"])

    def files():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    before = files()
    code, out, err = run(*command.split())
    assert (code, out, len(err.splitlines())) == (1, "", 1)
    assert cause in err
    assert files() == before


def test_events_go_to_a_label_track_that_reads_back(run, crusher_model, crusher_data):
    crusher_model.save("m.mw")
    shutil.copy(crusher_data.parent / "continuous" / "long01.wav", "run.wav")
    assert (
        "too little data"
        in run("calibrate", "m.mw", crusher_data.with_name("continuous.csv"), "--event", "iron")[1]
    )
    events = pd.read_csv(
        io.StringIO(run("predict", "m.mw", "run.wav", "--event", "iron", "--audacity", "run.txt")[1])
    )
    Path("marked.csv").write_text("file,label_track\nrun.wav,run.txt\n")
    entries = millwatch.recordings.read_data("marked.csv")
    assert [(e.label, e.start_s, e.end_s) for e in entries if e.label != "coal"] == list(
        events[["label", "start_s", "end_s"]].itertuples(index=False)
    )
    assert len(events) > 0


def test_the_demo_runs_and_says_that_it_is_simulated(run):
    code, out, _ = run("demo", "--out", "demo")
    assert code == 0
    assert "SIMULATED" in out
    assert millwatch.load_model("demo/crusher.mw").labels == ("coal", "idle", "iron", "wood")
    assert "<svg" in Path("demo/mill.html").read_text(encoding="utf-8")


def test_it_runs_where_numba_has_nowhere_to_cache(tmp_path):
    """Numba is told to look only where a notebook would cache, which fails as a read-only install does."""
    code = "from millwatch import dsp; print(dsp.sample_entropy([0, 1] * 50))"
    environment = os.environ | {"NUMBA_CACHE_LOCATOR_CLASSES": "IPythonCacheLocator"}
    result = subprocess.run(
        [sys.executable, "-c", code], env=environment, capture_output=True, text=True, check=True
    )
    assert float(result.stdout) == 0


@pytest.mark.skipif(os.name != "posix", reason="a limit on file size stands in for the full disk")
def test_it_runs_where_numbas_cache_cannot_grow(tmp_path):
    code = (
        "from millwatch import dsp; import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10)); "
        "print(dsp.sample_entropy([0, 1] * 50))"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "PYTHONDONTWRITEBYTECODE": "1"}
    result = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, check=True)
    assert float(result.stdout) == 0


def test_help_imports_no_numerical_library():
    code = "import sys, millwatch.cli; print({'numpy', 'pandas', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_predict_on_a_wav_file_loads_no_library_that_it_does_not_need(run, trained):
    command = [sys.executable, "-X", "importtime", "-m", "millwatch", "predict", "m.mw", "data/0_0.wav"]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    loaded = {line.rpartition("|")[2].strip() for line in lines}
    assert "numba" in loaded
    assert not loaded & {"pandas", "polars", "sklearn", "matplotlib", "rich", "torch", "onnxruntime", "loky"}


def test_jobs_sets_the_cores_and_changes_no_result(run, trained, monkeypatch):
    monkeypatch.setenv("POLARS_MAX_THREADS", "2")
    seen, fit = [], Auto.fit
    monkeypatch.setattr(Auto, "fit", lambda *arguments: seen.append(n_threads()) or fit(*arguments))
    for jobs in (1, 3):
        assert run("train", "data", "-o", f"{jobs}.mw", "--jobs", jobs)[0] == 0
    assert seen == [1, 3]
    assert Path("1.mw").read_bytes() == Path("3.mw").read_bytes()
    assert run("evaluate", "data", "--json", "-j", 1) == run("evaluate", "data", "--json", "-j", 3)


def test_compiling_is_announced_once_an_install(tmp_path):
    code = "from millwatch import dsp; dsp.sample_entropy([0, 1] * 50)"
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    first, second = (
        subprocess.run(
            [sys.executable, "-c", code], env=environment, capture_output=True, text=True, check=True
        ).stderr
        for _ in range(2)
    )
    assert (first.count("Compiling"), second) == (1, "")


def test_the_real_gearbox_runs_through(run, shared):
    data = shared / "data" / "gearbox-load.csv"
    assert run("train", data, "--method", "ewt-mfe-pnn", "-o", "gear.mw")[0] == 0
    assert len(pd.read_csv(io.StringIO(run("predict", "gear.mw", data)[1]))) == 145
    methods = json.loads(run("evaluate", data, "--json")[1])["methods"]
    assert methods["auto"]["balanced_accuracy"] > methods["loudness"]["balanced_accuracy"]


def test_a_number_may_have_a_decimal_comma_unless_it_could_mark_thousands(run, trained):
    assert run("predict", "m.mw", "data", "--hop", "0,5") == run("predict", "m.mw", "data", "--hop", "0.5")
    code, _, err = run("recalibrate", "m.mw", "data", "--level", "1,031", "-o", "new.mw")
    assert code and "1,031 may mean 1.031 or 1031" in err
    assert (
        "'31 %' is not a number" in run("recalibrate", "m.mw", "data", "--level", "31 %", "-o", "new.mw")[2]
    )
    assert "-60,5 is not between -60 and 30" in run("simulate", "mill", "new", "--noise-db", "-60,5")[2]
    assert not run("simulate", "mill", "new", "--runs", "1", "--duration", "1", "--noise-db", "1,5")[0]


def test_predict_says_what_it_wrote_and_why_rows_are_not_ok(run, trained, tmp_path):
    write(tmp_path / "new" / "other.wav", tone(400))
    write(tmp_path / "new" / "dead.wav", 0 * tone(400, 2))
    write(tmp_path / "new" / "stopped.wav", tone(100, 3) / 10)
    err = run("predict", "m.mw", "new", "-o", "rows.csv", "--report", "rows.html")[2]
    assert "The machine was stopped 33.3" in Path("rows.html").read_text(encoding="utf-8")
    reasons = pd.read_csv("rows.csv").groupby("status")["reason"].first()
    assert "Wrote rows.csv, from 9 windows of 3 recordings. The machine was stopped in 3 of 9 windows." in err
    assert "The status is unfamiliar in 4 of 9 windows" in err
    assert f"The status is sensor_fault in 2 of 9 windows, because {reasons['sensor_fault']}." in err
