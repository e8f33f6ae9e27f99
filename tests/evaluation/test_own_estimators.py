"""A researcher's estimators and windows in `evaluate`, against scikit-learn's own cross-validation."""

import pydoc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import soundfile
from pydantic import Field
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    LeaveOneGroupOut,
    PredefinedSplit,
    cross_val_predict,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import millwatch
from millwatch import MillwatchError, Recording
from millwatch.evaluation.contestants import Contestants
from millwatch.features.windows import WindowFormat, Windows
from millwatch.methods.method import Method, Settings, TrainingSet
from millwatch.methods.scikit_learn import OwnClassifier, OwnEstimator
from millwatch.model.estimator import resolve_settings

HOSTILE = "<img src=x>$a$"


def spoiling_loudness(samples):
    """It also wipes what it is given, which must reach no other method."""
    loudness = np.log(samples.std(axis=-1))
    samples[:] = 0
    return loudness


def on_loudness(estimator):
    return make_pipeline(FunctionTransformer(spoiling_loudness), estimator)


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    rows = [
        (Recording((1 + level / 400) * rng.standard_normal(1536), 512), label, level + day, f"day {day}")
        for day in range(3)
        for label, level in (("low", 10), (HOSTILE, 40))
    ]
    return pd.DataFrame(rows, columns=["file", "label", "level", "group"])


@pytest.fixture(scope="module")
def windows(data):
    return millwatch.load_windows(data, 0.5)


@pytest.fixture(scope="module")
def evaluation(windows):
    methods = {"ridge": on_loudness(Ridge(0.01)), "ours": "auto", "mine": on_loudness(LogisticRegression())}
    return millwatch.evaluate(windows, methods, changes=False)


def held_out(estimator, windows, truth, method="predict"):
    return cross_val_predict(
        on_loudness(estimator),
        windows.samples,
        truth,
        groups=windows.groups,
        cv=LeaveOneGroupOut(),
        method=method,
    )


def test_a_classifier_and_a_regressor_get_the_answers_of_scikit_learn(evaluation, windows):
    assert list(evaluation.scores) == ["ridge", "ours", "mine", "loudness"]
    mine, ridge = evaluation.scores["mine"], evaluation.scores["ridge"]
    assert (
        mine.predictions["label"].tolist() == held_out(LogisticRegression(), windows, windows.labels).tolist()
    )
    expected = held_out(LogisticRegression(), windows, windows.labels, "predict_proba")
    np.testing.assert_allclose(mine.predictions[[f"p_{HOSTILE}", "p_low"]], expected, atol=1e-4)
    np.testing.assert_allclose(
        ridge.predictions["level"], held_out(Ridge(0.01), windows, windows.levels), atol=1e-2
    )
    assert ridge.classes is None and evaluation.level_method == "ridge" and 0.7 < ridge.levels.coverage <= 1
    assert mine.levels == evaluation.scores["ours"].levels != ridge.levels


def test_the_tables_hold_the_intervals_the_classes_and_the_comparisons(evaluation):
    table, mine = evaluation.to_frame(), evaluation.scores["mine"]
    assert list(table)[2:5] == ["accuracy", "accuracy_low", "accuracy_high"]
    for name, part in ("balanced_accuracy", mine.classes), ("mean_absolute_error", mine.levels):
        assert tuple(table.loc["mine", [f"{name}_low", f"{name}_high"]]) == getattr(part, f"{name}_interval")
    assert table.loc["ridge"].filter(like="accuracy").isna().all()
    rows = mine.predictions.query("true_label == 'low'")
    assert evaluation.to_frame("class").loc[("mine", "low"), "sensitivity"] == (rows["label"] == "low").mean()
    assert evaluation.to_frame("label").loc["mine"].index.tolist() == [HOSTILE, "low"]
    lead = table.loc["loudness", "mean_absolute_error"] - table.loc["ridge", "mean_absolute_error"]
    assert evaluation.compare().loc[("ridge", "loudness", "level"), "lead"] == pytest.approx(lead)


def test_windows_train_the_model_of_their_recordings_with_their_choice_of_channels(tmp_path):
    rng, gains = np.random.default_rng(0), {"left": [[3], [1]], "right": [[1], [3]]}
    for label, gain in gains.items():
        soundfile.write(tmp_path / f"{label}.wav", (gain * rng.standard_normal((2, 2048))).T / 20, 512)
    runs, left = [f"{label}={tmp_path / label}.wav" for label in gains], tmp_path / "left.wav"
    windows = millwatch.load_windows(runs, 0.5, channels=[2, 1])
    rows = millwatch.train(windows, "loudness").predict(left)
    direct = millwatch.train(runs, "loudness", 0.5, channels=[2, 1]).predict(left)
    np.testing.assert_allclose(rows["p_left"], direct["p_left"], atol=1e-3)
    relabelled = millwatch.train(replace(windows, labels=windows.labels[::-1]), "loudness")
    assert set(relabelled.predict(left)["label"]) == {"right"}
    with pytest.raises(MillwatchError, match="tacho needs the recordings"):
        millwatch.train(windows, tacho=1)


def test_an_extractor_with_the_wrong_rate_is_refused_unless_a_step_has_resampled(windows):
    extractor = millwatch.FeatureExtractor(256, only="indicators")
    wrong = make_pipeline(extractor, RidgeClassifier())
    for estimator in wrong, GridSearchCV(wrong, {}, cv=2):
        with pytest.raises(MillwatchError, match="rate 256 Hz, but the windows have 512 Hz"):
            answers(estimator, windows)
    halved = make_pipeline(FunctionTransformer(lambda x: x[..., ::2]), extractor, RidgeClassifier())
    assert len(answers(halved, windows)[1]) == len(windows.labels)
    extractor.fit(windows.samples)


def test_an_extractor_for_windows_has_the_names_of_the_table(windows):
    named = replace(windows, channel_names=("shell",), units=("g",))
    extractor = clone(millwatch.FeatureExtractor.for_windows(named, only="indicators")).fit(named.samples)
    table = millwatch.features(named, only="indicators").select_dtypes("float32")
    assert extractor.get_feature_names_out().tolist() == list(table) and "shell rms (g)" in table
    with pytest.raises(MillwatchError, match="one text for each channel"):
        millwatch.FeatureExtractor(512, channel_names=["a", "b"]).fit(named.samples)


def test_windows_give_the_rows_of_their_recordings(evaluation, data):
    direct = millwatch.evaluate(data, "loudness", 0.5, changes=False)
    columns = ["file", "start_s", "label", "true_label", "group", "p_low", "level"]
    pd.testing.assert_frame_equal(
        evaluation.baseline.predictions[columns], direct.predictions[columns], atol=1e-3
    )


def test_every_contestant_is_in_the_report_and_the_notebook_with_text_as_text(evaluation, windows):
    page = millwatch.report.evaluation_report(evaluation, windows)
    tables = [block["rows"] for part in page.sections for block in part.blocks if block["kind"] == "table"]
    assert {"ridge", "ours", "mine"} <= {row[0] for rows in tables for row in rows}
    assert [row[-2:] for rows in tables for row in rows if row[0] == "low"] == [("18", "3")] * 2
    html = evaluation._repr_html_()
    assert all(f">{name}</th>" in html for name in ("ridge", "ours", "mine"))
    assert "<img" not in html and "&lt;img src=x&gt;" in html and "mathjax_ignore" in html


def test_a_trained_model_is_scored_on_windows_of_its_own_length(mill_model, mill_data):
    windows = millwatch.load_windows(mill_data)
    names = ("samples", "labels", "levels", "groups", "files", "start_s")
    some = replace(windows, **{name: getattr(windows, name)[1::2] for name in names})
    evaluation = millwatch.evaluate(some, model=mill_model, changes=False)
    assert millwatch.report.evaluation_report(evaluation, some).simulated
    rows = evaluation.predictions
    assert rows["start_s"].tolist() == some.start_s.tolist()
    np.testing.assert_allclose(rows["level"], mill_model.predict(mill_data)["level"][1::2], atol=1e-2)
    with pytest.raises(MillwatchError, match="and the model's 1 s"):
        millwatch.evaluate(replace(some, samples=some.samples[..., ::2]), model=mill_model)


def test_changed_windows_are_scored_as_they_stand(windows):
    """Labels in another order, and a stop that has no level for the regressor to learn."""
    is_stop = windows.start_s == 2.5
    labels = np.where(is_stop, "stopped", np.random.default_rng(0).permutation(windows.labels))
    samples = np.where(is_stop[:, None, None], windows.samples / 20, windows.samples)
    changed = replace(windows, labels=labels, samples=samples)
    evaluation = millwatch.evaluate(changed, on_loudness(Ridge(0.01)), changes=False)
    assert evaluation.baseline.predictions["true_label"].tolist() == labels.tolist()
    assert evaluation.predictions["level"].isna().tolist() == is_stop.tolist()
    assert evaluation.method == "Ridge" and evaluation.classes is None


def answers(estimator, windows, seed=0):
    (targets, classes), groups = pd.factorize(windows.labels, sort=True), pd.factorize(windows.groups)[0]
    held = Windows.of(windows.samples, WindowFormat(512, 1, 256))
    training = TrainingSet(held, tuple(classes), targets, groups)
    return OwnClassifier.fit(training, OwnEstimator.of("mine", estimator), seed).answer(held)


def test_estimators_without_probabilities_with_a_search_or_with_chance(windows):
    search = GridSearchCV(on_loudness(RidgeClassifier()), {"ridgeclassifier__alpha": [1]}, cv=GroupKFold(3))
    probabilities, choice = answers(search, windows)
    np.testing.assert_array_equal(probabilities, np.eye(2)[choice])
    assert not hasattr(search, "best_estimator_")
    last_step = on_loudness(GridSearchCV(RidgeClassifier(), {"alpha": [1]}, cv=GroupKFold(3)))
    np.testing.assert_array_equal(answers(last_step, windows)[1], choice)
    forest = on_loudness(ExtraTreesClassifier(2, max_depth=2))
    first, again, other = (answers(forest, windows, seed)[0].tolist() for seed in (0, 0, 1))
    assert first == again != other


def test_with_bounds_only_what_reads_a_level_is_scored(caplog):
    contestants = Contestants.of([on_loudness(Ridge()), on_loudness(RidgeClassifier()), Ridge()], None)
    assert list(contestants.behind_states().methods) == ["Ridge", "auto", "Ridge 3"]
    assert contestants.behind_states().methods["auto"] == resolve_settings(["auto"], None)["auto"]
    assert "not RidgeClassifier" in caplog.text


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"method": {"auto": Ridge()}}, "name of another method"),
        ({"method": {"quiet": "loudness"}}, "in every evaluation"),
        ({"method": {"mine": Ridge}}, r"as Ridge\(\)"),
        ({"method": {"mine": np.std}}, "fit and predict"),
        ({"method": {}}, "no method to score"),
        ({"window_s": 2}, "last 0.5 s"),
        ({"event": "low"}, "event needs the recordings"),
    ],
)
def test_mistakes_are_named(windows, keywords, message):
    with pytest.raises(MillwatchError, match=message):
        millwatch.evaluate(windows, **keywords)


def test_what_cannot_work_is_named(windows, data):
    with pytest.raises(MillwatchError, match=r"mine failed .* \(36, 1, 256\)"):
        answers(LogisticRegression(), windows)
    with pytest.raises(MillwatchError, match="none of the labels"):
        answers(on_loudness(KMeans(2)), windows)
    with pytest.raises(MillwatchError, match="have 3 labels"):
        millwatch.evaluate(replace(windows, labels=windows.labels[:3]))
    with pytest.raises(MillwatchError, match="model file cannot hold"):
        millwatch.train(data, Ridge())


class Loudest(Method):
    """The second class for a loud window. `scale` spoils the probabilities."""

    class settings_type(Settings):
        scale: list[float] = Field([1.0, 1.0])

    def __init__(self, scale):
        self.scale = scale

    @classmethod
    def fit(cls, data, settings, seed):
        return cls(settings.scale)

    def probabilities(self, windows):
        is_loud = np.concatenate([x.std(axis=(1, 2)) > 1.06 for x in windows.batches()])
        return np.column_stack([is_loud, ~is_loud])[:, : len(self.scale)] * self.scale

    store = restore = classmethod(print)


def test_classes_settings_and_the_features_are_scored_side_by_side(windows):
    table = make_pipeline(millwatch.FeatureExtractor(512, only="indicators"), RidgeClassifier())
    paper = "ewt-mfe-pnn", {"scales": 2, "bands": "none", "sigma": 1}
    found = millwatch.evaluate(
        windows, {"table": table, "class": Loudest, "paper": paper}, changes=False, seed=3
    )
    features = millwatch.features(windows, only="indicators").select_dtypes("float32")
    rows = found.predictions
    expected = cross_val_predict(
        RidgeClassifier(), features, windows.labels, cv=PredefinedSplit(rows["fold"])
    )
    assert rows["label"].tolist() == expected.tolist()
    by_method, by_group = found.to_frame(), found.to_frame("group")
    assert by_method["accuracy"].to_dict() == {name: s.classes.accuracy for name, s in found.scores.items()}
    assert by_group.loc["class", "accuracy"].mean() == pytest.approx(by_method.loc["class", "accuracy"])
    page = millwatch.report.evaluation_report(found, None)
    said = " ".join(next(s for s in page.sections if s.heading == "What was run").blocks[0]["points"])
    assert "paper: the method ewt-mfe-pnn, with bands=none, scales=2, sigma=1.0." in said
    assert "RidgeClassifier" in said and "seed was 3" in said


@pytest.mark.parametrize(
    ("scale", "fault"), [([1], "have the shape"), ([1, -1], "negative"), ([1, 4], "do not add up")]
)
def test_a_method_with_faulty_probabilities_is_refused(windows, scale, fault):
    with pytest.raises(MillwatchError, match=f"of the method mine .*{fault}"):
        millwatch.evaluate(windows, {"mine": (Loudest, {"scale": scale})}, changes=False)


def test_wrong_ways_to_a_table_name_the_right_one(data, windows):
    table = millwatch.features(data, 0.5, only=["indicators", "spectrum"])
    pd.testing.assert_frame_equal(
        millwatch.features(windows, only=["indicators", "spectrum"]), table, atol=1e-4
    )
    for given in table, windows:
        with pytest.raises(MillwatchError, match="FeatureExtractor"):
            millwatch.evaluate(given, RidgeClassifier(), changes=False)
    with pytest.raises(MillwatchError, match="whole number, not GroupKFold"):
        millwatch.evaluate(windows, folds=GroupKFold(2))
    assert "window_s: float" in pydoc.render_doc(millwatch.features)
