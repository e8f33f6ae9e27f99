"""The normal running around events. A model that is trained without it learns the day, and not the events."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from millwatch.model.labels import Role, with_role
from millwatch.model.model import Model
from millwatch.model.readings import Readings
from millwatch.model.stops import Stop

MARGIN_WINDOWS = 1
"""This many are left unlabelled on each side of an event, which starts and fades with weaker impacts."""
_REACH_WINDOWS = 30
# Normal running passes these in about one window of a hundred. Iron that falls short of an event mostly does.
_DOUBTFUL_IMPACTS, _DOUBTFUL_PROBABILITY = 0.45, 0.05

LabelledSpan = tuple[float, float, str]


def is_surely_normal(model: Model, readings: Readings) -> NDArray[np.bool_]:
    """Which windows are safe to label as normal running. Raising no event is not enough, as iron may be missed."""
    foreign = [readings.labels.index(label) for label in with_role(model.roles, Role.FOREIGN)]
    is_doubtful = readings.probabilities[:, foreign].sum(axis=1) > _DOUBTFUL_PROBABILITY
    is_doubtful |= readings.impact > _DOUBTFUL_IMPACTS
    return (readings.label == model.normal_label) & (readings.stop == Stop.NONE) & ~is_doubtful


def running_around(model: Model, readings: Readings, events: Sequence[LabelledSpan]) -> list[LabelledSpan]:
    """The segments near `events` that the model reads as normal running, apart from each other and the events."""
    if not (label := model.normal_label):
        return []
    start_s, end_s, window_s = readings.start_s, readings.end_s, model.window_s
    near, usable = np.zeros(len(readings), bool), is_surely_normal(model, readings)

    def within(first_s: float, last_s: float, n_windows: int) -> slice:
        margin_s = n_windows * window_s
        return slice(end_s.searchsorted(first_s - margin_s, "right"), start_s.searchsorted(last_s + margin_s))

    for row in np.flatnonzero(~usable):
        usable[within(start_s[row], end_s[row], 0)] = False
    for first_s, last_s, _ in events:
        near[within(first_s, last_s, _REACH_WINDOWS)] = True
        usable[within(first_s, last_s, MARGIN_WINDOWS)] = False
    spans: list[LabelledSpan] = []
    for first, stop in np.flatnonzero(np.diff(near & usable, prepend=False, append=False)).reshape(-1, 2):
        first_s = max(start_s[first], spans[-1][1] if spans else 0)
        if end_s[stop - 1] - first_s >= 2 * window_s:
            spans.append((first_s, end_s[stop - 1], label))
    return spans
