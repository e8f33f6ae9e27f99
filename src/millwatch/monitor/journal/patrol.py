"""Checking the whole journal for damage, including the database pages that writing never touches."""

import sqlite3
import threading
from contextlib import closing
from pathlib import Path

from millwatch.monitor.journal.database import FILE, is_damage

_INTERVAL_S = 24 * 3600


class Patrol:
    """Checks the journal at once and then daily, on a thread of its own. `found` describes any damage."""

    def __init__(self, folder: Path) -> None:
        self.found: str | None = None
        self._ended = threading.Event()
        self._thread = threading.Thread(target=self._work, args=(folder / FILE,), daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._ended.set()
        self._thread.join(20)

    def _work(self, path: Path) -> None:
        while not self.found:
            try:
                with closing(sqlite3.connect(path, timeout=5)) as connection:
                    connection.set_progress_handler(self._ended.is_set, 1_000_000)
                    if connection.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
                        self.found = "a page of it is malformed"
            except sqlite3.Error as error:
                self.found = str(error) if is_damage(error) else None
            if self._ended.wait(_INTERVAL_S):
                return
