"""The probabilistic neural network as a scikit-learn classifier."""

from typing import Any, Literal, Self, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from millwatch.dsp.signals import one_of, unmasked
from millwatch.errors import MillwatchError
from millwatch.learn.parzen import Network, least_risk
from millwatch.learn.weighting import Cost, Priors, class_priors, cost_matrix, in_order, row_weights

SigmaPer = Literal["network", "class", "feature"]


class BasePNN(ClassifierMixin, BaseEstimator):
    """All that a PNN does, except to choose its σ."""

    sigma_per: SigmaPer
    priors: Priors
    cost: Cost

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        """Return the probability of each of `classes_`, in the shape (n_rows, n_classes)."""
        check_is_fitted(self, "network_")
        return self.network_.probabilities(
            validate_data(self, unmasked(X, "X"), dtype=np.float64, reset=False)
        )

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Return each row's label of least expected cost. Without a cost matrix, that is the most probable one."""
        probabilities = self.predict_proba(X)
        return self.classes_[least_risk(probabilities, self.cost_)]

    def _read(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> tuple[NDArray[np.float64], NDArray[np.intp], NDArray[np.float64] | None]:
        """Check the data and the settings, and return the patterns, their class indices and their weights."""
        one_of("sigma_per", self.sigma_per, get_args(SigmaPer))
        patterns, labels = validate_data(self, unmasked(X, "X"), y, dtype=np.float64, copy=True)
        check_classification_targets(labels)
        weights = None
        if sample_weight is not None:
            weights = row_weights(sample_weight, len(labels))
            patterns, labels, weights = (values[weights > 0] for values in (patterns, labels, weights))
        self.classes_, targets = np.unique(labels, return_inverse=True)
        priors = class_priors(self.priors, self.classes_.tolist(), np.bincount(targets, weights))
        self.priors_ = priors / priors.sum()
        self.cost_ = None if self.cost is None else cost_matrix(self.cost, self.classes_.tolist())
        return patterns, targets, weights

    def _build(
        self,
        patterns: NDArray[np.float64],
        targets: NDArray[np.intp],
        weights: NDArray[np.float64] | None,
        sigma: ArrayLike,
    ) -> Self:
        shape = len(self.classes_), patterns.shape[1]
        expected = {"network": (), "class": shape[:1], "feature": shape[1:]}[self.sigma_per]
        names = {"class": self.classes_, "feature": getattr(self, "feature_names_in_", None)}.get(
            self.sigma_per
        )
        widths = np.array(
            sigma if names is None else in_order("sigma", sigma, names.tolist()), dtype=np.float64
        )
        if widths.shape not in ((), expected):
            raise MillwatchError(
                f"sigma has the shape {widths.shape}, but sigma_per={self.sigma_per!r} takes {expected}. "
                "Give one number, or one for each class or feature with sigma_per='class' or 'feature'."
            )
        if not (np.isfinite(widths).all() and (widths > 0).all()):
            raise MillwatchError(f"sigma must be finite and above 0, not {sigma!r}.")
        self.sigma_ = widths[()]
        widths = np.broadcast_to(widths.reshape(-1, 1) if self.sigma_per == "class" else widths, shape)
        self.network_ = Network(patterns, targets, widths.copy(), self.priors_, weights)
        return self


class PNNClassifier(BasePNN):
    """Classify rows by a probabilistic neural network: a Gaussian on each training row, and Bayes' rule.

    It follows the ball-mill paper's Eq. 21 to 25, and has scikit-learn's interface.

    Parameters
    ----------
    sigma
        The width of the Gaussians, in the features' units: one number, or one a class or a feature.
    sigma_per
        Whether `sigma` holds one width for the "network", one for each "class" or one for each "feature".
    priors
        "data" (the classes' shares of the rows, which is the default), "equal", or one weight a class.
    cost
        `cost[i][j]` is the cost of answering class j when class i is true: a table with the true classes down its
        rows, or {true: {answer: cost}} for the mistakes that do not cost 1.

    Mappings, series and data frames are matched by their labels. Lists and arrays follow the order of `classes_`.

    See Also
    --------
    AEPSOPNNClassifier : Chooses `sigma` by itself.

    Examples
    --------
    >>> PNNClassifier(sigma=0.01).fit([[0], [3]], ["low", "high"]).predict([[2]]).tolist()
    ['high']
    """

    def __init__(
        self,
        sigma: ArrayLike = 1.0,
        *,
        sigma_per: SigmaPer = "network",
        priors: Priors = None,
        cost: Cost = None,
    ) -> None:
        self.sigma = sigma
        self.sigma_per = sigma_per
        self.priors = priors
        self.cost = cost

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Keep the rows of `X`, of shape (n_rows, n_features), as the patterns of their labels `y`.

        A row with a `sample_weight` of 2 counts as two rows, and one with 0 is left out.
        """
        return self._build(*self._read(X, y, sample_weight), self.sigma)
