"""How a model does on held-out windows once the installation has changed."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from millwatch.evaluation.metrics import figures_of
from millwatch.features.windows import Windows
from millwatch.methods.experts import describe_reliance
from millwatch.model.health import SPREAD
from millwatch.model.model import Model
from millwatch.model.training.augmentation import map_changed, spread_over
from millwatch.model.training.changes import Change
from millwatch.model.training.dataset import Dataset
from millwatch.wording import number, share

UNCHANGED, DEAD_SENSOR = "none", "one sensor dead"
CHANGES = {
    UNCHANGED: Change(),
    "gains up to 6 dB off": Change(gain_db=6),
    "sensors mounted anew": Change(mounting_db=6),
    "a neighbour 15 dB under": Change(noise_under_db=(15, 15)),
    "noise floor up to 6 dB higher": Change(floor_db=6),
    "resonances up to 2 % off": Change(wear=0.02),
    "every frequency up to 2 % off": Change(drift=0.02),
    DEAD_SENSOR: Change(),
}
COLUMNS: dict[str, tuple[str, Callable[[float], str]]] = {
    "trusted": ("ok or degraded", share),
    "balanced_accuracy": ("balanced accuracy", share),
    "mean_absolute_error": ("mean error", number),
    "coverage": ("inside their interval", share),
}
"""The title and the form of each column of the scores."""

# Every window is read once after each change. With this many, that costs about as much as one more fold.
_MOST_WINDOWS, _FEWEST_WINDOWS, _MOST_SAMPLES = 128, 32, 1 << 22

Predict = Callable[[Model, Dataset, NDArray[np.intp]], pd.DataFrame]


@dataclass(frozen=True)
class ChangeScores:
    """The first method's scores on a sample of the held-out windows, before and after each simulated change."""

    table: pd.DataFrame
    """By change: `trusted`, the share that is `ok` or `degraded`; `balanced_accuracy`; and for a level,
    `mean_absolute_error` and `coverage`. Unfamiliar windows are scored by their best guess."""
    n_windows: int
    relies_on: dict[str, float]
    level_relies_on: dict[str, float]
    """Each feature group's share of the label and of the level, as means over the folds."""

    @property
    def reliance(self) -> str:
        """Sentences on which features the label and the level rely on."""
        shares = {"label": self.relies_on, "level": self.level_relies_on}
        return " ".join(
            f"The {what} relies on {describe_reliance(each)}." for what, each in shares.items() if each
        )

    def to_dict(self) -> dict[str, Any]:
        return {**vars(self), "table": json.loads(self.table.to_json(orient="index"))}


class ChangeTrial:
    """Applies each change once to a sample of the windows. Each fold's model then reads its held-out ones."""

    def __init__(self, rows: NDArray[np.intp], changed: dict[str, Dataset]) -> None:
        self._rows, self._changed = rows, changed
        self._parts: list[pd.DataFrame] = []
        self._shares: list[tuple[dict[str, float], dict[str, float]]] = []

    @classmethod
    def of(cls, data: Dataset, seed: int) -> Self:
        window = data.windows.format
        most = np.clip(_MOST_SAMPLES // (window.n_channels * window.n_times), _FEWEST_WINDOWS, _MOST_WINDOWS)
        rows = np.sort(spread_over(data, int(most)))
        names = [name for name in CHANGES if len(rows) and (name != DEAD_SENSOR or window.n_channels > 1)]
        # Training draws its own changes from `seed`, so the test must use another seed.
        return cls(rows, {name: _changed(data, rows, name, seed + 1) for name in names})

    def read(self, model: Model, test: NDArray[np.bool_], predict: Predict) -> None:
        estimator = model.estimator
        of_label = {} if model.states else getattr(estimator.classifier, "view_weights", {})
        self._shares.append((of_label, estimator.levels.view_weights if estimator.levels else {}))
        if len(own := np.flatnonzero(test[self._rows])):
            self._parts += [
                predict(model, data, own).assign(change=name) for name, data in self._changed.items()
            ]

    def scores(self) -> ChangeScores | None:
        if not self._parts:
            return None
        by_change = pd.concat(self._parts).groupby("change", sort=False)
        figures = pd.DataFrame({name: figures_of(rows) for name, rows in by_change}).T
        table = figures.filter(list(COLUMNS)).dropna(axis=1, how="all")
        shares = (
            pd.DataFrame(each).fillna(0).mean().to_dict()
            for each in map(list, zip(*self._shares, strict=True))
        )
        return ChangeScores(table, int(by_change.size().max()), *shares)


def _changed(data: Dataset, rows: NDArray[np.intp], name: str, seed: int) -> Dataset:
    some, window = data.take(rows), data.windows.format
    if name == UNCHANGED:
        return some
    if name == DEAD_SENSOR:
        some.vitals[np.arange(len(rows)), np.arange(len(rows)) % window.n_channels, SPREAD] = 0
        return some
    parts = map_changed(
        lambda samples: [samples], data, rows, [CHANGES[name]] * len(rows), seed, "Changing windows"
    )
    return replace(some, windows=Windows.of(np.concatenate([x for [x] in parts]), window))
