"""A watched folder goes by its recordings' own times, and by their arrival where the recorder's clock is off."""

import time
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from live import mill_signal, stamped, taken, until, write_wav

from millwatch import MillwatchError
from millwatch.monitor.sources import recorder_clock
from millwatch.monitor.sources.recorder_clock import RecorderClock

DAY_S = 86_400


@pytest.fixture
def presence(monkeypatch):
    """Of files given as (arrived, stamp), a text with + for the present, - for old, and ? for one that may be late."""

    def presence(files, length_s):
        clock, marks = RecorderClock(60), ""
        for arrived, stamp in files:
            with monkeypatch.context() as patch:
                for name in ("time", "monotonic"):
                    patch.setattr(recorder_clock.time, name, lambda arrived=arrived: arrived + 2)
                clock.observe(stamp, arrived, length_s)
                if is_present := clock.is_present(stamp, arrived, 65):
                    clock.note_present(stamp, arrived)
            marks += "-" if not is_present else "?" if clock.may_be_late else "+"
        return marks

    return presence


CASES = {
    "right": (60, lambda k: (60 * k, 60 * k), "+" * 10),
    "an hour behind": (60, lambda k: (60 * k, 60 * k - 3600), "--????????"),
    "all two minutes late": (10, lambda k: (10 * k + 120, 10 * k), "--????????"),
    "long files, all a few seconds late": (60, lambda k: (60 * k + 8, 60 * k), "+" * 10),
    "ahead, and then late": (60, lambda k: (60 * k + 1800 * (k > 3), 60 * k + 3600), "++++--????"),
    "an hour ahead": (60, lambda k: (60 * k, 60 * k + 3600), "+" * 10),
    "never set, in short files": (1, lambda k: (k, k - 9e8), "-------+++"),
    "behind, in batches": (2, lambda k: (4 + k // 2 * 4, 2 * k - 3600), "-----?????"),
    "standing still": (10, lambda k: (10 * k, -9e8), "--++++++++"),
    "a counter taken for minutes": (20, lambda k: (20 * k, 60 * k - DAY_S), "----++++++"),
    "set back meanwhile": (60, lambda k: (60 * k, 60 * k - 3600 * (k > 3)), "++++-+++++"),
    "set right meanwhile": (60, lambda k: (60 * k, 60 * k - 3600 * (k < 5)), "--???+++++"),
    "one file from the future": (60, lambda k: (60 * k, 60 * k + 9e7 * (k == 3)), "+" * 10),
    "one late file": (10, lambda k: (10 * k, 10 * k - 25 * (k == 4)), "++++-+++++"),
    "one late file, and ahead": (10, lambda k: (10 * k, 10 * k + 3600 - 1800 * (k == 4)), "++++-+++++"),
    "an archive copied quickly": (60, lambda k: (2 * k, 60 * k - 69 * DAY_S), "-" * 10),
    "an archive copied after the recorder stopped": (
        60,
        lambda k: (60 * k, 60 * k) if k < 4 else (360 + k / 1000, 60 * k - 69 * DAY_S),
        "++++------",
    ),
    "an archive copied slowly": (1, lambda k: (2 * k, k - 69 * DAY_S), "-" * 10),
    "an archive copied beside a recorder": (
        20,
        lambda k: (10 * k, 10 * k - 69 * DAY_S * (k % 2)),
        "+-" * 5,
    ),
}


@pytest.mark.parametrize(("length_s", "file", "expected"), CASES.values(), ids=CASES)
def test_a_clock_that_is_off_is_told_from_old_files(presence, length_s, file, expected):
    jitters_s = np.random.default_rng(0).uniform(0, 0.2, 10).tolist()
    files = [(1e9 + file(k)[0] + jitters_s[k], 1e9 + file(k)[1]) for k in range(10)]
    assert presence(files, length_s) == expected


def test_old_files_that_are_copied_in_are_journalled_at_their_own_time_and_give_no_value(watch, tmp_path):
    live, then = watch(), int(time.time()) - 69 * DAY_S
    for index in range(8):
        write_wav(tmp_path / "drop" / stamped(then + 60 * index), mill_signal((45 + index, 1)))
    until(lambda: len(taken(live)) == 8)
    assert sorted(each.time - then for each in live.readings()) == pytest.approx(range(1, 480, 60))
    assert {status.answer.quality for status in live.statuses} == {"bad"}


def test_a_late_file_neither_replaces_a_newer_value_nor_is_smoothed_into_the_next(watch, tmp_path):
    live, now, levels = watch(stale_after_s=600), int(time.time()), []
    for count, (age_s, fill) in enumerate([(10, 30), (20, 50), (9, 30)], 1):
        write_wav(tmp_path / "drop" / stamped(now - age_s), mill_signal((fill, 1)))
        until(lambda count=count: live.status().windows == count)
        levels.append((live.status().answer.level, live.status().answer.quality))
    assert levels == [(pytest.approx(levels[0][0]), "good")] * 3
    assert [each.quality for each in live.readings()] == ["good", "bad", "good"]


def test_a_name_in_local_time_is_read_in_the_machine_s_zone(watch, tmp_path):
    with pytest.raises(MillwatchError, match="Did you mean Asia/Tokyo"):
        watch(timezone="Asia/Tokio")
    live, start = watch(timezone="Asia/Tokyo"), int(time.time()) - 30
    name = f"{datetime.fromtimestamp(start, ZoneInfo('Asia/Tokyo')):%Y-%m-%d %H-%M-%S}.wav"
    write_wav(tmp_path / "drop" / name, mill_signal((30, 1)))
    until(live.readings)
    assert (live.readings()[0].time, live.status().problem) == (pytest.approx(start + 1), None)


def test_a_recorder_whose_clock_was_never_set_guards_from_its_first_file(watch, tmp_path):
    live = watch(stale_after_s=600)
    write_wav(tmp_path / "drop" / "20000101_000412.wav", mill_signal((30, 1)))
    until(lambda: live.status().answer.quality == "good")
    assert "recorded in 2000" in live.status().problem and live.status().age_s < 60


def test_a_recorder_that_is_steadily_behind_is_guarded_but_gives_no_good_value(
    watch, tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr(recorder_clock, "_STEADY_S", 2)
    live = watch(stale_after_s=600)

    def drop_another():
        write_wav(tmp_path / "drop" / stamped(time.time() - 3601), mill_signal((30, 1)))
        time.sleep(0.5)
        return live.status().answer.quality == "uncertain"

    until(drop_another)
    assert live.readings()[0].quality == "bad" and live.status().age_s < 60
    assert "1:00:0" in live.status().problem and caplog.text.count("behind this computer's clock") == 1
    assert "good" not in {each.quality for each in live.readings()}
    assert (live.status().ne107, live.status().answer.level) == (3, pytest.approx(30, abs=5))


def test_a_clock_that_is_known_to_be_behind_gives_good_values_from_the_first_file(watch, tmp_path):
    live = watch(stale_after_s=600, clock_behind_s=3600)
    write_wav(tmp_path / "drop" / stamped(time.time() - 3601), mill_signal((30, 1)))
    until(live.readings)
    assert (live.readings()[0].quality, live.status().problem) == ("good", None)
