"""Finding a manifest's table in a text file or a workbook."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from millwatch.errors import MillwatchError
from millwatch.recordings import formats
from millwatch.recordings.characters import open_text
from millwatch.recordings.datasets.manifest_columns import MAX_COLUMNS, field_of
from millwatch.recordings.read_errors import errors_naming

MAX_BYTES = 64 << 20

_TITLE_ROWS = 30
_JUDGED_ROWS = 50

Cells = Sequence[Sequence[str]]


@dataclass(frozen=True)
class Sheet:
    """The rows under a header, with their numbers as a spreadsheet shows them."""

    header: Sequence[str]
    rows: Sequence[tuple[int, Sequence[str]]]

    def column(self, i: int) -> Iterator[str]:
        return (row[i] for _, row in self.rows if i < len(row))


def is_manifest(path: Path) -> bool:
    """Whether a file begins as a table with a column of files. One that cannot be opened does not."""
    if formats.BY_SUFFIX.get(path.suffix.lower()) not in (formats.TEXT, formats.WORKBOOK, None):
        return False
    try:
        with errors_naming(path):
            format_ = formats.identify(path)
            if format_ is formats.WORKBOOK:
                return bool(_listing_sheets(path))
            return format_ is formats.TEXT and _separator(path) is not None
    except MillwatchError:
        return False


def sheet_in(path: Path) -> Sheet:
    """The manifest that a file holds."""
    format_ = formats.identify(path)
    rows = (
        _workbook_rows(path)
        if format_ is formats.WORKBOOK
        else _text_rows(path)
        if format_ is formats.TEXT
        else []
    )
    at = _header_at(rows)
    if at is None:
        raise MillwatchError(
            "this is not a manifest: it has no 'file' column. Give a folder, or a table with the columns file, "
            "label or level, and group (such as the day)."
        )
    return Sheet(rows[at], list(enumerate(rows, 1))[at + 1 :])


def _header_at(rows: Cells) -> int | None:
    """The row with a `file` column that has most of the other known columns."""
    fields = [set(map(field_of, row[:MAX_COLUMNS])) - {None} for row in rows[:_TITLE_ROWS]]
    return max(
        (at for at, row in enumerate(fields) if "file" in row), key=lambda at: len(fields[at]), default=None
    )


def _lists_files(rows: Cells) -> bool:
    """Whether `file` heads a column of names. In a recording's preamble it is a key, with numbers below."""
    at = _header_at(rows)
    if at is None:
        return False
    fields = list(map(field_of, rows[at]))
    column = fields.index("file")
    cells = [row[column].strip() for row in rows[at + 1 : at + _JUDGED_ROWS] if column < len(row)]
    cells = [cell[-300:] for cell in cells if cell]
    if sum(map(bool, fields)) > 1:
        return not cells or not all(re.fullmatch(r"[-+]?\d*[.,]\d+(?:[eE][-+]?\d+)?", cell) for cell in cells)
    return 2 * sum(bool(re.search(r"\.[^\W\d]\w{1,6}$", cell)) for cell in cells) >= len(cells)


def _split(text: str, separator: str) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)


def _separator(path: Path) -> str | None:
    """The separator with which a text's first lines list files, if there is one."""
    with open_text(path) as file:
        start = "".join(islice(iter(lambda: file.readline(1 << 13), ""), _TITLE_ROWS))[:100_000]
    if not re.search("file|path", start, re.I):
        return None

    def known_columns(separator: str) -> tuple[int, int]:
        rows = list(_split(start, separator))
        at = _header_at(rows)
        return (0, 0) if at is None else (sum(bool(field_of(cell)) for cell in rows[at]), len(rows[at]))

    best = max(",;\t|", key=known_columns)
    return best if _lists_files(list(_split(start, best))) else None


def _text_rows(path: Path) -> Cells:
    separator = _separator(path)
    if separator is None:
        return []
    if path.stat().st_size > MAX_BYTES:
        raise MillwatchError(
            f"a manifest may have {MAX_BYTES >> 20} MB at most. Split it, and give all the parts."
        )
    with open_text(path, MAX_BYTES) as file:
        text = file.read()
    rows: list[list[str]] = []
    try:
        rows.extend(_split(text, separator))
    except csv.Error:  # The csv module raises this only for a cell of over 128 kB.
        raise MillwatchError(
            f"row {len(rows) + 1}: a quotation mark is never closed, or a cell is huge."
        ) from None
    if text.count('"') % 2:
        for number, row in enumerate(rows, 1):
            if any("\n" in cell for cell in row):
                raise MillwatchError(f"row {number}: a quotation mark is never closed.")
    return rows


def _listing_sheets(path: Path) -> list[str]:
    from millwatch.recordings.formats.workbook import sheets

    return [name for name, rows in sheets(path, max_rows=_TITLE_ROWS + _JUDGED_ROWS) if _lists_files(rows)]


def _workbook_rows(path: Path) -> Cells:
    from millwatch.recordings.formats.workbook import sheets

    names = _listing_sheets(path)
    if len(names) > 1:
        raise MillwatchError(f"several sheets list files ({', '.join(names)}). Keep one of them.")
    return next(rows for name, rows in sheets(path) if name in names) if names else []
