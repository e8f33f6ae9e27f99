"""One run over many recordings, in which a bad file does not stop the rest."""

import hashlib
import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from millwatch import progress
from millwatch.batch.backlog import Backlog
from millwatch.batch.ledger import Ledger
from millwatch.batch.pieces import Job, Outcome, Piece
from millwatch.batch.workers import read_here
from millwatch.errors import MillwatchError
from millwatch.model.readings import Readings
from millwatch.model.series import places_of
from millwatch.recordings import Entry, find_inputs
from millwatch.recordings.clock.start import Clock
from millwatch.recordings.datasets.timing import with_times

log = logging.getLogger("millwatch")

# Opening a file costs about as much as reading this many bytes of it.
_OPENING_BYTES = 1 << 16


class Run:
    """The recordings under `inputs`. Once `read`, their readings can be gone through any number of times."""

    def __init__(self, job: Job, inputs: Sequence[Path], ledger: Ledger, clock: Clock) -> None:
        self._job, self._ledger = job, ledger
        self._unlisted: list[str] = []
        self._errors: dict[int, str] = {}
        self._logged: set[tuple[int, str]] = set()
        """The messages of recordings that are read in several pieces."""
        self.entries = with_times(self._list(inputs), clock)
        self.places = places_of(self.entries, job.model.window, job.rate_hz, job.channels)
        self.n_resumed = 0
        """The recordings of which an earlier run left some pieces, or all."""
        common = hashlib.sha256(job.model.to_bytes())
        common.update(repr(replace(job, model=None)).encode())  # type: ignore[arg-type]
        sharing = Counter(entry.path for entry in self.entries)
        self._keys, self._sizes = [], []
        for entry in self.entries:
            n_bytes, changed = _stamp(entry.path)
            key = common.copy()
            place = entry.path.absolute(), entry.start_s, entry.end_s, entry.rate_hz, entry.channels
            key.update(ascii((*place, entry.timing, n_bytes, changed)).encode())
            for span in self.places[entry.file].near if entry.file in self.places else ():
                key.update(ascii((span.origin, span.begin, span.end, _stamp(span.entry.path))).encode())
            self._keys.append(key.digest()[:16])
            self._sizes.append(_OPENING_BYTES + n_bytes / sharing[entry.path])

    def _list(self, inputs: Sequence[Path]) -> list[Entry]:
        entries: list[Entry] = []
        for path in inputs:
            try:
                entries += find_inputs(path)
            except MillwatchError as error:
                log.error("Error: %s", error)
                self._unlisted.append(str(error))
        # If two folders or manifests hold files of the same name, the rows give every file's path instead.
        if len({entry.file for entry in entries}) < len({entry.path for entry in entries}):
            return [replace(entry, file=entry.path.as_posix()) for entry in entries]
        return entries

    @property
    def failures(self) -> list[str]:
        return self._unlisted + [error for _, error in sorted(self._errors.items())]

    @property
    def has_readings(self) -> bool:
        return len(self._errors) < len(self.entries)

    def read(self, cluster: str | None) -> None:
        """Read every piece that the ledger lacks."""
        backlog = Backlog(self._sizes)
        backlog.add_first(self._missing())
        if self.n_resumed:
            share = 1 - backlog.n_bytes / sum(self._sizes)
            log.info(
                "Resuming: an earlier run did %.0f %% of the work, in %d of the recordings.",
                100 * share,
                self.n_resumed,
            )
        if cluster and backlog:
            from millwatch.batch.cluster import read_on_cluster

            reading = read_on_cluster(self._job, backlog, cluster)
        else:
            reading = read_here(self._job, backlog)
        with progress.task("Predicting", backlog.n_bytes) as advance, closing(reading):
            for outcomes in reading:
                advance(self._settle(outcomes, backlog))

    def _missing(self) -> Iterator[Piece]:
        for index, (entry, key) in enumerate(zip(self.entries, self._keys, strict=True)):
            n_pieces, numbers = self._ledger.finished(key)
            self.n_resumed += bool(numbers)
            missing = [k for k in range(n_pieces or 1) if k not in numbers]
            yield from (Piece(index, entry, self.places.get(entry.file), k, n_pieces) for k in missing)

    def _settle(self, outcomes: list[Outcome], backlog: Backlog) -> float:
        """Keep the readings, log the errors, and queue the pieces of long recordings. Returns the bytes finished."""
        finished, n_bytes = [], 0.0
        for outcome in outcomes:
            piece = outcome.piece
            self._log_messages(outcome)
            if outcome.readings is not None:
                key = self._keys[piece.recording]
                finished.append((key, piece.number, outcome.n_pieces, outcome.readings.to_bytes()))
            elif outcome.error is None:
                numbers = range(outcome.n_pieces)
                backlog.add_first(replace(piece, number=k, n_pieces=outcome.n_pieces) for k in numbers)
                continue
            elif piece.recording not in self._errors:
                log.error("Error: %s", outcome.error)
                self._errors[piece.recording] = outcome.error
            n_bytes += backlog.size_of(piece)
        self._ledger.add(finished)
        return n_bytes

    def _log_messages(self, outcome: Outcome) -> None:
        """Every piece opens its recording and meets the same oddities there, so each is logged only once."""
        for level, message in outcome.messages:
            if (key := (outcome.piece.recording, message)) not in self._logged:
                log.log(level, "%s", message)
            if outcome.n_pieces > 1:
                self._logged.add(key)

    def __iter__(self) -> Iterator[tuple[str, Readings]]:
        """Each recording that could be read whole, by name and in the order of the inputs."""
        for index, (entry, key) in enumerate(zip(self.entries, self._keys, strict=True)):
            if index not in self._errors:
                readings = Readings.join(list(map(Readings.from_bytes, self._ledger.pieces(key))))
                if len(readings):  # A short file that continues another may hold the start of no window.
                    yield entry.file, readings


def _stamp(path: Path) -> tuple[int, int]:
    """A file's size and time of change. One that cannot be seen fails later, with its cause."""
    try:
        status = path.stat()
    except (OSError, ValueError):
        return 0, 0
    return status.st_size, status.st_mtime_ns
