"""A state folder that the first release wrote, with what it published then. Neither may ever be changed."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from live import needs, until, write_wav

from millwatch.monitor import export

STORED = Path(__file__).parents[1] / "stored" / "format_1"
EXPECTED = json.loads((STORED / "journal" / "expected.json").read_bytes())
NAME = EXPECTED["machine"]["name"]


@pytest.fixture
def state(tmp_path):
    return shutil.copytree(STORED / "journal" / "state", tmp_path / "state")


@pytest.fixture
def restart(rig, state, tmp_path):
    (tmp_path / "incoming").mkdir()
    shutil.copy(STORED / "journal" / "shift.wav", tmp_path / "incoming")
    machine = EXPECTED["machine"] | {"model": STORED / "auto.mw"}
    return lambda more, **plant: rig(machine | more, journal={"keep_days": 1e6}, **plant)


def assert_holds(path, expected):
    def as_cell(value):
        text = "" if value is None else str(int(value) if isinstance(value, bool) else value)
        return "'" + text if text.startswith("=") else text

    with path.open(encoding="utf-8-sig", newline="") as file:
        found = [{key: row[key] for key in expected[0]} for row in csv.DictReader(file)]
    assert found == [{key: as_cell(value) for key, value in row.items()} for row in expected]


def test_the_export_holds_its_readings_alarms_events_and_labelled_clip(state, tmp_path):
    export(state, tmp_path / "out")
    for table in ("readings", "alarms", "events"):
        assert_holds(tmp_path / "out" / f"{table}.csv", EXPECTED[table])
    label = dict(EXPECTED["relabelled"])
    event = next(event for event in EXPECTED["events"] if event["id"] == label["id"])
    file = f"{label.pop('id')}.wav"
    assert_holds(tmp_path / "out" / NAME / "manifest.csv", [{"file": file} | label])
    clip, rate = soundfile.read(tmp_path / "out" / NAME / file)
    first = round((event["signal_s"] - 0.25 - event["start_s"]) * rate)
    shift = soundfile.read(STORED / "journal" / "shift.wav", round(event["clip_s"] * rate), first)[0]
    np.testing.assert_array_equal(clip, shift)


def test_the_api_shows_its_history_and_serves_its_clips(restart, state):
    needs("starlette", "uvicorn", "prometheus_client", "httpx")
    client = restart({}, http={"port": 0}).client()
    history = client.get("/api/alarms/history", params={"before": EXPECTED["alarms"][-1]["id"] + 1}).json()
    assert history[::-1] == EXPECTED["alarms"]
    for event in EXPECTED["events"]:
        assert event.items() <= client.get(f"/api/events/{event['id']}").json().items()
        clip = client.get(f"/api/events/{event['id']}/clip.wav").content
        assert clip == (state / "clips" / f"{event['id']}.wav").read_bytes()


def test_a_monitor_goes_on_where_it_stopped(restart, tmp_path):
    live = restart({"bounds": [22, 42], "states": "lowest,low,high"})
    status = live.status(NAME)
    assert {name: [alarm.state, alarm.held.trips] for name, alarm in status.alarms.items()} == EXPECTED[
        "alarm_states"
    ]
    assert status.states == (*EXPECTED["states"], "lowest")
    assert [change.to_json() for change in live.monitor.journal.past.undelivered] == EXPECTED["alarms"][-2:]
    probe, rate = soundfile.read(STORED / "probe.wav")
    write_wav(tmp_path / "incoming" / "next.wav", probe.T, rate)
    until(lambda: live.readings(NAME))
    assert {reading.row["file"] for reading in live.readings(NAME)} == {"next.wav"}
