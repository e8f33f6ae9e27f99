"""Which sensors and frequency bands tell the classes, or the levels, apart."""

from collections.abc import Sequence
from itertools import pairwise, product

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from millwatch import progress
from millwatch.evaluation.splits import split
from millwatch.learn.committee import ClassCommittee, LevelCommittee
from millwatch.learn.embedding import Space
from millwatch.methods.auto import view_features, views_of
from millwatch.model.dataset import Data, list_stretches, load_dataset
from millwatch.model.groups import validation_groups
from millwatch.model.intake import ChannelChoice

_OCTAVES = 7
_VIEWS = ("bands", "log_lines", "envelope")


def explain(
    data: Data,
    window_s: float = 1.0,
    *,
    labels: str | Sequence[str] | None = None,
    rate_hz: float | None = None,
    channels: ChannelChoice = None,
) -> pd.DataFrame:
    """Score each octave of each sensor alone on held-out groups, and return them with the best first.

    The columns are `channel`, `low_hz`, `high_hz`, and the score: `balanced_accuracy`, or `level_error` (the mean
    absolute error) where there are levels and no labels. Then `db_<label>` says how much louder the band is in each
    class than on average, or `db_per_level` how it changes with the level.
    """
    dataset = load_dataset(
        list_stretches(data, labels=labels), window_s=window_s, rate_hz=rate_hz, channels=channels
    )
    by_label = len(dataset.labels) > 1
    dataset = dataset.take(
        dataset.wanted & dataset.table["label" if by_label else "level"].notna().to_numpy()
    )
    dataset.require_contrast()
    table, window = dataset.table, dataset.windows.format
    features, layout = view_features(dataset.windows), views_of(window).layout
    truth = pd.Index(dataset.labels).get_indexer(table["label"]) if by_label else table["level"].to_numpy()
    plan = split(table if by_label else table.assign(label=None), min(5, max(2, table["group"].nunique())))
    edges_hz = [0, *(window.rate_hz / 2 ** np.arange(_OCTAVES, 0, -1))]
    rows = []
    for channel, (low_hz, high_hz) in progress.track(
        list(product(range(window.n_channels), pairwise(edges_hz))), "Scoring each band"
    ):
        parts = [features[:, layout[name].of_channel(channel, low_hz, high_hz)] for name in _VIEWS]
        if not parts[0].size:
            continue
        answers = _held_out([part for part in parts if part.size], truth, plan.units, plan.folds, by_label)
        db = pd.Series(10 * np.log10(np.exp(parts[0].astype(np.float64)).mean(axis=1)))
        row = {"channel": dataset.channels.name(channel), "low_hz": low_hz, "high_hz": high_hz}
        if by_label:
            means = db.groupby(table["label"]).mean()
            row["balanced_accuracy"] = pd.Series(answers == truth).groupby(truth).mean().mean()
            row |= (means - means.mean()).add_prefix("db_").to_dict()
        else:
            row |= {
                "level_error": np.abs(answers - truth).mean(),
                "db_per_level": np.polyfit(truth, db, 1)[0],
            }
        rows.append(row)
    result = pd.DataFrame(rows)
    return result.sort_values(result.columns[3], ascending=not by_label, kind="stable", ignore_index=True)


def _held_out(
    parts: list[NDArray[np.float32]],
    truth: NDArray,
    units: NDArray[np.intp],
    folds: list[tuple[NDArray[np.bool_], NDArray[np.bool_]]],
    by_label: bool,
) -> NDArray:
    x, stops = np.hstack(parts), np.cumsum([0, *(part.shape[1] for part in parts)])
    spaces = [Space("", slice(*span), standardise=True) for span in pairwise(stops)]
    answers = np.empty_like(truth)
    for train, test in folds:
        if by_label:
            classes, targets = np.unique(truth[train], return_inverse=True)
            committee = ClassCommittee.fit(
                x[train], spaces, targets, validation_groups(targets, units[train]), 0
            )[0]
            answers[test] = classes[committee.probabilities(x[test]).argmax(axis=1)]
        else:
            groups = validation_groups(np.zeros(train.sum(), np.intp), units[train])
            answers[test] = LevelCommittee.fit(x[train], spaces, truth[train], groups, 0)[0].predict(x[test])
    return answers
