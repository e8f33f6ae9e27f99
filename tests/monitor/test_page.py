import io
import ssl
import zipfile

import pytest
import soundfile
from live import loopback_certificate, needs, until, with_iron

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
    live.feed(with_iron())
    client = live.client()
    until(lambda: [(event["clip_s"] or 0) > 8 for event in client.get("/api/events").json()] == [True, True])
    new, old = (f"/api/events/{event['id']}" for event in client.get("/api/events").json())
    assert client.post(f"{new}/label", json={"label": "铁"}).json()["new_label"] == "铁"
    client.post(f"{old}/label", json={"label": "coal", "start_s": 0.5, "end_s": 4}).raise_for_status()
    zipfile.ZipFile(io.BytesIO(client.get("/api/export/training.zip").content)).extractall(tmp_path / "new")
    assert set(millwatch.train(tmp_path / "new" / "m" / "manifest.csv").labels) == {
        "coal",
        "false alarm",
        "铁",
    }
    sound, rate = soundfile.read(io.BytesIO(client.get(f"{new}/sound.wav?channel=3").content))
    assert len(sound) / rate == pytest.approx(client.get(new).json()["clip_s"], abs=0.01)
    assert client.get("/api/export/readings.csv?machine=m&span_s=600").text.count("\n") == 1 + len(
        live.readings()
    )


def test_the_live_demo_needs_no_set_up(launch):
    needs("starlette", "uvicorn", "prometheus_client", "httpx")
    import httpx

    live = launch("--live", "--http", 0, command="demo")
    with httpx.Client(base_url=live.said(r"Page: (\S+)")[1], trust_env=False, timeout=60) as client:
        until(
            lambda: [m["state"] for m in client.get("/api/status").json()["machines"]] == ["normal", "coal"]
        )
