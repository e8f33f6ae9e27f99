import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics

from millwatch.evaluation.metrics import ClassScores, LevelScores, share_interval


def test_scores_equal_scikit_learns():
    rng = np.random.default_rng(0)
    truth = rng.choice(list("abc"), 500, p=[0.6, 0.3, 0.1])
    answers = np.where(rng.random(500) < 0.7, truth, rng.choice(list("abc"), 500))
    scores = ClassScores.of(truth, answers, np.arange(500) % 7)
    assert scores.accuracy == metrics.accuracy_score(truth, answers)
    assert scores.balanced_accuracy == pytest.approx(metrics.balanced_accuracy_score(truth, answers))
    np.testing.assert_array_equal(scores.confusion, metrics.confusion_matrix(truth, answers))
    peer = metrics.precision_recall_fscore_support(truth, answers)
    np.testing.assert_allclose(scores.by_class[["precision", "sensitivity", "f1", "n_windows"]].T, peer)
    np.testing.assert_allclose(
        scores.by_class["specificity"], [metrics.recall_score(truth != c, answers != c) for c in "abc"]
    )


def test_groups_that_are_all_right_or_all_wrong_give_jeffreys_interval_however_long_they_are():
    tries = np.full((20, 1), 1000)
    hits = tries * (np.arange(20)[:, None] < 17)
    np.testing.assert_allclose(
        share_interval(hits, tries), stats.beta(17.5, 3.5).ppf([0.025, 0.975]), atol=0.015
    )


def test_intervals_cover_the_truth_when_errors_cluster_by_group():
    rng, shares, means = np.random.default_rng(0), [], []
    for _ in range(150):
        tries = np.full((8, 1), 50)
        low, high = share_interval(rng.binomial(tries, rng.beta(1.7, 0.3, tries.shape)), tries)
        shares.append(low <= 0.85 <= high)
        errors = np.repeat(rng.uniform(1, 5, 8), 5) + rng.uniform(-1, 1, 40)
        rows = pd.DataFrame(
            {"level": errors, "true_level": 0, "level_low": 0, "level_high": 1, "group": np.arange(40) // 5}
        )
        low, high = LevelScores.of(rows).mean_absolute_error_interval
        means.append(low <= 3 <= high)
    assert np.mean(shares) >= 0.93
    assert 0.9 <= np.mean(means) < 1
