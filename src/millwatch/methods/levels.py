"""A continuous level with an interval, from the standard features or from loudness alone."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from millwatch.features.sets import LOUDNESS, STANDARD, FeatureSet
from millwatch.features.windows import Windows
from millwatch.learn.agreement import Agreement
from millwatch.learn.committee import LevelCommittee
from millwatch.learn.copies import Copies, has_raised_floor
from millwatch.learn.embedding import Space
from millwatch.learn.folds import deal
from millwatch.methods.experts import POOLED, group_shares, spaces
from millwatch.methods.level_training import LevelTraining, SensorExperts
from millwatch.stored import Stored, nested, within

Array = NDArray[np.float64]

# Validation cannot show how the signal bends between the calibrated levels, or beyond them.
_BETWEEN_LEVELS = 0.6
# Fewer recordings cannot show which feature groups follow the level, and which the day's gain and mounting.
_RECORDINGS_TO_CHOOSE = 5
_MOUNTING_GROUPS = ("bands", "spectrum", "steady", "coherence")
# Of all the groups, damping is the most reliable beyond the recorded levels.
_DAMPING_PRIOR = 4.0
_OVERLOAD_GROUPS = ("damping", "resonances")
# Each point of fill changes a mill's sound less than the one before, so a straight line reads an overload too low.
# The excess over the highest calibrated level is therefore increased by up to the first share, and by half of that
# where the excess is the second share of the calibrated range. Damping in step with the ore calls for 0.35, and
# noise for more.
_SATURATION = (0.9, 0.25)
# The overload experts take over as the level rises from the highest calibrated one to this share of the range above
# it. A quarter of their lead counts in that, since the committee alone may hardly get so far.
_HANDOVER = 0.2


@dataclass(frozen=True)
class _Spare:
    """The experts that answer once a sensor has failed."""

    experts: SensorExperts
    half_widths: Array
    """As from `LevelTraining.half_widths`."""

    def half_width(self, failed: Collection[int]) -> float:
        without, alone = self.half_widths
        return float((without[list(failed)] if len(failed) == 1 else np.delete(alone, list(failed))).max())


@dataclass(frozen=True)
class _Overload:
    """Experts that were not taught to ignore a higher noise floor.

    An overloaded mill is quiet, so the plant's noise stands out more. The committee discounts such noise, and would
    read a gross overload as barely above the calibrated levels. Above those levels, the higher answer counts.
    """

    experts: SensorExperts
    handover: float

    def lift(self, rows: NDArray[np.float32], level: Array, low: float, high: float) -> Array:
        """What is added to the committee's `level`, given the lowest and the highest calibrated level."""
        lead = np.maximum(self.experts.committee.predict(rows) - level, 0)
        return lead * np.clip((level + lead / 4 - high) / (self.handover * (high - low)), 0, 1)

    def without(self, failed: Collection[int]) -> Self | None:
        experts = self.experts.without(failed)
        return replace(self, experts=experts) if experts else None


@dataclass(frozen=True)
class LevelEstimator:
    features: FeatureSet
    committee: LevelCommittee
    half_width: float
    """Of the interval at a calibrated level."""
    widening: float
    """The share of the distance to the nearest calibrated level that is added to it, in quadrature."""
    calibrated: Array
    """The distinct levels of the training data, sorted."""
    saturation: tuple[float, float]
    """How a reading above the highest of them is raised."""
    view_weights: dict[str, float]
    """Each feature group's share of the answer."""
    spare: _Spare | None = None
    agreement: Agreement | None = None
    overload: _Overload | None = None

    @classmethod
    def fit(
        cls,
        windows: Windows,
        levels: Array,
        groups: NDArray[np.intp],
        *,
        split_in_time: bool,
        loudness_only: bool,
        seed: int,
    ) -> Self:
        features, n_channels = LOUDNESS if loudness_only else STANDARD, windows.format.n_channels
        rows = features.of(windows)
        copies = Copies.none(rows) if loudness_only else Copies(*features.of_copies(windows))
        data, experts = (
            LevelTraining(rows, copies, levels, groups, split_in_time, seed),
            spaces(windows.format),
        )
        is_sparse = split_in_time or data.n_recordings < _RECORDINGS_TO_CHOOSE
        # A kernel falls back to the middle beyond the levels that it saw, which is where an overload lies.
        far_reaching = [
            replace(each, prior=_DAMPING_PRIOR if each.name == "damping" else 1.0)
            for each in experts
            if each.name not in _MOUNTING_GROUPS and not each.curved
        ]
        if loudness_only:
            experts = [Space("loudness", slice(0, n_channels))]
        elif is_sparse:
            experts = far_reaching
        committee, held_out, weights = data.fit(experts)
        half_width, shares = data.half_width(held_out.sum(axis=1)), group_shares(experts, weights)
        plain = cls(features, committee, half_width, _BETWEEN_LEVELS, np.unique(levels), (0.0, 1.0), shares)
        if loudness_only:
            return plain
        spare = agreement = overload = None
        if n_channels > 1:
            # The pooled group changes with the sensors that it pools. A label can bear that, and a level cannot.
            by_sensor, answers = data.fit_by_sensor(
                [each for each in experts if each.name != POOLED], n_channels
            )
            spare = _Spare(by_sensor, data.half_widths(by_sensor, answers, n_channels))
        if not is_sparse:
            agreement = Agreement.fit(held_out, copies.extend(deal(np.zeros_like(groups), groups, levels)))
        if len(copies):
            quiet = replace(data, copies=copies.take(~windows.copies()[0].features(has_raised_floor)))
            chosen = [each for each in far_reaching if each.name in _OVERLOAD_GROUPS]
            overload = _Overload(quiet.fit_by_sensor(chosen, n_channels)[0], _HANDOVER)
        return replace(plain, saturation=_SATURATION, spare=spare, agreement=agreement, overload=overload)

    def predict(self, windows: Windows) -> Array:
        """Shape (n_windows, 3): the level, and the low and high ends of its 90 % interval."""
        return self.read(windows)[0]

    def read(self, windows: Windows) -> tuple[Array, Array]:
        """What `predict` gives, and by window how far the experts disagree, where 1 is the limit.

        Beyond the calibrated levels the experts always disagree, and that must not hold back a load alarm.
        """
        rows, (low, high) = self.features.of(windows), self.calibrated[[0, -1]]
        answers = self.committee.answers(rows)
        level, disagreement = answers.sum(axis=1), np.zeros(len(answers))
        if self.agreement:
            disagreement = self.agreement(answers) * (low < level) * (level < high)
        if self.overload:
            level += self.overload.lift(rows, level, low, high)
        (most, knee), excess = self.saturation, np.maximum(level - high, 0)
        level += most * excess**2 / (excess + knee * (high - low))
        above = np.searchsorted(self.calibrated, level).clip(1, len(self.calibrated) - 1)
        gap = np.minimum(np.abs(level - self.calibrated[above - 1]), np.abs(level - self.calibrated[above]))
        half_width = np.hypot(self.half_width, self.widening * gap)
        return level[:, None] + half_width[:, None] * [0, -1, 1], disagreement

    def without(self, failed: Collection[int]) -> Self | None:
        """An estimator that reads none of these sensors, if there is one. Its interval is never narrower."""
        if not (self.spare and (left := self.spare.experts.without(failed))):
            return None
        return replace(
            self,
            committee=left.committee,
            half_width=max(self.spare.half_width(failed), self.half_width),
            spare=None,
            agreement=None,
            overload=self.overload.without(failed) if self.overload else None,
        )

    def store(self) -> Stored:
        values = {
            "half_width": self.half_width,
            "widening": self.widening,
            "saturation": self.saturation,
            "view_weights": self.view_weights,
        }
        arrays = {"calibrated": self.calibrated, **self.committee.arrays()}
        if self.spare:
            arrays |= nested("spare", {"half_widths": self.spare.half_widths, **self.spare.experts.arrays()})
        if self.agreement:
            arrays |= nested("agreement", vars(self.agreement))
        if self.overload:
            arrays |= nested(
                "overload", {"handover": np.array(self.overload.handover), **self.overload.experts.arrays()}
            )
        return Stored(values, arrays, features=(self.features,))

    @classmethod
    def restore(cls, stored: Stored) -> Self:
        spare, agreement, overload = (
            within(name, stored.arrays) for name in ("spare", "agreement", "overload")
        )
        return cls(
            stored.features[0],
            LevelCommittee.restore(stored.arrays),
            stored.value("half_width", float),
            stored.value("widening", float),
            stored.arrays["calibrated"],
            stored.value("saturation", tuple[float, float]),
            stored.value("view_weights", dict[str, float]),
            _Spare(SensorExperts.restore(spare), spare["half_widths"]) if spare else None,
            Agreement(agreement["weights"], agreement["offset"]) if agreement else None,
            _Overload(SensorExperts.restore(overload), float(overload["handover"])) if overload else None,
        )
