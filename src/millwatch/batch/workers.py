"""Reading the pieces on this computer: in threads, or in processes if those would finish sooner."""

import os
import time
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import suppress
from threading import Thread

from millwatch.batch.backlog import Backlog
from millwatch.batch.pieces import Job, Outcome, Piece
from millwatch.cores import ONE_THREAD_EACH, n_threads, parallel_map, serial_blas
from millwatch.errors import MillwatchError

# What a worker process costs to start, and a generous guess at its memory.
_START_S, _WORKER_BYTES = 2.0, 600 << 20

Submit = Callable[[list[Piece]], "Future[list[Outcome]]"]


def read_here(job: Job, backlog: Backlog) -> Generator[list[Outcome]]:
    """Begin with threads, which start at once, and change to processes if the threads leave the cores idle.

    Threads share one interpreter, which becomes the bottleneck with many small files or many cores.
    """
    n_cores, is_warm = n_threads(), False
    spent_s = busy_s = n_bytes = 0.0
    while backlog:
        pieces = [piece for _ in range(n_cores) for piece in backlog.take(n_cores)]
        started_s, started_cpu_s = time.perf_counter(), time.process_time()
        with serial_blas():
            outcomes = parallel_map(job.read, pieces)
        read = sum(backlog.size_of(outcome.piece) for outcome in outcomes if outcome.readings is not None)
        if read and is_warm:
            spent_s += time.perf_counter() - started_s
            busy_s += (time.process_time() - started_cpu_s) / n_cores
            n_bytes += read
        is_warm = is_warm or bool(read)
        yield outcomes
        to_gain_s = n_bytes and (spent_s - busy_s) * backlog.n_bytes / n_bytes
        if to_gain_s > _START_S and len(backlog) >= 2 * n_cores and (n_workers := _affordable(n_cores)) > 1:
            yield from read_in_processes(job, backlog, n_workers)


def _affordable(n_workers: int) -> int:
    import psutil

    return min(n_workers, psutil.virtual_memory().available // _WORKER_BYTES)


_job: Job
"""In a worker process."""


def _begin(job: Job, parent_id: int) -> None:
    global _job
    _job = job
    Thread(target=_end_with, args=(parent_id,), daemon=True).start()


def _end_with(parent_id: int) -> None:
    """A parent that is killed cannot end its workers."""
    import psutil

    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(parent_id)
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.5)
    os._exit(1)


def _read(pieces: list[Piece]) -> list[Outcome]:
    return _job.read_as_worker(pieces)


def read_in_processes(job: Job, backlog: Backlog, n_workers: int) -> Iterator[list[Outcome]]:
    """loky neither forks, which Polars does not survive, nor runs the user's script again in each worker."""
    import loky

    environment = ONE_THREAD_EACH | {"NUMBA_NUM_THREADS": "1", "POLARS_MAX_THREADS": "1"}
    pool = loky.ProcessPoolExecutor(
        n_workers, initializer=_begin, initargs=(job, os.getpid()), env=environment
    )
    try:
        for _, future in keep_busy(backlog, lambda pieces: pool.submit(_read, pieces), lambda: n_workers):
            yield future.result()
    except BrokenExecutor as error:
        raise MillwatchError(
            "A worker process was killed, perhaps for lack of memory. Run the command again with a lower --jobs."
        ) from error
    finally:
        pool.shutdown(kill_workers=True)


def keep_busy(
    backlog: Backlog, submit: Submit, n_workers: Callable[[], int]
) -> Iterator[tuple[list[Piece], "Future[list[Outcome]]"]]:
    """Yield each bundle as it ends. Every worker has one running and one waiting. The backlog may grow meanwhile."""
    running: dict[Future[list[Outcome]], list[Piece]] = {}
    while backlog or running:
        n = n_workers()
        while backlog and len(running) < 2 * n:
            pieces = backlog.take(2 * n)
            running[submit(pieces)] = pieces
        for future in wait(running, timeout=1, return_when=FIRST_COMPLETED).done:
            yield running.pop(future), future
