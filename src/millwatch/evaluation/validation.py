"""Scoring methods by grouped cross-validation, or a trained model on new recordings."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Unpack, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from millwatch import progress
from millwatch.cores import parallel_map, serial_blas
from millwatch.errors import MillwatchError
from millwatch.evaluation.changes import ChangeTrial
from millwatch.evaluation.contestants import Contestants
from millwatch.evaluation.events import EventScores
from millwatch.evaluation.results import Evaluation
from millwatch.evaluation.scores import Scores, method_behind_states
from millwatch.evaluation.splits import BY_TRAINED_MODEL, Split, check_whole_files, split, usable_noise
from millwatch.evaluation.trained import check_labels, seen_caveat
from millwatch.methods.method import Settings
from millwatch.model.estimator import BASELINE, need_samples
from millwatch.model.events.listing import Unwatched
from millwatch.model.events.replay import replay
from millwatch.model.labels import GivenRoles, find_label
from millwatch.model.model import Model, load_model
from millwatch.model.readings import UNFAMILIAR, Readings
from millwatch.model.states import Bounds, LoadStates, Names
from millwatch.model.training.augmentation import with_copies
from millwatch.model.training.dataset import Dataset, cut_dataset, load_dataset
from millwatch.model.training.fitting import check_learnable, fit_models
from millwatch.model.training.historian.records import RecordOptions, Records
from millwatch.model.training.labelled_windows import LabelledWindows, WindowSources
from millwatch.model.training.segments import Data, select
from millwatch.model.training.signal_groups import grouped_by_signal
from millwatch.model.training.truth import in_models_terms, with_truth
from millwatch.recordings import Entry
from millwatch.recordings.channels import ChannelChoice
from millwatch.recordings.clock.zones import Zone
from millwatch.recordings.source import Source

# Folds are trained in parallel up to this many windows in all. A larger fold keeps the cores busy by itself,
# and each needs a copy of the features.
_WINDOWS_AT_ONCE = 20_000
_READ_AT_ONCE = 1024
_OF_FEATURES = ["file", "start_s", "label", "level", "group"]

Trial = tuple[list[Model], NDArray[np.bool_]]
"""Models that differ only in their method, and the windows to test them on."""


def evaluate(
    data: Data | LabelledWindows,
    method: Any = "auto",
    window_s: float | None = None,
    *,
    model: Model | str | os.PathLike[str] | None = None,
    event: str | None = None,
    folds: int | None = None,
    changes: bool = True,
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    labels: str | Sequence[str] | None = None,
    roles: GivenRoles = None,
    bounds: Bounds | None = None,
    states: Names = None,
    idle: str | os.PathLike[str] | None = None,
    rate_hz: float | None = None,
    channels: ChannelChoice = None,
    tacho: str | int | None = None,
    historian: Any = None,
    tag: str | None = None,
    timezone: Zone = None,
    **options: Unpack[RecordOptions],
) -> Evaluation:
    """Measure how well one method, or several, can learn some labelled recordings.

    Whole groups of recordings are held out in turn, and everything is fitted on the others. Every method is scored
    on the same splits, beside a model that knows only the loudness.

    Parameters
    ----------
    data
        What `millwatch.train` takes, or what `millwatch.load_windows` returns.
    method
        A method's name, a subclass of `Method`, or a scikit-learn estimator of (n_windows, n_channels, n_times). A
        classifier learns the labels, and a regressor the level. To compare several, give a list, or a mapping such
        as `{"auto": "auto", "mine": estimator}`. In a mapping, a pair such as `("ewt-mfe-pnn", {"scales": 5})`
        gives a method settings of its own.
    model
        A trained model, or its file, to score on `data` instead. It brings its own method and window.
    event
        A label to score as events too, by searching each held-out file from start to end. `"unfamiliar"` scores
        the segments whose label the model does not know.
    folds
        The number of folds. By default there is one for each group up to 10 groups, and 5 beyond that.
    changes
        Whether to also score the first method after simulated changes of the installation, such as worn liners.
    settings
        Settings by name. Each goes to every method that is given by name alone and has such a setting.

    The other parameters are those of `millwatch.train`.

    Returns
    -------
    Evaluation
        The scores and the held-out predictions of each method. Print it for a summary.

    See Also
    --------
    millwatch.train, millwatch.explain, millwatch.report.evaluation_report

    Examples
    --------
    >>> from millwatch import Recording
    >>> noise, tone = np.random.default_rng(0).normal(size=(6, 3000)), np.sin(np.arange(3000))
    >>> quiet, ringing = ([Recording(x, 1000) for x in runs] for runs in (noise[:3], noise[3:] + 2 * tone))
    >>> evaluation = evaluate({"quiet": quiet, "ringing": ringing}, folds=3, changes=False)
    >>> evaluation.balanced_accuracy
    1.0
    """
    if (
        isinstance(data, pd.DataFrame)
        and list(data.columns[:5]) == _OF_FEATURES
        and (data.dtypes == "float32").any()
    ):
        raise MillwatchError(
            "This is a table of features, but evaluate needs the recordings or their windows. To score an estimator "
            "on these features, put millwatch.FeatureExtractor(rate_hz) before it in a pipeline."
        )
    records = Records.read(historian, tag, timezone, **options)
    if records.main and event is not None:
        raise MillwatchError(
            "Events are scored against a manifest or label tracks. Leave out --event, or --historian."
        )
    sources = WindowSources(data) if isinstance(data, LabelledWindows) else None
    if sources:
        for_files = {"event": event, "idle": idle, "rate_hz": rate_hz, "channels": channels, "tacho": tacho}
        sources.refuse(window_s, for_files | {"historian": records.main})
    given = sources.entries if sources else cast(Data, data)
    contestants = None
    if model is None:
        contestants = Contestants.of(method, settings)
        chosen = select(
            given, labels=labels, roles=roles, bounds=bounds, states=states, idle=idle, records=records
        )
        segments, load_states = chosen.segments, chosen.states
        contestants = contestants.behind_states() if load_states else contestants
        methods = contestants.methods
        light = None if need_samples(methods) else [BASELINE]
        if sources:
            dataset = cut_dataset(segments, sources.open, sources.window, sources.channels, "", methods=light)
        else:
            dataset = load_dataset(
                segments,
                window_s=window_s,
                is_mill=chosen.is_mill,
                rate_hz=rate_hz,
                channels=channels,
                tacho=tacho,
                methods=light,
            )
        dataset = with_truth(dataset, chosen)
        dataset = dataset if sources else grouped_by_signal(dataset, segments, rate_hz, channels)
        if event is None:
            dataset.require_contrast()
        else:
            check_whole_files(dataset.table[dataset.wanted], event)
        check_learnable(dataset)
        plan = split(dataset.table[dataset.wanted], folds)
        trials: Iterable[Trial] = fold_trials(dataset, plan, methods, seed, load_states)
    else:
        if roles or tacho:
            what = "role" if roles else "tacho"
            raise MillwatchError(f"A trained model brings its own {what}s. Leave out --{what}, or --model.")
        model = model if isinstance(model, Model) else load_model(model)
        model = model if bounds is None else model.with_states(bounds, states)
        load_states = model.states
        records = model.join_notes.corrected(records)
        chosen = select(given, labels=labels, need_labels=event is None, records=records)
        segments = [segment for segment in chosen.segments if segment.wanted]
        check_labels(model, segments, event)
        dataset = cut_dataset(
            segments,
            sources.opener_for(model.window)
            if sources
            else partial(Source.open, rate_hz=rate_hz, channels=channels),
            model.window,
            model.channels,
            owner="the model",
            every_class=False,
            methods=None if model.impacts else [model.method],
        )
        dataset = in_models_terms(with_truth(dataset, chosen, is_test=True), model, records)
        plan = Split([], BY_TRAINED_MODEL, seen_caveat(model, dataset))
        credited = method_behind_states(model.method) if model.states else model.method
        scored = {credited: replace(model, estimator=replace(model.estimator, method=credited))}
        scored.setdefault(BASELINE, model.with_estimator(model.baseline))
        trials = [(list(scored.values()), dataset.wanted)]
    if event is None:
        evaluation = score_trials(dataset, plan, trials, ChangeTrial.of(dataset, seed) if changes else None)
    else:
        entries = [segment.entry for segment in segments]
        evaluation = _score_with_events(dataset, plan, trials, event, entries, rate_hz, channels)
    evaluation = contestants.credited(evaluation) if contestants else evaluation
    evaluation = replace(evaluation, bounds=load_states.bounds if load_states else ())
    return replace(evaluation, seed=seed, truth_source=dataset.join_notes.describe(records))


def _score_with_events(
    dataset: Dataset,
    plan: Split,
    trials: Iterable[Trial],
    event: str,
    entries: Sequence[Entry],
    rate_hz: float | None,
    channels: ChannelChoice,
) -> Evaluation:
    """Score the windows, and also have each model search its held-out files for events from start to end."""
    files = dataset.table["file"]
    wanted = files[dataset.wanted]
    heard: dict[str, list[EventScores]] = defaultdict(list)
    unwatched = Unwatched()
    for _, test in plan.folds:
        if shared := set(wanted[test].unique()) & set(wanted[~test].unique()):
            raise MillwatchError(
                f"{min(shared)}: events are scored on whole files, but this one would be partly trained on. "
                "Give each file one group, or score a trained --model."
            )

    def hear(held_out: list[Entry], first: Model, model: Model) -> EventScores:
        rule = model.event_rule(event)
        signals = replay(model, rule, held_out, rate_hz, channels)
        for signal in signals if model is first else ():
            unwatched.add(rule, signal.name, signal.readings)
        return EventScores.of_signals(model, event, signals)

    def listening() -> Iterator[Trial]:
        for models, test in trials:
            tested = set(files[test].unique())
            held_out = [entry for entry in entries if entry.file in tested or not plan.folds]
            # Novelty does not depend on the method, so only the first one shows its events.
            listeners = models[:1] if models[0].event_rule(event).target == UNFAMILIAR else models
            each = parallel_map(partial(hear, held_out, models[0]), listeners)
            for model, part in zip(listeners, each, strict=True):
                heard[model.method].append(part)
            yield models, test

    evaluation = score_trials(dataset, plan, listening())
    unwatched.tell()
    scores = {
        name: replace(evaluation.scores[name], events=EventScores.join(parts))
        for name, parts in heard.items()
    }
    return replace(evaluation, scores=evaluation.scores | scores)


def fold_trials(
    data: Dataset, plan: Split, methods: dict[str, Settings], seed: int, states: LoadStates | None = None
) -> Iterator[Trial]:
    """For each fold, a model of each method and of loudness alone, trained on the fold's other windows."""
    wanted, groups, data = data.wanted, data.table["group"], with_copies(data, seed)

    def trial(fold: tuple[NDArray[np.bool_], NDArray[np.bool_]]) -> Trial:
        train, test = np.zeros((2, len(wanted)), bool)
        train[wanted], test[wanted] = fold
        train[~wanted] = usable_noise(groups[~wanted], groups[train], groups[test])
        models = list(fit_models(data.take(train), methods, seed, states).values())
        advance(1)
        return models, test

    # A method that reads the samples spreads its own work, and may share features between its folds.
    is_light = not need_samples(methods)
    at_once = max(1, _WINDOWS_AT_ONCE // len(wanted)) if is_light else 1
    with progress.task("Cross-validating", len(plan.folds)) as advance:
        for start in range(0, len(plan.folds), at_once):
            with serial_blas():
                trials = parallel_map(trial, plan.folds[start : start + at_once])
            yield from trials


def score_trials(
    data: Dataset, plan: Split, trials: Iterable[Trial], changes: ChangeTrial | None = None
) -> Evaluation:
    """Score each method on all its held-out windows together."""
    parts = defaultdict(list)
    for fold, (models, test) in enumerate(trials, 1):
        for model in models:
            parts[model.method].append(_predictions(model, data, np.flatnonzero(test)).assign(fold=fold))
        if changes:
            changes.read(models[0], test, _predictions)
    scores = {
        name: Scores.of(pd.concat(own).sort_index().reset_index(drop=True)) for name, own in parts.items()
    }
    return Evaluation(
        scores,
        plan.description,
        plan.optimism,
        data.level_name,
        data.level_unit,
        changes.scores() if changes else None,
    )


def _predictions(model: Model, data: Dataset, rows: NDArray[np.intp]) -> pd.DataFrame:
    """The prediction rows of some windows, with the truth beside them."""
    table = data.table.iloc[rows]
    start_s, end_s = table["start_s"].to_numpy(), table["end_s"].to_numpy()

    def read(start: int) -> Readings:
        some = slice(start, start + _READ_AT_ONCE)
        readings = model.read_windows(
            data.windows.take(rows[some]), data.vitals[rows[some]], start_s[some], end_s[some]
        )
        advance(len(readings))
        return readings

    with progress.task(f"Testing {model.method}", len(rows)) as advance, serial_blas():
        readings = Readings.join(parallel_map(read, range(0, len(rows), _READ_AT_ONCE)))
    readings.clock[:] = table[["time_s", "offset_s"]]
    frame = readings.to_frame(table["file"].array).set_axis(table.index)
    return frame.assign(
        true_label=_true_labels(model, table), true_level=table["level"], group=table["group"]
    )


def _true_labels(model: Model, table: pd.DataFrame) -> pd.Series:
    """Return each window's true label in the model's spelling, or derive it from the true level by the bounds.

    A model of normal running alone always gives its one label, so there is nothing to score.
    """
    if len(model.labels) < 2:
        return pd.Series(index=table.index, dtype="str")
    labels = table["label"].map(
        {x: find_label(x, model.labels) or x for x in table["label"].dropna().unique()}
    )
    if model.states:
        derived = np.array(model.states.names, object)[model.states.index(table["level"].to_numpy())]
        labels = labels.astype(object).where(table["level"].isna(), derived)
    return labels.astype("str")
