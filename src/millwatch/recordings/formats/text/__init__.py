"""Text tables of any make: CSV, TSV, ASC, LVM and the like. The block of numbers is found by its structure."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TextIO

import numpy as np

from millwatch.errors import MillwatchError
from millwatch.recordings.characters import open_text
from millwatch.recordings.formats.text.body import Body
from millwatch.recordings.formats.text.header import Header
from millwatch.recordings.formats.text.layout import HEAD_CHARACTERS, MAX_FIELDS, find_layout
from millwatch.recordings.formats.text.sideways import sideways_table
from millwatch.recordings.stated import states_spectrum
from millwatch.recordings.table import SPECTRUM, Table

_LOADED_BYTES = 8 << 20


def tables(path: Path) -> list[Table]:
    table = table_in(partial(open_text, path), "", str(path))
    is_small = path.stat().st_size <= _LOADED_BYTES
    return [table.loaded() if is_small and table.n_rows is None else table]


def table_in(reopen: Callable[[], TextIO], name: str, shown_as: str) -> Table:
    """The table in the text that `reopen` gives from its start."""
    with reopen() as file:
        head = file.read(HEAD_CHARACTERS) + file.readline(HEAD_CHARACTERS)
    codes = np.frombuffer(head[:4096].encode(errors="replace"), np.uint8)
    if np.mean((codes < 9) | ((codes > 13) & (codes < 26))) > 0.02 if codes.size else False:
        raise MillwatchError("it holds binary data in no known format: it is damaged or wrongly named.")
    lines = head.removesuffix("\n").split("\n")
    if max(map(len, lines)) > 2 * MAX_FIELDS and (table := sideways_table(reopen, lines, name)):
        return table
    layout = find_layout(lines)
    if layout is None:
        return Table.refused(name, "it holds no table of numbers.")
    if any(map(states_spectrum, lines[: layout.start])):
        return Table.refused(name, SPECTRUM)
    header = Header(lines, layout)
    columns = header.columns()
    return Table(name, columns, None, Body(reopen, layout, header.repeatable, shown_as).blocks)
