"""Finding what has changed in a watched folder, at a cost that does not grow with the number of old files.

A new file changes its folder's modification time, so only changed folders are listed again, and only new names are
looked up. The few files and folders that changed last are checked at every poll, and the others in turn.
Notifications from the operating system would be cheaper, but network shares do not send them.
"""

import heapq
import os
import stat
import time
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from millwatch.errors import MillwatchError
from millwatch.monitor.readers.jobs import Version
from millwatch.recordings.clutter import HIDDEN
from millwatch.recordings.continuity import are_in_series
from millwatch.recordings.formats import BY_SUFFIX

_LATEST = 3
_NEIGHBOURS = 64
_NEW_A_LOOK = 2000
_STAMP_STEP_S = 2.5
"""Some file systems give times in steps of 2 s, so a second change within one step does not show."""
_DRAFTS = (".part", ".partial", ".filepart", ".crdownload", ".tmp", ".temp")


@dataclass
class Changes:
    """Names are paths from the watched folder, with forward slashes."""

    found: list[str] = field(default_factory=list)
    """Recordings that were there when the watch began."""
    arrived: list[str] = field(default_factory=list)
    """Recordings that have come or changed since."""
    gone: list[str] = field(default_factory=list)
    others: list[str] = field(default_factory=list)
    """New files whose suffix is not that of a recording."""


@dataclass
class _Folder:
    is_from_start: bool
    names: set[str] = field(default_factory=set)
    stamp: int | None = None
    changed_at: float = -float("inf")
    listed_at: float = -float("inf")
    cost_s: float = 0

    def is_due(self, stamp: int, now: float) -> bool:
        """Whether to list the folder again.

        That is also done now and then unasked, as some shares do not update its time.
        """
        if stamp != self.stamp:
            return now - self.listed_at >= min(10 * self.cost_s, 0.6)
        is_in_doubt = self.listed_at - self.changed_at < _STAMP_STEP_S
        return now - self.listed_at >= (1 if is_in_doubt else min(max(1000 * self.cost_s, 1), 5))


class _Rota:
    """Chooses the names to check at one poll: those that changed last, and the next `n_in_turn` of all the others."""

    def __init__(self, names: dict[str, object], n_in_turn: int) -> None:
        self._names, self._n_in_turn = names, n_in_turn
        self._changed_ns: dict[str, int] = {}
        self._turn: Iterator[str] = iter(())

    def note(self, name: str, changed_ns: int) -> None:
        self._changed_ns[name] = changed_ns

    def latest(self) -> list[str]:
        names = heapq.nlargest(_LATEST, self._changed_ns, key=self._changed_ns.__getitem__)
        self._changed_ns = {name: self._changed_ns[name] for name in names if name in self._names}
        return list(self._changed_ns)

    def in_turn(self) -> list[str]:
        if not (names := list(islice(self._turn, self._n_in_turn))):
            self._turn = iter(list(self._names))
            names = list(islice(self._turn, self._n_in_turn))
        return names


class Listing:
    """The recordings under `path`, apart from the folder `but`. Each poll checks `n_in_turn` old files and folders."""

    def __init__(self, path: Path, *, but: Path, n_in_turn: int) -> None:
        self._path, self._root, self._but = path, os.path.realpath(path) + os.sep, Path(os.path.realpath(but))
        self.versions: dict[str, Version] = {}
        self._folders = {"": _Folder(is_from_start=True)}
        """The keys end in a slash, apart from the empty key of the watched folder itself."""
        self._file_rota = _Rota(self.versions, n_in_turn)  # type: ignore[arg-type]
        self._folder_rota = _Rota(self._folders, n_in_turn)  # type: ignore[arg-type]
        self._unseen: list[tuple[str, bool]] = []
        """The names still to be looked up, the newest last, each with whether it was there when the watch began."""
        self._changes = Changes()
        self._by_name: list[tuple[Any, str]] = []
        self._by_time: list[tuple[Any, str]] = []
        """Both sorted lists may still hold files that have gone, and the second may hold a file's earlier times."""
        self._is_sorted = True

    @property
    def is_behind(self) -> bool:
        return bool(self._unseen)

    def look(self) -> Changes:
        """Poll the folder, and return what has changed since the last poll."""
        latest = self._folder_rota.latest()
        parents = {name[: end + 1] for name in latest for end, mark in enumerate(name) if mark == "/"}
        for name in {"", *parents, *self._folder_rota.in_turn()}:
            self._check_folder(name)
        for name in {*self._file_rota.latest(), *self._file_rota.in_turn()}:
            self.is_unchanged(name)
        for _ in range(_NEW_A_LOOK):
            if self._unseen:
                self._look_up(*self._unseen.pop())
        changes, self._changes = self._changes, Changes()
        return changes

    def is_unchanged(self, name: str) -> bool:
        """Check one recording now. The next poll reports any change."""
        if name not in self.versions:
            return False
        # While a file is open for writing, a listing on Windows shows its old size and time. This does not.
        if not (status := _status(self._root + name)):
            folder, slash, last = name.rpartition("/")
            self._folders[folder + slash].names.discard(last)
            self._drop(name)
        elif (status.st_size, status.st_mtime_ns) != self.versions[name]:
            self._add(name, status, is_from_start=False)
        else:
            return True
        return False

    def neighbours(self, name: str, *, later: bool = False) -> list[str]:
        """Return the recordings of the same series that come just before or after this one, by name and by time."""
        if not self._is_sorted:
            self._by_name.sort()
            self._by_time.sort()
            self._is_sorted = True
        changed_ns = self.versions.get(name, (0, 0))[1]
        found: list[str] = []
        for order, key in (self._by_name, (_last_part(name), name)), (self._by_time, (changed_ns, name)):
            index = bisect_left(order, key)
            near = (
                order[index : index + _NEIGHBOURS]
                if later
                else order[max(index - _NEIGHBOURS, 0) : index][::-1]
            )
            others = (each for _, each in near if each != name and each in self.versions)
            found += islice((each for each in others if are_in_series(each, name)), 1)
        return list(dict.fromkeys(found))

    def _check_folder(self, prefix: str) -> None:
        if not (folder := self._folders.get(prefix)):
            return
        now = time.monotonic()
        try:
            stamp = os.stat(self._root + prefix).st_mtime_ns  # noqa: PTH116
            if not folder.is_due(stamp, now):
                return
            names = set(os.listdir(self._root + prefix))  # noqa: PTH208
        except OSError as error:
            if prefix:  # It was moved meanwhile, or is another user's.
                return
            if isinstance(error, FileNotFoundError | NotADirectoryError):
                raise MillwatchError(
                    f"{self._path}: there is no such folder. Check its name, and that its drive or share is "
                    "connected."
                ) from None
            raise MillwatchError(
                f"{self._path}: this folder cannot be listed ({error.strerror}). Check its permissions."
            ) from None
        for name in folder.names - names:
            self._drop(prefix + name)
        self._unseen += [(prefix + name, folder.is_from_start) for name in sorted(names - folder.names)]
        if stamp != folder.stamp:
            folder.changed_at = now
            self._folder_rota.note(prefix, stamp if folder.is_from_start else time.time_ns())
        folder.names, folder.stamp, folder.is_from_start = names, stamp, False
        folder.listed_at, folder.cost_s = now, time.monotonic() - now

    def _look_up(self, name: str, is_from_start: bool) -> None:
        prefix, slash, last = name.rpartition("/")
        folder, path = self._folders.get(prefix + slash), self._root + name
        if not folder or last not in folder.names or HIDDEN.match(last) or last[0] in "~$":
            return
        suffix = "." + last.rpartition(".")[2].lower()
        if not (status := _status(path)):
            folder.names.discard(last)  # If it comes back, it is new.
        elif stat.S_ISDIR(status.st_mode):
            # As text, the two paths may differ in their slashes, as they do on Windows.
            if Path(path) != self._but and not Path(path).is_symlink() and name + "/" not in self._folders:
                self._folders[name + "/"] = _Folder(is_from_start)
                self._check_folder(name + "/")
        elif suffix in BY_SUFFIX or suffix[1:].isdecimal():
            self._add(name, status, is_from_start=is_from_start)
        elif suffix not in _DRAFTS:
            self._changes.others.append(name)

    def _add(self, name: str, status: os.stat_result, *, is_from_start: bool) -> None:
        self.versions[name] = status.st_size, status.st_mtime_ns
        self._by_name.append((_last_part(name), name))
        self._by_time.append((status.st_mtime_ns, name))
        self._is_sorted = False
        if len(self._by_name) > 2 * len(self.versions) + _NEIGHBOURS // 2:
            self._by_name = [(_last_part(each), each) for each in self.versions]
            self._by_time = [(changed_ns, each) for each, (_, changed_ns) in self.versions.items()]
        self._file_rota.note(name, status.st_mtime_ns if is_from_start else time.time_ns())
        (self._changes.found if is_from_start else self._changes.arrived).append(name)

    def _drop(self, name: str) -> None:
        if self.versions.pop(name, None):
            self._changes.gone.append(name)
        elif folder := self._folders.pop(name + "/", None):
            for inside in folder.names:
                self._drop(f"{name}/{inside}")


def _last_part(name: str) -> str:
    return name.rpartition("/")[2]


def _status(path: str) -> os.stat_result | None:
    try:
        return os.stat(path)  # noqa: PTH116  A Path would triple the cost.
    except OSError:
        return None
