"""A paper's claims, and the rules by which they are judged."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

RULES = (
    "A claim that one thing beats another held if the 95 % interval of the difference lies above zero, "
    "failed if it lies below zero or the two always tie, and is unclear otherwise. A claimed figure held "
    "if ours reaches it, and is unclear if only our interval does. Intervals take the groups as "
    "independent, not the windows. The other claims are judged on the means. Where there are two splits, "
    "the worse verdict stands."
)


class Verdict(StrEnum):
    """From worst to best."""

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
        """Differences of one unit count as one case.

        >>> Lead.of([1.0, 2.0, 3.0, 2.0]).verdict, Lead.of([1.0, 2.0, 3.0, 2.0], units=[0, 0, 1, 1]).verdict
        (<Verdict.HELD: 'held'>, <Verdict.UNCLEAR: 'unclear'>)
        """
        values = np.asarray(differences, np.float64)
        index = np.arange(len(values)) if units is None else np.unique(units, return_inverse=True)[1]
        mean = float(values.mean())
        sums = np.bincount(index, values - mean)
        n = len(sums)
        reach = stdtrit(n - 1, 0.975) * np.sqrt(sums @ sums * n / (n - 1)) / len(values) if n > 1 else np.inf
        return cls(mean, mean - float(reach), mean + float(reach))

    @property
    def verdict(self) -> Verdict:
        return Verdict.HELD if self.low > 0 else Verdict.FAILED if self.high <= 0 else Verdict.UNCLEAR

    def __format__(self, form: str) -> str:
        if np.isinf(self.high):
            return f"{self.mean:+z{form}} (one group, so no interval)"
        # An end that rounds to zero keeps its sign, on which the verdict hangs.
        return f"{self.mean:+z{form}} ({self.low:+{form}} to {self.high:+{form}})"


def holds(condition: object) -> Verdict:
    return Verdict.HELD if condition else Verdict.FAILED


def reaches(figure: float, high: float, claimed: float) -> Verdict:
    """`high` is the top of the figure's interval."""
    return Verdict.HELD if figure >= claimed else Verdict.UNCLEAR if high >= claimed else Verdict.FAILED


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    """The verdict on a claim that needs all of these to hold."""
    return min(verdicts, key=list(Verdict).index)
