"""From windows to readings: with every sensor, or with those that are left."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from millwatch.features.windows import Windows
from millwatch.model.answers import Answerer
from millwatch.model.file.description import Contents
from millwatch.model.health import SILENT
from millwatch.model.labels import Roles
from millwatch.model.readings import Readings
from millwatch.model.stops import Stop
from millwatch.novelty.speed import Speed
from millwatch.novelty.swell import Swell

Failed = tuple[int, ...]
"""The channels of the sensors that have failed."""

_MOST_KEPT_ANSWERERS = 64
# Feature groups that disagree lift the novelty up to this, which makes a window unfamiliar but raises no event.
_MOST_DISAGREEMENT = 1.05


@dataclass(frozen=True, eq=False)
class Reader:
    model: Contents
    roles: Roles
    _answerers: dict[Failed, Answerer | None] = field(default_factory=dict)

    @cached_property
    def answerer(self) -> Answerer:
        """The one that reads every sensor."""
        model = self.model
        correction = model.upkeep.correction if model.upkeep else None
        return Answerer(model.estimator, model.states, model.novelty.labels, self.roles, correction)

    def __call__(
        self,
        windows: Windows,
        vitals: NDArray[np.float64],
        start_s: NDArray[np.float64],
        end_s: NDArray[np.float64],
    ) -> Readings:
        model, has_levels = self.model, self.model.estimator.levels is not None
        readings = Readings.blank(start_s, end_s, self.answerer.labels, has_levels, model.window.n_channels)
        readings.failed[:] = model.health.failed(vitals)
        if (is_faulty := readings.failed.any(axis=1)).any():
            readings.reason[is_faulty] = model.health.reasons(vitals[is_faulty], model.channels)
        for failed, rows in _by_failure(readings.failed):
            self._answer(readings, rows, windows.take(rows), failed)
        if model.turning and len(windows):
            swell = next((check for check in model.novelty.checks if isinstance(check, Swell)), None)
            model.turning.amend(readings, windows, model.states, swell)
        return readings

    def _answer(self, readings: Readings, rows: NDArray[np.intp], windows: Windows, failed: Failed) -> None:
        """Fill in the readings `rows`, whose reasons so far name the failed sensors."""
        model, faults = self.model, readings.reason[rows]
        if (answerer := self.answerer_without(failed)) is None:
            return
        if failed and model.estimator.levels and self._loses_speed(failed):
            readings.reason[rows] = faults + ", so a change of speed can go unnoticed"
        working = windows.without(failed) if failed else windows
        corrected = answerer.correction(working) if answerer.correction else working
        answers = answerer(corrected)
        novelty = model.novelty(working, corrected, failed, answers.is_overloaded)
        answerer.amend(answers, novelty.nearest)
        readings.novelty[rows], readings.probabilities[rows] = novelty.score, answers.probabilities
        readings.choice[rows], readings.levels[rows] = answers.choice, answers.levels
        readings.stop[rows] = stop = model.stop(working, answers.says_stopped, failed)
        if (is_unfamiliar := novelty.score > 1).any():
            reasons = self._novelty_reasons[novelty.cause]
            reasons[stop == Stop.QUIET] = model.stop.reason
            reasons = faults + ", and " + reasons if failed else reasons
            readings.reason[rows[is_unfamiliar]] = reasons[is_unfamiliar]
        if (is_split := (answers.disagreement > 1) & ~is_unfamiliar).any():
            readings.novelty[rows[is_split]] = np.minimum(answers.disagreement[is_split], _MOST_DISAGREEMENT)
            readings.reason[rows[is_split]] = (
                "the features of the sound give levels that differ more than in training, so the level needs a check"
            )
        overflows = ~answers.has_numbers | np.isnan(novelty.score)
        readings.withdraw(rows[overflows], "the signal is beyond what the model can compute with")
        for silent, some in _by_failure(novelty.silent) if novelty.silent.any() else ():
            if silent:
                reason = ", ".join(f"{model.channels.name(i)} is {SILENT}" for i in silent)
                readings.withdraw(rows[some], faults[some] + f", {reason}" if failed else reason)
                readings.failed[rows[some, None], list(silent)] = True
                self._answer(readings, rows[some], windows.take(some), tuple(sorted(failed + silent)))

    def _loses_speed(self, failed: Failed) -> bool:
        """Whether the failed sensors heard most of the drive's tones."""
        return any(
            2 * np.isfinite(check.without(failed).heights).sum() < np.isfinite(check.heights).sum()
            for check in self.model.novelty.checks
            if isinstance(check, Speed)
        )

    def answerer_without(self, failed: Failed) -> Answerer | None:
        """The one that reads only the other sensors, or None if the model cannot answer without these."""
        if not failed:
            return self.answerer
        if self.model.novelty.clearly_heard is None:
            return None
        if len(self._answerers) > _MOST_KEPT_ANSWERERS:
            self._answerers.clear()
        answerer = self._answerers.get(failed) or self.answerer.without(failed)
        return self._answerers.setdefault(failed, answerer)

    @cached_property
    def _novelty_reasons(self) -> NDArray[np.object_]:
        return self.model.novelty.reasons(self.model.window, self.model.channels)


def _by_failure(failed: NDArray[np.bool_]) -> Iterator[tuple[Failed, NDArray[np.intp]]]:
    """Each set of failed sensors that leaves one working, with its windows. `failed` is by window and channel."""
    if not failed.any():
        if len(failed):
            yield (), np.arange(len(failed))
        return
    patterns, index = np.unique(failed, axis=0, return_inverse=True)
    for number, pattern in enumerate(patterns):
        if not pattern.all():
            yield tuple(np.flatnonzero(pattern).tolist()), np.flatnonzero(index == number)
