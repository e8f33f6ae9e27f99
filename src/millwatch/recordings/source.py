"""A recording, on disk or in memory, as blocks to be read once."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from millwatch.errors import MillwatchError
from millwatch.recordings.channels import ChannelChoice, Channels, channel_numbers
from millwatch.recordings.clock.start import Clock, Timing
from millwatch.recordings.datasets.entry import Entry
from millwatch.recordings.datasets.folders import find_inputs
from millwatch.recordings.datasets.timing import with_times
from millwatch.recordings.opening import open_recording
from millwatch.recordings.recording import Recording

_BLOCK_SAMPLES = 1 << 21

Inputs: TypeAlias = Recording | str | os.PathLike[str] | Sequence[Recording | str | os.PathLike[str]]
"""A recording in memory, the path of a file, a folder or a manifest, or a list of these."""


@dataclass(frozen=True)
class Source:
    """A segment of one recording, to be read once."""

    name: str
    rate_hz: float
    channels: Channels
    blocks: Iterable[NDArray[np.floating]] = ()
    start_s: float = 0.0
    duration_s: float | None = None
    chosen: bool = False
    """Whether the user picked the channels."""
    seek: Callable[[int, int | None], Iterable[NDArray[np.floating]]] | None = None
    """Returns the blocks between two sample indices, counted from `start_s`. It is None if the format cannot seek."""
    start_time: datetime | None = None
    """The clock time at 0 s of the recording, wherever the segment starts. Its offset from UTC, if known, is fixed."""
    share: tuple[int, int] | None = None
    """Set if this file is one of several that form one signal. `seek` then reads the whole signal, and the windows
    that start between these two sample indices belong to this file.
    """

    @classmethod
    def open(cls, entry: Entry, rate_hz: float | None = None, channels: ChannelChoice = None) -> Self:
        """Open the recording of an entry. The entry's own rate and channels have priority over `rate_hz` and
        `channels`.
        """
        choice = entry.channels or channels
        if entry.recording is not None:
            if choice is not None:
                raise MillwatchError(
                    f"{entry.file}: channels are for files. For a Recording, pass them to millwatch.read."
                )
            source = cls.of(entry.recording, entry.start_s or 0, entry.end_s, entry.timing)
            return replace(source, name=entry.file)
        file = open_recording(entry.path, entry.rate_hz or rate_hz, choice, timing=entry.timing)
        start = round((entry.start_s or 0) * file.rate_hz)
        stop = None if entry.end_s is None else round(entry.end_s * file.rate_hz)
        last = min((n for n in (stop, file.n_times) if n is not None), default=None)

        def seek(first: int, end: int | None) -> Iterable[NDArray[np.floating]]:
            return file.blocks(start + first, stop if end is None else min(start + end, last or 0))

        return cls(
            entry.file,
            file.rate_hz,
            Channels(file.n_channels, file.channel_names, file.units, _numbers(choice, file.n_channels)),
            file.blocks(start, stop),
            start / file.rate_hz,
            None if last is None else max(0, last - start) / file.rate_hz,
            chosen=choice is not None,
            seek=seek if file.is_seekable and file.n_times is not None else None,
            start_time=file.start_time,
        )

    @classmethod
    def of(
        cls,
        recording: Recording,
        start_s: float = 0,
        end_s: float | None = None,
        timing: Timing | None = None,
    ) -> Self:
        timing = timing or Timing()
        rate_hz, first = recording.rate_hz, round(start_s * recording.rate_hz)
        samples = recording.samples[:, first : None if end_s is None else round(end_s * rate_hz)]
        step = max(1, _BLOCK_SAMPLES // len(samples))
        return cls(
            str(recording.path or "recording"),
            rate_hz,
            Channels(len(samples), recording.channel_names, recording.units),
            (samples[:, start : start + step] for start in range(0, samples.shape[1], step)),
            first / rate_hz,
            samples.shape[1] / rate_hz,
            chosen=recording.is_chosen,
            start_time=timing.in_zone(timing.listed or recording.start_time),
        )


def _numbers(choice: ChannelChoice, n_channels: int) -> tuple[int, ...] | None:
    numbers = channel_numbers(choice)
    return numbers if numbers and len(numbers) == n_channels else None


def entries_in(
    recording: Inputs,
    rate_hz: float | None,
    channels: ChannelChoice,
    clock: Clock | None = None,
) -> list[Entry]:
    """List, in order, the recordings in a file, a folder, a manifest, a `Recording` or a list of those."""
    clock = clock or Clock()
    if isinstance(recording, list | tuple):
        return _entries_in_list(recording, rate_hz, channels, clock)
    if isinstance(recording, Recording):
        if rate_hz is not None or channels is not None:
            raise MillwatchError(
                "rate_hz and channels apply only to paths. For a Recording, pass them to millwatch.read."
            )
        name = str(recording.path or "recording")
        return [Entry(name, Path(name), recording=recording, timing=Timing(zone=clock.zone))]
    if isinstance(recording, str | os.PathLike):
        return with_times(find_inputs(recording), clock)
    raise MillwatchError(
        f"Expected a Recording or a path, not {type(recording).__name__}. "
        "Wrap an array as millwatch.Recording(samples, rate_hz)."
    )


def _entries_in_list(
    inputs: Sequence[Inputs], rate_hz: float | None, channels: ChannelChoice, clock: Clock
) -> list[Entry]:
    """Result rows are identified by their file's name. So where two inputs share a name, a file gets its path
    instead, and a `Recording` gets a number.
    """
    if not inputs:
        raise MillwatchError("The list of recordings is empty.")
    parts = [
        find_inputs(each)
        if isinstance(each, str | os.PathLike)
        else entries_in(each, rate_hz, channels, clock)
        for each in inputs
    ]
    n_items = Counter(name for part in parts for name in {entry.file for entry in part})
    entries = []
    for number, part in enumerate(parts, 1):
        for entry in part:
            name = entry.file
            if n_items[name] > 1:
                name = f"{name} {number}" if entry.recording else entry.path.as_posix()
            entries.append(replace(entry, file=name, group="" if entry.group == entry.file else entry.group))
    return with_times(entries, clock)
