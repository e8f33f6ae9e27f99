import shutil
from dataclasses import replace

import made_up
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import millwatch
from millwatch import MillwatchError, Recording
from millwatch.model.events.calibration import choose_threshold
from millwatch.model.events.replay import Replayed
from millwatch.model.events.rule import EventRule
from millwatch.model.events.tracker import EventTracker, find_events
from millwatch.model.labels import Role
from millwatch.recordings.source import Source

RULE = EventRule.of_label("iron", Role.FOREIGN, window_s=1.0)


def readings(log_odds, first=0):
    log_odds = np.asarray(log_odds, float)
    start_s = 0.25 * (first + np.arange(len(log_odds)))
    p = np.column_stack([expit(-log_odds), expit(log_odds)])
    return made_up.readings(("coal", "iron"), start_s, 0 * log_odds, p, p.argmax(axis=1), p[:, :0])


def test_hysteresis_holds_an_event_through_a_dip_and_smoothing_ignores_a_blip():
    (event,) = find_events(RULE, readings([-5, 2, -5, -5, 3, 3, -1, -1, 4, 6, -5, -5, -5]))
    assert (event.start_s, event.raised_s, event.end_s, event.peak_s) == (1.25, 2.25, 3.5, 2.75)
    assert event.peak == pytest.approx(expit(5))


def test_novelty_may_dip_between_impacts_and_a_somewhat_unfamiliar_day_hides_no_event():
    novelty = np.array([1.05] * 5 + [3, 3, 1, 1, 1, 3, 3] + [1.05] * 10 + [3, 3] + [1.05] * 10)
    heard = replace(readings(0 * novelty), novelty=novelty)
    events = find_events(EventRule.of_novelty(window_s=1.0), heard)
    assert [(event.start_s, event.end_s) for event in events] == [(1.25, 4.0), (5.5, 7.0)]


def test_a_sensor_fault_ends_an_event():
    assert [e.end_s for e in find_events(RULE, readings([5, 5, np.nan, 5, 5]))] == [1.25, 2.0]


@pytest.mark.parametrize("block", [1, 7, 137])
def test_blocks_give_the_events_of_the_whole(block):
    x = np.random.default_rng(0).normal(-1, 3, 600)
    tracker = EventTracker(RULE)
    events = [
        e for start in range(0, 600, block) for e in tracker.push(readings(x[start : start + block], start))
    ]
    assert events + tracker.finish() == find_events(RULE, readings(x))
    assert len(events) > 20


def test_the_threshold_keeps_its_promise_on_other_hours(crusher_model):
    def hours(n, seed):
        return readings(np.random.default_rng(seed).normal(-4, 2, n * 14_400))

    calibration = choose_threshold(
        crusher_model, RULE, [Replayed("x", hours(6, 0))], false_alarms_per_shift=40, shift_h=8
    )
    assert calibration.promised
    assert 10 < len(find_events(calibration.model.event_rule("iron"), hours(8, 1))) <= 40


def test_too_little_data_is_said_and_the_rule_is_stored(crusher_model, crusher_data, tmp_path):
    calibration = millwatch.calibrate(crusher_model, crusher_data.with_name("continuous.csv"), "Iron", 1)
    assert (calibration.promised, calibration.false_alarms) == (False, 0)
    assert "too little data to promise 1 a shift. That takes at least 24 h" in str(calibration)
    calibration.model.save(tmp_path / "m.mw")
    assert millwatch.load_model(tmp_path / "m.mw").event_rule("iron") == calibration.rule


@pytest.mark.parametrize(("labels", "target"), [(None, "iron"), (["coal"], "unfamiliar")])
def test_buried_iron_is_found_also_from_normal_running_alone(crusher_data, labels, target):
    truth = pd.read_csv(crusher_data.with_name("continuous.csv")).query(
        "label == 'iron' and group == 'long01'"
    )
    events = millwatch.train(crusher_data, labels=labels).events(
        crusher_data.parent / truth["file"].iloc[0], target
    )
    caught = [events["raised_s"].between(row.start_s, row.end_s + 1).sum() for row in truth.itertuples()]
    assert caught == [1] * len(truth) and len(events) == len(truth)


def test_a_label_that_validation_confused_needs_more_evidence(crusher_model):
    assert crusher_model.event_rule("wood").on > 0.5 > crusher_model.event_rule("iron").on


def test_a_dead_sensor_does_not_pass_for_no_iron(crusher_model, caplog):
    assert crusher_model.events(Recording(np.zeros((3, 30_000)), 10_240), "iron").empty
    assert "at fault for 100 % of the time" in caplog.text


def test_an_unknown_target_lists_the_choices(crusher_model):
    with pytest.raises(MillwatchError, match="coal, idle, iron, wood, unfamiliar"):
        crusher_model.event_rule("rock")


@pytest.mark.parametrize(
    ("label", "is_iron", "is_unfamiliar"),
    [
        ("Iron.", True, False),
        ("ＩＲＯＮ", True, False),
        ("tramp iron", True, True),
        ("rock", False, True),
        ("false alarm", False, False),
        ("normal", False, False),
    ],
)
def test_a_label_that_the_model_spells_otherwise_keeps_its_meaning(
    crusher_model, label, is_iron, is_unfamiliar
):
    assert [crusher_model.is_event(label, x) for x in ("iron", "unfamiliar")] == [is_iron, is_unfamiliar]


@pytest.fixture
def shift(crusher_data, tmp_path):
    """A folder `normal` with one long run in it, and the rows of that run's iron."""
    (tmp_path / "normal").mkdir()
    path = shutil.copy(crusher_data.parent / "continuous" / "long01.wav", tmp_path / "normal" / "shift.wav")
    return path, pd.read_csv(crusher_data.with_name("continuous.csv")).query(
        "label == 'iron' and group == 'long01'"
    )


def test_iron_in_the_calibration_is_passed_over_if_labelled_and_pointed_out_if_not(crusher_model, shift):
    path, iron = shift
    assert "Listen to" in str(millwatch.calibrate(crusher_model, millwatch.read(path), "iron"))
    path.with_suffix(".txt").write_text(
        "".join(f"{row.start_s}\t{row.end_s}\tiron\n" for row in iron.itertuples())
    )
    for given in (path, path.parent):
        assert len(millwatch.calibrate(crusher_model, given, "iron").model.events(path, "iron")) >= len(iron)


@pytest.mark.parametrize("given", [str, millwatch.read])
def test_training_data_cannot_calibrate(crusher_model, crusher_data, given):
    with pytest.raises(MillwatchError, match="new to the model"):
        millwatch.calibrate(crusher_model, given(crusher_data.with_name("run01_coal.wav")), "iron")


def test_a_segment_of_training_data_is_told_anywhere_in_a_file_without_opening_it_for_each_segment(
    shift, monkeypatch
):
    path, _ = shift
    segments = pd.DataFrame({"file": path, "label": "normal", "start_s": [3, 100.3], "end_s": [20, 125]})
    model, manifest = millwatch.train(segments[1:]), path.with_name("all.csv")
    opened, open_source = [], Source.open
    monkeypatch.setattr(Source, "open", lambda *given: opened.append(given) or open_source(*given))
    segments.to_csv(manifest, index=False)
    with pytest.raises(MillwatchError, match="new to the model"):
        millwatch.calibrate(model, manifest, "unfamiliar")
    assert len(opened) == 1
    with pytest.raises(MillwatchError, match="new to the model"):
        millwatch.calibrate(model, path, "unfamiliar")
    segments[:1].assign(file=path.rename(path.with_name("other.wav"))).to_csv(manifest, index=False)
    assert millwatch.calibrate(model, manifest, "unfamiliar").hours == pytest.approx(150 / 3600, rel=0.01)
    assert len(opened) == 4
