"""From a model of normal running, through the page and the export, to a model of iron."""

import logging

import pytest
from browser import open_page
from live import RATE, needs, until
from shifts import IRON_S, with_iron_at, write_days

import millwatch
from millwatch.monitor import export
from millwatch.recordings import read_data


@pytest.fixture(scope="module")
def days(tmp_path_factory):
    return write_days(tmp_path_factory.mktemp("guard") / "normal")


@pytest.fixture(scope="module")
def guard(days):
    millwatch.train(days).save(path := days.with_name("guard.mw"))
    return path


@pytest.fixture
def watching(rig, guard, tmp_path):
    """A monitor that has heard iron at some times, its client, and its events in order."""
    needs("starlette", "uvicorn", "prometheus_client", "httpx")

    def watching(starts_s):
        (tmp_path / "m.mw").write_bytes(guard.read_bytes())
        live = rig({"model": "m.mw"}, http={"port": 0})
        live.feed(with_iron_at(starts_s, 70, starts_s[-1] + 9))
        client = live.client()
        until(
            lambda: (
                [(e["clip_s"] or 0) > 8 for e in client.get("/api/events").json()] == [True] * len(starts_s)
            )
        )
        return live, client, client.get("/api/events").json()[::-1]

    return watching


@pytest.mark.parametrize(
    ("alarms", "armed"),
    [
        ({}, ["unfamiliar"]),
        ({"unfamiliar": {"enabled": False}}, []),
        ({"odd": {"label": "unfamiliar"}}, ["odd"]),
    ],
)
def test_a_guard_arms_its_alarm_once_unless_told_not_to(rig, guard, alarms, armed):
    assert list(rig({"model": guard, "alarms": alarms}).status().plan.events) == armed


def test_the_export_trains_a_model_that_hears_iron_on_another_day(watching, days, tmp_path, caplog):
    caplog.set_level(logging.INFO, "millwatch")
    live, client, events = watching(IRON_S)
    for event, label in zip(events, ["iron", "Iron", "iron", "iron"], strict=True):
        assert (
            client.post(f"/api/events/{event['id']}/label", json={"label": label}).json()["new_label"]
            == "iron"
        )
    export(live.state, tmp_path / "export")
    model = millwatch.train([days, tmp_path / "export"])
    later = with_iron_at(IRON_S, 71)
    assert len(model.events(millwatch.Recording(later, RATE), "iron")) == len(IRON_S)
    assert "left out" not in caplog.text and client.get("/api/trends").json()["m"]

    model.save(tmp_path / "m.mw")
    until(lambda: "alarms: iron, sensor_fault, stale, drift, unfamiliar." in caplog.text)
    until(lambda: not client.get("/api/trends").json()["m"])
    live.feed(later)
    until(lambda: client.get("/api/trends").json()["m"])
    assert live.alarm("iron").held.trips == len(IRON_S)
    assert live.alarm("unfamiliar").held.trips == len(IRON_S)  # All from before the swap.
    assert "were heard by" in live.alarm("iron").held.message


def test_no_event_is_exported_as_the_running_before_the_next(watching, tmp_path):
    live, client, events = watching((10, 17))
    for event in events:
        client.post(f"/api/events/{event['id']}/label", json={"label": "iron"}).raise_for_status()
    export(live.state, tmp_path / "export")
    running = [entry for entry in read_data(tmp_path / "export") if entry.label == "normal"]
    assert [(entry.path.stem, entry.start_s) for entry in running] == [(str(events[0]["id"]), 0)]
    # It ends a window before the event, or where the event's first weak impacts came, if that is sooner.
    assert 3 <= running[0].end_s <= 4


def test_an_event_that_was_labelled_as_normal_running_is_exported_as_a_false_alarm(watching, tmp_path):
    live, client, events = watching((10,))
    client.post(f"/api/events/{events[0]['id']}/label", json={"label": "normal"}).raise_for_status()
    export(live.state, tmp_path / "export")
    assert {entry.label for entry in read_data(tmp_path / "export")} == {"false alarm", "normal"}


def test_an_alarm_leads_to_its_event_which_offers_used_labels_and_a_false_alarm(watching):
    live, client, (first, second) = watching((10, 25))
    path = f"/api/events/{second['id']}/label"
    assert client.post(path, json={"label": "False alarm"}).json()["new_label"] == "false alarm"
    assert client.post(path, json={"label": "unfamiliar"}).status_code == 400
    client.post(path, json={"label": "iron"}).raise_for_status()
    with open_page(live.servers["WebServer"].url) as visit:
        page = visit.page
        page.get_by_label("Operator").fill("Ada")
        page.get_by_role("link", name="Alarms").click()
        page.locator("#history").get_by_role("link", name="Event").last.click()
        page.locator("#event", has_text=f"at {int(first['signal_s'])}.").wait_for()
        page.locator("#labels option").nth(1).wait_for(state="attached")
        assert [option.get_attribute("value") for option in page.locator("#labels option").all()] == [
            "normal",
            "iron",
        ]
        page.get_by_role("button", name="False alarm").click()
        page.locator("#event", has_text="Labelled false alarm by Ada").wait_for()
        assert not visit.errors
    assert client.get(f"/api/events/{first['id']}").json()["new_label"] == "false alarm"
