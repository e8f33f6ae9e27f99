"""The finished pieces of a run, on disk: so memory stays flat, and a stopped run resumes."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from millwatch.errors import MillwatchError

_APPLICATION_ID = 0x6D77_6C67


class Ledger:
    """Finished pieces. A key covers the model, the options and the file's version, so no outdated piece is reused."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self.is_wanted = True
        """Whether to keep the file for another run."""

    def finished(self, key: bytes) -> tuple[int | None, set[int]]:
        """How many pieces a recording has, if that is known, and the numbers of those that are here."""
        rows = self._database.execute("SELECT n_pieces, number FROM pieces WHERE key = ?", (key,)).fetchall()
        return rows[0][0] if rows else None, {number for _, number in rows}

    def add(self, pieces: Iterable[tuple[bytes, int, int, bytes]]) -> None:
        """Add rows of (key, number, n_pieces, readings) in one transaction."""
        with self._database:
            self._database.executemany("INSERT OR REPLACE INTO pieces VALUES (?, ?, ?, ?)", pieces)

    def pieces(self, key: bytes) -> Iterator[bytes]:
        rows = self._database.execute("SELECT readings FROM pieces WHERE key = ? ORDER BY number", (key,))
        return (readings for (readings,) in rows)

    def is_empty(self) -> bool:
        return not self._database.execute("SELECT 1 FROM pieces LIMIT 1").fetchone()


@contextmanager
def open_ledger(path: Path | None) -> Iterator[Ledger]:
    """Open the ledger at `path` and lock it against other runs, or open a temporary one.

    An empty one is never left behind.
    """
    is_spent = False
    try:
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path or "", timeout=0)) as database:
            ledger = _prepare(database)
            try:
                yield ledger
            finally:
                is_spent = not ledger.is_wanted or ledger.is_empty()
    except (sqlite3.Error, FileExistsError, PermissionError) as error:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
            raise MillwatchError(
                f"{path}: another run is writing the same output. Wait for it, or stop it."
            ) from error
        remedy = "Free some space, or remove this file to start afresh." if path else "Free some space there."
        raise MillwatchError(
            f"{path or 'The temporary folder'}: the finished rows cannot be stored there ({error}). {remedy}"
        ) from error
    finally:
        if path and is_spent:
            path.unlink(missing_ok=True)


def _prepare(database: sqlite3.Connection) -> Ledger:
    # With the lock held throughout, the log needs no shared memory, and so works on a network drive.
    database.execute("PRAGMA locking_mode = EXCLUSIVE")
    marks = [
        database.execute(f"PRAGMA {name}").fetchone()[0] for name in ("application_id", "schema_version")
    ]
    if marks[0] != _APPLICATION_ID and any(marks):
        raise sqlite3.DatabaseError("it is another program's database")
    database.executescript(f"""
        PRAGMA synchronous = OFF;
        PRAGMA application_id = {_APPLICATION_ID};
        PRAGMA journal_mode = WAL;
        PRAGMA synchronous = NORMAL;
        CREATE TABLE IF NOT EXISTS pieces (key, number, n_pieces, readings, PRIMARY KEY (key, number));
    """)
    return Ledger(database)
