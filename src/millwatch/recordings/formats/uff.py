"""Universal files: dataset 58 as text, and 58b in binary. A dataset is one channel, or one block of a channel."""

import mmap
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from millwatch.errors import MillwatchError
from millwatch.recordings.characters import encoding_of
from millwatch.recordings.columns.header_starts import stamp_in
from millwatch.recordings.columns.vocabulary import TIME_WORD, seconds_in, words
from millwatch.recordings.table import SPECTRUM, Column, Rate, Start, Table, in_slices

_START = re.compile(rb" {4}-1 *\r?\n {3}(?: 58(?P<binary>b[^\n]*)?|(?P<units>164)) *\r?\n")
_HEADER = re.compile(rb"(?:[^\n]*\n){11}")
_UNITS = re.compile(rb"[^\n]*\n([^\n]{25})([^\n]{25})")
_END = re.compile(rb" {4}-1(?![\d.])")
_GLUED = re.compile(rb"(?<=\d)(?=[-+])|(?<=[Ee][-+]\d\d)(?=\d\.)")
_FORTRAN = bytes.maketrans(b"Dd", b"Ee")
_GENERAL, _TIME_RESPONSE = 0, 1
_REAL_BYTES = {2: 4, 4: 8}
_UNKNOWN_AXES, _TIME_AXIS = (0, 1), 17
_OTHER_AXES = {18: "frequency", 19: "speed", 20: "order"}
# Dataset 164 states the file's units as the number of them in a metre, and in a newton.
_LENGTHS = {"m": 1, "cm": 100, "mm": 1000, "in": 1 / 0.0254, "ft": 1 / 0.3048}
_FORCES = {"N": 1, "mN": 1000, "cN": 100, "kgf": 1 / 9.80665, "lbf": 1 / 4.44822}
_QUANTITIES = {8: "{length}", 11: "{length}/s", 12: "{length}/s²", 9: "{force}", 13: "{force}"}
# A dataset may carry the time of its export, so the dates of channels that were recorded together may differ this much.
_DATE_DOUBT_S = 120.0

Read = Callable[[int, int], NDArray]


@dataclass(frozen=True)
class _Channel:
    """`read(start, stop)` gives the values, after the times where the spacing is not stated as even."""

    column: Column
    time: Column | None
    identity: str
    n_rows: int
    read: Read
    is_binary: bool

    @property
    def columns(self) -> tuple[Column, ...]:
        return (self.time, self.column) if self.time else (self.column,)

    def gap_s(self, block: "_Channel") -> float:
        """Return the gap between its end and the start of `block`, or 0 if that is within the rounding of their six
        digits.
        """
        step_s = 1 / self.column.rates[0].hz
        gap_s = block.column.offset_s - self.column.offset_s - self.n_rows * step_s
        return gap_s * (abs(gap_s) > step_s / 2 + 1e-5 * abs(block.column.offset_s))


def tables(path: Path) -> list[Table]:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        datasets = list(_datasets(path, content))
    if not datasets:
        raise MillwatchError(
            "it holds no dataset 58, which is the type that stores a signal, or it is cut off. Export the time "
            "waveforms."
        )
    by_length = defaultdict(list)
    for channel in _joined([each for each in datasets if isinstance(each, _Channel)]):
        by_length[channel.n_rows].append(channel)
    refusals = dict.fromkeys(each for each in datasets if isinstance(each, str))
    return [*map(_table, by_length.values()), *(Table.refused("", reason) for reason in refusals)]


def _joined(datasets: Sequence[_Channel]) -> list[_Channel]:
    """Join the blocks of each channel. Blocks are datasets with the same name and measuring point that start at
    different times.
    """
    runs: dict[str, list[list[_Channel]]] = defaultdict(list)
    in_order = []
    for block in datasets:
        own = runs[block.identity] if block.column.rates else []
        earlier = [run for run in own if run[-1].column.offset_s < block.column.offset_s]
        fitting = [
            run for run in earlier if run[-1].column.rates == block.column.rates and not run[-1].gap_s(block)
        ]
        if fitting:
            fitting[0].append(block)
        elif earlier:
            gap_s = earlier[0][-1].gap_s(block)
            cause = f"a gap of {gap_s:.4g} s" if gap_s > 0 else "an overlap" if gap_s else "a change of rate"
            raise MillwatchError(
                f"'{block.column.name}' is stored in blocks with {cause} between them, so the samples are not evenly "
                "spaced. Save each unbroken segment as a file."
            )
        else:
            own.append([block])
            in_order.append(own[-1])
    return [run[0] if len(run) == 1 else _as_one(run) for run in in_order]


def _as_one(blocks: Sequence[_Channel]) -> _Channel:
    edges = np.cumsum([0, *(block.n_rows for block in blocks)]).tolist()

    def read(start: int, stop: int) -> NDArray:
        spans = zip(blocks, edges, edges[1:], strict=False)
        return np.hstack(
            [
                b.read(max(start - at, 0), min(stop, end) - at)
                for b, at, end in spans
                if at < stop and end > start
            ]
        )

    return replace(blocks[0], n_rows=edges[-1], read=read)


def _table(channels: Sequence[_Channel]) -> Table:
    places = [(channel, j) for channel in channels for j in range(len(channel.columns))]

    def cut(columns: Sequence[int], start: int, stop: int) -> NDArray:
        return np.stack([places[i][0].read(start, stop)[places[i][1]] for i in columns])

    n_rows, described = channels[0].n_rows, tuple(channel.columns[j] for channel, j in places)
    is_seekable = all(channel.is_binary for channel in channels)
    return Table("", described, n_rows, in_slices(n_rows, len(places), cut), is_seekable=is_seekable)


def _datasets(path: Path, content: mmap.mmap) -> Iterator[_Channel | str]:
    """Yield each dataset 58 as a channel, or the reason why it is not a time signal."""
    at, number, system = 0, 0, {}
    while start := _START.search(content, at):
        if start["units"]:
            system, at = _system(content, start.end()), start.end()
            continue
        number += 1
        cut_off = MillwatchError(f"the file is cut off in its dataset {number}.")
        header = _HEADER.match(content, start.end())
        if not header:
            raise cut_off
        lines = (
            header[0]
            .decode("ascii" if header[0].isascii() else encoding_of(header[0]), "replace")
            .split("\n")
        )
        value_type, n_rows, is_even = (int(lines[6][i : i + 10]) for i in (0, 10, 20))
        refusal, at = _refusal(lines, value_type), header.end()
        if is_binary := bool(start["binary"]) and not refusal:
            order = "<" if int(start["binary"][1:7]) == 1 else ">"
            # Uneven times are in single precision, but pyuff writes doubles, and then the dataset ends later.
            is_double = _END.search(content, at + 16 * n_rows, at + 16 * n_rows + 16)
            time = ("t", f"{order}f{8 if is_double and value_type == 4 else 4}")
            record = np.dtype([time] * (not is_even) + [("y", f"{order}f{_REAL_BYTES[value_type]}")])
            at += n_rows * record.itemsize
        end = _end(content, at)
        if end < 0 or (is_binary and end > at + 8):
            raise cut_off
        if refusal:
            yield refusal
        else:
            read = (
                _binary(path, header.end(), record)
                if is_binary
                else _text(path, at, end, 2 - bool(is_even), n_rows)
            )
            yield _Channel(
                *_columns(lines, is_even, system), lines[0].strip() + lines[5][30:55], n_rows, read, is_binary
            )
        at = end + 6


def _end(content: mmap.mmap, at: int) -> int:
    """Where the line that ends a dataset begins, or -1."""
    while (at := content.find(b"    -1", at)) >= 0 and not _END.match(content, at):
        at += 6
    return at


def _refusal(lines: Sequence[str], value_type: int) -> str | None:
    axis, unit = int(lines[7][:10]), _unit(lines[7])
    is_waveform = int(lines[5][:5]) in (_GENERAL, _TIME_RESPONSE) and value_type in _REAL_BYTES
    if not is_waveform or _OTHER_AXES.get(axis) == "frequency" or unit.lower().endswith("hz"):
        return SPECTRUM
    if (
        seconds_in(unit)
        or axis == _TIME_AXIS
        or (axis in _UNKNOWN_AXES and (not unit or TIME_WORD.search(words(unit))))
    ):
        return None
    other = _OTHER_AXES.get(axis) or unit or "another quantity"
    return f"its axis is {other}, not time. Export the waveform against time."


def _unit(line: str) -> str:
    return re.sub("^none$", "", line[47:].strip(), flags=re.I)


def _number(text: str) -> float:
    return float(text.upper().replace("D", "E").strip() or 0)


def _system(content: mmap.mmap, at: int) -> dict[str, str]:
    """The units of length and force that a dataset 164 states."""
    found = _UNITS.match(content, at)
    factors = [_number(text.decode("latin_1")) for text in found.groups()] if found else [0, 0]
    named = zip(("length", "force"), (_LENGTHS, _FORCES), factors, strict=True)
    return {
        quantity: next((unit for unit, size in sizes.items() if abs(factor / size - 1) < 1e-3), "")
        for quantity, sizes, factor in named
    }


def _columns(lines: Sequence[str], is_even: int, system: dict[str, str]) -> tuple[Column, Column | None]:
    """Describe the channel, and its time column if it has one. A dataset's own unit overrides the file's system of
    units.
    """
    name, time_unit = lines[0].strip() or None, _unit(lines[7])
    implied = _QUANTITIES.get(int(lines[8][:10].strip() or 0), "").format_map(defaultdict(str, system))
    unit = _unit(lines[8]) or (implied if implied[:1].isalpha() else "")
    meanings = stamp_in(lines[2])
    start = Start(meanings, "the dataset's date", _DATE_DOUBT_S) if meanings else None
    if not is_even:
        return Column(name, unit, "signal", start=start), Column("time", time_unit or "s")
    offset_s, step_s = (_number(lines[6][i : i + 13]) * (seconds_in(time_unit) or 1) for i in (30, 43))
    rates = Rate.of_step(step_s, "the header's step")
    return Column(name, unit, "signal", rates, start, offset_s), None


def _binary(path: Path, offset: int, record: np.dtype) -> Read:
    def read(start: int, stop: int) -> NDArray:
        rows = np.fromfile(path, record, stop - start, offset=offset + start * record.itemsize)
        return (
            np.stack([rows[field] for field in record.names or ()])
            if "t" in (record.names or ())
            else rows["y"][None]
        )

    return read


def _text(path: Path, begin: int, end: int, width: int, n_rows: int) -> Read:
    @cache
    def rows() -> NDArray:
        with path.open("rb") as file:
            file.seek(begin)
            text = file.read(end - begin).translate(_FORTRAN)
        try:
            values = np.array(text.split(), float)
        except ValueError:  # Numbers that fill their fields have no space between them.
            values = np.array(_GLUED.sub(b" ", text).split(), float)
        if len(values) < width * n_rows:
            raise MillwatchError(
                f"it is cut off: a dataset holds {len(values) // width} of its {n_rows} samples."
            )
        if values[width * n_rows :].any():
            raise MillwatchError(
                f"a dataset states {n_rows} samples, but holds {len(values) // width}. Export it again."
            )
        return values[: width * n_rows].reshape(-1, width).T

    return lambda start, stop: rows()[:, start:stop]
