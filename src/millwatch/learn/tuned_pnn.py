"""The probabilistic neural network whose σ a particle swarm chooses (§2.3.3)."""

import math
from dataclasses import replace
from functools import partial
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from millwatch.cores import serial_blas
from millwatch.errors import MillwatchError
from millwatch.learn.held_out_loss import LabelledRows, along_one_width, class_width_loss, feature_width_loss
from millwatch.learn.pnn import BasePNN, SigmaPer
from millwatch.learn.swarm import Variant, aepso
from millwatch.learn.weighting import Cost, Priors

# The loss is a mean over at most this many rows, though every row serves as a pattern.
_SCORED_ROWS = 1500
# The rows among which the features' widths are compared, and how far one may lie from the common width.
_FEATURE_ROWS = 240
_FEATURE_RANGE = math.log(8)
# Enough to find the best of one σ, when only its loss is wanted.
_QUICK_ITERATIONS = 30


class AEPSOPNNClassifier(BasePNN):
    """Classify rows by a probabilistic neural network whose width σ is chosen by a particle swarm.

    The swarm minimises the log-loss of the training rows, each scored with its own group left out.

    Parameters
    ----------
    sigma_per
        One σ for the "network", one a "class" or one a "feature".
    sigma_bounds
        Where to search, in units of the features' root-mean-square standard deviation.
    n_particles, n_iterations, variant, inertia, learning_factors
        As in `aepso`.
    priors, cost
        As in `PNNClassifier`.
    random_state
        A seed or a generator. NumPy's global state is never used.

    Attributes
    ----------
    sigma_
        The width or widths found, in the features' units.
    history_
        The best loss at the start of the search and after each iteration.

    Examples
    --------
    >>> X, y = [[0.0], [0.2], [0.4], [3.0], [3.1], [3.3]], ["low"] * 3 + ["high"] * 3
    >>> AEPSOPNNClassifier(random_state=0).fit(X, y, groups=[1, 2, 3, 1, 2, 3]).predict([[1], [2.5]]).tolist()
    ['low', 'high']
    """

    # With scikit-learn's metadata routing on, the groups that split the folds reach `fit` too, unasked.
    __metadata_request__fit: ClassVar = {"groups": True}

    def __init__(
        self,
        *,
        sigma_per: SigmaPer = "network",
        sigma_bounds: tuple[float, float] = (0.001, 10.0),
        n_particles: int = 20,
        n_iterations: int = 500,
        variant: Variant = "aepso",
        inertia: tuple[float, float] = (0.9, 0.4),
        learning_factors: tuple[float, float] = (2.5, 1.5),
        priors: Priors = None,
        cost: Cost = None,
        random_state: int | np.random.Generator | None = None,
    ) -> None:
        self.sigma_per = sigma_per
        self.sigma_bounds = sigma_bounds
        self.n_particles = n_particles
        self.n_iterations = n_iterations
        self.variant = variant
        self.inertia = inertia
        self.learning_factors = learning_factors
        self.priors = priors
        self.cost = cost
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, *, groups: ArrayLike | None = None) -> Self:
        """Choose σ for the rows of `X` and their labels `y`.

        `groups` names each row's recording or run. Without it, and for a class found in one group alone,
        only the row itself is left out.
        """
        patterns, targets, _ = self._read(X, y)
        if (
            np.shape(self.sigma_bounds) != (2,)
            or not 1e-9 <= self.sigma_bounds[0] <= self.sigma_bounds[1] <= 1e9
        ):
            raise MillwatchError(
                f"sigma_bounds must be a rising pair between 1e-9 and 1e9, not {self.sigma_bounds!r}."
            )
        spread = math.sqrt(patterns.var(axis=0).mean()) or 1.0
        rows = LabelledRows(patterns / spread, targets, group_numbers(groups, len(targets)))
        return self._build(patterns, targets, None, spread * np.exp(self._search(rows.separable())))

    def _search(self, rows: LabelledRows) -> NDArray[np.float64]:
        """ln σ for rows of unit spread."""
        low, high = bounds = math.log(self.sigma_bounds[0]), math.log(self.sigma_bounds[1])
        n_classes, n_features = len(self.classes_), rows.features.shape[1]
        shape = {"network": (), "class": (n_classes,), "feature": (n_features,)}[self.sigma_per]
        rng = np.random.default_rng(self.random_state)
        search = partial(
            aepso,
            n_particles=self.n_particles,
            n_iterations=self.n_iterations,
            variant=self.variant,
            inertia=self.inertia,
            learning_factors=self.learning_factors,
            vectorized=True,
            seed=rng,
        )
        loss = class_width_loss(rows, rows.sample(_SCORED_ROWS, rng), self.priors_, bounds)
        found = search(along_one_width(loss, bounds), [bounds])
        log_sigma = found.position
        # Several widths start from the best single one, so they can only lower the loss.
        if self.sigma_per == "class":
            found = search(loss, [bounds] * n_classes, start=log_sigma.repeat(n_classes))
            log_sigma = found.position
        elif self.sigma_per == "feature":
            loss = feature_width_loss(rows.sample(_FEATURE_ROWS, rng).separable(), self.priors_)
            near = np.clip(log_sigma + np.array([-_FEATURE_RANGE, _FEATURE_RANGE]), low, high)
            with serial_blas():
                found = search(loss, [near] * n_features, start=log_sigma.repeat(n_features))
            # The sample settles the widths' ratios. Their common factor depends on the number of patterns.
            ratios = found.position - found.position.mean()
            rows = replace(rows, features=rows.features / np.exp(ratios))
            loss = class_width_loss(rows, rows.sample(_SCORED_ROWS, rng), self.priors_, bounds)
            log_sigma = np.clip(ratios + search(along_one_width(loss, bounds), [bounds]).position, low, high)
        self.history_ = found.history
        return log_sigma.reshape(shape)


def least_loss(
    rows: NDArray[np.float64], targets: NDArray[np.intp], groups: NDArray[np.intp], priors: Priors, seed: int
) -> float:
    """Return the held-out loss at the best single σ, by which two sets of features can be compared."""
    tuner = AEPSOPNNClassifier(n_iterations=_QUICK_ITERATIONS, priors=priors, random_state=seed)
    return tuner.fit(rows, targets, groups=groups).history_[-1]


def group_numbers(groups: ArrayLike | None, n_rows: int) -> NDArray[np.intp]:
    """Each row's group, numbered from 0. Without `groups`, each row is its own."""
    names = np.arange(n_rows) if groups is None else np.asarray(groups)
    if names.shape != (n_rows,):
        raise MillwatchError(f"groups must name one group for each of {n_rows} rows, not {names.shape}.")
    return np.unique(names, return_inverse=True)[1]
