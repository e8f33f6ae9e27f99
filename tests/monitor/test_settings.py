import re
import sys

import numpy as np
import pytest
from live import RATE, free_port, mill_signal, needs, write_wav
from typer.testing import CliRunner

from millwatch.cli import app
from millwatch.errors import MillwatchError
from millwatch.monitor import check_plant, read_plant
from millwatch.service import prepare, run

MACHINE = '[[machine]]\nname = "m"\nmodel = "m.mw"\nsource = "drop"\n'


@pytest.fixture(autouse=True)
def no_secrets(monkeypatch):
    for name in ("TOKEN", "OPCUA_PASSWORD", "MQTT_PASSWORD"):
        monkeypatch.delenv(f"MILLWATCH_{name}", raising=False)


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "plant.toml").write_text(text, encoding)
        return read_plant(tmp_path / "plant.toml")

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_paths_start_at_the_file_and_every_server_on_loopback(read, tmp_path, encoding):
    plant = read(f'name = "Mühle Süd"\n[http]\n[opcua]\n[modbus]\n{MACHINE}', encoding)
    assert (plant.name, plant.folder, plant.state) == ("Mühle Süd", tmp_path, tmp_path / "millwatch-state")
    assert plant.machine[0].model == tmp_path / "m.mw"
    assert {plant.http.host, plant.opcua.host, plant.modbus.host} == {"127.0.0.1"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", r"machines, each under a line \[\[machine\]\]"),
        (MACHINE.replace("[[machine]]", "[machine]"), r"under a line \[\[machine\]\]"),
        (MACHINE.replace("[[machine]]", "[[machines]]"), "no setting machines. Did you mean machine?"),
        (MACHINE.replace("source", "Source"), "machine m: there is no setting Source. Did you mean source?"),
        (MACHINE.replace('model = "m.mw"\n', ""), "machine m: model is missing"),
        (MACHINE + MACHINE.replace('"m"', '"M"'), "2 machines are named 'm'"),
        (MACHINE.replace('"m"', '"a/b"'), "letters and digits"),
        (MACHINE + "smoothing_s = -1", "smoothing_s should be greater than or equal to 0, not -1"),
        (MACHINE + "speed = nan", "speed should be"),
        (MACHINE + "rate_hz = true", "must be a number"),
        (MACHINE + "smoothing_s = 1,5", r"not valid TOML.*line 5"),
        (MACHINE + "[machine.alarms.iron]\nlatched = true", "Did you mean latch?"),
        (MACHINE + "[machine.alarms]\niron = true", "alarms.iron must be a table"),
        (MACHINE + 'bounds = [20, "x"]', "bounds should be a valid number"),
        (MACHINE + "channels = true", "channels should be a valid integer"),
        (MACHINE + "rate_hz = 1e300", "rate_hz should be less than"),
        (MACHINE + "speed = 1e-300", "be at least 0.001"),
        (MACHINE.replace("drop", r"C:\temp"), "single quotes around a Windows path"),
        (MACHINE.replace("m.mw", r"\u0000"), "control character"),
        (MACHINE.replace('"m"', r'"a\nb"'), "machine 1: name"),
        pytest.param(MACHINE + "speed = " + "9" * 5000, "line 5 has over 2000 characters", id="long number"),
        pytest.param("a." * 100_000 + "a = 1", "line 1 has over", id="long key"),
        ('[modbus]\nhost = "a..b"\n' + MACHINE, "a computer's name or address"),
        ('[mqtt]\nurl = "mqtt://a..b"\n' + MACHINE, "must be like mqtt://"),
        *(
            (f'[mqtt]\nurl = "mqtt://localhost/{p}"\n' + MACHINE, "prefix")
            for p in ("a/+", "%23", "$SYS", "%00")
        ),
        ("http = 8080\n" + MACHINE, "http must be a table"),
        ("machine = [1]", "machine 1: it must be a table"),
        ('[http]\nhost = "0.0.0.0"\n' + MACHINE, "needs a token"),
        ('[http]\nhost = "localhost.example"\n' + MACHINE, "needs a token"),
        ('[http]\nnames = "a b"\n' + MACHINE, "a computer's name or address"),
        ('[http]\ncertificate = "c"\nprivate_key = "k"\nallow_unencrypted = true\n' + MACHINE, "Leave out"),
        ('[http]\nhost = ""\n' + MACHINE, "http.host"),
        ('[http]\nhost = "::"\ntoken = "s3cret"\n' + MACHINE, "16 ASCII characters"),
        ('[opcua]\nhost = "0.0.0.0"\n' + MACHINE, "needs a username and a password"),
        ('[opcua]\nhost = "0.0.0.0"\nusername = "dcs"\n' + MACHINE, "needs a password"),
        ('[opcua]\npassword = "s3cret-s3cret"\n' + MACHINE, "needs a username"),
        ('[opcua]\nusername = "u"\npassword = ["s3cret"]\n' + MACHINE, "opcua.password"),
        ('[modbus]\nhost = "0.0.0.0"\n' + MACHINE, "allow_unauthenticated"),
        ('[mqtt]\nurl = "http://u:s3cret@localhost"\n' + MACHINE, "must be like mqtt://"),
        ('[mqtt]\nurl = "mqtt://u:s3cret/x@localhost"\n' + MACHINE, "must be like mqtt://"),
        ('[mqtt]\nurll = "mqtt://u:s3cret@localhost"\n' + MACHINE, "Did you mean url?"),
    ],
)
def test_a_mistake_is_named_and_shows_no_secret(read, text, cause):
    with pytest.raises(MillwatchError, match=rf"plant\.toml: .*{cause}") as caught:
        read(text)
    assert "s3cret" not in str(caught.value) and "\n" not in str(caught.value)


def test_one_channel_or_bound_needs_no_brackets_and_a_path_may_begin_with_a_tilde(read, tmp_path):
    machine = read(MACHINE.replace("m.mw", "~ old/m.mw") + "channels = 2\nbounds = 40").machine[0]
    assert (machine.channels, machine.bounds, machine.model.name) == ([2], [40], "m.mw")


def test_secrets_may_come_from_the_environment_and_are_never_shown(read, monkeypatch):
    monkeypatch.setenv("MILLWATCH_TOKEN", "s3cret" * 3)
    plant = read('[http]\nhost = "0.0.0.0"\n[mqtt]\nurl = "mqtt://u:s3cret@localhost"\n' + MACHINE)
    assert plant.http.token.get_secret_value() == "s3cret" * 3 and "s3cret" not in repr(plant)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ([], "Say where the signal comes from"),
        (["--source", "nowhere.wav"], "no such file or folder"),
        (["--source", "n" * 300], "A source is a recording"),
        (["--source", "-"], "state no rate"),
        (["--source", "-", "--rate", "4000"], "below the model's 10240 Hz"),
        (["--source", "-", "--rate", "10240", "--channels", "2"], "no channel 2"),
        (["--source", "simulate:crusher"], "it has 3 channels"),
        (["--source", "simulate:mill", "--event", "iron"], "no events named 'iron'"),
        (["--source", "simulate:mill", "--http", "web"], "takes a port"),
        (["--source", "simulate:mill", "--http", "0.0.0.0:8080"], "needs a token"),
        (["--source", "simulate:mill", "--opcua", "0.0.0.0:4840"], "needs a username"),
        (["--source", "simulate:mill", "--modbus", "0.0.0.0:5020"], "allow_unauthenticated"),
    ],
)
def test_the_command_refuses_what_cannot_work(mill_path, options, cause):
    result = CliRunner().invoke(app, ["monitor", str(mill_path), "--check", *options])
    assert isinstance(result.exception, MillwatchError) and cause in str(result.exception)


@pytest.mark.parametrize(
    ("samples", "rate", "cause"),
    [(np.ones((2, RATE)), RATE, "2 channels"), (np.ones((1, 99)), RATE, "shorter than one window")],
)
def test_a_replay_that_fails_is_an_error(mill_path, tmp_path, samples, rate, cause):
    machine = {"name": "m", "model": mill_path, "source": str(write_wav(tmp_path / "a.wav", samples, rate))}
    with pytest.raises(MillwatchError, match=cause):
        run(check_plant({"machine": [machine], "json_lines": False}))


def test_without_the_extra_the_journal_works_and_servers_give_the_install_command(
    rig, mill_path, monkeypatch
):
    for package in (
        "starlette",
        "uvicorn",
        "prometheus_client",
        "asyncua",
        "pymodbus",
        "paho",
        "sounddevice",
    ):
        monkeypatch.setitem(sys.modules, package, None)
    live = rig({"model": mill_path})
    live.feed(mill_signal((30, 1)))
    assert live.readings()
    machine = {"name": "m", "model": mill_path, "source": "simulate:mill"}
    for more in (
        *({server: {}} for server in ("http", "opcua", "modbus")),
        {"mqtt": {"url": "mqtt://localhost"}},
        {"machine": [machine | {"source": "sound:"}]},
    ):
        with pytest.raises(MillwatchError, match=re.escape('pip install ".[plant]"')):
            prepare(check_plant({"machine": [machine]} | more))


@pytest.mark.parametrize("server", ["http", "modbus"])
def test_a_port_in_use_is_named(rig, mill_path, server):
    needs("uvicorn", "pymodbus")
    port = {server: {"port": free_port()}}
    rig({"model": mill_path}, **port)
    with pytest.raises(MillwatchError, match=rf"cannot listen on 127.0.0.1:{port[server]['port']} .*Choose"):
        rig({"model": mill_path}, state="other", **port)
