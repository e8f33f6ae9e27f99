"""Scoring methods by grouped cross-validation, or a trained model on new recordings."""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from millwatch import progress
from millwatch.errors import MillwatchError
from millwatch.evaluation.events import EventScores
from millwatch.evaluation.results import Evaluation, Scores
from millwatch.evaluation.splits import Split, split
from millwatch.methods.method import Settings
from millwatch.model.dataset import Data, Dataset, Stretch, cut_dataset, list_stretches, load_dataset
from millwatch.model.estimator import Estimator, resolve_settings
from millwatch.model.intake import ChannelChoice, Source
from millwatch.model.listening import listen
from millwatch.model.model import Model, load_model
from millwatch.model.readings import UNFAMILIAR
from millwatch.model.states import Bounds, LoadStates, Names
from millwatch.model.training import choose_states, fit_model, screen
from millwatch.recordings import Entry

log = logging.getLogger("millwatch")

Trial = tuple[Model, NDArray[np.bool_]]
"""A model, and the windows to test it on."""


def evaluate(
    data: Data,
    method: str | Sequence[str] = "auto",
    window_s: float = 1.0,
    *,
    model: Model | str | os.PathLike[str] | None = None,
    event: str | None = None,
    folds: int | None = None,
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    labels: str | Sequence[str] | None = None,
    bounds: Bounds | None = None,
    states: Names = None,
    idle: str | os.PathLike[str] | None = None,
    rate_hz: float | None = None,
    channels: ChannelChoice = None,
) -> Evaluation:
    """Score one method or several on the same grouped splits, beside loudness alone.

    Parameters
    ----------
    model
        Score this model on `data` instead. It brings its own method and window.
    event
        Also score this label as events, by listening to each held-out file whole. `"unfamiliar"` scores the
        stretches whose label the model does not know.
    folds
        The number of folds. By default one a group up to 10 groups, and 5 beyond that.

    The other parameters are those of `millwatch.train`.
    """
    stretches = list_stretches(data, labels=labels, idle=idle, need_labels=model is None or event is None)
    if model is None:
        methods = resolve_settings([method] if isinstance(method, str) else method, settings)
        load_states = choose_states(bounds, states, stretches)
        dataset = load_dataset(stretches, window_s=window_s, rate_hz=rate_hz, channels=channels)
        if event is None:
            dataset.require_contrast()
        plan = split(dataset.table[dataset.wanted], folds)
        trials: Iterable[Trial] = fold_trials(dataset, plan, methods, seed, load_states)
    else:
        model = model if isinstance(model, Model) else load_model(model)
        model = model if bounds is None else model.with_states(bounds, states)
        stretches = [stretch for stretch in stretches if stretch.wanted]
        _check_labels(model, stretches, event)
        sources = (Source.open(stretch.entry, rate_hz, channels) for stretch in stretches)
        dataset = cut_dataset(
            stretches, sources, model.window, model.channels, owner="the model", every_class=False
        )
        plan = Split(
            [], pd.factorize(dataset.table["group"])[0], "scored by the trained model", _seen(model, dataset)
        )
        trials = [(replace(model, estimator=e), dataset.wanted) for e in (model.estimator, model.baseline)]
    if event is None:
        return score_trials(dataset, plan, trials)
    entries = [stretch.entry for stretch in stretches]
    return _score_with_events(dataset, plan, trials, event, entries, rate_hz, channels)


def _score_with_events(
    dataset: Dataset,
    plan: Split,
    trials: Iterable[Trial],
    event: str,
    entries: Sequence[Entry],
    rate_hz: float | None,
    channels: ChannelChoice,
) -> Evaluation:
    """Each model also listens to its held-out files whole, before the next one is trained."""
    heard: dict[str, list[EventScores]] = {}

    def listening() -> Iterator[Trial]:
        files = dataset.table["file"]
        for trained, test in trials:
            if shared := set(files[test]) & set(files[dataset.wanted & ~test]):
                raise MillwatchError(
                    f"{min(shared)}: events are scored on whole files, but this one would be partly trained on. "
                    "Give each file one group, with the event in two groups or more, or score a trained --model."
                )
            rule, is_first = trained.event_rule(event), trained.method == next(iter(heard), trained.method)
            # Novelty does not depend on the method, so only the first one shows its events.
            if rule.target != UNFAMILIAR or is_first:
                tested = set(files[test])
                held_out = [entry for entry in entries if entry.file in tested or not plan.folds]
                heard.setdefault(trained.method, []).extend(
                    EventScores.of(trained, event, run.file, run.readings, run.spans)
                    for run in listen(trained, rule, held_out, rate_hz, channels)
                )
            yield trained, test

    evaluation = score_trials(dataset, plan, listening())
    scores = {
        name: replace(evaluation.scores[name], events=EventScores.join(parts))
        for name, parts in heard.items()
    }
    return replace(evaluation, scores=evaluation.scores | scores)


def fold_trials(
    data: Dataset, plan: Split, methods: dict[str, Settings], seed: int, states: LoadStates | None = None
) -> Iterator[Trial]:
    """For each fold, a model of each method and of loudness alone, trained on the fold's other windows."""
    wanted, groups = data.wanted, data.table["group"]
    for train_mask, test_mask in progress.track(plan.folds, "Cross-validating"):
        train, test = np.zeros((2, len(wanted)), bool)
        train[wanted], test[wanted] = train_mask, test_mask
        # Idle noise is learnt from too, so that of a held-out group stays out, unless there is no other.
        noise = ~wanted & ~groups.isin(set(groups[test]) - set(groups[train])).to_numpy()
        health, healthy = screen(data.take(train | (noise if noise.any() else ~wanted)))
        (first, settings), *others = methods.items()
        model = fit_model(healthy, health, first, settings, seed, states)
        estimators = [
            model.estimator,
            *(Estimator.fit(healthy, *other, seed) for other in others),
            model.baseline,
        ]
        for estimator in {estimator.method: estimator for estimator in estimators}.values():
            yield replace(model, estimator=estimator), test


def score_trials(data: Dataset, plan: Split, trials: Iterable[Trial]) -> Evaluation:
    """Score each method on all its held-out windows together."""
    table = data.table.assign(unit=0)
    table.loc[data.wanted, "unit"] = plan.units
    rows: dict[str, list[pd.DataFrame]] = {}
    for model, test in trials:
        tested = table[test]
        times = tested["start_s"].to_numpy(), tested["end_s"].to_numpy()
        frame = model.read_windows(data.windows.take(test), data.vitals[test], *times).to_frame(
            tested["file"].array
        )
        frame.index = tested.index
        truth = {"true_label": _true_labels(model, tested), "true_level": tested["level"]}
        rows.setdefault(model.method, []).append(
            frame.assign(**truth, group=tested["group"], unit=tested["unit"])
        )
    scores = {
        name: Scores.of(pd.concat(parts).sort_index().reset_index(drop=True)) for name, parts in rows.items()
    }
    return Evaluation(scores, plan.description, plan.caveat)


def _true_labels(model: Model, table: pd.DataFrame) -> pd.Series:
    """In the model's spelling, or from the true level where the model's labels are load states.

    A model of normal running alone always gives its one label, which is no answer to score.
    """
    if len(model.labels) < 2:
        return pd.Series(index=table.index, dtype="str")
    spelling = {label.casefold(): label for label in model.labels}
    labels = table["label"].map(lambda label: spelling.get(label.casefold(), label), na_action="ignore")
    if model.states:
        derived = np.array(model.states.names, object)[model.states.index(table["level"].to_numpy())]
        labels = labels.astype(object).where(table["level"].isna(), derived)
    return labels.astype("str")


def _check_labels(model: Model, stretches: Sequence[Stretch], event: str | None) -> None:
    """Labels spelt otherwise than the model's would score as mistakes, or as events."""
    given = {
        s.entry.label for s in stretches if s.entry.label and not (model.states and s.entry.level is not None)
    }
    unknown = sorted(label for label in given if model.is_event(label, UNFAMILIAR))
    if not unknown or not model.labels:
        return
    message = f"The model knows {', '.join(model.labels)}, and not {', '.join(unknown)}."
    if len(unknown) == len(given) and (len(unknown) > 1 or not event) and not model.has_levels:
        raise MillwatchError(f"{message} Use the model's labels.")
    is_novelty = event and model.event_rule(event).target == UNFAMILIAR
    if is_novelty or len(model.labels) > 1:
        log.warning(
            "%s What it does not know counts as %s.", message, "an event" if is_novelty else "a mistake"
        )


def _seen(model: Model, data: Dataset) -> str | None:
    trained_on = {row["fingerprint"] for row in model.trained_on}
    seen = data.table["file"][data.table["fingerprint"].isin(trained_on)].unique()
    if not len(seen):
        return None
    return (
        f"The score is optimistic: the model was trained on {len(seen)} of these recordings, such as {seen[0]}. "
        "Score it on new recordings, or leave out --model to cross-validate."
    )
