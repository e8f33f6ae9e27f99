"""From a data set to models: the one function that `train` and every fold of `evaluate` call."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from millwatch import progress
from millwatch.cores import parallel_map
from millwatch.dsp.signals import count
from millwatch.errors import MillwatchError
from millwatch.methods.method import Settings
from millwatch.methods.scikit_learn import reads_level
from millwatch.model.estimator import BASELINE, Estimator
from millwatch.model.health import HealthLimits
from millwatch.model.labels import Role, find_label, with_role
from millwatch.model.model import Model
from millwatch.model.readings import UNFAMILIAR
from millwatch.model.states import LoadStates
from millwatch.model.stops import StopRule
from millwatch.model.training.augmentation import with_copies
from millwatch.model.training.contamination import Contamination
from millwatch.model.training.dataset import Dataset
from millwatch.model.training.guarding import is_to_guard, report_guard, train_guard
from millwatch.model.training.whole_turns import turns_steadily
from millwatch.model.turning import Turning
from millwatch.model.upkeep import Upkeep
from millwatch.novelty.check import KnownWindows
from millwatch.novelty.detector import NoveltyDetector
from millwatch.novelty.impacts.training import Trained
from millwatch.wording import counted, listed

log = logging.getLogger("millwatch")


def fit_models(
    data: Dataset,
    methods: Mapping[str, Settings],
    seed: int,
    states: LoadStates | None = None,
    *,
    report: bool = False,
) -> dict[str, Model]:
    """A model of each method, and last one of loudness alone. They differ only in what gives the label.

    With `report`, the user is told what was left out of the data, and why.
    """
    seed = count("seed", seed, 0)
    check_learnable(data)
    if data.channels.tacho:
        data = _while_turning(data, report)
    health, healthy = screen(data)
    if report:
        _report_faults(data, health)
    data, guard = _copies_and_guard(data, healthy, seed)
    healthy = data.take(health.healthy(data.vitals))
    contamination = Contamination.find(healthy, guard, seed)
    estimators = _fit_estimators(contamination.to_learn(healthy), methods, seed)
    known = _known_windows(healthy, contamination)
    common = Model(
        window=data.windows.format,
        channels=data.channels,
        estimator=estimators[BASELINE],
        baseline=estimators[BASELINE],
        health=health,
        novelty=NoveltyDetector.fit(known, has_tacho=data.channels.tacho is not None),
        stop=StopRule.fit(known.windows),
        upkeep=_upkeep(healthy),
        impacts=guard.detector if guard else None,
        turning=_turning(healthy) if data.channels.tacho else None,
        removes_spikes=not data.has_levels,
        trained_roles=healthy.roles,
        states=states,
        event_rules={},
        seed=seed,
        trained_on=_segments_of(healthy),
        level_name=data.level_name,
        level_unit=data.level_unit,
    )
    if report:
        contamination.report(healthy)
        report_guard(healthy, guard)
    return {method: common.with_estimator(estimator) for method, estimator in estimators.items()}


def check_learnable(data: Dataset) -> None:
    if find_label(UNFAMILIAR, data.labels):
        raise MillwatchError(
            f"{UNFAMILIAR} is a status, and cannot be a label. Give those segments their true label."
        )


def screen(data: Dataset) -> tuple[HealthLimits, Dataset]:
    """The limits of a healthy sensor, and the windows within them."""
    health = HealthLimits.fit(data.vitals, _classes(data.table)[0])
    return health, data.take(health.healthy(data.vitals))


def _copies_and_guard(data: Dataset, healthy: Dataset, seed: int) -> tuple[Dataset, Trained | None]:
    """The detector of impacts needs no copies, and leaves cores idle between its rounds, so both are made at once."""
    if not is_to_guard(healthy):
        return with_copies(data, seed), None
    jobs: list[Callable[[], Any]] = [lambda: train_guard(healthy, seed), lambda: with_copies(data, seed)]
    with progress.task("Learning the impacts of the feed", None):
        guard, data = parallel_map(lambda job: job(), jobs)
    return data, guard


def _report_faults(data: Dataset, health: HealthLimits) -> None:
    if len(rows := np.flatnonzero(~health.healthy(data.vitals))):
        [first], files = health.reasons(data.vitals[rows[:1]], data.channels), data.table["file"].iloc[rows]
        log.warning(
            f"{len(rows)} windows are left out for a sensor fault, in {listed(files.unique())}. In the first, {first}."
        )


def _fit_estimators(data: Dataset, methods: Mapping[str, Settings], seed: int) -> dict[str, Estimator]:
    """Every method but loudness and a regressor takes its level from the same features, so that is fitted once."""
    estimators: dict[str, Estimator] = {}
    levels = None
    for method, settings in {**methods, BASELINE: Settings()}.items():
        if reads_level(settings):
            estimators[method] = Estimator.fit(data, method, settings, seed)
        elif levels and data.labels and method != BASELINE:
            labelled = replace(data, table=data.table.assign(level=np.nan))
            estimators[method] = replace(Estimator.fit(labelled, method, settings, seed), levels=levels)
        else:
            estimators[method] = Estimator.fit(data, method, settings, seed)
            levels = levels if method == BASELINE else estimators[method].levels
    return estimators


def _upkeep(data: Dataset) -> Upkeep | None:
    rows = data.wanted & data.table["level"].notna().to_numpy()
    return (
        Upkeep.fit(data.windows.take(rows), data.table["level"].to_numpy()[rows]) if data.has_levels else None
    )


def _while_turning(data: Dataset, report: bool) -> Dataset:
    """A window from a mill that stood still would teach its level, or its label, to the sound of the neighbours."""
    is_stop = data.table["label"].isin(with_role(data.roles, Role.STOPPED)).to_numpy()
    kept = turns_steadily(data.windows) | is_stop | ~data.wanted
    if report and not kept.all():
        files = listed(data.table["file"][~kept].unique())
        log.warning(
            f"The tacho shows no steady turning in {counted((~kept).sum(), 'window')}, left out of {files}."
        )
    return data.take(kept)


def _turning(data: Dataset) -> Turning:
    data = data.take(data.wanted)
    return Turning.fit(data.windows, data.table["level"].to_numpy())


def _classes(table: pd.DataFrame) -> tuple[NDArray[np.intp], tuple[str | None, ...]]:
    """Windows that should look alike, and their labels. The level varies smoothly, so all with one are a class."""
    labels = table["label"]
    if table["level"].nunique() > 1:
        labels = labels.mask(labels.isin(labels[table["level"].notna()]))
    classes, names = pd.factorize(labels, use_na_sentinel=False)
    return classes, tuple(None if pd.isna(name) else name for name in names)


def _known_windows(data: Dataset, contamination: Contamination) -> KnownWindows:
    """Rare foreign bodies are left out, so that they stay unfamiliar."""
    is_foreign = data.table["label"].isin(contamination.unfamiliar_labels).to_numpy()
    kept = data.wanted & ~contamination.mislabelled & ~is_foreign
    data = data.take(kept)
    (classes, labels), groups = _classes(data.table), pd.factorize(data.table["group"])[0]
    loads = (Role.UNDERLOAD, Role.NORMAL, Role.OVERLOAD)
    is_load = np.array([label is None or data.roles.get(label) in loads for label in labels], bool)
    return KnownWindows(data.windows, labels, classes, groups, is_load & data.shows_fill)


def _segments_of(data: Dataset) -> list[dict[str, Any]]:
    """A level from a historian changes within a segment, whose row then has the median."""
    about = ["file", "segment_start_s", "label", "group", "fingerprint"]
    segments = data.table[data.wanted].groupby(about, dropna=False, sort=False)["level"]
    table = segments.agg(level="median", n_windows="size").reset_index()
    table = table[[*about[:3], "level", *about[3:], "n_windows"]].rename(
        columns={"segment_start_s": "start_s"}
    )
    return table.astype(object).where(table.notna(), None).to_dict("records")
