"""How unusual the feed's own impacts have lately been.

New feed raises every window's scores, and makes them vary more, for hours. A foreign body raises a few, for seconds.
"""

from bisect import bisect_left, insort
from collections import deque

from millwatch.model.events.rule import OVERLAP, ImpactRule


class Background:
    """The level from which each score of impacts is measured, over the last minute at the usual window.

    It is the score's running median, and more if the feed is uneven.

    >>> background = Background(ImpactRule(slope=1.0, background_windows=5, settling_windows=0))
    >>> [background.push([score, 0.0], 0.0) for score in (0.5, 0.5, 3.0, 0.5, 3.0, 3.0)]
    [0.5, 0.5, 0.5, 0.5, 0.5, 2.0]
    """

    def __init__(self, rule: ImpactRule) -> None:
        self._rule = rule
        self._general, self._faint, self._steps = (_Recent(rule.background_windows, 0.5) for _ in range(3))
        self._leads = _Recent(2 * rule.background_windows, rule.lead_quantile)
        self._levels = 0.0, 0.0

    @property
    def is_settled(self) -> bool:
        """Whether it has heard enough for a foreign body to be a minority of its windows."""
        return len(self._general.by_age) > self._rule.settling_windows

    def push(self, scores: list[float], lead: float) -> float:
        """Take the next window's scores and lead, and give the evidence that the background takes from that window."""
        rule, (general, faint), earlier = self._rule, scores, self._faint.by_age
        # Unlike a spread, the step between windows that share no sound does not grow at a change of feed.
        jitter = self._steps.push(abs(faint - earlier[-OVERLAP]) if len(earlier) >= OVERLAP else 0.0)
        lead, general, faint = self._leads.push(lead), self._general.push(general), self._faint.push(faint)
        if not self.is_settled:
            general, faint = self._early(self._general, general), self._early(self._faint, faint)
            lead = jitter = 0.0
        least, most, weights = rule.least_background, rule.most_background, rule.lead_weights
        lead, jitter = max(lead - rule.usual_lead, 0.0), max(jitter - rule.usual_jitter, 0.0)
        self._levels = (
            min(max(general, least), most[0]) + weights[0] * lead,
            min(max(faint, least), most[1]) + weights[1] * lead + rule.jitter_weight * jitter,
        )
        return self.taken_from(scores)

    def _early(self, recent: "_Recent", median: float) -> float:
        low = recent.by_size[: self._rule.settling_rank][-1]
        return max(low, min(median, 2 * max(low, 0.0) + self._rule.settling_range))

    def taken_from(self, scores: list[float]) -> float:
        """The evidence that the present background takes from a window with these scores."""
        (general, faint), (general_level, faint_level) = scores, self._levels
        return self._rule.slope * (max(general, faint) - max(general - general_level, faint - faint_level))


class _Recent:
    """The latest values of a series."""

    def __init__(self, length: int, quantile: float) -> None:
        self.by_age: deque[float] = deque(maxlen=length)
        self.by_size: list[float] = []
        self._quantile = quantile

    def push(self, value: float) -> float:
        """Add the next value, and give the quantile."""
        by_age, by_size = self.by_age, self.by_size
        if len(by_age) == by_age.maxlen:
            del by_size[bisect_left(by_size, by_age[0])]
        by_age.append(value)
        insort(by_size, value)
        return by_size[int(self._quantile * (len(by_size) - 1))]
