"""Writing the journal on a thread of its own, so that a slow, full or damaged disk holds up no alarm."""

import logging
import os
import sqlite3
import threading
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

from millwatch.errors import MillwatchError
from millwatch.monitor.config.settings import JournalSettings
from millwatch.monitor.inbox import FileMark
from millwatch.monitor.journal import database, salvage
from millwatch.monitor.journal.clip_files import ClipFiles
from millwatch.monitor.journal.lock import claim
from millwatch.monitor.journal.past import Past
from millwatch.monitor.journal.patrol import Patrol
from millwatch.monitor.journal.retention import Retention
from millwatch.monitor.journal.statements import CLIP_PART, FILE_PROGRESS, READING, Statement, statements
from millwatch.monitor.journal.summaries import summarise
from millwatch.monitor.records import AlarmRecord, EventRecord, FileProgress, Record
from millwatch.monitor.status import Board

_MAX_WAITING, _MAX_WAITING_BYTES = 50_000, 256_000_000
_GATHER_S = 0.25
_ALARM_WAIT_S = 1.0
_PRUNE_S = 10.0
_SALVAGE_PAUSE_S = 30.0
"""It doubles with each salvage, so that a failing disk is not filled with damaged copies."""
_log = logging.getLogger("millwatch")


class Journal:
    """Writes records to the journal in a state folder.

    While the disk fails, readings are dropped and counted, and alarms wait in memory to be written later.
    """

    def __init__(self, folder: Path, limits: JournalSettings, board: Board, *, uses_mqtt: bool) -> None:
        self.folder, self._limits, self._board = folder, limits, board
        self._path = folder / database.FILE
        self._waiting: list[Statement] = []
        self._waiting_bytes = 0
        self._changed = threading.Condition()
        self._asked = self._answered = 0
        """How many flushed writes have been requested, and how many of those have been attempted."""
        self._is_closing = self._is_late = self._is_damaged = False
        self._connection: sqlite3.Connection | None = None
        self._retention: Retention | None = None
        self._patrol: Patrol | None = None
        self._salvage: salvage.Salvage | None = None
        self._prune_at, self._salvage_at, self._n_salvages = 0.0, 0.0, 0
        self._clips = ClipFiles(folder, board, self.execute)
        board.dropped["journal"] = board.dropped["clips"] = 0
        self._lock = claim(folder)
        try:
            self.past = self._recall()
        except BaseException:
            self._release()
            raise
        if uses_mqtt:
            self.execute([("INSERT OR IGNORE INTO deliveries VALUES ('mqtt', ?)", (self.past.last_id,))])
        self._thread = threading.Thread(target=self._write, daemon=True)
        self._thread.start()
        self._clips.start()

    def write(self, records: Sequence[Record]) -> None:
        """Write `records` in one transaction. If an alarm is among them, wait until they have reached the disk."""
        if not records:
            return
        is_urgent = any(isinstance(record, AlarmRecord) for record in records)
        self.execute([statement for record in records for statement in statements(record)], wait=is_urgent)
        for record in records:
            if isinstance(record, EventRecord):
                self._clips.keep(record)

    def execute(self, work: list[Statement], *, wait: bool = False) -> bool:
        """Queue statements, from any thread. With `wait`, say whether they have reached the disk."""
        with self._changed:
            self._waiting += work
            self._waiting_bytes += sum(len(values[-1]) for sql, values in work if sql == CLIP_PART)
            if len(self._waiting) > _MAX_WAITING or self._waiting_bytes > _MAX_WAITING_BYTES:
                self._shed()
            if not wait:
                return False
            self._asked = ticket = self._asked + 1
            self._changed.notify_all()
            # A disk that hangs, or another program's lock, delays only the first alarm.
            if not (self._is_late or self._board.problems.get("journal")):
                self._is_late = not self._changed.wait_for(lambda: self._answered >= ticket, _ALARM_WAIT_S)
            return self._answered >= ticket and not self._board.problems.get("journal")

    def note_file(self, machine: str, mark: FileMark) -> None:
        self.write([FileProgress(machine, mark)])

    def forget_file(self, machine: str, name: str) -> None:
        self.execute([("DELETE FROM files WHERE machine = ? AND name = ?", (machine, os.fsencode(name)))])

    def note_delivered(self, alarm_id: int) -> None:
        self.execute([("INSERT OR REPLACE INTO deliveries VALUES ('mqtt', ?)", (alarm_id,))])

    def close(self) -> None:
        self._clips.close()
        with self._changed:
            self._is_closing = True
            self._changed.notify_all()
        self._thread.join(20)
        if not self._thread.is_alive():
            self._release()

    def _release(self) -> None:
        self._disconnect()
        if self._lock:
            self._lock.close()

    def _connected(self) -> sqlite3.Connection:
        if not self._connection:
            salvage.finish_swap(self.folder)
            self._connection = database.open_for_writing(self.folder)
            salvage.keep_layout(self._connection, self.folder)
            self._patrol = Patrol(self.folder)
        return self._connection

    def _disconnect(self) -> None:
        if self._patrol:
            self._patrol.close()
        if self._connection:
            self._connection.close()
        self._connection = self._retention = self._patrol = None

    def _recall(self) -> Past:
        if salvage.is_emptied(self.folder):
            self._note_damage("it is empty")
            return Past()
        try:
            past = Past.read(connection := self._connected())
            past.cut_clips = self._clips.recover(connection)
        except (sqlite3.Error, OSError) as error:
            if not (database.is_damage(error) or database.is_disk_trouble(error)):
                raise MillwatchError(
                    f"{self._path}: the journal cannot be opened ({error}). Check its permissions, or choose "
                    "another --state."
                ) from None
            self._note_failure(error)
        else:
            return past
        with suppress(sqlite3.Error, OSError):
            if self._is_damaged:
                self._salvage = salvage.Salvage(self.folder)
                return self._salvage.past()
            # In exclusive mode SQLite can read the file without making its shared index, for which a full disk has no
            # space.
            with closing(sqlite3.connect(self._path)) as connection:
                connection.execute("PRAGMA locking_mode = EXCLUSIVE")
                if database.format_of(connection, self.folder):
                    return Past.read(connection)
        return Past()

    def _write(self) -> None:
        flushed = 0
        while True:
            if self._is_damaged and (time.monotonic() >= self._salvage_at or self._is_closing):
                self._replace_damaged()
            with self._changed:
                self._changed.wait_for(lambda: self._asked > self._answered or self._is_closing, _GATHER_S)
                work, self._waiting, self._waiting_bytes = self._waiting, [], 0
                ticket, is_last = self._asked, self._is_closing
            was_damaged = self._is_damaged
            if work and self._commit(work, flush=ticket > flushed):
                flushed = ticket
            with self._changed:
                self._answered, self._is_late = ticket, False
                self._changed.notify_all()
            if is_last and (was_damaged or not self._is_damaged):
                return
            self._maintain()

    def _commit(self, work: list[Statement], *, flush: bool) -> bool:
        if not self._is_damaged:
            try:
                connection = self._connected()
                # Without FULL a commit reaches only the operating system: safe from a kill, not from a power cut.
                connection.execute(f"PRAGMA synchronous = {'FULL' if flush else 'NORMAL'}")
                with connection:
                    for statement in work:
                        connection.execute(*statement)
            except (sqlite3.Error, OSError, MillwatchError) as error:
                self._note_failure(error)
            else:
                if self._board.tell("journal", None):
                    _log.info("The journal can be written again.")
                return True
        with self._changed:
            self._waiting[:0] = work
            if not (self._is_damaged and time.monotonic() >= self._salvage_at):
                self._shed()
        return False

    def _maintain(self) -> None:
        if self._patrol and self._patrol.found:
            self._note_damage(self._patrol.found)
        if not self._connection or time.monotonic() < self._prune_at:
            return
        self._prune_at = time.monotonic() + _PRUNE_S
        self._tell_of_damaged_files()
        try:
            self._connection.execute("PRAGMA synchronous = NORMAL")
            self._retention = self._retention or Retention(self._connection, self.folder, self._limits)
            if summarise(self._connection) | self._retention.prune():
                self._prune_at = 0
        except sqlite3.Error as error:
            if database.is_damage(error):  # The next commit reports any other failure.
                self._note_damage(error)
        except (TypeError, ValueError) as error:  # A page may pass SQLite's checks and still hold nonsense.
            self._board.tell(
                "retention",
                f"{self._path}: old rows cannot be deleted ({error}), so the journal will grow. Check the "
                "disk.",
            )

    def _note_failure(self, error: Exception) -> None:
        if database.is_damage(error):
            self._note_damage(error)
        else:
            self._board.tell(
                "journal",
                f"{self._path}: the journal cannot be written ({error}). Alarms are still sent, but readings "
                "are not kept. Check the disk and its free space.",
            )

    def _note_damage(self, cause: object) -> None:
        self._disconnect()
        self._is_damaged = True
        self._board.tell(
            "journal",
            f"{self._path}: the journal is damaged ({cause}). Alarms are still sent while its readable "
            "rows are saved.",
        )

    def _replace_damaged(self) -> None:
        begun, self._salvage = self._salvage, None
        try:
            (begun or salvage.Salvage(self.folder)).replace_journal()
            self._is_damaged, self._prune_at = False, 0
            connection = self._connected()
            if begun:  # The damage kept this from being done at the start.
                self._clips.recover(connection)
        except (sqlite3.Error, OSError, MillwatchError) as error:
            problem = (
                f"{self._path}: the journal is damaged, and cannot be replaced yet ({error}). Alarms are "
                "still sent. Check the disk and its free space."
            )
            self._board.tell("journal", problem)
        else:
            self._tell_of_damaged_files()
            self._board.tell("journal", None)
        self._salvage_at = time.monotonic() + _SALVAGE_PAUSE_S * 2 ** min(self._n_salvages, 8)
        self._n_salvages += 1

    def _tell_of_damaged_files(self) -> None:
        """Report the damage, across restarts too, until someone removes the damaged file's folder."""
        kept = ", ".join(map(str, salvage.kept_folders(self.folder)))
        problem = (
            "The journal was damaged. What could be read was saved, but history and latched alarms may be missing. "
            f"Check the disk, then move or delete the damaged file's folder to clear this: {kept}"
        )
        self._board.tell("damage", problem if kept else None)

    def _shed(self) -> None:
        """Drop the waiting readings and parts of clips, and all but the latest progress of each file."""
        progress = {values[:2]: (sql, values) for sql, values in self._waiting if sql == FILE_PROGRESS}
        rest = [each for each in self._waiting if each[0] not in (READING, FILE_PROGRESS, CLIP_PART)]
        kept = [*progress.values(), *rest][-_MAX_WAITING // 2 :]
        n_readings = sum(sql == READING for sql, _ in self._waiting)
        self._board.dropped["journal"] += n_readings + len(progress) + len(rest) - len(kept)
        self._waiting, self._waiting_bytes = kept, 0
