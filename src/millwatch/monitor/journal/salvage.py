"""Replacing a damaged journal with a new one that has every readable row. The damaged file is kept.

The new file is built as `journal.saving`, and is renamed `journal.saved` once it is complete. From then on only
renames are left, which the next start finishes if the monitor is killed between them.
"""

import json
import shutil
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path

from millwatch.atomic import flush_to_disk, replacing
from millwatch.errors import MillwatchError
from millwatch.monitor.journal import schema
from millwatch.monitor.journal.database import FILE, is_damage
from millwatch.monitor.journal.past import Past
from millwatch.monitor.journal.readable_rows import copy_rows
from millwatch.monitor.journal.summaries import reuse_ids

_LAYOUT, _SAVING, _SAVED, _MENDED = "layout.json", "journal.saving", "journal.saved", "journal.mended"
_KEPT = "damaged-"
_BULKY = ("readings", "summaries", "clip_parts")
_LAST_CHANGES = """
INSERT OR IGNORE INTO main.alarm_states (machine, alarm, active, unacknowledged, trips, raised, message)
SELECT machine, alarm, raised_id > cleared_id, state IN ('unacknowledged', 'returned'), trips, raised, message
FROM main.alarms JOIN (
    SELECT max(id) AS id, max(id * (change = 'raised')) AS raised_id, max(id * (change = 'cleared')) AS cleared_id,
        max(time) FILTER (WHERE change = 'raised') AS raised
    FROM main.alarms GROUP BY machine, alarm
) USING (id)
"""

Layout = tuple[int, list[tuple[str, str, str, int, str | None]]]
"""A journal's format, and the rows of `sqlite_master`, which say on what page each table begins."""


def keep_layout(connection: sqlite3.Connection, folder: Path) -> None:
    """Keep a copy of what the file's first page says. Without that page, SQLite finds none of the others."""
    content, path = json.dumps(_layout_of(connection)).encode(), folder / _LAYOUT
    with suppress(MillwatchError, OSError):
        if not (path.is_file() and path.read_bytes() == content):
            with replacing(path) as file:
                file.write(content)


def is_emptied(folder: Path) -> bool:
    """Whether the journal has been cut to zero bytes. SQLite would take it for a new file."""
    return (folder / _LAYOUT).exists() and (folder / FILE).is_file() and not (folder / FILE).stat().st_size


def kept_folders(folder: Path) -> list[Path]:
    return sorted(folder.glob(f"{_KEPT}*"))


def finish_swap(folder: Path) -> None:
    """Put a saved journal, if there is one, in the place of the damaged one."""
    if not (folder / _SAVED).exists():
        return
    if damaged := sorted(folder.glob(f"{FILE}*"), reverse=True):
        kept = folder / (_KEPT + time.strftime("%Y%m%dT%H%M%SZ", time.gmtime()))
        while (kept / FILE).exists():
            kept = kept.with_name(f"{kept.name}+")
        kept.mkdir(exist_ok=True)
        for path in damaged:
            path.replace(kept / path.name)
    (folder / _SAVED).replace(folder / FILE)
    flush_to_disk(folder)


class Salvage:
    """The rescue of one damaged journal.

    This process must have no connection to the file, because copying the file would release that connection's locks.
    """

    def __init__(self, folder: Path) -> None:
        self._folder, self._source = folder, folder / FILE
        try:
            with closing(sqlite3.connect(_read_only(self._source), uri=True)) as connection:
                connection.execute("PRAGMA writable_schema = ON")  # SQLite then reads a file that is cut off.
                self._layout = _layout_of(connection)
            self._build(":memory:", without=[row[1] for row in self._layout[1]]).close()
        except (sqlite3.Error, MemoryError):
            self._layout, self._source = self._spare_layout(), folder / _MENDED
            self._mend_first_page()

    def past(self) -> Past:
        """Return what a restart needs. This is quick, while saving the readings may take minutes."""
        with closing(self._build(":memory:", without=_BULKY)) as connection:
            return Past.read(connection)

    def replace_journal(self) -> None:
        draft = self._folder / _SAVING
        try:
            draft.unlink(missing_ok=True)
            self._build(str(draft.resolve().as_uri()), without=()).close()
            flush_to_disk(draft)
            draft.replace(self._folder / _SAVED)
        finally:
            for path in (draft, *self._folder.glob(f"{_MENDED}*")):
                path.unlink(missing_ok=True)
        finish_swap(self._folder)

    def _build(self, target: str, without: tuple[str, ...] | list[str]) -> sqlite3.Connection:
        version, rows = self._layout
        connection = sqlite3.connect(target, uri=True, isolation_level=None)
        try:
            connection.executescript(
                "PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF;"
                f"PRAGMA application_id = {schema.APPLICATION_ID}; PRAGMA user_version = {version};"
            )
            for *_, sql in rows:
                connection.execute(sql or "")
            connection.execute("PRAGMA writable_schema = ON")
            connection.execute("ATTACH ? AS damaged", (_read_only(self._source),))
            tables = [name for kind, name, *_ in rows if kind == "table" and name not in without]
            for table in sorted(tables, key=lambda name: name != "trends"):  # It names the machines.
                copy_rows(connection, table)
            connection.executescript("DETACH damaged; PRAGMA writable_schema = OFF")
            schema.upgrade(connection, version)
            # If a latched alarm's state is lost, its history still shows it.
            connection.execute(_LAST_CHANGES)
            if not without:
                reuse_ids(connection)
        except BaseException:
            connection.close()
            raise
        return connection

    def _spare_layout(self) -> Layout:
        with suppress(OSError, ValueError):
            version, rows = json.loads((self._folder / _LAYOUT).read_bytes())
            return version, rows
        # Only format 1 saved no layout. Its tables were all made in an empty file, so they always begin on the same
        # pages.
        with closing(sqlite3.connect(":memory:")) as connection:
            connection.executescript(schema.FORMAT_1 + schema.FORMAT_1_OPTIONAL + "PRAGMA user_version = 1")
            return _layout_of(connection)

    def _mend_first_page(self) -> None:
        """Give a copy of the file an empty first page, and write the layout into that."""
        for path in self._folder.glob(f"{_MENDED}*"):
            path.unlink()
        with closing(sqlite3.connect(self._source)) as connection:
            connection.execute("PRAGMA journal_mode = WAL")
        page = bytearray(self._source.read_bytes())
        page[28:32] = bytes(4)  # The number of pages. SQLite then goes by the file's size.
        for suffix in ("", "-wal"):
            with suppress(FileNotFoundError):
                shutil.copyfile(self._folder / f"{FILE}{suffix}", self._folder / f"{_MENDED}{suffix}")
        with self._source.open("r+b") as file:
            file.write(page)
            # The layout may need pages of its own, which must be none that a table points to.
            last = max(row[3] for row in self._layout[1])
            file.truncate(max(self._source.stat().st_size // len(page), last) * len(page))
        with closing(sqlite3.connect(self._source)) as connection:
            try:
                connection.execute("PRAGMA writable_schema = ON")
                with connection:
                    connection.execute("DELETE FROM sqlite_master")
                    connection.executemany(
                        "INSERT INTO sqlite_master VALUES (?, ?, ?, ?, ?)", self._layout[1]
                    )
            except sqlite3.Error as error:
                if not is_damage(error):  # With damage here too, the new journal starts empty.
                    raise


def _layout_of(connection: sqlite3.Connection) -> Layout:
    rows = connection.execute("SELECT * FROM sqlite_master WHERE name NOT LIKE 'sqlite_stat%'").fetchall()
    return connection.execute("PRAGMA user_version").fetchone()[0], rows


def _read_only(path: Path) -> str:
    return f"{path.resolve().as_uri()}?mode=ro"
