"""The probabilistic neural network as a scikit-learn classifier."""

from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from millwatch.errors import MillwatchError
from millwatch.learn.parzen import Network, least_risk

SigmaPer = Literal["network", "class", "feature"]
Priors = Literal["equal"] | ArrayLike | None


class BasePNN(ClassifierMixin, BaseEstimator):
    """All that a PNN does, except to choose its σ."""

    sigma_per: SigmaPer
    priors: Priors
    cost: ArrayLike | None

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        """The posterior of each of `classes_`, of shape (n_rows, n_classes)."""
        check_is_fitted(self, "network_")
        return self.network_.probabilities(validate_data(self, X, dtype=np.float64, reset=False))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The label of least expected cost for each row: without a cost matrix, the likeliest."""
        probabilities = self.predict_proba(X)
        return self.classes_[least_risk(probabilities, self.cost_)]

    def _read(self, X: ArrayLike, y: ArrayLike) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
        """Check the data and the settings, and return the patterns and their class indices."""
        if self.sigma_per not in ("network", "class", "feature"):
            raise MillwatchError(
                f"sigma_per must be 'network', 'class' or 'feature', not {self.sigma_per!r}."
            )
        patterns, labels = validate_data(self, X, y, dtype=np.float64, copy=True)
        check_classification_targets(labels)
        self.classes_, targets, counts = np.unique(labels, return_inverse=True, return_counts=True)
        if self.priors is None:
            weights = counts.astype(np.float64)
        elif isinstance(self.priors, str) and self.priors == "equal":
            weights = np.ones(len(counts))
        else:
            weights = _weights("priors", self.priors, counts.shape)
        self.priors_ = weights / weights.sum()
        self.cost_ = None if self.cost is None else _weights("cost", self.cost, (len(counts), len(counts)))
        return patterns, targets

    def _build(self, patterns: NDArray[np.float64], targets: NDArray[np.intp], sigma: ArrayLike) -> Self:
        shape = len(self.classes_), patterns.shape[1]
        expected = {"network": (), "class": shape[:1], "feature": shape[1:]}[self.sigma_per]
        widths = np.array(sigma, dtype=np.float64)
        if widths.shape not in ((), expected):
            raise MillwatchError(
                f"sigma has the shape {widths.shape}, but sigma_per={self.sigma_per!r} takes {expected}. "
                "Give one number, or one for each class or feature with sigma_per='class' or 'feature'."
            )
        if not (np.isfinite(widths).all() and (widths > 0).all()):
            raise MillwatchError(f"sigma must be finite and above 0, not {sigma!r}.")
        self.sigma_ = widths[()]
        widths = np.broadcast_to(widths.reshape(-1, 1) if self.sigma_per == "class" else widths, shape)
        self.network_ = Network(patterns, targets, widths.copy(), self.priors_)
        return self


class PNNClassifier(BasePNN):
    """A probabilistic neural network: a Gaussian on each training row, and Bayes' rule (Eq. 21 to 25).

    Parameters
    ----------
    sigma
        The width of the Gaussians, in the features' units: one number, or one a class or a feature.
    sigma_per
        "network", "class" or "feature": what an array of widths runs over.
    priors
        One weight a class in the order of `classes_`, or "equal". By default, their shares of the rows.
    cost
        `cost[i][j]` is the cost of answering class j when class i is true. By default every mistake costs 1.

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
        cost: ArrayLike | None = None,
    ) -> None:
        self.sigma = sigma
        self.sigma_per = sigma_per
        self.priors = priors
        self.cost = cost

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Keep the rows of `X`, of shape (n_rows, n_features), as the patterns of their labels `y`."""
        return self._build(*self._read(X, y), self.sigma)


def _weights(name: str, value: ArrayLike, shape: tuple[int, ...]) -> NDArray[np.float64]:
    try:
        weights = np.array(value, dtype=np.float64)
    except (TypeError, ValueError):
        weights = np.empty(0)
    if not (weights.shape == shape and np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise MillwatchError(
            f"{name} must be {' by '.join(map(str, shape))} numbers, in the order of the sorted classes, "
            f"none negative and not all 0; it is {value!r}."
        )
    return weights
