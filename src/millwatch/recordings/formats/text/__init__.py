"""Text tables from any program, such as CSV, ASC and LVM. The block of numbers is found by its structure."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import IO, TextIO

from millwatch.errors import MillwatchError
from millwatch.recordings.characters import open_text
from millwatch.recordings.columns.header_facts import states_spectrum
from millwatch.recordings.formats.foreign import EXPORT
from millwatch.recordings.formats.text.body import Body
from millwatch.recordings.formats.text.header import Header
from millwatch.recordings.formats.text.layout import HEAD_CHARACTERS, find_layout
from millwatch.recordings.formats.text.refusals import check_readable
from millwatch.recordings.formats.text.sideways import MIN_SAMPLES, sideways_table
from millwatch.recordings.formats.text.wrapped import is_wrapped, unwrapped
from millwatch.recordings.table import NO_NUMBERS, SPECTRUM, Table

# A longer table with a time column is parsed twice, for its rate and for its samples, to keep memory flat.
_LOADED_BYTES = 32 << 20


def tables(path: Path) -> list[Table]:
    size = path.stat().st_size
    table = table_in(partial(open_text, path), size, "", str(path))
    return [table.loaded() if size <= _LOADED_BYTES else table]


def table_in(reopen: Callable[[], TextIO], size: int, name: str, shown_as: str) -> Table:
    """The table in a text of about `size` characters, which `reopen` gives from its start."""
    with reopen() as file:
        head = file.read(HEAD_CHARACTERS) + file.readline(HEAD_CHARACTERS)
        # Decoding such a file, only to encode it again for Polars, would add a third to the time.
        is_utf8 = file.encoding == "utf_8" and file.newlines in ("\n", "\r\n")
        reopen_rows: Callable[[], IO] = partial(open, file.name, "rb") if is_utf8 else reopen
    if len(re.findall(r"[\x00-\x08\x0e-\x19]", head[:4096])) > 0.02 * len(head[:4096]):
        raise MillwatchError(f"it holds binary data, in a format that millwatch does not know. {EXPORT}")
    lines = head.removesuffix("\n").split("\n")
    if max(map(len, lines)) > 2 * MIN_SAMPLES and (table := sideways_table(reopen, lines, name)):
        return table
    layout = find_layout(lines)
    if layout is None:
        return Table.refused(name, NO_NUMBERS)
    if any(map(states_spectrum, lines[: layout.start])):
        return Table.refused(name, SPECTRUM)
    check_readable(lines, layout)
    header = Header(lines, layout)
    wraps = is_wrapped(lines, header)
    body = Body(reopen_rows, header, shown_as, is_wrapped=wraps)
    n_rows_guess = int(1.1 * size * len(lines) / len(head))
    table = Table(
        name,
        header.columns(),
        None,
        body.blocks,
        n_rows_guess=n_rows_guess,
        start=header.start(),
        notes=layout.notes,
    )
    return unwrapped(table, shown_as) if wraps else table
