"""A paper's claims, and the rules by which they are judged."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from millwatch.evaluation.metrics import mean_with_margin

RULES = (
    "A claim that one thing beats another held if the 95 % interval of the difference lies above zero, "
    "failed if it lies below zero or the two always tie, and is unclear otherwise. A claimed figure held "
    "if ours reaches it, and is unclear if only our interval does. Intervals take the groups as "
    "independent, not the windows. The other claims are judged on the means. Where there are two splits, "
    "the worse verdict stands."
)


class Verdict(StrEnum):
    """What became of a claim. The members are in order from worst to best."""

    FAILED = "failed"
    UNCLEAR = "unclear"
    UNTESTED = "not tested"
    HELD = "held"


@dataclass(frozen=True)
class Claim:
    place: str
    """Where the paper makes it."""
    statement: str
    verdict: Verdict
    evidence: str


@dataclass(frozen=True)
class Lead:
    """The mean of paired differences, with Student's 95 % interval."""

    mean: float
    low: float
    high: float

    @classmethod
    def of(cls, differences: ArrayLike, units: ArrayLike | None = None) -> Self:
        """Summarise paired differences. Those that share one of the `units` count as a single case.

        >>> Lead.of([1.0, 2.0, 3.0, 2.0]).verdict, Lead.of([1.0, 2.0, 3.0, 2.0], units=[0, 0, 1, 1]).verdict
        (<Verdict.HELD: 'held'>, <Verdict.UNCLEAR: 'unclear'>)
        """
        values = np.asarray(differences, np.float64)
        mean, margin = mean_with_margin(values, np.arange(len(values)) if units is None else units)
        margin = np.inf if np.isnan(margin) else margin
        return cls(mean, mean - margin, mean + margin)

    @property
    def verdict(self) -> Verdict:
        return Verdict.HELD if self.low > 0 else Verdict.FAILED if self.high <= 0 else Verdict.UNCLEAR

    def __format__(self, form: str) -> str:
        if np.isinf(self.high):
            return f"{self.mean:+z{form}} (one group, so no interval)"
        # An end that rounds to zero keeps its sign, since the verdict depends on it.
        return f"{self.mean:+z{form}} ({self.low:+{form}} to {self.high:+{form}})"


def holds(condition: object) -> Verdict:
    return Verdict.HELD if condition else Verdict.FAILED


def reaches(figure: float, high: float, claimed: float) -> Verdict:
    """Judge a claimed figure by ours, whose interval reaches up to `high`."""
    return Verdict.HELD if figure >= claimed else Verdict.UNCLEAR if high >= claimed else Verdict.FAILED


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    """The verdict on a claim that needs all of these to hold."""
    return min(verdicts, key=list(Verdict).index)
