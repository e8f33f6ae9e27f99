"""Reading the recordings once, and keeping a short row of features for each window in a temporary file."""

import math
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from threading import Lock
from typing import IO

import numpy as np
from numpy.typing import NDArray

from millwatch import progress
from millwatch.cores import parallel_map
from millwatch.errors import MillwatchError
from millwatch.features.standard_1 import Standard1
from millwatch.features.windows import WINDOW_SAMPLES, WindowFormat
from millwatch.model.health import alive, examine
from millwatch.model.intake import Intake
from millwatch.recordings import Entry
from millwatch.recordings.channels import ChannelChoice, Channels
from millwatch.recordings.source import Source
from millwatch.recordings.windowing import Cut

Array = NDArray[np.float32]

_DB = np.float32(10 / math.log(10))
_FILES_ASKED = 25
# The standard features keep seven quantiles over time of how far impacts rise, and of how long they hold. Two of each
# are enough here: a high one, and the peak.
_N_QUANTILES, _QUANTILES = 7, {"blows": [3, 6], "bursts": [4, 6]}


@dataclass(frozen=True)
class Layout:
    """The columns of a row: the band levels, the impacts' features, and then the figures for the sensor checks."""

    window: WindowFormat
    channels: Channels

    @cached_property
    def _features(self) -> Standard1:
        return Standard1(self.window.rate_hz, self.window.n_channels, self.window.n_times)

    @cached_property
    def frequencies_hz(self) -> NDArray[np.float64]:
        return np.asarray(self._features.layout["bands"].frequencies_hz)

    @cached_property
    def _columns(self) -> NDArray[np.intp]:
        groups = {name: np.r_[group.columns] for name, group in self._features.layout.items()}
        impacts = (groups[name].reshape(-1, _N_QUANTILES)[:, kept] for name, kept in _QUANTILES.items())
        return np.concatenate([groups["bands"], *impacts], axis=None)

    @property
    def n_sound(self) -> int:
        """The number of columns that describe the sound, which come before those for the sensor checks."""
        return len(self._columns)

    @property
    def width(self) -> int:
        return self.n_sound + 3 * self.channels.count

    def bands(self, rows: Array) -> Array:
        """Shape (n_rows, n_channels, n_bands)."""
        shape = self.channels.count, len(self.frequencies_hz)
        return rows[:, : math.prod(shape)].reshape(len(rows), *shape)

    def impacts(self, rows: Array) -> Array:
        return rows[:, self.channels.count * len(self.frequencies_hz) : self.n_sound]

    def vitals(self, rows: Array) -> Array:
        return rows[:, self.n_sound :].reshape(len(rows), self.channels.count, 3)

    def loudness(self, rows: Array) -> Array:
        """Shape (n_rows, n_channels): the power in all bands, in decibels over one of the file's units."""
        shares = np.gradient(self.frequencies_hz) / (self.window.rate_hz / 2)
        return (10 * np.log10(10 ** (self.bands(rows).astype(float) / 10) @ shares)).astype(np.float32)

    def rows_of(self, cut: Cut) -> Array:
        """Return a row for each window. If a channel is dead, the columns that describe the sound are NaN."""
        centred, vitals = examine(cut)
        rows = np.full((len(centred), self.width), np.nan, np.float32)
        rows[:, self.n_sound :] = vitals.reshape(len(rows), -1)
        if (is_alive := alive(vitals).all(axis=1)).any():
            features = self._features(centred if is_alive.all() else centred[is_alive])
            rows[is_alive, : self.n_sound] = _DB * features[:, self._columns]
        return rows


@dataclass(frozen=True, slots=True)
class Scanned:
    """A recording, and where its rows lie."""

    entry: Entry
    start_s: float
    start_time: datetime | None
    n_windows: int
    first_row: int


class Scan:
    """The rows of all recordings. They are kept on disk, so memory does not grow with the recordings' length."""

    def __init__(self, layout: Layout, file: IO[bytes]) -> None:
        self.layout, self._file, self._lock, self._n_rows = layout, file, Lock(), 0
        self.recordings: list[Scanned] = []
        self.failures: list[str] = []

    def rows(self, recording: Scanned) -> Array:
        with self._lock:
            self._file.seek(4 * self.layout.width * recording.first_row)
            content = self._file.read(4 * self.layout.width * recording.n_windows)
        return np.frombuffer(content, np.float32).reshape(recording.n_windows, -1)

    def add(self, entry: Entry, source: Source, rows: Array) -> Scanned:
        with self._lock:
            first_row = self._n_rows
            self._file.seek(4 * self.layout.width * first_row)
            try:
                self._file.write(rows.data)
                self._file.flush()
            except OSError as error:
                raise DiskFull(
                    f"{tempfile.gettempdir()}: the folder for temporary files cannot be written "
                    f"({error.strerror}). Free some space there."
                ) from error
            self._n_rows += len(rows)
        return Scanned(entry, source.start_s, source.start_time, len(rows), first_row)


class DiskFull(MillwatchError):
    """The folder for temporary files is full, which is no fault of the recording at hand."""


@contextmanager
def scanned(
    entries: Sequence[Entry], window_s: float, rate_hz: float | None, channels: ChannelChoice
) -> Iterator[Scan]:
    """Read the recordings.

    One that cannot be read is listed in `failures`, and if none can, the first error is raised.
    """
    layout = _commonest_layout(entries, window_s, rate_hz, channels)

    def attempt(entry: Entry) -> Scanned | str:
        try:
            source = Source.open(entry, rate_hz, channels)
            intake = Intake(source, layout.window, layout.channels, layout.window.n_times, "most of the rest")
            parts = []
            for cut in intake:
                parts.append(layout.rows_of(cut))
                advance(len(parts[-1]) / (intake.n_windows or math.inf))
            advance(float(not intake.n_windows))
            return scan.add(entry, source, np.concatenate(parts))
        except DiskFull:
            raise
        except MillwatchError as error:
            advance(1)
            return str(error)

    with tempfile.TemporaryFile() as file:
        scan = Scan(layout, file)
        with progress.task("Reading the recordings", len(entries)) as advance:
            outcomes = parallel_map(attempt, entries)
        scan.recordings = [each for each in outcomes if isinstance(each, Scanned)]
        scan.failures = [each for each in outcomes if isinstance(each, str)]
        if not scan.recordings:
            raise MillwatchError(scan.failures[0])
        yield scan


def _commonest_layout(
    entries: Sequence[Entry], window_s: float, rate_hz: float | None, channels: ChannelChoice
) -> Layout:
    """Choose the rate and channels that are commonest among some of the files, so that one odd file does not decide."""
    found: list[tuple[float, Channels]] = []
    step = -(-len(entries) // _FILES_ASKED)
    for first in range(step):
        for entry in entries[first::step]:
            with suppress(MillwatchError):
                source = Source.open(entry, rate_hz, channels)
                found.append((source.rate_hz, source.channels))
        if found:
            break
    else:
        Source.open(entries[0], rate_hz, channels)
    [(n_channels, _)] = Counter(each.count for _, each in found).most_common(1)
    [((rate_hz, chosen), _)] = Counter(each for each in found if each[1].count == n_channels).most_common(1)
    n_times = round(window_s * rate_hz)
    if not WINDOW_SAMPLES[0] <= n_times <= WINDOW_SAMPLES[1]:
        raise MillwatchError(
            f"A window of {window_s:g} s has {n_times:,} samples at {rate_hz:g} Hz, but it needs "
            f"{WINDOW_SAMPLES[0]} to {WINDOW_SAMPLES[1]:,}. Check the sample rate, or choose another length "
            "with --window."
        )
    return Layout(WindowFormat(rate_hz, n_channels, n_times), chosen)
