"""The cells of an export, from text, a workbook, Parquet or a data frame, and where its rows of data begin."""

import csv
import io
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import polars as pl

from millwatch.errors import MillwatchError
from millwatch.recordings import formats
from millwatch.recordings.characters import open_text
from millwatch.recordings.clock.dates import dates_in, is_time_of_day, stamp_in_cell
from millwatch.recordings.datasets.labels import tidied
from millwatch.recordings.historian.stamps import UNIX_TIME
from millwatch.recordings.read_errors import as_damage

MAX_BYTES = 1 << 30
MAX_COLUMNS = 2000

_JUDGED_ROWS = 200
# The data begins with this many rows that have a time. A title may hold a few too, such as the start and the end of the
# export.
_ROWS_OF_DATA = 5
_TIME_COLUMNS = 12

Rows = Sequence[Sequence[str]]


@dataclass(frozen=True)
class Sheet:
    name: str
    """Of a workbook's sheet, or else of the file."""
    head: Rows
    """The rows above the data, all as wide as it. Empty rows are left out."""
    cells: pl.DataFrame
    """Text, which is null where a cell is empty."""
    separator: str


def sheets_in(export: Any) -> list[Sheet]:
    """Each table that has a column of times."""
    found = [sheet for name, text in _texts(export) if (sheet := _sheet(name, text))]
    if not found:
        raise MillwatchError(
            "it has no column of dates and times beside its values. Write times such as 2026-10-24 03:15:00, and "
            "separate the columns by commas, semicolons or tabs."
        )
    return found


def _texts(export: Any) -> Iterator[tuple[str, str]]:
    if hasattr(export, "to_csv"):
        yield "value", export.to_csv(index=export.index.dtype.kind not in "iu")
        return
    if not isinstance(export, str | os.PathLike):
        raise MillwatchError(f"it must be a file or a pandas data frame, not {type(export).__name__}.")
    if (path := Path(export)).stat().st_size > MAX_BYTES:
        raise MillwatchError(
            f"an export may have {MAX_BYTES >> 30} GB at most. Export fewer tags, or fewer days."
        )
    if (format_ := formats.identify(path)) is formats.PARQUET:
        with as_damage():
            yield path.stem, pl.read_parquet(path, glob=False).write_csv()
    elif format_ is formats.WORKBOOK:
        from millwatch.recordings.formats.workbook import sheets

        for name, rows in sheets(path):
            csv.writer(text := io.StringIO(), delimiter="\t", lineterminator="\n").writerows(rows)
            yield name, text.getvalue()
    elif format_ is formats.TEXT:
        with open_text(path, 1 << 20) as file:
            yield path.stem, file.read()
    else:
        raise MillwatchError(
            f"its format is {format_.name!r}. Save the export as text, as an Excel workbook or as Parquet."
        )


def _sheet(name: str, text: str) -> Sheet | None:
    lines = list(islice(io.StringIO(text[: 1 << 22]), _JUDGED_ROWS))
    splits = {separator: [_split(line, separator) for line in lines] for separator in "\t;|,"}
    starts = {separator: _first_row(rows) for separator, rows in splits.items()}
    # Decimal commas would also split a row, so the comma is tried last.
    separator = next((each for each, first in starts.items() if first is not None), None)
    if separator is None or (first := starts[separator]) is None:
        return None
    rows = splits[separator]
    head = [row for row in rows[:first] if any(row)]
    width = max(map(_width, [*head[-3:], *rows[first:]]))
    if width > MAX_COLUMNS:
        raise MillwatchError(f"it has {width:,} columns; the limit is {MAX_COLUMNS:,}. Export fewer tags.")
    if separator == "," and head and max(map(_width, head)) < width:
        raise MillwatchError(
            "its rows have more cells than its header. If the numbers have decimal commas, separate the columns "
            "by semicolons."
        )
    with as_damage():
        cells = pl.read_csv(
            text[sum(map(len, lines[:first])) :].encode(errors="replace"),
            has_header=False,
            separator=separator,
            schema=dict.fromkeys(map(str, range(max(width, len(rows[first])))), pl.String),
            truncate_ragged_lines=True,
            missing_columns="insert",
        )
    cells = cells[:, :width].select(pl.all().str.strip_chars(' \t\xa0"\ufeff').replace("", None))
    return Sheet(name, [[*row, *[""] * width][:width] for row in head], cells, separator)


def _split(line: str, separator: str) -> list[str]:
    try:
        return list(map(tidied, next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])))
    except csv.Error:
        return []


def _width(row: Sequence[str]) -> int:
    return max((i + 1 for i, cell in enumerate(row) if cell), default=0)


def _first_row(rows: Rows) -> int | None:
    """Find the first row of data: the start of the first long run of rows with a time, or else of the longest run."""
    filled = [(i, len(row) > 1 and _has_time(row)) for i, row in enumerate(rows) if any(row)]
    runs = [[i for i, _ in run] for has_time, run in groupby(filled, key=lambda pair: pair[1]) if has_time]
    long = next((run for run in runs if len(run) >= _ROWS_OF_DATA), None)
    return (long or max(reversed(runs), key=len))[0] if runs else None


def _has_time(row: Sequence[str]) -> bool:
    cells = [cell for cell in row if cell][:_TIME_COLUMNS]
    if any(stamp_in_cell(cell) or re.fullmatch(UNIX_TIME, cell) for cell in cells):
        return True
    # Spreadsheets write midnight as the date alone.
    dates = [cell for cell in cells if len(cell) < 30 and not cell.isdecimal() and dates_in(cell)]
    return bool(dates) and (any(map(is_time_of_day, cells)) or (dates[0] == cells[0] and len(cells) > 1))
