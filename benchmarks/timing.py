"""What the benchmarks share: timing, peak memory and the printed table."""

import subprocess
import sys
import time
from collections.abc import Callable

import psutil


def best_seconds(
    work: Callable[[], object],
    *,
    budget_s: float = 2.0,
    warm: bool = True,
    clock: Callable[[], float] = time.perf_counter,
) -> float:
    """The shortest of as many runs as fit in `budget_s`, after one run to warm up."""
    if warm:
        work()
    best, end = float("inf"), clock() + budget_s
    while True:
        start = clock()
        work()
        stop = clock()
        best = min(best, stop - start)
        if stop > end:
            return best


def process_seconds(*arguments: object, budget_s: float = 2.0, warm: bool = True) -> float:
    """`best_seconds` of `python *arguments`, as a whole process."""
    command = [sys.executable, *map(str, arguments)]
    return best_seconds(
        lambda: subprocess.run(command, capture_output=True, check=True), budget_s=budget_s, warm=warm
    )


def peak_memory_mb(*arguments: object) -> float:
    """The peak resident memory of `python *arguments`, run as a process of its own and sampled every 5 ms."""
    process = psutil.Popen(
        [sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    peak = 0
    while process.poll() is None:
        try:
            peak = max(peak, process.memory_info().rss)
        except psutil.NoSuchProcess:
            break
        time.sleep(0.005)
    if process.wait():
        raise subprocess.CalledProcessError(process.returncode, arguments)
    return peak / 1e6


class Table:
    """Prints each measurement beside its target, as it is made."""

    def __init__(self, title: str) -> None:
        print(f"\n{title}")

    def ratio(self, work: str, ours_s: float, peer: str, peer_s: float, must: float, aim: float = 0) -> None:
        """How many times faster than the peer."""
        times = peer_s / ours_s
        verdict = "aim met" if 0 < aim <= times else "met" if times >= must else "MISSED"
        self.note(
            work,
            f"{ours_s * 1e3:.3f} ms; {peer} {peer_s * 1e3:.3f} ms; {times:.2f}x "
            f"(must {must:g}x{f', aim {aim:g}x' if aim else ''}): {verdict}",
        )

    def at_most(self, work: str, value: float, limit: float, unit: str = "") -> None:
        self.note(
            work, f"{value:.4g}{unit} (at most {limit:g}{unit}): {'met' if value <= limit else 'MISSED'}"
        )

    def at_least(self, work: str, value: float, limit: float, unit: str = "") -> None:
        self.note(
            work, f"{value:.4g}{unit} (at least {limit:g}{unit}): {'met' if value >= limit else 'MISSED'}"
        )

    def note(self, work: str, text: str) -> None:
        print(f"  {work:<58} {text}", flush=True)
