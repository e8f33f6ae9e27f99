"""Opening the journal's file, to write or to read."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from millwatch.errors import MillwatchError
from millwatch.monitor.journal.schema import APPLICATION_ID, FORMAT_VERSION, upgrade

FILE = "journal.sqlite"
RELABELLED = "(new_label IS NOT NULL OR new_level IS NOT NULL)"


def clip_path(folder: Path, event_id: int) -> Path:
    return folder / "clips" / f"{event_id}.wav"


def is_damage(error: Exception) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def is_disk_trouble(error: Exception) -> bool:
    """Whether the disk is full or failing, as opposed to the journal being damaged or forbidden."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)


def open_for_writing(folder: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(folder / FILE, timeout=2, check_same_thread=False)
    try:
        version = format_of(connection, folder)
        # On macOS only `fullfsync` makes a flush reach the disk itself.
        connection.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA fullfsync = ON; PRAGMA journal_size_limit = 16777216;"
        )
        upgrade(connection, version)
    except BaseException:
        connection.close()
        raise
    return connection


@contextmanager
def reading(folder: Path) -> Iterator[sqlite3.Connection]:
    """Open a read-only connection, which may be used while the monitor runs. Columns are indexed by name.

    It does not upgrade the journal, so an export must be able to read every earlier format.
    """
    path = folder / FILE
    if not path.is_file():
        raise MillwatchError(f"{folder}: this folder holds no journal. Name the monitor's state folder.")
    try:
        with closing(sqlite3.connect(path, timeout=5, check_same_thread=False)) as connection:
            connection.execute("PRAGMA query_only = ON")
            format_of(connection, folder)
            connection.row_factory = sqlite3.Row
            yield connection
    except sqlite3.Error as error:
        raise MillwatchError(f"{path}: cannot be read ({error}).") from error


def format_of(connection: sqlite3.Connection, folder: Path) -> int:
    """Return the journal's format, or 0 for a new file. Another program's file and a newer format are refused."""
    if not connection.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
        return 0
    if connection.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise MillwatchError(
            f"{folder / FILE}: this is not a millwatch journal. Choose another state folder."
        )
    version = connection.execute("PRAGMA user_version").fetchone()[0]
    if version > FORMAT_VERSION:
        raise MillwatchError(
            f"{folder / FILE}: it has format {version}, and this millwatch reads up to format "
            f"{FORMAT_VERSION}. Upgrade millwatch."
        )
    return int(version)
