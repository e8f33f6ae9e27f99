"""One segment of recording, cut into the windows and features that training keeps of it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from millwatch.cores import parallel_map
from millwatch.features.sets import LOUDNESS, STANDARD
from millwatch.features.turns_1 import tacho_features
from millwatch.features.windows import Extractor, WindowFormat
from millwatch.model.fingerprint import fingerprint_of
from millwatch.model.health import alive, examine
from millwatch.model.intake import Intake
from millwatch.model.training.spool import Quota, Spool
from millwatch.recordings.spikes import remove_spikes
from millwatch.recordings.windowing import Cut


def common_extractors(window: WindowFormat) -> tuple[Extractor, ...]:
    """The features that every model needs, for novelty and the baseline. They are computed while the samples are in
    memory.
    """
    return STANDARD.extractor(window), LOUDNESS.extractor(window)


@dataclass(frozen=True)
class Kept:
    """Consecutive windows that are finite and not constant."""

    times_s: NDArray[np.float64]
    """Rows of (start, end)."""
    vitals: NDArray[np.float64]
    features: dict[Extractor, NDArray]
    rows: NDArray[np.intp]
    """Each window's row in the spool, or -1 if its samples were not kept."""
    fingerprint: str | None
    """Of the first window."""
    dead: NDArray[np.bool_]
    """Whether each channel is flat or not finite in each window. This includes the windows that were left out."""


def keep_windows(
    intake: Intake,
    start_s: float,
    window: WindowFormat,
    spool: Spool,
    quota: Quota,
    advance: Callable[[float], None],
    *,
    removes_spikes: bool,
) -> list[Kept]:
    """Cut a whole source and compute its features, on every core. The windows that `quota` picks keep their samples
    in `spool`.
    """

    def keep(cut: Cut) -> Kept:
        samples, vitals = examine(cut)
        dead, fingerprint = ~alive(vitals), fingerprint_of(samples, vitals)
        kept = np.asarray(~dead.any(axis=1))
        samples = samples if kept.all() else samples[kept]
        if removes_spikes:
            remove_spikes(samples)
        features = {extract: extract(samples) for extract in common_extractors(window)} if kept.any() else {}
        features |= tacho_features(cut, samples, window.rate_hz, kept)
        rows, is_picked = (
            np.full(len(samples), -1),
            quota.picks(cut.start_s[kept] / window.window_s, intake.n_windows),
        )
        rows[is_picked] = spool.append(samples if is_picked.all() else samples[is_picked])
        advance(len(dead))
        return Kept(
            start_s + np.column_stack([cut.start_s, cut.end_s])[kept],
            vitals[kept],
            features,
            rows,
            fingerprint,
            dead,
        )

    return parallel_map(keep, intake)


def gather_features(parts: list[Kept]) -> dict[Extractor, NDArray]:
    """Join the parts' features into one table for each extractor. Each part is emptied as it is copied, so that
    memory does not double.
    """
    tables, ends = {}, np.cumsum([len(part.rows) for part in parts])
    for extract in list(parts[0].features):
        first = parts[0].features[extract]
        table = tables[extract] = np.empty((ends[-1], *first.shape[1:]), first.dtype)
        for part, end in zip(parts, ends, strict=True):
            table[end - len(part.rows) : end] = part.features.pop(extract)
    return tables
