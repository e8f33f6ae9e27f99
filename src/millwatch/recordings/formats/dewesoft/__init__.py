"""Dewesoft's data files. The synchronous channels of one rate make a table, and so do other channels that share
their times.

Dewesoft's library crashes or hangs on a file that is cut off, so every call to it runs in a second process.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from millwatch.recordings.channels import ChannelChoice, parse_channels
from millwatch.recordings.formats.dewesoft import library
from millwatch.recordings.formats.dewesoft.library import Channel
from millwatch.recordings.formats.isolation import isolated
from millwatch.recordings.table import Column, Rate, Start, Table, in_slices
from millwatch.wording import listed


def tables(path: Path, chosen: ChannelChoice) -> list[Table]:
    time, channels = isolated(library.describe, path, set(parse_channels(chosen)))
    start, together = Start.at(time, "the header"), defaultdict(list)
    for channel in channels:
        together[channel.rate_hz, None if channel.times_s is None else channel.times_s.tobytes()].append(
            channel
        )
    return [_table(path.absolute(), start, members) for members in together.values()]


def _table(path: Path, start: Start, channels: Sequence[Channel]) -> Table:
    rate_hz, n_rows, times_s = channels[0].rate_hz, channels[0].n_rows, channels[0].times_s
    if times_s is None:
        names = listed(channel.name for channel in channels)
        return Table.refused(
            "bus", f"Dewesoft's library does not decode {names}. Export those as MDF or CSV."
        )
    rates = (Rate(rate_hz, "the header"),) if rate_hz else ()
    columns = tuple(Column(channel.name, channel.unit, "signal", rates) for channel in channels)
    if not rate_hz:
        values = np.array([times_s, *(channel.samples for channel in channels)])
        return Table.of("", [Column("time", "s", zero=start), *columns], values)
    name, missing_s = library.part_name(rate_hz), times_s[-1] - times_s[0] - (n_rows - 1) / rate_hz
    if abs(missing_s) > 0.75 / rate_hz:
        return Table.refused(
            name,
            f"storing was paused or triggered, and {missing_s:.4g} s are missing between its parts. "
            "Export each unbroken segment as a file.",
        )

    def cut(chosen: Sequence[int], first: int, stop: int) -> NDArray:
        return isolated(library.read, path, [channels[i].key for i in chosen], first, stop)

    def blocks(chosen: Sequence[int], first: int, stop: int | None) -> Iterator[NDArray]:
        """Never all at once, since each block passes through a pipe."""
        return in_slices(n_rows, len(columns), cut)(
            chosen, first, n_rows if stop is None else min(stop, n_rows)
        )

    return Table(name, columns, n_rows, blocks, is_seekable=True, start=start.later(times_s[0]))
