"""The work on one piece of a recording. It is the same in a thread, in a process and on a cluster."""

import ctypes
import os
import platform
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache

from millwatch import progress
from millwatch.cores import use_cores
from millwatch.errors import MillwatchError
from millwatch.logs import Messages, collected
from millwatch.model.events.rule import EventRule
from millwatch.model.model import Model
from millwatch.model.readings import Readings
from millwatch.model.series import Place, open_source
from millwatch.recordings import Entry
from millwatch.recordings.channels import ChannelChoice

PIECE_SAMPLES = 1 << 24
"""The samples in a piece's windows, over all channels. It is the same for any workers, and so are the rows."""


@dataclass(frozen=True)
class Piece:
    """Part `number` of `n_pieces` of a recording. Until it has been opened, nobody knows how many there are."""

    recording: int
    """Its place among the inputs."""
    entry: Entry
    place: Place | None
    number: int = 0
    n_pieces: int | None = None


@dataclass(frozen=True)
class Outcome:
    """A piece's readings, or its error. With neither, the recording is long and must be read in `n_pieces`."""

    piece: Piece
    n_pieces: int = 1
    readings: Readings | None = None
    error: str | None = None
    messages: Messages = field(default_factory=list)
    """What was logged meanwhile, by level, since a worker's own log may be on another computer."""


@dataclass(frozen=True)
class Job:
    """What every piece of a run has in common."""

    model: Model
    hop_s: float | None
    rate_hz: float | None
    channels: ChannelChoice
    piece_windows: int
    only_for: EventRule | None = None
    """As in `Model.stream`."""

    def read(self, piece: Piece) -> Outcome:
        with collected() as messages:
            try:
                n_pieces, readings = self._read(piece)
            except MillwatchError as error:
                return Outcome(piece, error=str(error), messages=messages)
        return Outcome(piece, n_pieces, readings, messages=messages)

    def _read(self, piece: Piece) -> tuple[int, Readings | None]:
        source = open_source(piece.entry, piece.place, self.rate_hz, self.channels)
        stream, size = self.model.stream(source, self.hop_s, self.only_for), self.piece_windows
        if piece.n_pieces is None:
            n_pieces = round((stream.intake.n_windows or 0) / size) if source.seek else 1
            if n_pieces > 1:
                return n_pieces, None
        elif source.seek:
            is_last = piece.number + 1 == piece.n_pieces
            stream.intake.keep_to(piece.number * size, None if is_last else (piece.number + 1) * size)
        else:
            raise MillwatchError(
                f"{source.name}: the file changed while it was being read. Run the command again."
            )
        return piece.n_pieces or 1, stream.read_all(source.name)

    def read_as_worker(self, pieces: Sequence[Piece]) -> list[Outcome]:
        """Read on one core, since the pool has a worker for each."""
        _keep_freed_memory()
        with use_cores(1), progress.hidden():
            return [self.read(piece) for piece in pieces]


@cache
def _keep_freed_memory() -> None:
    """Dask has glibc hand every freed array back to the system, and faulting it in again doubles the time."""
    if "MALLOC_TRIM_THRESHOLD_" in os.environ and platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold, libc = -1, -3, ctypes.CDLL(None)
        libc.mallopt(trim_threshold, 64 << 20)
        libc.mallopt(mmap_threshold, 32 << 20)
