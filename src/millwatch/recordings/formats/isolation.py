"""Running a format's library in a second process, for the steps at which a damaged file can crash or hang it.

A crash, a hang or a runaway allocation then ends only that process, and the caller gets an error for that one file.
The process is a plain subprocess, since the workers of `multiprocessing.Pool` may not start a pool of their own.
"""

import atexit
import faulthandler
import os
import pickle
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from threading import Lock
from typing import Any, TypeVar

import cloudpickle  # Unlike pickle, it can send the closures that readers return.

from millwatch.errors import MillwatchError
from millwatch.recordings.read_errors import UnforeseenError

T = TypeVar("T")

# A call may take this long, and one second more for each megabyte of the file.
LIMIT_S = 30.0
# On Linux, it may also allocate this much, and this many times the size of the file on top.
_LIMIT_BYTES, _MOST_GROWTH = 2 << 30, 100
_IDLE_S = 30.0


def isolated(function: Callable[..., T], path: Path, *others: object) -> T:
    """Call `function(path, *others)` in the second process, and return its result or raise its exception."""
    size = path.stat().st_size
    limits = LIMIT_S + size / 1e6, _LIMIT_BYTES + _MOST_GROWTH * size
    result = _worker(os.getpid()).call(function, (path.absolute(), *others), *limits)
    if isinstance(result, Exception):
        raise result
    return result


class _Worker:
    """One process for all files. It starts on demand, and takes one call at a time."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._process: Any = None
        atexit.register(self._stop)

    def call(
        self, function: Callable[..., object], arguments: tuple, limit_s: float, limit_bytes: int
    ) -> Any:
        with self._lock:
            while True:
                is_new, began = not self._process, time.monotonic()
                if is_new:
                    self._start()
                with suppress(OSError, EOFError, pickle.UnpicklingError):
                    return self._exchange((function, arguments, limit_s, limit_bytes))
                hung = time.monotonic() - began >= limit_s
                # An old process may have ended because it was idle, or because an earlier file corrupted it.
                if is_new or hung:
                    raise MillwatchError(
                        f"the file is damaged or cut off: its format's library {'hangs' if hung else 'crashes'} on it. "
                        "Copy or export it again."
                    )

    def _exchange(self, request: tuple | None = None) -> Any:
        try:
            if request:
                cloudpickle.dump(request, self._process.stdin)
                self._process.stdin.flush()
            return pickle.load(self._process.stdout)
        except BaseException:  # After Ctrl-C too, or the next call would get this one's answer.
            self._stop()
            raise

    def _start(self) -> None:
        own = {"PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "OPENBLAS_NUM_THREADS": "1"}
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | own,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        try:
            self._exchange()
        except EOFError:
            raise UnforeseenError(
                f"millwatch could not start {sys.executable} to read this format. Check the installation."
            ) from None

    def _stop(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(OSError), process:
                process.kill()


@cache
def _worker(process_id: int) -> _Worker:
    """A forked process gets a worker of its own, and does not share its parent's pipes."""
    return _Worker()


def _serve() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a library prints must not get among the answers.
    answer: object = None
    while True:
        cloudpickle.dump(answer, answers)
        answers.flush()
        answer = None
        # This timer ends the process even while a library holds the GIL, and even if the caller has been killed.
        faulthandler.dump_traceback_later(_IDLE_S, exit=True)
        function, arguments, limit_s, limit_bytes = pickle.load(sys.stdin.buffer)
        faulthandler.dump_traceback_later(limit_s, exit=True)
        if sys.platform == "linux":
            import resource

            with suppress(ValueError):  # The system's own limit is lower.
                resource.setrlimit(
                    resource.RLIMIT_DATA, (limit_bytes, resource.getrlimit(resource.RLIMIT_DATA)[1])
                )
        try:
            answer = function(*arguments)
        except (MillwatchError, OSError, MemoryError, ImportError, NotImplementedError) as error:
            answer = error
        except Exception as error:  # A library's own exception may not survive pickling.
            answer = RuntimeError(str(error) or type(error).__name__)


if __name__ == "__main__":
    _serve()
