"""The default method: a committee of light models, each on one group of the standard features."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from millwatch.features.sets import STANDARD, FeatureSet
from millwatch.features.windows import WindowFormat, Windows
from millwatch.learn.committee import ClassCommittee
from millwatch.learn.copies import Copies
from millwatch.learn.embedding import Space
from millwatch.methods.experts import group_shares, spaces, spare_spaces, working
from millwatch.methods.method import Method, Settings, TrainingSet, log_odds
from millwatch.stored import Stored, nested, within

# On real machines, tones carry over to another day better than the rest. So they are trusted more until validation
# shows otherwise: with a prior of 1, the mean error on nine real tasks is a seventh higher.
_TONES_PRIOR = 4.0


@dataclass(frozen=True)
class Auto(Method):
    """Spectra, tones, damping, coherence and impacts, weighed by validation. It has no settings."""

    needs_samples = False

    features: FeatureSet
    committee: ClassCommittee
    view_weights: dict[str, float]
    """Each feature group's share of the vote."""
    false_peaks: list[float]
    spare: tuple[ClassCommittee, NDArray[np.intp]] | None = None
    """Experts that each see one sensor, and their sensors. They answer once another has failed."""

    @classmethod
    def fit(cls, data: TrainingSet, settings: Settings, seed: int) -> Self:
        window, features = data.windows.format, STANDARD.of(data.windows)
        copies, experts, spare = Copies(*STANDARD.of_copies(data.windows)), spaces(window, _TONES_PRIOR), None

        def fit(spaces: list[Space]) -> tuple[ClassCommittee, NDArray[np.float64]]:
            return ClassCommittee.fit(
                features, spaces, data.targets, data.groups, seed, copies, data.are_load_states
            )

        committee, held_out = fit(experts)
        peaks = []
        for target in range(len(data.classes)):
            evidence, own = log_odds(held_out[: len(features)], target), data.targets == target
            # One wrong label must not lift a threshold above the class itself.
            peaks.append(float(min(evidence[~own].max(), np.median(evidence[own]) / 2)))
        if window.n_channels > 1:
            spares, sensors = spare_spaces(experts, window.n_channels)
            spare = fit(spares)[0], sensors
        return cls(STANDARD, committee, group_shares(experts, committee.weights), peaks, spare)

    def false_peak(self, target: int) -> float:
        return self.false_peaks[target]

    def probabilities(self, windows: Windows) -> NDArray[np.float64]:
        return self.committee.probabilities(self.features.of(windows))

    def without(self, failed: Collection[int]) -> Self | None:
        if self.spare is None or not (kept := working(self.spare[1], failed)).any():
            return None
        return replace(self, committee=self.spare[0].only(kept), spare=None)

    def store(self) -> Stored:
        values, arrays = (
            {"view_weights": self.view_weights, "false_peaks": self.false_peaks},
            self.committee.arrays(),
        )
        if self.spare:
            arrays |= nested("spare", {"sensors": self.spare[1], **self.spare[0].arrays()})
        return Stored(values, arrays, features=(self.features,))

    @classmethod
    def restore(cls, stored: Stored, settings: Settings, window: WindowFormat) -> Self:
        spare = within("spare", stored.arrays)
        return cls(
            stored.features[0],
            ClassCommittee.restore(stored.arrays),
            stored.value("view_weights", dict[str, float]),
            stored.value("false_peaks", list[float]),
            (ClassCommittee.restore(spare), spare["sensors"]) if spare else None,
        )
