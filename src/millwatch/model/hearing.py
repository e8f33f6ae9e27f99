"""What the detector of impacts adds to a model's readings."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from millwatch.features.windows import Windows
from millwatch.model.readings import Readings
from millwatch.model.stops import Stop
from millwatch.novelty.impacts.detector import ImpactDetector
from millwatch.novelty.scale import novelty_of_impacts
from millwatch.recordings.channels import Channels

_DISMISSED = 1e-3


@dataclass(frozen=True)
class Hearing:
    """A model's detector, with what it must know of the model's labels."""

    detector: ImpactDetector
    channels: Channels
    normal_label: str
    heard_labels: tuple[str, ...]
    """The labels whose events are based on the impacts."""
    familiar_labels: tuple[str, ...]
    """The foreign bodies that the model knows well. Their impacts are no novelty in a window with their label."""

    def amend(self, readings: Readings, windows: Windows) -> None:
        """Add the impacts to the readings of these windows."""
        rows = np.flatnonzero(~np.isnan(readings.novelty) & (readings.stop == Stop.NONE))
        if not len(rows):
            return
        heard = self.detector(windows.take(rows), ~readings.failed[rows])
        readings.impacts[rows], readings.impact_lead[rows] = heard.scores, heard.lead
        novelty = novelty_of_impacts(heard.score)
        if self.heard_labels and heard.is_dismissed.any():
            self._dismiss(readings, rows[heard.is_dismissed])
        for index in np.flatnonzero(heard.score > self.detector.tuning.suspect_score).tolist():
            row = rows[index]
            readings.impact_reason[row] = self.detector.reason(heard, index, self.channels)
            if readings.choice[row] >= 0 and readings.labels[readings.choice[row]] in self.familiar_labels:
                continue
            # Below 1 the impacts' score is mostly chance, which would hide a small lasting change such as wear.
            if novelty[index] > max(readings.novelty[row], 1):
                faults = [readings.reason[row]] * bool(readings.failed[row].any())
                readings.reason[row] = ", and ".join([*faults, readings.impact_reason[row]])
                readings.novelty[row] = novelty[index]

    def pass_calm(self, readings: Readings, windows: Windows, rows: NDArray[np.intp]) -> None:
        """Of the healthy, running windows `rows`, read those without a suspect impact as normal running."""
        if len(rows):
            heard = self.detector(windows.take(rows))
            # What one sensor alone hears may count after all, if the full reading finds that its partner has failed.
            is_calm = (heard.score <= self.detector.tuning.suspect_score) & ~heard.is_dismissed
            rows, normal = rows[is_calm], readings.labels.index(self.normal_label)
            readings.impacts[rows], readings.impact_lead[rows] = heard.scores[is_calm], heard.lead[is_calm]
            readings.novelty[rows] = novelty_of_impacts(heard.score[is_calm])
            readings.choice[rows], readings.probabilities[rows] = normal, np.eye(len(readings.labels))[normal]

    def _dismiss(self, readings: Readings, rows: NDArray[np.intp]) -> None:
        """Rule out the foreign labels, since a method that judges whole windows takes a nearby hammer for iron."""
        probabilities = readings.probabilities[rows] + 1e-12
        is_foreign = np.isin(readings.labels, self.heard_labels)
        others = probabilities[:, ~is_foreign].sum(axis=1, keepdims=True)
        probabilities[:, is_foreign] = np.minimum(probabilities[:, is_foreign], _DISMISSED * others)
        readings.probabilities[rows] = probabilities / probabilities.sum(axis=1, keepdims=True)
        changed = is_foreign[readings.choice[rows]]
        readings.choice[rows[changed]] = probabilities[changed].argmax(axis=1)
