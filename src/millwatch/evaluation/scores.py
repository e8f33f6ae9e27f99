"""One method's held-out scores, and the name that they go under."""

import json
import logging
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from millwatch.evaluation.events import EventScores
from millwatch.evaluation.metrics import ClassScores, LevelScores, figures_of
from millwatch.model.estimator import BASELINE

_log = logging.getLogger("millwatch")


def level_method_of(method: str) -> str:
    """Name the method that estimates the level in a model of `method`. Only loudness has a level of its own."""
    return BASELINE if method == BASELINE else "auto"


def method_behind_states(method: str) -> str:
    """Name the method that is scored when bounds derive the label, and warn if that is not `method`."""
    if (behind := level_method_of(method)) != method:
        _log.warning(
            f"With bounds, the label is derived from the level, which {behind} estimates. So {behind} is scored, not "
            f"{method}. To score {method}, give the recordings labels and leave out --bounds."
        )
    return behind


def shown_name(method: str) -> str:
    return "loudness alone" if method == BASELINE else method


@dataclass(frozen=True)
class Scores:
    """One method's results on the held-out windows. Windows with a sensor fault are counted, but not scored."""

    predictions: pd.DataFrame
    """The prediction rows, with `true_label`, `true_level`, `group` and `fold`."""
    classes: ClassScores | None
    levels: LevelScores | None
    events: EventScores | None = None
    level_method: str | None = None
    """The name of a regressor, whose level is its own."""

    @classmethod
    def of(cls, predictions: pd.DataFrame) -> Self:
        order = [column[2:] for column in predictions if column.startswith("p_")]
        rows = predictions.dropna(subset=["label", "true_label"])
        classes = (
            None if rows.empty else ClassScores.of(rows["true_label"], rows["label"], rows["group"], order)
        )
        rows = (
            predictions.dropna(subset=["level", "true_level"]) if "level" in predictions else predictions[:0]
        )
        return cls(predictions, classes, None if rows.empty else LevelScores.of(rows))

    @property
    def statuses(self) -> dict[str, int]:
        """The number of windows that have each status."""
        return {str(status): int(n) for status, n in self.predictions["status"].value_counts().items()}

    def figures(self) -> dict[str, float]:
        """Return the main scores by name. Each one that has a 95 % interval is followed by its two ends."""
        figures = {}
        for name, value in figures_of(self.predictions).items():
            figures[name] = value
            for part in self.classes, self.levels:
                if interval := getattr(part, f"{name}_interval", None):
                    figures[f"{name}_low"], figures[f"{name}_high"] = interval
        return figures

    def to_dict(self) -> dict[str, Any]:
        plain: dict[str, Any] = {"statuses": self.statuses}
        if classes := self.classes:
            plain |= {
                **vars(classes),
                "labels": list(classes.confusion.index),
                "confusion": classes.confusion.to_numpy().tolist(),
                "by_class": classes.by_class.to_dict("index"),
            }
        if self.levels:
            plain["level"] = vars(self.levels)
        if self.events:
            plain["events"] = self.events.to_dict()
        # JSON has no NaN.
        return json.loads(json.dumps(plain), parse_constant=lambda _: None)


def by_level_method(methods: Mapping[str, Scores]) -> dict[str, Scores]:
    """List the scores under the method that estimated their level. A shared level is listed once."""
    found: dict[str, Scores] = {}
    for name, scores in methods.items():
        found.setdefault(scores.level_method or level_method_of(name), scores)
    return found
