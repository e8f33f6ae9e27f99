"""A watched folder of files that continue each other gives what the uncut recording gives."""

import os
import time

import numpy as np
import pytest
import soundfile
import soxr
from live import RATE, crusher_signal, stamped, taken, until, write_wav

import millwatch
from millwatch.monitor.journal.database import clip_path, reading
from millwatch.monitor.records import EventRecord


def signal(rate=RATE):
    samples = crusher_signal(("coal", 4), ("iron", 6), ("coal", 4), ("iron", 1), ("coal", 3))
    return samples if rate == RATE else soxr.resample(samples.T, RATE, rate).T


def pieces(length_s, every_s=None, rate=RATE, age_s=20):
    """Each as (its name, its samples, its start in the recording)."""
    samples, start = signal(rate), int(time.time() - age_s)
    return [
        (stamped(start + first / rate), samples[:, first : first + round(length_s * rate)], first / rate)
        for first in range(0, samples.shape[1], round((every_s or length_s) * rate))
    ]


def journalled(folder, files):
    """The rows, and the moments at which iron was raised, in the recording's seconds."""
    starts_s = {name: start_s for name, _, start_s in files}
    with reading(folder) as connection:
        rows = connection.execute("SELECT file, start_s, novelty FROM readings").fetchall()
        events = connection.execute("SELECT file, signal_s FROM events WHERE alarm = 'iron'").fetchall()
    rows = sorted((starts_s[file] + start_s, novelty) for file, start_s, novelty in rows)
    return np.array(rows), sorted(starts_s[file] + signal_s for file, signal_s in events)


def assert_as_uncut(live, files, model_path, rate=RATE, within_s=1e-6):
    live.close()
    model, whole = millwatch.load_model(model_path), millwatch.Recording(signal(rate), rate)
    rows, raised_s = journalled(live.state, files)
    np.testing.assert_allclose(rows, model.predict(whole)[["start_s", "novelty"]], atol=0.02)
    assert raised_s == pytest.approx(model.events(whole, "iron").raised_s.tolist(), abs=within_s)
    assert live.alarm("iron").held.trips == len(raised_s) == 2


@pytest.mark.parametrize(
    ("length_s", "every_s", "rate"), [(1, 1, RATE), (0.3, 0.3, RATE), (3.3, 2.3, RATE), (1.4, 1.4, 16_000)]
)
def test_a_recording_in_pieces_gives_the_rows_the_alarms_and_the_clips_of_the_whole(
    watch, crusher_path, tmp_path, length_s, every_s, rate
):
    files = pieces(length_s, every_s, rate)
    for name, samples, _ in files:
        write_wav(tmp_path / "drop" / name, samples, rate)
    live = watch(model=crusher_path)
    until(lambda: len(taken(live)) == 18)
    assert_as_uncut(live, files, crusher_path, rate)
    assert [each.change for each in live.changes("iron")] == ["raised", "cleared"] * 2
    event = next(each for each in live.records if isinstance(each, EventRecord) and each.alarm == "iron")
    assert soundfile.info(clip_path(live.state, event.id)).duration > 11
    if rate == RATE:
        offline = millwatch.load_model(crusher_path).predict(tmp_path / "drop")
        assert [name for name, _ in taken(live)] == offline.file.tolist()


@pytest.mark.parametrize("n_before", [3, 4, 6, 10])
def test_a_restart_between_two_files_neither_loses_nor_doubles_an_event(
    watch, crusher_path, tmp_path, n_before
):
    files = pieces(1.4)
    for name, samples, _ in files[:n_before]:
        write_wav(tmp_path / "drop" / name, samples)
    first = watch(model=crusher_path)
    until(lambda: len(taken(first)) == int(1.4 * n_before + 1e-9))
    first.close()
    for name, samples, _ in files[n_before:]:
        write_wav(tmp_path / "drop" / name, samples)
    second = watch(model=crusher_path)
    until(lambda: len(taken(first) + taken(second)) == 18)
    # The background of the feed is learnt anew, which can move an event by a hop.
    assert_as_uncut(second, files, crusher_path, within_s=0.5)


def test_an_event_across_the_old_files_and_the_fresh_ones_is_one_event(watch, crusher_path, tmp_path):
    files = pieces(1, age_s=69)
    for name, samples, start_s in files:
        write_wav(tmp_path / "drop" / name, samples, age_s=68 - start_s)
    live = watch(model=crusher_path)
    until(lambda: len(taken(live)) == 18)
    assert "bad" in {each.quality for each in live.readings()}
    assert_as_uncut(live, files, crusher_path, within_s=0.5)


def test_files_that_were_moved_away_or_are_not_yet_named_continue_the_others(watch, crusher_path, tmp_path):
    files = pieces(6)
    files = [
        (name, *file[1:])
        for name, file in zip([files[0][0], f"done/{files[1][0]}", "current.wav"], files, strict=True)
    ]
    now = time.time()
    for name, samples, start_s in files:
        os.utime(write_wav(tmp_path / "drop" / name, samples), (now, now - 12 + start_s))
    live = watch(model=crusher_path)
    until(lambda: len(taken(live)) == 18)
    assert_as_uncut(live, files, crusher_path)
    assert [each.change for each in live.changes("iron")] == ["raised", "cleared"] * 2


def test_a_missing_file_is_a_gap_that_no_window_spans(watch, crusher_path, tmp_path):
    files = pieces(1.5)
    for name, samples, _ in files[:4] + files[5:]:
        write_wav(tmp_path / "drop" / name, samples)
    live = watch(model=crusher_path)
    until(lambda: len(taken(live)) == 16)
    live.close()
    assert journalled(live.state, files)[0][:, 0].tolist() == [*range(6), *np.arange(7.5, 17)]


def test_a_late_file_continues_one_that_was_taken_before_a_restart(watch, crusher_path, tmp_path):
    files, folder = pieces(6), tmp_path / "drop"
    write_wav(folder / files[0][0], files[0][1])
    write_wav(folder / files[2][0], files[2][1])
    first = watch(model=crusher_path)
    until(lambda: len(taken(first)) == 12)
    first.close()
    write_wav(folder / stamped(1e9), crusher_signal(("coal", 1)) / 2, age_s=3600)
    second = watch(model=crusher_path)
    until(lambda: taken(second))
    write_wav(folder / files[1][0], files[1][1])
    until(lambda: len(taken(second)) == 7)
    assert second.alarm("iron").held.trips == 2


def test_a_late_file_is_joined_to_the_one_after_it_too(watch, crusher_path, tmp_path):
    files, live = pieces(1.5)[:2], watch(model=crusher_path, stale_after_s=600)
    for (name, samples, _), n_rows in zip(files[::-1], (1, 3), strict=True):
        write_wav(tmp_path / "drop" / name, samples)
        until(lambda n_rows=n_rows: len(taken(live)) == n_rows)
    assert taken(live)[-2:] == [(files[0][0], 0), (files[0][0], 1)]
    whole = millwatch.load_model(crusher_path).predict(millwatch.Recording(signal()[:, : 2 * RATE], RATE))
    assert live.readings()[-1].row["novelty"] == pytest.approx(whole.novelty[1], abs=0.02)
