"""A folder into which an acquisition program drops files."""

import logging
import os
import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from millwatch.errors import MillwatchError
from millwatch.model.model import Model
from millwatch.monitor.config.settings import MachineSettings
from millwatch.monitor.inbox import FileMark, Inbox, Run
from millwatch.monitor.journal import queries
from millwatch.monitor.journal.writer import Journal
from millwatch.monitor.readers import jobs
from millwatch.monitor.readers.pool import ReaderEnded, Readers
from millwatch.monitor.sources.delivery import Delivery
from millwatch.monitor.sources.feed import OLDEST_S, FileFeed
from millwatch.monitor.sources.joining import Scanned
from millwatch.monitor.sources.left_out import LeftOutFiles
from millwatch.monitor.sources.listing import Changes, Listing
from millwatch.monitor.sources.recorder_clock import RecorderClock, is_unset
from millwatch.monitor.sources.taken import Taken
from millwatch.monitor.sources.waiting import Waiter, Waiting
from millwatch.recordings.continuity import Samples
from millwatch.recordings.windowing import CONTEXT_TIMES

_POLL_S = 0.2
_CHECKED_IN_TURN = 100
"""How many old files are checked for changes at each poll, by all machines together."""
_FEW = 4
"""This many of the newest files are opened at once whatever their names say, as the recorder's clock may be off."""
_LEAD_WINDOWS = 10
"""The windows before a file that are read again to resume its signal. With fewer, an event in progress may fill
them all, pass for the feed, and be raised a second time when it ends."""
_LONGEST_RETRY_S = 600.0
_AFTER_A_HANG_S = 120.0
_FILLING_S = 3600.0
"""For this long, a file that ends in zeros is read again, in case it is filled without a new modification time."""
_log = logging.getLogger("millwatch")


@dataclass(frozen=True)
class _Dated:
    waiter: Waiter
    scanned: Scanned
    stamp: float
    """When the last sample before any trailing zeros was recorded, by the recorder's clock."""

    @property
    def length_s(self) -> float:
        return self.scanned.part.duration_s


class Folder(FileFeed):
    """Reads each file once it has stopped changing: new files at once, and old ones in between. It changes no file.

    The journal notes how far each file has been read, together with its readings. So reading goes on from there after
    a restart, and when a file grows or is filled in later.
    """

    def __init__(self, settings: MachineSettings, model: Model, path: Path) -> None:
        super().__init__(settings, model)
        self.name, self.lead_s, self._path = os.path.normpath(path), settings.settle_s + 2 * _POLL_S, path
        self._model = model
        self._context_s = _LEAD_WINDOWS * model.window_s + CONTEXT_TIMES / model.rate_hz
        self._clock = RecorderClock(max(OLDEST_S, settings.stale_after_s or 0))
        self._runs: dict[str, tuple[Run, Waiter]] = {}
        """The files that the analysis has not finished yet."""
        self._clock_problem: str | None = None
        self._failure: str | None = None
        self._ended_in_zeros = False

    def resume(self, journal: Journal, readers: Readers) -> None:
        super().resume(journal, readers)
        self._state, self._taken = journal.folder, Taken(self.settings.name, journal)
        changed = [mark.modified_ns / 1e9 for mark in self._taken.marks.values()]
        self._delivery = Delivery(self, self._context_s, self._just_before, self._scan_again, changed)

    def deliver(self, inbox: Inbox) -> None:
        n_in_turn = max(_CHECKED_IN_TURN // self._readers.n_machines, 1)
        pause_s = _POLL_S * min(1 + self._readers.n_machines / 20, 2)  # Many machines look half as often.
        self._inbox, self._waiting = inbox, Waiting(self.settings.settle_s, self._guess)
        self._listing = listing = Listing(self._path, but=self._state, n_in_turn=n_in_turn)
        left_out = LeftOutFiles(self.settings, self._path, self._why_left_out)
        backlog, is_listed = self._old(), False
        changes, inbox.problem = listing.look(), None
        try:
            while True:
                look_at = time.monotonic() + pause_s * (not listing.is_behind)
                self._note(changes)
                left_out.add(changes.others)
                if not (is_listed or listing.is_behind):
                    is_listed = True
                    for name in self._taken.marks.keys() - listing.versions.keys():
                        self._taken.note_gone(name)
                self._take_fresh(self._waiting.ready())
                # A file's failure is shown until the next new file comes, even if other files came together with it.
                inbox.problem, self._failure = self._failure or inbox.problem, None
                left_out.tell()
                while is_listed and inbox.await_room_for_backlog(look_at) and next(backlog):
                    pass
                inbox.sleep(look_at - time.monotonic())
                changes = listing.look()
        finally:
            backlog.close()

    def _note(self, changes: Changes) -> None:
        self._collect_marks()
        for name in changes.gone:
            self._waiting.drop(name)
            self._taken.note_gone(name)
        now, since = time.time(), time.monotonic()
        for names, is_new in (changes.found, False), (changes.arrived, True):
            for name in names:
                if (version := self._listing.versions.get(name)) and not self._taken.is_done(name, version):
                    changed = now if is_new else version[1] / 1e9
                    waiter = Waiter(name, version, changed, since, is_new)
                    self._waiting.add(waiter, may_be_fresh=self._may_be_fresh(waiter))
        self._taken.forget_some(len(self._listing.versions))

    def _may_be_fresh(self, waiter: Waiter) -> bool:
        """Whether the file arrived lately.

        One from before the start that is dated far in the future may be of any age.
        """
        return abs(time.time() - waiter.arrived) <= self.oldest_s

    def _collect_marks(self) -> None:
        for name, (run, waiter) in list(self._runs.items()):
            if run.mark and (run.is_read or run.refusal):
                self._taken.keep(run.mark)
                del self._runs[name]
                if run.refusal and not run.mark.finished:  # Another model may be able to read it.
                    self._waiting.retry(waiter, _LONGEST_RETRY_S)

    def _take_fresh(self, ready: list[Waiter]) -> None:
        """Date the files that have just settled, read the new ones, and leave the others to the backlog."""
        dated = []
        guesses = [(self._guess(waiter) if len(ready) > _FEW else 0, waiter) for waiter in ready]
        for index, (stamp, waiter) in enumerate(sorted(guesses, key=lambda pair: pair[0], reverse=True)):
            if index >= _FEW and not self._clock.is_present(stamp, waiter.arrived, self.oldest_s):
                self._waiting.put_back(waiter)
            elif file := self._date(waiter, with_samples=len(ready) <= _FEW):
                dated.append(file)
        dated.sort(key=lambda file: (file.stamp, file.waiter.version[1], file.waiter.name))
        for file in dated:
            if file.scanned.scan.n_filled and not self._is_known(file):
                self._clock.observe(file.stamp, file.waiter.arrived, file.length_s)
                self._tell_of_clock(file)
        for file in dated:
            if self._is_present(file):
                for _ in self._take(file, is_backlog=False):
                    pass
            else:
                self._waiting.put_back(file.waiter)

    def _old(self) -> Generator[bool]:
        """Deliver a little of the backlog at each step, and yield whether there was any."""
        while True:
            waiter = self._waiting.next_in_backlog()
            if waiter and (file := self._date(waiter, with_samples=True)):
                is_backlog = not self._is_present(file)
                for _ in self._take(file, is_backlog=is_backlog):
                    if is_backlog:
                        yield True
            yield waiter is not None

    def _is_present(self, file: _Dated) -> bool:
        waiter = file.waiter
        return self._may_be_fresh(waiter) and self._clock.is_present(
            file.stamp, waiter.arrived, self.oldest_s
        )

    def _is_known(self, file: _Dated) -> bool:
        """Whether the file was read before and only moved or touched.

        It then says nothing about the recorder's clock.
        """
        mark = file.scanned.mark
        done = self._taken.earlier(mark, self._is_in_place)
        return done is not None and done.checksum == mark.checksum

    def _is_in_place(self, mark: FileMark) -> bool:
        return self._listing.is_unchanged(mark.name) and self._listing.versions[mark.name] == mark.version

    def _guess(self, waiter: Waiter) -> float:
        """Estimate a file's time from its name or its modification time, without opening it."""
        timing = self._file_clock.timing(self._path / waiter.name)
        start = timing.named and timing.named.replace(tzinfo=timing.named.tzinfo or timing.zone)
        return self._stamp(start, 0, waiter)

    def _date(self, waiter: Waiter, *, with_samples: bool) -> _Dated | None:
        if (
            not self._listing.is_unchanged(waiter.name)
            or self._listing.versions[waiter.name] != waiter.version
        ):
            self._waiting.drop(waiter.name)
            return None
        with self._failing(waiter):
            scanned = self._scan(waiter.name, with_samples=with_samples)
            scan = scanned.scan
            # The analysis does not get this file yet, so check here that the model can read it.
            if not scan.n_filled:
                self._model.stream(scan.source)
            if waiter.checksum not in (None, scan.checksum):
                waiter.arrived = time.time()
            waiter.checksum = scan.checksum
            length_s = (scan.n_filled or scan.n_times) / scan.source.rate_hz
            return _Dated(waiter, scanned, self._stamp(scan.source.start_time, length_s, waiter))
        return None

    def _scan(self, name: str, *, with_samples: bool) -> Scanned:
        file = self._file(name, self._path / name, self._listing.versions[name])
        return Scanned(file, self._readers.ask(jobs.scan, file, with_samples), self._readers)

    def _just_before(self, name: str) -> list[str]:
        return [other for other in self._listing.neighbours(name) if not self._waiting.has_failed(other)]

    def _scan_again(self, name: str) -> Scanned:
        mark = self._taken.marks.get(name)
        return replace(self._scan(name, with_samples=True), origin=mark.origin if mark else None)

    def _why_left_out(self, name: str) -> str | None:
        return self._readers.ask(jobs.reason_to_leave_out, self._file(name, self._path / name, (0, 0)))

    @contextmanager
    def _failing(self, waiter: Waiter) -> Iterator[None]:
        """Name a file that cannot be read once, and try it again after as long as it has already waited."""
        try:
            yield
        except jobs.LeftOut as error:
            self._waiting.drop(waiter.name)
            if reason := str(error):
                _log.warning(f"{self.settings.name}: left out {waiter.name}: {reason}")
        except MillwatchError as error:
            if not self._listing.is_unchanged(waiter.name):
                return
            if not waiter.has_failed:
                _log.warning(f"{self.settings.name}: skipped a file for now, and will try it again. {error}")
                self._failure, waiter.has_failed = str(error), True
            # On Windows a writer's lock ends without any change to the file.
            waited_s = time.monotonic() - waiter.since
            if isinstance(error, ReaderEnded):  # Each try holds up this machine.
                self._waiting.retry(waiter, max(2 * waited_s, _AFTER_A_HANG_S))
            else:
                self._waiting.retry(waiter, min(max(waited_s, 1), _LONGEST_RETRY_S))

    def _take(self, file: _Dated, *, is_backlog: bool) -> Iterator[None]:
        """Deliver what is new in a file, a few windows at each step."""
        self._collect_marks()
        waiter, scanned, scan, mark = file.waiter, file.scanned, file.scanned.scan, file.scanned.mark
        done = self._taken.earlier(mark, self._is_in_place)
        if waiter.name in self._runs or (done and done.name in self._runs):
            self._waiting.retry(waiter, 0)
            return
        stop, rate_hz = self._readable(file, is_backlog=is_backlog), scanned.part.rate_hz
        if done:
            # Zeros that were taken for the signal are read again once they are filled.
            is_filled = done.checksum not in (None, mark.checksum)
            done = replace(
                done, done_s=min(done.done_s, done.n_times / rate_hz) if is_filled else done.done_s
            )
            mark = replace(mark, done_s=done.done_s, origin=done.origin)
        if stop <= round(mark.done_s * rate_hz) or (
            done and done.finished and done.checksum == mark.checksum
        ):
            self._taken.keep(replace(mark, finished=stop == scan.n_times), and_write=True)
            return
        ended = min(self._clock.ended(file.stamp, waiter.arrived), time.time())
        if scan.source.start_time:
            ended += (stop - (scan.n_filled or scan.n_times)) / rate_hz
        with self._failing(waiter):
            tip = self._delivery.place(scanned, done)
            run = self._delivery.run_of(scanned, tip, stop, ended, is_backlog=is_backlog)
            run.may_be_late = self._clock.may_be_late
            self._runs[waiter.name] = run, waiter
            self._taken.keep(run.mark or mark)
            if not is_backlog:
                self._clock.note_present(file.stamp, waiter.arrived)
            beyond = self._start_of_successor(scanned) if is_backlog and stop == scan.n_times else []
            yield from self._delivery.steps(self._inbox, run, scanned, tip, stop, ended, beyond)

    def _start_of_successor(self, file: Scanned) -> list[Samples]:
        """Return the samples that complete the last windows of a file which came after the one that continues it.

        That one was read as the start of a signal, so no window has spanned the two. If it raised an alarm at its very
        start, those windows would only raise it again, and nothing is returned.
        """
        for name in self._listing.neighbours(file.file.name, later=True):
            mark = self._taken.marks.get(name)
            with suppress(MillwatchError):
                if mark and not mark.origin and self._is_in_place(mark):
                    successor = self._scan_again(name)
                    overlap = file.overlap_with(successor)
                    if overlap is None or queries.has_event(
                        self._state, self.settings.name, name, self.margin_s
                    ):
                        continue
                    n_times = round(self.window_s * file.part.rate_hz) - 1
                    return [successor.read(overlap, min(max(n_times, overlap), successor.part.n_times))]
        return []

    def _readable(self, file: _Dated, *, is_backlog: bool) -> int:
        """Return how many samples of a file to read now, and schedule another look if more may come.

        Zeros at the end of a file mean either a stalled copy or a dead input. They count as signal once the next file
        is all zeros too, or once they are too old to raise an alarm.
        """
        waiter, scan = file.waiter, file.scanned.scan
        ends_in_zeros = scan.n_filled < scan.n_times
        if not (is_backlog or waiter.ends_in_zeros):
            is_dead, self._ended_in_zeros = self._ended_in_zeros and not scan.n_filled, ends_in_zeros
            ends_in_zeros = ends_in_zeros and not is_dead
        waiter.ends_in_zeros, waited_s = ends_in_zeros, time.monotonic() - waiter.since
        if ends_in_zeros and time.time() - waiter.arrived < _FILLING_S:
            self._waiting.retry(waiter, min(max(waited_s / 10, 1), _LONGEST_RETRY_S))
        else:
            self._waiting.drop(waiter.name)
        if not ends_in_zeros or time.time() - waiter.arrived > self.oldest_s:
            return scan.n_times
        if not is_backlog and scan.n_times - scan.n_filled >= self.window_s * scan.source.rate_hz:
            self._inbox.note = (
                f"{waiter.name} ends in zeros, as an unfinished copy does. The rest is read once it has been "
                "filled in."
            )
        return scan.n_filled

    def _tell_of_clock(self, file: _Dated) -> None:
        problem, start = self._clock.problem, file.scanned.scan.source.start_time
        if start and is_unset(start) and not problem:
            problem = (
                f"The files say that they were recorded in {start.year}, so they are dated by their "
                "modification time instead. Set the recorder's clock."
            )
        if problem and not self._clock_problem:
            _log.warning(f"{self.settings.name}: {problem}")
        self._inbox.note = self._clock_problem = problem

    def _stamp(self, start: datetime | None, length_s: float, waiter: Waiter) -> float:
        """Return when a file ended. A time without a zone is read in this computer's zone."""
        ended = waiter.version[1] / 1e9
        with suppress(OverflowError, ValueError, OSError):
            if start and not is_unset(start):
                ended = start.timestamp() + length_s
        return ended + self.settings.clock_behind_s
