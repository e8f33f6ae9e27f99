"""Reading the pieces on a Dask cluster whose workers see the same files."""

import logging
import pickle
import time
import warnings
from collections.abc import Generator, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager
from dataclasses import replace
from importlib.metadata import PackageNotFoundError, version

import distributed

from millwatch.batch.backlog import Backlog
from millwatch.batch.pieces import Job, Outcome, Piece
from millwatch.batch.workers import Submit, keep_busy
from millwatch.errors import MillwatchError

log = logging.getLogger("millwatch")

_VERSION = version("millwatch")
_CONNECT_S, _SURVEY_S = 10, 2.0


def read_on_cluster(job: Job, backlog: Backlog, address: str) -> Generator[list[Outcome]]:
    """Yield the outcomes of each bundle as it ends. The scheduler gives a lost worker's bundles to the others."""
    with _connected(address) as client, warnings.catch_warnings():
        # As the result of a task, unlike scattered data, the model comes back even if every worker is lost.
        warnings.filterwarnings("ignore", "Sending large graph")
        shared = client.submit(pickle.loads, pickle.dumps(job), pure=False)
        executor = client.get_executor(pure=False)

        def submit(pieces: list[Piece]) -> "Future[list[Outcome]]":
            placed = tuple(replace(p, entry=replace(p.entry, path=p.entry.path.absolute())) for p in pieces)
            return executor.submit(Job.read_as_worker, shared, placed)

        for pieces, future in keep_busy(backlog, submit, _Survey(client, address)):
            try:
                yield future.result()
            except distributed.KilledWorker:
                yield _read_singly(pieces, submit)


def _read_singly(pieces: list[Piece], submit: Submit) -> list[Outcome]:
    """A bundle has crashed several workers. Reading its pieces one at a time shows which file is to blame."""
    outcomes = []
    for piece in pieces:
        try:
            outcomes += submit([piece]).result()
        except distributed.KilledWorker:
            cause = (
                "every worker that read this file died, perhaps for lack of memory. Give the workers more."
            )
            outcomes.append(Outcome(piece, error=f"{piece.entry.file}: {cause}"))
    return outcomes


@contextmanager
def _connected(address: str) -> Iterator[distributed.Client]:
    try:
        client = distributed.Client(address, timeout=_CONNECT_S, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        raise MillwatchError(
            f"{address}: no Dask scheduler answers there ({cause}). "
            "Start one with `dask scheduler`, which prints its address."
        ) from error
    try:
        with client:
            yield client
    except (OSError, CancelledError, distributed.client.ClosedClientError) as error:
        raise MillwatchError(
            f"{address}: the connection to the Dask scheduler was lost. Check that it is running."
        ) from error


class _Survey:
    """Counts the workers' threads now and then, as workers come and go, and checks each newcomer's millwatch."""

    def __init__(self, client: distributed.Client, address: str) -> None:
        self._client, self._address = client, address
        self._threads: dict[str, int] | None = None
        self._due = 0.0

    def __call__(self) -> int:
        if time.monotonic() >= self._due:
            threads = self._client.nthreads()
            if not threads and self._threads != {}:
                log.warning("The cluster has no workers. Waiting for one: dask worker %s", self._address)
            if new := list(threads.keys() - (self._threads or {}).keys()):
                self._check(new)
            self._threads, self._due = threads, time.monotonic() + _SURVEY_S
        return max(1, sum((self._threads or {}).values()))

    def _check(self, workers: list[str]) -> None:
        for worker, theirs in self._client.run(
            version, "millwatch", workers=workers, on_error="return"
        ).items():
            if isinstance(theirs, PackageNotFoundError | str) and theirs != _VERSION:
                found = f"millwatch {theirs}" if isinstance(theirs, str) else "no millwatch"
                raise MillwatchError(
                    f"The worker at {worker} has {found}. Install millwatch {_VERSION} there, as here."
                )
