"""When an event opens and closes."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from millwatch.methods.method import log_odds
from millwatch.model.labels import Role, Roles, with_role
from millwatch.model.readings import UNFAMILIAR, Readings
from millwatch.model.stops import Stop
from millwatch.novelty.scale import EVENT_NOVELTY, SUSPECT_SCORE

OVERLAP = 4
"""Windows start four times a window's length, so a short impact lies well inside one of them."""

_SMOOTHED_WINDOWS = 2
# This must be above 1. Otherwise, on a day that is slightly unfamiliar throughout, the first event would never close.
_CLOSING_NOVELTY = 1.11
# These are in log odds.
_CLEARANCE, _LOWEST_THRESHOLD, _HYSTERESIS = 4.0, -1.0, math.log(4)
_ODDS_OF_IMPACTS = 6.0


@dataclass(frozen=True)
class ImpactRule:
    """How the evidence follows from `Readings.impacts`, for events that are based on them."""

    slope: float
    """The evidence that a score of 1 adds."""
    method_on: float = 0.0
    """For a label, the log odds at which the method alone would open an event."""
    rivals: tuple[str, ...] = ()
    """The labels of the other foreign bodies. The method says which of them it is."""
    nuisances: tuple[str, ...] = ()
    """The method's odds leave these labels out, since the detector tells them from iron by fewer examples."""
    suspect_score: float = SUSPECT_SCORE
    """Up to this score, the method's answer does not count, so it need not be computed."""
    support_slope: float = 0.6
    most_support: float = 4.0
    """The method adds `support_slope` to the evidence for each unit of its log odds above `method_on`, up to this
    limit. It never takes any away."""
    background_windows: int = 60 * OVERLAP
    settling_windows: int = 10 * OVERLAP
    settling_range: float = 0.4
    settling_rank: int = 4
    """In the first `settling_windows`, iron may fill most of them. So the median counts as no more than
    `settling_range` plus twice a low score, which is about 0 unless the feed is new. The low score has this rank,
    since a few windows of any feed are taken for a stop or a start, and score less than 0."""
    usual_lead: float = 0.44
    lead_quantile: float = 0.85
    lead_weights: tuple[float, float] = (1.0, 2.0)
    """A feed may have odd lumps, which now and then coincide. They show in the lead of a window's highest impact, since
    they mostly come alone. This quantile of it is taken over twice `background_windows`. What exceeds `usual_lead`,
    times `lead_weights`, is added to each score's background."""
    usual_jitter: float = 0.12
    jitter_weight: float = 6.0
    """The second score holds only for a uniform feed. Its jitter is its median step over one window's length, and
    what exceeds `usual_jitter`, times `jitter_weight`, is added to its background."""
    least_background: float = -0.1
    """On a noisy day every score is lower, and so is the background."""
    most_background: tuple[float, float] = (2.0, 4.0)
    """With a limit on the median, strong impacts raise an event even if they never cease."""


@dataclass(frozen=True)
class EventRule:
    """An event opens when the mean evidence of the last `n_smoothed` windows reaches `on`.

    The evidence is the log odds of the label `target`, or, for the target `"unfamiliar"`, the logarithm of the
    novelty. It is 0 where the answer is in the balance. With `impacts`, both come from the score of the impacts,
    and the tracker takes from them what the feed has lately scored.
    """

    target: str
    hop_s: float
    n_smoothed: int
    on: float
    default_on: float
    """The threshold that training set, which `millwatch.calibrate` may raise."""
    off: float
    n_closing: int
    """The event closes once this many consecutive means are under `off`."""
    ends_at_stop: bool
    """Whether a stop ends the event. A model can only guess at a stopped machine, and its guess may be iron."""
    impacts: ImpactRule | None = None

    @classmethod
    def of_label(cls, label: str, role: Role, window_s: float, false_peak: float = 0.0) -> Self:
        """A rule that opens an event once the label is likelier than not.

        `false_peak` is the highest log odds that other classes reached in validation. If it is above 0, it becomes the
        threshold. If it is far below, the threshold is lowered a little, since a miss costs more than a false alarm.
        """
        on = max(false_peak, min(false_peak + _CLEARANCE, 0.0), _LOWEST_THRESHOLD)
        return cls(label, window_s / OVERLAP, _SMOOTHED_WINDOWS, on, on, _off(on), 1, role != Role.STOPPED)

    @classmethod
    def of_novelty(cls, window_s: float, *, by_impacts: bool = False) -> Self:
        """A rule whose events stay open for two windows' time, since the novelty dips between one piece's impacts."""
        on, off = math.log(EVENT_NOVELTY), math.log(_CLOSING_NOVELTY)
        impacts = ImpactRule(1.0) if by_impacts else None
        return cls(UNFAMILIAR, window_s / OVERLAP, _SMOOTHED_WINDOWS, on, on, off, 2 * OVERLAP, True, impacts)

    def by_impacts(self, roles: Roles) -> Self:
        """This rule of a foreign body's label, changed to open where the impacts score 1 and to outlast weak ones."""
        rivals = tuple(label for label in with_role(roles, Role.FOREIGN) if label != self.target)
        nuisances = with_role(roles, Role.NUISANCE)
        # Nuisances that the method took for iron in validation raised its threshold, but the detector removes them.
        impacts = ImpactRule(_ODDS_OF_IMPACTS, min(self.on, 0.0) if nuisances else self.on, rivals, nuisances)
        return replace(self, on=0.0, default_on=0.0, off=_off(0.0), n_closing=OVERLAP, impacts=impacts)

    def with_threshold(self, on: float) -> Self:
        return replace(self, on=on, off=self.off if self.target == UNFAMILIAR else _off(on))

    @property
    def is_calibrated(self) -> bool:
        return self.on != self.default_on

    def evidence(self, readings: Readings) -> NDArray[np.float64]:
        """The evidence of each window. It is NaN where no event can be heard: at a sensor fault, and during a stop."""
        if self.target == UNFAMILIAR:
            evidence = np.log(np.maximum(readings.novelty, 1e-3))
            if self.impacts:
                # A lasting change raises only the novelty, and a familiar foreign body only the impacts' score.
                of_impacts = math.log(EVENT_NOVELTY) + self.impacts.slope * (readings.impact - 1)
                # Impacts reach the novelty only once they make the window unfamiliar, where `of_impacts` passes 0.
                evidence = np.minimum(
                    np.where(of_impacts <= 0, np.maximum(evidence, 0), evidence), of_impacts
                )
        elif self.impacts:
            evidence = self._of_impacts(readings, self.impacts)
        else:
            evidence = log_odds(readings.probabilities, readings.labels.index(self.target))
        return np.where(readings.stop == Stop.NONE, evidence, np.nan) if self.ends_at_stop else evidence

    def _of_impacts(self, readings: Readings, impacts: ImpactRule) -> NDArray[np.float64]:
        columns = [readings.labels.index(label) for label in (self.target, *impacts.rivals)]
        foreign = readings.probabilities[:, columns] + 1e-12
        support = np.clip(
            impacts.support_slope * self._beyond_method(readings, impacts), 0, impacts.most_support
        )
        named = np.log(foreign[:, 0] / foreign.sum(axis=1)) + support
        named[readings.impact <= impacts.suspect_score] = 0
        return np.where(np.isnan(readings.novelty), np.nan, impacts.slope * (readings.impact - 1) + named)

    def is_agreed(self, readings: Readings) -> NDArray[np.bool_]:
        """By window, whether the method and the impacts both speak for the label. Then it is no new feed."""
        if self.impacts is None or self.target == UNFAMILIAR:
            return np.zeros(len(readings), bool)
        is_named = self._beyond_method(readings, self.impacts) > 0
        return is_named & (readings.impact > self.impacts.suspect_score)

    def _beyond_method(self, readings: Readings, impacts: ImpactRule) -> NDArray[np.float64]:
        labels = [label for label in readings.labels if label not in impacts.nuisances]
        probabilities = readings.probabilities[:, [readings.labels.index(label) for label in labels]]
        return log_odds(probabilities, labels.index(self.target)) - impacts.method_on

    @property
    def measure(self) -> str:
        """The name of what `shown` gives."""
        return "novelty" if self.target == UNFAMILIAR else "probability"

    def shown(self, evidence: float) -> float:
        """The evidence as users see it: a novelty, or a probability."""
        return math.exp(evidence) if self.target == UNFAMILIAR else 1 / (1 + math.exp(min(-evidence, 700)))


def _off(on: float) -> float:
    return min(on - _HYSTERESIS, 0.0)
