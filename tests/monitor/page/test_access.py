import re
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager

import pytest
from control_room import PHONE, add_events, button, expect, trip
from live import free_port, loopback_certificate, program, until, with_iron, write_wav

from millwatch.monitor.journal import queries

TOKEN, NEXT_TOKEN = "0123456789abcdef", "fedcba9876543210"
# The `location` block is the one in docs/control-system.md.
NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr; events {{}}
http {{
    access_log off;
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
    server {{
        listen 127.0.0.1:{port} ssl;
        ssl_certificate {certificate};
        ssl_certificate_key {key};
        location /millwatch/ {{
            proxy_pass {monitor};
            proxy_set_header Host $http_host;
        }}
    }}
}}
"""


def sign_in(page, token):
    page.get_by_label("Access token").fill(token)
    page.keyboard.press("Enter")


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def nginx(folder, monitor):
    (certificate, key), port = loopback_certificate(folder), free_port()
    (folder / "nginx.conf").write_text(
        NGINX.format(port=port, certificate=certificate, key=key, monitor=monitor)
    )
    with subprocess.Popen([program("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as proxy:
        try:
            until(lambda: is_listening(port) or proxy.poll() is not None)
            yield f"https://127.0.0.1:{port}/millwatch/"
        finally:
            proxy.terminate()


def test_over_https_the_page_asks_for_the_token_and_again_when_it_changes(plant, visit, tmp_path):
    certificate, key = loopback_certificate(tmp_path)
    http = {"port": free_port(), "certificate": certificate, "private_key": key}
    live = plant("Crusher 1", token=TOKEN, **http)
    trip(live, "Crusher 1", "iron")
    page = visit(live, ignore_https_errors=True, **PHONE)
    assert page.url.startswith("https:")
    sign_in(page, "wrong")
    expect(page.get_by_text("not accepted")).to_be_visible()
    sign_in(page, TOKEN)
    expect(page.locator("#banner")).to_contain_text("Iron detected")

    live.close()
    expect(page.get_by_text("No connection to the monitor")).to_be_visible()
    live = plant("Crusher 1", token=NEXT_TOKEN, **http)
    expect(page.get_by_label("Access token")).to_be_focused()
    expect(page.get_by_text("No connection")).to_have_count(0)
    expect(page.locator("main")).not_to_have_class("offline")
    sign_in(page, NEXT_TOKEN)
    button(page.locator("#banner"), "Acknowledge").click()
    expect(page.locator("#banner")).to_contain_text("Acknowledged")


def test_behind_nginx_under_a_path_and_on_a_slow_line(plant, visit, tmp_path):
    live = plant("Crusher 1", token=TOKEN)
    trip(live, "Crusher 1", "iron")
    add_events(live, "Crusher 1", 1)
    with nginx(tmp_path, live.servers["WebServer"].url) as url:
        page = visit(url, "#/events", ignore_https_errors=True)
        line = {"offline": False, "latency": 300, "downloadThroughput": 250_000, "uploadThroughput": 50_000}
        page.context.new_cdp_session(page).send("Network.emulateNetworkConditions", line)
        sign_in(page, TOKEN)
        button(page.locator("#banner"), "Acknowledge").click()
        button(page, "False alarm").click()
        expect(page.locator(".outcome")).to_contain_text("Labelled false alarm")
        expect(page.locator("#event canvas")).to_be_visible()
        with page.expect_download():
            button(page, "CSV").click()
        assert live.alarm("iron", "Crusher 1").state == "acknowledged"
        live.close()
        expect(page.get_by_text("No connection to the monitor")).to_be_visible()


@pytest.mark.skipif(sys.platform == "win32", reason="it sends Ctrl-C as a signal")
def test_a_replay_keeps_its_page_and_its_folder_can_be_reviewed_meanwhile(
    launch, crusher_path, visit, tmp_path
):
    pytest.importorskip("uvicorn")
    write_wav(tmp_path / "shift.wav", with_iron())
    replay = launch(crusher_path, "--source", "shift.wav", "--speed", 0, "--state", "trial", "--http", 0)
    replay.said("The replay has ended")
    review = launch("trial", "--http", 0)
    page = visit(replay.said(r"Page: (\S+)")[1])
    expect(page.locator(".tile")).to_contain_text("Ended")
    button(page.locator("#banner"), "Acknowledge").click()
    expect(page.locator("#banner")).to_have_text("No alarms")
    replay.process.send_signal(signal.SIGINT)
    assert replay.wait() == 0

    page = visit(review.said(r"Page: (\S+)")[1])
    expect(page.locator("#banner")).to_contain_text("No machine is being watched")
    page.locator(".tile").click()
    page.locator("#trend .pen[d^=M]").wait_for(state="attached")
    expect(page.locator("#model")).to_contain_text("crusher.mw")
    page.get_by_role("link", name="Its alarm history").click()
    expect(page.locator("#history")).to_contain_text(re.compile("AcknowledgedAda"))
    page.get_by_role("link", name="Event", exact=True).click()
    raised = queries.alarm_history(tmp_path / "trial", queries.Selection(change="raised"))[0]["time"]
    expect(page.locator("#event p", has_text="raised at").locator("time")).to_have_attribute(
        "datetime", raised
    )
    button(page, "False alarm").click()
    expect(page.locator(".outcome")).to_contain_text("Labelled false alarm")
    assert queries.events(tmp_path / "trial")[0]["new_label"] == "false alarm"
    review.process.send_signal(signal.SIGINT)
    assert review.wait() == 0
