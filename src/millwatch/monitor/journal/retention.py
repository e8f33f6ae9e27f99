"""Keeping the journal within its limits, a little at a time so that no alarm waits for it."""

import math
import sqlite3
import time
from pathlib import Path

from millwatch.monitor.config.settings import JournalSettings
from millwatch.monitor.journal.ages import Ages
from millwatch.monitor.journal.database import RELABELLED, clip_path
from millwatch.monitor.journal.summaries import RAW, STEPS_S
from millwatch.monitor.records import RECORDING

_ROWS, _CLIPS = 1000, 20
_HOUR_S, _DAY_S = 3600, 86_400
_REACH_S = dict(zip(STEPS_S, (32 * _DAY_S, 400 * _DAY_S, 400 * _DAY_S), strict=True))
"""How long summaries are kept, by the length of their step. The coarsest last for `keep_days` if that is longer."""
_GIVEN_UP = (
    (RAW, _HOUR_S),
    (STEPS_S[0], 8 * _DAY_S),
    (STEPS_S[1], 32 * _DAY_S),
    *((size_s, -math.inf) for size_s in (RAW, *STEPS_S)),
)
"""The order of deletion when the file is too large, as pairs of a step's length and the age that rows must have."""


class Retention:
    def __init__(self, connection: sqlite3.Connection, folder: Path, limits: JournalSettings) -> None:
        self._connection, self._folder, self._limits = connection, folder, limits
        self._ages, self._keep_s = Ages(connection), limits.keep_days * _DAY_S
        self._reach_s = _REACH_S | {STEPS_S[-1]: max(_REACH_S[STEPS_S[-1]], self._keep_s)}

    def prune(self) -> bool:
        """Delete a batch of rows that are too old or exceed the size limit. Say whether more may be left.

        An event that has been labelled is never deleted.
        """
        ages, keep_s = self._ages, self._keep_s
        with self._connection:
            ages.note(min(_HOUR_S, keep_s / 10), max(self._reach_s.values()))
            deleted = self._drop_readings(ages.ago("readings", keep_s), math.inf)
            for size_s, reach_s in self._reach_s.items():
                # A summary must be too old both by the running time and by the clock.
                deleted += self._drop_summaries(size_s, min(ages.ago("time", reach_s), time.time() - reach_s))
            last_id = ages.ago("alarms", keep_s)
            oldest = f"SELECT id FROM alarms WHERE id <= ? ORDER BY id LIMIT {_ROWS}"
            deleted += self._changed(f"DELETE FROM alarms WHERE id IN ({oldest})", last_id)
            return bool(deleted + self._drop_events(last_id) + self._free_space())

    def _free_space(self) -> int:
        pages = self._one("PRAGMA page_count") - self._one("PRAGMA freelist_count")
        growing = (
            "SELECT total(length(samples)) FROM clip_parts JOIN events ON event = id WHERE clip_state = ?"
        )
        if (
            pages * self._one("PRAGMA page_size") - self._one(growing, RECORDING)
            > self._limits.readings_mb * 1e6
        ):
            unwritten = "SELECT id FROM events WHERE clip_state IS NOT ?"
            if deleted := self._changed(f"DELETE FROM clip_parts WHERE event IN ({unwritten})", RECORDING):
                return deleted
            for size_s, age_s in _GIVEN_UP:
                before = time.time() - age_s
                if deleted := (
                    self._drop_summaries(size_s, before) if size_s else self._drop_readings(math.inf, before)
                ):
                    return deleted
        return 0

    def _drop_readings(self, last_id: float, before: float) -> int:
        """Delete old readings, but keep the last summarised one, since an empty table would start its ids again."""
        oldest = f"SELECT id, time FROM readings WHERE id <= ? ORDER BY id LIMIT {_ROWS}"
        last_id, newest = self._connection.execute(
            f"SELECT max(id), max(time) FILTER (WHERE time < ?) FROM ({oldest})",
            (time.time(), min(last_id, self._one("SELECT up_to_id - 1 FROM summarised"))),
        ).fetchone()
        # Readings that a wrong clock dated in the future count as old enough.
        if last_id is None or (newest or -math.inf) >= before:
            return 0
        self._move_horizon(RAW, newest or 0)
        return self._changed("DELETE FROM readings WHERE id <= ?", last_id)

    def _drop_summaries(self, size_s: int, before: float) -> int:
        first = "SELECT min(step) FROM summaries WHERE step_s = ? AND trend = trends.id"
        query = f"SELECT min(({first})), count(*) FROM trends"
        oldest, n_trends = self._connection.execute(query, (size_s,)).fetchone()
        if oldest is None or oldest + 1 > before / size_s:
            return 0
        until = int(min(oldest + 1 + _ROWS // n_trends, before / size_s))
        self._move_horizon(size_s, min(until * size_s, time.time()))
        query = "DELETE FROM summaries WHERE step_s = ? AND trend IN (SELECT id FROM trends) AND step < ?"
        return self._changed(query, size_s, until)

    def _move_horizon(self, size_s: int, to: float) -> None:
        later = "ON CONFLICT (step_s) DO UPDATE SET time = max(time, excluded.time)"
        self._changed(f"INSERT INTO horizons VALUES (?, ?) {later}", size_s, to)

    def _drop_events(self, last_id: float) -> int:
        """Delete the events up to `last_id`.

        Later ones lose only their clips, for as long as the clips exceed their limit.
        """
        unlabelled = f"FROM events WHERE NOT {RELABELLED}"
        excess = self._one(f"SELECT sum(clip_bytes) {unlabelled}") - self._limits.clips_mb * 1e6
        query = f"SELECT id, clip_bytes {unlabelled} AND (id <= ? OR clip_bytes) ORDER BY id LIMIT {_CLIPS}"
        deleted = 0
        for event_id, size in self._connection.execute(query, (last_id,)).fetchall():
            if event_id > last_id and excess <= 0:
                break
            excess -= size or 0
            try:
                clip_path(self._folder, event_id).unlink(missing_ok=True)
            except OSError:  # Windows cannot delete a file that a player has open. A later round will.
                continue
            forget = "DELETE FROM events" if event_id <= last_id else "UPDATE events SET clip_bytes = NULL"
            deleted += self._changed(f"{forget} WHERE id = ?", event_id)
        return deleted

    def _one(self, query: str, *values: str) -> float:
        return self._connection.execute(query, values).fetchone()[0] or 0

    def _changed(self, statement: str, *values: float | str) -> int:
        return self._connection.execute(statement, values).rowcount
