"""ASAM MDF files of versions 2 to 4, read by asammdf. Each channel group is a table, with its master as the time."""

import logging
import re
import weakref
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
from asammdf import MDF
from asammdf.blocks.mdf_v4 import MDF4
from numpy.typing import NDArray

from millwatch.errors import MillwatchError
from millwatch.recordings.formats.isolation import isolated
from millwatch.recordings.table import AT_ONCE, SMALL_VALUES, UNCLOSED, Column, Start, Table, in_slices

logging.getLogger("asammdf").setLevel(logging.CRITICAL)

_CUT_OFF = (
    "the file is damaged or cut off: a channel group holds fewer samples than it states. Copy it again."
)
_AXES = {2: "an angle", 3: "a distance"}
_TIME_AXIS = 1
_VIRTUAL = 3, 6
_LOCAL_TIME, _HAS_ZONE = 1, 2
# asammdf passes any formula that is not plain arithmetic to SymPy, which would run it as Python.
_ARITHMETIC = re.compile(
    r"(?:X1?(?: ?\*\* ?\d(?![\d ]*\*\*))?|\d++\.?\d*+(?:[eE][-+]?\d++)?"
    r"|\*(?!\s*\*)|[-+/(). ]|(?:sqrt|exp|log|abs|sin|cos|tan)\()*+"
)


def _close_quietly(file: MDF4) -> None:
    with suppress(AttributeError):
        file.close()


# Cleaning up after a file that failed to open would print a traceback.
MDF4.__del__ = _close_quietly  # type: ignore[method-assign]


class _File:
    """An open file, which is closed when its last table is deleted. Opening it again would read all the headers."""

    def __init__(self, path: Path) -> None:
        self.mdf: Any = MDF(path, process_bus_logging=False)  # type: ignore[call-arg]
        self._lock = Lock()
        weakref.finalize(self, self.mdf.close)

    def read(self, group: int, channels: Sequence[int], start: int, stop: int) -> list[NDArray]:
        """Physical values, with NaN where the file marks a sample as invalid."""
        master = self.mdf.masters_db.get(group)
        others, span = (
            [i for i in channels if i != master],
            {"record_offset": start, "record_count": stop - start},
        )
        with self._lock:
            wanted = [(None, group, i) for i in others]
            # For a group of over 200 MB, `select` itself would read all of it again for every block.
            signals = self.mdf._select_fallback(
                wanted, copy_master=False, ignore_value2text_conversions=True, **span
            )
            times = signals[0].timestamps if signals else self.mdf.get_master(group, **span)
        rows = dict(zip(others, map(_valid, signals), strict=True)) | {master: times}
        if any(len(rows[i]) != stop - start for i in channels):
            raise MillwatchError(_CUT_OFF)
        return [rows[i] for i in channels]


def _valid(signal: Any) -> NDArray:
    is_marked = signal.invalidation_bits is not None and signal.samples.dtype.kind in "biuf"
    return np.where(signal.invalidation_bits, np.nan, signal.samples) if is_marked else signal.samples


def tables(path: Path) -> list[Table]:
    isolated(_try_headers, path)
    found = _tables(path)
    if len(found) == 1 and 0 < found[0].rough_n_rows * len(found[0].columns) <= SMALL_VALUES:
        [table] = found
        [values] = table.blocks(range(len(table.columns)), 0, AT_ONCE)
        return [replace(table, blocks=Table.of(table.name, table.columns, values).blocks)]
    return found


def _try_headers(path: Path) -> None:
    """Damaged headers can make asammdf loop or take all the memory, so the second process reads them first."""
    _tables(path)


def _tables(path: Path) -> list[Table]:
    file = _File(path)
    for channel in (channel for group in file.mdf.groups for channel in group.channels):
        _check_formulas(channel.conversion, channel.name)
        if getattr(channel, "attachment", None) is not None:
            channel.attachment = None  # asammdf would open any other file that the attachment names.
    with path.open("rb") as raw:
        notes = (UNCLOSED,) * (raw.read(5) == b"UnFin")
    groups = [
        i for i, group in enumerate(file.mdf.groups) if group.channels and group.channel_group.cycles_nr
    ]
    return [_table(file, i, len(groups) == 1, notes) for i in groups]


def _check_formulas(conversion: Any, name: str, depth: int = 0) -> None:
    formula = getattr(conversion, "formula", "") or ""
    if depth > 16 or not _ARITHMETIC.fullmatch(formula.strip("\0\r\n")):
        raise MillwatchError(
            f"'{name}' is scaled by a formula that is more than arithmetic, and could run code. "
            "Export the file with physical values."
        )
    for inner in (getattr(conversion, "referenced_blocks", None) or {}).values():
        _check_formulas(inner, name, depth + 1)


def _table(file: _File, number: int, is_alone: bool, notes: tuple[str, ...]) -> Table:
    mdf, group = file.mdf, file.mdf.groups[number]
    name = "" if is_alone else getattr(group.channel_group, "acq_name", "") or f"group {number + 1}"
    master, n_rows = mdf.masters_db.get(number), group.channel_group.cycles_nr
    axis = None if master is None else getattr(group.channels[master], "sync_type", _TIME_AXIS)
    if axis in _AXES:
        return Table.refused(name, f"its axis is {_AXES[axis]}, not time. Export the waveform against time.")
    if not _holds_its_records(group):
        return Table.refused(name, _CUT_OFF)
    plain = [i for i, parts in enumerate(group.channel_dependencies) if not parts and i != master]
    firsts = file.read(number, plain, 0, 1) if plain else []
    places = [
        i for i, first in zip(plain, firsts, strict=True) if first.ndim == 1 and first.dtype.kind in "biuf"
    ]
    columns = [Column(group.channels[i].name, _unit(group.channels[i])) for i in places]
    start = _start(mdf)
    if master is not None and axis == _TIME_AXIS:
        places.insert(0, master)
        columns.insert(0, Column("time", _unit(group.channels[master]) or "s", zero=start))

    def cut(chosen: Sequence[int], first: int, stop: int) -> NDArray:
        rows = file.read(number, [places[i] for i in chosen], first, stop)
        return np.stack(rows) if len(rows) > 1 else rows[0][None]

    blocks = in_slices(n_rows, max(len(places), 1), cut)
    return Table(name, tuple(columns), n_rows, blocks, is_seekable=True, start=start, notes=notes)


def _holds_its_records(group: Any) -> bool:
    """asammdf would return zeros or uninitialised memory for a record or a channel that lies beyond the data."""
    layout = group.channel_group
    flag_bytes = 0 if getattr(group, "uses_ld", False) else getattr(layout, "invalidation_bytes_nr", 0)
    held = sum(block.original_size or 0 for block in group.get_data_blocks())
    return layout.cycles_nr * (layout.samples_byte_nr + flag_bytes) <= held and all(
        8 * getattr(each, "byte_offset", 0) + each.bit_count <= 8 * layout.samples_byte_nr
        for each in group.channels
        if each.channel_type not in _VIRTUAL
    )


def _unit(channel: Any) -> str:
    unit = channel.unit or getattr(channel.conversion, "unit", "") or ""
    return (unit.decode("latin_1") if isinstance(unit, bytes) else unit).strip("\0- ")


def _start(mdf: Any) -> Start:
    """Version 4 counts nanoseconds since 1970, in UTC unless a flag says that the zone is not known."""
    header = mdf.header
    if mdf.version < "4":
        return Start.at(header.start_time, "the header")
    time = datetime(1970, 1, 1) + timedelta(microseconds=header.abs_time // 1000)
    if not header.time_flags & _LOCAL_TIME:
        minutes = header.tz_offset + header.daylight_save_time if header.time_flags & _HAS_ZONE else 0
        time = time.replace(tzinfo=UTC).astimezone(timezone(timedelta(minutes=minutes)))
    return Start.at(time, "the header")
