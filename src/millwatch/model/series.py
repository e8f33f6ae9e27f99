"""Reading files that continue each other as one signal, which gives the rows and events of the uncut recording.

A window belongs to the file in which it starts, and borrows the samples that it needs from the neighbours. So each
file is still a piece of work of its own, for any thread, process or computer.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise, takewhile
from statistics import median

import numpy as np

from millwatch import progress
from millwatch.cores import parallel_map
from millwatch.errors import MillwatchError
from millwatch.features.windows import WindowFormat
from millwatch.logs import collected
from millwatch.recordings import Entry, RecordingFile, open_recording
from millwatch.recordings.channels import ChannelChoice, Channels
from millwatch.recordings.clock.zones import seconds_of
from millwatch.recordings.continuity import EDGE_TIMES, SHORTEST_STEP_S, End, Part, Samples, series_of
from millwatch.recordings.source import Source
from millwatch.recordings.windowing import CONTEXT_TIMES

# So many files are looked at side by side, and their edges held in memory.
_AT_ONCE = 256


@dataclass(frozen=True)
class FileRange:
    """A file's samples in a longer signal. It has those from `origin` to `end`, and is the first to from `begin`."""

    entry: Entry
    origin: int
    begin: int
    end: int


@dataclass(frozen=True)
class Place:
    """Where a file lies in a signal of several files."""

    signal: str
    """The name of that signal's first file."""
    rate_hz: float
    own: FileRange
    near: tuple[FileRange, ...]
    """In order, the files that its windows reach into, with itself."""

    @property
    def origin_s(self) -> float:
        return self.own.origin / self.rate_hz


def places_of(
    entries: Sequence[Entry], window: WindowFormat, rate_hz: float | None, channels: ChannelChoice
) -> dict[str, Place]:
    """By name, the files that continue another or are continued. Labelled clips and segments never are."""
    series: dict[str, list[Entry]] = defaultdict(list)
    counts = Counter(entry.file for entry in entries)
    for entry in entries:
        given = entry.label, entry.level, entry.start_s, entry.end_s, entry.recording
        if counts[entry.file] == 1 and all(each is None for each in given):
            series[series_of(entry.path.as_posix())].append(entry)
    finder = _Finder(rate_hz, channels)
    places: dict[str, Place] = {}
    for members in series.values():
        for source_hz, spans in finder.signals(members):
            if len(spans) > 1 and spans[-1].end >= window.window_s * source_hz:
                reach = (window.n_times + CONTEXT_TIMES) * source_hz / window.rate_hz
                places |= {
                    span.entry.file: _place(spans, k, source_hz, reach) for k, span in enumerate(spans)
                }
    return places


def _place(spans: list[FileRange], k: int, rate_hz: float, reach: float) -> Place:
    own = spans[k]
    before = takewhile(lambda i: spans[i].end > own.begin - reach, range(k, -1, -1))
    after = takewhile(lambda i: spans[i].begin < own.end + reach, range(k, len(spans)))
    return Place(spans[0].entry.file, rate_hz, own, tuple(spans[min(before) : max(after) + 1]))


def open_source(entry: Entry, place: Place | None, rate_hz: float | None, channels: ChannelChoice) -> Source:
    """A file's share of its signal. Times still count from the file's own start."""
    source = Source.open(entry, rate_hz, channels)
    if place is None:
        return source

    def seek(first: int, stop: int | None) -> Iterator[Samples]:
        for span in place.near:
            begin, end = max(first, span.begin), span.end if stop is None else min(stop, span.end)
            if begin >= end:
                continue
            if span == place.own and source.seek:
                yield from source.seek(begin - span.origin, end - span.origin)
                continue
            with collected():  # Each file's oddities are told when its own turn comes.
                file = _open(span.entry, rate_hz, channels)
            yield from file.blocks(begin - span.origin, end - span.origin)

    return replace(
        source,
        rate_hz=place.rate_hz,
        start_s=-place.origin_s,
        duration_s=source.duration_s if source.seek else None,
        seek=seek,
        share=(place.own.begin, place.own.end),
    )


def _open(entry: Entry, rate_hz: float | None, channels: ChannelChoice) -> RecordingFile:
    return open_recording(
        entry.path, entry.rate_hz or rate_hz, entry.channels or channels, timing=entry.timing
    )


@dataclass(frozen=True)
class _Edges:
    part: Part
    head: Samples
    tail: Samples


@dataclass(frozen=True)
class _Finder:
    rate_hz: float | None
    channels: ChannelChoice

    def signals(self, entries: list[Entry]) -> list[tuple[float, list[FileRange]]]:
        """The rate and the files of each unbroken signal in one series."""
        if len(entries) < 2 or not self._may_be_joined(entries):
            return []
        signals: list[tuple[float, list[FileRange]]] = []
        end, is_timed = None, False
        for entry, edges in zip(entries, self._each_edges(entries), strict=True):
            if edges is None:
                end = None
                continue
            part, overlap = edges.part, end and self._overlap(end, entry, edges)
            end, is_timed = End.after(end, overlap, part, edges.tail), is_timed or part.start_s is not None
            if overlap is None:
                signals.append((part.rate_hz, [FileRange(entry, 0, 0, part.n_times)]))
            else:
                begin = signals[-1][1][-1].end
                signals[-1][1].append(
                    FileRange(entry, begin - overlap, begin, begin - overlap + part.n_times)
                )
        # Among many clips, a few will have been saved a clip's length apart by chance.
        n_seams = sum(len(spans) - 1 for _, spans in signals)
        return signals if is_timed or 2 * n_seams >= len(entries) - 1 else []

    def _may_be_joined(self, entries: list[Entry]) -> bool:
        """Clips that were saved all at once, and have no start times, are not opened twice."""
        with suppress(MillwatchError, OSError), collected():
            times_s = [entry.path.stat().st_mtime for entry in entries]
            if median(later - earlier for earlier, later in pairwise(times_s)) < SHORTEST_STEP_S:
                return _open(entries[0], self.rate_hz, self.channels).start_time is not None
        return True

    def _each_edges(self, entries: list[Entry]) -> Iterator[_Edges | None]:
        with progress.task("Finding files that continue each other", len(entries)) as advance:
            for first in range(0, len(entries), _AT_ONCE):
                yield from (some := parallel_map(self._edges, entries[first : first + _AT_ONCE]))
                advance(len(some))

    def _edges(self, entry: Entry) -> _Edges | None:
        """None for a file that cannot be read. It is named when its turn comes."""
        with suppress(MillwatchError, OSError), collected():
            file = _open(entry, self.rate_hz, self.channels)
            head = tail = np.empty((file.n_channels, 0), np.float32)
            if file.is_seekable and (n_times := file.n_times or 0):
                head = np.hstack([head, *file.blocks(0, _head_times(file))])
                tail = np.hstack([tail, *file.blocks(max(n_times - EDGE_TIMES, 0))])
            else:
                n_times = 0
                for block in file.blocks():
                    head = np.hstack([head, block[:, : _head_times(file) - head.shape[1]]])
                    tail = np.hstack([tail, block[:, -EDGE_TIMES:]])[:, -EDGE_TIMES:]
                    n_times += block.shape[1]
            part = Part(
                entry.path.as_posix(),
                file.rate_hz,
                Channels(file.n_channels, file.channel_names, file.units),
                n_times,
                seconds_of(file.start_time)[0] if file.start_time else None,
                entry.path.stat().st_mtime,
            )
            return _Edges(part, head, tail) if n_times else None
        return None

    def _overlap(self, end: End, entry: Entry, edges: _Edges) -> int | None:
        def read(first: int, stop: int) -> Samples:
            if stop <= edges.head.shape[1]:
                return edges.head[:, first:stop]
            return np.hstack(list(_open(entry, self.rate_hz, self.channels).blocks(first, stop)))

        with suppress(MillwatchError), collected():
            return end.overlap_with(edges.part, read)
        return None


def _head_times(file: RecordingFile) -> int:
    """Enough for a file whose start time says that it does not overlap."""
    return EDGE_TIMES + round(0.025 * file.rate_hz)
