"""A folder into which an acquisition program drops files."""

import hashlib
import logging
import os
import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from millwatch.errors import MillwatchError
from millwatch.model.intake import Source
from millwatch.model.model import Model
from millwatch.monitor.inbox import FileMark, Inbox, Run
from millwatch.monitor.journal.writer import Journal
from millwatch.monitor.settings import MachineSettings
from millwatch.monitor.sources.feed import Feed
from millwatch.recordings import Entry
from millwatch.recordings.formats import BY_SUFFIX

Version = tuple[int, int]
"""A file's size, and the nanosecond of its last change."""

_POLL_S = 0.2
_RETRY_S = 30.0
_FORGET_S = 24 * 3600.0
_BACKLOG_S = 60.0
_FINGERPRINT_TIMES = 256
_log = logging.getLogger("millwatch")


class Folder(Feed):
    """Takes each file once it has rested, oldest first, and each as a signal of its own. It changes no file.

    The journal notes how far a file has come along with its readings, so a restart goes on from there.
    So does a file that grows after it was taken.
    """

    def __init__(self, settings: MachineSettings, model: Model, path: Path) -> None:
        super().__init__(settings, model)
        self.name, self.lead_s, self._path = str(path), settings.settle_s + 2 * _POLL_S, path
        self._marks: dict[str, FileMark] = {}
        self._runs: dict[str, Run] = {}
        """Those whose marks the analysis may still advance."""
        self._resting: dict[str, tuple[Version, float]] = {}
        self._failed: dict[str, tuple[Version, float]] = {}
        self._missing: dict[str, float] = {}

    def resume(self, journal: Journal, machine: str) -> None:
        self._journal, self._marks = journal, journal.past.files.pop(machine, {})
        self._state = os.path.realpath(journal.folder)

    def deliver(self, inbox: Inbox) -> None:
        backlog_before = time.time() - _BACKLOG_S
        found = self._listing()
        backlog = {name for name, version in found.items() if version[1] / 1e9 < backlog_before}
        inbox.problem = None
        while True:
            began = time.monotonic()
            found = self._listing()
            self._tidy(found)
            ready = self._ready(found)
            # A folder of months takes a while to list, and then is listed less often.
            pause_s = max(_POLL_S, 10 * (time.monotonic() - began))
            for name in ready:
                self._try(inbox, name, found[name], is_backlog=name in backlog)
                backlog.discard(name)
            inbox.sleep(pause_s)

    def _listing(self) -> dict[str, Version]:
        if not self._path.is_dir():
            raise MillwatchError(f"{self._path}: there is no such folder.")
        try:
            return dict(self._under(os.path.realpath(self._path), ""))
        except OSError as error:
            raise MillwatchError(f"{self._path}: cannot be listed ({error.strerror}).") from None

    def _under(self, folder: str, prefix: str) -> Iterator[tuple[str, Version]]:
        with os.scandir(folder) as entries:
            for entry in entries:
                suffix = "." + entry.name.rpartition(".")[2].lower()
                try:
                    if entry.name.startswith((".", "~", "$")) or entry.path == self._state:
                        continue
                    if entry.is_dir(follow_symlinks=False):
                        yield from self._under(entry.path, f"{prefix}{entry.name}/")
                    elif suffix in BY_SUFFIX or suffix[1:].isdecimal():
                        status = entry.stat()
                        yield prefix + entry.name, (status.st_size, status.st_mtime_ns)
                except OSError:  # It was moved meanwhile, or is another user's.
                    continue

    def _tidy(self, found: dict[str, Version]) -> None:
        """Follow renamed files, and forget those long gone, so that memory follows the folder's size."""
        now = time.monotonic()
        for name, run in list(self._runs.items()):
            if run.mark and (run.is_read or run.refusal):
                self._marks[name] = run.mark
                del self._runs[name]
                if run.refusal and not run.mark.finished:
                    self._failed[name] = (run.mark.size, run.mark.modified_ns), now + 20 * _RETRY_S
        self._missing = {name: self._missing.get(name, now) for name in self._marks.keys() - found.keys()}
        gone = {(self._marks[name].size, self._marks[name].modified_ns): name for name in self._missing}
        for name in found.keys() - self._marks.keys() - self._runs.keys() if gone else ():
            # Two files of one size may share a coarse time stamp, so the samples decide.
            if (old := gone.get(found[name])) and self._is_same(name, self._marks[old]):
                self._marks[name] = replace(self._marks[old], name=name)
                self._journal.note_file(self.settings.name, self._marks[name])
        # A share that is not mounted looks like an empty folder.
        for name, since in self._missing.items() if found else ():
            if now - since > _FORGET_S:
                del self._marks[name]
                self._journal.forget_file(self.settings.name, name)
        self._failed = {name: failure for name, failure in self._failed.items() if name in found}

    def _ready(self, found: dict[str, Version]) -> list[str]:
        now, resting = time.monotonic(), {}
        for name, version in found.items():
            mark = self._marks.get(name)
            if name in self._runs or (mark and mark.finished and (mark.size, mark.modified_ns) == version):
                continue
            before = self._resting.get(name)
            resting[name] = before if before and before[0] == version else (version, now)
        self._resting = resting
        ready = []
        for name, (version, since) in resting.items():
            failed_as, retry = self._failed.get(name, (None, 0))
            if now - since >= self.settings.settle_s and (failed_as != version or now >= retry):
                ready.append(name)
        return sorted(ready, key=lambda name: (found[name][1], name))

    def _try(self, inbox: Inbox, name: str, version: Version, *, is_backlog: bool) -> None:
        try:
            self._take(inbox, name, version, is_backlog=is_backlog)
        except MillwatchError as error:
            if self._failed.get(name, (None,))[0] != version:
                _log.warning(f"{self.settings.name}: passed over for now: {error}")
                inbox.problem = str(error)
            if run := self._runs.get(name):
                run.is_cut = True
                inbox.finish(run)
            # On Windows a writer's lock ends without any change to the file.
            waited_s = time.monotonic() - self._resting[name][1]
            self._failed[name] = version, time.monotonic() + min(max(waited_s, 1), 20 * _RETRY_S)

    def _open(self, name: str) -> tuple[Source, str, Iterator[NDArray[np.floating]]]:
        """The file, a fingerprint of its first samples, and all its blocks."""
        source = Source.open(Entry(name, self._path / name), self.settings.rate_hz, self.settings.channels)
        blocks = iter(source.blocks)
        first = next(blocks, np.empty((source.channels.count, 0)))
        start = first[:, :_FINGERPRINT_TIMES].astype(np.float64)
        # Many different files may begin with silence.
        varies = (start != start[:, :1]).any()
        fingerprint = hashlib.blake2b(start.tobytes(), digest_size=12).hexdigest() if varies else ""
        return replace(source, blocks=()), fingerprint, chain([first], blocks)

    def _is_same(self, name: str, mark: FileMark) -> bool:
        try:
            return self._open(name)[1] == mark.fingerprint
        except MillwatchError:
            return False

    def _take(self, inbox: Inbox, name: str, version: Version, *, is_backlog: bool) -> None:
        source, fingerprint, blocks = self._open(name)
        mark, before = FileMark(name, *version, fingerprint), self._marks.get(name)
        is_unchanged = before and (before.size, before.modified_ns) == version
        if before and before.fingerprint == fingerprint and (fingerprint or is_unchanged):
            mark = replace(mark, done_s=before.done_s)
        run = self._runs[name] = Run(source, mark=mark, is_backlog=is_backlog)
        rate_hz, ended = source.rate_hz, min(version[1] / 1e9, time.time()) if is_backlog else time.time()
        step = max(1, round(4 * self._window_s * rate_hz))
        for block in blocks:
            for start in range(0, block.shape[1], step):
                part = block[:, start : start + step]
                so_far_s = (run.n_times + part.shape[1]) / rate_hz
                length_s = max(source.duration_s or 0, so_far_s)
                # The next file takes as long to record as this one did.
                run.wait_s = length_s + self.lead_s
                inbox.put(run, part, wait=True, taken=ended - (length_s - so_far_s))
                inbox.sleep()
                if run.refusal:
                    return
        inbox.finish(run, ended)
