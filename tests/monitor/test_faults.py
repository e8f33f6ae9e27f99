import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import numpy as np
import pytest
from live import RATE, crusher_signal, mill_signal, needs, until, with_iron, write_wav

from millwatch.monitor.journal import queries
from millwatch.monitor.outputs import lines

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")
RAW = ("--source", "-", "--rate", RATE, "--pcm-format", "f32le", "--state", "state", "--name", "m")


def test_a_kill_loses_no_alarm_and_iron_stays_latched(launch, rig, crusher_path, tmp_path):
    first = launch(crusher_path, *RAW)
    first.send(crusher_signal(("coal", 7), ("iron", 3)))
    first.expect(lambda: first.having(alarm="iron"))
    first.close()
    seen = [line["id"] for line in first.having(type="alarm")]
    assert set(seen) <= {
        change["id"] for change in queries.alarm_history(tmp_path / "state", None, 2**62, 99)
    }

    second = rig({"model": crusher_path})
    second.feed(crusher_signal(("coal", 4)))
    assert (second.alarm("iron").state, second.alarm("iron").held.active) == ("unacknowledged", False)
    assert (second.changes("iron")[0].change, second.changes("iron")[0].in_alarm) == ("restored", True)
    second.do(lambda machine: machine.panel.acknowledge("iron"))
    second.close()
    third = rig({"model": crusher_path})
    assert (third.alarm("iron").state, third.alarm("iron").held.trips) == ("normal", 1)


@posix
def test_started_on_a_full_disk_it_remembers_and_alarms_still_go_out(launch, rig, crusher_path):
    import resource

    before = rig({"model": crusher_path})
    before.feed(with_iron())
    before.close()
    live = launch(crusher_path, *RAW, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (64, 64)))
    live.send(with_iron())
    live.process.stdin.close()
    assert live.wait() == 0, live.messages
    assert len(live.having(type="reading")) == 15 and live.having(alarm="iron", change="raised", trips=2)
    said = "".join(live.messages)
    assert said.count("Alarms are still sent") == 1 and "Traceback" not in said


@posix
def test_a_stall_shows_on_standard_output_and_ctrl_c_stops_cleanly(launch, mill_path, tmp_path):
    needs("uvicorn", "pymodbus")
    live = launch(mill_path, *RAW, "--http", 0, "--modbus", 0)
    live.send(mill_signal((30, 2)))
    stale = live.expect(lambda: live.having(type="state", condition="stale", windows=2))[0]
    assert (stale["quality"], stale["smoothed_level"]) == ("bad", None) and stale["age_s"] >= 2.4
    assert stale["heartbeat"] > live.having(type="reading")[-1]["heartbeat"]
    live.process.send_signal(signal.SIGINT)
    assert live.wait() == 0 and "Traceback" not in "".join(live.messages)
    assert not (tmp_path / "state" / "journal.sqlite-wal").exists()


def test_an_answer_expires_within_three_windows_even_if_the_analysis_hangs(rig, mill_path, monkeypatch):
    live = rig({"model": mill_path, "stale_after_s": None})
    live.feed(mill_signal((30, 1)))
    live.close()
    status, now = next(status for status in live.statuses if status.answer.level), time.monotonic()
    monkeypatch.setattr(time, "monotonic", lambda: now + 2.6)
    assert (status.now().answer.quality, status.now().answer.level) == ("bad", None)


def test_the_heartbeat_stands_still_while_the_analysis_hangs(rig, mill_path):
    live = rig({"model": mill_path})
    board, beats = live.monitor.board, []
    live.do(lambda _: (beats.append(board.heartbeat), time.sleep(0.3), beats.append(board.heartbeat)))
    assert beats[0] == beats[1]
    until(lambda: board.heartbeat > beats[1])


@posix
def test_a_reader_that_never_reads_holds_up_no_alarm(rig, crusher_path, monkeypatch):
    stuck, written = os.pipe()
    monkeypatch.setattr(lines, "_MAX_READINGS", 5)
    monkeypatch.setattr(lines, "_STALLED_S", 0.1)
    with os.fdopen(written, "w") as pipe, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", pipe)
        live = rig({"model": crusher_path}, json_lines=True)
        os.set_blocking(written, False)
        with suppress(BlockingIOError):
            while True:
                os.write(written, bytes(4096))
        os.set_blocking(written, True)
        for _ in range(2):
            live.feed(with_iron())
        assert live.alarm("iron").held.trips == 2 and live.monitor.board.dropped["json_lines"] > 0
        os.close(stuck)
        live.close()


def test_a_replay_into_a_closed_pipe_ends_quietly(mill_path, tmp_path):
    path = write_wav(tmp_path / "a.wav", np.tile(mill_signal((30, 10)), 60))
    command = [sys.executable, "-m", "millwatch", "monitor", mill_path, "--source", path, "--speed", "4"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.wait(120) == 0 and b"Error" not in process.stderr.read()
