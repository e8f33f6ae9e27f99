"""The bounded queue between a source's thread and the analysis loop."""

import threading
import time
from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from millwatch.recordings.source import Source

_BACKLOG_PIECES = 4


class Closed(BaseException):
    """Ends a source's thread when the monitor stops."""


@dataclass(frozen=True, slots=True)
class FileMark:
    """Which file of a watched folder this is, and how far its readings have been journalled."""

    name: str
    size: int
    modified_ns: int
    fingerprint: str
    done_s: float = 0
    finished: bool = False
    n_times: int = 0
    """Its samples, without any zeros at the end."""
    checksum: int | None = None
    start_s: float | None = None
    """Its own start time, if it has one."""
    origin: int = 0
    """Where its first sample lies in the signal that it continues."""

    @property
    def version(self) -> tuple[int, int]:
        return self.size, self.modified_ns


class FileStart(NamedTuple):
    """Where in a signal a file's first sample lies, and the first that no earlier file had."""

    name: str
    origin: int
    begin: int


@dataclass(frozen=True)
class Link:
    """How a run of a watched folder lies in a signal that may have begun in earlier files."""

    signal: object
    """The same object for as long as the signal goes on."""
    rate_hz: float
    first: int
    """The place in the signal of the run's first sample."""
    lead: NDArray[np.floating]
    """The last few windows' samples before that."""
    files: tuple[FileStart, ...]
    """Those that the lead comes from, and last the run's own."""


@dataclass(eq=False)
class Run:
    """One unbroken signal: a file, or a connection."""

    source: Source
    speed: float = 1
    """Seconds of signal in a second on the clock."""
    mark: FileMark | None = None
    link: Link | None = None
    is_part: bool = False
    """Its file has more to come."""
    next_within_s: float = 0
    """How long to keep events and clips open for a file that continues it."""
    is_backlog: bool = False
    """It says nothing of the present: it was recorded long ago, or a newer file came before it."""
    may_be_late: bool = False
    """It is new only if the recorder's clock is behind, which nobody has confirmed. Its values are uncertain."""
    wait_s: float = 0
    """How much longer than usual the next readings may take to come."""
    n_times: int = 0
    """Samples offered so far, lost ones included."""
    is_cut: bool = False
    """Its source failed before the end."""
    is_read: bool = False
    refusal: str | None = None
    """Why the model cannot take it. The analysis sets these two."""


@dataclass(frozen=True)
class Piece:
    """A block of a run, or with no block the run's end."""

    run: Run
    first: int
    block: NDArray[np.floating] | None
    time: float = field(default_factory=time.time)
    """When its last sample was taken, in seconds since 1970."""
    due: float = 0
    """When it became available, on the monotonic clock."""

    @property
    def position(self) -> int:
        """Of its first sample, in the whole signal."""
        return self.first + (self.run.link.first if self.run.link else 0)


class Inbox:
    """Holds `capacity_s` of signal. A source that cannot wait for space loses its oldest samples.

    The pieces of old files wait apart, a few at a time, so that they hold up nothing that is fresh.
    """

    def __init__(self, capacity_s: float, wake: threading.Event) -> None:
        self._capacity_s, self._wake = capacity_s, wake
        self._pieces: deque[Piece] = deque()
        self._backlog: deque[Piece] = deque()
        self._held_s = 0.0
        self._changed = threading.Condition()
        self._closed = threading.Event()
        self.lost_samples = 0
        self.problem: str | None = None
        """What keeps the source from delivering."""
        self.note: str | None = None
        """What else an engineer should know of the source."""
        self.ended = False

    def put(
        self,
        run: Run,
        block: NDArray[np.floating],
        *,
        wait: bool,
        taken: float | None = None,
        due: float | None = None,
    ) -> None:
        """Offer the next block. `taken` and `due` are as in `Piece`, and are now unless given."""
        due = due or time.monotonic()
        piece = Piece(run, run.n_times, block, taken or time.time() - (time.monotonic() - due), due)
        if run.is_backlog:
            run.n_times += block.shape[1]
            self._backlog.append(piece)
            self._wake.set()
            return
        with self._changed:
            while wait and self._held_s >= self._capacity_s and not self._closed.is_set():
                self._changed.wait()
            while self._held_s >= self._capacity_s and not wait:
                oldest = self._pieces.popleft()
                if oldest.block is not None:
                    self.lost_samples += oldest.block.shape[1]
                    self._held_s -= oldest.block.shape[1] / oldest.run.source.rate_hz
            run.n_times += block.shape[1]
            self._held_s += block.shape[1] / run.source.rate_hz
            self._pieces.append(piece)
        self.problem = run.refusal
        self._wake.set()

    def skip(self, run: Run, n_times: int) -> None:
        """Count samples that were lost before they got here. No window will span them."""
        with self._changed:
            run.n_times += n_times
            self.lost_samples += n_times

    def finish(self, run: Run, taken: float | None = None) -> None:
        with self._changed:
            queue = self._backlog if run.is_backlog else self._pieces
            queue.append(Piece(run, run.n_times, None, taken or time.time(), time.monotonic()))
        self._wake.set()

    def end(self) -> None:
        """Nothing more will come."""
        self.ended = True
        self._wake.set()

    def take(self) -> list[Piece]:
        if not self._pieces:
            return []
        with self._changed:
            pieces, self._held_s = list(self._pieces), 0.0
            self._pieces.clear()
            self._changed.notify()
        return pieces

    def take_backlog(self) -> list[Piece]:
        with self._changed:
            pieces = [self._backlog.popleft() for _ in range(len(self._backlog))]
            self._changed.notify()
        return pieces

    def await_room_for_backlog(self, deadline: float) -> bool:
        """Wait until more pieces of old files fit. Returns False once the monotonic clock has reached `deadline`."""
        with self._changed:
            self._changed.wait_for(
                lambda: len(self._backlog) < _BACKLOG_PIECES or self._closed.is_set(),
                deadline - time.monotonic(),
            )
        self.sleep()
        return time.monotonic() < deadline

    @property
    def has_backlog(self) -> bool:
        return bool(self._backlog)

    @property
    def is_waiting(self) -> bool:
        return bool(self._pieces)

    @property
    def is_spent(self) -> bool:
        return self.ended and not self._pieces

    def sleep(self, duration_s: float = 0) -> None:
        """Pause the source's thread, or end it if the monitor has stopped."""
        if self._closed.wait(max(duration_s, 0)):
            raise Closed

    def close(self) -> None:
        with self._changed:
            self._closed.set()
            self._changed.notify()
