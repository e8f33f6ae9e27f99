"""Text tables in which time runs along the lines, as `numpy.savetxt` writes an array of channels."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TextIO

import numpy as np

from millwatch.errors import MillwatchError
from millwatch.recordings.columns.header_facts import rates_in_line
from millwatch.recordings.columns.header_starts import start_in_lines
from millwatch.recordings.formats.text.dialect import EMPTY, NUMBER, TEXT, find_dialect
from millwatch.recordings.recording import MAX_CHANNELS
from millwatch.recordings.table import Column, Table

MIN_SAMPLES = 256

_MAX_LINES = 64
_MAX_CHARACTERS = 256 << 20


def sideways_table(reopen: Callable[[], TextIO], head: Sequence[str], name: str) -> Table | None:
    """Read a table with one channel on each line, perhaps after its name. Return None if the lines are too short for
    that.
    """
    longest = max(head, key=len)
    dialect = find_dialect([longest[:2000]], ["a,b"])
    width = dialect.line_pattern(longest[: 64 * MAX_CHANNELS]).count(NUMBER)
    if width <= (MAX_CHANNELS if len(head) > _MAX_LINES else MIN_SAMPLES):
        return None
    with reopen() as file:
        text = file.read(_MAX_CHARACTERS)
    lines = text.split("\n", 4 * _MAX_LINES)
    rows = [line for line in lines if len(line) > 2 * MIN_SAMPLES]
    if len(rows) > _MAX_LINES or len(lines) > 4 * _MAX_LINES or len(text) == _MAX_CHARACTERS:
        raise MillwatchError(
            f"its lines hold over {MAX_CHANNELS} numbers, and it is too large to be read as one channel on each "
            "line. Save it with one column for each channel."
        )
    by_line = [rates_in_line(line, dialect.separator, dialect.decimal) for line in lines if line not in rows]
    rates = tuple(rate for found in by_line for rate in found)
    columns, values = [], []
    for line in rows:
        cells = dialect.split(line.rstrip(dialect.separator))
        own = cells.pop(0) if dialect.kind(cells[0]) in (TEXT, EMPTY) else None
        kinds = dialect.pattern(cells)
        if TEXT in kinds:
            bad = cells[kinds.index(TEXT)][:50]
            raise MillwatchError(
                f"line {lines.index(line) + 1}: {bad!r} is not a number. Correct or empty that cell."
            )
        columns.append(Column(own or None, rates=rates))
        values.append(np.fromiter(map(dialect.value, cells, kinds), float))
    if len({len(row) for row in values}) > 1:
        raise MillwatchError(
            "its lines hold different numbers of samples: it is cut off or damaged. Export it again."
        )
    start = start_in_lines(line for line in lines if line not in rows)
    return replace(Table.of(name, columns, np.stack(values)), start=start)
