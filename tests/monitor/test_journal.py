import csv
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import soundfile
from live import RATE, mill_signal, until, with_iron

from millwatch.errors import MillwatchError
from millwatch.monitor import export
from millwatch.monitor.config.settings import JournalSettings
from millwatch.monitor.journal import database, queries, writer
from millwatch.monitor.journal.retention import Retention


def rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_an_event_keeps_the_signal_before_and_after_it(rig, crusher_path):
    signal, live = with_iron(), rig({"model": crusher_path})
    live.feed(signal)
    live.close()
    (event,) = queries.events(live.state, None, 2**62, 10)
    clip, rate = soundfile.read(database.clip_path(live.state, event["id"]), dtype="float32")
    first = round((event["signal_s"] - 1 - event["start_s"]) * RATE)
    assert (rate, event["start_s"], event["label"]) == (RATE, 5, "iron")
    assert event["clip_s"] == len(clip) / RATE == event["end_s"] + 2 and event["peak"] > 0.9
    np.testing.assert_array_equal(clip.T, signal[:, first : first + len(clip)])


def test_export_writes_the_tables_and_keeps_text_as_text(rig, crusher_path, tmp_path):
    live = rig({"model": crusher_path, "name": "破碎机 1"})
    live.feed(with_iron(), "破碎机 1")
    live.do(lambda machine: machine.panel.acknowledge("iron", "=1+1", "a,b"), "破碎机 1")
    live.close()
    export(live.state, tmp_path / "out")
    export(live.state, tmp_path / "out")
    readings, alarms = rows(tmp_path / "out" / "readings.csv"), rows(tmp_path / "out" / "alarms.csv")
    assert [row["label"] for row in readings] == [
        reading.row["label"] for reading in live.readings("破碎机 1")
    ]
    novelty = [reading.row["novelty"] for reading in live.readings("破碎机 1")]
    assert [float(row["novelty"]) for row in readings] == pytest.approx(novelty, abs=1e-6)
    assert [bool(row["reason"]) for row in readings] == [row["status"] != "ok" for row in readings]
    assert [alarms[-1][key] for key in ("machine", "change", "operator", "note")] == [
        *("破碎机 1", "acknowledged", "'=1+1", "a,b")
    ]
    with pytest.raises(MillwatchError, match="already holds other files"):
        export(live.state, tmp_path)


def test_a_journal_of_format_1_still_opens(rig, crusher_path, tmp_path):
    """The dump is what the first release wrote. It must never be changed."""
    (tmp_path / "state").mkdir()
    with closing(sqlite3.connect(tmp_path / "state" / "journal.sqlite")) as connection:
        connection.executescript((Path(__file__).parent / "journal-format-1.sql").read_text())
    live = rig({"model": crusher_path}, journal={"keep_days": 1e6})
    assert (live.alarm("iron").state, live.alarm("iron").held.trips) == ("unacknowledged", 1)
    live.feed(with_iron())
    live.close()
    export(live.state, tmp_path / "out")
    counts = [len(rows(tmp_path / "out" / f"{table}.csv")) for table in ("readings", "alarms", "events")]
    assert counts == [3 + 15, 2 + 3, 1 + 1]


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (
            f"CREATE TABLE t (x); PRAGMA application_id = {database.APPLICATION_ID}; PRAGMA user_version = 99",
            "format 99",
        ),
        ("CREATE TABLE orders (x)", "not a millwatch journal"),
    ],
)
def test_a_file_that_is_not_understood_is_refused_and_left_alone(rig, mill_path, tmp_path, script, cause):
    path = tmp_path / "state" / "journal.sqlite"
    path.parent.mkdir()
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)
    before = path.read_bytes()
    with pytest.raises(MillwatchError, match=cause):
        rig({"model": mill_path})
    assert path.read_bytes() == before


def test_two_monitors_cannot_share_a_folder(rig, mill_path):
    rig({"model": mill_path})
    with pytest.raises(MillwatchError, match="another monitor"):
        rig({"model": mill_path})


def test_a_clip_that_is_held_open_as_on_windows_is_replaced_and_deleted_later(rig, crusher_path, monkeypatch):
    def refusing(method, n_refusals):
        real, refusals = getattr(Path, method), iter(range(n_refusals))

        def call(self, *other, **options):
            path = Path(other[0]) if other else self
            if path.suffix == ".wav" and path.exists() and next(refusals, None) is not None:
                raise PermissionError(13, "in use")
            return real(self, *other, **options)

        monkeypatch.setattr(Path, method, call)

    refusing("replace", 1)
    live = rig({"model": crusher_path})
    live.feed(with_iron())
    live.close()
    (clip,) = (live.state / "clips").iterdir()
    assert soundfile.info(clip).duration > 8 and not live.monitor.board.dropped["clips"]
    refusing("unlink", 1)
    with closing(database.open_for_writing(live.state)) as connection:
        for is_left in (True, False):
            Retention(connection, live.state, JournalSettings(clips_mb=0.001)).prune()
            assert clip.exists() == is_left


def test_alarms_from_the_time_of_a_full_disk_are_written_once_there_is_room(rig, crusher_path):
    live = rig({"model": crusher_path})
    journal, board = live.monitor.journal, live.monitor.board
    journal.execute([("PRAGMA max_page_count = 1", ())], wait=True)
    until(lambda: live.feed(with_iron()) or board.problems.get("journal"))
    live.feed(with_iron())
    assert "full" in board.problems["journal"] and board.dropped["journal"] > 0
    journal._connection.execute("PRAGMA max_page_count = 100000")
    live.feed(with_iron())
    until(lambda: not board.problems["journal"])
    live.close()
    written = queries.alarm_history(live.state, None, 2**62, 1000)
    assert [change["id"] for change in written][::-1] == [change.id for change in live.changes()]


def test_a_journal_locked_by_another_program_holds_up_no_alarm(rig, mill_path, monkeypatch):
    monkeypatch.setattr(writer, "_ALARM_WAIT_S", 0.1)
    live = rig({"model": mill_path})
    with closing(sqlite3.connect(live.state / "journal.sqlite")) as other:
        other.execute("BEGIN IMMEDIATE")
        live.feed(mill_signal((50, 15)))
        assert live.alarm("overload").in_alarm
    until(lambda: queries.alarm_history(live.state, None, 2**62, 10))
