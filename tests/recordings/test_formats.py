"""Each binary format, written by its own library and read back."""

import json
import os
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import odfdo
import openpyxl
import pandas as pd
import polars as pl
import pytest
import pyuff
import soundfile
import xlwt
from nptdms import ChannelObject, TdmsWriter
from pyxlsbwriter import XlsbWriter
from scipy.io import savemat

from millwatch import MillwatchError
from millwatch.recordings import Recording, find_inputs, open_recording, opening, read, table
from millwatch.recordings.formats import tdms

X = np.random.default_rng(0).uniform(-0.9, 0.9, (2, 3000))
T = np.arange(3000) / 2000


def write_sound(path):
    soundfile.write(path, X.T, 2000, "PCM_24")


def write_tdms(path, groups=("run",), **properties):
    properties = {"wf_increment": 1 / 2000, "unit_string": "g"} | properties
    with TdmsWriter(path) as writer:
        for half in np.split(X, 2, axis=1):
            writer.write_segment(
                [ChannelObject(g, n, x, properties) for g in groups for n, x in zip("ab", half, strict=True)]
            )


def write_uff(path, binary=0, func_type=1, even=1):
    sets = [
        pyuff.prepare_58(
            binary=binary, func_type=func_type, id1=name, data=x, x=T, abscissa_spacing=even,
            rsp_node=1, rsp_dir=1, ref_node=1, ref_dir=1, abscissa_spec_data_type=17,
            ordinate_spec_data_type=12, orddenom_spec_data_type=0, ordinate_axis_units_lab="g",
        )
        for name, x in zip("ab", X, strict=True)
    ]  # fmt: skip
    pyuff.UFF(str(path)).write_sets(sets, mode="add")


def write_hdf5(path):
    with h5py.File(path, "w") as file:
        file["raw/samples"] = X.T
        file["raw/samples"].attrs["channel_names"] = ["a", "b"]
        file["raw/calibration"] = np.eye(3)
        file["settings/SampleRate"] = 2000


def write_mat73(path):
    """As MATLAB writes it: transposed, with texts as numbers, and an array of structs as references."""

    def add(group, name, value):
        is_text = isinstance(value, str)
        item = group.create_dataset(
            name, data=np.uint16([[ord(c)] for c in value]) if is_text else np.atleast_2d(value)
        )
        item.attrs["MATLAB_class"] = np.bytes_("char" if is_text else "double")
        return item.ref

    with h5py.File(path, "w", userblock_size=512) as file:
        store, run = file.create_group("#refs#"), file.create_group("run")
        signals = run.create_group("Y")
        run.attrs["MATLAB_class"] = signals.attrs["MATLAB_class"] = np.bytes_("struct")
        add(run, "Fs", 2000.0)
        for field, values in {"Name": "ab", "Data": X}.items():
            references = [[add(store, f"{field}{i}", value)] for i, value in enumerate(values)]
            signals.create_dataset(field, data=references, dtype=h5py.ref_dtype)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\x02IM")


def write_workbook(path, names=("run",)):
    book = openpyxl.Workbook()
    book.active.append(["Recorded on line 2"])
    for name in names:
        sheet = book.create_sheet(name)
        for row in [
            ["Mill 3"],
            [],
            [None, "Time (s)", "a", "b"],
            *([None, *row] for row in np.vstack([T, X]).T.tolist()),
        ]:
            sheet.append(row)
    book.save(path)


SHEET = [["Mill 3", "", ""], ["Time (s)", "a", "b"], *np.vstack([T, X]).T.tolist()]


def write_xls(path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("run")
    for i, row in enumerate(SHEET):
        for j, cell in enumerate(row):
            sheet.write(i, j, cell)
    book.save(path)


def write_xlsb(path):
    with XlsbWriter(str(path)) as book:
        book.add_sheet("run")
        book.write_sheet(SHEET)


def write_ods(path):
    book, sheet = odfdo.Document("spreadsheet"), odfdo.Table("run")
    sheet.set_values(SHEET)
    book.body.clear()
    book.body.append(sheet)
    book.save(path)


def write_parquet(path):
    stamps = np.datetime64("2024-01-01", "us") + np.arange(3000) * 500
    pl.DataFrame({"at": stamps, "a": X[0], "state": ["on"] * 3000, "b": X[1]}).write_parquet(path)


WRITERS = {
    "run.wav": write_sound,
    "run.rf64": write_sound,
    "run.w64": write_sound,
    "run.aiff": write_sound,
    "run.caf": write_sound,
    "run.au": write_sound,
    "run.flac": write_sound,
    "run.tdms": write_tdms,
    "run.uff": write_uff,
    "uneven.uff": lambda path: write_uff(path, even=0),
    "binary.uff": lambda path: write_uff(path, binary=1),
    "uneven-binary.uff": lambda path: write_uff(path, binary=1, even=0),
    "run.h5": write_hdf5,
    "run.mat": lambda path: savemat(path, {"a": X[0], "b": X[1], "t": T}),
    "packed.mat": lambda path: savemat(
        path, {"run": {"a": X[0], "b": X[1], "dt": 5e-4}}, do_compression=True
    ),
    "v73.mat": write_mat73,
    "run.npy": lambda path: np.save(path, np.rec.fromarrays([T, *X], names="time,a,b")),
    "run.npz": lambda path: np.savez(path, data=X, fs=2000, names=["a", "b"]),
    "run.parquet": write_parquet,
    "run.xlsx": write_workbook,
    "run.xls": write_xls,
    "run.xlsb": write_xlsb,
    "run.ods": write_ods,
}


@pytest.fixture(scope="module", params=WRITERS)
def written(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("formats") / request.param
    WRITERS[request.param](path)
    return path


def test_each_format_reads_back(written):
    recording = read(written)
    np.testing.assert_allclose(recording.samples, X, atol=2e-7)
    assert recording.rate_hz == 2000
    assert recording.channel_names == (None if WRITERS[written.name] is write_sound else ("a", "b"))


def test_blocks_equal_the_whole(written, monkeypatch):
    whole = read(written).samples
    monkeypatch.setattr(table, "BLOCK_VALUES", 700)
    file = open_recording(written, channels=[2, 1])
    for start, stop in [(0, None), (1234, 1777), (2999, 5000)]:
        np.testing.assert_array_equal(np.hstack(list(file.blocks(start, stop))), whole[::-1, start:stop])
    assert not list(file.blocks(3000)) and not list(file.blocks(4000, 5000))


def test_threads_read_segments_of_one_file_at_once(written, monkeypatch):
    whole = read(written).samples
    monkeypatch.setattr(opening, "_WORTH_KEEPING_BYTES", 0)

    def segment(start):
        file = open_recording(written)
        return file, np.hstack(list(file.blocks(start, start + 250)))

    with ThreadPoolExecutor(4) as pool:
        files, segments = zip(*pool.map(segment, range(0, 3000, 250)), strict=True)
    np.testing.assert_array_equal(np.hstack(segments), whole)
    assert len({id(file.choices) for file in files}) <= 4


def test_only_a_file_that_is_not_read_to_its_end_is_seekable(written):
    seekable = ("run.tdms", "binary.uff", "run.h5", "v73.mat")
    assert open_recording(written).is_seekable == (
        written.name in seekable or WRITERS[written.name] is write_sound
    )


def test_an_array_without_a_time_column_is_seekable_unless_it_is_one_long_chunk(tmp_path, monkeypatch):
    np.save(tmp_path / "run.npy", X)
    pl.DataFrame({"a": X[0]}).write_parquet(tmp_path / "run.parquet")
    assert all(open_recording(path, 2000).is_seekable for path in tmp_path.iterdir())
    write_tdms(tmp_path / "run.tdms")
    monkeypatch.setattr(tdms, "BLOCK_VALUES", 1000)
    assert not open_recording(tmp_path / "run.tdms").is_seekable


def test_a_large_parquet_file_is_read_in_slices(tmp_path, monkeypatch):
    monkeypatch.setattr("millwatch.recordings.formats.parquet.SMALL_VALUES", 0)
    write_parquet(path := tmp_path / "run.parquet")
    np.testing.assert_array_equal(read(path).samples, X)
    np.testing.assert_array_equal(next(open_recording(path).blocks(5, 9)), X[:, 5:9])


def test_an_error_in_a_sheet_keeps_its_place(tmp_path):
    book = openpyxl.Workbook()
    for cell in ["a", *X[0, :20], "#DIV/0!", *X[0, 21:40]]:
        book.active.append([cell])
    book.create_chartsheet().add_chart(openpyxl.chart.LineChart())
    book.save(tmp_path / "run.xlsx")
    assert np.isnan(read(tmp_path / "run.xlsx", 1).samples[0]).tolist() == [i == 20 for i in range(40)]


@pytest.mark.parametrize("kept", [0, 0.001, 0.3, 0.8])
def test_a_cut_off_file_is_refused(written, tmp_path, kept, caplog):
    """A TDMS file is written segment by segment, so what is left of it is what a recorder that failed would leave."""
    content = written.read_bytes()
    (tmp_path / written.name).write_bytes(content[: int(kept * len(content))])
    if written.suffix == ".tdms" and kept > 0.25:
        samples = read(tmp_path / written.name).samples
        np.testing.assert_array_equal(samples, X[:, : samples.shape[1]])
        assert "its end is lost" in caplog.text
        return
    with pytest.raises(MillwatchError, match=f"{written.name}: .*(empty|cut off|damaged)"):
        read(tmp_path / written.name, 2000)


@pytest.mark.parametrize(
    "suffix", [".wav", ".flac", ".mat", ".tdms", ".uff", ".h5", ".npy", ".xlsx", ".csv", ".bin"]
)
def test_garbage_is_refused(tmp_path, suffix):
    path = tmp_path / f"run{suffix}"
    path.write_bytes(np.random.default_rng(0).bytes(50_000))
    with pytest.raises(MillwatchError, match=f"run{suffix}: .*(damaged|does not know)"):
        read(path, 2000)


def test_a_wrong_name_is_pointed_out_and_an_unknown_one_is_no_obstacle(tmp_path):
    write_sound(tmp_path / "run.wav")
    with pytest.raises(MillwatchError, match=r"named \.csv, but .*sound file"):
        read((tmp_path / "run.wav").rename(tmp_path / "run.csv"))
    assert read((tmp_path / "run.csv").rename(tmp_path / "run.001")).rate_hz == 2000
    with pytest.raises(MillwatchError, match="no such file"):
        read(tmp_path / "gone.wav")
    with pytest.raises(MillwatchError, match="folder"):
        read(tmp_path)


def test_a_header_that_claims_too_much(tmp_path):
    with (tmp_path / "run.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": "<f8", "fortran_order": False, "shape": (1 << 40,)}
        )
        file.write(X.tobytes())
    with h5py.File(tmp_path / "run.h5", "w") as file:
        file.create_dataset("x", (1 << 40,), "f8", chunks=(1000,))[:3000] = X[0]
    for name in ("run.npy", "run.h5"):
        with pytest.raises(MillwatchError, match="cut off"):
            open_recording(tmp_path / name, 1000)


def test_spectra_are_refused(tmp_path):
    write_uff(tmp_path / "psd.uff", func_type=9)
    write_tdms(tmp_path / "psd.tdms", wf_xunit_string="Hz")
    savemat(tmp_path / "psd.mat", {"f": T * 2000, "power": X[0]})
    np.save(tmp_path / "psd.npy", np.fft.rfft(X[0]))
    for path in tmp_path.iterdir():
        with pytest.raises(MillwatchError, match="spectrum"):
            read(path, 2000)


def test_a_small_array_does_not_stand_in_for_one_that_was_refused(tmp_path):
    savemat(tmp_path / "run.mat", {"blocks": X.reshape(2, 30, 100), "gains": [1.0, 2.5, 0.5]})
    with pytest.raises(MillwatchError, match=r"shape \(2, 30, 100\)"):
        read(tmp_path / "run.mat", 2000)


def test_time_stamps_in_a_workbook_may_begin_at_midnight(tmp_path):
    stamps = pd.date_range("2024-01-01", periods=300, freq="2ms")
    pd.DataFrame({"time": stamps, "a": X[0, :300]}).to_excel(tmp_path / "run.xlsx")
    assert repr(read(tmp_path / "run.xlsx")) == "Recording(1 channel (a), 300 samples at 500 Hz)"


def test_pickles_are_never_loaded(tmp_path):
    np.save(tmp_path / "run.npy", np.array([{"a": 1}]), allow_pickle=True)
    np.savez(tmp_path / "run.npz", a=np.array([{"a": 1}]))
    for path in tmp_path.iterdir():
        with pytest.raises(MillwatchError, match="Python objects"):
            read(path, 2000)


def test_matlab_signals_are_told_by_their_values_and_a_doubtful_rate_is_asked_for(tmp_path):
    path = tmp_path / "run.mat"
    savemat(path, {"X097_DE_time": X[0, :, None], "X097_FE_time": X[1, :, None], "X097RPM": 1796, "rate": 25})
    with pytest.raises(MillwatchError, match="--rate"):
        read(path)
    assert read(path, 12000).channel_names == ("X097_DE_time", "X097_FE_time")
    savemat(path, {"bearing": {"gs": X[0], "sr": 97656, "rate": 25, "load": "270"}})
    assert read(path).rate_hz == 97656


@pytest.mark.parametrize(
    "variables",
    [
        {"data": np.vstack([T, X]).T},
        {"data": X.T, "time": T},
        {"out": {"time": T, "signals": {"values": X.T, "dimensions": 2}}},
        {"Signal": {"x_values": {"increment": 5e-4}, "y_values": {"values": X}}},
        {"Data1_AI_1": X[0], "Data1_time_AI_1": T, "Data1_AI_2": X[1], "Data1_time_AI_2": T},
        {"Channel_1_Data": X[0], "Channel_2_Data": X[1], "File_Header": {"SampleFrequency": "2000"}},
        {"data": X, "Fs": 2000, "window": np.hanning(32), "note": "ok"},
    ],
)
def test_the_shapes_of_matlab_exports(tmp_path, variables):
    savemat(tmp_path / "run.mat", variables)
    recording = read(tmp_path / "run.mat")
    np.testing.assert_array_equal(recording.samples, X)
    assert recording.rate_hz == 2000


def test_an_array_of_structs_goes_by_its_names(tmp_path):
    signals = [("force", X[0, :300], "N"), ("current", X[0], "A"), ("vibration", X[1], "g")]
    savemat(
        tmp_path / "run.mat", {"run": {"Y": np.array(signals, [(f, "O") for f in ("Name", "Data", "Unit")])}}
    )
    with pytest.raises(MillwatchError, match=r"run/Y/force.*run/Y/current,run/Y/vibration.*--channels"):
        read(tmp_path / "run.mat", 64000)
    recording = read(tmp_path / "run.mat", 64000, "vibration")
    np.testing.assert_array_equal(recording.samples, X[1:])
    assert recording.units == ("g",)


@pytest.mark.parametrize(("name", "write"), [("run.xlsx", write_workbook), ("run.tdms", write_tdms)])
def test_several_sheets_or_groups_are_listed_and_can_be_chosen(tmp_path, name, write):
    write(path := tmp_path / name, ("north", "south"))
    with pytest.raises(MillwatchError, match=r"'north' \(2 × 3000\) and 'south'.*--channels"):
        read(path)
    assert read(path, channels="south").channel_names == ("a", "b")
    both = read(path, channels="south/b, north/b,north/1")
    np.testing.assert_allclose(both.samples, X[[1, 1, 0]])
    assert both.channel_names == ("south/b", "north/b", "north/a")
    with pytest.raises(MillwatchError, match="several channels are called 'a'"):
        read(path, channels="a")


def test_channels_at_different_rates_are_not_mixed(tmp_path):
    with TdmsWriter(tmp_path / "run.tdms") as writer:
        writer.write_segment(
            [ChannelObject("run", n, X[0], {"wf_increment": dt}) for n, dt in [("a", 1e-3), ("b", 1e-4)]]
        )
    with pytest.raises(MillwatchError, match="different rates"):
        read(tmp_path / "run.tdms")
    assert read(tmp_path / "run.tdms", channels="b").rate_hz == 10000


def test_choosing_channels(tmp_path):
    pd.DataFrame({"time": T, "Shell [g]": X[0], "mic, left": X[1]}).to_csv(
        path := tmp_path / "run.csv", index=False
    )
    for channels in ["2,1", [2, "shell"], ("mic, left", "SHELL [g]"), np.array([2, 1])]:
        np.testing.assert_array_equal(read(path, channels=channels).samples, X[::-1])
    assert read(path, channels="mic, left").n_channels == read(path, channels=1).n_channels == 1
    for channels, message in [
        ("3", "numbered 1 to 2"),
        ([0], "numbered 1 to 2"),
        ("x", "Shell"),
        ("1,1", "twice"),
    ]:
        with pytest.raises(MillwatchError, match=message):
            read(path, channels=channels)


def test_a_ramp_is_left_out_unless_it_is_named(tmp_path):
    pd.DataFrame({"angle": T * 360, "a": X[0]}).to_csv(path := tmp_path / "run.csv", index=False)
    assert read(path, 2000).channel_names == ("a",)
    assert read(path, 2000, "a,angle").channel_names == ("a", "angle")


def test_a_recording_checks_what_it_is_given():
    assert Recording(np.int16([1, -32768]), 10).samples.tolist() == [[1, -32768]]
    for arguments, message in [
        ((X.T, 10), r"samples\.T"),
        ((X, 0), "rate_hz"),
        ((X, 10, ["a"]), "2 channels"),
        (([], 10), "real numbers"),
        (([[1, 2], [3]], 10), "same length"),
    ]:
        with pytest.raises(MillwatchError, match=message):
            Recording(*arguments)


def test_real_acquisition_files(shared):
    for expected in json.loads((shared / "formats" / "expected.json").read_text("utf-8")):
        path = shared / "formats" / expected["path"]
        if not expected["is_time_signal"]:
            with pytest.raises(MillwatchError, match="spectrum"):
                read(path)
            continue
        recording = read(path, None if expected["sample_rate"] else 1)
        first = recording.samples[0]
        assert recording.rate_hz == pytest.approx(expected["sample_rate"] or 1, rel=1e-8), path
        assert recording.samples.shape == (expected["n_channels"], expected["n_samples"]), path
        assert list(recording.channel_names or ()) == (expected["channel_names"] or []), path
        assert [*first[:3], np.sqrt(np.mean(first**2))] == pytest.approx(
            [*expected["first3"], expected["rms"]]
        ), path


def test_a_name_that_is_not_utf8(written, tmp_path):
    name = os.fsdecode(b"M\xfchle") + written.suffix
    try:
        (tmp_path / name).write_bytes(written.read_bytes())
    except OSError:
        pytest.skip("this file system takes only names in UTF-8")
    [entry] = find_inputs(tmp_path)
    assert entry.file == f"Mühle{written.suffix}"
    np.testing.assert_array_equal(read(entry.path).samples, read(written).samples)


@pytest.mark.parametrize("layout", ["plain", "wide", "big-endian", "after a user block", "of 24 bits"])
def test_an_hdf5_array_in_one_piece_reads_as_its_library_does(tmp_path, layout):
    values = np.random.default_rng(0).integers(-1000, 1000, (700, 3))
    values, stored = values.T if layout == "wide" else values, h5py.h5t.STD_I32LE.copy()
    stored.set_order(h5py.h5t.ORDER_BE if layout == "big-endian" else h5py.h5t.ORDER_LE)
    stored.set_precision(24 if layout == "of 24 bits" else 32)
    with h5py.File(path := tmp_path / "run.h5", "w", userblock_size=512 * ("user" in layout)) as file:
        h5py.Dataset(h5py.h5d.create(file.id, b"x", stored, h5py.h5s.create_simple(values.shape)))[:] = values
    np.testing.assert_array_equal(read(path, 1000).samples, values if layout == "wide" else values.T)
