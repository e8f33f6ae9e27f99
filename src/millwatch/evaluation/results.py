"""The outcome of an evaluation, as objects, as plain data and as text."""

from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

import pandas as pd

from millwatch.display import Table, blocks_as_html
from millwatch.errors import MillwatchError
from millwatch.evaluation.changes import ChangeScores
from millwatch.evaluation.comparison import Duel, Task
from millwatch.evaluation.events import EventScores
from millwatch.evaluation.metrics import ClassScores, LevelScores, figures_of
from millwatch.evaluation.scores import Scores, by_level_method
from millwatch.evaluation.splits import Optimism
from millwatch.evaluation.summary import summarise
from millwatch.model.estimator import BASELINE
from millwatch.wording import natural_order, titled


@dataclass(frozen=True, repr=False)
class Evaluation:
    """The result of `millwatch.evaluate`: the scores of each method and of loudness alone, on the same windows.

    Printing it gives a summary. `scores[name]` holds one method's `Scores`, and properties such as `accuracy` and
    `predictions` are short for those of the first method. `split` says in words how the windows were held out.

    See Also
    --------
    millwatch.report.evaluation_report
    """

    scores: dict[str, Scores]
    """By method, in the order asked for, with `"loudness"` last."""
    split: str
    optimism: Optimism | None
    level_name: str = "level"
    level_unit: str = ""
    changes: ChangeScores | None = None
    """The first method's scores after simulated changes of the installation, and what it relies on."""
    described: dict[str, str] = field(default_factory=dict)
    """For each method that was cross-validated, what was run. It is empty where a trained model was scored."""
    seed: int = 0
    truth_source: str = ""
    """Which of the plant's records gave the true values, in words. It is empty if the recordings came with labels."""
    bounds: tuple[float, ...] = ()
    """The levels that divide the load states, if the labels follow from the level."""

    @property
    def caveat(self) -> str | None:
        """Why the scores are optimistic and what to do about it, if they are."""
        return str(self.optimism) if self.optimism else None

    @property
    def method(self) -> str:
        """The name of the first method. `predictions`, `accuracy` and the like are its figures."""
        return next(iter(self.scores))

    @property
    def level_method(self) -> str:
        """The method whose level is scored in `levels`."""
        return next(iter(by_level_method(self.scores)))

    @property
    def baseline(self) -> Scores:
        """The scores of loudness alone."""
        return self.scores[BASELINE]

    @property
    def predictions(self) -> pd.DataFrame:
        """A row for each held-out window, with `true_label`, `true_level`, `group` and `fold`."""
        return self.scores[self.method].predictions

    @property
    def classes(self) -> ClassScores | None:
        """The scores of the labels, or None if there are no labels to score."""
        return self.scores[self.method].classes

    @property
    def levels(self) -> LevelScores | None:
        """The scores of the level, or None if there is no level."""
        return self.scores[self.method].levels

    @property
    def events(self) -> EventScores | None:
        """The scores of the events, or None unless `event` was given."""
        return self.scores[self.method].events

    @property
    def accuracy(self) -> float | None:
        """The share of windows that got the right label, from 0 to 1."""
        return self.classes.accuracy if self.classes else None

    @property
    def balanced_accuracy(self) -> float | None:
        """The mean over the classes of the share of windows that got the right label, from 0 to 1."""
        return self.classes.balanced_accuracy if self.classes else None

    def to_frame(self, by: str | None = None) -> pd.DataFrame:
        """Return the main scores as a table, with a row for each method.

        A score such as `accuracy` has its 95 % interval in `accuracy_low` and `accuracy_high`. `trusted` is the share
        of windows whose status is `ok` or `degraded`.

        With `by`, which is a column of `predictions` such as "group" or "fold", each method has a row for each of
        that column's values, without intervals. With "class", it has each class's precision, sensitivity,
        specificity and F1.
        """
        if by == "class":
            by_class = {name: each.classes.by_class for name, each in self.scores.items() if each.classes}
            if not by_class:
                raise MillwatchError("This evaluation scored no labels, so it has no figures by class.")
            return pd.concat(by_class, names=["method", by])
        if by is None:
            rows = {name: scores.figures() for name, scores in self.scores.items()}
        elif by in self.predictions:
            rows = {
                (name, value): figures_of(part)  # type: ignore[misc]
                for name, scores in self.scores.items()
                for value, part in sorted(scores.predictions.groupby(by), key=_by_value)
            }
        else:
            raise MillwatchError(
                f"by must be class, or a column of the predictions such as group or fold, not {by!r}."
            )
        table = pd.DataFrame.from_dict(rows, orient="index").rename_axis(["method", by] if by else "method")
        unscored = [name for name, scores in self.scores.items() if not scores.classes]
        # A method that lacks some of the intervals must not decide where their columns stand.
        table = table[list(dict.fromkeys([*max(rows.values(), key=len, default={}), *table]))]
        table.loc[table.index.isin(unscored, level=0), ["accuracy", "balanced_accuracy"]] = float("nan")
        return table.dropna(axis=1, how="all")

    def compare(self) -> pd.DataFrame:
        """Compare each pair of methods group by group, on the label and on the level.

        The rows are indexed by `method`, `against` and `task`. `lead` is by how much the method's balanced accuracy
        is higher, or its mean level error lower. `better` and `worse` count the groups, out of `n_groups`, in which
        it made smaller and larger errors. `p_value` is that of a two-sided sign test of those counts.
        """
        by_task: dict[Task, dict[str, Scores]] = {"label": self.scores, "level": by_level_method(self.scores)}
        rows = [
            (one, other, task, duel.lead, duel.better, duel.worse, duel.n_groups, duel.p_value)
            for task, scores in by_task.items()
            for one, other in combinations(scores, 2)
            if (duel := Duel.of(scores[one], scores[other], task))
        ]
        index = ["method", "against", "task"]
        columns = [*index, "lead", "better", "worse", "n_groups", "p_value"]
        return pd.DataFrame(rows, columns=columns).set_index(index)

    def to_dict(self) -> dict[str, Any]:
        """Return the figures as the plain data that `millwatch evaluate --json` prints."""
        return {
            "split": self.split,
            "optimistic": self.optimism is not None,
            "caveat": self.caveat,
            "n_windows": len(self.predictions),
            "n_groups": self.predictions["group"].nunique(),
            "level_method": self.level_method if self.levels else None,
            "level_name": self.level_name if self.levels else None,
            "level_unit": self.level_unit or None,
            "methods": {method: scores.to_dict() for method, scores in self.scores.items()},
            "changes": self.changes and self.changes.to_dict(),
        }

    def __repr__(self) -> str:
        return "\n\n".join(map(str, self._summary()))

    def _repr_html_(self) -> str:
        """What a notebook shows."""
        return blocks_as_html(self._summary())

    def _summary(self) -> list[str | Table]:
        return summarise(
            self.scores, self.split, self.caveat, titled(self.level_name, self.level_unit), self.changes
        )


def _by_value(group: tuple[Any, pd.DataFrame]) -> Any:
    """Sort texts with `day 2` before `day 10`."""
    return natural_order(group[0]) if isinstance(group[0], str) else group[0]
