"""One method with its settings, and what it has learnt."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import ValidationError

from millwatch.errors import MillwatchError
from millwatch.methods import find_method
from millwatch.methods.method import Method, Settings, Stored, TrainingSet
from millwatch.methods.windows import WindowFormat
from millwatch.model.dataset import Dataset
from millwatch.model.groups import validation_groups


def resolve_settings(methods: Sequence[str], given: Mapping[str, Any] | None) -> dict[str, Settings]:
    """Each method's checked settings. A given setting goes to every method that has one of that name."""
    types = {method: find_method(method).settings_type for method in methods}
    values = {name.replace("-", "_"): value for name, value in (given or {}).items()}
    known = dict.fromkeys(name for kind in types.values() for name in kind.model_fields)
    for name in values.keys() - known.keys():
        raise MillwatchError(
            f"{name!r} is no setting of {' or '.join(methods)}. The settings are: {', '.join(known) or 'none'}."
        )
    try:
        return {
            method: kind(**{name: value for name, value in values.items() if name in kind.model_fields})
            for method, kind in types.items()
        }
    except ValidationError as error:
        first = error.errors()[0]
        where = f"{first['loc'][0]}={first['input']!r}" if first["loc"] else "given"
        raise MillwatchError(f"The setting {where} is refused: {first['msg']}.") from error


@dataclass(frozen=True)
class Estimator:
    """The part of a model that answers. The rest decides whether to trust the answer."""

    method: str
    settings: Settings
    labels: tuple[str, ...]
    classifier: Method

    @classmethod
    def fit(cls, data: Dataset, method: str, settings: Settings, seed: int) -> Self:
        labels = data.labels
        if len(labels) < 2:
            raise MillwatchError(f"There is only one class, {labels[0]}. Add recordings of another state.")
        rows = data.wanted & data.table["label"].notna().to_numpy()
        targets = pd.Index(labels).get_indexer(data.table["label"][rows])
        groups = validation_groups(targets, pd.factorize(data.table["group"][rows])[0])
        idle = data.windows.take(data.table["idle"]) if np.any(data.table["idle"]) else None
        training = TrainingSet(data.windows.take(rows), labels, targets, groups, idle)
        return cls(method, settings, labels, find_method(method).fit(training, settings, seed))

    def describe(self) -> dict[str, Any]:
        return {
            "method": self.method,
            "settings": self.settings.model_dump(mode="json"),
            "labels": self.labels,
        }

    def parts(self, prefix: str) -> dict[str, Stored]:
        return {f"{prefix}classifier": self.classifier.store()}

    @classmethod
    def restore(
        cls, description: dict[str, Any], parts: dict[str, Stored], prefix: str, window: WindowFormat
    ) -> Self:
        kind = find_method(description["method"])
        settings = kind.settings_type(**description["settings"])
        classifier = kind.restore(parts[f"{prefix}classifier"], settings, window)
        return cls(description["method"], settings, tuple(description["labels"]), classifier)
