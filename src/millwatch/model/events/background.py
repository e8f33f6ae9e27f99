"""How unusual the feed's own impacts have lately been.

New feed raises every window's scores, for hours. A foreign body raises a few, for seconds.
"""

from bisect import bisect_left, insort
from collections import deque

from millwatch.model.events.rule import ImpactRule


class Background:
    """The running median of each score of impacts, over the last minute at the usual window.

    >>> rule = ImpactRule(slope=1.0, background_windows=5, settling_windows=0, tail_weights=(0.0, 0.0))
    >>> background = Background(rule)
    >>> [background.push([score, 0.0]) for score in (0.5, 0.5, 3.0, 0.5, 3.0, 3.0)]
    [0.5, 0.5, 0.5, 0.5, 0.5, 2.0]
    """

    def __init__(self, rule: ImpactRule) -> None:
        self._rule = rule
        self._by_age: deque[list[float]] = deque()
        self._by_size: list[list[float]] = [[] for _ in rule.tail_weights]
        self._medians = [0.0 for _ in rule.tail_weights]
        self._levels = list(self._medians)

    @property
    def is_settled(self) -> bool:
        """Whether it has heard enough for a foreign body to be a minority of its windows."""
        return len(self._by_age) > self._rule.settling_windows

    def push(self, scores: list[float]) -> float:
        """Take the next window's scores, and give the evidence that the background takes from that window."""
        rule = self._rule
        self._by_age.append(scores)
        oldest = self._by_age.popleft() if len(self._by_age) > rule.background_windows else None
        is_settled = self.is_settled
        for index, ordered in enumerate(self._by_size):
            insort(ordered, scores[index])
            if oldest:
                del ordered[bisect_left(ordered, oldest[index])]
            median = ordered[(len(ordered) - 1) // 2]
            if not is_settled:
                low = ordered[: rule.settling_rank][-1]
                median = max(low, min(median, 2 * max(low, 0.0) + rule.settling_range))
            if median != self._medians[index]:
                tail = rule.tail_weights[index] * min(max(median, 0.0), rule.most_for_tail[index])
                self._medians[index] = median
                self._levels[index] = min(max(median, rule.least_background), rule.most_background) + tail
        return self.taken_from(scores)

    def taken_from(self, scores: list[float]) -> float:
        """The evidence that the present background takes from a window with these scores."""
        (general, faint), (general_level, faint_level) = scores, self._levels
        return self._rule.slope * (max(general, faint) - max(general - general_level, faint - faint_level))
