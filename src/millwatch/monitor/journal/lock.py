"""Keeping a second monitor out of a state folder."""

import os
import sqlite3
from pathlib import Path

from millwatch.errors import MillwatchError
from millwatch.monitor.journal.database import is_damage, is_disk_trouble


def claim(folder: Path) -> sqlite3.Connection | None:
    """Lock the folder until the result is closed or the process ends. Return None if the disk is full or failing."""
    path = folder / "lock"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        try:
            return _locked(path)
        except sqlite3.Error as error:
            if not is_damage(error):
                raise
        # SQLite reads the file only after it has the lock, so no other monitor holds this one. The content does not
        # matter.
        os.truncate(path, 0)
        return _locked(path)
    except (OSError, sqlite3.Error) as error:
        if is_disk_trouble(error):
            return None
        if getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_BUSY:
            raise MillwatchError(
                f"{folder}: another monitor is using it ({error}). Stop it, or choose another --state."
            ) from None
        cause = getattr(error, "strerror", error)
        raise MillwatchError(
            f"{folder}: this folder cannot be written ({cause}). Check its permissions, or choose another "
            "--state."
        ) from None


def _locked(path: Path) -> sqlite3.Connection:
    lock = sqlite3.connect(path, timeout=1, check_same_thread=False)
    try:
        lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
    except sqlite3.Error:
        lock.close()
        raise
    return lock
