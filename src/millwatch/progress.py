"""Progress of long work on standard error: bars on a terminal, a line now and then in a log."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

T = TypeVar("T")

_BAR_DELAY_S = 0.5
_LOG_PERIOD_S = 15.0

_display: ContextVar["_Display | None"] = ContextVar("display", default=None)
_hidden: ContextVar[bool] = ContextVar("hidden", default=False)


class _Display:
    """The bars of one task and of the tasks nested in it."""

    def __init__(self) -> None:
        console = Console(stderr=True)
        self.bars = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TimeRemainingColumn(),
            console=console,
            transient=True,
            redirect_stdout=False,
            speed_estimate_period=600,
        )
        self.is_live = console.is_terminal or console.is_jupyter
        self.due = time.monotonic() + (_BAR_DELAY_S if self.is_live else _LOG_PERIOD_S)

    def show(self) -> None:
        if time.monotonic() < self.due:
            return
        if self.is_live:
            self.bars.start()
            return
        self.due = time.monotonic() + _LOG_PERIOD_S
        parts = []
        for bar in self.bars.tasks:
            left = f", {timedelta(seconds=bar.time_remaining)} left" if bar.time_remaining else ""
            parts.append(f"{bar.description} {bar.percentage:.0f} %{left}" if bar.total else bar.description)
        print("; ".join(parts), file=sys.stderr)


@contextmanager
def task(description: str, total: float | None) -> Iterator[Callable[[float], None]]:
    """Yield a function to call with each amount of work done. Quick work shows nothing."""
    if _hidden.get():
        yield lambda _: None
        return
    outer = _display.get()
    display = outer or _Display()
    _display.set(display)
    bar = display.bars.add_task(description, total=total)

    def advance(amount: float) -> None:
        display.bars.advance(bar, amount)
        display.show()

    try:
        yield advance
    finally:
        display.bars.remove_task(bar)
        _display.set(outer)
        if outer is None and display.bars.live.is_started:
            display.bars.stop()


def track(items: Iterable[T], description: str) -> Iterator[T]:
    """Iterate over `items` as one task."""
    with task(description, len(items) if isinstance(items, Sized) else None) as advance:
        for item in items:
            yield item
            advance(1)


@contextmanager
def hidden() -> Iterator[None]:
    """Show no progress inside this block."""
    token = _hidden.set(True)
    try:
        yield
    finally:
        _hidden.reset(token)
