import json
import shutil
from dataclasses import replace

import made_up
import numpy as np
import pandas as pd
import pytest
from tones import RATE, campaign, tone, write

import millwatch
from millwatch import MillwatchError, simulate
from millwatch.cores import use_cores
from millwatch.evaluation import Scores
from millwatch.evaluation.events import EventScores
from millwatch.report import evaluation_report


def test_methods_are_compared_on_the_same_windows_beside_loudness(mill_data):
    evaluation = millwatch.evaluate(mill_data, ["auto", "ewt-mfe-pnn"], folds=3)
    assert list(evaluation.scores) == ["auto", "ewt-mfe-pnn", "loudness"]
    for scores in evaluation.scores.values():
        pd.testing.assert_frame_equal(
            *(s.predictions[["file", "start_s"]] for s in (scores, evaluation.baseline))
        )
    assert evaluation.accuracy > evaluation.baseline.classes.accuracy
    assert evaluation.levels.mean_absolute_error < evaluation.baseline.levels.mean_absolute_error
    plain = json.loads(json.dumps(evaluation.to_dict(), allow_nan=False))
    assert plain["methods"]["auto"]["accuracy"] == evaluation.accuracy
    assert "loudness alone" in str(evaluation)


def test_one_core_and_several_give_the_same_scores(mill_data):
    results = []
    for jobs in (1, 3):
        with use_cores(jobs):
            evaluation = millwatch.evaluate(mill_data, folds=3)
            bands = millwatch.explain(mill_data, labels="normal,overload")
        results.append([evaluation.to_dict(), evaluation.predictions.to_csv(), bands.to_csv()])
    assert results[0] == results[1]


def test_a_methods_answers_do_not_depend_on_those_beside_it(mill_data):
    options = {"folds": 2, "window_s": 0.5, "settings": {"n_iterations": 5, "scales": 4}}
    together = millwatch.evaluate(mill_data, ["loudness", "auto", "ewt-mfe-pnn"], **options)
    alone = millwatch.evaluate(mill_data, "ewt-mfe-pnn", **options)
    assert together.method == "loudness"
    for name, scores in alone.scores.items():
        pd.testing.assert_frame_equal(together.scores[name].predictions, scores.predictions)


def test_labels_that_only_name_recordings_score_at_chance(tmp_path):
    """Each recording has its own pitch, so any leak between the sides of a split would score near 100 %."""
    for index, pitch in enumerate(np.random.default_rng(0).permutation(np.arange(60, 860, 50))):
        write(tmp_path / "ab"[index % 2] / f"{index}.wav", tone(pitch, seed=index))
    assert millwatch.evaluate(tmp_path).accuracy < 0.8


def test_a_copied_recording_is_no_second_recording(tmp_path):
    data = campaign(tmp_path, seconds=6)
    assert millwatch.evaluate(data).caveat is None
    shutil.copy(tmp_path / "0_0.wav", tmp_path / "0_1.wav")
    assert "optimistic: low came from one" in millwatch.evaluate(data).caveat


def test_a_model_is_scored_on_new_runs_and_warned_about_old_ones(mill_model, mill_data, tmp_path):
    new = simulate.write_mill(tmp_path, seed=5, runs=2, duration_s=3)
    new.write_text(new.read_text().replace(",normal,", ",Normal,"))
    evaluation = millwatch.evaluate(new, model=mill_model)
    assert evaluation.caveat is None
    assert (
        evaluation.accuracy
        == (mill_model.predict(new)["label"] == evaluation.predictions["true_label"]).mean()
        > 0.8
    )
    assert "trained on 9 of these" in millwatch.evaluate(mill_data, model=mill_model).caveat


@pytest.mark.parametrize("is_trained", [False, True])
def test_labels_from_bounds_are_credited_to_the_method_that_reads_the_level(
    mill_data, mill_model, caplog, is_trained
):
    if is_trained:
        model = replace(mill_model, estimator=replace(mill_model.estimator, method="ewt-mfe-pnn"))
        evaluation = millwatch.evaluate(mill_data, model=model, bounds=(20, 40))
    else:
        evaluation = millwatch.evaluate(mill_data, ["ewt-mfe-pnn", "auto"], bounds=(20, 40), folds=2)
    assert list(evaluation.to_dict()["methods"]) == ["auto", "loudness"]
    assert evaluation.to_dict()["level_method"] == "auto"
    assert not evaluation.predictions.duplicated(["file", "start_s"]).any()
    assert "ewt-mfe-pnn" not in str(evaluation) + evaluation_report(evaluation, None).html()
    assert "auto is scored, not ewt-mfe-pnn" in caplog.text


def test_load_states_are_scored_against_the_true_level(mill_data):
    rows = millwatch.evaluate(mill_data, bounds=[35], states="lean,full", folds=3).predictions
    assert (rows["true_label"] == "full").equals(rows["true_level"] >= 35)


def test_one_class_cannot_be_scored(tmp_path):
    with pytest.raises(MillwatchError, match="only one class"):
        millwatch.evaluate(campaign(tmp_path, ["only"]))


def test_events_are_caught_missed_or_false(crusher_model):
    start_s = np.arange(0, 3600, 0.25)
    iron = np.zeros(len(start_s), bool)
    for alarm_s in (100, 303, 500, 698):
        iron |= (alarm_s <= start_s) & (start_s < alarm_s + 4)
    p = np.where(iron[:, None], [0.01, 0, 0.99, 0], [0.9, 0, 0.1, 0])
    readings = made_up.readings(crusher_model.labels, start_s, 0 * start_s, p, p.argmax(axis=1), p[:, :0])
    readings.impacts[:] = 2 * iron[:, None]
    scores = EventScores.of(
        crusher_model, "iron", "x", readings, [(100, 102), (102, 104), (300, 305), (700, 701), (900, 901)]
    )
    np.testing.assert_array_equal(scores.truth["delay_s"], [1, 4, np.nan, np.nan])
    figures = scores.to_dict()
    assert (figures["caught"], figures["caught_promptly"], figures["false_alarms"]) == (0.5, 0.25, 2)
    assert figures["false_alarms_per_hour_upper"] == pytest.approx(6.296 / (1 - 11 / 3600), rel=1e-3)


def test_an_alarm_that_covers_a_late_label_is_neither_a_miss_nor_false(crusher_model):
    start_s = np.arange(0, 12, 0.25)
    iron = (start_s >= 5.5) & (start_s < 7.5)
    p = np.where(iron[:, None], [0.01, 0, 0.99, 0], [0.9, 0, 0.1, 0])
    readings = made_up.readings(crusher_model.labels, start_s, 0 * start_s, p, p.argmax(axis=1), p[:, :0])
    readings.impacts[:] = 2 * iron[:, None]
    late, later = (EventScores.of(crusher_model, "iron", "x", readings, [(s, 9)]) for s in (7, 8))
    assert late.alarms["raised_s"].tolist() == [6.5] and late.truth["delay_s"].tolist() == [0]
    assert (late.counts, later.counts) == ((1, 1, 0), (0, 1, 1))


def test_files_in_which_no_event_could_be_heard_share_one_warning(crusher_model, caplog):
    runs = [simulate.Crusher(seed).run(4, coal=True) for seed in range(3)]
    files = [millwatch.Recording(run.samples * (np.arange(4 * 10_240) < 20_480), run.rate_hz) for run in runs]
    millwatch.evaluate(pd.DataFrame({"file": files, "label": "coal"}), model=crusher_model, event="iron")
    assert caplog.text.count("a sensor was at fault for") == 1


def test_events_shorter_than_a_window_are_scored(crusher_model, crusher_data):
    runs = pd.read_csv(crusher_data.with_name("continuous.csv")).query("group == 'long01'")
    runs = runs.assign(file=str(crusher_data.parent / runs["file"].iloc[0]))
    runs["end_s"] = runs["end_s"].where(runs["label"] == "coal", runs["start_s"] + 0.5)
    figures = millwatch.evaluate(runs, model=crusher_model, event="iron").events.to_dict()
    assert (figures["n_events"], figures["caught"]) == ((runs["label"] == "iron").sum(), 1)


def test_events_are_cross_validated_on_whole_files(crusher_data):
    runs = pd.read_csv(crusher_data.with_name("continuous.csv"))
    runs["file"] = [crusher_data.parent / file for file in runs["file"]]
    caught, n_events, n_false = millwatch.evaluate(runs, event="iron").events.counts
    assert (n_events, n_false) == (5, 0) and caught >= 4  # The fifth piece is dull, and stays for only 1.6 s.
    with pytest.raises(MillwatchError, match="All the iron comes from one day or group, long01"):
        millwatch.evaluate(runs.query("group == 'long01'"), event="iron")


def test_a_model_of_normal_running_is_scored_by_its_events_alone(crusher_data):
    model = millwatch.train(crusher_data, labels="coal")
    evaluation = millwatch.evaluate(crusher_data.with_name("continuous.csv"), model=model, event="unfamiliar")
    assert evaluation.classes is evaluation.baseline.events is None
    caught, n_events, n_false = evaluation.events.counts
    assert (n_events, n_false) == (5, 0) and caught >= 4
    assert "events of unfamiliar" in str(evaluation)


def test_the_explanation_points_at_the_sensor_and_band_that_differ(tmp_path):
    for index in range(8):
        x = np.random.default_rng(index).normal(0, 0.05, (2, 4 * RATE))
        x[1] += (index % 2) * tone(350, seed=100 + index)[0] / 4
        write(tmp_path / ("quiet", "ringing")[index % 2] / f"{index}.wav", x)
    table = millwatch.explain(tmp_path)
    best = table.iloc[0]
    assert (best["channel"], best["low_hz"], best["high_hz"], best["balanced_accuracy"]) == (
        "channel 2",
        250,
        500,
        1,
    )
    assert best["db_ringing"] > 1
    assert table.query("channel == 'channel 1'")["balanced_accuracy"].mean() < 0.65


def test_labels_that_the_model_lacks_are_named(tmp_path, caplog):
    model = millwatch.train(campaign(tmp_path / "a", ["low", "high"]))
    with pytest.raises(MillwatchError, match="knows high, low, and not 低, 高"):
        millwatch.evaluate(campaign(tmp_path / "b", ["低", "高"]), model=model)
    assert millwatch.evaluate(campaign(tmp_path / "c", ["low", "tall"]), model=model).accuracy == 0.5
    assert "and not tall" in caplog.text


def test_false_alarms_are_scored_on_normal_running_alone(crusher_data, crusher_model):
    crossed = millwatch.evaluate(crusher_data, labels="coal", event="unfamiliar").events.to_dict()
    assert (crossed["n_events"], crossed["normal_hours"]) == (0, pytest.approx(3 * 55.25 / 3600))
    unlabelled = millwatch.evaluate(crusher_data.with_name("continuous"), model=crusher_model, event="iron")
    assert unlabelled.events.to_dict()["false_alarms"] > 0
    assert "0 events of iron" in str(unlabelled)


def test_the_changes_show_what_a_method_cannot_bear(tmp_path):
    """The classes differ only in loudness, which a new gain confuses."""
    rows = [
        (
            write(tmp_path / f"{label}{run}.wav", size * tone(100, 8, channels=2, seed=10 * run + index)),
            label,
            run,
        )
        for index, (label, size) in enumerate({"quiet": 1, "loud": 1.3}.items())
        for run in range(3)
    ]
    data = pd.DataFrame(rows, columns=["file", "label", "group"])
    evaluation = millwatch.evaluate(data, "loudness")
    table = evaluation.changes.table
    assert table.loc["none", "balanced_accuracy"] == evaluation.balanced_accuracy == 1
    assert table.loc["gains up to 6 dB off", "balanced_accuracy"] < 0.85
    assert table.loc["one sensor dead", "trusted"] == 0
    assert "gains up to 6 dB off" in str(evaluation)
    assert evaluation.to_dict()["changes"]["table"]["one sensor dead"]["balanced_accuracy"] is None
    assert millwatch.evaluate(data, "loudness", changes=False).changes is None


def test_the_explanation_tells_many_classes_apart():
    def run(index, seed):
        x = np.random.default_rng([index, seed]).normal(0, 0.05, (2, 2 * RATE))
        x[0] += np.sin(2 * np.pi * (260 + 8 * index) * np.arange(2 * RATE) / RATE)
        return millwatch.Recording(x, RATE)

    table = millwatch.explain({f"c{index}": [run(index, seed) for seed in range(3)] for index in range(30)})
    assert table.iloc[0, :4].tolist() == ["channel 1", 250, 500, 1]


def test_many_classes_print_as_the_hardest_twenty():
    labels = [f"c{index}" for index in range(30)]
    rows = pd.DataFrame({"true_label": labels, "label": [*labels[:-1], "c0"], "status": "ok"})
    scores = Scores.of(rows.assign(file=labels, group=labels))
    text = str(millwatch.Evaluation({"loudness": scores}, "5 folds", None))
    assert "20 hardest of the 30" in text and "c29" in text and "c28" not in text


def test_numbered_groups_are_listed_by_their_numbers():
    rows = pd.DataFrame(
        {"group": ["10", "2", "day 10", "day 9"], "status": "ok", "label": "a", "true_label": "a"}
    )
    table = millwatch.Evaluation({"auto": Scores(rows, None, None)}, "", None).to_frame("group")
    assert table.loc["auto"].index.tolist() == ["2", "10", "day 9", "day 10"]
