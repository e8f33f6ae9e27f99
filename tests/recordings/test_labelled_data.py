"""Manifests, folders and label tracks."""

from datetime import timedelta

import numpy as np
import openpyxl
import pandas as pd
import pytest
import soundfile

from millwatch import MillwatchError
from millwatch.recordings import find_inputs, read, read_data


def record(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(folder / name, np.random.default_rng(0).uniform(-1, 1, 100), 1000)


@pytest.fixture
def manifest(tmp_path):
    record(tmp_path, "runs/a.wav", "runs/b.wav")

    def manifest(content, encoding="utf-8"):
        (tmp_path / "list.csv").write_bytes(content.encode(encoding))
        return tmp_path / "list.csv"

    return manifest


def facts(entries):
    return [(entry.path.name, entry.label, entry.level) for entry in entries]


@pytest.mark.parametrize(
    "content",
    [
        "file,label,level\nruns/a.wav,low,12.5\nruns/b.wav,high,40\n",
        " File ; LABEL ;Level (%);\r\n runs\\a.wav ; low ;12,5;\r\n;;;\r\n.\\RUNS\\B.WAV;high;40 %;\r\n",
        "file;label;level;start_time\nruns/a.wav;low;12,500;2024-05-01\nruns/b.wav;high\0;４０,0;\n",
        "Trials of May\n\nnotes\tlevel\tfile\tlabel\nwet\t12.5\truns/a.wav\tlow\n\n\t40\truns/b.wav\thigh",
        "file,label,level\n,,(%)\nruns/a.wav,low,12.5\nruns/b.wav,high,40\n",
        'sep=,\n"File name","label","level"\n"runs/a.wav","low","12,5"\n# later\n"runs/b.wav","high","4e1"\n',
    ],
)
def test_a_manifest_as_people_save_it(manifest, content):
    assert facts(read_data(manifest(content))) == [("a.wav", "low", 12.5), ("b.wav", "high", 40)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
def test_labels_come_back_as_given(manifest, encoding):
    labels = ["007", "NA", "None", "1", "2", "3", "1.0", "欠负荷", "=1+1", "<b>x</b>"]
    rows = "".join(f"runs/a.wav,{label},{i},{i + 1}\n" for i, label in enumerate(labels))
    assert [
        entry.label for entry in read_data(manifest("file,label,start_s,end_s\n" + rows, encoding))
    ] == labels


def test_every_column(manifest, tmp_path):
    content = "file,label,level,group,start_s,end_s,rate_hz,channels\n"
    content += 'runs/a.wav,,3,day 1,0:01:00.5,70,12940,"2,1"\nruns/b.wav,x,,day 2\n'
    first, second = read_data(manifest(content))
    assert (first.file, first.path, first.label, first.group) == (
        "runs/a.wav",
        tmp_path / "runs/a.wav",
        None,
        "day 1",
    )
    assert (first.start_s, first.end_s, first.rate_hz, first.channels) == (60.5, 70, 12940, "2,1")
    assert (second.group, second.level, second.start_s, second.channels) == ("day 2", None, None, None)


def test_a_workbook_and_a_data_frame(manifest, tmp_path, monkeypatch):
    book = openpyxl.Workbook()
    for row in [
        ["Trials"],
        ["File", "Label", "Level"],
        ["runs\\a.wav", 1, 12.5],
        [],
        ["runs/b.wav", "007", None],
    ]:
        book.active.append(row)
    book.save(tmp_path / "Manifest.xlsx")
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame(
        {"file": ["runs/a.wav", "runs/b.wav"], "label": [1.0, "007"], "level": [12.5, np.nan]}
    )
    for data in (tmp_path / "Manifest.xlsx", tmp_path, frame):
        assert facts(read_data(data)) == [("a.wav", "1", 12.5), ("b.wav", "007", None)]


def test_a_full_windows_path_is_followed_from_the_manifests_folder(manifest, tmp_path):
    entries = read_data(manifest(f"file,label\nD:\\Data\\{tmp_path.name}\\runs\\a.wav,x\n"))
    assert entries[0].path == tmp_path / "runs" / "a.wav"


def test_spellings_of_one_label_or_file_are_joined(manifest, caplog):
    rows = "runs/a.wav,Low load,0,1\n./runs/../runs/a.wav,low  load,1,2\n" + "runs/b.wav,Low load,0,1\n" * 2
    entries = read_data(manifest("file,label,start_s,end_s\n" + rows))
    assert [(entry.label, entry.group) for entry in entries] == [
        ("Low load", f"runs/{name}.wav") for name in "aab"
    ]
    assert "'low load' is taken as 'Low load'" in caplog.text and "listed twice" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("file,label\nruns/a.wav,x\n\nruns/c.wav,y\n", "row 4: there is no file 'runs/c.wav'"),
        ("file,label\n" + "a" * 5000 + ".wav,x\n", "row 2: there is no file"),
        ("file,state\nruns/a.wav,x\n", "needs a 'label' or a 'level' column"),
        ("name,label\nruns/a.wav,x\n", "no 'file' column"),
        ("file,label\n", "lists no recordings"),
        ("file,label\nruns/a.wav,\n", "row 2: .*neither a label nor a level"),
        ("file,label\n,x\nruns/a.wav,x\n", "row 2: it names no file"),
        ("file,level\nruns/a.wav,half\n", "row 2: level must be a number, not 'half'"),
        ("file,level\nruns/a.wav,inf\n", "level must be a number"),
        ("file,label,rate_hz\nruns/a.wav,x,0\n", "above 0"),
        ("file;label;rate_hz\nruns/a.wav;x;12.940\n", r"may mean 12\.940 or 12940"),
        ("file,label,start_s,end_s\nruns/a.wav,x,5,2\n", "impossible"),
        ("file,label,channels\nruns/a.wav,x,1,2\n", "more cells than the header"),
        ("file,label,Label\nruns/a.wav,x,y\n", "two 'label' columns"),
        ("file,label,start_ms\nruns/a.wav,x,500\n", "'start_ms' would be ignored"),
        ("file,label\nruns/a.wav,x\nruns\\a.wav,y\n", "both the label 'x' and the label 'y'"),
        ("file,label,group\nruns/a.wav,x,1\nruns/a.wav,x,2\n", "both the group '1' and the group '2'"),
        ('file,label\nruns/a.wav,"x\nruns/b.wav,y\n', "row 2: a quotation mark is never closed"),
        ("", "empty"),
    ],
)
def test_a_faulty_manifest_is_refused_with_the_cause(manifest, content, message):
    with pytest.raises(MillwatchError, match=f"list.csv: .*{message}"):
        read_data(manifest(content))


@pytest.mark.parametrize(
    ("name", "cell", "meant"),
    [
        ("grup", "may", "group"),
        ("Gorup", "may", "group"),
        ("group_id", "1", "group"),
        ("Gruppe", "1", "group"),
        ("lable", "x", "label"),
        ("start", "0:00:05", "start_s"),
        ("strat_s", "5", "start_s"),
        ("To", "5", "end_s"),
        ("fs", "1000", "rate_hz"),
        ("chanels", "1", "channels"),
    ],
)
def test_a_misspelt_column_is_refused(manifest, name, cell, meant):
    path = manifest(f"file,level,{name}\nruns/a.wav,1,\nruns/b.wav,2,{cell}\n")
    with pytest.raises(MillwatchError, match=f"'{name}' would be ignored. Call it '{meant}'"):
        read_data(path)
    if meant in ("group", "label"):
        assert len(find_inputs(path)) == 2


def test_other_columns_are_named_in_a_message(manifest, caplog):
    assert read_data(manifest("file,label,shift,state,date\nruns/a.wav,x,night,1,2024-05-01\n"))
    assert "not used: shift, state, date" in caplog.text and "call it 'group'" in caplog.text
    with pytest.raises(MillwatchError, match="'duration' would be ignored"):
        read_data(manifest("file,label,start_s,duration\nruns/a.wav,x,1,2\n"))


def test_an_accent_as_macos_stores_it_and_a_stray_full_stop_make_no_other_label(manifest, tmp_path):
    record(tmp_path, "Mu\u0308hle/a.wav")
    assert read_data(tmp_path)[0].label == "Mühle"
    entries = read_data(
        manifest("file,label\nMühle/a.wav,Mu\u0308hle\nruns/a.wav,Mühle\nruns/b.wav,Mühle.\n")
    )
    assert [entry.label for entry in entries] == ["Mühle"] * 3


def test_one_chinese_label_in_a_small_manifest(manifest):
    assert read_data(manifest("file,label\nruns/a.wav,欠负荷\n", "gbk"))[0].label == "欠负荷"


def test_a_segment_in_a_workbook_may_begin_after_a_day(manifest, tmp_path):
    book = openpyxl.Workbook()
    for row in [["file", "label", "start_s"], ["runs/a.wav", "x", timedelta(hours=25, seconds=1.5)]]:
        book.active.append(row)
    book.save(tmp_path / "list.xlsx")
    assert read_data(tmp_path / "list.xlsx")[0].start_s == 90001.5


def test_a_faulty_manifest_is_not_taken_for_a_recording(manifest):
    with pytest.raises(MillwatchError, match="quotation mark is never closed"):
        find_inputs(manifest('file,label\nruns/a.wav,"x\n' + "runs/b.wav,y\n" * 20_000))


def add_strays(folder):
    (folder / "Thumbs.db").write_bytes(bytes(300))
    (folder / "._a.wav").write_bytes(bytes(300))
    (folder / "notes.txt").write_text("Mill stopped at 10:30.\n1. Check the liner\n2. Add 40 kg\n")
    (folder / "todo.txt").write_text("")
    (folder / "results.csv").write_text("file,start_s,end_s,status,label\na.wav,0.0,1.0,ok,low\n")


def test_a_folder_with_a_subfolder_a_label(tmp_path, caplog):
    record(tmp_path, "low/b.WAV", "low/day 2/a.flac", "007/a.wav", "loose.wav", ".git/a.wav")
    np.savetxt(tmp_path / "007" / "b.txt", np.random.default_rng(0).normal(size=(50, 3)), delimiter="\t")
    add_strays(tmp_path / "low")
    assert [(entry.file, entry.label) for entry in read_data(tmp_path)] == [
        ("007/a.wav", "007"),
        ("007/b.txt", "007"),
        ("low/b.WAV", "low"),
        ("low/day 2/a.flac", "low"),
    ]
    assert "loose.wav" in caplog.text


def test_a_folder_without_labels(tmp_path):
    record(tmp_path, "a.wav")
    with pytest.raises(MillwatchError, match="one subfolder for each label"):
        read_data(tmp_path)
    with pytest.raises(MillwatchError, match="no such file or folder"):
        read_data(tmp_path / "gone")


TRACK = "0.000000\t2.500000\tcoal\n\\\t100.0\t900.0\n2,5\t4.0e+00\t铁 块\0\n5.0\t5.0\tbang\n"
SEGMENTS = [("long.wav", "coal", 0, 2.5), ("long.wav", "铁 块", 2.5, 4)]


@pytest.mark.parametrize("track", ["long.txt", "long.wav.txt", "long labels.txt"])
def test_a_label_track_beside_a_recording(tmp_path, track, caplog):
    record(tmp_path, "long.wav")
    (tmp_path / track).write_text(TRACK, "utf-8")
    for data in (tmp_path, tmp_path / "long.wav", tmp_path / track):
        assert [(e.group, e.label, e.start_s, e.end_s) for e in read_data(data)] == SEGMENTS
    assert "mark a point" in caplog.text
    assert [entry.file for entry in find_inputs(tmp_path)] == ["long.wav"]


def test_a_label_track_named_in_a_manifest(manifest, tmp_path):
    (tmp_path / "marks.txt").write_text("0\t1\t1\n1\t2\t2\n")
    path = manifest("file,label_track,group\nruns/a.wav,marks.txt,may\n")
    assert [(e.label, e.start_s, e.group) for e in read_data(path)] == [("1", 0, "may"), ("2", 1, "may")]
    assert read_data(path, need_labels=False) == read_data(path)
    (tmp_path / "marks.txt").write_text("0\t1\tcoal\n1\t2\t\n")
    with pytest.raises(MillwatchError, match=r"marks\.txt: line 2 .*no label"):
        read_data(path)


def test_inputs_keep_what_is_missing_or_damaged_for_the_batch_to_report(manifest, tmp_path):
    path = manifest("File\nruns/b.wav\nruns/gone.wav\n")
    assert [entry.file for entry in find_inputs(path)] == ["runs/b.wav", "runs/gone.wav"]
    assert [entry.path for entry in find_inputs(tmp_path / "gone.csv")] == [tmp_path / "gone.csv"]
    add_strays(tmp_path / "runs")
    (tmp_path / "empty.csv").write_text("")
    (tmp_path / "broken.txt").write_text("0.5\n0.25\n" * 20 + "error\n0.5\n")
    assert [entry.file for entry in find_inputs(tmp_path)] == [
        "broken.txt",
        "empty.csv",
        "runs/a.wav",
        "runs/b.wav",
    ]


def test_a_recording_whose_preamble_names_a_file_is_no_manifest(tmp_path):
    path = tmp_path / "run.csv"
    path.write_text("File name,C:\\run.dxd\nSample rate,100\na,b\n" + "0.5,0.25\n0.1,0.7\n" * 20)
    assert [entry.path for entry in find_inputs(path)] == [path]


def test_real_manifests(shared):
    manifests = sorted((shared / "data").glob("*.csv"))
    assert manifests
    for path in manifests:
        entries = read_data(path)
        assert len(entries) == len(pd.read_csv(path))
        assert read(entries[0].path, entries[0].rate_hz, entries[0].channels).duration_s > 1


def rows_of(data, folder):
    return [(entry.path.relative_to(folder).as_posix(), entry.label) for entry in read_data(data)]


def test_a_flat_folder_is_one_class_only_when_it_is_said_to_be(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    record(tmp_path, "runs/a.wav", "runs/may/b.wav", "Normal/a.wav", "flat/a.wav", "x=y/low/a.wav")
    assert [entry.label for entry in read_data("coal=runs")] == ["coal", "coal"]
    assert [entry.label for entry in read_data(["Normal", "iron=flat/a.wav", "x=y"])] == [
        "normal",
        "iron",
        "low",
    ]
    for flat in ("flat", "flat/a.wav"):
        with pytest.raises(MillwatchError, match="give it as normal=flat"):
            read_data(flat)


def test_several_data_keep_files_of_one_name_apart(tmp_path):
    record(tmp_path, "one/low/a.wav", "two/Low/a.wav")
    entries = read_data([tmp_path / "one", tmp_path / "two", tmp_path / "one"])
    assert (
        len({entry.group for entry in entries}) == len({entry.file for entry in entries}) == len(entries) == 2
    )
    assert {entry.label for entry in entries} == {"low"}


def test_a_subfolder_goes_by_its_own_manifest(tmp_path, caplog):
    record(tmp_path, "normal/a.wav", "crusher/1.wav", "crusher/2.wav")
    (tmp_path / "crusher" / "manifest.csv").write_text("file,label\n1.wav,iron\n")
    assert rows_of(tmp_path, tmp_path) == [("crusher/1.wav", "iron"), ("normal/a.wav", "normal")]
    assert "they are left out: 2.wav" in caplog.text


def test_a_manifest_does_not_hide_the_normal_running_beside_it(tmp_path):
    record(tmp_path, "normal/a.wav", "1.wav")
    (tmp_path / "manifest.csv").write_text("file,label\n1.wav,iron\n")
    with pytest.raises(MillwatchError, match="lists nothing in normal/"):
        read_data(tmp_path)
    assert len(read_data([tmp_path / "manifest.csv", tmp_path / "normal"])) == 2


def test_a_label_track_under_another_name_is_refused(tmp_path):
    record(tmp_path, "normal/shift.wav")
    (tmp_path / "normal" / "found.txt").write_text("0\t0.05\tiron\n")
    with pytest.raises(MillwatchError, match=r"found\.txt: this label track belongs to no recording"):
        read_data(tmp_path)


@pytest.mark.parametrize(
    "text",
    [
        "Shift 3\n\nstart\tend\tlabel\n0\t1.5\tcoal\n1.5\t2\tiron\n",
        "Start;Ende;Label\n0;1,5;coal\n1,5;2;iron\n;;\n",
        '"0","1.5","coal"\n"1.5","2","iron"\n',
    ],
)
def test_a_label_track_that_a_spreadsheet_saved_again(tmp_path, text):
    (tmp_path / "shift.wav").touch()
    (tmp_path / "shift.txt").write_text(text)
    found = [(entry.start_s, entry.end_s, entry.label) for entry in read_data(f"normal={tmp_path}")]
    assert found == [(0, 1.5, "coal"), (1.5, 2, "iron")]


def test_a_mistyped_first_line_does_not_hide_a_label_track(tmp_path):
    (tmp_path / "shift.wav").touch()
    (tmp_path / "shift.txt").write_text("O.5\t1\tiron\n2\t3\tiron\n4\t5\tiron\n")
    with pytest.raises(MillwatchError, match="line 1 is not a start"):
        read_data(f"normal={tmp_path}")
