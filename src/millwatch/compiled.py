"""How kernels are compiled, and how a batch is spread over the cores."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from threading import current_thread
from typing import Any, TypeVar

import numba

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")
R = TypeVar("R")

# Every fast-math licence except those that assume away NaN and infinity.
FAST_MATH = {"nsz", "arcp", "contract", "afn", "reassoc"}

_WORKER = "millwatch-worker"


def kernel(**options: Any) -> Callable[[F], F]:
    """Compile with Numba, free of the GIL, and cached on disk wherever some folder is writable."""

    def compile_(function: F) -> F:
        settings = {"nogil": True, "error_model": "numpy", **options}
        try:
            compiled: Any = numba.njit(cache=True, **settings)(function)
        except RuntimeError:  # Numba found no writable folder for its cache.
            return numba.njit(**settings)(function)
        # On a full disk Numba would fail the call that compiled the kernel. It has no option for that.
        compiled._cache._guard_against_spurious_io_errors = lambda: suppress(OSError)
        return compiled

    return compile_


def n_threads() -> int:
    """The cores that this process may use; `NUMBA_NUM_THREADS` lowers it."""
    return numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]


@cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    """One pool a process, since a forked child inherits no threads."""
    return ThreadPoolExecutor(n_threads(), thread_name_prefix=_WORKER)


def parallel_map(function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Apply `function` to each item on every core, in order. Nested calls run in their own thread.

    Threads take the place of Numba's `parallel=True`, whose fallback layer aborts the process when two
    threads enter it and whose OpenMP layer does not survive a fork.
    """
    items = list(items)
    if len(items) < 2 or n_threads() == 1 or current_thread().name.startswith(_WORKER):
        return [function(item) for item in items]
    return list(_pool(os.getpid()).map(function, items))
