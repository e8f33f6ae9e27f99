"""Scoring methods by grouped cross-validation, or a trained model on new recordings."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from millwatch import progress
from millwatch.errors import MillwatchError
from millwatch.evaluation.results import Evaluation, Scores
from millwatch.evaluation.splits import split
from millwatch.methods.method import Settings
from millwatch.model.dataset import Data, Dataset, cut_dataset, list_stretches, load_dataset
from millwatch.model.estimator import Estimator, resolve_settings
from millwatch.model.intake import ChannelChoice, Source
from millwatch.model.model import Model, load_model
from millwatch.model.training import BASELINE, fit_model, screen


def evaluate(
    data: Data,
    method: str | Sequence[str] = "auto",
    window_s: float = 1.0,
    *,
    model: Model | str | os.PathLike[str] | None = None,
    folds: int | None = None,
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    labels: str | Sequence[str] | None = None,
    idle: str | os.PathLike[str] | None = None,
    rate_hz: float | None = None,
    channels: ChannelChoice = None,
) -> Evaluation:
    """Score one method or several on the same grouped splits, beside loudness alone.

    With `model`, score that model on `data` instead; it brings its own method and window. `folds` sets the
    number of folds. The other parameters are those of `millwatch.train`.
    """
    if model is not None:
        model = model if isinstance(model, Model) else load_model(model)
        stretches = [stretch for stretch in list_stretches(data, labels=labels) if stretch.wanted]
        sources = (Source.open(stretch.entry, rate_hz, channels) for stretch in stretches)
        return _score_model(
            model, cut_dataset(stretches, sources, model.window, model.channels, owner="the model")
        )
    resolved = resolve_settings([method] if isinstance(method, str) else method, settings)
    stretches = list_stretches(data, labels=labels, idle=idle)
    dataset = load_dataset(stretches, window_s=window_s, rate_hz=rate_hz, channels=channels)
    return cross_validate(dataset, resolved, folds, seed)


def cross_validate(data: Dataset, methods: dict[str, Settings], n_folds: int | None, seed: int) -> Evaluation:
    """Train on each fold's other groups, and score all the held-out windows together."""
    if len(data.labels) == 1:
        raise MillwatchError(
            f"There is only one class, {data.labels[0]}, so nothing can be told apart. Add recordings of another state."
        )
    wanted, groups = data.wanted, data.table["group"]
    plan = split(data.table[wanted], n_folds)
    units = np.zeros(len(wanted), np.intp)
    units[wanted] = plan.units
    rows: dict[str, list[pd.DataFrame]] = {name: [] for name in [*methods, BASELINE]}
    for train_mask, test_mask in progress.track(plan.folds, "Cross-validating"):
        train, test = np.zeros((2, len(wanted)), bool)
        train[wanted], test[wanted] = train_mask, test_mask
        # Idle noise is learnt from too, so that of a held-out group stays out, unless there is no other.
        noise = ~wanted & ~groups.isin(set(groups[test]) - set(groups[train])).to_numpy()
        health, healthy = screen(data.take(train | (noise if noise.any() else ~wanted)))
        (first, settings), *others = methods.items()
        model = fit_model(healthy, health, first, settings, seed)
        estimators = [
            model.estimator,
            *(Estimator.fit(healthy, *other, seed) for other in others),
            model.baseline,
        ]
        for name, estimator in {estimator.method: estimator for estimator in estimators}.items():
            rows[name].append(_held_out_rows(replace(model, estimator=estimator), data, test, units))
    scores = {
        name: Scores.of(pd.concat(parts).sort_index().reset_index(drop=True)) for name, parts in rows.items()
    }
    return Evaluation(scores, plan.description, plan.caveat)


def _score_model(model: Model, data: Dataset) -> Evaluation:
    everything, units = data.wanted, pd.factorize(data.table["group"])[0]
    scores = {
        estimator.method: Scores.of(
            _held_out_rows(replace(model, estimator=estimator), data, everything, units)
        )
        for estimator in (model.estimator, model.baseline)
    }
    seen = data.table["file"][
        data.table["fingerprint"].isin({row["fingerprint"] for row in model.trained_on})
    ].unique()
    caveat = None
    if len(seen):
        caveat = (
            f"The score is optimistic: the model was trained on {len(seen)} of these recordings, such as {seen[0]}. "
            "Score it on new recordings, or leave out --model to cross-validate."
        )
    return Evaluation(scores, "scored by the trained model", caveat)


def _held_out_rows(
    model: Model, data: Dataset, test: NDArray[np.bool_], units: NDArray[np.intp]
) -> pd.DataFrame:
    table = data.table[test]
    times = table["start_s"].to_numpy(), table["end_s"].to_numpy()
    rows = model.read_windows(data.windows.take(test), data.vitals[test], *times).to_frame(
        table["file"].array
    )
    rows.index = table.index
    return rows.assign(
        true_label=table["label"], true_level=table["level"], group=table["group"], unit=units[test]
    )
