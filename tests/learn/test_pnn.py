import numpy as np
import pandas as pd
import pytest
from naive import pnn as naive
from sklearn.utils.estimator_checks import parametrize_with_checks

from millwatch import MillwatchError, learn


@parametrize_with_checks(
    [
        learn.PNNClassifier(),
        learn.AEPSOPNNClassifier(n_iterations=10),
        learn.AEPSOPNNClassifier(n_iterations=5, sigma_per="class"),
        learn.AEPSOPNNClassifier(n_iterations=3, sigma_per="feature"),
    ]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("sigma_per", "sigma", "widths"),
    [
        ("network", 0.7, np.full((3, 2), 0.7)),
        ("class", [0.5, 1, 2], np.array([[0.5, 0.5], [1, 1], [2, 2]])),
        ("feature", [0.5, 2], np.array([[0.5, 2]] * 3)),
    ],
)
@pytest.mark.parametrize(
    ("priors", "shares"),
    [(None, [0.2, 0.3, 0.5]), ("data", [2, 3, 5]), ("equal", [1, 1, 1]), ([5, 0, 1], [5, 0, 1])],
)
def test_probabilities_equal_the_printed_equations(sigma_per, sigma, widths, priors, shares):
    rng = np.random.default_rng(0)
    targets = rng.permutation(np.repeat([0, 1, 2], [4, 6, 10]))
    patterns, rows = rng.normal(size=(20, 2)), rng.normal(size=(7, 2))
    pnn = learn.PNNClassifier(sigma, sigma_per=sigma_per, priors=priors).fit(patterns, targets)
    expected = [naive.posterior(row, patterns, targets, widths, shares) for row in rows]
    np.testing.assert_allclose(pnn.predict_proba(rows), expected, rtol=1e-10)


def test_the_nearer_class_wins_where_every_density_underflows():
    pnn = learn.PNNClassifier(sigma=0.01).fit([[0], [3]], ["far", "near"])
    assert pnn.predict([[2], [1e6]]).tolist() == ["near", "near"]
    assert pnn.predict_proba([[2]]).tolist() == [[0, 1]]


def test_a_costly_mistake_moves_the_answer_and_not_the_probabilities():
    plain, wary = (
        learn.PNNClassifier(cost=c).fit([[0], [2]], ["normal", "over"]) for c in (None, [[0, 1], [9, 0]])
    )
    rows = [[-0.2], [0], [0.9]]  # The odds of "over" are exp(2x - 2), which passes 1/9 at x = -0.099.
    assert plain.predict(rows).tolist() == ["normal"] * 3
    assert wary.predict(rows).tolist() == ["normal", "over", "over"]
    np.testing.assert_array_equal(plain.predict_proba(rows), wary.predict_proba(rows))


@pytest.mark.parametrize("labels", [[1, 2, 3], [3, 1, 2], ["欠负荷", "NA", "None", "007"]])
def test_labels_come_back_as_given(labels):
    rows = 10 * np.arange(len(labels))[:, None]
    assert learn.PNNClassifier().fit(rows, labels).predict(rows).tolist() == labels


def test_a_row_does_not_depend_on_the_others():
    rng = np.random.default_rng(0)
    pnn = learn.PNNClassifier().fit(rng.normal(size=(3000, 5)), rng.integers(2, size=3000))
    rows = rng.normal(size=(800, 5))
    np.testing.assert_array_equal(pnn.predict_proba(rows)[-1:], pnn.predict_proba(rows[-1:]))


@pytest.mark.parametrize(
    "options",
    [
        {"sigma": 0},
        {"sigma": [1, 2]},
        {"sigma_per": "row"},
        {"priors": [1]},
        {"priors": [-1, 2]},
        {"cost": [1, 2]},
    ],
)
def test_mistakes_are_named(options):
    with pytest.raises(MillwatchError, match=next(iter(options))):
        learn.PNNClassifier(**options).fit([[0], [1]], [0, 1])


ORDER = ["low", "mid", "high"]
COSTS = pd.DataFrame([[0, 50, 40], [1, 0, 1], [1, 1, 0]], ORDER, ORDER)


def on_three_labels(kind=learn.PNNClassifier, **options):
    return kind(**options).fit([[0], [1], [2]], ORDER)


@pytest.mark.parametrize("kind", [learn.PNNClassifier, learn.AEPSOPNNClassifier])
@pytest.mark.parametrize("form", [dict, pd.Series])
def test_priors_go_by_label(kind, form):
    pnn = on_three_labels(kind, priors=form({"low": 5, "mid": 2, "high": 1}))
    assert dict(zip(pnn.classes_, pnn.priors_ * 8, strict=True)) == {"low": 5, "mid": 2, "high": 1}


@pytest.mark.parametrize("cost", [COSTS, COSTS[ORDER[::-1]], {"low": {"high": 40, "mid": 50}}])
def test_costs_go_by_label(cost):
    pnn = on_three_labels(cost=cost, sigma=100)
    assert pnn.cost_.tolist() == [[0, 1, 1], [40, 0, 50], [1, 1, 0]]
    assert pnn.predict([[2]]).tolist() == ["low"]


def test_widths_go_by_label_and_by_column():
    assert on_three_labels(sigma=pd.Series([1, 2, 3], ORDER), sigma_per="class").sigma_.tolist() == [3, 1, 2]
    pnn = learn.PNNClassifier(pd.Series({"b": 2, "a": 1}), sigma_per="feature")
    assert pnn.fit(pd.DataFrame({"a": [0, 1], "b": [0, 1]}), [0, 1]).sigma_.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"priors": {"low": 1, "mid": 1}}, "lacks 'high'"),
        ({"priors": pd.Series([1, 1, 1])}, "names 0, but the labels are: high, low, mid"),
        ({"priors": pd.Series(1, [*ORDER, "low"])}, "repeats 'low'"),
        ({"priors": "uniform"}, "'equal', 'data'"),
        ({"cost": COSTS.drop(columns="mid")}, "lacks 'mid'"),
        ({"cost": COSTS.drop(index="mid")}, "lacks 'mid'"),
        ({"cost": {"full": {"low": 2}}}, "names 'full'"),
        ({"cost": {"low": 2}}, "true: {answer: cost}"),
    ],
)
def test_labels_that_do_not_fit_are_named(options, message):
    with pytest.raises(MillwatchError, match=message):
        on_three_labels(**options)


def test_a_weight_counts_as_so_many_rows():
    rng = np.random.default_rng(0)
    rows, targets, weights = rng.normal(size=(30, 2)), np.arange(30) % 3, rng.integers(0, 4, 30)
    weighted = learn.PNNClassifier(0.5).fit(rows, targets, sample_weight=weights / 7)
    repeated = learn.PNNClassifier(0.5).fit(rows.repeat(weights, axis=0), targets.repeat(weights))
    np.testing.assert_allclose(weighted.predict_proba(rows), repeated.predict_proba(rows))
