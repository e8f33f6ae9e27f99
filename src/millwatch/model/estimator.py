"""One method with its settings, and what it has learnt."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, ValidationError

from millwatch.errors import InvalidValue, MillwatchError
from millwatch.features.windows import WindowFormat
from millwatch.learn.folds import level_classes, validation_groups
from millwatch.methods import METHODS, find_method, method_names
from millwatch.methods.levels import LevelEstimator
from millwatch.methods.method import Method, Settings, TrainingSet
from millwatch.methods.plugins import Variant, fit_checked, is_built_in
from millwatch.methods.scikit_learn import OwnClassifier, OwnEstimator, OwnRegressor, reads_level
from millwatch.model.file.round_trip import check_round_trip
from millwatch.stored import Stored

if TYPE_CHECKING:
    from millwatch.model.training.dataset import Dataset

BASELINE = "loudness"


def resolve_settings(methods: Sequence[str], given: Mapping[str, Any] | None) -> dict[str, Settings]:
    """Each method's checked settings. A given setting goes to every method that has one of that name."""
    types = {method: find_method(method).settings_type for method in methods}
    values = {name.replace("-", "_"): value for name, value in (given or {}).items()}
    known = dict.fromkeys(name for each in types.values() for name in each.model_fields)
    for name in values.keys() - known.keys():
        raise MillwatchError(
            f"{name!r} is not a setting of {' or '.join(methods)}. The settings are: {', '.join(known) or 'none'}."
        )
    try:
        return {
            method: each(**{name: value for name, value in values.items() if name in each.model_fields})
            for method, each in types.items()
        }
    except ValidationError as error:
        invalid = InvalidValue.first_in(error)
        name = f"The setting {invalid.place[0]}" if invalid.place else "The settings are refused"
        raise MillwatchError(f"{invalid.describe(name)}.") from error


def method_type(method: str, settings: Settings) -> type[Method]:
    if isinstance(settings, Variant):
        return settings.method
    return OwnClassifier if isinstance(settings, OwnEstimator) else find_method(method)


def need_samples(methods: Mapping[str, Settings]) -> bool:
    """Whether any of them reads more than the features that every model has."""
    return any(method_type(*pair).needs_samples for pair in methods.items())


class EstimatorDescription(BaseModel):
    """What a model file says of an estimator, beside its parts."""

    model_config = ConfigDict(defer_build=True)

    method: str
    settings: dict[str, Any]
    labels: tuple[str, ...]


@dataclass(frozen=True)
class Estimator:
    """The part of a model that answers. The rest decides whether to trust the answer."""

    method: str
    settings: Settings
    labels: tuple[str, ...]
    classifier: Method | None
    """None with fewer than two labels."""
    levels: LevelEstimator | OwnRegressor | None

    @classmethod
    def fit(cls, data: "Dataset", method: str, settings: Settings, seed: int) -> Self:
        labels = data.labels
        if reads_level(settings):
            if not data.has_levels:
                raise MillwatchError(
                    f"{method} is a regressor, so the data needs levels, of two values or more."
                )
            with_level = set(data.table["label"][data.table["level"].notna()])
            labels = tuple(label for label in labels if label not in with_level)
            return cls(method, settings, labels, None, _fit_levels(data, settings, False, seed))
        if len(labels) < 2 and method not in ("auto", BASELINE):
            found = f"there is only one class, {labels[0]}" if labels else "the data has levels and no labels"
            raise MillwatchError(
                f"{method} tells two classes or more apart, but {found}. "
                "Add recordings of other classes, or use --method auto, which needs none."
            )
        classifier = _fit_classifier(_training_set(data), method, settings, seed) if len(labels) > 1 else None
        return cls(
            method, settings, labels, classifier, _fit_levels(data, settings, method == BASELINE, seed)
        )

    def describe(self) -> EstimatorDescription:
        settings = self.settings.model_dump(mode="json")
        return EstimatorDescription(method=self.method, settings=settings, labels=self.labels)

    def parts(self, prefix: str) -> dict[str, Stored]:
        parts = {"classifier": self.classifier, "levels": self.levels}
        return {prefix + name: part.store() for name, part in parts.items() if part is not None}

    @classmethod
    def restore(
        cls, description: EstimatorDescription, parts: dict[str, Stored], prefix: str, window: WindowFormat
    ) -> Self:
        if description.method not in METHODS and description.method not in method_names():
            raise MillwatchError(
                f"it was trained with the method {description.method!r}, which is not installed here. Install the "
                "package that adds that method to millwatch, or upgrade millwatch."
            )
        method, labels = find_method(description.method), description.labels
        settings = method.settings_type(**description.settings)
        classifier = (
            method.restore(parts[f"{prefix}classifier"], settings, window) if len(labels) > 1 else None
        )
        levels = LevelEstimator.restore(parts[f"{prefix}levels"]) if f"{prefix}levels" in parts else None
        return cls(description.method, settings, labels, classifier, levels)


def _fit_classifier(data: TrainingSet, name: str, settings: Settings, seed: int) -> Method:
    method = method_type(name, settings)
    fitted = fit_checked(name, method, data, settings, seed)
    # A variant is only scored, and never saved.
    if not (is_built_in(method) or isinstance(settings, Variant)):
        check_round_trip(name, fitted, settings, data.windows)
    return fitted


def _training_set(data: "Dataset") -> TrainingSet:
    rows = data.wanted & data.table["label"].notna().to_numpy()
    targets = data.table["label"][rows].factorize(sort=True)[0]
    groups = validation_groups(targets, data.table["group"][rows].factorize()[0])
    idle = data.windows.take(data.table["idle"]) if np.any(data.table["idle"]) else None
    return TrainingSet(data.windows.take(rows), data.labels, targets, groups, idle, data.shows_fill)


def _fit_levels(
    data: "Dataset", settings: Settings, loudness_only: bool, seed: int
) -> LevelEstimator | OwnRegressor | None:
    rows = data.wanted & data.table["level"].notna().to_numpy()
    levels, groups = data.table["level"].to_numpy()[rows], data.table["group"][rows].factorize()[0]
    if len(np.unique(levels)) < 2:
        if not data.labels:
            raise MillwatchError(
                "All the recordings have one level. Add a recording at another, such as empty or full."
            )
        return None
    classes = level_classes(levels, groups)
    if isinstance(settings, OwnEstimator) and settings.is_regressor:
        return OwnRegressor.fit(
            settings, data.windows.take(rows), levels, validation_groups(classes, groups), seed
        )
    return LevelEstimator.fit(
        data.windows.take(rows),
        levels,
        validation_groups(classes, groups),
        split_in_time=bool(classes.any() or not groups.any()),
        loudness_only=loudness_only,
        seed=seed,
    )
