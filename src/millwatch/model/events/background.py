"""How unusual the feed's own impacts have lately been.

New feed raises every window's scores, and makes them vary more, for hours. A foreign body raises a few, for seconds.
"""

from bisect import bisect_left, insort
from collections import deque

from millwatch.model.events.rule import OVERLAP, ImpactRule


class Background:
    """The level from which each score of impacts is measured, over the last minute at the usual window.

    It is the score's running median, and more if the score jitters more than a uniform feed's does.

    >>> background = Background(ImpactRule(slope=1.0, background_windows=5, settling_windows=0))
    >>> [background.push([score, 0.0]) for score in (0.5, 0.5, 3.0, 0.5, 3.0, 3.0)]
    [0.5, 0.5, 0.5, 0.5, 0.5, 2.0]
    """

    def __init__(self, rule: ImpactRule) -> None:
        self._rule = rule
        self._scores, self._jitters = ([_Recent(rule.background_windows) for _ in range(2)] for _ in range(2))
        self._levels = [0.0, 0.0]

    @property
    def is_settled(self) -> bool:
        """Whether it has heard enough for a foreign body to be a minority of its windows."""
        return len(self._scores[0].by_age) > self._rule.settling_windows

    def push(self, scores: list[float]) -> float:
        """Take the next window's scores, and give the evidence that the background takes from that window."""
        rule = self._rule
        for index, recent in enumerate(self._scores):
            score, n_heard = scores[index], len(recent.by_age)
            # Unlike a spread, the step between windows that share no sound does not grow at a change of feed.
            step = abs(score - recent.by_age[-OVERLAP]) if n_heard >= OVERLAP else 0.0
            excess = self._jitters[index].median_with(step) - rule.usual_jitters[index]
            median = recent.median_with(score)
            if n_heard < rule.settling_windows:
                low = recent.by_size[: rule.settling_rank][-1]
                median, excess = max(low, min(median, 2 * max(low, 0.0) + rule.settling_range)), 0.0
            level = min(max(median, rule.least_background), rule.most_background[index])
            self._levels[index] = level + rule.jitter_weights[index] * excess if excess > 0 else level
        return self.taken_from(scores)

    def taken_from(self, scores: list[float]) -> float:
        """The evidence that the present background takes from a window with these scores."""
        (general, faint), (general_level, faint_level) = scores, self._levels
        return self._rule.slope * (max(general, faint) - max(general - general_level, faint - faint_level))


class _Recent:
    """The latest values of a series."""

    def __init__(self, length: int) -> None:
        self.by_age: deque[float] = deque(maxlen=length)
        self.by_size: list[float] = []

    def median_with(self, value: float) -> float:
        """Add the next value, and give the median."""
        by_age, by_size = self.by_age, self.by_size
        if len(by_age) == by_age.maxlen:
            del by_size[bisect_left(by_size, by_age[0])]
        by_age.append(value)
        insort(by_size, value)
        return by_size[(len(by_size) - 1) // 2]
