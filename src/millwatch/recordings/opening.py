"""Opening a recording in any format, to read it whole or in blocks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import lru_cache
from itertools import chain, groupby
from os import PathLike
from pathlib import Path
from threading import Lock
from typing import Self

import numpy as np
from numpy.typing import NDArray

from millwatch.dsp.signals import count, positive
from millwatch.recordings import formats
from millwatch.recordings.channels import ChannelChoice
from millwatch.recordings.clock.dates import which_date
from millwatch.recordings.clock.start import Clock, Timing
from millwatch.recordings.clock.zones import Zone
from millwatch.recordings.columns.choosing import Choice, choose, full_name, passed_over
from millwatch.recordings.columns.kinds import Survey, survey
from millwatch.recordings.columns.rates import rate_of
from millwatch.recordings.columns.starts import start_of
from millwatch.recordings.columns.vocabulary import split_unit
from millwatch.recordings.read_errors import errors_naming, tell
from millwatch.recordings.recording import MAX_CHANNELS, Recording
from millwatch.recordings.table import AT_ONCE, BLOCK_VALUES, Start, Table, spans

# Opening a file of this size is slow, so the last one is remembered for the next segment that is read from it.
_WORTH_KEEPING_BYTES = 16 << 20


@dataclass(frozen=True, eq=False)
class ChannelSet:
    """The chosen channels of a file, before their sample rate is known.

    `start_time` is that of the first sample, with its zone where that is known. `start_time_source` says in words
    where it comes from. Both are None where nothing gives the time.
    """

    path: Path
    format: str
    choices: tuple[Choice, ...] = field(repr=False)
    start_time: datetime | None = field(default=None, kw_only=True)
    start_time_source: str | None = field(default=None, kw_only=True)
    stated_start: Start | None = field(default=None, kw_only=True, repr=False)

    @property
    def n_channels(self) -> int:
        return len(self.choices)

    @property
    def n_times(self) -> int | None:
        """The length, or None where only reading the whole file would tell."""
        return self.choices[0][0].table.n_rows

    @property
    def channel_names(self) -> tuple[str, ...] | None:
        """The file's names for the channels, or None unless each has a name of its own."""
        names = tuple(part.table.columns[i].name or "" for part, i in self.choices)
        if all(names) and len(set(names)) < len(names):
            names = tuple(map(full_name, self.choices))
        return names if all(names) and len(set(names)) == len(names) else None

    @property
    def units(self) -> tuple[str, ...]:
        columns = [part.table.columns[i] for part, i in self.choices]
        return tuple(column.unit or split_unit(column.name or "")[1] for column in columns)

    def with_timing(self, timing: Timing, duration_s: float = 0) -> Self:
        """Return a copy with its start time in the user's time zone. A manifest has priority, then the header, then
        the name.
        """
        stated = self.stated_start
        meant = (stated.time or timing.meaning_of(stated.meanings)) if stated else None
        time, source = timing.written(meant, stated.source if stated else None)
        if stated and not time:
            tell(
                self.path,
                f"in {stated.source}, {which_date(stated.meanings)} Without that option, the file has no start time.",
            )
        return replace(self, start_time=timing.in_zone(time, self.path, duration_s), start_time_source=source)

    def blocks(self, start: int = 0, stop: int | None = None) -> Iterator[NDArray]:
        """Yield the samples from index `start` up to `stop`, as consecutive arrays of shape (n_channels, k).

        The arrays are float32 if that holds the file's values exactly, and float64 otherwise. A missing value is
        NaN.
        """
        start, stop = count("start", start, 0), None if stop is None else count("stop", stop, 0)
        runs = [list(run) for _, run in groupby(self.choices, key=lambda choice: id(choice[0]))]
        parts = [(run[0][0].table, [i for _, i in run]) for run in runs]
        with errors_naming(self.path):
            if len(parts) == 1:
                yield from parts[0][0].blocks(parts[0][1], start, stop)
                return
            for first, end in spans(start, stop, self.n_times or 0, BLOCK_VALUES // self.n_channels):
                yield np.vstack([np.hstack(list(table.blocks(of, first, end))) for table, of in parts])


@dataclass(frozen=True, eq=False)
class RecordingFile(ChannelSet):
    """A recording on disk, which `blocks` reads piece by piece. `open_recording` returns it.

    It has the attributes `path`, `format`, `rate_hz`, `n_channels`, `n_times`, `channel_names`, `units` and
    `start_time`. `rate_source` and `start_time_source` say in words where the rate and the time were found.
    """

    rate_hz: float
    rate_source: str

    @property
    def is_seekable(self) -> bool:
        """Whether the time to open the file and read a segment depends only on the length of that segment.

        It does not if the format cannot skip rows, or if opening has to check a column from end to end.
        """
        return all(part.table.is_seekable and not part.is_scanned for part, _ in self.choices)


def open_channels(path: Path, channels: ChannelChoice, *, whole: bool = False) -> ChannelSet:
    """Open a file and find the chosen channels in it. With `whole`, a text table is parsed once and kept in memory."""
    with errors_naming(path):
        format_ = formats.identify(path)
        tables = format_.tables(path, channels)
        if whole and format_ in (formats.TEXT, formats.ZIP):
            tables = [table.loaded() for table in tables]
        surveys = [_survey(table) for table in tables]
        choices = tuple(choose(surveys, channels))
        start = start_of(choices)
    notes = dict.fromkeys(note for part, _ in choices for note in part.table.notes)
    for note in [*notes, *(passed_over(surveys, choices) if channels is None else ())]:
        tell(path, note)
    time, source = (start.time, start.source) if start and start.time else (None, None)
    return ChannelSet(
        path, format_.name, choices, start_time=time, start_time_source=source, stated_start=start
    )


def _survey(table: Table) -> Survey:
    if len(table.columns) > MAX_CHANNELS:
        table = Table.refused(
            table.name, f"it has {len(table.columns)} channels; the limit is {MAX_CHANNELS}. Export fewer."
        )
    return survey(table)


def _open(
    path: Path, rate_hz: float | None, channels: ChannelChoice, *, whole: bool = False
) -> RecordingFile:
    given_hz = None if rate_hz is None else positive("The rate", rate_hz)
    found = open_channels(path, channels, whole=whole)
    with errors_naming(path):
        rate = rate_of(path, found.choices, given_hz)
    return RecordingFile(**vars(found), rate_hz=float(rate.hz), rate_source=rate.source)


@dataclass
class _Kept:
    """A file that is opened once, however many threads ask for it."""

    lock: Lock = field(default_factory=Lock)
    file: RecordingFile | None = None


@lru_cache(maxsize=1)
def _kept(*key: object) -> _Kept:
    return _Kept()


def open_recording(
    path: str | PathLike[str],
    rate_hz: float | None = None,
    channels: ChannelChoice = None,
    *,
    timezone: Zone = None,
    date_order: str | None = None,
    timing: Timing | None = None,
) -> RecordingFile:
    """Open a recording without loading its samples, so that a file of any length can be read in blocks.

    Any number of threads may open one file, or read blocks from one `RecordingFile`, at the same time.

    Parameters
    ----------
    path, rate_hz, channels, timezone, date_order
        As in `millwatch.read`.
    timing
        The `timing` of an `Entry`. It replaces `timezone` and `date_order`.

    Returns
    -------
    RecordingFile
        It has the rate, the channels and the start time. Its `blocks(start, stop)` yields arrays (n_channels, k).

    See Also
    --------
    millwatch.read : Reads a whole file into memory.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     np.save(path := Path(folder, "run.npy"), np.sin(np.arange(5000)))
    ...     shapes = [block.shape for block in open_recording(path, rate_hz=1000).blocks(1000, 3000)]
    >>> shapes
    [(1, 2000)]
    """
    timing = timing or Clock.of(timezone, date_order).timing(Path(path))
    return _timed(_open_once(Path(path), rate_hz, channels), timing)


def _timed(file: RecordingFile, timing: Timing) -> RecordingFile:
    return file.with_timing(timing, (file.n_times or 0) / file.rate_hz)


def _open_once(path: Path, rate_hz: float | None, channels: ChannelChoice) -> RecordingFile:
    with errors_naming(path):
        status = path.stat()
    if status.st_size < _WORTH_KEEPING_BYTES or not isinstance(channels, str | Sequence | None):
        return _open(path, rate_hz, channels)
    key = channels if channels is None or isinstance(channels, str) else tuple(channels)
    kept = _kept(path, rate_hz, key, status.st_ino, status.st_size, status.st_mtime_ns)
    with kept.lock:
        kept.file = kept.file or _open(path, rate_hz, channels)
        return kept.file


def read(
    path: str | PathLike[str],
    rate_hz: float | None = None,
    channels: ChannelChoice = None,
    *,
    timezone: Zone = None,
    date_order: str | None = None,
) -> Recording:
    """Read a whole recording into memory, from any format that millwatch supports.

    The format, the layout of a table and the sample rate are found from the file. Integer PCM is scaled to ±1, and
    all other samples keep the file's physical units.

    Parameters
    ----------
    path
        The file, such as a WAV, CSV, TDMS, MATLAB, HDF5 or universal file.
    rate_hz
        The sample rate in Hz, for a file that states none. A rate that the file states has priority, unless it is only
        a guess from a name such as `FS`.
    channels
        The channels to read, in order: names, or numbers from 1, as a sequence or as text with commas. If the file has
        several sheets, groups or arrays, their names work too, and so does `"sheet/channel"`. The default is all.
    timezone
        The zone of a start time that states none, such as `"Europe/Berlin"`. The start time comes from the file's
        header, or else from the names of the file and its folders.
    date_order
        `"dmy"`, `"mdy"` or `"ymd"`, for a date whose day and month could be swapped.

    Returns
    -------
    Recording
        The samples, of shape (n_channels, n_times), with their rate, names, units and start time.

    Raises
    ------
    MillwatchError
        If the file is damaged or ambiguous, or its samples are not evenly spaced. The message gives the remedy.

    See Also
    --------
    millwatch.recordings.open_recording : Reads a long file in blocks.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = Path(folder, "run.csv")
    ...     _ = path.write_text("time [ms],shell [g]\\n0.0,0.1\\n0.5,-0.2\\n1.0,0.3\\n1.5,-0.1\\n")
    ...     recording = read(path)
    >>> recording.rate_hz, recording.units, recording.samples.tolist()
    (2000.0, ('g',), [[0.1, -0.2, 0.3, -0.1]])
    """
    timing = Clock.of(timezone, date_order).timing(Path(path))
    file = _timed(_open(Path(path), rate_hz, channels, whole=True), timing)
    timing.ask_if_unknown(file.start_time)
    samples = _gathered(file)
    with errors_naming(file.path):
        return Recording(
            samples,
            file.rate_hz,
            file.channel_names,
            file.units,
            file.path,
            channels is not None,
            start_time=file.start_time,
            start_time_source=file.start_time_source,
        )


def _gathered(file: RecordingFile) -> NDArray:
    blocks = file.blocks(0, AT_ONCE)
    first = next(blocks, np.empty((file.n_channels, 0)))
    if first.shape[1] == file.n_times:
        return first
    if file.n_times is None:
        return np.hstack([first, *blocks], dtype=np.float64)
    with errors_naming(file.path):
        samples, at = np.empty((file.n_channels, file.n_times)), 0
    for block in chain([first], blocks):
        samples[:, at : at + block.shape[1]] = block
        at += block.shape[1]
    return samples
