"""How kernels are compiled."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core import event

from millwatch import progress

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


@cache
def _edition() -> str:
    """A checksum of this file and of `dsp`, whose code and constants are compiled into other files' kernels."""
    sources = [Path(__file__), *sorted(Path(__file__).with_name("dsp").rglob("*.py"))]
    return f"{zlib.crc32(b''.join(path.read_bytes() for path in sources)):08x}"


def kernel(**options: Any) -> Callable[[F], F]:
    """Compile with Numba, free of the GIL, and cached on disk wherever some folder is writable."""

    def compile_(function: F) -> F:
        # Numba watches only a kernel's own file, and names the cache after this.
        function.__qualname__ += f"_{_edition()}"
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
