import numpy as np
import pytest
from scipy.spatial.distance import pdist
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LinearRegression

from millwatch.learn.committee import ClassCommittee, LevelCommittee
from millwatch.learn.embedding import Embedding, Space
from millwatch.learn.folds import deal
from millwatch.learn.moments import fold_moments
from millwatch.learn.thinning import classes_in_turn


def blobs(n, seed, separation=1.5, shares=(1 / 3, 1 / 3, 1 / 3)):
    rng = np.random.default_rng(seed)
    targets = rng.choice(3, n, p=shares)
    x = rng.normal(size=(n, 4)) + separation * np.eye(4)[targets]
    return (x @ np.tri(4)).astype(np.float32), targets, np.arange(n) % 20


def test_downdated_moments_equal_those_of_the_remaining_rows():
    x, classes, groups = blobs(200, 0)
    folds = deal(classes, groups)
    for fold, moments in enumerate(fold_moments(x.astype(float), classes, folds)):
        kept = folds != fold
        means = np.array([x[kept & (classes == kind)].mean(axis=0, dtype=float) for kind in range(3)])
        np.testing.assert_allclose(moments.means, means, atol=1e-12)
        np.testing.assert_allclose(
            moments.covariance, np.cov((x - means[classes])[kept].T, bias=True), atol=1e-12
        )
        np.testing.assert_array_equal(moments.held_out, ~kept)


def test_a_sample_takes_every_kind_in_turn():
    classes = np.random.default_rng(0).permutation(np.repeat([0, 2, 5], [50, 3, 20]))
    sample = classes_in_turn(classes, np.random.default_rng(0).permutation(len(classes)))
    assert sorted(sample) == list(range(73))
    np.testing.assert_array_equal(np.sort(classes[sample[:9]].reshape(3, 3)), [[0, 2, 5]] * 3)


@pytest.mark.parametrize("shape", [(40, 90), (700, 30)])
def test_coordinates_keep_the_distances_and_have_a_variance_of_one(shape):
    x = np.random.default_rng(0).normal(20, np.geomspace(0.1, 3, shape[1]), shape).astype(np.float32)
    coordinates = Embedding.fit(x, Space("x", slice(0, shape[1])), np.arange(len(x)))[1]
    spread = np.sqrt(x[:512].var(axis=0, dtype=float).sum())
    np.testing.assert_allclose(pdist(coordinates), pdist(x) / spread, rtol=1e-4)


def test_a_detrended_space_keeps_the_distances_between_spectra_less_their_running_means():
    x = np.random.default_rng(0).normal(size=(30, 2, 40)).astype(np.float32)
    mirrored = np.pad(x, ((0, 0), (0, 0), (3, 3)), "symmetric")
    peaks = (x - np.stack([mirrored[..., i : i + 7].mean(axis=2) for i in range(40)], 2)).reshape(30, -1)
    space = Space("x", slice(0, 80), detrend=(40, 7))
    coordinates = Embedding.fit(x.reshape(30, -1), space, np.arange(30))[0](x.reshape(30, -1))
    np.testing.assert_allclose(pdist(coordinates), pdist(peaks) / np.sqrt(peaks.var(axis=0).sum()), rtol=1e-3)


def test_a_small_group_of_features_weighs_as_much_as_a_large_one():
    x = np.random.default_rng(0).normal(size=(400, 50)).astype(np.float32)
    embedding = Embedding.fit(x, Space("x", slice(0, 50), standardise=True, parts=(5, 45)), np.arange(400))[0]
    small, large = np.split(np.square(embedding.weights * x.std(axis=0)[:, None]), [5])
    assert small.sum() == pytest.approx(large.sum(), rel=0.02)


@pytest.mark.parametrize("curved", [False, True])
def test_an_embedding_gives_a_row_what_it_gave_in_fitting_whatever_its_batch(curved):
    x = np.random.default_rng(0).normal(5, 1, (600, 70)).astype(np.float32)
    embedding, coordinates = Embedding.fit(x, Space("x", slice(3, 64), True, curved), np.arange(600))
    np.testing.assert_allclose(embedding(x), coordinates, atol=1e-4)
    np.testing.assert_array_equal(embedding(x)[:21], np.vstack([embedding(row[None]) for row in x[:21]]))


@pytest.mark.parametrize("curved", [False, True])
def test_a_view_that_never_varies_changes_no_answer(curved):
    x, targets, groups = blobs(300, 0, 6)
    x = np.hstack([x, np.full((300, 5), -27.6, np.float32)])
    spaces = [Space("x", slice(0, 4)), Space("flat", slice(4, 9), True, curved)]
    committee, held_out = ClassCommittee.fit(x, spaces, targets, groups, 0)
    np.testing.assert_array_equal(held_out.argmax(axis=1), targets)
    np.testing.assert_array_equal(committee.probabilities(x).argmax(axis=1), targets)


def test_one_linear_expert_decides_as_fishers_discriminant_and_is_calibrated():
    (x, targets, groups), (new, truth, _) = blobs(3000, 0), blobs(5000, 1)
    p = ClassCommittee.fit(x, [Space("x", slice(0, 4))], targets, groups, 0)[0].probabilities(new)
    peer = LinearDiscriminantAnalysis(priors=[1 / 3] * 3).fit(x, targets)
    assert (p.argmax(axis=1) == peer.predict(new)).mean() > 0.99
    right, confidence = p.argmax(axis=1) == truth, p.max(axis=1)
    for rows in np.array_split(confidence.argsort(), 4):
        assert right[rows].mean() == pytest.approx(confidence[rows].mean(), abs=0.08)


def test_a_rare_class_is_not_given_up():
    (x, targets, groups), (new, truth, _) = blobs(2000, 0, 3, (0.495, 0.495, 0.01)), blobs(900, 1, 3)
    answers = (
        ClassCommittee.fit(x, [Space("x", slice(0, 4))], targets, groups, 0)[0]
        .probabilities(new)
        .argmax(axis=1)
    )
    assert (answers[truth == 2] == 2).mean() > 0.9


def test_a_view_that_only_tells_the_recordings_apart_loses_its_vote():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(20), 15)
    targets = groups % 2
    honest = rng.normal(size=(300, 3)) + 1.5 * targets[:, None]
    signature = rng.normal(size=(20, 40))[groups] + 0.05 * rng.normal(size=(300, 40))
    spaces = [Space("honest", slice(0, 3)), Space("signature", slice(3, 43))]
    committee = ClassCommittee.fit(np.float32(np.hstack([honest, signature])), spaces, targets, groups, 0)[0]
    weights = committee.weights.reshape(2, -1).sum(axis=1)
    assert weights[0] > 4 * weights[1]


def test_a_curved_expert_learns_a_ring():
    x = np.random.default_rng(0).normal(size=(1200, 2)).astype(np.float32)
    targets = (np.hypot(*x.T) > 1.2).astype(int)
    committee = ClassCommittee.fit(
        x[:600], [Space("x", slice(0, 2), curved=True)], targets[:600], np.arange(600) % 5, 0
    )[0]
    assert (committee.probabilities(x[600:]).argmax(axis=1) == targets[600:]).mean() > 0.9


def test_levels_agree_with_least_squares():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(500, 5)).astype(np.float32)
    levels = 30 + x @ [3, -2, 1, 0, 0] + rng.normal(size=500)
    committee, held_out, _ = LevelCommittee.fit(x, [Space("x", slice(0, 5))], levels, np.arange(500) % 10, 0)
    np.testing.assert_allclose(committee.predict(x), LinearRegression().fit(x, levels).predict(x), atol=0.25)
    assert (committee.predict(x) - levels).std() < (held_out.sum(axis=1) - levels).std() < 1.1
