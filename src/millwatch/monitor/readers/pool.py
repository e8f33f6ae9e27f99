"""The few reader processes that all machines share, and the limits that they are held to."""

import logging
import os
import pickle
import re
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, Concatenate, ParamSpec, TypeVar

import psutil

from millwatch.cores import ONE_THREAD_EACH
from millwatch.errors import MillwatchError
from millwatch.monitor.inbox import Closed
from millwatch.monitor.readers.jobs import File, samples_from
from millwatch.recordings.continuity import Samples

P = ParamSpec("P")
T = TypeVar("T")

_KEPT, _MOST = 2, 8
"""Two readers are kept, so that one hanging file delays nobody. More start only while all are held up."""
_HELD_UP_S, _SPARE_S = 0.5, 60.0
_LOOK_S = 0.05
_LIMIT_S, _SLOWEST_BYTES_A_S = 20.0, 500_000
_CROWDED_SHARE = 0.25
"""The share of the time limit that applies while no more readers can start and other files are waiting."""
_LIMIT_BYTES, _MOST_GROWTH = 1 << 30, 100
"""A reader may use this much memory, plus this many times its file's size, which a compressed workbook needs."""
_NO_READER_S = 60.0
_log = logging.getLogger("millwatch")


class ReaderEnded(MillwatchError):
    """The file hung its reader, killed it, or took too much memory."""


class _Reader:
    def __init__(self) -> None:
        path = os.pathsep.join(filter(None, sys.path))
        self.process = psutil.Popen(
            [sys.executable, "-P", "-m", "millwatch.monitor.readers.process"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | ONE_THREAD_EACH | {"POLARS_MAX_THREADS": "1", "PYTHONPATH": path},
            # Ctrl-C is for the monitor, which then ends its readers.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        self.python_id: int | None = None
        """The process id that the reader reports once it is ready. In a Windows venv, `process` is only a launcher."""
        self.file: File | None = None
        self.spent_s = 0.0
        """The time spent on that file, or idle if there is none."""
        self.cause: str | None = None
        """Why it was ended."""

    def answer(self, request: object = None) -> Any:
        """Send any request and return the reader's next answer, or None if the process has ended."""
        try:
            if request:
                pickle.dump(request, self.process.stdin, pickle.HIGHEST_PROTOCOL)
                self.process.stdin.flush()
            return pickle.load(self.process.stdout)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            return None

    def kill(self) -> None:
        with suppress(psutil.Error):
            self.process.kill()

    def release(self) -> None:
        self.kill()
        for pipe in (self.process.stdin, self.process.stdout):
            with suppress(OSError):
                pipe.close()
        with suppress(psutil.Error):
            self.process.wait(1)


class Readers:
    """The pool. Each machine's thread waits only for its own file, and a watchdog starts and ends the processes."""

    def __init__(self, n_machines: int) -> None:
        self.n_machines, self._n_kept = n_machines, min(n_machines, _KEPT)
        self._all: set[_Reader] = set()
        self._idle: list[_Reader] = []
        self._changed = threading.Condition()
        self._n_waiting = 0
        self._is_closed = False
        self._told: dict[str, None] = {}
        if n_machines:
            threading.Thread(target=self._watch, daemon=True).start()

    def ask(self, job: Callable[Concatenate[File, P], T], file: File, *args: P.args, **_: P.kwargs) -> T:
        """Have a reader do one of `jobs`."""
        for _attempt in range(2):  # A reader that died may have done so through no fault of this file.
            while (reader := self._borrow(file)).process.poll() is not None:
                self._give_back(reader, is_alive=False)
            answer = reader.answer((job, (file, *args), _limit_s(file)))
            self._give_back(reader, is_alive=answer is not None)
            if answer is not None or reader.cause:
                break
        if answer is None:
            raise ReaderEnded(f"{file.path}: {reader.cause or 'it made its reader crash'}.")
        result, messages = answer
        for level, message in messages:
            self._tell_once(level, message)
        if isinstance(result, MillwatchError):
            raise result
        return result

    def blocks(self, file: File, first: int = 0, stop: int | None = None) -> Iterator[Samples]:
        while stop is None or first < stop:
            if (block := self.ask(samples_from, file, first, stop)) is None:
                return
            yield block
            first += block.shape[1]

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()
            readers, idle = list(self._all), self._idle[:]
            self._idle.clear()
        for reader in readers:
            reader.kill()
        for reader in idle:
            reader.release()

    def _tell_once(self, level: int, message: str) -> None:
        """Log a message once, whatever its numbers, since a recorder's quirk shows in every one of its files."""
        kind = re.sub(r"\d+", "", message)
        with self._changed:
            if kind in self._told:
                return
            self._told = dict.fromkeys([*self._told, kind][-10_000:])
        _log.log(level, "%s", message)

    def _borrow(self, file: File) -> _Reader:
        with self._changed:
            self._n_waiting += 1
            self._changed.wait_for(lambda: self._idle or self._is_closed, _NO_READER_S)
            self._n_waiting -= 1
            if self._is_closed:
                raise Closed
            if not self._idle:
                raise MillwatchError(
                    f"{file.path}: no process could be started to read it. Check the computer's free memory."
                )
            reader = self._idle.pop()
            reader.file, reader.spent_s = file, 0
            return reader

    def _give_back(self, reader: _Reader, *, is_alive: bool) -> None:
        with self._changed:
            if is_alive and reader in self._all and not self._is_closed:
                reader.file, reader.spent_s = None, 0
                self._idle.append(reader)
                self._changed.notify()
                return
            self._all.discard(reader)
        reader.release()
        if self._is_closed:
            raise Closed

    def _watch(self) -> None:
        """Start and end readers. Time is counted in short steps, so that waking from sleep does not end any reader."""
        looked, start_at = time.monotonic(), 0.0
        while not self._is_closed:
            now = time.monotonic()
            with self._changed:
                for reader in self._all:
                    reader.spent_s += min(now - looked, 10 * _LOOK_S)
                busy = [(reader, reader.file) for reader in self._all if reader.file and reader.spent_s]
                is_held_up = self._n_waiting and len(self._all) == sum(
                    reader.spent_s > _HELD_UP_S for reader, _ in busy
                )
                is_full, n_missing = len(self._all) >= _MOST, self._n_kept - len(self._all)
                for reader, file in busy:
                    self._hold_to_limits(reader, file, is_crowded=bool(is_held_up and is_full))
                spare = (
                    n_missing < 0 and self._idle and self._idle[0].spent_s > _SPARE_S and self._idle.pop(0)
                )
            if spare:
                with suppress(Closed):
                    self._give_back(spare, is_alive=False)
            if (n_missing > 0 or (is_held_up and not is_full)) and now >= start_at:
                start_at = now + (n_missing <= 1) * _HELD_UP_S
                self._start_one()
            looked = now
            time.sleep(_LOOK_S)

    def _hold_to_limits(self, reader: _Reader, file: File, *, is_crowded: bool) -> None:
        if reader.spent_s > _limit_s(file) * (_CROWDED_SHARE if is_crowded else 1):
            reader.cause = f"its reader was ended after {reader.spent_s:.0f} s without an answer"
        elif reader.spent_s > 1.5 * _LOOK_S and (n_bytes := _excess(reader, file)):
            reader.cause = f"its reader was ended as it took {n_bytes / 1e6:,.0f} MB of memory"
        if reader.cause:
            # A reader that waits for a lost network share may take long to die, and must not count toward the pool
            # meanwhile.
            self._all.discard(reader)
            reader.kill()

    def _start_one(self) -> None:
        def await_ready() -> None:
            with suppress(Closed):
                reader.python_id = reader.answer()
                self._give_back(reader, is_alive=reader.python_id is not None)

        with suppress(OSError, psutil.Error, RuntimeError):  # Out of memory, files or threads, for now.
            reader = _Reader()
            with self._changed:
                self._all.add(reader)
            threading.Thread(target=await_ready, daemon=True).start()


def _limit_s(file: File) -> float:
    return _LIMIT_S + file.version[0] / _SLOWEST_BYTES_A_S


def _excess(reader: _Reader, file: File) -> int:
    """Return the reader's memory in bytes if it exceeds its limit or half of what was free, and otherwise 0."""
    with suppress(psutil.Error):
        n_bytes = psutil.Process(reader.python_id).memory_info().rss
        is_over = n_bytes > _LIMIT_BYTES + _MOST_GROWTH * file.version[0]
        if is_over or (n_bytes > _LIMIT_BYTES / 4 and n_bytes > psutil.virtual_memory().available):
            return n_bytes
    return 0
