"""The base classes of the sources. Each source runs on a thread of its own, and tries again after a failure."""

import logging
import math
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from millwatch import progress
from millwatch.errors import MillwatchError
from millwatch.model.events.rule import OVERLAP
from millwatch.model.model import Model
from millwatch.monitor.config.settings import MachineSettings
from millwatch.monitor.inbox import Closed, Inbox, Run
from millwatch.monitor.journal.writer import Journal
from millwatch.monitor.readers.jobs import File, Version
from millwatch.monitor.readers.pool import Readers
from millwatch.recordings.channels import Channels, channel_numbers
from millwatch.recordings.clock.start import Clock
from millwatch.recordings.source import Source

OLDEST_S = 60.0
"""Unless `stale_after_s` is longer, a value this old is no longer good, whatever the source."""
_STALE_WINDOWS = 2.5
"""A value must turn bad within three windows of the signal stopping."""
_RETRY_S = (0.5, 10.0)
_log = logging.getLogger("millwatch")


class Feed(ABC):
    """The source of one machine's signal."""

    name: str
    speed = 1.0
    lead_s = 0.0
    """How much longer than one window the first delivery takes."""
    is_finite = False
    """Whether the source ends by itself. Such a source is not opened again after a failure."""
    is_trial = False
    """Whether it is a replay or a simulation, and not a real machine's present signal."""
    is_simulated = False
    _thread: threading.Thread | None = None

    def __init__(self, settings: MachineSettings, model: Model) -> None:
        self.settings, self.window_s, self._n_channels = settings, model.window_s, model.channels.inputs.count

    def patience_s(self, wait_s: float = 0) -> float:
        """Return how long a value stays good, if the next is expected `wait_s` later than one window."""
        return self.settings.stale_after_s or self.margin_s + wait_s

    @property
    def oldest_s(self) -> float:
        """The age at which a window's value stops being good."""
        return max(OLDEST_S, self.settings.stale_after_s or 0) + self.lead_s + self.margin_s

    @property
    def margin_s(self) -> float:
        return _STALE_WINDOWS * self.window_s / min(self.speed, 1)

    @abstractmethod
    def deliver(self, inbox: Inbox) -> None:
        """Put blocks into `inbox` until the signal ends or fails."""

    def resume(self, journal: Journal, readers: Readers) -> None:  # noqa: B027
        """Take the pool of readers, and learn from the journal what was delivered before a restart."""

    def start(self, inbox: Inbox) -> None:
        self._thread = threading.Thread(target=self._keep_delivering, args=(inbox,), daemon=True)
        self._thread.start()

    def join(self, deadline: float) -> None:
        """Wait until `deadline` for the thread to release its files or devices. One that waits on a pipe never ends."""
        if self._thread:
            self._thread.join(max(deadline - time.monotonic(), 0))

    def _keep_delivering(self, inbox: Inbox) -> None:
        pause_s, told = _RETRY_S[0], None
        with suppress(Closed), progress.hidden():
            while True:
                began = time.monotonic()
                try:
                    self.deliver(inbox)
                except Exception as error:  # Drivers and file systems have their own ways to fail.
                    is_plain = isinstance(error, MillwatchError)
                    inbox.problem = (
                        str(error) if is_plain else f"{self.name}: {error or type(error).__name__}."
                    )
                if self.is_finite:
                    break
                if time.monotonic() - began > _RETRY_S[1]:
                    pause_s, told = _RETRY_S[0], None
                if inbox.problem and inbox.problem != told:
                    _log.warning(f"{self.settings.name}: {inbox.problem} Trying again.")
                    told = inbox.problem
                inbox.sleep(pause_s)
                pause_s = min(2 * pause_s, _RETRY_S[1])
        inbox.end()

    def _pace(self, inbox: Inbox, run: Run, blocks: Iterable[NDArray[np.floating]], *, wait: bool) -> None:
        """Deliver `blocks` at the run's speed, in steps that end where windows do."""
        rate_hz, started = run.source.rate_hz, time.monotonic()
        hop = max(1, round(self.window_s * rate_hz / OVERLAP))
        step = hop * min(math.ceil(min(run.speed, 1e3) / 10), 4 * OVERLAP)
        for block in blocks:
            while block.shape[1]:
                count = step - run.n_times % step
                part, block = block[:, :count], block[:, count:]
                due = started + (run.n_times + part.shape[1]) / rate_hz / run.speed
                inbox.sleep(due - time.monotonic())
                if run.refusal:
                    raise MillwatchError(run.refusal)
                inbox.put(run, part, wait=wait, due=due if run.speed <= 1 else None)


class FileFeed(Feed):
    """A source whose files are read by other processes."""

    def resume(self, journal: Journal, readers: Readers) -> None:
        self._readers, self._file_clock = readers, Clock.of(self.settings.timezone, self.settings.date_order)

    def _file(self, name: str, path: Path, version: Version) -> File:
        settings = self.settings
        return File(
            name, path, version, settings.rate_hz, settings.channels, self._file_clock, settings.only_within
        )


class RawFeed(Feed):
    """A source that states neither its rate nor its channels' names."""

    def _describe(self, model: Model, rate_hz: float) -> None:
        """Choose which of the interleaved channels to use, and refuse at once a source that the model cannot read."""
        settings = self.settings
        given = channel_numbers(settings.channels)
        if given is None:
            raise MillwatchError(
                f"The channels of {self.name} have no names. Give their numbers from 1, not "
                f"{settings.channels!r}."
            )
        self._width = settings.input_channels or self._n_channels
        self._picks = [number - 1 for number in given] or list(range(self._width))
        if max(self._picks) >= self._width:
            raise MillwatchError(
                f"{self.name} is taken to have {self._width} channels, so there is no channel "
                f"{max(self._picks) + 1}. Say how many it has with --input-channels."
            )
        self._source = Source(self.name, rate_hz, Channels(len(self._picks)), chosen=bool(given))
        model.stream(self._source)


def speed_of(settings: MachineSettings) -> float:
    """Return the speed of a replay. The setting 0 means as fast as the analysis goes."""
    return settings.speed or math.inf
