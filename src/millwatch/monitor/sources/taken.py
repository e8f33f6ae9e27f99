"""Which recordings of a watched folder have been read, and how far. A recording is recognised by its samples."""

import posixpath
import time
from collections.abc import Callable
from dataclasses import replace

from millwatch.monitor.inbox import FileMark
from millwatch.monitor.journal.writer import Journal
from millwatch.monitor.readers.jobs import Version

_FORGET_S = 24 * 3600.0
_FEWEST_GONE = 300
_MOST_ALIKE = 8


class Taken:
    """How far each of one machine's files has been read. A file that has gone is remembered, in case it was moved."""

    def __init__(self, machine: str, journal: Journal) -> None:
        self._machine, self._journal = machine, journal
        self.marks = journal.past.files.pop(machine, {})
        self._alike: dict[str, tuple[str, ...]] = {}
        """By fingerprint, the names of the latest marks that have it."""
        self._gone: dict[str, float] = {}
        self._most_gone = max(_FEWEST_GONE, len(self.marks))
        for mark in self.marks.values():
            self._index(mark)

    def is_done(self, name: str, version: Version) -> bool:
        self._gone.pop(name, None)
        return (mark := self.marks.get(name)) is not None and mark.finished and mark.version == version

    def earlier(self, new: FileMark, is_in_place: Callable[[FileMark], bool]) -> FileMark | None:
        """Return the mark of this recording, under any name, if it has been read in whole or in part."""
        own = self.marks.get(new.name)
        if (
            own
            and not own.fingerprint
            and own.version == new.version
            and own.checksum in (None, new.checksum)
        ):
            return own
        names = self._alike.get(new.fingerprint, ())
        for mark in filter(None, (own, *map(self.marks.get, reversed(names)))):
            if not new.fingerprint or mark.fingerprint != new.fingerprint:
                continue
            if None not in (mark.start_s, new.start_s) and mark.start_s != new.start_s:
                continue
            is_equal = (mark.n_times, mark.checksum) == (new.n_times, new.checksum)
            if mark is own or not is_in_place(mark):
                if is_equal or new.n_times > mark.n_times:
                    return mark
            # The original is still in place. In another folder, the new file may be a move that is not finished.
            # Beside the original, it is an engineer testing an alarm, and counts as new.
            elif is_equal and (_folder(mark) != _folder(new) or mark.version == new.version):
                return mark
        return None

    def keep(self, mark: FileMark, *, and_write: bool = False) -> None:
        """Remember a mark.

        `and_write` journals it, for a file whose mark the analysis will not write with its readings.
        """
        old = self.marks.get(mark.name)
        if old and old.fingerprint and old.fingerprint != mark.fingerprint:
            # A new file has taken the name, and the old one may turn up under another. Keep its mark under a name
            # that no real file can have.
            self.keep(replace(old, name=f"{old.name}/{old.fingerprint}"), and_write=True)
            self.note_gone(f"{old.name}/{old.fingerprint}")
            self._unindex(old)
        self.marks[mark.name] = mark
        self._index(mark)
        if and_write:
            self._journal.note_file(self._machine, mark)

    def note_gone(self, name: str) -> None:
        if name in self.marks:
            self._gone.setdefault(name, time.monotonic())

    def forget_some(self, n_listed: int) -> None:
        """Forget files that have gone for a day, and remember no more of them than the folder has ever held."""
        self._most_gone = max(self._most_gone, n_listed)
        # A share that is not mounted looks like an empty folder.
        while n_listed and self._gone:
            name, since = next(iter(self._gone.items()))
            if len(self._gone) <= self._most_gone and time.monotonic() - since < _FORGET_S:
                break
            del self._gone[name]
            self._unindex(self.marks.pop(name))
            self._journal.forget_file(self._machine, name)

    def _index(self, mark: FileMark) -> None:
        names = self._alike.get(mark.fingerprint, ())
        if mark.name not in names:
            self._alike[mark.fingerprint] = (*names, mark.name)[-_MOST_ALIKE:]

    def _unindex(self, mark: FileMark) -> None:
        if names := tuple(name for name in self._alike.pop(mark.fingerprint, ()) if name != mark.name):
            self._alike[mark.fingerprint] = names


def _folder(mark: FileMark) -> str:
    return posixpath.dirname(mark.name)
