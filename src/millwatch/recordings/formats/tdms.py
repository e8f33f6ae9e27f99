"""NI's TDMS files. The channels of one group that have one length make a table."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from nptdms import TdmsChannel, TdmsFile
from numpy.typing import NDArray

from millwatch.errors import MillwatchError
from millwatch.recordings.stated import rates_in, states_spectrum
from millwatch.recordings.table import BLOCK_VALUES, SPECTRUM, Column, Table, as_floats, as_seconds, spans


def tables(path: Path) -> list[Table]:
    # Given a path, npTDMS trusts an index file beside it, which may be stale.
    with path.open("rb") as handle:
        file = TdmsFile.read_metadata(handle)
    if file.file_status.incomplete_final_segment or not file.groups():
        raise MillwatchError("the file is cut off: its last segment is missing or incomplete.")
    found = []
    for group in file.groups():
        inherited = rates_in(group.properties) or rates_in(file.properties)
        by_length = defaultdict(list)
        for channel in group.channels():
            if channel.dtype.kind == "c" or any(
                states_spectrum(f"{k} {v}") for k, v in channel.properties.items()
            ):
                found.append(Table.refused(f"{group.name}/{channel.name}", SPECTRUM))
            elif len(channel) and channel.dtype.kind in "biufM":
                unit = str(channel.properties.get("unit_string", ""))
                rates = rates_in(channel.properties) or inherited
                column = Column(channel.name, unit, "clock" if channel.dtype.kind == "M" else "number", rates)
                by_length[len(channel)].append(column)
        found += [_table(path, group.name, tuple(columns), n_rows) for n_rows, columns in by_length.items()]
    return found


def _table(path: Path, group: str, described: tuple[Column, ...], n_rows: int) -> Table:
    def blocks(columns: Sequence[int], start: int, stop: int | None) -> Iterator[NDArray]:
        with path.open("rb") as handle, TdmsFile.open(handle) as file:
            channels = [file[group][described[i].name] for i in columns]
            step = BLOCK_VALUES // len(channels)
            # npTDMS reads whole chunks, so a shorter step would read a long chunk again and again.
            chunk = len(next(channels[0].data_chunks()))
            for first, end in spans(start, stop, n_rows, max(step, chunk)):
                values = [_values(channel, first, end) for channel in channels]
                for a, b in spans(0, None, end - first, step):
                    yield as_floats(np.stack([row[a:b] for row in values]))

    return Table(group, described, n_rows, blocks)


def _values(channel: TdmsChannel, start: int, stop: int) -> NDArray:
    values = channel[start:stop]
    return as_seconds(values, channel[0]) if values.dtype.kind == "M" else values
