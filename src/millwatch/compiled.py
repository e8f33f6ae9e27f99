"""How kernels are compiled, and kept on disk.

Numba has no public way to survive a bad cache, so this file uses its private names. `pyproject.toml` bounds its
version for that reason, and if one of those names is gone, only the cache is lost.
"""

import pickle
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
from numpy.typing import NDArray

from millwatch import progress

F = TypeVar("F", bound=Callable[..., Any])

# Every fast-math licence except those that assume away NaN and infinity.
FAST_MATH = {"nsz", "arcp", "contract", "afn", "reassoc"}

_waits: dict[object, str] = {}
"""By kernel, what the user is told while it compiles."""
_ONCE = "Compiling for this processor. That takes some seconds, once an install."
_NO_FOLDER = "Compiling for this processor. To keep the result, set NUMBA_CACHE_DIR to a writable folder."
_NO_CACHE = "Compiling for this processor. To keep the result, install a Numba that this millwatch allows."
_before_compiling: list[Callable[[], None]] = []


@contextmanager
def on_first_compilation(action: Callable[[], None]) -> Iterator[None]:
    """Call `action` once, if a kernel has to be compiled for the cache on disk during this block."""
    _before_compiling.append(action)
    try:
        yield
    finally:
        _before_compiling.clear()


def _explain_waits() -> None:
    """Numba sends the event only for code that is not in its cache."""
    from numba.core import event

    class Announcer(event.Listener):
        def on_start(self, event: event.Event) -> None:
            if text := _waits.get((event.data or {}).get("dispatcher")):
                progress.say_once(text)
            if text == _ONCE and _before_compiling:
                _before_compiling.pop()()

        def on_end(self, event: event.Event) -> None:
            pass

    event.register("numba:compile", Announcer())


with suppress(ImportError, AttributeError, TypeError, ValueError):
    _explain_waits()


class _CheckedFiles:
    """One kernel's cache files. Whatever is wrong with them costs a compilation, and never fails the call.

    Numba does not flush them to the disk, so a power cut can leave one empty, with a hole of zeros in its machine
    code, or holding the code for other types of arguments. Each entry therefore carries its key and a checksum.
    """

    def __init__(self, files: Any) -> None:
        from numba.core.serialize import dumps

        self._dumps, self._load, self._save, self.flush = dumps, files.load, files.save, files.flush

    def load(self, key: object) -> Any:
        with suppress(Exception):  # A damaged pickle can raise anything.
            checksum, content = self._load(key)
            if zlib.crc32(content) == checksum:
                saved_key, code = pickle.loads(content)
                return code if saved_key == key else None
        return None

    def save(self, key: object, code: object) -> None:
        with suppress(Exception):  # The disk is full, or no longer writable.
            content = self._dumps((key, code))
            entry = zlib.crc32(content), content
            try:
                self._save(key, entry)
            except Exception:  # Saving reads the index first, so a damaged one must go.
                self.flush()
                self._save(key, entry)


@cache
def _edition() -> str:
    """A checksum of this file and of `dsp`, whose code and constants are compiled into other files' kernels."""
    sources = [Path(__file__), *sorted(Path(__file__).with_name("dsp").rglob("*.py"))]
    return f"{zlib.crc32(b''.join(path.read_bytes() for path in sources)):08x}"


def _load_quickly(disk_cache: Any) -> None:
    """Before it loads any cached code, Numba imports all of its compiler and SciPy's linear algebra.

    That takes a quarter of a short command's time. Cached code needs only Numba's memory allocator, and the compiler
    is still imported as soon as something has to be compiled.
    """
    from numba.core.runtime import rtsys

    load = disk_cache._load_overload

    def load_overload(signature: object, context: object) -> object:
        rtsys.initialize(context)
        return load(signature, context)

    disk_cache.load_overload = load_overload


def as_read_only(samples: NDArray[np.floating]) -> NDArray[np.float32]:
    """Samples for a kernel. Numba compiles once for each type of array, so all are made one type."""
    x = np.ascontiguousarray(samples, np.float32).view()
    x.flags.writeable = False
    return x


def kernel(*, allocates: bool = True, **options: Any) -> Callable[[F], F]:
    """Compile with Numba, free of the GIL, and cached on disk wherever some folder is writable.

    A kernel that makes no array should say `allocates=False`. It then counts no references to its arrays, so it
    compiles sooner and its calls cost less. The other options are those of `numba.njit`.
    """
    settings = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": allocates, **options}

    def compile_(function: F) -> F:
        # Numba watches only a kernel's own file, and names the cache after this.
        function.__qualname__ += f"_{_edition()}"
        try:
            compiled: Any = numba.njit(cache=True, **settings)(function)
            disk_cache = compiled._cache
            disk_cache._cache_file = _CheckedFiles(disk_cache._cache_file)
            # Before it saves, Numba writes a trial file, which fails on a full disk.
            disk_cache._guard_against_spurious_io_errors = lambda: suppress(OSError)
            _load_quickly(disk_cache)
            wait = _ONCE
        except RuntimeError:  # Numba found no writable folder for its cache.
            compiled, wait = numba.njit(**settings)(function), _NO_FOLDER
        except (AttributeError, ImportError):
            compiled, wait = numba.njit(**settings)(function), _NO_CACHE
        _waits[compiled] = wait
        return compiled

    return compile_
