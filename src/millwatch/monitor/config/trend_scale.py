"""What a machine's trend shows."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from millwatch.model.events.rule import EventRule
from millwatch.model.model import Model


@dataclass(frozen=True)
class TrendScale:
    """The axis of a machine's trend, with the band of normal values."""

    quantity: str
    low: float
    high: float
    normal_low: float | None = None
    normal_high: float | None = None


def trend_scale(model: Model, rule: EventRule | None, alarmed: Collection[str]) -> TrendScale:
    """Return the axis of the level or, for a model without levels, of the evidence for the events of `rule`.

    The states in `alarmed` lie outside the normal band.
    """
    if not model.has_levels:
        if not rule:
            return TrendScale("confidence", 0, 1)
        limit = rule.shown(rule.on)
        if rule.target in model.labels:
            return TrendScale(f"probability of {rule.target}", 0, 1, 0, limit)
        return TrendScale("novelty", 0, 2 * limit, 0, limit)
    seen = [(row["level"], row["label"]) for row in model.trained_on if row["level"] is not None]
    if model.states:
        bounds, names = list(model.states.bounds), list(model.states.names)
    else:  # Two labels meet halfway between the levels that were recorded with them.
        levels = {name: [level for level, label in seen if label == name] for name in model.labels}
        names = sorted(filter(levels.__getitem__, levels), key=lambda name: np.mean(levels[name]))
        bounds = [(max(levels[below]) + min(levels[above])) / 2 for below, above in pairwise(names)]
    ends = [*bounds, *(level for level, _ in seen)]
    margin = (max(ends) - min(ends)) / 5 or 1
    low, high = max(min(ends) - margin, 0 if min(ends) >= 0 else -np.inf), max(ends) + margin
    edges, normal = [low, *bounds, high], [i for i, name in enumerate(names) if name not in alarmed]
    band = (edges[normal[0]], edges[normal[-1] + 1]) if alarmed and normal else (None, None)
    return TrendScale("level", low, high, *band)
