"""How kernels are compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import numba
from numba.core import event

from millwatch import progress
from millwatch.cores import n_threads as n_threads
from millwatch.cores import parallel_map as parallel_map

F = TypeVar("F", bound=Callable[..., Any])

# Every fast-math licence except those that assume away NaN and infinity.
FAST_MATH = {"nsz", "arcp", "contract", "afn", "reassoc"}


class _Announcer(event.Listener):
    """Explains the wait, once a process. Numba sends the event only for code that is not in its cache."""

    def __init__(self) -> None:
        self.kernels: set[object] = set()
        self.is_cached = True

    def on_start(self, event: event.Event) -> None:
        if event.data["dispatcher"] in self.kernels:
            progress.say_once(
                "Compiling for this processor. That takes some seconds, once an install."
                if self.is_cached
                else "Compiling for this processor. To keep the result, set NUMBA_CACHE_DIR to a writable folder."
            )

    def on_end(self, event: event.Event) -> None:
        pass


_announcer = _Announcer()
event.register("numba:compile", _announcer)


def kernel(**options: Any) -> Callable[[F], F]:
    """Compile with Numba, free of the GIL, and cached on disk wherever some folder is writable."""

    def compile_(function: F) -> F:
        settings = {"nogil": True, "error_model": "numpy", **options}
        try:
            compiled: Any = numba.njit(cache=True, **settings)(function)
        except RuntimeError:  # Numba found no writable folder for its cache.
            compiled, _announcer.is_cached = numba.njit(**settings)(function), False
        else:
            # On a full disk Numba would fail the call that compiled the kernel. It has no option for that.
            compiled._cache._guard_against_spurious_io_errors = lambda: suppress(OSError)
        _announcer.kernels.add(compiled)
        return compiled

    return compile_
