"""The journal's file: its tables, its format version, and opening it."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from millwatch.errors import MillwatchError

FORMAT_VERSION = 1
APPLICATION_ID = 0x4D4C5754
FILE = "journal.sqlite"

_TABLES = f"""
BEGIN;
CREATE TABLE readings (
    id INTEGER PRIMARY KEY, time REAL NOT NULL, machine TEXT NOT NULL, file TEXT, start_s REAL,
    end_s REAL, status TEXT, label TEXT, confidence REAL, level REAL, level_low REAL, level_high REAL,
    quality TEXT, state TEXT, smoothed_level REAL, trend REAL
);
CREATE INDEX readings_by_machine ON readings (machine, time);
CREATE TABLE alarms (
    id INTEGER PRIMARY KEY, time REAL NOT NULL, machine TEXT NOT NULL, alarm TEXT NOT NULL,
    change TEXT NOT NULL, state TEXT NOT NULL, in_alarm INTEGER, priority TEXT, trips INTEGER,
    message TEXT, signal_s REAL, operator TEXT, note TEXT
);
CREATE TABLE alarm_states (
    machine TEXT, alarm TEXT, active INTEGER, unacknowledged INTEGER, shelved_until REAL, trips INTEGER,
    raised REAL, message TEXT, PRIMARY KEY (machine, alarm)
);
CREATE TABLE events (
    id INTEGER PRIMARY KEY, time REAL NOT NULL, machine TEXT NOT NULL, alarm TEXT NOT NULL, label TEXT,
    file TEXT, signal_s REAL, start_s REAL, end_s REAL, peak REAL, clip_s REAL, clip_channels INTEGER,
    clip_bytes INTEGER, new_label TEXT, new_level REAL, new_start_s REAL, new_end_s REAL, operator TEXT
);
CREATE TABLE files (
    machine TEXT, name BLOB, size INTEGER, modified_ns INTEGER, fingerprint TEXT, done_s REAL,
    finished INTEGER, PRIMARY KEY (machine, name)
) WITHOUT ROWID;
CREATE TABLE deliveries (output TEXT PRIMARY KEY, alarm_id INTEGER);
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
# A journal of format 1 may lack these tables.
_LATER_TABLES = """
CREATE TABLE IF NOT EXISTS states (machine TEXT, number INTEGER, state TEXT, PRIMARY KEY (machine, number));
CREATE TABLE IF NOT EXISTS running (event INTEGER PRIMARY KEY, start_s REAL, end_s REAL, label TEXT);
CREATE TABLE IF NOT EXISTS trends (machine TEXT PRIMARY KEY, quantity TEXT, after_id INTEGER);
CREATE TRIGGER IF NOT EXISTS forget_running AFTER DELETE ON events
BEGIN DELETE FROM running WHERE event = old.id; END;
"""
RELABELLED = "(new_label IS NOT NULL OR new_level IS NOT NULL)"


def clip_path(folder: Path, event_id: int) -> Path:
    return folder / "clips" / f"{event_id}.wav"


def is_disk_trouble(error: sqlite3.Error) -> bool:
    """Whether the disk, and not the journal's content or its rights, is to blame."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)


def open_for_writing(folder: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(folder / FILE, timeout=2, check_same_thread=False)
    try:
        is_new = not has_tables(connection, folder)
        # A commit reaches the operating system, which a kill cannot undo, without waiting for the disk.
        connection.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 16777216;"
        )
        if is_new:
            connection.executescript(_TABLES)
        connection.executescript(_LATER_TABLES)
    except BaseException:
        connection.close()
        raise
    return connection


@contextmanager
def reading(folder: Path) -> Iterator[sqlite3.Connection]:
    """A read-only connection, which may be used while the monitor runs. Rows are indexed by name."""
    path = folder / FILE
    if not path.is_file():
        raise MillwatchError(f"{folder}: it holds no journal. Name the monitor's state folder.")
    try:
        with closing(sqlite3.connect(path, timeout=5, check_same_thread=False)) as connection:
            connection.execute("PRAGMA query_only = ON")
            has_tables(connection, folder)
            connection.row_factory = sqlite3.Row
            yield connection
    except sqlite3.Error as error:
        raise MillwatchError(f"{path}: cannot be read ({error}).") from error


def has_tables(connection: sqlite3.Connection, folder: Path) -> bool:
    """False for a new file. Another program's file and a newer format are refused."""
    if not connection.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
        return False
    if connection.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise MillwatchError(f"{folder / FILE}: is no millwatch journal. Choose another state folder.")
    version = connection.execute("PRAGMA user_version").fetchone()[0]
    if version > FORMAT_VERSION:
        raise MillwatchError(
            f"{folder / FILE}: it has format {version}, and this millwatch reads up to format "
            f"{FORMAT_VERSION}. Upgrade millwatch."
        )
    return True
