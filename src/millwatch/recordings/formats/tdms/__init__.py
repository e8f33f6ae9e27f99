"""NI's TDMS files. The channels of one group that have the same length make a table, or one table for each gapless
part.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC
from pathlib import Path
from typing import Any

import numpy as np
from nptdms import TdmsChannel, TdmsGroup
from numpy.typing import NDArray

from millwatch.errors import MillwatchError
from millwatch.recordings.columns.header_facts import rates_in, states_spectrum
from millwatch.recordings.columns.header_starts import start_in
from millwatch.recordings.formats.tdms.segments import Segments, lacks_scale
from millwatch.recordings.formats.tdms.waveforms import EvenPart, even_parts
from millwatch.recordings.table import (
    AT_ONCE,
    BLOCK_VALUES,
    SPECTRUM,
    UNCLOSED,
    Column,
    Rate,
    Start,
    Table,
    as_seconds,
    float_type,
    spans,
)

_MAX_PARTS = 256
# When a program stops, some channels may lack their last samples: up to this share, or one sample.
_RAGGED = 0.01

Timed = tuple[TdmsChannel, list[EvenPart]]


def tables(path: Path) -> list[Table]:
    segments = Segments(path)
    if not segments.file.groups():
        raise MillwatchError("the file is empty, or cut off before its first samples.")
    found = [table for group in segments.file.groups() for table in _of_group(segments, group)]
    return [replace(table, notes=table.notes + (UNCLOSED,) * segments.is_unclosed) for table in found]


def _of_group(segments: Segments, group: TdmsGroup) -> Iterator[Table]:
    timed = []
    for channel in group.channels():
        if not len(channel) and segments.shortfall(channel):
            yield Table.refused(
                group.name, f"the file is cut off before the first sample of '{channel.name}'."
            )
            return
        try:
            if len(channel) and channel.dtype.kind in "biufcM":
                timed.append((channel, _timing(segments, channel)))
        except MillwatchError as error:
            yield Table.refused(f"{group.name}/{channel.name}", str(error))
    for members in _sampled_together(segments, timed):
        yield from _parts(segments, group, members)


def _timing(segments: Segments, channel: TdmsChannel) -> list[EvenPart]:
    """Return the gapless parts of a channel. A spectrum, or raw values whose scale cannot be applied, are refused."""
    texts = {name: value for name, value in channel.properties.items() if isinstance(value, str)}
    if channel.dtype.kind == "c" or any(states_spectrum(f"{name} {text}") for name, text in texts.items()):
        raise MillwatchError(SPECTRUM)
    if scale := lacks_scale(channel):
        raise MillwatchError(
            f"it holds raw values, and their scale of the type '{scale}' cannot be applied. Save scaled values."
        )
    return even_parts(segments.statements(channel), len(channel))


def _sampled_together(segments: Segments, timed: Sequence[Timed]) -> list[list[Timed]]:
    """Group the channels by length. A channel that only lacks the last few samples joins the longer ones of its
    rate.
    """
    groups: dict[int, list[Timed]] = defaultdict(list)
    firsts: dict[int, EvenPart] = {}
    for channel, own in sorted(timed, key=lambda each: -len(each[0])):
        lacking = max(1, _RAGGED * len(channel)) + segments.shortfall(channel)
        if segments.is_unclosed:
            lacking += np.diff(segments.edges(channel)).max()
        near = [
            n for n, first in firsts.items() if n - len(channel) <= lacking and first.step_s == own[0].step_s
        ]
        length = len(channel) if len(channel) in groups or not near else near[0]
        groups[length].append((channel, own))
        firsts.setdefault(length, own[0])
    places = {channel.path: i for i, (channel, _) in enumerate(timed)}
    return [sorted(members, key=lambda each: places[each[0].path]) for members in groups.values()]


def _parts(segments: Segments, group: TdmsGroup, members: Sequence[Timed]) -> Iterator[Table]:
    channels, lengths = [channel for channel, _ in members], [len(channel) for channel, _ in members]
    n_rows = min(lengths)
    firsts = sorted({part.row for _, own in members for part in own if part.row < n_rows})
    notes = []
    if len(firsts) > 1:
        notes.append(
            f"'{group.name}' was recorded in {len(firsts)} parts with a gap or a change of rate between them, "
            f"the first after sample {firsts[1]}, and they are never read as one signal."
        )
    if len(firsts) > _MAX_PARTS:
        yield Table.refused(group.name, f"{notes[0]} Save each part as a file.")
        return
    if n_rows < max(lengths):
        notes.append(
            f"its channels hold {n_rows} to {max(lengths)} samples, so the first {n_rows} of each are read."
        )
    shared = _guesses(group.properties) or _guesses(segments.file.properties)
    start = _start(group.properties) or _start(segments.file.properties)
    is_seekable = np.diff(segments.edges(channels[0])).max() <= BLOCK_VALUES
    for number, (first, end) in enumerate(zip(firsts, [*firsts[1:], n_rows], strict=True), 1):
        reader = _Reader(segments, channels, first, end - first)
        columns = [reader.column(i, own, shared) for i, (_, own) in enumerate(members)]
        name = f"{group.name} part {number}" if len(firsts) > 1 else group.name
        yield Table(
            name,
            tuple(columns),
            end - first,
            reader.blocks,
            is_seekable=bool(is_seekable),
            start=None if first else start,
            notes=tuple(notes),
        )


def _guesses(properties: dict[str, Any]) -> tuple[Rate, ...]:
    """A rate in a property is only a guess: it is the rate that was requested, and the converter may have used the
    nearest it has.
    """
    own = {name: value for name, value in properties.items() if not name.startswith("NI_Scale")}
    return tuple(replace(rate, is_guess=True) for rate in rates_in(own))


def _start(properties: dict[str, Any]) -> Start | None:
    return start_in({k: f"{v}Z" if isinstance(v, np.datetime64) else v for k, v in properties.items()})


class _Reader:
    """`n_rows` samples of some channels, from sample `first` on."""

    def __init__(self, segments: Segments, channels: Sequence[TdmsChannel], first: int, n_rows: int) -> None:
        self._segments, self._channels, self._first, self._n_rows = segments, channels, first, n_rows
        self._origins = {
            i: segments.rows([channel], first, first + 1)[0][0][0]
            for i, channel in enumerate(channels)
            if channel.dtype.kind == "M"
        }

    def column(self, i: int, own: Sequence[EvenPart], shared: tuple[Rate, ...]) -> Column:
        channel = self._channels[i]
        if i in self._origins:
            time = self._origins[i].astype("datetime64[us]").item().replace(tzinfo=UTC)
            return Column(
                channel.name, declared="clock", zero=Start.at(time, f"the time column '{channel.name}'")
            )
        part = [each for each in own if each.row <= self._first][-1]
        part = replace(part, offset_s=part.offset_s + (self._first - part.row) * (part.step_s or 0))
        rates = part.rates or _guesses(channel.properties) or shared
        start, unit = part.start, str(channel.properties.get("unit_string", ""))
        return Column(channel.name, unit, "number", rates, start, 0.0 if start else part.offset_s)

    def blocks(self, columns: Sequence[int], start: int, stop: int | None) -> Iterator[NDArray]:
        types = [float_type(self._channels[i].dtype) for i in columns]
        step, dtype = BLOCK_VALUES // len(columns), np.float64 if stop == AT_ONCE else np.result_type(*types)
        for begin, end in spans(start, stop, self._n_rows, self._n_rows if stop == AT_ONCE else step):
            block = np.empty((len(columns), end - begin), dtype)
            for a, b in spans(0, None, end - begin, step):
                self._fill(block[:, a:b], columns, self._first + begin + a)
            yield block

    def _fill(self, block: NDArray, columns: Sequence[int], first: int) -> None:
        rows = self._segments.rows([self._channels[i] for i in columns], first, first + block.shape[1])
        for i, row, pieces in zip(columns, block, rows, strict=True):
            values = (
                [as_seconds(piece, self._origins[i]) for piece in pieces] if i in self._origins else pieces
            )
            np.concatenate(values, out=row, casting="unsafe")
