import os
import shutil
import sys
import time

import numpy as np
import pytest
from live import RATE, crusher_signal, mill_signal, stamped, taken, until, with_iron, write_wav

from millwatch.monitor.journal.database import reading
from millwatch.monitor.sources import listing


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
    assert shown["age_s"] > 0.15 and caplog.text.count("skipped a file") == 1


def test_an_old_file_is_journalled_at_its_time_but_gives_no_value_and_no_load_alarm(watch, tmp_path):
    live = watch(stale_after_s=600, alarms={"stale": {"on_delay_s": 0}})
    then = write_wav(tmp_path / "drop" / "old.wav", mill_signal((50, 15)), age_s=3600).stat().st_mtime
    until(lambda: len(taken(live)) == 15 and live.alarm("stale").in_alarm)
    assert [reading.time - then for reading in live.readings()] == pytest.approx(range(-14, 1), abs=0.01)
    assert {reading.quality for reading in live.readings()} == {"bad"} and not live.changes("overload")
    assert (live.status().answer.condition, live.status().answer.level) == ("backlog", None)
    assert "min old. If it is new" in live.status().problem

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


def trips(live):
    return live.alarm("iron").held.trips


def settle(live, folder, name="last.wav"):
    """Once a further file has been read, the folder has been through all that came before it."""
    write_wav(folder / name, crusher_signal(("coal", 1)) * np.float32(1 + time.time() % 1 / 100))
    until(lambda: (name, 0) in taken(live))


def rename_and_reuse_the_name(folder):
    (folder / "current.wav").rename(folder / "0001.wav")
    write_wav(folder / "current.wav", crusher_signal(("coal", 2)))


def move_by_copy_and_delete(folder):
    shutil.copyfile(folder / "current.wav", folder / "0001.wav")
    (folder / "current.wav").unlink()


def copy_away_and_delete_later(folder):
    (folder / "done").mkdir()
    shutil.copyfile(folder / "current.wav", folder / "done" / "0001.wav")


@pytest.mark.parametrize("is_restarted", [False, True])
@pytest.mark.parametrize(
    "change",
    [
        rename_and_reuse_the_name,
        move_by_copy_and_delete,
        copy_away_and_delete_later,
        lambda folder: (folder / "current.wav").touch(),
    ],
)
def test_a_file_is_known_by_its_samples_even_if_it_starts_with_silence(
    watch, crusher_path, tmp_path, change, is_restarted
):
    folder, samples = tmp_path / "drop", with_iron()
    samples[:, :RATE] = 0
    write_wav(folder / "current.wav", samples)
    live = watch(model=crusher_path, settle_s=0.3)
    until(lambda: len(taken(live)) == 15)
    if is_restarted:
        live.close()
    change(folder)
    live = watch(model=crusher_path) if is_restarted else live
    settle(live, folder)
    assert trips(live) == 1 and len(taken(live)) <= 15 * (not is_restarted) + 3


def test_the_old_file_is_still_known_if_it_turns_up_after_the_new_one_and_a_restart(
    watch, crusher_path, tmp_path
):
    folder, first = tmp_path / "drop", watch(model=crusher_path)
    write_wav(folder / "current.wav", with_iron())
    until(lambda: len(taken(first)) == 15)
    (folder / "current.wav").rename(tmp_path / "away.wav")
    write_wav(folder / "current.wav", crusher_signal(("coal", 2)) / 2)
    until(lambda: len(taken(first)) == 17)
    first.close()
    (tmp_path / "away.wav").rename(folder / "0001.wav")
    second = watch(model=crusher_path)
    settle(second, folder)
    assert trips(second) == 1 and taken(second) == [("last.wav", 0)]


def test_a_file_that_is_dropped_again_beside_the_first_raises_its_alarm_again(watch, crusher_path, tmp_path):
    live = watch(model=crusher_path)
    for count, name in enumerate(["trial.wav", "trial again.wav"], 1):
        write_wav(tmp_path / "drop" / name, with_iron())
        until(lambda count=count: trips(live) == count)


@pytest.mark.parametrize("filled_s", [0, 4.5])
def test_a_file_made_at_full_size_is_read_as_it_is_filled(watch, crusher_path, tmp_path, filled_s):
    """As in a copy on Windows, neither its size nor its time changes meanwhile."""
    whole = write_wav(tmp_path / "whole.wav", with_iron()).read_bytes()
    n_filled = len(whole) - round((15 - filled_s) * RATE) * 12 + 5 * bool(filled_s)
    (tmp_path / "draft").write_bytes(whole[:n_filled].ljust(len(whole), b"\0"))
    path, live = (tmp_path / "draft").rename(tmp_path / "drop" / "a.wav"), watch(model=crusher_path)
    until(lambda: "ends in zeros" in (live.status().problem or "") and len(taken(live)) == int(filled_s))
    before = path.stat()
    with path.open("r+b") as file:
        file.write(whole)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    until(lambda: len(taken(live)) == 15)
    assert taken(live) == [("a.wav", second) for second in range(15)] and trips(live) == 1
    assert "sensor_fault" not in {reading.row["status"] for reading in live.readings()}
    assert not live.changes("sensor_fault") and live.status().problem is None


def test_one_file_of_zeros_after_another_is_a_sensor_fault(watch, tmp_path):
    live = watch()
    write_wav(tmp_path / "drop" / "a.wav", np.zeros((1, 3 * RATE)))
    until(lambda: live.status().problem)
    write_wav(tmp_path / "drop" / "b.wav", np.zeros((1, 3 * RATE)))
    until(lambda: live.alarm("sensor_fault").in_alarm)


def test_fresh_iron_goes_before_any_number_of_old_files(watch, crusher_path, tmp_path):
    folder, old = tmp_path / "drop", tmp_path / "old.wav"
    write_wav(old, crusher_signal(("coal", 2)), age_s=86_400)
    for index in range(3 * listing._NEW_A_LOOK):
        os.link(old, folder / stamped(1.7e9 + 60 * index))
    write_wav(folder / "0 first.wav", with_iron())
    live = watch(model=crusher_path)
    until(lambda: trips(live) == 1 and len(taken(live)) > 40)
    write_wav(folder / "1 next.wav", with_iron()[:, RATE:])
    until(lambda: trips(live) == 2)
    assert len(taken(live)) < 3 * listing._NEW_A_LOOK and live.status().answer.quality != "bad"
    assert [name for name, start_s in taken(live) if name.endswith("Z.wav")][:4:2] == [
        stamped(1.7e9),
        stamped(1.7e9 + 60),
    ]


def test_a_look_costs_no_more_for_the_old_files_and_still_finds_each_change(tmp_path, monkeypatch):
    for index in range(400):
        (tmp_path / f"{index // 100}").mkdir(exist_ok=True)
        (tmp_path / f"{index // 100}/{index}.wav").touch()
    watched, looked_up = listing.Listing(tmp_path, but=tmp_path / "state", n_in_turn=10), []
    assert len(watched.look().found) == 400
    monkeypatch.setattr(
        listing, "_status", lambda path, real=listing._status: looked_up.append(path) or real(path)
    )
    watched.look()
    assert len(looked_up) <= 13
    (tmp_path / "0/7.wav").write_text("changed in place")
    (tmp_path / "1/new/deep").mkdir(parents=True)
    (tmp_path / "1/new/deep/a.wav").touch()
    shutil.rmtree(tmp_path / "2")
    arrived, gone = set(), set()

    def has_found_all():
        changes = watched.look()
        arrived.update(changes.arrived), gone.update(changes.gone)
        return arrived == {"0/7.wav", "1/new/deep/a.wav"} and len(gone) == 100

    until(has_found_all)


def test_every_file_that_is_left_out_is_named_once_but_for_the_usual_clutter(watch, tmp_path, caplog):
    folder, live = tmp_path / "drop", watch()
    named, clutter = ["a.ldsf", "b.ldsf", "run.xyz"], ["Thumbs.db", "c.wav.part", ".hidden", "README.md"]
    for name in named + clutter:
        (folder / name).write_text("x")
    (folder / "shift log.txt").write_text("The night shift changed the liners.")
    until(lambda: all(name in caplog.text for name in [*named, "shift log.txt"]))
    drop(live, folder / "d.wav")
    assert [caplog.text.count(name) for name in named + clutter] == [1] * 3 + [0] * 4


def test_files_that_are_too_short_and_continue_nothing_are_named(watch, tmp_path):
    live = watch()
    for age_s in (20, 10):
        write_wav(
            tmp_path / "drop" / f"{age_s}.wav", mill_signal((age_s + 10, 1))[:, : RATE // 2], age_s=age_s
        )
    until(lambda: "shorter than one window" in (live.status().problem or ""))


def test_a_link_that_is_made_later_is_not_followed_out_of_the_given_folder(watch, tmp_path, caplog):
    live, outside = watch(only_within="drop"), write_wav(tmp_path / "outside.wav", mill_signal((40, 1)))
    try:
        (tmp_path / "drop" / "link.wav").symlink_to(outside)
    except OSError:
        pytest.skip("this user cannot make links")
    until(lambda: "link.wav: a link leads from it to a place outside" in caplog.text)
    write_wav(tmp_path / "drop" / "inside.wav", mill_signal((30, 1)))
    assert until(lambda: taken(live)) == [("inside.wav", 0)]
