"""The caller's own scikit-learn estimator, in the place of a method or of the level, so that `evaluate` can score it.

It is used for one fold only. It is never stored, since that would take a pickle.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from threading import Lock
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from millwatch.errors import MillwatchError
from millwatch.features.windows import WindowFormat, Windows
from millwatch.methods.level_training import COVERAGE
from millwatch.methods.method import Method, Settings, TrainingSet
from millwatch.stored import Stored

_INTERVAL_FOLDS = 3
_NOT_STORED = "A scikit-learn estimator can be scored, but it cannot be saved in a model file."
_NEEDS_TABLE = " To give it a table, put millwatch.FeatureExtractor(rate_hz) before it in a pipeline."

FITTED_WINDOWS: ContextVar[WindowFormat | None] = ContextVar("fitted_windows", default=None)
"""The format of the windows that an estimator is being fitted on, so that a step at any depth can check its rate."""


class OwnEstimator(Settings):
    """Takes the place of a method's settings, and carries the estimator to where a method would be fitted."""

    name: str
    estimator: Any
    is_regressor: bool

    @classmethod
    def of(cls, name: str, estimator: Any) -> Self:
        from sklearn.base import is_regressor

        if isinstance(estimator, type):
            raise MillwatchError(
                f"The method {name} is a class. Give an instance, as {estimator.__name__}()."
            )
        if not (hasattr(estimator, "fit") and hasattr(estimator, "predict")):
            raise MillwatchError(
                f"The method {name} must be a method's name, or an estimator with fit and predict, "
                f"not {type(estimator).__name__}."
            )
        has_tags = hasattr(estimator, "__sklearn_tags__")
        return cls(name=name, estimator=estimator, is_regressor=has_tags and is_regressor(estimator))

    def fitted(self, windows: Windows, truth: NDArray[Any], groups: NDArray[np.intp], seed: int) -> "_Fitted":
        """Train a clone. `seed` fills each `random_state` that is None, and a grouped search gets the groups."""
        from sklearn.base import clone
        from sklearn.utils.metadata_routing import get_routing_for_object

        samples = np.array(next(windows.batches(len(windows))))
        with _naming_failures(self.name, samples):
            estimator = clone(self.estimator, safe=False)
            parameters = estimator.get_params() if hasattr(estimator, "get_params") else {}
            for key, value in parameters.items():
                if key.rpartition("__")[2] == "random_state" and value is None:
                    estimator.set_params(**{key: seed})
            # A pipeline hands an argument such as `search__groups` to the step of that name.
            by_groups = {
                f"{key.removesuffix('cv')}groups": groups
                for key, value in parameters.items()
                if (key == "cv" or (key.endswith("__cv") and hasattr(estimator, "steps")))
                and get_routing_for_object(value).consumes("split", ["groups"])
            }
            token = FITTED_WINDOWS.set(windows.format)
            try:
                estimator.fit(samples, truth, **by_groups)
            finally:
                FITTED_WINDOWS.reset(token)
        return _Fitted(self.name, estimator)


@dataclass(frozen=True)
class _Fitted:
    name: str
    estimator: Any
    _lock: Any = field(default_factory=Lock)

    def __call__(self, function: str, windows: Windows) -> NDArray[Any]:
        """The estimator gets a copy of the samples, which it may change, and is never called from two threads."""
        parts = []
        for samples in windows.batches():
            with self._lock, _naming_failures(self.name, samples):
                parts.append(np.asarray(getattr(self.estimator, function)(samples.copy())))
        return np.concatenate(parts)


@contextmanager
def _naming_failures(name: str, samples: NDArray[np.float32]) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise MillwatchError(
            f"The estimator {name} failed on windows of the shape (n_windows, n_channels, n_times) = {samples.shape}. "
            f"{type(error).__name__}: {error}" + _NEEDS_TABLE * ("dim 3" in str(error))
        ) from error


@dataclass(frozen=True)
class OwnClassifier(Method):
    """The user's classifier, which learns the labels as text. Without `predict_proba`, its confidence is 1."""

    fitted: _Fitted
    classes: tuple[str, ...]

    @classmethod
    def fit(cls, data: TrainingSet, settings: OwnEstimator, seed: int) -> Self:
        labels = np.array(data.classes, object)[data.targets]
        return cls(settings.fitted(data.windows, labels, data.groups, seed), data.classes)

    def answer(self, windows: Windows) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
        """Take the class from `predict`, since with a tuned threshold it need not be the most probable one."""
        choice = self._indices(self.fitted("predict", windows).ravel())
        if not hasattr(self.fitted.estimator, "predict_proba"):
            return np.eye(len(self.classes))[choice], choice
        probabilities = np.zeros((len(windows), len(self.classes)))
        columns = self._indices(getattr(self.fitted.estimator, "classes_", self.classes))
        probabilities[:, columns] = self.fitted("predict_proba", windows)
        # Such windows would be taken for sensor faults, and would not be scored.
        if not np.isfinite(probabilities).all():
            raise MillwatchError(f"The estimator {self.fitted.name} gave probabilities that are not finite.")
        return probabilities, choice

    def probabilities(self, windows: Windows) -> NDArray[np.float64]:
        return self.answer(windows)[0]

    def _indices(self, labels: Collection[Any]) -> NDArray[np.intp]:
        places = {label: index for index, label in enumerate(self.classes)}
        if unknown := [label for label in labels if label not in places]:
            raise MillwatchError(
                f"The estimator {self.fitted.name} answered {unknown[0]}, which is none of the labels that it was "
                "trained on. It must be a classifier, or a regressor of the level."
            )
        return np.array([places[label] for label in labels], np.intp)

    def store(self) -> Stored:
        raise MillwatchError(_NOT_STORED)

    @classmethod
    def restore(cls, stored: Stored, settings: Any, window: WindowFormat) -> Self:
        raise MillwatchError(_NOT_STORED)


@dataclass(frozen=True)
class OwnRegressor:
    """The user's regressor, in the place of `LevelEstimator`. Its interval holds 90 % of its held-out errors."""

    view_weights: ClassVar[dict[str, float]] = {}

    fitted: _Fitted
    margin: float
    calibrated: NDArray[np.float64]

    @classmethod
    def fit(
        cls,
        own: OwnEstimator,
        windows: Windows,
        levels: NDArray[np.float64],
        groups: NDArray[np.intp],
        seed: int,
    ) -> Self:
        errors, folds = [], groups % _INTERVAL_FOLDS
        for test in (folds == fold for fold in np.unique(folds)):
            fitted = own.fitted(windows.take(~test), levels[~test], groups[~test], seed)
            errors.append(_levels(fitted, windows.take(test)) - levels[test])
        margin = float(np.quantile(np.abs(np.concatenate(errors)), COVERAGE))
        return cls(own.fitted(windows, levels, groups, seed), margin, np.unique(levels))

    def predict(self, windows: Windows) -> NDArray[np.float64]:
        """Return rows of (level, low, high)."""
        return np.add.outer(_levels(self.fitted, windows), [0, -self.margin, self.margin])

    def read(self, windows: Windows) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Return what `predict` gives, and a disagreement of zero, since there is only one estimate."""
        return self.predict(windows), np.zeros(len(windows))

    def without(self, failed: Collection[int]) -> None:
        """Return None, since the regressor needs every sensor."""

    def store(self) -> Stored:
        raise MillwatchError(_NOT_STORED)


def _levels(fitted: _Fitted, windows: Windows) -> NDArray[np.float64]:
    levels = fitted("predict", windows).astype(float).ravel()
    if len(levels) != len(windows) or not np.isfinite(levels).all():
        raise MillwatchError(f"The estimator {fitted.name} must give one finite level a window.")
    return levels


def reads_level(settings: Settings) -> bool:
    """Whether these stand for a regressor, which gives a level of its own and no label."""
    return isinstance(settings, OwnEstimator) and settings.is_regressor
