"""Progress of long work on standard error: bars on a terminal, a line now and then in a log."""

import io
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import timedelta
from threading import Lock
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

T = TypeVar("T")

_DELAY_S = 0.5
_BAR_PERIOD_S, _LOG_PERIOD_S = 0.1, 15.0

_display: ContextVar["_Display | None"] = ContextVar("display", default=None)
_hidden: ContextVar[bool] = ContextVar("hidden", default=False)
_said: set[str] = set()


@dataclass(eq=False)
class _Task:
    description: str
    total: float | None
    done: float = 0.0
    started: float = field(default_factory=time.monotonic)
    bar: "TaskID | None" = None

    @property
    def left(self) -> str:
        if not (self.total and self.done):
            return ""
        seconds = (time.monotonic() - self.started) * max(0, self.total / self.done - 1)
        return f"{timedelta(seconds=round(seconds))} left"

    def __str__(self) -> str:
        share = f" {100 * self.done / self.total:.0f} %" if self.total else ""
        return ", ".join(filter(None, (self.description + share, self.left)))


class _Display:
    """One task and those nested in it, from any thread. Rich is loaded only once a bar is due."""

    def __init__(self) -> None:
        self.tasks: list[_Task] = []
        self._bars: Progress | None = None
        self._lock = Lock()
        self._is_live = sys.stderr is not None and (sys.stderr.isatty() or "ipykernel" in sys.modules)
        self._due = time.monotonic() + (_DELAY_S if self._is_live else _LOG_PERIOD_S)

    def advance(self, task: _Task, amount: float) -> None:
        with self._lock:
            task.done += amount
            if (now := time.monotonic()) < self._due:
                return
            self._due = now + (_BAR_PERIOD_S if self._is_live else _LOG_PERIOD_S)
            lasting = [task for task in self.tasks if now - task.started >= _DELAY_S]
            if self._is_live:
                self._draw(lasting)
            else:
                _say("; ".join(map(str, lasting)))

    def _draw(self, tasks: list[_Task]) -> None:
        if self._bars is None:
            from rich.console import Console
            from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

            self._bars = Progress(
                TextColumn("{task.description}", markup=False),
                BarColumn(),
                TaskProgressColumn(),
                TextColumn("{task.fields[left]}"),
                console=Console(stderr=True),
                transient=True,
                redirect_stdout=False,
            )
            self._bars.start()
        for task in tasks:
            if task.bar is None:
                task.bar = self._bars.add_task(task.description, total=task.total, left="")
            self._bars.update(task.bar, completed=task.done, left=task.left)

    def remove(self, task: _Task) -> None:
        with self._lock:
            self.tasks.remove(task)
            if self._bars is not None and task.bar is not None:
                self._bars.remove_task(task.bar)
            if self._bars is not None and not self.tasks:
                self._bars.stop()


class _Relay(_Display):
    """Reports the outermost task to a listener, such as the workbench's page, in place of a terminal."""

    def __init__(self, listener: Callable[[str, float | None], None]) -> None:
        super().__init__()
        self._listener, self._told = listener, ""

    def advance(self, task: _Task, amount: float) -> None:
        with self._lock:
            task.done += amount
            first, now = self.tasks[0] if self.tasks else task, time.monotonic()
            if first.description != self._told or now >= self._due:
                self._told, self._due = first.description, now + _BAR_PERIOD_S
                self._listener(first.description, min(first.done / first.total, 1) if first.total else None)


@contextmanager
def told_to(listener: Callable[[str, float | None], None]) -> Iterator[None]:
    """Inside this block, call `listener` with what is being done and the share of it that is done, and show nothing."""
    token = _display.set(_Relay(listener))
    try:
        yield
    finally:
        _display.reset(token)


@contextmanager
def task(description: str, total: float | None) -> Iterator[Callable[[float], None]]:
    """Yield a function to call with each amount of work done. Quick work shows nothing."""
    if _hidden.get():
        yield lambda _: None
        return
    outer = _display.get()
    display, new = outer or _Display(), _Task(description, total)
    _display.set(display)
    display.tasks.append(new)
    try:
        yield lambda amount: display.advance(new, amount)
    finally:
        display.remove(new)
        _display.set(outer)


def track(items: Iterable[T], description: str) -> Iterator[T]:
    """Iterate over `items`, and show the progress under `description`."""
    with task(description, len(items) if isinstance(items, Sized) else None) as advance:
        for item in items:
            yield item
            advance(1)


def say_once(text: str) -> None:
    """Explain a wait whose progress cannot be measured. Each text is shown only once."""
    if text not in _said and not _hidden.get():
        _said.add(text)
        _say(text)


def _say(text: str) -> None:
    """Print to standard error. A log on a full disk, or a program with no console, must not stop the work."""
    with suppress(OSError):
        print(text, file=sys.stderr or io.StringIO(), flush=True)


@contextmanager
def hidden() -> Iterator[None]:
    """Show no progress inside this block."""
    token = _hidden.set(True)
    try:
        yield
    finally:
        _hidden.reset(token)
