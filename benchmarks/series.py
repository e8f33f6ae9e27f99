"""A series of cases that differ in one respect, each judged by its cost a sample beside its neighbours'."""

import argparse
import gc
import logging
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice

from timing import best_seconds

from millwatch import progress

LIMIT = 3.0


@dataclass(frozen=True)
class Case:
    name: str
    work: Callable[[], object]
    n_samples: int
    """Over all channels."""
    reason: str = ""
    """Why it may cost over `LIMIT` times as much a sample as a neighbour."""


@dataclass
class Sweep:
    """Prints a line a series, and counts the cases that stand out."""

    only: str = ""
    cpu: bool = False
    smallest: bool = False
    n_cases: int = 0
    n_explained: int = 0
    n_unexplained: int = 0

    def series(
        self,
        title: str,
        cases: Iterable[Case],
        *,
        budget_s: float = 0.05,
        warm: bool = True,
        unit: str = "sample",
    ) -> None:
        """Time `cases` in order. They may be made one at a time, so that only one input is in memory.

        Without `warm`, only the first case gets a run to warm up.
        """
        if self.only not in title:
            return
        if self.smallest:
            cases, budget_s = islice(cases, 1), 0
        clock, timed = time.process_time if self.cpu else time.perf_counter, []
        for case in cases:
            gc.freeze()  # A collection among the libraries' objects would take longer than many a case.
            is_warmed = (warm or not timed) and not self.smallest
            seconds = best_seconds(case.work, budget_s=budget_s, warm=is_warmed, clock=clock)
            gc.unfreeze()
            timed.append((case.name, case.reason, seconds, seconds / case.n_samples * 1e9))
        figures = (
            f"{name}: {seconds * 1e3:,.2f} ms" + f" ({cost:,.1f} ns a {unit})" * bool(unit)
            for name, _, seconds, cost in timed
        )
        print(f"  {title}. {'; '.join(figures)}", flush=True)
        self.n_cases += len(timed)
        for index, (name, reason, _, cost) in enumerate(timed):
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


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--only", default="", metavar="TEXT", help="sweep only the series whose titles hold this"
    )
    parser.add_argument("--cpu", action="store_true", help="sweep by processor time, as on a busy computer")
    parser.add_argument(
        "--smallest", action="store_true", help="run each series' first case once, as a check"
    )


def run_parts(parts: Iterable[Callable[[Sweep], None]], options: argparse.Namespace | None = None) -> None:
    """Run some parts of the sweep. Without `options`, they are read from the command line."""
    if options is None:
        add_options(parser := argparse.ArgumentParser())
        options = parser.parse_args()
    sweep, started = Sweep(options.only, options.cpu, options.smallest), time.perf_counter()
    logging.getLogger("millwatch").disabled = True
    with progress.hidden():
        for part in parts:
            part(sweep)
    print(f"{sweep} It took {time.perf_counter() - started:.0f} s.")
