import os
import sys
import time

import numpy as np
import pytest
from live import RATE, mill_signal, until, with_iron, write_wav

from millwatch.monitor.journal.database import reading


@pytest.fixture
def watch(rig, mill_path, tmp_path):
    (tmp_path / "drop").mkdir()
    return lambda **more: rig({"model": mill_path, "source": "drop", "settle_s": 0.05} | more)


def taken(live):
    return [(reading.row["file"], reading.row["start_s"]) for reading in live.readings()]


def drop(live, path, fill=30):
    """A file of one window. Once it has been read, the folder has been through all that came before it."""
    write_wav(path, mill_signal((fill, 1)))
    until(lambda: (path.name, 0) in taken(live))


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


def test_a_kill_in_the_middle_of_a_file_neither_repeats_nor_skips_a_window(
    launch, watch, mill_path, tmp_path
):
    write_wav(tmp_path / "drop" / "long.wav", np.tile(mill_signal((30, 10)), 120))

    def journalled():
        with reading(tmp_path / "state") as connection:
            return [row[0] for row in connection.execute("SELECT start_s FROM readings ORDER BY id")]

    (tmp_path / "plant.toml").write_text(
        f"state = 'state'\n[[machine]]\nname = 'm'\nmodel = '{mill_path}'\nsource = 'drop'\nsettle_s = 0"
    )
    first = launch("plant.toml")
    first.expect(lambda: first.having(type="reading") and journalled())
    first.close()
    second = watch()
    drop(second, tmp_path / "drop" / "next.wav")
    second.close()
    assert journalled() == [*range(1200), 0]


def test_an_empty_file_is_skipped_and_the_readings_go_stale(watch, tmp_path, caplog):
    live = watch(stale_after_s=0.2, alarms={"stale": {"on_delay_s": 0}})
    drop(live, tmp_path / "drop" / "a.wav")
    (tmp_path / "drop" / "b.wav").touch()
    until(lambda: live.alarm("stale").in_alarm and "empty" in (live.status().problem or ""))
    shown = live.status().to_json()
    assert (shown["quality"], shown["condition"], shown["smoothed_level"]) == ("bad", "stale", None)
    assert shown["age_s"] > 0.15 and caplog.text.count("passed over") == 1


def test_an_old_file_is_journalled_at_its_time_but_gives_no_value_and_no_load_alarm(watch, tmp_path):
    live = watch(stale_after_s=600, alarms={"stale": {"on_delay_s": 0}})
    then = write_wav(tmp_path / "drop" / "old.wav", mill_signal((50, 15)), age_s=3600).stat().st_mtime
    until(lambda: len(taken(live)) == 15 and live.alarm("stale").in_alarm)
    assert [reading.time - then for reading in live.readings()] == pytest.approx(range(-14, 1), abs=0.01)
    assert {reading.quality for reading in live.readings()} == {"bad"} and not live.changes("overload")
    assert (live.status().answer.condition, live.status().answer.level) == ("backlog", None)
    assert "old.wav is 3,6" in live.status().problem

    drop(live, tmp_path / "drop" / "new.wav")
    level = live.readings()[-1].row["level"]
    assert (live.status().answer.level, live.status().problem) == (level, None)
    write_wav(tmp_path / "drop" / "older.wav", mill_signal((14, 1)), age_s=7200)
    until(lambda: len(taken(live)) == 17)
    assert (live.status().answer.quality, live.status().answer.level) == ("good", level)


def test_iron_in_an_old_file_latches_and_says_when_it_was(watch, crusher_path, tmp_path):
    old = write_wav(tmp_path / "drop" / "old.wav", with_iron())
    os.utime(old, (10**9, 10**9))
    live = watch(model=crusher_path)
    assert until(lambda: live.changes("iron"))[0].message.startswith(
        "Iron detected in an old file, from 2001-09-09"
    )


def test_however_long_a_file_no_value_is_good_at_much_over_a_minute_s_age(watch, tmp_path, caplog):
    live = watch()
    write_wav(tmp_path / "drop" / "a.wav", np.tile(mill_signal((30, 10)), 20))
    until(lambda: len(taken(live)) == 200)
    offset_s = time.time() - time.monotonic()
    ages_s = [s.expires + offset_s - s.time for s in live.statuses if s.answer.quality != "bad"]
    assert ages_s and max(ages_s) < 64 and "set stale_after_s" in caplog.text


def test_a_value_holds_until_the_next_file_is_due_after_the_usual_pause(watch, tmp_path):
    for fill, age_s in enumerate((10, 5, 0), 30):
        write_wav(tmp_path / "drop" / f"{fill}.wav", mill_signal((fill, 1)), age_s=age_s)
    live = watch()
    until(lambda: len(taken(live)) == 3)
    last = next(status for status in live.statuses if status.windows == 3)
    assert 7.4 < last.expires + time.time() - time.monotonic() - last.time < 64


def test_the_windows_of_a_table_are_dated_back_from_its_end(watch, tmp_path):
    path = tmp_path / "drop" / "log.csv"
    path.write_text("\n".join(map(str, mill_signal((30, 9))[0].astype(float).round(6).tolist())))
    live = watch(rate_hz=RATE)
    until(lambda: len(taken(live)) == 9)
    before_end_s = [path.stat().st_mtime - reading.time for reading in live.readings()]
    assert before_end_s == pytest.approx(range(8, -1, -1), abs=0.01)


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
