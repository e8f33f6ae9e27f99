"""JSON lines on standard output."""

import errno
import io
import json
import logging
import queue
import sys
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any

from millwatch.monitor.outputs.output import Output
from millwatch.monitor.records import AlarmRecord, Reading, Record, plain, stamp
from millwatch.monitor.status import Board, Status

_MAX_READINGS = 20_000
_AT_ONCE = 64
_REPEAT_S = 5.0
_STALLED_S = 2.0
_SILENT = ("starting", "stale")
_log = logging.getLogger("millwatch")


class JsonLines(Output):
    """Writes readings and alarms as JSON lines. If the reader falls behind, readings are dropped and counted first.

    While `waits()` is true, as in a replay with no other output, the analysis waits for the reader instead.
    """

    def __init__(
        self, board: Board, *, waits: Callable[[], bool], on_closed: Callable[[], None] | None
    ) -> None:
        self._board, self._waits, self._on_closed = board, waits, on_closed
        self._lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._told: dict[str, tuple[str, float]] = {}
        self._n_written = 0
        board.dropped["json_lines"] = 0
        self._thread = threading.Thread(target=self._write, daemon=True)

    def start(self) -> None:
        # Unbuffered, since Python cannot exit while a thread waits inside a buffered writer.
        self._file = io.FileIO(sys.stdout.fileno(), "w", closefd=False)
        self._thread.start()

    def publish(self, status: Status, records: Sequence[Record]) -> None:
        for record in records:
            if isinstance(record, Reading):
                self._put(_reading(record, status), may_drop=True)
            elif isinstance(record, AlarmRecord):
                self._put({"type": "alarm", **record.change.to_json()})
        self._tell_silence(status)

    def beat(self) -> None:
        for status in self._board.posted.values():
            self._tell_silence(status)

    def close(self) -> None:
        """Wait for as long as the reader keeps reading."""
        self._lines.put(b"")
        n_written = -1
        while self._thread.is_alive() and (self._waits() or n_written != self._n_written):
            n_written = self._n_written
            self._thread.join(_STALLED_S)

    def _tell_silence(self, status: Status) -> None:
        """Write a line when readings stop, and again every few seconds until they resume."""
        condition, now = status.answer.condition, time.monotonic()
        told, when = self._told.get(status.machine, ("starting", now))
        if condition in _SILENT and (condition != told or now - when >= _REPEAT_S):
            self._put({"type": "state", **status.to_json()}, may_drop=True)
            when = now
        self._told[status.machine] = condition, when

    def _put(self, values: dict[str, Any], *, may_drop: bool = False) -> None:
        line = json.dumps(values | {"heartbeat": self._board.heartbeat}, ensure_ascii=False) + "\n"
        while self._lines.qsize() >= _MAX_READINGS and self._waits():
            time.sleep(0.01)
        if self._lines.qsize() < (1 if may_drop else 2) * _MAX_READINGS:
            self._lines.put(line.encode(errors="backslashreplace"))
        else:
            self._board.dropped["json_lines"] += 1

    def _write(self) -> None:
        while line := self._lines.get():
            # The end marker is always last in the queue, so taking all but one of the waiting lines never takes it.
            lines = [line, *(self._lines.get() for _ in range(min(self._lines.qsize() - 1, _AT_ONCE)))]
            text = b"".join(lines)
            try:
                while text:
                    text = text[self._file.write(text) or 0 :]
                self._board.problems["json_lines"] = None
            except OSError as error:
                self._board.dropped["json_lines"] += len(lines)
                # A pipe without a reader gives EINVAL on Windows.
                if self._on_closed and error.errno in (errno.EPIPE, errno.EINVAL):
                    self._on_closed()
                elif not self._board.problems.get("json_lines"):
                    problem = (
                        f"Standard output cannot be written ({error.strerror}), so JSON lines are being lost."
                    )
                    self._board.problems["json_lines"] = problem
                    _log.warning(problem)
            self._n_written += 1


def _reading(reading: Reading, status: Status) -> dict[str, Any]:
    values = {
        "type": "reading",
        "machine": reading.machine,
        "time": stamp(reading.time),
        **reading.row,
        "quality": reading.quality,
        "state": reading.state,
        **({"smoothed_level": reading.smoothed_level} if "level" in reading.row else {}),
        "lost_samples": status.lost_samples,
    }
    return {key: plain(value) for key, value in values.items()}
