"""The outcome of an evaluation, as objects, as plain data and as text."""

import json
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from millwatch.evaluation.events import EventScores
from millwatch.evaluation.metrics import ClassScores, LevelScores
from millwatch.model.estimator import BASELINE


def shown_name(method: str) -> str:
    return "loudness alone" if method == BASELINE else method


@dataclass(frozen=True)
class Scores:
    """One method's held-out results. Windows with a sensor fault are counted, and not scored."""

    predictions: pd.DataFrame
    """The prediction rows, with `true_label`, `true_level` and `group`."""
    classes: ClassScores | None
    levels: LevelScores | None
    events: EventScores | None = None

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
        return {str(status): int(n) for status, n in self.predictions["status"].value_counts().items()}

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


@dataclass(frozen=True, repr=False)
class Evaluation:
    """The scores of each method and of loudness alone, all on the same held-out windows."""

    scores: dict[str, Scores]
    """By method, in the order asked for, with `"loudness"` last."""
    split: str
    caveat: str | None
    """Why the scores are optimistic, if they are."""

    @property
    def method(self) -> str:
        """The first method. `predictions`, `accuracy` and the like are its figures."""
        return next(iter(self.scores))

    @property
    def level_method(self) -> str:
        """Every method but loudness takes its level from the views of auto."""
        return BASELINE if self.method == BASELINE else "auto"

    @property
    def baseline(self) -> Scores:
        return self.scores[BASELINE]

    @property
    def predictions(self) -> pd.DataFrame:
        return self.scores[self.method].predictions

    @property
    def classes(self) -> ClassScores | None:
        return self.scores[self.method].classes

    @property
    def levels(self) -> LevelScores | None:
        return self.scores[self.method].levels

    @property
    def events(self) -> EventScores | None:
        return self.scores[self.method].events

    @property
    def accuracy(self) -> float | None:
        return self.classes.accuracy if self.classes else None

    @property
    def balanced_accuracy(self) -> float | None:
        return self.classes.balanced_accuracy if self.classes else None

    def to_dict(self) -> dict[str, Any]:
        """What `millwatch evaluate --json` prints."""
        return {
            "split": self.split,
            "optimistic": self.caveat is not None,
            "caveat": self.caveat,
            "n_windows": len(self.predictions),
            "n_groups": self.predictions["group"].nunique(),
            "methods": {method: scores.to_dict() for method, scores in self.scores.items()},
        }

    def __repr__(self) -> str:
        from millwatch.evaluation.summary import summarise

        return summarise(self)
