import io
import re
import ssl
import zipfile

import numpy as np
import pytest
import soundfile
from browser import open_page
from live import RATE, crusher_signal, loopback_certificate, mill_signal, needs, until, with_iron

import millwatch

TOKEN = "0123456789abcdef"
ACKNOWLEDGE = "/api/machines/m/alarms/iron/acknowledge"


@pytest.fixture
def serve(rig, crusher_path):
    """A monitor with a latched iron alarm, and a whole clip of the event."""
    needs("starlette", "uvicorn", "prometheus_client", "httpx")

    def serve(*others, name="plant", **http):
        live = rig({"model": crusher_path}, *others, name=name, http={"port": 0} | http)
        live.feed(with_iron())
        client = live.client(headers={"Authorization": f"Bearer {TOKEN}"})
        until(lambda: any((event["clip_s"] or 0) > 8 for event in client.get("/api/events").json()))
        return live

    return serve


def test_an_operator_sees_iron_acknowledges_it_and_relabels_the_event(serve, mill_path):
    live = serve({"name": "Mill 1", "model": mill_path}, name="<b>x</b>")
    live.feed(mill_signal((50, 15)), "Mill 1")
    with open_page(live.servers["WebServer"].url) as visit:
        page = visit.page
        page.get_by_label("Operator").fill("<img src=x>")
        page.get_by_role("link", name="Alarms").click()
        iron = page.locator("#present tr", has_text="Iron detected")
        assert "Latched, unacknowledged" in iron.inner_text() and page.inner_text("#plant") == "<b>x</b>"
        iron.get_by_role("button", name="Acknowledge").click()
        page.locator("#history tr", has_text="<img src=x>").wait_for()
        assert live.alarm("iron").state == "normal"

        page.locator("#present tr", has_text="Overload").get_by_role("button", name="Shelve").click()
        page.get_by_label("Reason").fill("Ball charge")
        page.locator("dialog").get_by_role("button", name="Shelve").click()
        page.locator("#banner", has_text="No alarms").wait_for()
        assert live.alarm("overload", "Mill 1").state == "shelved"

        page.get_by_role("link", name="Overview").click()
        page.locator(".tile", has_text="Mill 1").click()
        page.locator("canvas").wait_for()
        page.locator(".pen[d^=M]").wait_for(state="attached")
        live.feed(np.zeros((1, RATE), np.float32), "Mill 1")
        page.locator("td", has_text="Flat").wait_for()
        page.locator(".face", has_text="Sensor fault").wait_for()

        page.get_by_role("link", name="Events").click()
        page.locator("#events tr", has_text="Iron").click()
        page.locator("#event", has_text="Iron on m").locator("canvas").wait_for()
        until(lambda: (page.evaluate("document.querySelector('audio').duration || 0")) > 8)
        page.get_by_label("What it really was").fill("<b>wood</b>")
        page.get_by_role("button", name="Save label").click()
        page.locator("#events tr", has_text="<b>wood</b>").wait_for()
        with page.expect_download() as download:
            page.get_by_role("button", name="Export for training").click()
        assert "m/manifest.csv" in zipfile.ZipFile(download.value.path()).namelist()
        assert not visit.errors and not visit.outside_requests

        page.get_by_role("link", name="Overview").click()
        live.close()
        page.locator(".tile", has_text="No connection").first.wait_for()
        assert not re.search(r"\d", page.locator(".tile .reading").first.inner_text())


def test_the_page_asks_for_the_token(serve):
    with open_page(serve(token=TOKEN).servers["WebServer"].url) as visit:
        for token, answer in (("wrong", "not accepted"), (TOKEN, "Iron detected")):
            visit.page.get_by_label("Access token").fill(token)
            visit.page.get_by_role("button", name="Sign in").click()
            visit.page.get_by_text(answer).first.wait_for()


def test_a_token_guards_all_data(serve):
    live = serve(token=TOKEN)
    client = live.client()
    for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": TOKEN}):
        for path in ("/api/status", "/metrics", "/api/export/alarms.csv", f"/api/events?token={TOKEN}"):
            assert client.get(path, headers=headers).status_code == 401
        assert client.post(ACKNOWLEDGE, json={}, headers=headers).status_code == 401
    assert live.alarm("iron").in_alarm


def test_the_api_can_be_served_over_tls(rig, mill_path, tmp_path):
    needs("starlette", "uvicorn", "prometheus_client", "httpx")
    certificate, key = loopback_certificate(tmp_path)
    live = rig({"model": mill_path}, http={"port": 0, "certificate": certificate, "private_key": key})
    response = live.client(verify=ssl.create_default_context(cafile=certificate)).get("/api/status")
    assert response.url.scheme == "https" and response.json()["machines"][0]["condition"] == "starting"


def test_what_a_browser_sends_for_another_site_is_refused(serve):
    live = serve()
    client = live.client()
    for headers in (
        {"Origin": "https://other.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": "rebound.example", "Origin": "http://rebound.example"},
    ):
        assert client.get("/api/status", headers=headers).status_code == 403
        assert client.post(ACKNOWLEDGE, json={}, headers=headers).status_code == 403
    assert client.post(ACKNOWLEDGE, content="{}", headers={"Content-Type": "text/plain"}).status_code == 415
    assert client.get(ACKNOWLEDGE).status_code == 405 and live.alarm("iron").in_alarm
    headers = client.get("/").headers
    assert "frame-ancestors 'none'" in headers["content-security-policy"]
    assert "access-control-allow-origin" not in headers


def test_bad_requests_get_a_reason(serve):
    client = serve().client()
    event = f"/api/events/{client.get('/api/events').json()[0]['id']}"
    for path, body, code in (
        ("/api/machines/x", None, 404),
        ("/api/machines/m/scalogram?channel=4", None, 400),
        ("/api/trends?span_s=nan", None, 400),
        ("/api/events?limit=0", None, 400),
        (f"/api/events/{10**30}", None, 404),
        ("/api/export/files.csv", None, 404),
        ("/api/export/training.zip", None, 404),
        ("/static/..%2Fapi.py", None, 404),
        ("/api/machines/m/alarms/x/acknowledge", {}, 404),
        ("/api/machines/m/alarms/iron/clear", {}, 404),
        ("/api/machines/m/alarms/iron/shelve", {}, 400),
        ("/api/machines/m/alarms/iron/shelve", {"duration_s": 1e9}, 400),
        (ACKNOWLEDGE, {"note": "x" * 20_000}, 413),
        (ACKNOWLEDGE, [], 400),
        (f"{event}/label", {"label": "=1+1"}, 400),
        (f"{event}/label", {"label": "a", "end_s": 999}, 400),
        (f"{event}/label", {"label": "a", "start_s": 1, "end_s": 1.5}, 400),
    ):
        response = client.get(path) if body is None else client.post(path, json=body)
        assert (path, response.status_code) == (path, code) and response.json()["error"]


def test_relabelled_clips_train_a_model(serve, tmp_path):
    live = serve()
    live.feed(crusher_signal(("coal", 3), ("iron", 4), ("coal", 5)))
    client = live.client()
    until(lambda: [(event["clip_s"] or 0) > 8 for event in client.get("/api/events").json()] == [True, True])
    new, old = (f"/api/events/{event['id']}" for event in client.get("/api/events").json())
    assert client.post(f"{new}/label", json={"label": "铁"}).json()["new_label"] == "铁"
    client.post(f"{old}/label", json={"label": "coal", "start_s": 0, "end_s": 4}).raise_for_status()
    zipfile.ZipFile(io.BytesIO(client.get("/api/export/training.zip").content)).extractall(tmp_path / "new")
    assert set(millwatch.train(tmp_path / "new" / "m" / "manifest.csv").labels) == {"coal", "铁"}
    sound, rate = soundfile.read(io.BytesIO(client.get(f"{new}/sound.wav?channel=3").content))
    assert len(sound) / rate == pytest.approx(client.get(new).json()["clip_s"], abs=0.01)
    assert client.get("/api/export/readings.csv?machine=m&span_s=600").text.count("\n") == 1 + 27


def test_the_live_demo_needs_no_set_up(launch):
    needs("starlette", "uvicorn", "prometheus_client", "httpx")
    import httpx

    live = launch("--live", "--http", 0, command="demo")
    with httpx.Client(base_url=live.said(r"Page: (\S+)")[1], trust_env=False, timeout=60) as client:
        until(
            lambda: [m["state"] for m in client.get("/api/status").json()["machines"]] == ["normal", "coal"]
        )
