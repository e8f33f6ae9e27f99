"""Files that continue each other give what the uncut recording gives, and no others are joined."""

import os
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest
import soundfile
import soxr
from live import RATE, crusher_signal
from scipy.signal import lfilter

import millwatch
from millwatch import simulate
from millwatch.batch import pieces

NOON = datetime(2026, 3, 14, 12)


def signal(rate=RATE):
    samples = crusher_signal(("coal", 3), ("iron", 4), ("coal", 4), ("iron", 1), ("coal", 2))
    return samples if rate == RATE else soxr.resample(samples.T, RATE, rate).T


def by_second(start_s):
    return f"c1_{NOON + timedelta(seconds=start_s):%Y%m%d_%H%M%S}.wav"


def by_millisecond(start_s):
    return f"{NOON + timedelta(seconds=start_s):%Y%m%d_%H%M%S.%f}"[:-3] + ".wav"


def by_counter(start_s):
    return f"part{round(10 * start_s)}.wav"


def cut(folder, samples, length_s, every_s=None, name=by_second, rate=RATE, *, is_paced=False):
    """Gives each file's start in the recording, by name."""
    starts_s = {}
    for first in range(0, samples.shape[1], round((every_s or length_s) * rate)):
        part, path = samples[:, first : first + round(length_s * rate)], folder / name(first / rate)
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix == ".csv":
            np.savetxt(path, part.T, delimiter=",", fmt="%.9g")
        else:
            soundfile.write(path, part.T, rate, "FLOAT")
        os.utime(path, (1e9, 1e9 + is_paced * (first + part.shape[1]) / rate))
        starts_s[path.relative_to(folder).as_posix()] = first / rate
    return starts_s


def assert_as_uncut(table, starts_s, uncut):
    assert len(table) == len(uncut) > 0 and (table.start_s >= 0).all()
    for name in uncut.select_dtypes(float):
        shift_s = table.file.map(starts_s) if name.endswith("_s") and name != "delay_s" else 0
        np.testing.assert_allclose(table[name] + shift_s, uncut[name], rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize(
    "options",
    [
        {"length_s": 1},
        {"length_s": 1.4},
        {"length_s": 0.3, "name": by_millisecond},
        {"length_s": 3, "every_s": 2},
        {"length_s": 2.5, "every_s": 2},
        {"length_s": 2.1, "every_s": 2, "name": by_millisecond},
        {"length_s": 1.7, "name": by_counter, "is_paced": True},
        {"length_s": 2.6, "rate": 16_000},
        {"length_s": 5, "name": lambda start_s: by_second(start_s).replace("wav", "csv")},
    ],
)
def test_a_recording_in_pieces_gives_the_rows_and_events_of_the_whole(crusher_model, tmp_path, options):
    rate = options.get("rate", RATE)
    starts_s, whole = cut(tmp_path, signal(rate), **options), millwatch.Recording(signal(rate), rate)
    assert_as_uncut(crusher_model.predict(tmp_path, rate_hz=rate), starts_s, crusher_model.predict(whole))
    events = crusher_model.events(tmp_path, "iron", rate_hz=rate)
    assert_as_uncut(events, starts_s, crusher_model.events(whole, "iron"))


def test_predict_files_agrees_in_pieces_and_keeps_two_sensors_apart(crusher_model, tmp_path, monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_SAMPLES", 3 * 3 * RATE)
    starts_s = cut(tmp_path / "in", signal(), 4.5, name=lambda at: by_second(at).replace(".", "_ch1."))
    cut(
        tmp_path / "in",
        crusher_signal(("coal", 14)),
        4.5,
        name=lambda at: by_second(at).replace(".", "_ch2."),
    )
    assert not millwatch.predict_files(crusher_model, tmp_path / "in", tmp_path / "e.csv", event="iron")
    events = pd.read_csv(tmp_path / "e.csv")
    assert_as_uncut(
        events[events.file.isin(starts_s)],
        starts_s,
        crusher_model.events(millwatch.Recording(signal(), RATE), "iron"),
    )
    millwatch.predict_files(crusher_model, tmp_path / "in", tmp_path / "rows.csv")
    assert len(pd.read_csv(tmp_path / "rows.csv")) == 2 * 14


def rumble(seed):
    """Its low frequencies make any seam audible."""
    return lfilter([1], [1, -1.98, 0.9801], np.random.default_rng(seed).normal(size=(3, 2 * RATE))) / 1e4


UNRELATED = {
    "a gap of a second": lambda folder: cut(folder, signal(), 2, 3),
    "a gap that whole seconds hide": lambda folder: cut(folder, signal(), 1.5, 2),
    "a gap of 50 ms": lambda folder: cut(folder, signal(), 1.95, 2, by_millisecond),
    "clips that were cut at once": lambda folder: cut(folder, signal(), 2, name=by_counter),
    "clips that overlap": lambda folder: cut(folder, signal()[:, : 6 * RATE], 2, 1, by_counter),
    "clips saved slowly": lambda folder: cut(folder, signal(), 2, 3, by_counter, is_paced=True),
    "labels that take turns": lambda folder: cut(
        folder, signal(), 2, name=lambda at: f"{'abcdefg'[int(at) // 2]}/{by_second(at)}"
    ),
    "times that overlap, on other samples": lambda folder: cut(
        folder, signal(), 2, name=lambda at: by_second(at / 2)
    ),
    "a jump": lambda folder: cut(folder, np.hstack([rumble(seed) for seed in range(4)]), 2),
}


@pytest.mark.parametrize("write", UNRELATED.values(), ids=UNRELATED)
def test_unrelated_files_keep_the_rows_that_each_gives_alone(crusher_model, tmp_path, write):
    alone = pd.concat([crusher_model.predict(tmp_path / name, hop_s=0.7) for name in write(tmp_path)])
    together = crusher_model.predict(tmp_path, hop_s=0.7)
    pd.testing.assert_frame_equal(
        together.drop(columns="file"), alone.drop(columns="file").reset_index(drop=True)
    )


def test_a_missing_or_damaged_file_ends_the_signal_and_its_event(crusher_model, tmp_path):
    cut(tmp_path / "in", crusher_signal(("iron", 10)), 2)
    (tmp_path / "in" / by_second(4)).write_bytes(b"RIFF")
    [failure] = millwatch.predict_files(crusher_model, tmp_path / "in", tmp_path / "e.csv", event="iron")
    events = pd.read_csv(tmp_path / "e.csv")
    assert by_second(4) in failure and events.file.tolist() == [by_second(0), by_second(6)]
    assert events.end_s.tolist() == [4, 4]


def test_labelled_rows_of_a_manifest_are_never_joined(crusher_model, tmp_path):
    names = cut(tmp_path, signal(), 2)
    (tmp_path / "manifest.csv").write_text("file,label\n" + "".join(f"{name},coal\n" for name in names))
    assert crusher_model.predict(tmp_path / "manifest.csv", hop_s=0.5).end_s.max() == 2


def labelled_rows(starts_s, length_s, iron_s):
    """A manifest's rows for files of `length_s`, which have iron at these times of the uncut recording."""
    rows = [{"file": file, "label": "coal"} for file in starts_s]
    for file, at in starts_s.items():
        for start_s, end_s in np.clip(np.array(iron_s) - at, 0, length_s).round(4):
            is_whole = end_s - start_s == length_s
            rows = [row for row in rows if row["file"] != file or not is_whole]
            segment = {} if is_whole else {"start_s": start_s, "end_s": end_s}
            rows += [{"file": file, "label": "iron", **segment}] * int(end_s > start_s)
    return pd.DataFrame(rows[::-1])


@pytest.mark.parametrize("options", [{"length_s": 2}, {"length_s": 2.5, "every_s": 2}])
def test_a_recording_in_pieces_calibrates_and_scores_as_the_whole(crusher_model, tmp_path, options):
    """Only the first piece of iron is labelled, so the second is a false alarm."""
    results = []
    for folder, lengths in (tmp_path / "whole", {"length_s": 14}), (tmp_path / "cut", options):
        starts_s = cut(folder, signal(), **lengths)
        labelled_rows(starts_s, lengths["length_s"], [(3, 7)]).to_csv(folder / "manifest.csv", index=False)
        scores = millwatch.evaluate(folder, model=crusher_model, event="iron").events
        results.append((millwatch.calibrate(crusher_model, folder, "iron"), scores))
    (whole, whole_scores), (in_pieces, scores) = results
    assert scores.counts == whole_scores.counts == (1, 1, 1)
    assert scores.normal_hours == pytest.approx(whole_scores.normal_hours)
    assert_as_uncut(scores.truth, starts_s, whole_scores.truth)
    assert_as_uncut(scores.alarms, starts_s, whole_scores.alarms)
    assert (in_pieces.hours, in_pieces.rule.on) == pytest.approx((whole.hours, whole.rule.on), rel=1e-3)
    [(file, event)], [(_, uncut)] = in_pieces.silenced, whole.silenced
    assert starts_s[file] + event.peak_s == uncut.peak_s and 0 <= event.peak_s < options["length_s"]


def test_files_that_are_named_one_by_one_are_joined_for_calibration(crusher_model, tmp_path):
    files = [tmp_path / name for name in cut(tmp_path, crusher_signal(("coal", 6)), 2)]
    assert millwatch.calibrate(crusher_model, files, "iron").hours * 3600 == pytest.approx(21 * 0.25)


def test_cross_validation_holds_out_the_files_of_a_signal_together(tmp_path):
    rows = []
    for day in (0, 1):
        samples = simulate.Crusher(day).run(16, coal=True).samples
        samples[:, 7 * RATE : 9 * RATE] = (
            simulate.Crusher(day, iron_kg=5).run(2, coal=True, iron=True).samples
        )
        starts_s = cut(tmp_path, samples, 4, name=lambda at, day=day: by_second(86_400 * day + at))
        rows.append(labelled_rows(starts_s, 4, [(7, 9)]))
    pd.concat(rows).to_csv(tmp_path / "manifest.csv", index=False)
    evaluation = millwatch.evaluate(tmp_path, "loudness", event="iron")
    assert set(evaluation.predictions["group"]) == {by_second(0), by_second(86_400)}
    plain = millwatch.evaluate(tmp_path, "loudness").predictions["group"]
    assert set(plain) == set(millwatch.load_windows(tmp_path).groups) == {by_second(0), by_second(86_400)}
    assert evaluation.events.truth[["start_s", "end_s"]].to_numpy().tolist() == [[3, 5], [3, 5]]
    rows[0].to_csv(tmp_path / "manifest.csv", index=False)
    assert millwatch.evaluate(tmp_path, "loudness", event="iron").predictions["group"].nunique() == 4
