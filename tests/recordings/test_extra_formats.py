"""The formats of the extra `formats`, written by their own libraries; and real instruments' files."""

import json
import math
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import pytest
from vendor_files import write_endaq, write_m4a, write_mdf

from millwatch import MillwatchError, extras
from millwatch.recordings import find_inputs, open_recording, read

X = np.random.default_rng(0).uniform(-0.9, 0.9, (2, 3000))
T = np.arange(3000) / 2000
TONES = 0.4 * np.sin(np.arange(64_000) * np.array([[0.1], [0.23]]) * np.linspace(1, 1.2, 64_000))


def test_json_from_edge_impulse(tmp_path, caplog):
    sensors = [{"name": name, "units": "m/s2"} for name in ("accX", "accY")]
    payload = {"interval_ms": 0.5, "sensors": sensors, "values": [*X.T.tolist(), [None, 1]]}
    (path := tmp_path / "run.json").write_text(
        json.dumps({"protected": {"iat": 1694887552}, "payload": payload})
    )
    recording = read(path)
    np.testing.assert_array_equal(recording.samples, np.c_[X, [np.nan, 1]])
    assert (recording.rate_hz, recording.units, recording.start_time) == (2000, ("m/s2", "m/s2"), None)
    (tmp_path / "settings.json").write_text('{"gain": 2}')
    assert [entry.file for entry in find_inputs(tmp_path)] == ["run.json"] and "settings.json" in caplog.text
    with pytest.raises(MillwatchError, match="not from Edge Impulse"):
        read(tmp_path / "settings.json")


def test_a_missing_library_gives_the_command_that_installs_it(tmp_path, monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    (tmp_path / "run.dxd").write_bytes(b"MULTI_STREAM_FILE_VER0200")
    with pytest.raises(MillwatchError, match=r'needs dwdatareader.*pip install "\.\[formats\]"'):
        read(tmp_path / "run.dxd")


@pytest.mark.parametrize(
    ("name", "codec", "error"),
    [("run.m4a", "aac", 0.03), ("run.m4a", "alac", 1e-4), ("run.mp3", "aac", 0.03)],
)
def test_a_phone_recording_whole_and_in_part(tmp_path, name, codec, error):
    write_m4a(path := tmp_path / name, TONES, 16000, codec, {"creation_time": "2024-03-25T14:30:05Z"})
    recording = read(path)
    assert (recording.rate_hz, str(recording.start_time)) == (16000, "2024-03-25 14:30:05+00:00")
    assert 0 <= recording.n_times - 64_000 <= 1024 and np.std(recording.samples[:, :64_000] - TONES) < error
    part = np.hstack(list(open_recording(path).blocks(50_000, 51_000)))
    np.testing.assert_allclose(part, recording.samples[:, 50_000:51_000], atol=1e-2)


@pytest.mark.parametrize("options", [{}, {"movflags": "faststart"}])
def test_a_phone_recording_that_is_cut_off(tmp_path, options):
    write_m4a(path := tmp_path / "run.m4a", TONES, 16000, options=options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(MillwatchError, match=r"cut off|broken off"):
        read(path)


@pytest.mark.parametrize("small_values", [0, 1 << 23])
@pytest.mark.parametrize("version", ["3.30", "4.10"])
def test_an_mdf_file_in_physical_values(tmp_path, monkeypatch, version, small_values):
    pytest.importorskip("asammdf")
    monkeypatch.setattr("millwatch.recordings.formats.mdf.SMALL_VALUES", small_values)
    start = datetime(2024, 3, 25, 14, 30, 5, tzinfo=timezone(timedelta(hours=1)))
    raw = np.rint(X * 1000).astype("i2")
    path = write_mdf(tmp_path / "run.mdf", raw, 2 + T, version, start, conversion={"a": 0.001, "b": 0})
    recording = read(path)
    np.testing.assert_allclose(recording.samples, X, atol=1e-3)
    np.testing.assert_array_equal(next(open_recording(path).blocks(5, 9)), recording.samples[:, 5:9])
    assert (recording.rate_hz, recording.units) == (2000, ("g", "g"))
    assert str(recording.start_time).startswith(
        "2024-03-25 14:30:07+01:00" if version > "4" else "2024-03-25 14:30:07"
    )


def test_invalid_samples_and_other_axes_in_mdf(tmp_path):
    path = write_mdf(tmp_path / "run.mf4", X, T, invalidation_bits=np.arange(3000) == 7)
    assert np.isnan(read(path).samples).nonzero()[1].tolist() == [7, 7]
    with pytest.raises(MillwatchError, match="axis is an angle"):
        read(write_mdf(tmp_path / "angle.mf4", X, T, master_metadata=("crank", 2)))
    with pytest.raises(MillwatchError, match="jumps"):
        read(write_mdf(tmp_path / "gap.mf4", X, T + (T > 1)))


@pytest.mark.parametrize(("block", "offset"), [(b"##CG", 103), (b"##CN", 93)], ids=["record", "channel"])
def test_an_mdf_record_or_channel_that_lies_beyond_the_data(tmp_path, block, offset):
    content = bytearray((path := write_mdf(tmp_path / "run.mf4", X, T)).read_bytes())
    content[content.rindex(block) + offset] = 1
    path.write_bytes(content)
    with pytest.raises(MillwatchError, match="damaged"):
        read(path)


def test_a_formula_in_mdf_is_arithmetic_or_is_never_run(tmp_path):
    path = write_mdf(tmp_path / "run.mf4", X, T, conversion={"formula": "2.5*X**2 + sqrt(4)" + " " * 30})
    np.testing.assert_allclose(read(path).samples, 2.5 * X**2 + 2)
    path.write_bytes(path.read_bytes().replace(b"2.5*X**2 + sqrt(4)", b"X + print('ran')+1"))
    with pytest.raises(MillwatchError, match="could run code"):
        read(path)


def test_an_endaq_file(tmp_path, caplog):
    counts = np.rint(X * 1000).astype("i2")
    recording = read(write_endaq(tmp_path / "run.ide", counts, 2000))
    np.testing.assert_array_equal(recording.samples, counts)
    assert recording.rate_hz == pytest.approx(2000, rel=1e-4)
    assert recording.start_time == datetime.fromtimestamp(1711377005, UTC)
    (tmp_path / "run.ide").write_bytes((tmp_path / "run.ide").read_bytes()[:-333])
    np.testing.assert_array_equal(read(tmp_path / "run.ide").samples, counts[:, :-250])
    assert "never closed" in caplog.text
    with pytest.raises(MillwatchError, match="gap"):
        read(write_endaq(tmp_path / "gap.ide", counts, 2000, lost_block=3))
    with pytest.raises(MillwatchError, match="could run code"):
        read(write_endaq(tmp_path / "code.ide", counts, 2000, scale="abs(1)/32768"))


@pytest.mark.filterwarnings("ignore:duration_to_mat")
@pytest.mark.parametrize("version", ["v7", "v7.3"])
def test_matlab_tables_and_timetables(tmp_path, version, monkeypatch):
    matio = pytest.importorskip("matio")
    frame = pd.DataFrame({"a": X[0], "b": X[1]})
    stamps = pd.date_range("2024-03-25 14:30:05", periods=3000, freq="500us")
    for value, start in [
        (frame.assign(Time=T, state="on"), "None"),
        (frame.set_axis(pd.to_timedelta(T, "s")), "None"),
        (frame.set_axis(stamps), "2024-03-25 14:30:05"),
        ({"data": frame.set_axis(stamps), "gain": 2.0}, "2024-03-25 14:30:05"),
    ]:
        matio.save_to_mat(
            str(path := tmp_path / "run.mat"), {"run": value, "gains": np.arange(3.0)}, version=version
        )
        recording = read(path)
        np.testing.assert_array_equal(recording.samples, X)
        assert (recording.rate_hz, recording.channel_names, str(recording.start_time)) == (
            2000,
            ("a", "b"),
            start,
        )
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    with pytest.raises(MillwatchError, match=r"MATLAB table.*\[formats\]"):
        read(path)


def test_a_crash_of_dewesofts_library_stops_one_file(shared, tmp_path):
    pytest.importorskip("dwdatareader")
    whole = shared / "instruments" / "dewesoft_drive.d7d"
    (tmp_path / "cut.d7d").write_bytes(whole.read_bytes()[:400_000])
    with pytest.raises(MillwatchError, match="cut off"):
        read(tmp_path / "cut.d7d")
    part = next(open_recording(whole, channels="GPSvel").blocks(5000, 5003))
    np.testing.assert_array_equal(part, read(whole, channels="GPSvel").samples[:, 5000:5003])
    with pytest.raises(MillwatchError, match=r"differ in length.*Velocity: 1838"):
        read(whole, channels="GPSvel,Velocity")


def test_files_from_real_instruments(shared):
    for library in ("asammdf", "dwdatareader", "idelib", "matio"):
        pytest.importorskip(library)
    answers = {"dewesoft_drive.d7d": {"channels": "100 Hz"}, "asam_simple.mf4": {"rate_hz": 56.1926}}
    for expected in json.loads((shared / "instruments" / "expected.json").read_text("utf-8")):
        path = shared / "instruments" / expected["path"]
        if expected["want"] != "read":
            cause = {"read or ask": "--channels|--rate", "read or name": "catman|imc", "refuse": "no samples"}
            with pytest.raises(MillwatchError, match=cause[expected["want"]]):
                read(path)
            if path.name not in answers:
                continue
        recording = read(path, **answers.get(path.name, {}))
        first = recording.samples[0]
        assert recording.n_times == expected["n_samples"], path
        assert recording.n_channels == expected["n_channels"] or path.name in answers, path
        assert math.isclose(
            recording.rate_hz, expected["sample_rate"] or expected["rate_from_time_column"], rel_tol=1e-6
        )
        assert [*first[:3], np.sqrt(np.mean(first**2))] == pytest.approx(
            [*expected["first3"], expected["rms"]], 1e-5, 1e-9
        )
        if expected["start_time"]:
            assert recording.start_time.isoformat() == expected["start_time"], path
