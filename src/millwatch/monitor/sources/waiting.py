"""The files of a watched folder that are still to be read, and whose turn it is."""

import heapq
import time
from collections.abc import Callable
from dataclasses import dataclass

from millwatch.monitor.readers.jobs import Version

_MOST_RESTING = 128
"""More new files than this at once are an archive being copied in. Only the newest can give the present value."""


@dataclass(eq=False, slots=True)
class Waiter:
    """One version of a file."""

    name: str
    version: Version
    arrived: float
    """When the file was complete, by this computer's clock."""
    since: float
    """When it was first seen, on the monotonic clock."""
    is_new: bool
    """Whether the file came while the folder was being watched."""
    checksum: int | None = None
    """The checksum of its samples when they were last read."""
    ends_in_zeros: bool = False
    has_failed: bool = False


class Waiting:
    """A file waits until it has stopped changing. Then it is either read at once, or joins the backlog.

    `guess` gives a file's time from its name. That is too slow for all the files that a folder holds at the start.
    """

    def __init__(self, settle_s: float, guess: Callable[[Waiter], float]) -> None:
        self._settle_s, self._guess = settle_s, guess
        self._waiters: dict[str, Waiter] = {}
        self._resting: dict[str, Waiter] = {}
        self._retries: list[tuple[float, int, Waiter]] = []
        self._backlog: list[tuple[bool, float, str, int, Waiter]] = []

    def has_failed(self, name: str) -> bool:
        return name in self._waiters and self._waiters[name].has_failed

    def add(self, waiter: Waiter, *, may_be_fresh: bool) -> None:
        self.drop(waiter.name)
        self._waiters[waiter.name] = waiter
        if may_be_fresh:
            self._resting[waiter.name] = waiter
        else:
            self.put_back(waiter)

    def drop(self, name: str) -> None:
        self._waiters.pop(name, None)
        self._resting.pop(name, None)

    def put_back(self, waiter: Waiter) -> None:
        """Add a file to the backlog, which is read oldest first, and files that came lately before those from the
        start.
        """
        stamp = self._guess(waiter) if waiter.is_new else waiter.version[1] / 1e9
        heapq.heappush(self._backlog, (not waiter.is_new, stamp, waiter.name, id(waiter), waiter))

    def retry(self, waiter: Waiter, after_s: float) -> None:
        """Try the file again after `after_s`, unless it has changed by then."""
        if self._waiters.setdefault(waiter.name, waiter) is waiter:
            heapq.heappush(self._retries, (time.monotonic() + after_s, id(waiter), waiter))

    def ready(self) -> list[Waiter]:
        """Return the files that have stopped changing, and those that are due to be tried again."""
        if len(self._resting) > _MOST_RESTING:
            self._thin_out()
        now = time.monotonic()
        ready = [waiter for waiter in self._resting.values() if now - waiter.since >= self._settle_s]
        for waiter in ready:
            del self._resting[waiter.name]
        while self._retries and self._retries[0][0] <= now and len(ready) < _MOST_RESTING:
            ready.append(heapq.heappop(self._retries)[-1])
        return list(filter(self._is_current, ready))

    def next_in_backlog(self) -> Waiter | None:
        while self._backlog and not self._is_current(self._backlog[0][-1]):
            heapq.heappop(self._backlog)
        if self._backlog and time.monotonic() - self._backlog[0][-1].since >= self._settle_s:
            return heapq.heappop(self._backlog)[-1]
        return None

    def _is_current(self, waiter: Waiter) -> bool:
        return self._waiters.get(waiter.name) is waiter

    def _thin_out(self) -> None:
        """Move all but the likeliest new files to the backlog: the last by modification time, and the last by name."""
        resting = self._resting
        kept = {
            *heapq.nlargest(
                3 * _MOST_RESTING // 4, resting, key=lambda name: (resting[name].version[1], name)
            ),
            *heapq.nlargest(_MOST_RESTING // 4, resting),
        }
        for name in resting.keys() - kept:
            self.put_back(resting.pop(name))
