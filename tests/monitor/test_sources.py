import ctypes.util
import io
import os
import sys
import threading
import time
import types
from unittest import mock

import numpy as np
import pytest
import soundfile
from live import RATE, mill_signal, needs, until, write_wav

import millwatch
from millwatch.errors import MillwatchError
from millwatch.monitor.config.settings import MachineSettings
from millwatch.monitor.inbox import Inbox, Run
from millwatch.monitor.sources import sound
from millwatch.monitor.sources.pcm import Pcm
from millwatch.recordings.channels import Channels
from millwatch.recordings.source import Source

RAW = {"rate_hz": RATE, "pcm_format": "f32le"}


def test_a_full_queue_drops_its_oldest_samples_and_counts_them():
    inbox, run = Inbox(3, threading.Event()), Run(Source("s", 100, Channels(1)))
    for _ in range(10):
        inbox.put(run, np.zeros((1, 100)), wait=False)
    assert [piece.first for piece in inbox.take()] == [700, 800, 900] and inbox.lost_samples == 700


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


def test_speed_sets_the_pace_of_a_replay(rig, mill_path, tmp_path):
    write_wav(tmp_path / "a.wav", mill_signal((30, 6)))
    began, live = time.time(), rig({"model": mill_path, "source": "a.wav", "speed": 10})
    until(lambda: not live.thread.is_alive())
    times = [reading.time for reading in live.readings()]
    assert len(times) == 6 and times[-1] - began > 0.59


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="bundle/check.py tries Windows' named pipes")
@pytest.mark.parametrize("is_there", [False, True])
def test_a_named_pipe_is_made_if_need_be_and_opened_again(rig, mill_path, tmp_path, is_there):
    if is_there:
        os.mkfifo(tmp_path / "pipe")
    live = rig({"model": mill_path, "source": "pcm:pipe", "stale_after_s": 600} | RAW)
    until((tmp_path / "pipe").is_fifo)
    for count in (1, 2):
        (tmp_path / "pipe").write_bytes(mill_signal((30, 1.5)).tobytes())
        until(lambda count=count: len(live.readings()) == count and "closed" in (live.status().problem or ""))
    assert [reading.row["start_s"] for reading in live.readings()] == [0, 0]


@pytest.fixture
def pipe_in(rig, mill_path):
    """Sends chunks of bytes through the reader of raw samples, and gives the readings."""

    def send(chunks, **more):
        live = rig({"model": mill_path})
        machine = live.monitor.machines["m"]
        Pcm(machine.settings.model_copy(update=RAW | more), live.status().plan.model, None).read(
            chunks, machine.inbox
        )
        live.analyse()
        return [reading.row for reading in live.readings()]

    return send


@pytest.mark.parametrize(
    ("pcm_format", "subtype"),
    [("s16le", "PCM_16"), ("s24le", "PCM_24"), ("s32le", "PCM_32"), ("f32le", "FLOAT"), ("f64le", "DOUBLE")],
)
def test_raw_samples_are_read_as_libsndfile_reads_them(mill_path, pcm_format, subtype):
    file, layout = io.BytesIO(), {"samplerate": RATE, "subtype": subtype, "endian": "LITTLE", "format": "RAW"}
    soundfile.write(file, np.r_[-1, 1, np.random.default_rng(0).uniform(-1, 1, 598)].reshape(-1, 2), **layout)
    data, inbox = file.getvalue(), Inbox(10, threading.Event())
    raw = {"pcm_format": pcm_format, "rate_hz": RATE, "input_channels": 2, "channels": 2}
    pcm = Pcm(MachineSettings(name="m", model="m", source="-", **raw), millwatch.load_model(mill_path), None)
    pcm.read((data[start : start + 37] for start in range(0, len(data), 37)), inbox)
    found = np.hstack([piece.block for piece in inbox.take()[:-1]])
    np.testing.assert_array_equal(found, soundfile.read(io.BytesIO(data), channels=2, **layout)[0].T[1:])


def test_a_pause_in_raw_samples_is_a_gap(pipe_in):
    def chunks():
        yield mill_signal((30, 1.5)).tobytes()
        time.sleep(0.2)
        yield mill_signal((30, 1.5)).tobytes()

    assert [row["start_s"] for row in pipe_in(chunks(), stale_after_s=0.1)] == [0, 1.5]


def test_a_wav_header_is_refused_in_chunks_of_any_size(pipe_in):
    with pytest.raises(MillwatchError, match="begins with a WAV header"):
        pipe_in(bytes([byte]) for byte in b"RIFF\0\0\0\0WAVEfmt ")


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_bytes_that_are_no_numbers_are_a_sensor_fault_and_nothing_more(pipe_in):
    signalling_nans = bytes.fromhex("0100807f") * 20_000
    rows = pipe_in([bytes(4), signalling_nans], rate_hz=16_000)
    assert [row["status"] for row in rows] == ["sensor_fault"]


def test_a_sound_card_is_found_once_plugged_in_and_an_overflow_is_a_gap(rig, mill_path, monkeypatch):
    frames, opened, cards = mill_signal((30, 1.5)).T, [], []

    def look_for_cards():  # Windows lists a card once for each interface.
        cards[:] = [
            {"index": i, "name": "Line (USB Audio)", "hostapi": i, "max_input_channels": 2} for i in range(3)
        ]

    class Stream:
        active = False

        def __init__(self, callback, **options):
            if options["device"] != 1:
                raise ValueError("No input device matching")
            self.callback = callback
            opened.append(options)

        def __enter__(self):
            for overflow in (False, True) if len(opened) == 1 else ():
                self.callback(frames, len(frames), None, types.SimpleNamespace(input_overflow=overflow))

        def __exit__(self, *error):
            pass

    library = mock.Mock(
        InputStream=Stream, PortAudioError=OSError, query_devices=cards.copy, _initialize=look_for_cards
    )
    library.default.hostapi = 1
    monkeypatch.setitem(sys.modules, "sounddevice", library)
    monkeypatch.setattr(sound, "require", lambda *_: None)
    live = rig({"model": mill_path, "source": "sound:USB", "rate_hz": RATE})
    until(lambda: len(opened) > 1 and len(live.readings()) == 2)
    assert live.readings()[1].row["start_s"] > 1.5 and live.status().lost_samples > 0
    assert opened[0]["samplerate"] == RATE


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
