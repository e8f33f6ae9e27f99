"""Which sensors and frequency bands tell the classes, or the levels, apart."""

from collections.abc import Sequence
from itertools import pairwise, product
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from millwatch import progress
from millwatch.cores import parallel_map, serial_blas
from millwatch.evaluation.splits import split
from millwatch.features.sets import STANDARD
from millwatch.learn.committee import LevelCommittee
from millwatch.learn.embedding import Space
from millwatch.learn.folds import N_FOLDS, validation_groups
from millwatch.learn.scaling import Scaling
from millwatch.model.training.dataset import load_dataset
from millwatch.model.training.fitting import screen
from millwatch.model.training.segments import Data, select
from millwatch.recordings.channels import ChannelChoice

_OCTAVES = 7
_FEATURE_GROUPS = ("bands", "log_lines", "envelope")


def explain(
    data: Data,
    window_s: float = 1.0,
    *,
    labels: str | Sequence[str] | None = None,
    rate_hz: float | None = None,
    channels: ChannelChoice = None,
) -> pd.DataFrame:
    """Find which sensors and frequency bands tell the classes, or the levels, apart.

    Each octave band of each sensor is scored on its own, on groups that were held out. Windows with a sensor fault
    are left out. The parameters are those of `millwatch.train`.

    Returns
    -------
    DataFrame
        A row for each band, with the best first. The columns are `channel`, `low_hz`, `high_hz` and the score. The
        score is `balanced_accuracy` or, for data with levels and no labels, the mean absolute `level_error`. Then
        `db_<label>` says how much louder the band is in each class than on average, or `db_per_level` says how it
        changes with the level.

    See Also
    --------
    millwatch.evaluate

    Examples
    --------
    >>> from millwatch import Recording
    >>> noise, tone = np.random.default_rng(0).normal(size=(6, 8000)), np.sin(2 * np.pi * 350 * np.arange(8000) / 2000)
    >>> quiet, ringing = ([Recording(x, 2000) for x in runs] for runs in (noise[:3], noise[3:] + tone))
    >>> explain({"quiet": quiet, "ringing": ringing}).loc[0, ["low_hz", "high_hz"]].astype(int).tolist()
    [250, 500]
    """
    segments = select(data, labels=labels).segments
    dataset = load_dataset(segments, window_s=window_s, rate_hz=rate_hz, channels=channels, methods=["auto"])
    _, dataset = screen(dataset)
    by_label = len(dataset.labels) > 1
    dataset = dataset.take(
        dataset.wanted & dataset.table["label" if by_label else "level"].notna().to_numpy()
    )
    dataset.require_contrast()
    table, window, names = dataset.table, dataset.windows.format, dataset.labels
    features, layout = STANDARD.of(dataset.windows), STANDARD.layout(window)
    truth = pd.Index(names).get_indexer(table["label"]) if by_label else table["level"].to_numpy()
    plan = split(
        table if by_label else table.assign(label=None), min(N_FOLDS, max(2, table["group"].nunique()))
    )
    groups = pd.factorize(table["group"])[0]

    def score(band: tuple[int, tuple[float, float]]) -> dict[str, Any]:
        channel, (low_hz, high_hz) = band
        parts = [features[:, layout[name].of_channel(channel, low_hz, high_hz)] for name in _FEATURE_GROUPS]
        x, stops = np.hstack(parts), np.unique(np.cumsum([0, *(part.shape[1] for part in parts)]))
        answers = np.empty_like(truth)
        for train, test in plan.folds:
            if by_label:
                answers[test] = _nearest_class(x[train], truth[train], x[test])
            else:
                answers[test] = _level(x[train], truth[train], groups[train], stops, x[test])
        db = 10 * np.log10(np.exp(parts[0].astype(np.float64)).mean(axis=1))
        advance(1)
        row = {"channel": dataset.channels.name(channel), "low_hz": low_hz, "high_hz": high_hz}
        if not by_label:
            return row | {
                "level_error": np.abs(answers - truth).mean(),
                "db_per_level": np.polyfit(truth, db, 1)[0],
            }
        right, means = (np.bincount(truth, values) / np.bincount(truth) for values in (answers == truth, db))
        louder = {f"db_{label}": mean - means.mean() for label, mean in zip(names, means, strict=True)}
        return row | {"balanced_accuracy": right.mean(), **louder}

    edges_hz = [0, *(window.rate_hz / 2 ** np.arange(_OCTAVES, 0, -1))]
    octaves = [edges for edges in pairwise(edges_hz) if len(layout["bands"].of_channel(0, *edges))]
    bands = list(product(range(window.n_channels), octaves))
    with progress.task("Scoring each band", len(bands)) as advance, serial_blas():
        result = pd.DataFrame(parallel_map(score, bands))
    return result.sort_values(result.columns[3], ascending=not by_label, kind="stable", ignore_index=True)


def _nearest_class(
    x: NDArray[np.float32], labels: NDArray[np.intp], new: NDArray[np.float32]
) -> NDArray[np.intp]:
    """Classify the `new` rows by a shrunk linear discriminant, whose cost hardly grows with the number of classes."""
    classes, targets = np.unique(labels, return_inverse=True)
    scaling = Scaling.fit(x.astype(np.float64), targets, "whiten")
    means = (pd.DataFrame(x).groupby(targets).mean().to_numpy() - scaling.centre) @ scaling.matrix
    scores = (new - scaling.centre) @ (scaling.matrix @ means.T) - np.vecdot(means, means) / 2
    return classes[scores.argmax(axis=1)]


def _level(
    x: NDArray[np.float32],
    levels: NDArray[np.float64],
    groups: NDArray[np.intp],
    stops: NDArray[np.intp],
    new: NDArray[np.float32],
) -> NDArray[np.float64]:
    """Estimate the level of the `new` rows, with one expert for the columns between each two `stops`."""
    spaces = [Space("", slice(*span), standardise=True) for span in pairwise(stops)]
    groups = validation_groups(np.zeros_like(groups), groups)
    return LevelCommittee.fit(x, spaces, levels, groups, 0)[0].predict(new)
