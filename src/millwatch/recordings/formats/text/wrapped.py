"""Tables in which one channel runs along the lines, a few numbers to each, as Fortran programs write it.

Such a table looks like several channels without names. Its values tell them apart: read line after line, one
channel steps from the end of a line to the start of the next just as it steps within a line.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from millwatch.errors import MillwatchError
from millwatch.recordings.columns.kind_rules import kind_of
from millwatch.recordings.formats.text.chunk import parse
from millwatch.recordings.formats.text.dialect import NUMBER
from millwatch.recordings.formats.text.header import Header
from millwatch.recordings.read_errors import tell
from millwatch.recordings.table import Column, Table

_JUDGED_ROWS = 4096
_MIN_ROWS = 24
_MAX_LAG = 16


def may_be_wrapped(header: Header) -> bool:
    """Whether a table is three or more columns of numbers, and nothing names each."""
    return header.names_at is None and header.width > 2 and set(header.layout.kinds) == {NUMBER}


def is_wrapped(lines: Sequence[str], header: Header) -> bool:
    """Whether the values in a text's first `lines` show one channel running along them."""
    if not may_be_wrapped(header):
        return False
    layout = header.layout
    rows = lines[layout.start : layout.start + _JUDGED_ROWS]
    parsed = parse("\n".join(rows).encode(), layout) or parse(
        "\n".join(row for row in rows if layout.dialect.line_pattern(row).startswith(layout.kinds)).encode(),
        layout,
    )
    if not parsed or parsed.values.shape[1] <= _MIN_ROWS:
        return False
    values = parsed.values[:, :-1]
    if kind_of(Column(), values[0], leads=True) == "signal":
        return _runs_on(values.T)
    if len(values) > 3 and _runs_on(values[1:].T):
        raise MillwatchError(
            "after its first column, one channel seems to continue from line to line. Save one sample on each line "
            "or, if the columns are channels, add a first line with their names."
        )
    return False


@np.errstate(all="ignore")
def _runs_on(rows: NDArray) -> bool:
    """Whether the rows, joined end to end, form one continuous signal. Separate channels would not."""
    width, flat = rows.shape[1], rows.ravel()
    n_rows = len(rows) - 1
    lags = [*range(1, min(width, _MAX_LAG)), width]
    steps = np.stack([np.abs(flat[lag:][: n_rows * width] - flat[: n_rows * width]) for lag in lags])
    # The logarithm of the mean step from each column over each lag, and its statistical uncertainty.
    logs, noise = np.log(steps.reshape(len(lags), n_rows, width).mean(axis=1)), 1 / np.sqrt(n_rows)
    *within, down = by_lag = logs.mean(axis=1)
    unrelated = np.log(np.sqrt(2) * np.abs(flat - flat.mean()).mean())
    if logs[0].max() < min(down, unrelated) - 0.1 - 2 * noise and np.ptp(logs[0]) < 0.2 + 4 * noise:
        return True  # Each number is near the next one, even across lines, and nearer than the one below it.
    # Channels of equal size also step evenly, but alike over all lags within a line, or least down a column.
    unevenness, contrast = np.abs(logs - by_lag[:, None]).max(), np.ptp(within)
    is_even = unevenness < min(4 * noise, contrast / 2, 0.1)
    return bool(is_even and contrast > 0.04 + 2 * noise and down > min(within))


def unwrapped(table: Table, shown_as: str) -> Table:
    """The one channel that runs along the rows of `table`."""
    rows = np.hstack(list(table.scan(range(len(table.columns)), "Reading a table"))).T
    samples = rows.ravel()[: rows.size - np.argmax(~np.isnan(rows[-1, ::-1]))]
    tell(
        shown_as,
        "its values continue from line to line, so they are read as one channel. If they are "
        f"{rows.shape[1]} channels, add a first line with their names.",
    )
    return replace(
        Table.of(table.name, (replace(table.columns[-1], name=None),), samples[None]), start=table.start
    )
