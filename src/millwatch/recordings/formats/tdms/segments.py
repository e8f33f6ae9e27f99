"""The segments of a TDMS file, as npTDMS finds them. This module alone reaches below that library's interface.

That interface keeps only the last value of a property, which hides gaps and changes of rate. It also reads a range
channel by channel, which for interleaved channels takes a time that grows with the square of their number.
"""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from copy import copy
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from nptdms import TdmsChannel, TdmsFile
from nptdms.base_segment import RawChannelDataChunk
from nptdms.log import log_manager
from numpy.typing import NDArray

from millwatch.recordings.table import BLOCK_VALUES

# npTDMS would log its own warnings about a cut-off file, which millwatch already reports.
log_manager.set_level(logging.ERROR)

Statements = list[tuple[int, dict[str, Any]]]
"""The properties that segments give a channel, each with the number of samples before it."""


class _Walked(TdmsFile):
    """The metadata of a file, with every new statement of a property."""

    def _read_file(self, reader: Any, *others: Any) -> None:
        self.statements: dict[str, Statements] = defaultdict(list)
        read = reader._read_segment_metadata

        def remembering(file: BinaryIO, position: int, *rest: Any) -> Any:
            try:
                segment, properties = read(file, position, *rest)
            except ValueError:
                file.seek(position)
                if position and not any(file.read(1 << 12)):  # Space that was set aside, and never written.
                    raise EOFError from None
                raise
            for path, stated in (properties or {}).items():
                own, known = self.statements[path], reader.object_metadata.get(path)
                if not own or own[-1][1] != dict(stated):
                    own.append((known.num_values if known else 0, dict(stated)))
            return segment, properties

        reader._read_segment_metadata = remembering
        try:
            super()._read_file(reader, *others)
        finally:
            del reader._read_segment_metadata


class Segments:
    """A file's channels, and the runs of chunks in which their samples lie. No handle stays open."""

    def __init__(self, path: Path) -> None:
        # Given a path, npTDMS would trust an index file beside it, which may be stale.
        with path.open("rb") as handle:
            self.file = _Walked(handle, read_metadata_only=True)
        self._path, segments = path, self.file._reader._segments
        last = segments[-1] if segments else None
        self.is_unclosed = not last or last.segment_incomplete or last.next_segment_pos < path.stat().st_size
        self._runs = [run for segment in segments for run in _runs_of(segment)]
        self._places = {
            c.path: i for i, c in enumerate(c for group in self.file.groups() for c in group.channels())
        }
        counts = np.zeros((len(self._places), len(self._runs) + 1), np.int64)
        for k, run in enumerate(self._runs, 1):
            shortened = run.final_chunk_lengths_override
            for each in run.ordered_objects:
                if each.has_data and each.path in self._places:
                    in_last = each.number_values if shortened is None else shortened.get(each.path, 0)
                    counts[self._places[each.path], k] = each.number_values * (run.num_chunks - 1) + in_last
        self._edges = np.cumsum(counts, axis=1)
        self._kept: dict[int, list[dict[str, RawChannelDataChunk]]] = {}

    def statements(self, channel: TdmsChannel) -> Statements:
        return self.file.statements[channel.path]

    def edges(self, channel: TdmsChannel) -> NDArray:
        """The channel's samples before each run, and after the last."""
        return self._edges[self._places[channel.path]]

    def shortfall(self, channel: TdmsChannel) -> int:
        """The samples that the last segment announces for a channel, and does not hold."""
        status = (self.file.file_status.channel_statuses or {}).get(channel.path)
        return status.expected_length - status.read_length if status else 0

    def rows(self, channels: Sequence[TdmsChannel], start: int, stop: int) -> list[list[NDArray]]:
        """Each channel's scaled values from `start` to `stop`, in pieces."""
        wanted = []
        for edges in map(self.edges, channels):
            first, end = edges.searchsorted(start, "right") - 1, edges.searchsorted(stop)
            wanted.append(
                (int(edges[first]), (first + np.flatnonzero(np.diff(edges[first : end + 1]))).tolist())
            )
        # The next block often begins in the runs of this one.
        kept = self._kept
        with self._path.open("rb") as file:
            self._kept = kept = {
                k: kept.get(k) or [chunk.channel_data for chunk in self._runs[k].read_raw_data(file)]
                for k in sorted({k for _, runs in wanted for k in runs})
            }
        found = []
        for channel, (at, runs) in zip(channels, wanted, strict=True):
            path = channel.path
            pieces = _scaled(channel, [chunk[path] for k in runs for chunk in kept[k] if path in chunk])
            found.append(list(_between(pieces, start - at, stop - at)))
        return found


def _runs_of(segment: Any) -> Iterator[Any]:
    """Split a segment into runs of a few megabytes, since DAQmx writes hours of samples as one segment."""
    if not segment.num_chunks:
        return
    size = segment._get_chunk_size()
    step = max(4 * BLOCK_VALUES // size, 1)
    if segment.num_chunks <= step:
        yield segment
        return
    for first in range(0, segment.num_chunks, step):
        run = copy(segment)
        run.data_position, run.num_chunks = (
            segment.data_position + first * size,
            min(step, segment.num_chunks - first),
        )
        if first + step < segment.num_chunks:
            run.final_chunk_lengths_override = None
        yield run


def _scaled(channel: TdmsChannel, chunks: list[RawChannelDataChunk]) -> list[NDArray]:
    """Scaling costs as much for a short chunk as for a long one, so the chunks are joined first."""
    if channel.dtype.kind == "M":
        return [chunk.data.as_datetime64("ns") for chunk in chunks]
    if channel._scaling is None and chunks[0].data is not None:
        return [chunk.data for chunk in chunks]
    if chunks[0].data is not None:
        return [
            channel._scale_data(RawChannelDataChunk(np.concatenate([chunk.data for chunk in chunks]), None))
        ]
    joined = {
        key: np.concatenate([chunk.scaler_data[key] for chunk in chunks]) for key in chunks[0].scaler_data
    }
    return [channel._scale_data(RawChannelDataChunk(None, joined))]


def _between(pieces: list[NDArray], start: int, stop: int) -> Iterator[NDArray]:
    at = 0
    for piece in pieces:
        if at < stop and at + len(piece) > start:
            yield piece if start <= at and at + len(piece) <= stop else piece[max(start - at, 0) : stop - at]
        at += len(piece)


def lacks_scale(channel: TdmsChannel) -> str | None:
    """Return the type of scale that a channel's raw values need, if npTDMS does not support it."""
    if channel._scaling is not None:
        return None
    for properties in (channel.properties, channel._group_properties, channel._file_properties):
        kinds = [str(value) for name, value in properties.items() if name.endswith("]_Scale_Type")]
        if (
            kinds
            and properties.get("NI_Scaling_Status") != "scaled"
            and properties.get("NI_Number_Of_Scales") != 0
        ):
            return kinds[-1]
    return None
