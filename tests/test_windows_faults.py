"""What goes wrong on Windows, brought about in ways that work on any system. `.ci/wine` meets the same for real."""

import errno
import os
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from live import Live, needs

from millwatch import atomic
from millwatch.errors import MillwatchError
from millwatch.monitor.sources.listing import Listing
from millwatch.report.outputs import check_outputs
from millwatch.workbench import processes
from millwatch.workbench.folder import Folder


@pytest.fixture
def open_in_excel(monkeypatch):
    """Windows neither renames nor replaces a file that is open. The result is the list of such files."""
    held = []

    def guarded(rename):
        def guarded_rename(source, target):
            if Path(source) in held or Path(target) in held:
                raise PermissionError(errno.EACCES, "Access is denied")
            return rename(source, target)

        return guarded_rename

    for name in ("rename", "replace"):
        monkeypatch.setattr(os, name, guarded(getattr(os, name)))
    monkeypatch.setattr(atomic, "_PAUSES_S", (0, 0))
    return held


def test_an_output_that_is_open_is_refused_before_the_work(open_in_excel, tmp_path):
    (table := tmp_path / "rows.csv").write_text("old")
    check_outputs([table, tmp_path / "new" / "report.html"], [])
    open_in_excel.append(table)
    with pytest.raises(MillwatchError, match=r"rows\.csv: cannot be replaced.*open in Excel"):
        check_outputs([table], [])
    assert (list(tmp_path.iterdir()), table.read_text()) == ([table], "old")


def test_a_result_is_kept_if_its_file_is_opened_during_the_work(open_in_excel, tmp_path):
    (table := tmp_path / "rows.csv").write_text("old")
    open_in_excel.append(table)
    for number in (2, 3):
        kept = rf"Excel.*saved as .*rows \({number}\)\.csv"
        with pytest.raises(MillwatchError, match=kept), atomic.replacing(table) as file:
            file.write(b"run %d" % number)
    texts = {path.name: path.read_text() for path in tmp_path.iterdir()}
    assert texts == {"rows.csv": "old", "rows (2).csv": "run 2", "rows (3).csv": "run 3"}


def test_a_file_that_is_open_for_a_moment_is_replaced(open_in_excel, tmp_path, monkeypatch):
    (table := tmp_path / "rows.csv").write_text("old")
    open_in_excel.append(table)
    monkeypatch.setattr(atomic.time, "sleep", lambda _: open_in_excel.clear())
    with atomic.replacing(table) as file:
        file.write(b"new")
    assert (list(tmp_path.iterdir()), table.read_text()) == ([table], "new")


@pytest.mark.parametrize("name", ["12:30.csv", "why?/rows.csv"])
def test_a_name_that_windows_forbids_is_refused_before_the_work(name, tmp_path, monkeypatch):
    monkeypatch.setattr("millwatch.report.outputs._IS_WINDOWS", True)
    with pytest.raises(MillwatchError, match=r"Windows allows no [:?] in a name"):
        check_outputs([tmp_path / name], [])


def test_a_redirected_log_keeps_names_in_any_script(tmp_path):
    command = [sys.executable, "-m", "millwatch", "predict", "Mühle 磨.mw", "a.wav"]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}  # As a pipe or a file has it on Windows.
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True)
    assert "Error: Mühle 磨.mw: ".encode() in done.stderr


def test_taken_standard_input_is_out_of_a_loading_librarys_way():
    code = (
        "import os; from millwatch.stdin import take_stdin; a = take_stdin(); print(os.read(0, 9), a.read())"
    )
    assert subprocess.check_output([sys.executable, "-c", code], input=b"\r\n\x1a.").strip() == (
        rb"b'' b'\r\n\x1a.'"
    )


def test_a_second_double_click_leads_to_the_workbench_that_is_running(tmp_path):
    needs("starlette")

    def start():
        return closing(Live([tmp_path, "--no-browser"], tmp_path, "workbench"))

    with start() as first:
        url = first.said(r"Page: (\S+)")[1]
        with start() as second:
            assert second.wait() == 0
            assert second.messages == [
                f"The workbench is already running on {tmp_path}. Page: {url}{os.linesep}"
            ]
    with start() as after_a_kill:
        assert after_a_kill.said(r"^Page: ")


def test_the_workbenchs_monitor_stops_cleanly_without_a_signal(tmp_path, mill_model):
    mill_model.save(tmp_path / "m.mw")
    words = ["monitor", "m.mw", "--source", "simulate:mill", "--state", "state"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with processes.start(Folder(tmp_path), "millwatch.cli.supervised", *words, **pipes) as process:
        assert process.stdout.readline()
        process.stdin.close()
        process.stdout.read()
    assert process.returncode == 0
    assert [path.name for path in tmp_path.glob("state/journal.*")] == ["journal.sqlite"]


def test_the_monitors_own_clips_are_not_taken_for_recordings(tmp_path, monkeypatch):
    for name in ("a.wav", "own/state/clips/1.wav"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    with monkeypatch.context() as patch:
        patch.setattr(os, "sep", "//")  # Joined names are then spelt otherwise than the system spells them.
        listing = Listing(tmp_path, but=tmp_path / "own" / "state", n_in_turn=10)
    assert listing.look().found == ["a.wav"]
