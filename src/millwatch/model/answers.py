"""A healthy window's label and level, from the method, the load states and the nearest class."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from millwatch.features.windows import Windows
from millwatch.model.estimator import Estimator
from millwatch.model.labels import Role, Roles, with_role
from millwatch.model.states import LoadStates
from millwatch.model.upkeep import Correction

# More noise made a simulated mill's normal fills read as overloads, but seldom with this probability.
_SURE = 0.9


@dataclass(frozen=True)
class Answers:
    """Arrays with a row a window, as in `Readings`."""

    probabilities: NDArray[np.float64]
    choice: NDArray[np.intp]
    levels: NDArray[np.float64]
    says_stopped: NDArray[np.bool_]
    has_numbers: NDArray[np.bool_]
    disagreement: NDArray[np.float64]
    """Of the feature groups about the level. Above 1 it is not to be trusted."""
    is_overloaded: NDArray[np.bool_]
    """The level is above all that were calibrated or, in a model without levels, the label is surely an overload."""


@dataclass(frozen=True)
class Answerer:
    estimator: Estimator
    states: LoadStates | None
    classes: tuple[str | None, ...]
    """Those of the novelty detector."""
    roles: Roles
    correction: Correction | None
    """Of a recalibrated model. The caller applies it to the windows."""

    def without(self, failed: Collection[int]) -> Self | None:
        """One that reads none of these sensors. None if that leaves a part that it needs unable to answer."""
        whole = self.estimator
        levels = whole.levels.without(failed) if whole.levels else None
        classifier = whole.classifier.without(failed) if whole.classifier else None
        is_needed = self._is_classified or self._is_stop[1].any()
        if (whole.levels and not levels) or (whole.classifier and is_needed and not classifier):
            return None
        return replace(self, estimator=replace(whole, levels=levels, classifier=classifier))

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """Those that a window can get."""
        if self.states:
            return tuple(dict.fromkeys(self.states.names + self._without_level))
        return self.estimator.labels

    @cached_property
    def _without_level(self) -> tuple[str, ...]:
        """In a model with levels, the labels that were recorded with none, such as `stopped`."""
        return tuple(filter(None, self.classes)) if self.estimator.levels else ()

    @property
    def _is_classified(self) -> bool:
        """Where only the recordings without a level have labels, the others must not be given one of those."""
        return not self.states and len(self.labels) > len(self._without_level)

    @cached_property
    def _is_stop(self) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """Whether each of `labels` has the role `stopped`, with a last False for no label; and each of the method's."""
        stops = with_role(self.roles, Role.STOPPED)
        given, known = (
            [label in stops for label in labels] for labels in (self.labels, self.estimator.labels)
        )
        return np.array([*given, False]), np.array(known, bool)

    @cached_property
    def _is_overload(self) -> NDArray[np.bool_]:
        return np.array([self.roles.get(label) == Role.OVERLOAD for label in self.labels], bool)

    def __call__(self, windows: Windows) -> Answers:
        estimator, labels, n = self.estimator, self.labels, len(windows)
        probabilities, choice, says_stopped = np.zeros((n, len(labels))), np.full(n, -1), np.zeros(n, bool)
        levels, disagreement = (
            estimator.levels.read(windows) if estimator.levels else (np.empty((n, 0)), np.zeros(n))
        )
        levels = self.correction.line(levels) if self.correction else levels
        is_known_stop, is_classified = self._is_stop[1], self._is_classified
        if (classifier := estimator.classifier) and (is_classified or is_known_stop.any()):
            likelihoods, decided = classifier.answer(windows)
            if is_classified:
                probabilities, choice = likelihoods, decided
            elif len(estimator.labels) > len(self._without_level):  # It knows running too, by other names.
                says_stopped = is_known_stop[decided]
        elif is_classified:
            probabilities[:], choice[:] = 1, 0
        if self.states:
            probabilities[:, : len(self.states.names)] = self.states.probabilities(levels)
            choice = self.states.index(levels[:, 0])
        has_numbers = np.isfinite(probabilities.sum(axis=1) + levels.sum(axis=1))
        if estimator.levels:
            is_overloaded = levels[:, 0] > estimator.levels.calibrated[-1]
        else:
            is_overloaded = probabilities @ self._is_overload > _SURE
        return Answers(probabilities, choice, levels, says_stopped, has_numbers, disagreement, is_overloaded)

    def amend(self, answers: Answers, nearest: NDArray[np.intp]) -> None:
        """Give the windows of a class without a level its label. `nearest` is each window's index into `classes`."""
        for label in self._without_level:
            rows = nearest == self.classes.index(label)
            answers.levels[rows], answers.disagreement[rows] = np.nan, 0
            if not self._is_classified:
                index = self.labels.index(label)
                answers.choice[rows], answers.probabilities[rows] = index, np.eye(len(self.labels))[index]
        answers.says_stopped[self._is_stop[0][answers.choice]] = True
