"""Changed copies of some training windows, which prepare a model for what a few days of recording cannot show."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from millwatch import progress
from millwatch.cores import parallel_map, serial_blas
from millwatch.features.turns_1 import RPM, of_turns
from millwatch.features.windows import Windows
from millwatch.learn.copies import has_raised_floor
from millwatch.learn.thinning import classes_in_turn, evenly_spaced
from millwatch.model.training.changes import Change, Changer
from millwatch.model.training.cutting import common_extractors
from millwatch.model.training.dataset import Dataset
from millwatch.model.training.spool import Spooled

PREPARED = Change(gain_db=8, mounting_db=6, noise_under_db=(10, 25), wear=0.03, drift=0.03, floor_db=10)
"""The most that a model is prepared for. The sizes are those that plants report, with a little to spare."""

# The share of the copies that get each change. All get a new gain.
_MOUNTED, _NOISY, _DRIFTED, _WORN, _HISSING = 0.6, 0.6, 0.5, 0.15, 0.5
_AT_ANOTHER_SPEED, _MOST_SPEED = 0.5, 0.08
_COPIES_A_WINDOW = 4
# Beyond these, the time that the copies take would grow, and what they teach would not.
_MOST_COPIES, _FEWEST_COPIES, _MOST_SAMPLES = 1536, 128, 1 << 26
# Enough windows to show a recording's resonances, and few enough to hold in memory.
_WINDOWS_TOGETHER = 16


def with_copies(data: Dataset, seed: int) -> Dataset:
    """The same data, whose windows have their copies. Folds of it share them, each with those of its own windows."""
    if data.windows.has_copies:
        return data
    window = data.windows.format
    most = np.clip(_MOST_SAMPLES // (window.n_channels * window.n_times), _FEWEST_COPIES, _MOST_COPIES)
    chosen = spread_over(data, int(most))
    origins = np.sort(np.resize(chosen, min(most, _COPIES_A_WINDOW * len(chosen))))
    extractors = common_extractors(window)

    def features(samples: NDArray[np.float32]) -> list[NDArray]:
        return [extract(samples) for extract in extractors]

    rng, speed, shows_fill = np.random.default_rng(seed), _speed_to_bridge(data), data.shows_fill
    changes = [_draw(rng, speed, shows_fill) for _ in origins]
    parts = map_changed(features, data, origins, changes, seed, "Preparing for wear and new sensors")
    tables = dict(zip(extractors, map(np.concatenate, zip(*parts, strict=True)), strict=False))
    tables[has_raised_floor] = np.array([change.floor_db > 0 for change in changes], bool)
    copies = Windows.of(Spooled(None, np.full(len(origins), -1)), window, tables)
    return replace(data, windows=data.windows.with_copies(copies, origins))


def _speed_to_bridge(data: Dataset) -> float:
    """Half the widest gap between the speeds that a tacho measured, as a share, where a drift does not cover that."""
    if not data.channels.tacho:
        return 0.0
    rpm = np.sort(data.windows.features(of_turns)[:, RPM])
    half_gap = np.nan_to_num(np.diff(np.log(rpm))).max(initial=0) / 2
    return min(1.2 * half_gap, _MOST_SPEED) if half_gap > PREPARED.drift else 0.0


def _draw(rng: np.random.Generator, speed: float, shows_fill: bool) -> Change:
    """A higher noise floor fills the valleys of the spectrum as more ore does. Other classes gained nothing from it."""
    shares = _MOUNTED, _NOISY, _DRIFTED, _WORN, _HISSING
    is_mounted, is_noisy, is_drifted, is_worn, is_hissing = rng.random(len(shares)) < shares
    return Change(
        PREPARED.gain_db,
        PREPARED.mounting_db * is_mounted,
        PREPARED.noise_under_db if is_noisy else None,
        PREPARED.wear * is_worn,
        PREPARED.drift * is_drifted,
        speed * (speed > 0 and rng.random() < _AT_ANOTHER_SPEED),
        PREPARED.floor_db * (is_hissing and shows_fill),
    )


def spread_over(data: Dataset, most: int) -> NDArray[np.intp]:
    """At most `most` of the windows to learn from that have samples: of each label in turn, and evenly in time."""
    rows = np.flatnonzero(data.wanted & data.windows.has_samples)
    labels = pd.factorize(data.table["label"].iloc[rows], use_na_sentinel=False)[0]
    counts = Counter(labels[classes_in_turn(labels, np.arange(len(rows)))[:most]])
    chosen = [(own := rows[labels == label])[evenly_spaced(len(own), n)] for label, n in counts.items()]
    return np.random.default_rng(0).permutation(np.concatenate([rows[:0], *chosen]))


def map_changed(
    function: Callable[[NDArray[np.float32]], "list[NDArray]"],
    data: Dataset,
    rows: NDArray[np.intp],
    changes: Sequence[Change],
    seed: int,
    description: str,
) -> "list[list[NDArray]]":
    """Apply `function` to the windows `rows`, a few at a time, each after its change. `rows` is sorted."""
    segments = pd.factorize(data.table["fingerprint"].iloc[rows])[0]
    batches = [
        batch
        for own in np.split(np.arange(len(rows)), np.flatnonzero(np.diff(segments)) + 1)
        if len(own)
        for batch in np.array_split(own, -(-len(own) // (_COPIES_A_WINDOW * _WINDOWS_TOGETHER)))
    ]

    def change(batch: NDArray[np.intp]) -> "list[NDArray]":
        distinct, places = np.unique(rows[batch], return_inverse=True)
        samples = next(data.windows.take(distinct).batches(len(distinct)))
        changer = Changer(samples, np.random.default_rng([seed, batch[0] + 1]))
        outcome = function(
            np.array([changer(place, changes[i]) for place, i in zip(places, batch, strict=True)])
        )
        advance(len(batch))
        return outcome

    with progress.task(description, len(rows)) as advance, serial_blas():
        return parallel_map(change, batches)
