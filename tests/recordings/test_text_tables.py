"""Each kind of layout that acquisition programs write, as a small table with a known answer."""

import numpy as np
import pandas as pd
import pytest

from millwatch import MillwatchError
from millwatch.recordings import open_recording, read
from millwatch.recordings.formats import text
from millwatch.recordings.formats.text import body

X = np.random.default_rng(0).normal(size=(2, 60)).round(4)


def rows(form):
    return "".join(form.format(i=i, t=i / 2000, ms=i / 2, a=a, b=b) + "\n" for i, (a, b) in enumerate(X.T))


def commas(form):
    return rows(form).replace(".", ",")


@pytest.fixture
def save(tmp_path):
    def save(content, name="run.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(content.encode(encoding))
        return tmp_path / name

    return save


TIMED = {
    "plain": "time,a,b\n" + rows("{t},{a},{b}"),
    "old Mac line ends": ("time,a,b\n" + rows("{t},{a},{b}")).replace("\n", "\r"),
    "trailing separators": "time,a,b,\n" + rows("{t},{a},{b},"),
    "decimal commas with exponents": "time;a;b\n" + commas("{t:.3E};{a:.4E};{b:.4E}"),
    "quoted decimal commas": "time,a,b\n" + commas('"{t}"|"{a}"|"{b}"').replace("|", ","),
    "padded": "time , a , b\n" + rows("{t:<9} , {a:>9} , {b:<9}"),
    "aligned by spaces": "  Time (s)    a    b\n" + rows("  {t:9.5f} {a:9.4f}\t{b:9.4f} "),
    "commented header": "# made today\n# time a b\n" + rows("{t} {a} {b}"),
    "Fortran exponents": "time,a,b\n" + rows("{t:.4E},{a:.4E},{b:.4E}").replace("E", "D"),
    "milliseconds in the name": "time_ms,a,b\n" + rows("{ms},{a},{b}"),
    "a row of units": "t,a,b\n(ms),(g),(g)\n\n" + rows("{ms},{a},{b}"),
    "time comes last": "a,b,Time [s]\n" + rows("{a},{b},{t}"),
    "index and time": "No.,Zeit/ms,a,b\n" + rows("{i},{ms},{a},{b}"),
    "an index from pandas": ",time,a,b\n" + rows("{i},{t},{a},{b}"),
    "an index from R": '"time","a","b"\n' + rows('"{i}",{t},{a},{b}'),
    "a time column for each channel": "X_Value\ta\tX_Value\tb\n" + rows("{t}\t{a}\t{t}\t{b}"),
    "ISO time stamps": "stamp,a,b\n" + rows("2024-03-01T10:00:{t:09.6f}+01:00,{a},{b}"),
    "date and time apart": "Date;Time;a;b\n"
    + "".join(
        f"01.02.2024;10:00:00,{i * 5:04};" + f"{a};{b}\n".replace(".", ",") for i, (a, b) in enumerate(X.T)
    ),
    "Unix time": "timestamp,a,b\n"
    + "".join(f"{1700000000000000 + 500 * i},{a},{b}\n" for i, (a, b) in enumerate(X.T)),
    "a column of words": "time,state,a,b\n" + rows("{t},running,{a},{b}"),
    "words come first": "sensor,time,a,b\n" + rows("S1,{t},{a},{b}"),
    "an empty channel": "time,a,spare,b\n" + rows("{t},{a},,{b}"),
    "a channel of NaN": "time,a,spare,b\n" + rows("{t},{a},NaN,{b}"),
    "empty rows": "\n\ntime,a,b\n,,\n" + rows("{t},{a},{b}\n,,\n"),
    "title and footer": "Mill 3, north\n\ntime,a,b\n" + rows("{t},{a},{b}") + "\nMean,0.1,0.2\nEnd of file\n",
    "a rule under the names": "time | a | b\n-----|---|---\n" + rows("{t} | {a} | {b}"),
    "numbers in the preamble": "2\n60,0,1\nrun 7\ntime,a,b\n" + rows("{t},{a},{b}"),
    "a long preamble": "".join(f"setting {i},{i},{i}.5\n" for i in range(300))
    + "time,a,b\n"
    + rows("{t},{a},{b}"),
    "rate in kHz": "Sample rate: 2 kHz\na,b\n" + rows("{a},{b}"),
    "rate with thousands": "Sampling Frequency (Hz)\t2,000\na\tb\n" + rows("{a}\t{b}"),
    "rate with German thousands": "Abtastrate;2.000;Hz\na;b\n" + commas("{a};{b}"),
    "rate beside other numbers": "fs=2000,channels=2\nShaft rate: 25 Hz\nFS = 10 V\na,b\n" + rows("{a},{b}"),
    "step with a unit": "Sample interval,500,us\nSample,a,b\n" + rows("{i},{a},{b}"),
    "step under its key": "X,a,b,Start,Increment,\nSequence,Volt,Volt,-1e-3,5e-4\n" + rows("{i},{a},{b},"),
    "step for each channel": "a\tb\ng\tg\ndt =0.5 ms\tdt =0.5 ms\nCH 1\tCH 2\n" + rows("{a}\t{b}"),
    "a column of the rate": "a,b,sample_rate\n" + rows("{a},{b},2000"),
    "LabVIEW": "Separator\tTab\nChannels\t2\t\nSamples\t60\t60\nDelta_X\t0,0005\t0,0005\n"
    "***End_of_Header***\nX_Value\ta\tb\tComment\n" + commas("\t{a}\t{b}").replace("\n", "\tstarted\n", 1),
    "a key before the names": "Legend\ta\tb\nOn/Off\tON\tON\nfs\t2000\nData\n" + rows("{a}\t{b}\t"),
    "a keyed header": "TraceName,a,b\nVUnit,V,V\nSampleRate,2000,2000\nHUnit,s,s\n" + rows(",{a},{b}"),
    "a column of labels": "time,a,b,label\n" + rows("{t},{a},{b},2"),
    "durations from pandas": "time,a,b\n" + rows("0 days 00:00:{t:09.6f},{a},{b}"),
    "names far above the data": 'Source,a,b\n"Scale =",1,2\n"Inverted =",NO,NO\n'
    "Time (s),Volts (V),Volts (V)\n" + rows("{t},{a},{b}"),
}


@pytest.mark.parametrize("layout", TIMED)
def test_each_layout_gives_the_same_recording(save, layout):
    recording = read(save(TIMED[layout]))
    np.testing.assert_array_equal(recording.samples, X)
    assert (recording.rate_hz, recording.channel_names) == (2000, ("a", "b"))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (rows("{a},{b}"), X),
        (rows("{t} {a} {b}"), X),
        (rows("{i};{a};{b}"), X),
        (commas("{a}\t{b}"), X),
        (commas("{a} {b}"), X),
        (rows("{a}"), X[:1]),
        (commas("{a:.4f}"), X[:1]),
        ("Sample rate: 2000\n" + rows("{a}"), X[:1]),
        ("2000\n" + rows("{a},{b}"), X),
        ("0,1\n" + rows("{a},{b}"), X),
        (",0,1\n" + rows("{i},{a},{b}"), X),
        ("Test 4,Bob\nRange,10\n" + rows("{t},{a}"), X[:1]),
    ],
)
def test_names_are_never_invented(save, content, expected):
    recording = read(save(content), 2000)
    np.testing.assert_array_equal(recording.samples, expected)
    assert recording.channel_names is None


def test_a_header_beside_the_data(save):
    notes = ["Record Length,60", "Sample Interval,5e-4", "Trigger Point,0", ",", "Vertical Units,V"] + [
        ","
    ] * 55
    lines = rows(",,{t:.6f},  {a},").splitlines()
    recording = read(save("".join(f"{note}{line}\n" for note, line in zip(notes, lines, strict=True))))
    np.testing.assert_array_equal(recording.samples, X[:1])
    assert (recording.rate_hz, recording.units) == (2000, ("V",))


@pytest.mark.parametrize(
    ("encoding", "header"),
    [
        ("gbk", "时间,筒体振动,轴承"),
        ("cp1252", "Zeit [s],Mühle µm/s²,Température"),
        ("utf-8", "time,côté,é"),
        ("utf-8-sig", "time,筒体,é"),
        ("utf-16", "time,筒体,é"),
    ],
)
def test_names_in_the_encodings_of_windows(save, encoding, header):
    recording = read(save((header + "\n" + rows("{t},{a},{b}")).replace("\n", "\r\n"), encoding=encoding))
    assert (recording.rate_hz, recording.channel_names) == (2000, tuple(header.split(",")[1:]))


def test_units_come_from_a_row_or_from_the_names(save):
    assert read(save("t,a,b\ns,m/s²,Pa\n" + rows("{t},{a},{b}"))).units == ("m/s²", "Pa")
    assert read(save("t,a [g],b (left)\n" + rows("{t},{a},{b}"))).units == ("g", "")


@pytest.mark.parametrize("missing", ["", "NaN", "#N/A", "-", "1.#QNAN", "OVER"])
@pytest.mark.parametrize("row", [0, 1, 30, 59])
def test_a_missing_value_is_nan_in_its_place(save, missing, row):
    lines = rows("{a},{b}").splitlines()
    lines[row] = f"{X[0, row]},{missing}"
    expected = X.copy()
    expected[1, row] = np.nan
    np.testing.assert_array_equal(read(save("a,b\n" + "\n".join(lines) + "\n"), 1).samples, expected)


def test_a_missing_value_in_one_column_keeps_the_time(tmp_path):
    signal = X[0].copy()
    signal[7] = np.nan
    pd.DataFrame({"a": signal}).to_csv(tmp_path / "run.csv", index=False)
    np.testing.assert_array_equal(read(tmp_path / "run.csv", 1).samples[0], signal)


@pytest.mark.parametrize("marks", [",.", ".,", " ,", "'."])
def test_marks_for_thousands(save, marks):
    values = (X * 10.0 ** np.arange(7).repeat(9)[:60]).round(2)
    table = "".join(f"{a:,.2f};{b:,.2f}\n" for a, b in values.T).translate(str.maketrans(",.", marks))
    np.testing.assert_array_equal(read(save("a;b\n" + table), 1).samples, values)


def test_a_decimal_comma_before_an_exponent_in_rows_that_end_in_a_separator(save):
    recording = read(save("a;b;\n1,5E-3;2,0E+1;\n-2,5E-3;1E0;\n0,5E-3;7,25;\n"), 1)
    assert recording.samples.tolist() == [[1.5e-3, -2.5e-3, 0.5e-3], [20, 1, 7.25]]


def test_whole_numbers_between_commas_follow_the_header(save):
    table = "".join(f"{i % 7},{i % 9 + 1}\n" for i in range(40))
    assert read(save("a,b\n" + table), 1).samples[:, 1].tolist() == [1, 2]
    assert read(save("a\n" + table), 1).samples[:, 1].tolist() == [1.2]
    with pytest.raises(MillwatchError, match="decimal comma, or two numbers"):
        read(save(table), 1)


def test_a_slow_wave_in_the_first_column_is_not_time(tmp_path):
    samples = np.vstack([np.sin(np.linspace(0, 1, 60)), X[0]])
    np.savetxt(tmp_path / "run.txt", samples.T)
    np.testing.assert_array_equal(read(tmp_path / "run.txt", 1).samples, samples)


def test_one_unit_in_the_preamble_is_not_that_of_time(save):
    recording = read(save("Unit:\tm/s²\n\n" + rows("{i}\t{t}\t{a}")))
    assert (recording.rate_hz, recording.units) == (2000, ("m/s²",))


@pytest.mark.parametrize("n_times", [300, 3000])
def test_time_may_run_along_the_lines(tmp_path, n_times):
    samples = np.random.default_rng(1).normal(size=(3, n_times))
    np.savetxt(tmp_path / "run.txt", samples)
    np.testing.assert_array_equal(read(tmp_path / "run.txt", 1).samples, samples)


def test_a_repeated_header_joins_the_parts_and_says_so(save, caplog):
    part = "Delta_X\t0.0005\t0.0005\nX_Value\ta\tb\n" + rows("\t{a}\t{b}")
    np.testing.assert_array_equal(read(save(part + "\n" + part)).samples, np.hstack([X, X]))
    assert "header repeats" in caplog.text


def segment(clock, x0=0.0, step=0.0005):
    return (
        f"Channels\t2\nSamples\t60\t60\nDate\t2024/03/01\t2024/03/01\nTime\t{clock}\t{clock}\n"
        f"X0\t{x0:E}\t{x0:E}\nDelta_X\t{step:f}\t{step:f}\n***End_of_Header***\nX_Value\ta\tb\tComment\n"
        + rows("\t{a}\t{b}")
        + "\n"
    )


@pytest.mark.parametrize("chunk", [700, 1 << 20])
@pytest.mark.parametrize(
    ("third", "message"),
    [
        (segment("00:00:00.040", 0.06), None),
        (segment("00:00:00.051", 0.06), None),
        (segment("00:00:02.040", 0.06), "'Time', the part at line 139 begins 2 s after"),
        (segment("23:59:59.000", 0.06), "1.04 s before"),
        (segment("00:00:00.040", 0.061), "'X0'.* 0.001 s after"),
        (segment("00:00:00.040", 0.06, 0.001), "from 2000 Hz to 1000 Hz"),
    ],
    ids=range(6),
)
def test_segments_without_a_time_column_must_follow_on(save, monkeypatch, chunk, third, message):
    monkeypatch.setattr(body, "_CHUNK_CHARACTERS", chunk)
    path = save(segment("23:59:59.980") + segment("00:00:00.010", 0.03) + third, "run.lvm")
    if message:
        with pytest.raises(MillwatchError, match=message):
            read(path)
    else:
        np.testing.assert_array_equal(read(path).samples, np.tile(X, 3))


def test_parts_with_starts_of_their_own_and_no_rate_are_not_joined(save):
    parts = "".join(f"Start time: 10:{minute}:00\na,b\n" + rows("{a},{b}") for minute in (10, 20))
    with pytest.raises(MillwatchError, match="start of its own"):
        read(save(parts), 2000)


@pytest.mark.parametrize(
    "content",
    [
        "time,a,b" + " " * 60_000 + "c\n" + rows("{t},{a},{b}"),
        "time,a,b" + "(" * 60_000 + "c\n" + rows("{t},{a},{b}"),
        "time,a,b\n" + rows("{t},{a},{b}").replace("\n", "," * 100_000 + "\n", 1),
    ],
    ids=["spaces", "brackets", "separators"],
)
def test_a_very_long_name_or_row_does_not_stall_the_reading(save, content):
    np.testing.assert_array_equal(read(save(content)).samples, X)


@pytest.mark.parametrize("rest", ["0.3", "0.3,-", "-", "0.3\0\0\0", '"0.5","', '"0.5","0.12'])
def test_a_last_line_that_stops_short_is_left_out_with_a_message(save, capfd, caplog, rest):
    form = '"{a}","{b}"' if '"' in rest else "{a},{b}"
    np.testing.assert_array_equal(read(save("a,b\n" + rows(form) + rest), 1).samples, X)
    assert "last line stops short" in caplog.text and not capfd.readouterr().err


def test_a_fault_in_the_parser_is_not_blamed_on_the_file(save, monkeypatch):
    monkeypatch.setattr(text, "find_layout", lambda lines: lines[len(lines)])
    with pytest.raises(MillwatchError, match=r"run\.csv: .*fault of its own \(IndexError"):
        read(save(TIMED["plain"]))


def damaged(row, line):
    lines = rows("{a},{b}").splitlines()
    lines[row] = line
    return "a,b\n" + "\n".join(lines) + "\n"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (damaged(0, "0.5,1.2.3"), "line 2: '1.2.3' is not a number"),
        (damaged(1, "0.5,oops"), "line 3: 'oops' is not a number"),
        (damaged(1, "oops,0.5"), "line 3"),
        (damaged(30, "0.5,oops"), "line 32: 'oops' is not a number"),
        (damaged(59, "0.5,1e"), "line 61: '1e' is not a number"),
        (damaged(30, "buffer overrun"), "line 32 is not a row of data"),
        (damaged(30, "0.5,0.25,0.75"), "line 32 has more numbers"),
        ("a,b\n" + rows("{a},{b}") + "\nc,d\n" + rows("{a},{b}"), "save each table as a file"),
        ("a,b\n" + commas("{a:.4f}|{b:.4f}").replace("|", ","), "both separator and decimal mark"),
        ("a;b\n" + "".join(f"{900 + 7 * i:,};1\n" for i in range(40)), "a thousands separator"),
        ("Frequency (Hz),a\n" + rows("{ms},{a}"), "spectrum"),
        ("频率,幅值\n" + rows("{ms},{a}"), "spectrum"),
        ("X_Dimension\tFrequency\nDelta_X\t0.5\nX_Value\ta\n" + rows("\t{a}"), "spectrum"),
        ("time,sensor,value\n" + rows("{t},A,{a}\n{t},B,{b}"), "alternate between"),
        ("time,sensor,value\n" + rows("{t},1,{a}\n{t},2,{b}"), "alternate between"),
        ("time,a,b\n" + rows("{t},{a} mV,{b}"), "carry units"),
        ("time,a,b\n" + rows("{t} s,{a},{b}"), "carry units"),
        (
            "a;b\n" + rows("{a:.4f};{b:.4f}").replace(";0.", ";0,").replace(";-0.", ";-0,"),
            "mix decimal|not a number",
        ),
        ("t,a,b\n" + rows("{t},{a},{b}").replace(",-", ",minus "), "not a number"),
        (damaged(0, "about 0.5,0.25"), "line 2"),
        ("a,b\n", "no table of numbers"),
        ("The mill was stopped at 10.\nSee page 3, part 2.\n", "no table of numbers"),
        ("time\n" + rows("{t}"), "no samples of a signal"),
    ],
)
def test_what_cannot_be_read_rightly_is_refused_with_the_cause(save, content, message):
    with pytest.raises(MillwatchError, match=f"run.csv: .*{message}"):
        read(save(content), 1000)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_any_range_of_a_long_table_equals_the_whole(save, monkeypatch, encoding):
    monkeypatch.setattr(body, "_CHUNK_CHARACTERS", 5000)
    monkeypatch.setattr(text, "_LOADED_BYTES", 0)
    samples = np.random.default_rng(2).normal(size=(3, 9000)).round(3)
    samples[2, :5000] = np.nan
    table = pd.DataFrame(
        {"time": np.arange(9000) / 500, "a": samples[0], "b": samples[1], "late": samples[2]}
    )
    file = open_recording(save(table.to_csv(index=False, lineterminator="\r\n") + "end", encoding=encoding))
    assert (file.rate_hz, file.channel_names) == (500, ("a", "b", "late"))
    for start, stop in [(7000, 7001), (0, None), (123, 4567), (8990, 20000)]:
        np.testing.assert_array_equal(np.hstack(list(file.blocks(start, stop))), samples[:, start:stop])
    assert max(block.shape[1] for block in file.blocks()) < 500
