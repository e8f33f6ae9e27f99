"""A standard error stream that never blocks the monitor.

A terminal after Ctrl-S, a pipe that nobody reads, and a Windows console after a click all block whoever writes to
them. That would stop the analysis at its next alarm, or a server at its next warning.
"""

import io
import logging
import queue
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, TextIO

_MAX_WAITING = 10_000
_STALLED_S = 2.0


class _Unblocked(io.TextIOBase):
    """Passes text on from its own thread. If its queue is full, text is dropped, and a later line says how much."""

    def __init__(self, stream: TextIO) -> None:
        # Unbuffered, since Python cannot exit while a thread waits inside a buffered writer.
        self._file = open(stream.fileno(), "wb", buffering=0, closefd=False)  # noqa: SIM115
        self._encoding = stream.encoding
        self._texts: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._n_dropped = self._n_passed = 0
        self._thread = threading.Thread(target=self._pass_on, daemon=True)
        self._thread.start()

    def write(self, text: str) -> int:
        if self._texts.qsize() >= _MAX_WAITING:
            self._n_dropped += text.count("\n")
        else:
            self._tell_of_dropped()
            self._texts.put(text)
        return len(text)

    def drain(self) -> None:
        """Wait for as long as the reader keeps reading."""
        self._tell_of_dropped()
        self._texts.put(None)
        n_passed = -1
        while self._thread.is_alive() and n_passed != self._n_passed:
            n_passed = self._n_passed
            self._thread.join(_STALLED_S)

    def _tell_of_dropped(self) -> None:
        n_dropped, self._n_dropped = self._n_dropped, 0
        if n_dropped:
            self._texts.put(f"{n_dropped:,} messages were dropped while standard error was not read.\n")

    def _pass_on(self) -> None:
        while (text := self._texts.get()) is not None:
            content = text.encode(self._encoding, "backslashreplace")
            with suppress(OSError):  # The disk is full, or the reader has gone.
                while content:
                    content = content[self._file.write(content) or 0 :]
            self._n_passed += 1


@contextmanager
def unblocked_stderr() -> Iterator[None]:
    """Replace `sys.stderr` inside this block, also in the log handlers that already hold it."""
    real: Any = sys.stderr
    try:
        stand_in: Any = _Unblocked(real)
    # There is no stream, or it is not a file and so cannot block.
    except (AttributeError, OSError, ValueError):
        stand_in = None
    if stand_in is None:
        yield
        return
    _redirect(real, stand_in)
    try:
        yield
    finally:
        _redirect(stand_in, real)
        stand_in.drain()


def _redirect(old: TextIO, new: TextIO) -> None:
    if sys.stderr is old:
        sys.stderr = new
    for logger in (logging.root, *list(logging.root.manager.loggerDict.values())):
        for handler in getattr(logger, "handlers", ()):
            if isinstance(handler, logging.StreamHandler) and vars(handler).get("stream") is old:
                handler.stream = new
