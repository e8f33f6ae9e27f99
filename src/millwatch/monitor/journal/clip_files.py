"""Saving each event's clip as a WAV file, in such a way that killing the monitor loses none of it.

The samples first go into the table `clip_parts`, in the same transactions as the event and the readings. They are
deleted in the transaction that registers the finished file, so the next start can finish an interrupted clip.
"""

import io
import logging
import queue
import sqlite3
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
from numpy.typing import NDArray

from millwatch.atomic import PART_SUFFIX, flush_to_disk, replacing
from millwatch.errors import MillwatchError
from millwatch.monitor.journal.database import RELABELLED, clip_path
from millwatch.monitor.journal.statements import Statement
from millwatch.monitor.records import CUT, RECORDING, EventRecord
from millwatch.monitor.status import Board

_MAX_CLIPS = 256
_FIELDS = ("id", "time", "machine", "alarm", "label", "file", "signal_s", "start_s", "end_s", "peak")
_EVENTS = f"SELECT {', '.join(_FIELDS)} FROM events WHERE"
_log = logging.getLogger("millwatch")


class ClipFiles:
    """Writes the clips on a thread of its own. `execute` queues statements for the journal."""

    def __init__(self, folder: Path, board: Board, execute: Callable[[list[Statement]], object]) -> None:
        self._folder, self._board, self._execute = folder, board, execute
        self._queue: queue.Queue[EventRecord | None] = queue.Queue(_MAX_CLIPS)
        self._thread = threading.Thread(target=self._work, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def keep(self, event: EventRecord) -> None:
        try:
            self._queue.put_nowait(event)
        except queue.Full:
            self._give_up(event)

    def close(self) -> None:
        with suppress(queue.Full):
            self._queue.put(None, timeout=10)
        self._thread.join(20)

    def recover(self, connection: sqlite3.Connection) -> dict[str, dict[str, EventRecord]]:
        """Write the clips that were still being recorded when the monitor ended.

        Returns the last clip of each machine and alarm if it was cut short, since its signal may come again.
        """
        # Only the drafts of clips are ours to delete. The workbench writes its own into the state folder.
        for draft in self._folder.glob(f"clips/.*{PART_SUFFIX}"):
            with suppress(OSError):
                draft.unlink()
        unsaved = f"{_EVENTS} clip_state = '{RECORDING}' OR id IN (SELECT event FROM clip_parts)"
        for row in connection.execute(unsaved).fetchall():
            if event := self._as_left(connection, row):
                self._write(event)
            else:
                self._execute(_finished(row[0], None))
        last = "id IN (SELECT max(id) FROM events GROUP BY machine, alarm)"
        cut: dict[str, dict[str, EventRecord]] = {}
        for row in connection.execute(
            f"{_EVENTS} clip_state IN ('{RECORDING}', '{CUT}') AND NOT {RELABELLED} AND {last}"
        ).fetchall():
            if event := self._as_left(connection, row):
                cut.setdefault(event.machine, {})[event.alarm] = event
        return cut

    def _as_left(self, connection: sqlite3.Connection, row: Any) -> EventRecord | None:
        """Return the event with all the samples that remain of it: those in its file, and any later parts."""
        chunks: list[NDArray[np.float32]] = []
        n_times, rate_hz = 0, 0.0
        with suppress(soundfile.SoundFileError):
            frames, rate_hz = soundfile.read(clip_path(self._folder, row[0]), dtype="float32", always_2d=True)
            chunks, n_times = [frames], len(frames)
        query = "SELECT first, rate_hz, channels, samples FROM clip_parts WHERE event = ? ORDER BY first"
        for first, part_rate_hz, n_channels, content in connection.execute(query, row[:1]):
            if first <= n_times:
                chunks.append(np.frombuffer(content, "<f4").reshape(-1, n_channels)[n_times - first :])
                n_times, rate_hz = n_times + len(chunks[-1]), part_rate_hz
        if not n_times:
            return None
        (state,) = connection.execute("SELECT clip_state FROM events WHERE id = ?", row[:1]).fetchone()
        values: dict[str, Any] = dict(zip(_FIELDS, row, strict=True))
        state = CUT if state == RECORDING else state
        return EventRecord(**values, rate_hz=rate_hz, samples=np.concatenate(chunks).T, clip_state=state)

    def _work(self) -> None:
        while event := self._queue.get():
            self._write(event)

    def _write(self, event: EventRecord) -> None:
        sound = io.BytesIO()
        soundfile.write(sound, event.samples.T, max(round(event.rate_hz), 1), "FLOAT", format="WAV")
        try:
            _save(clip_path(self._folder, event.id), sound.getbuffer())
        except MillwatchError:
            self._give_up(event)
            self._board.tell(
                "clips",
                f"{self._folder / 'clips'}: this folder cannot be written, so new events have no clips. Check "
                "its permissions and the free space on the disk.",
            )
            return
        if self._board.tell("clips", None):
            _log.info("The clips can be written again.")
        n_channels, n_times = event.samples.shape
        size = (n_times / event.rate_hz, n_channels, sound.getbuffer().nbytes, event.id)
        register = ("UPDATE events SET clip_s = ?, clip_channels = ?, clip_bytes = ? WHERE id = ?", size)
        is_final = event.clip_state != RECORDING
        self._execute([register, *(_finished(event.id, event.clip_state) if is_final else [])])

    def _give_up(self, event: EventRecord) -> None:
        """Count the clip as dropped. Its parts stay in the journal while there is space, for a later start to retry."""
        self._board.dropped["clips"] += 1
        if event.clip_state != RECORDING:
            self._execute(_finished(event.id, CUT)[:1])


def _finished(event_id: int, state: str | None) -> list[Statement]:
    return [
        ("UPDATE events SET clip_state = ? WHERE id = ?", (state, event_id)),
        ("DELETE FROM clip_parts WHERE event = ?", (event_id,)),
    ]


def _save(path: Path, content: memoryview, tries: int = 5) -> None:
    """Save with retries, since Windows cannot replace a file while the page or a virus scanner has it open."""
    try:
        with replacing(path) as file:
            file.write(content)
    except MillwatchError as error:
        if tries == 1 or not (isinstance(error.__cause__, PermissionError) and path.exists()):
            raise
        time.sleep(0.2)
        _save(path, content, tries - 1)
    with suppress(OSError):
        flush_to_disk(path.parent)
