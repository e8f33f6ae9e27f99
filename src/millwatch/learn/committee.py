"""Light models, one to each feature group, weighed by how they do on groups that they did not see.

Each expert is fitted at a few strengths of shrinkage, and each of those has a vote. The weights have a log-normal
prior, so few groups move them little and many groups move them far. Changed copies of the rows count
lightly in each fit, and fully in the validation that sets the weights.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from millwatch.cores import parallel_map, serial_blas
from millwatch.learn.copies import Copies
from millwatch.learn.embedding import Embedding, Space
from millwatch.learn.folds import deal, level_steps
from millwatch.learn.moments import Moments, prepared_moments
from millwatch.learn.thinning import classes_in_turn

Array = NDArray[np.float64]

# The shrinkages are shares of the total variance of a feature group.
_SHRINKAGES = np.array([1e-5, 1e-4, 1e-3, 1e-2])
# The weight of the changes in the covariance. With so many features, a small weight is enough to find axes that
# ignore them. On nine real tasks, 0.03 left the unchanged error at 0.18, where 0.3 raised it to 0.20 and 2 to 0.22.
_CHANGE_WEIGHT = 0.03
# Levels, and classes that are ranges of a level, have no gap between them to absorb what is left of a change. On two
# real tasks, levels were read about equally well with weights from 0.03 to 0.4.
_LEVEL_CHANGE_WEIGHT, _RANGES_CHANGE_WEIGHT = 0.2, 1.0
_PRIOR_SD = 1.25
_SHARPNESS, _SHARPNESS_SD = 0.7, 0.7
# Differences in the share of a level's variance that is left unexplained count for little below this.
_EVEN_ERROR = 0.1
# A vote stops growing within this squared distance of a class: a share of the squared spread of the class means,
# plus a multiple of the variance within a class. Where classes overlap, it is then nearly a plain discriminant's.
_NEAR_SPREAD, _NEAR_VARIANCE = 0.1, 4.0
# The weights are fitted on at most this many pairs of a row and a class, which is 1,300 rows of 200 classes.
_MOST_PAIRS = 1 << 18


@dataclass(frozen=True)
class ClassCommittee:
    """Linear discriminants that vote with the logarithm of the distance to each class.

    A plain discriminant grows surer the farther a window lies from all the classes, so one feature group that has
    drifted would outvote the rest. With the logarithm, as with Student's t in place of the normal, it abstains.
    """

    experts: list[Embedding]
    centres: Array
    """Shape (n_votes, n_classes, n_classes - 1)."""
    weights: Array

    @classmethod
    def fit(
        cls,
        features: NDArray[np.float32],
        spaces: Sequence[Space],
        targets: NDArray[np.intp],
        groups: NDArray[np.intp],
        seed: int,
        copies: Copies | None = None,
        are_ranges: bool = False,
    ) -> tuple[Self, Array]:
        """The committee, and its probabilities for each row and then each copy, with its own group left out.

        Every class weighs the same, however many windows it has. `are_ranges` says that the classes are neighbouring
        ranges of one quantity.
        """
        n_classes, folds, changed = targets.max() + 1, deal(targets, groups), copies or Copies.none(features)
        sample = classes_in_turn(targets, np.random.default_rng(seed).permutation(len(targets)))
        wanted, weight = changed.extend(targets), _RANGES_CHANGE_WEIGHT if are_ranges else _CHANGE_WEIGHT
        # Classes before windows, since NumPy is slow to reduce a short last axis.
        by_expert = np.zeros((len(spaces), len(_SHRINKAGES), n_classes, len(wanted)))

        def fit_expert(index: int) -> tuple[Embedding, Array]:
            embedding, x = Embedding.fit(features, spaces[index], sample, changed.features)
            votes = by_expert[index]
            for moments in prepared_moments(x, targets, folds, changed.origins, weight):
                axes, offset, centres = _discriminants(moments)
                votes[..., moments.held_out] = _votes(x[moments.held_out] @ axes + offset, centres)
            return embedding.then(axes, offset), centres

        with serial_blas():
            experts, centres = zip(*parallel_map(fit_expert, range(len(spaces))), strict=True)
            all_votes = by_expert.reshape(-1, n_classes, len(wanted))
            rows, worth = _rows_to_weigh(wanted, _worth(targets, groups) * changed.shares(targets), seed)
            votes, wanted = all_votes.take(rows, axis=2), wanted[rows]
            truth = np.arange(n_classes)[:, None] == wanted

            def log_loss(weights: Array) -> tuple[float, Array]:
                log_p = _log_softmax(np.tensordot(weights, votes, 1))
                return -(truth * log_p).sum(axis=0) @ worth, np.tensordot(
                    votes, worth * (np.exp(log_p) - truth)
                )

            weights = _weigh(log_loss, _priors(spaces))
            held_out = np.exp(_log_softmax(np.tensordot(weights, all_votes, 1))).T
        return cls(list(experts), np.concatenate(centres), weights), held_out

    def probabilities(self, features: NDArray[np.float32]) -> Array:
        votes = _votes(np.hstack([expert(features) for expert in self.experts]), self.centres)
        return np.exp(_log_softmax((self.weights[:, None, None] * votes).sum(axis=0))).T

    def only(self, kept: NDArray[np.bool_]) -> Self:
        """The committee with only some of its experts. With fewer votes, its confidence is lower."""
        votes = np.repeat(kept, len(self.weights) // len(self.experts))
        return type(self)(list(compress(self.experts, kept)), self.centres[votes], self.weights[votes])

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {"centres": self.centres, "weights": self.weights, **_expert_arrays(self.experts)}

    @classmethod
    def restore(cls, arrays: dict[str, NDArray[Any]]) -> Self:
        return cls(_restore_experts(arrays), arrays["centres"], arrays["weights"])


@dataclass(frozen=True)
class LevelCommittee:
    """A weighted mean of ridge regressions. Each expert's answer is multiplied by its weight already."""

    experts: list[Embedding]

    @classmethod
    def fit(
        cls,
        features: NDArray[np.float32],
        spaces: Sequence[Space],
        levels: Array,
        groups: NDArray[np.intp],
        seed: int,
        copies: Copies | None = None,
    ) -> tuple[Self, Array, Array]:
        """The committee, its held-out answers, and the experts' weights.

        The answers have a column an expert, to be summed, for each row and then each copy with its group left out.
        """
        changed = copies or Copies.none(features)
        wanted = changed.extend(levels)
        classes = level_steps(levels)
        one_class = np.zeros_like(classes)
        folds = deal(one_class, groups, levels)
        sample = classes_in_turn(groups, np.random.default_rng(seed).permutation(len(groups)))

        def fit_expert(space: Space) -> tuple[Embedding, Array]:
            embedding, x = Embedding.fit(features, space, sample, changed.features)
            answers = np.zeros((len(x), len(_SHRINKAGES)))
            both = np.column_stack([x, wanted])
            for moments in prepared_moments(both, one_class, folds, changed.origins, _LEVEL_CHANGE_WEIGHT):
                slopes, offset = _regressions(moments)
                answers[moments.held_out] = x[moments.held_out] @ slopes + offset
            return embedding.then(slopes, offset), answers

        with serial_blas():
            experts, answers = zip(*parallel_map(fit_expert, spaces), strict=True)
            errors = (np.hstack(answers) - wanted[:, None]) * np.sqrt(changed.shares(one_class))[:, None]
            products, worth = errors.T @ errors + 1e-12 * levels.var(), _worth(classes, groups)

            def log_loss(weights: Array) -> tuple[float, Array]:
                """Of normal errors with an unknown variance, with the weights scaled to sum to 1."""
                squared, total = weights @ products @ weights, weights.sum()
                return worth * (np.log(squared) / 2 - np.log(total)), worth * (
                    products @ weights / squared - 1 / total
                )

            unexplained = products.diagonal() / levels.var()
            weights = _weigh(log_loss, _priors(spaces) * _record(unexplained))
            weights /= weights.sum()
        shares = weights.reshape(len(experts), -1, 1)
        committee = cls([e.then(share, np.zeros(1)) for e, share in zip(experts, shares, strict=True)])
        return committee, np.hstack(np.array(answers) @ shares), shares.sum(axis=(1, 2))

    def only(self, kept: NDArray[np.bool_]) -> Self:
        return type(self)(list(compress(self.experts, kept)))

    def scaled(self, factors: ArrayLike, offsets: ArrayLike = 0.0) -> Self:
        """With each expert's answer multiplied by its factor, and its offset added."""
        pairs = np.column_stack([np.broadcast_to(each, len(self.experts)) for each in (factors, offsets)])
        return type(self)(
            [e.then(pair[None, :1], pair[1:]) for e, pair in zip(self.experts, pairs, strict=True)]
        )

    def predict(self, features: NDArray[np.float32]) -> Array:
        return self.answers(features).sum(axis=1)

    def answers(self, features: NDArray[np.float32]) -> Array:
        """Shape (n_rows, n_experts)."""
        return np.hstack([expert(features) for expert in self.experts])

    def arrays(self) -> dict[str, NDArray[Any]]:
        return _expert_arrays(self.experts)

    @classmethod
    def restore(cls, arrays: dict[str, NDArray[Any]]) -> Self:
        return cls(_restore_experts(arrays))


def _shrunk_solve(covariance: Array, right: Array) -> Array:
    """The solution at each shrinkage, stacked."""
    from scipy.linalg.lapack import dpotrs

    shrunk, solutions = covariance.copy(), []
    for shrinkage in _SHRINKAGES:
        np.fill_diagonal(shrunk, covariance.diagonal() + shrinkage)
        # NumPy factorises, since SciPy would hold the GIL. The transposes spare LAPACK a reordering.
        solutions.append(dpotrs(np.linalg.cholesky(shrunk.T).T, right)[0])
    return np.array(solutions)


def _discriminants(moments: Moments) -> tuple[Array, Array, Array]:
    """For each shrinkage, Fisher's axes, scaled so that a squared distance of 1 is near."""
    middle = moments.means.mean(axis=0)
    means = moments.means - middle
    solved = _shrunk_solve(moments.covariance, means.T)
    values, vectors = np.linalg.eigh(means @ solved)
    values = np.maximum(values[:, 1:], 1e-9 * values[:, -1:] + 1e-30)
    fisher = solved @ vectors[..., 1:] / np.sqrt(values[:, None])
    variance = (fisher * (moments.covariance @ fisher)).sum(axis=(1, 2)) / values.shape[1]
    fisher /= np.sqrt(_NEAR_SPREAD * values.sum(axis=1) / len(means) + _NEAR_VARIANCE * variance)[
        :, None, None
    ]
    axes = np.hstack(fisher)
    return axes, -middle @ axes, means @ fisher


def _votes(coordinates: Array, centres: Array) -> Array:
    """Shape (n_votes, n_classes, n_windows)."""
    points = np.ascontiguousarray(coordinates.T).reshape(len(centres), centres.shape[2], len(coordinates))
    squares = np.square(points).sum(axis=1)[:, None] + np.square(centres).sum(axis=2)[..., None]
    return -np.log1p(np.maximum(squares - 2 * centres @ points, 0))


def _log_softmax(scores: Array) -> Array:
    """Over the first axis. SciPy's would slow the start of every prediction."""
    scores = scores - scores.max(axis=0)
    return scores - np.log(np.exp(scores).sum(axis=0))


def _regressions(moments: Moments) -> tuple[Array, Array]:
    """Ridge slopes for each shrinkage. The level is the last column of the moments."""
    slopes = _shrunk_solve(moments.covariance[:-1, :-1], moments.covariance[:-1, -1]).T
    return slopes, moments.means[0, -1] - moments.means[0, :-1] @ slopes


def _worth(classes: NDArray[np.intp], groups: NDArray[np.intp]) -> float:
    """How many independent observations the rows are worth: more than their recordings, fewer than their windows."""
    return len(np.unique(np.column_stack([classes, groups]), axis=0)) ** 0.6 * len(classes) ** 0.4


def _rows_to_weigh(classes: NDArray[np.intp], worth: Array, seed: int) -> tuple[NDArray[np.intp], Array]:
    """Return all the rows or, if they are too many, some of each class. Each class keeps its total `worth`."""
    n_classes, order = classes.max() + 1, np.random.default_rng(seed).permutation(len(classes))
    rows = np.sort(classes_in_turn(classes, order)[: max(_MOST_PAIRS // n_classes, 4 * n_classes)])
    factors = np.bincount(classes, worth) / np.bincount(classes[rows], worth[rows])
    return rows, worth[rows] * factors[classes[rows]]


def _record(unexplained: Array) -> Array:
    """The factor by which each regression's prior is scaled, according to its own held-out error.

    The power is high, since a mean of many weak regressions is pulled towards the middle of the range. At 2 the
    error of a bearing's load was a fifth higher than at 6, and no task did better.
    """
    return ((unexplained.min() + _EVEN_ERROR) / (unexplained + _EVEN_ERROR)) ** 6


def _priors(spaces: Sequence[Space]) -> Array:
    return np.repeat([space.prior for space in spaces], len(_SHRINKAGES))


def _weigh(log_loss: Callable[[Array], tuple[float, Array]], priors: Array) -> Array:
    """The likeliest weights: the priors, times one factor that they share and one factor each."""
    from scipy.optimize import minimize

    priors = priors / priors.sum()
    centre, sd = np.zeros(len(priors) + 1), np.full(len(priors) + 1, _PRIOR_SD)
    centre[0], sd[0] = _SHARPNESS, _SHARPNESS_SD

    def objective(logs: Array) -> tuple[float, Array]:
        weights = priors * np.exp(logs[0] + logs[1:])
        loss, gradient = log_loss(weights)
        z, gradient = (logs - centre) / sd, gradient * weights
        return loss + z @ z / 2, np.append(gradient.sum(), gradient) + z / sd

    logs = minimize(objective, centre, jac=True, method="L-BFGS-B", bounds=[(-12, 12)] * len(centre)).x
    return priors * np.exp(logs[0] + logs[1:])


def _expert_arrays(experts: list[Embedding]) -> dict[str, NDArray[Any]]:
    return {
        key: array
        for index, expert in enumerate(experts)
        for key, array in expert.arrays(f"{index}_").items()
    }


def _restore_experts(arrays: dict[str, NDArray[Any]]) -> list[Embedding]:
    return [
        Embedding.restore(arrays, f"{index}_")
        for index in range(sum(key.removesuffix("_span").isdigit() for key in arrays))
    ]
