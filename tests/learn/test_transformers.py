import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from millwatch import MillwatchError, dsp, learn
from millwatch.learn.entropy_features import finite_curves

LABELS, GROUPS = np.tile(["low", "high"], 9), np.arange(18) // 6
WINDOWS = np.random.default_rng(0).normal(size=(18, 2, 600))
WINDOWS[:, 0] += 2 * np.sin(2 * np.pi * np.where(LABELS == "low", 30, 170)[:, None] * np.arange(600) / 1000)


def features():
    return learn.EWTDenoiser(1000), learn.MultiscaleEntropy(2), learn.WithinClassWhitener()


@parametrize_with_checks([learn.EWTDenoiser(1000), learn.MultiscaleEntropy(2), learn.WithinClassWhitener()])
def test_scikit_learns_checks(estimator, check, monkeypatch):
    """Their tables have a few columns, too few for a signal. So each row is repeated on its way to the entropy."""
    monkeypatch.setattr("millwatch.dsp.signals._TRANSPOSED", 0)
    monkeypatch.setattr(
        "millwatch.learn.transformers.finite_curves", lambda x, *rest: finite_curves(np.tile(x, 8), *rest)
    )
    check(estimator)


def test_the_bands_come_from_training_and_hold_each_classes_tone():
    denoiser = learn.EWTDenoiser(1000, selection="fixed").fit(WINDOWS[:12], LABELS[:12])
    tones, noise = denoiser.bands_hz_
    assert all(low < hz < high for (low, high), hz in zip(tones, [30, 170], strict=True))
    assert noise.tolist() == [[0, 500]]
    expected = dsp.ewt(WINDOWS[12:, 0], rate_hz=1000, bands=tones).modes.sum(axis=1)
    np.testing.assert_allclose(denoiser.transform(WINDOWS[12:])[:, 0], expected, atol=1e-12)


@pytest.mark.parametrize("y", [None, np.linspace(0, 1, 18)])
def test_without_classes_modes_are_selected_in_each_window(y):
    assert learn.EWTDenoiser(1000).fit(WINDOWS, y).selection_ == "window"


def test_features_keep_their_names_through_a_pipeline():
    pipeline = make_pipeline(*features()).set_output(transform="pandas")
    names = ["channel1_scale1", "channel1_scale2", "channel2_scale1", "channel2_scale2"]
    assert list(pipeline.fit_transform(WINDOWS, LABELS)) == list(pipeline.get_feature_names_out()) == names
    one = pipeline.fit_transform(pd.DataFrame(WINDOWS[:, 0]).add_prefix("t"), LABELS)
    assert list(one) == list(pipeline.get_feature_names_out()) == ["scale1", "scale2"]
    table = learn.MultiscaleEntropy(2).set_output(transform="pandas").fit_transform(WINDOWS)
    np.testing.assert_array_equal(table["channel2_scale1"], dsp.fuzzy_entropy(WINDOWS[:, 1]))


def test_whitened_classes_have_about_unit_covariance():
    rng, labels = np.random.default_rng(0), np.arange(4000) % 2
    rows = rng.normal(size=(4000, 2)) @ [[3, 1], [0, 2]] + 50 * labels[:, None]
    whitened = learn.WithinClassWhitener().fit_transform(rows, labels)
    np.testing.assert_allclose(np.cov(whitened[labels == 0].T), np.eye(2), atol=0.1)


def test_an_svc_swaps_in_while_groups_are_routed():
    pipeline = make_pipeline(*features(), learn.AEPSOPNNClassifier(n_iterations=5, random_state=0))
    grid = {"aepsopnnclassifier": [pipeline[-1], SVC()]}
    with sklearn.config_context(enable_metadata_routing=True):
        search = GridSearchCV(pipeline, grid, cv=GroupKFold(3), error_score="raise")
        assert search.fit(WINDOWS, LABELS, groups=GROUPS).cv_results_["mean_test_score"].min() > 0.9


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: learn.EWTDenoiser(0).fit(WINDOWS), "rate_hz"),
        (lambda: learn.EWTDenoiser(1000, bands="Fixed").fit(WINDOWS), "'classic' or 'none'"),
        (lambda: learn.EWTDenoiser(1000, bands="none", selection="fixed").fit(WINDOWS), "needs bands"),
        (lambda: learn.EWTDenoiser(1000).fit(WINDOWS, LABELS, groups=[1]), "each of 18"),
        (lambda: learn.EWTDenoiser(1000).fit(WINDOWS.swapaxes(1, 2)), "last axis"),
        (lambda: learn.MultiscaleEntropy().fit(WINDOWS[None]), "n_channels, n_times"),
        (lambda: learn.MultiscaleEntropy().fit(np.ma.masked_less(WINDOWS, 0)), "masked"),
        (lambda: learn.MultiscaleEntropy().fit(WINDOWS).transform(WINDOWS[..., :300]), "in training"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(MillwatchError, match=message):
        call()
