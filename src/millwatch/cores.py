"""How work is spread over the cores, with never more threads at work than there are cores to use."""

import os
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from itertools import count
from threading import Lock
from typing import Any, Generic, TypeVar

from millwatch.errors import MillwatchError

T = TypeVar("T")
R = TypeVar("R")

MAX_JOBS = 1024
ONE_THREAD_EACH = dict.fromkeys(("OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1")
"""The environment for a process of our own. Set before NumPy loads, it keeps BLAS from starting threads."""


class _Cores:
    """A number of cores, and how many of them are idle. The calling thread already occupies one."""

    def __init__(self, total: int) -> None:
        self.total, self._idle, self._lock = total, total - 1, Lock()

    def take(self) -> bool:
        with self._lock:
            is_idle = self._idle > 0
            self._idle -= is_idle
        return is_idle

    def give(self, n_cores: int) -> None:
        with self._lock:
            self._idle += n_cores


_chosen: ContextVar[_Cores | None] = ContextVar("cores", default=None)


@cache
def _process(process_id: int) -> tuple[_Cores, ThreadPoolExecutor]:
    """One of each a process, since a forked child inherits no threads. The pool starts threads only as needed."""
    import numba

    return _Cores(numba.config.NUMBA_NUM_THREADS), ThreadPoolExecutor(MAX_JOBS, "millwatch")  # type: ignore[attr-defined]


def _cores() -> _Cores:
    return _chosen.get() or _process(os.getpid())[0]


def n_threads() -> int:
    """The cores that this work may use: all, unless `use_cores` or `NUMBA_NUM_THREADS` says otherwise."""
    return _cores().total


@contextmanager
def use_cores(jobs: int | None) -> Iterator[None]:
    """Limit the cores that millwatch uses inside a `with` block, in the thread that enters it.

    The results are the same with any number of cores.

    Parameters
    ----------
    jobs
        The number of cores, from 1 to 1,024. None leaves it as it is, which by default is every core.

    Examples
    --------
    >>> with use_cores(1):
    ...     n_threads()
    1
    """
    if jobs is not None and not (isinstance(jobs, int) and 1 <= jobs <= MAX_JOBS):
        raise MillwatchError(f"jobs must be a whole number from 1 to {MAX_JOBS}, not {jobs!r}.")
    token = _chosen.set(_Cores(jobs) if jobs else _chosen.get())
    try:
        yield
    finally:
        _chosen.reset(token)


def parallel_map(function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Apply `function` to each item, in order. The first item that fails raises its error.

    The calling thread works through the items, and any idle core joins in. So nested calls share the cores, and a
    generator is read no faster than its items are used.

    Threads take the place of Numba's `parallel=True`, whose fallback layer aborts the process when two
    threads enter it and whose OpenMP layer does not survive a fork.
    """
    cores, n_items = _cores(), len(items) if isinstance(items, Sized) else None
    if cores.total == 1 or n_items in (0, 1):
        return [function(item) for item in items]
    return _Map(function, iter(items), n_items, cores).run()


class _Map(Generic[T, R]):
    """The state of one call of `parallel_map`."""

    def __init__(
        self, function: Callable[[T], R], items: Iterator[T], n_items: int | None, cores: _Cores
    ) -> None:
        self._function, self._items, self._n_items, self._cores = function, items, n_items, cores
        self._numbers, self._lock, self._context = count(), Lock(), copy_context()
        self._results: dict[int, R] = {}
        self._errors: dict[int, BaseException] = {}
        self._helpers: list[Future[None]] = []

    def run(self) -> list[R]:
        self._work()
        self._cores.give(1)
        try:
            for helper in self._helpers:  # A helper may add another, but only before it ends.
                helper.result()
        except BaseException as error:  # Ctrl-C.
            self._errors[-1] = error
        finally:
            self._cores.give(-1)
        if self._errors:
            raise self._errors[min(self._errors)]
        return [self._results[number] for number in range(len(self._results))]

    def _work(self) -> None:
        number = -1
        try:
            while not self._errors:
                with self._lock:
                    number = next(self._numbers)
                    item = next(self._items, self)
                if item is self:
                    return
                if number + 1 != self._n_items and self._cores.take():
                    self._helpers.append(
                        _process(os.getpid())[1].submit(self._context.copy().run, self._help)
                    )
                self._results[number] = self._function(item)  # type: ignore[arg-type]
        except BaseException as error:
            self._errors[number if isinstance(error, Exception) else -1] = error

    def _help(self) -> None:
        try:
            self._work()
        finally:
            self._cores.give(1)


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    # SciPy has a BLAS of its own, which must be loaded to be found. That is slow, and needless where the
    # environment will keep it to one thread anyway.
    if not ONE_THREAD_EACH.items() <= os.environ.items():
        import scipy.linalg  # noqa: F401

    return ThreadpoolController().select(user_api="blas")


_blas_lock = Lock()
_blas_limits: list[Any] = []


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep BLAS to the calling thread, where we spread the work ourselves. Its rounding then never varies.

    The limit holds for the whole process, so only the last thread to leave lifts it.
    """
    with _blas_lock:
        _blas_limits.append(None if _blas_limits else _blas().limit(limits=1))
    try:
        yield
    finally:
        with _blas_lock:
            if limit := _blas_limits.pop():
                limit.restore_original_limits()
