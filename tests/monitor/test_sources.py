import ctypes.util
import os
import sys
import threading
import time
import types

import numpy as np
import pytest
from live import RATE, mill_signal, needs, until, write_wav

from millwatch.model.intake import Source
from millwatch.monitor.inbox import Inbox, Run
from millwatch.monitor.journal.database import reading
from millwatch.monitor.sources import sound
from millwatch.recordings.channels import Channels


@pytest.fixture
def watch(rig, mill_path, tmp_path):
    (tmp_path / "drop").mkdir()
    return lambda **more: rig({"model": mill_path, "source": "drop", "settle_s": 0.1} | more)


def taken(live):
    return [(reading.row["file"], reading.row["start_s"]) for reading in live.readings()]


def drop(live, path, fill=30):
    """A file of one window. Once it has been read, the folder has been through all that came before it."""
    write_wav(path, mill_signal((fill, 1)))
    until(lambda: (path.name, 0) in taken(live))


def test_a_full_queue_drops_its_oldest_samples_and_counts_them():
    inbox, run = Inbox(3, threading.Event()), Run(Source("s", 100, Channels(1)))
    for _ in range(10):
        inbox.put(run, np.zeros((1, 100)), wait=False)
    assert [piece.first for piece in inbox.take()] == [700, 800, 900] and inbox.lost_samples == 700


def test_a_half_written_file_waits_and_holds_up_no_other(watch, tmp_path):
    whole = write_wav(tmp_path / "whole.wav", mill_signal((31, 3))).read_bytes()
    folder, live = tmp_path / "drop", watch()
    (folder / "a.wav").write_bytes(whole[: len(whole) // 2])
    (folder / "b.wav.part").write_bytes(whole)
    drop(live, folder / "c.wav")
    with (folder / "a.wav").open("ab") as file:
        file.write(whole[len(whole) // 2 :])
    until(lambda: len(taken(live)) == 4)
    assert taken(live) == [("c.wav", 0), ("a.wav", 0), ("a.wav", 1), ("a.wav", 2)]


def test_no_file_is_taken_twice_or_missed_across_restarts(watch, tmp_path):
    folder, first = tmp_path / "drop", watch()
    for fill, name in enumerate(["a.wav", "b.wav", "c.wav"], 27):
        drop(first, folder / name, fill)
    first.close()
    (folder / "done").mkdir()
    (folder / "a.wav").rename(folder / "done" / "a.wav")
    (folder / "b.wav").touch()
    write_wav(folder / "c.wav", mill_signal((33, 1)))
    write_wav(folder / "day 2" / "d.wav", mill_signal((34, 1)))
    second = watch()
    drop(second, folder / "e.wav")
    second.close()
    assert sorted(taken(second)) == [("c.wav", 0), ("day 2/d.wav", 0), ("e.wav", 0)]


def test_a_table_that_grows_goes_on_where_it_was(watch, tmp_path):
    live, samples = watch(rate_hz=RATE), mill_signal((30, 3))[0]
    for part, count in ((samples[: 3 * RATE // 2], 1), (samples[3 * RATE // 2 :], 3)):
        with (tmp_path / "drop" / "log.csv").open("a") as file:
            file.write("".join(f"{value:.6f}\n" for value in part))
        until(lambda count=count: len(taken(live)) >= count)
    assert taken(live) == [("log.csv", 0), ("log.csv", 1), ("log.csv", 2)]


def test_a_kill_in_the_middle_of_a_file_neither_repeats_nor_skips_a_window(launch, mill_path, tmp_path):
    write_wav(tmp_path / "drop" / "long.wav", np.tile(mill_signal((30, 10)), 120))

    def journalled():
        with reading(tmp_path / "state") as connection:
            return [row[0] for row in connection.execute("SELECT start_s FROM readings ORDER BY id")]

    arguments = (mill_path, "--source", "drop", "--state", "state")
    first = launch(*arguments)
    first.expect(lambda: first.having(type="reading") and journalled())
    first.close()
    second = launch(*arguments)
    second.expect(lambda: 1199 in journalled())
    assert journalled() == list(range(1200))


def test_an_empty_file_is_skipped_and_the_readings_go_stale(watch, tmp_path, caplog):
    live = watch(stale_after_s=0.5, alarms={"stale": {"on_delay_s": 0}})
    drop(live, tmp_path / "drop" / "a.wav")
    (tmp_path / "drop" / "b.wav").touch()
    until(lambda: live.alarm("stale").in_alarm and "empty" in (live.status().problem or ""))
    shown = live.status().to_json()
    assert (shown["quality"], shown["condition"], shown["smoothed_level"]) == ("bad", "stale", None)
    assert shown["age_s"] > 0.4 and caplog.text.count("passed over") == 1


def test_files_from_before_the_start_are_journalled_but_not_shown_as_the_present(watch, tmp_path):
    then = time.time() - 3600
    os.utime(write_wav(tmp_path / "drop" / "old.wav", mill_signal((30, 2))), (then, then))
    live = watch(stale_after_s=600)
    until(lambda: len(taken(live)) == 2)
    assert [reading.time for reading in live.readings()] == pytest.approx([then - 1, then], abs=0.01)
    assert (live.status().answer.condition, live.status().answer.level) == ("backlog", None)
    drop(live, tmp_path / "drop" / "new.wav")
    assert live.status().answer.state == "normal"


def test_failing_sources_disturb_no_other_and_reconnect(rig, mill_path, tmp_path):
    (tmp_path / "broken.wav").write_bytes(b"RIFF")
    live = rig(
        {"name": "share", "model": mill_path, "source": "later", "settle_s": 0},
        {"name": "broken", "model": mill_path, "source": "broken.wav"},
        {"name": "good", "model": mill_path, "source": "simulate:mill", "speed": 20},
    )
    until(lambda: live.status("share").problem and live.status("broken").problem and live.readings("good"))
    assert "no such folder" in live.status("share").problem
    write_wav(tmp_path / "later" / "a.wav", np.zeros((2, RATE), np.float32))
    until(lambda: "2 channels" in (live.status("share").problem or ""))
    write_wav(tmp_path / "later" / "b.wav", mill_signal((30, 1)))
    until(lambda: live.readings("share") and live.status("share").problem is None)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_name_in_another_encoding_harms_nothing(watch, tmp_path):
    live = watch(stale_after_s=0.2, alarms={"stale": {"on_delay_s": 0}})
    good, empty = (tmp_path / "drop" / os.fsdecode(name) for name in (b"\xc4\xa5.csv\xff.txt", b"\xff.wav"))
    times = np.arange(RATE) / RATE
    np.savetxt(good, np.c_[times, mill_signal((30, 1))[0]], delimiter=",", header="time,shell", comments="")
    empty.touch()
    until(lambda: live.readings() and live.alarm("stale").in_alarm and live.status().problem)
    live.close()
    assert "empty" in live.status().problem.encode().decode()
    with reading(live.state) as connection:
        assert connection.execute("SELECT count(*) FROM readings JOIN files").fetchone()[0] == 1


def test_speed_sets_the_pace_of_a_replay(rig, mill_path, tmp_path):
    write_wav(tmp_path / "a.wav", mill_signal((30, 6)))
    began, live = time.time(), rig({"model": mill_path, "source": "a.wav", "speed": 5})
    until(lambda: not live.thread.is_alive())
    times = [reading.time for reading in live.readings()]
    assert len(times) == 6 and times[-1] - began > 1.15


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_named_pipe_is_opened_again_and_a_pause_is_a_gap(rig, mill_path, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    pipe = {"source": "pcm:pipe", "rate_hz": RATE, "pcm_format": "f32le", "stale_after_s": 1}
    live = rig({"model": mill_path} | pipe)
    data = mill_signal((30, 1.5)).tobytes()
    with (tmp_path / "pipe").open("wb") as file:
        file.write(data)
        file.flush()
        until(lambda: live.readings())
        time.sleep(1.6)
        file.write(data)
    until(lambda: "closed" in (live.status().problem or ""))
    (tmp_path / "pipe").write_bytes(data)
    until(lambda: len(live.readings()) == 3)
    assert [reading.row["start_s"] for reading in live.readings()] == [0, 1.5, 0]


def test_a_sound_card_s_overflow_is_a_gap_and_the_card_is_opened_again(rig, mill_path, monkeypatch):
    frames, opened = mill_signal((30, 1.5)).T, []

    class Stream:
        active = False

        def __init__(self, callback, **options):
            self.callback = callback
            opened.append(options)

        def __enter__(self):
            for overflow in (False, True) if len(opened) == 1 else ():
                self.callback(frames, len(frames), None, types.SimpleNamespace(input_overflow=overflow))

        def __exit__(self, *error):
            pass

    monkeypatch.setitem(sys.modules, "sounddevice", types.SimpleNamespace(InputStream=Stream))
    monkeypatch.setattr(sound, "require", lambda *_: None)
    live = rig({"model": mill_path, "source": "sound:USB", "rate_hz": RATE})
    until(lambda: len(opened) > 1 and len(live.readings()) == 2)
    assert live.readings()[1].row["start_s"] > 1.5 and live.status().lost_samples > 0
    assert (opened[0]["device"], opened[0]["samplerate"]) == ("USB", RATE)


@pytest.mark.skipif(sys.platform != "linux", reason="needs ALSA")
def test_portaudio_reads_a_virtual_card(launch, mill_path, tmp_path):
    """ALSA's file plugin plays the card. It delivers as fast as it is asked."""
    if not ctypes.util.find_library("portaudio"):
        pytest.skip("PortAudio is not installed")
    needs("sounddevice")
    (tmp_path / "in.raw").write_bytes(np.tile(mill_signal((30, 10)), 100).tobytes())
    (tmp_path / "alsa.conf").write_text(
        'pcm.default { type file; slave.pcm { type null }; file "/dev/null"; infile "in.raw"; format raw }'
    )
    environment = os.environ | {"ALSA_CONFIG_PATH": str(tmp_path / "alsa.conf")}
    live = launch(mill_path, "--source", "sound:default", "--rate", RATE, env=environment)
    live.expect(lambda: live.having(type="reading", label="normal"))
