"""Excel and OpenDocument workbooks. Each sheet is read as the text table that it shows."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date, timedelta
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, Any

import numpy as np
from python_calamine import CalamineWorkbook, CellError, PasswordError, SheetTypeEnum

from millwatch.errors import MillwatchError
from millwatch.recordings import archives
from millwatch.recordings.read_errors import as_damage
from millwatch.recordings.table import Table

_NOTE_ROWS = 64
_HEAD_ROWS = 128
# The library loads a sheet as a full rectangle from A1 to its last cell. A larger sheet than this must be mostly
# filled.
_FREE_CELLS = 1 << 22
_DIMENSION = re.compile(rb'dimension ref="\w+:([A-Z]{1,3})(\d{1,7})"')
_FILLED = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]{1,3})(\d{1,7})"[^>]*(?<!/)>(?!</)')

Rows = Sequence[Sequence[Any]]


def sheets(path: Path, max_rows: int | None = None) -> Iterator[tuple[str, list[list[str]]]]:
    """The name of each sheet and its cells as text, from A1 on."""
    for name, rows in _sheets(path, max_rows):
        yield name, [list(map(_shown, row)) for row in rows]


def _sheets(path: Path, max_rows: int | None = None) -> Iterator[tuple[str, Rows]]:
    with as_damage():
        _check_extent(path)
        try:
            with path.open("rb") as file:
                workbook = CalamineWorkbook.from_filelike(file)
        except PasswordError:
            raise MillwatchError("it is locked with a password. Save a copy without one.") from None
        for name in [
            sheet.name for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet
        ]:
            sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
            last_row, last_column = sheet.end or (0, 0)
            # Even in a well compressed file, 20 filled cells take at least a byte.
            if last_row * (last_column + 1) > _FREE_CELLS + 20 * path.stat().st_size:
                raise _stray(f"row {last_row + 1}, column {last_column + 1}")
            yield name, sheet.to_python(skip_empty_area=False, nrows=max_rows, preserve_errors=True)


def _check_extent(path: Path) -> None:
    """Refuse an xlsx file in which a stray cell would make the library set gigabytes aside."""
    if not archives.is_archive(path):
        return
    with archives.opened(path) as archive:
        for member in archive.infolist():
            if re.fullmatch(r"xl/worksheets/[^/]+\.xml", member.filename):
                with archive.open(member) as xml:
                    _check_sheet(xml, _FREE_CELLS + member.file_size // 4)


def _check_sheet(xml: IO[bytes], most_cells: int) -> None:
    """The size that a sheet states includes cells that are only formatted. So if it is too large, find the last
    filled cell.
    """
    text = xml.read(1 << 12)
    if (stated := _DIMENSION.search(text)) and _column(stated[1]) * int(stated[2]) <= most_cells:
        return
    columns, last_row = {b"A"}, 0
    while True:
        if cells := _FILLED.findall(text):
            columns |= {letters for letters, _ in cells}
            last_row = max(last_row, int(cells[-1][1]))
        if not (more := xml.read(1 << 20)):
            break
        text = text[-200:] + more
    if _column(last := max(columns, key=_column)) * last_row > most_cells:
        raise _stray(f"{last.decode()}{last_row}")


def _column(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**i for i, letter in enumerate(reversed(letters)))


def _stray(place: str) -> MillwatchError:
    return MillwatchError(
        f"a sheet reaches to {place}, far beyond its table. Delete the stray cell there (Ctrl+End finds it), and save."
    )


def _shown(cell: object) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    if isinstance(cell, timedelta):
        hours, rest = divmod(cell, timedelta(hours=1))
        return f"{hours}{str(rest)[1:]}"
    if isinstance(
        cell, CellError
    ):  # Keep the error's text. In a single column, an empty cell would lose its row.
        return cell.value
    if type(cell) is date:  # Calamine gives a time stamp at midnight so.
        return f"{cell} 00:00:00"
    return " ".join(str(cell).splitlines())


def tables(path: Path) -> list[Table]:
    found = []
    for name, rows in _sheets(path):
        try:
            found.append(_of_numbers(rows, name, path) or _as_text(rows, name, path))
        except MillwatchError as error:
            if len(rows) > _NOTE_ROWS:
                raise MillwatchError(f"sheet '{name}': {error}") from None
            found.append(Table.refused(name, f"sheet '{name}': {error}"))
    return found


def _as_text(rows: Rows, name: str, path: Path) -> Table:
    from millwatch.recordings.formats.text import table_in  # A manifest is read without Polars.

    text = io.StringIO()
    shown = (list(map(_shown, row)) for row in rows)
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(row if any(row) else () for row in shown)
    return table_in(
        partial(io.StringIO, text.getvalue()), text.tell(), name, f"{path}, sheet {name}"
    ).loaded()


def _of_numbers(rows: Rows, name: str, path: Path) -> Table | None:
    """Read a sheet directly, which is faster than as text, if its columns have names and its later rows hold only
    numbers.
    """
    rest = rows[_HEAD_ROWS - 16 :]
    if len(rows) <= _HEAD_ROWS or str not in map(type, chain(*rows[:_HEAD_ROWS])):
        return None
    if not set(map(type, chain.from_iterable(rest))) <= {float, int}:
        return None
    head = _as_text(rows[:_HEAD_ROWS], name, path)
    if [column.declared for column in head.columns] != ["number"] * len(rows[0]) or not head.columns[-1].name:
        return None
    tail = np.fromiter(chain.from_iterable(rows[_HEAD_ROWS:]), float).reshape(-1, len(rows[0])).T
    values = np.hstack([*head.blocks(range(len(tail)), 0, None), tail])
    return replace(head, n_rows=values.shape[1], blocks=Table.of(name, head.columns, values).blocks)
