"""Speed, angles and liner impacts in live operation, on the simulated plant mill."""

import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from counterparts import mbpoll, opcua_values
from live import needs, program, until
from turning import MILL, recorded, running, stopped_beside_a_twin

import millwatch
from millwatch import MillwatchError
from millwatch.monitor.charge import KEPT


def test_every_output_shows_the_speed_and_the_angles_and_none_once_the_mill_stands(rig, tacho_path, broker):
    needs("asyncua", "pymodbus", "uvicorn", "httpx")
    program("mbpoll")
    servers = {name: {"port": 0} for name in ("http", "opcua", "modbus")}
    machine = {"model": tacho_path, "rotation": {"diameter_m": 5, "offset_deg": 10}}
    live, samples = rig(machine, mqtt=broker.settings, **servers), running(40, 35, 1.02)
    client, statuses = live.client(), broker.subscribe("site/m/status")
    live.feed(samples)

    charge, true = live.status().charge, MILL.charge(35, 1.02)
    assert charge.rpm == pytest.approx(MILL.rpm(1.02), rel=0.01)
    assert charge.critical_speed_pct == pytest.approx(76.5, abs=0.6)
    assert charge.toe_deg == pytest.approx(true.toe_deg + 10, abs=6)
    assert charge.shoulder_deg == pytest.approx((true.shoulder_deg + 10) % 360, abs=10)
    assert mbpoll(live, 27, 3) == [
        round(100 * charge.rpm),
        round(10 * charge.toe_deg),
        round(10 * charge.shoulder_deg),
    ]
    nodes = "Machines.m.Speed", "Machines.m.ToeAngle"
    until(lambda: opcua_values(live, *nodes) == [(charge.rpm, "Good"), (charge.toe_deg, "Good")])
    until(lambda: statuses and statuses[-1]["rotation"]["toe_deg"] == pytest.approx(charge.toe_deg))
    assert f'millwatch_rpm{{machine="m"}} {charge.rpm}' in client.get("/metrics").text
    assert len(client.get("/api/machines/m").json()["polar"]["vibration"]) == 180
    predicted = millwatch.load_model(tacho_path).predict(recorded(samples, None))
    assert [each.row["level"] for each in live.readings()] == pytest.approx(
        predicted["level"].tolist(), abs=1e-3
    )

    live.feed(stopped_beside_a_twin(40))
    assert live.status().answer.condition == "stopped" and live.status().charge.rpm is None
    assert mbpoll(live, 27, 5) == [32768] * 5
    until(lambda: [value for value, _ in opcua_values(live, *nodes)] == [None, None])
    live.close()
    with closing(sqlite3.connect(live.state / "journal.sqlite")) as journal:
        kept = journal.execute(f"SELECT {', '.join(KEPT)} FROM readings ORDER BY rowid").fetchall()
    assert kept[2][:2] == pytest.approx((charge.rpm, charge.toe_deg)) and kept[-1] == (None,) * 5


def test_opc_ua_keeps_no_good_speed_once_the_rotation_is_no_longer_measured(rig, tacho_path):
    needs("asyncua")
    live = rig({"model": tacho_path}, opcua={"port": 0})
    live.feed(running(27, 35, 1.02))
    until(lambda: opcua_values(live, "Machines.m.Speed")[0][1] == "Good")
    live.do(lambda machine: machine.adopt(replace(machine.status.plan, rotation=None)))
    until(lambda: opcua_values(live, "Machines.m.Speed") == [(None, "BadWaitingForInitialData")])


def test_liner_impacts_alarm_only_once_a_limit_is_set(rig, tacho_path):
    alarms = {"liner_impacts": {"limit": 1, "on_delay_s": 0}}
    live = rig({"name": "unset", "model": tacho_path}, {"model": tacho_path, "alarms": alarms})
    live.feed(running(27, 35, 1.02))
    assert not live.changes("liner_impacts")
    for machine in ("unset", "m"):
        live.feed(running(40, 21, 1.08), machine)
    [change] = live.changes("liner_impacts")
    assert live.alarm("liner_impacts").held.active and "Liner impacts" in change.message
    assert "liner_impacts" not in live.status("unset").alarms


def test_a_clip_holds_the_tacho_in_its_place(rig, tacho_path):
    live = rig({"model": tacho_path, "alarms": {"overload": {"on_delay_s": 0}}})
    live.feed(samples := running(54, 42))
    live.finish()
    clip = soundfile.read(until(lambda: next(live.state.rglob("*.wav"), None)), dtype="float32")[0].T
    start = int(np.flatnonzero(samples[0] == clip[0, 0])[0])
    np.testing.assert_array_equal(clip, samples[:, start : start + clip.shape[1]])


def test_a_model_without_a_tacho_can_have_the_rotation_measured_beside_it(rig, mill_path):
    with pytest.raises(MillwatchError, match="needs a shell sensor"):
        rig({"model": mill_path, "alarms": {"liner_impacts": {"limit": 2}}})
    live = rig({"model": mill_path, "rotation": {"shell": 1}})
    live.feed(running(27, 35, 1.02)[[0, 2, 3]][: millwatch.load_model(mill_path).channels.count])
    charge = live.status().charge
    assert charge.rpm == pytest.approx(MILL.rpm(1.02), rel=0.02)
    assert (charge.reference, charge.toe_deg) == ("sound", None)
