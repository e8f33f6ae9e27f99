"""The workbench's server: what it saves, and what it refuses."""

import shlex
import shutil
import sys
import time
from contextlib import closing
from datetime import date

import pandas as pd
import pytest

pytest.importorskip("starlette")
from starlette.testclient import TestClient

import millwatch
from millwatch import cli
from millwatch.monitor import read_plant
from millwatch.monitor.journal.database import open_for_writing
from millwatch.recordings import Entry, read_data
from millwatch.web.guard import Guard
from millwatch.web.workbench import uploads
from millwatch.web.workbench.routes import workbench_application
from millwatch.workbench import attempts, demo
from millwatch.workbench.bench import Bench
from millwatch.workbench.folder import Folder
from millwatch.workbench.reading import read
from millwatch.workbench.settings import Settings

BYTES = {"Content-Type": "application/octet-stream"}
FIRST = "2026-03-14_06-00-00.wav"


@pytest.fixture(scope="module")
def explored(crusher_days, tmp_path_factory):
    """With links to a folder and to a recording that lie beside it."""
    top = tmp_path_factory.mktemp("bench")
    root, outside = (
        shutil.copytree(crusher_days, top / "crusher"),
        shutil.copytree(crusher_days, top / "outside"),
    )
    try:
        (root / "linked").symlink_to(outside, target_is_directory=True)
        (root / "linked.wav").symlink_to(outside / FIRST)
    except OSError:
        pytest.skip("this user cannot make links")
    read(Folder(root))
    return root


@pytest.fixture
def bench(explored, tmp_path):
    bench = Bench(shutil.copytree(explored, tmp_path / "crusher", symlinks=True))
    yield bench
    bench.close()


@pytest.fixture
def client(bench):
    return TestClient(Guard(workbench_application(bench), ""), base_url="http://127.0.0.1")


def label(client, kind, name, label, **more):
    version = client.get("/api/found").json()["version"]
    return client.post(
        "/api/label", json={"version": version, "kind": kind, "name": name, "label": label, **more}
    )


def rows_in(bench, file):
    table = pd.read_csv(bench.folder.own("labels.csv"))
    return table[table["file"] == f"../{file}"][["start_s", "end_s", "label"]].values.tolist()


def test_a_particular_label_wins_and_undo_takes_back_the_last(bench, client):
    label(client, "segment", FIRST, "Iron", from_s=2, to_s=3.5, role="foreign")
    label(client, "state", "state A", "coal", role="normal")
    label(client, "segment", FIRST, "iron", from_s=7, to_s=99)
    assert rows_in(bench, FIRST) == [[0, 2, "coal"], [2, 3.5, "Iron"], [3.5, 7, "coal"], [7, 8, "Iron"]]
    assert {entry.label for entry in read_data(bench.folder.own("labels.csv"))} == {"coal", "Iron"}
    assert client.post("/api/undo", json={"number": 2}).status_code == 400
    for number in 3, 2:
        assert client.post("/api/undo", json={"number": number}).status_code == 200
    assert rows_in(bench, FIRST) == [[2, 3.5, "Iron"]]


def test_a_label_for_an_earlier_exploration_is_refused(client):
    asked = {"version": "old", "kind": "state", "name": "state A", "label": "coal"}
    assert "explored anew" in client.post("/api/label", json=asked).json()["error"]
    assert "spreadsheet" in label(client, "state", "state A", "=1+1").json()["error"]
    assert "nothing to label" in label(client, "state", "state Z", "coal").json()["error"]


def test_nothing_outside_the_folder_is_reached(bench, client, explored):
    assert client.get("/api/found").json()["n_recordings"] == 24
    before = sorted((outside := explored.with_name("outside")).iterdir())
    for name in "linked.wav", f"linked/{FIRST}", "../elsewhere.wav", str(outside / FIRST):
        assert client.get("/api/sound", params={"file": name, "start_s": 0, "length_s": 1}).status_code == 400
        assert "outside" in client.get("/api/tags", params={"name": name}).json()["error"]
        assert (
            "outside" in client.post("/api/settings", json={"changes": {"historian": name}}).json()["error"]
        )
        assert "outside" in client.post("/api/monitor", json={"attempt": 1, "name": "a", "source": name}).text
        assert client.get("/api/download", params={"name": f"../{name}"}).status_code == 404
    for name in "linked/new.wav", "../new.wav", "/new.wav", "Workbench/plant.toml", ".hidden", "a\\..\\b":
        assert (
            client.post("/api/upload", params={"name": name}, content=b"x", headers=BYTES).status_code == 400
        )
    assert sorted(outside.iterdir()) == before

    (bench.folder.root / FIRST).unlink()
    (bench.folder.root / FIRST).symlink_to(outside / FIRST)
    assert "outside" in client.get("/api/sound", params={"file": FIRST, "start_s": 0, "length_s": 1}).text


def test_an_upload_replaces_nothing_and_has_a_limit(bench, client, monkeypatch):
    def upload(name, content, **headers):
        return client.post(
            "/api/upload", params={"name": name}, content=content, headers=BYTES | headers
        ).status_code

    recording = (bench.folder.root / FIRST).read_bytes()
    assert (upload(FIRST, b"other"), upload(FIRST, recording), upload("day 2/new.wav", b"new")) == (
        409,
        200,
        200,
    )
    assert (bench.folder.root / FIRST).read_bytes() == recording
    assert (bench.folder.root / "day 2/new.wav").read_bytes() == b"new"
    assert upload("foreign.wav", b"x", Origin="http://localhost:1") == 403
    monkeypatch.setattr(uploads, "MAX_BYTES", 10)
    assert upload("large.wav", b"x" * 11) == 413
    assert not [
        path
        for path in bench.folder.root.rglob("*")
        if path.stem in ("large", "foreign") or "part" in path.suffix
    ]


def test_the_command_that_is_shown_gives_the_same_model(bench, client, monkeypatch):
    label(client, "state", "state A", "wet coal", role="normal")
    label(client, "events", "event A", "Zahn", role="foreign")
    monkeypatch.chdir(bench.folder.root)
    attempts.train(bench.folder)
    [attempt] = client.get("/api/state").json()["attempts"]
    assert "iron" in attempt["alarms"] and "Zahn" in attempt["verdict"]
    assert {
        date.fromisoformat(day).day for day in pd.read_csv("workbench/attempts/1/labels.csv")["group"]
    } == {14, 15, 16}
    rows = millwatch.load_model(model := "workbench/attempts/1/model.mw").predict(FIRST)
    monkeypatch.setattr(sys, "argv", shlex.split(attempt["commands"][0].replace(model, "again.mw")))
    with pytest.raises(SystemExit) as stop:
        cli.main()
    assert not stop.value.code
    pd.testing.assert_frame_equal(millwatch.load_model("again.mw").predict(FIRST), rows)


def test_events_that_were_labelled_on_the_operator_s_page_are_trained_on(bench, client, monkeypatch):
    states = [state["label"] for state in client.get("/api/found").json()["states"]]
    label(client, "state", "all states", "coal", names=states, role="normal")
    assert {state["named"] for state in client.get("/api/found").json()["states"]} == {"coal"}
    (clips := bench.folder.own("clips")).mkdir()
    shutil.copy(bench.folder.root / "2026-03-14_09-00-00.wav", clips / "1.wav")
    with closing(open_for_writing(bench.folder.own(""))) as journal, journal:
        journal.execute(
            "INSERT INTO events (id, time, machine, alarm, clip_bytes, new_label, new_start_s, new_end_s) "
            "VALUES (1, 1.7e9, 'Crusher', 'unfamiliar', 1, 'iron', 3, 5)"
        )
    assert client.get("/api/labelled").json() == {"n_events": 1}
    monkeypatch.chdir(bench.folder.root)
    attempts.train(bench.folder)
    [attempt] = client.get("/api/state").json()["attempts"]
    assert attempt["labels"] == ["coal", "iron"] and "iron" in attempt["alarms"]
    assert attempt["verdict"].startswith(
        "What the events from the operator's page changed could not be scored."
    )
    assert "catches 1 of the 1 event of “iron”" in attempt["verdict"] and not attempt["tiles"]


def test_a_job_can_be_cancelled_and_a_failure_is_told(bench, client):
    assert client.post("/api/train", json={}).status_code == 200
    assert "under way" in client.post("/api/read", json={}).json()["error"]
    client.post("/api/cancel", json={})
    state = client.get("/api/state").json()
    assert (state["job"], state["last"]["train"]["status"], state["attempts"]) == (None, "cancelled", [])
    client.post("/api/train", json={})
    while bench.jobs.running:
        time.sleep(0.1)
    assert "nothing to learn from" in Bench(bench.folder.root).described()["last"]["train"]["error"]


def test_a_plant_file_that_was_changed_is_kept(bench, mill_model):
    mill_model.save(bench.folder.own("attempts/1/model.mw"))
    bench.folder.own("plant.toml").write_text("# mine")
    Settings(timezone="UTC", date_order="dmy").save(bench.folder)
    for _ in range(2):
        bench.monitoring.start(1, "Mill 1", "incoming", 3 * 3600)
    bench.monitoring.stop()
    assert [path.read_text() for path in bench.folder.own("").glob("plant-*")] == ["# mine"]
    [machine] = read_plant(bench.folder.own("plant.toml")).machine
    assert (machine.source, machine.stale_after_s) == ("../incoming", 1.5 * 3 * 3600)
    assert (machine.timezone, machine.date_order) == ("UTC", "dmy")
    assert machine.only_within.resolve() == bench.folder.root


def test_the_commands_take_no_clip_of_an_alarm_for_normal_running(bench):
    (clips := bench.folder.own("clips")).mkdir()
    shutil.copy(bench.folder.root / FIRST, clips / "iron.wav")
    assert not [entry for entry in read_data(f"normal={bench.folder.root}") if "workbench" in entry.file]


def test_a_week_of_one_label_is_thinned_evenly():
    rows = [Entry(f"{n}.wav", None, "coal", start_s=0, end_s=3600) for n in range(100)]
    kept = attempts._thinned([*rows, iron := Entry("0.wav", None, "iron", start_s=1, end_s=2)])
    assert sum(row.end_s - row.start_s for row in kept) == 7201
    assert iron in kept and len({row.file for row in kept}) == 100


@pytest.mark.parametrize("machine", ["crusher", "mill"])
def test_the_demo_is_marked_as_simulated(machine, tmp_path, monkeypatch):
    monkeypatch.setattr(demo, "_HOURS", 24)
    demo.demo((bench := Bench(tmp_path)).folder, machine)
    state = bench.described()
    assert state["survey"]["simulated"] and bench.view().summary["n_recordings"] == 24
    if machine == "mill":
        assert state["settings"]["tag"] in bench.tags_of(state["settings"]["historian"], None)
