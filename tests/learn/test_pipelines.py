"""The building blocks as a researcher chains them in scikit-learn."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from millwatch import dsp, learn

LABELS, GROUPS = np.tile(["low", "high"], 18), np.arange(36) // 6
WINDOWS = 2 * np.sin(np.where(LABELS == "low", 0.2, 1.1)[:, None] * np.arange(600))
WINDOWS += np.random.default_rng(0).normal(size=WINDOWS.shape)


def chain(classifier):
    return make_pipeline(
        FunctionTransformer(dsp.ewt_denoise, kw_args={"rate_hz": 1000}),
        FunctionTransformer(dsp.multiscale_entropy, kw_args={"scales": 4}),
        StandardScaler(),
        classifier,
    )


def test_a_search_on_two_processes_equals_one_on_one():
    grid = {
        "functiontransformer-2__kw_args": [{"scales": s} for s in np.array([2, 4])],
        "pnnclassifier__sigma": [0.1, 1],
    }
    one, two = (
        GridSearchCV(
            chain(learn.PNNClassifier()),
            grid,
            cv=GroupKFold(3),
            scoring="neg_log_loss",
            n_jobs=jobs,
            error_score="raise",
        ).fit(WINDOWS, LABELS, groups=GROUPS)
        for jobs in (1, 2)
    )
    np.testing.assert_array_equal(one.cv_results_["mean_test_score"], two.cv_results_["mean_test_score"])
    assert two.score(WINDOWS, LABELS) > -0.01


@pytest.mark.parametrize("seed", [int, np.random.RandomState, np.random.default_rng])
def test_a_clone_and_a_pickle_give_the_same_answers(seed):
    windows, labels = pd.DataFrame(WINDOWS), pd.Series(LABELS)
    model = chain(learn.AEPSOPNNClassifier(n_iterations=5, random_state=seed(0)))
    twin = clone(model).fit(windows, labels)
    expected = model.fit(windows, labels).predict_proba(windows)
    for other in twin, pickle.loads(pickle.dumps(model)):
        np.testing.assert_array_equal(other.predict_proba(windows), expected)


def test_routed_groups_reach_the_swarm():
    """Each group repeats its windows, so that without the groups σ would shrink to nothing."""
    rows, labels, groups = (a.repeat(3, axis=0) for a in (WINDOWS[:, :2], LABELS, GROUPS))
    with sklearn.config_context(enable_metadata_routing=True):
        model = make_pipeline(StandardScaler(), learn.AEPSOPNNClassifier(n_iterations=20, random_state=0))
        folds = cross_validate(
            model, rows, labels, cv=GroupKFold(3), params={"groups": groups}, return_estimator=True
        )
    assert min(fitted[-1].sigma_ for fitted in folds["estimator"]) > 0.2
    assert model.fit(rows, labels)[-1].sigma_ < 0.1


@pytest.mark.parametrize("x", [[0, 0, 1, 0, 0, 2], [0, 1, 2, 3, 4, 5]])
def test_an_infinite_or_undefined_entropy_never_reaches_the_pnn(x):
    entropy = dsp.multiscale_entropy([x, [0, 1] * 3], 1, "sample", tolerance=0.1)
    with pytest.raises(ValueError, match=r"infinity|NaN"):
        learn.PNNClassifier().fit(entropy, [0, 1])
