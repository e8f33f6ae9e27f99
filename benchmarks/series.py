"""A series of cases that differ in one respect, each judged by its cost a sample beside its neighbours'."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from timing import best_seconds

LIMIT = 3.0


@dataclass(frozen=True)
class Case:
    name: str
    work: Callable[[], object]
    n_samples: int
    """Over all channels."""
    reason: str = ""
    """Why it may cost over `LIMIT` times as much a sample as a neighbour."""


class Sweep:
    """Prints a line a series, and counts the cases that stand out."""

    def __init__(self) -> None:
        self.n_cases = self.n_explained = self.n_unexplained = 0

    def series(self, title: str, cases: Iterable[Case], *, budget_s: float = 0.05, warm: bool = True) -> None:
        """Time `cases` in order. They may be made one at a time, so that only one input is in memory."""
        timed = [
            (
                case.name,
                case.reason,
                best_seconds(case.work, budget_s=budget_s, warm=warm) / case.n_samples * 1e9,
            )
            for case in cases
        ]
        print(
            f"  {title}, ns a sample: " + "; ".join(f"{name} {cost:,.1f}" for name, _, cost in timed),
            flush=True,
        )
        self.n_cases += len(timed)
        for index, (name, reason, cost) in enumerate(timed):
            times = cost / min(cost for *_, cost in timed[max(0, index - 1) : index + 2])
            if times > LIMIT:
                print(f"    {name}: {times:.1f}x a neighbour. {reason or 'NO REASON STATED'}", flush=True)
                self.n_explained += bool(reason)
                self.n_unexplained += not reason

    def __str__(self) -> str:
        return (
            f"{self.n_cases} cases. Over {LIMIT:g} times a neighbour's cost a sample: "
            f"{self.n_explained} for a stated reason, {self.n_unexplained} without one."
        )
