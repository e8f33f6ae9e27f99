"""Tables as Parquet, Excel or CSV, in which users' text stays text."""

import codecs
import csv
import io
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, TypeAlias

from millwatch.atomic import replacing
from millwatch.errors import MillwatchError

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl
    from numpy.typing import NDArray

Table: TypeAlias = "pd.DataFrame | Mapping[str, NDArray[Any]]"

# A spreadsheet would run a cell that starts like a formula, unless it is a plain number.
FORMULA = re.compile(r"^(?![+-]\d+\.?\d*$)(?=[=+\-@\t\r])")

_PARQUET = (".parquet", ".pq")
_EXCEL, _EXCEL_ROWS = ".xlsx", 1_048_575
_EXCEL_COLUMNS = 16_384
_CELLS_AT_ONCE = 1 << 22
_CSV = ("", ".csv", ".txt", ".out")


def check_table_name(path: Path) -> None:
    """Refuse a name that promises another format, or that may be a recording's or a model's."""
    if (
        path.suffix.lower() not in (*_PARQUET, _EXCEL, *_CSV)
        and path.suffix[1:].isalnum()
        and path.suffix[1].isalpha()
    ):
        raise MillwatchError(f"{path}: a table's name must end in .csv, .xlsx or .parquet.")


def write_table(table: Table, path: Path | None) -> None:
    """Write a table to a file, atomically and in the format of its suffix, or else as CSV to standard output."""
    columns = _arrays(table)
    write_tables([columns], path, texts=chain(columns, *(x for x in columns.values() if x.dtype == object)))


def write_tables(tables: Iterable[Table], path: Path | None, texts: Iterable[object]) -> None:
    """Write tables with the same columns as one table, holding only one of them in memory at a time.

    `texts` must include every text in the tables, since the start of a CSV file depends on whether they are all ASCII.
    """
    parts = map(_arrays, tables)
    if path is None:
        sys.stdout.writelines(_as_csv(parts))
        return
    with replacing(path) as file:
        if path.suffix.lower() in _PARQUET:
            _write_parquet(parts, file)
            return
        if path.suffix.lower() == _EXCEL:
            _write_excel(parts, file, path)
            return
        # Excel takes a file for UTF-8 only with a byte-order mark, which other programs may trip over.
        if not all(str(text).isascii() for text in texts):
            file.write(codecs.BOM_UTF8)
        file.writelines(text.encode("utf-8", "backslashreplace") for text in _as_csv(parts))


def _arrays(table: Table) -> "dict[str, NDArray[Any]]":
    """Turn each column into an array of numbers, with NaN for a missing one, or of objects, with None."""
    if isinstance(table, Mapping):
        return dict(table)
    return {
        str(name): column.to_numpy()
        if column.dtype.kind in "fiub"
        else column.to_numpy(object, na_value=None)
        for name, column in table.items()
    }


def _as_csv(parts: "Iterable[dict[str, NDArray[Any]]]") -> Iterator[str]:
    for index, columns in enumerate(parts):
        if index == 0:
            yield _csv_lines([map(_inert, columns)])
        arrays = list(columns.values())
        step = max(1, _CELLS_AT_ONCE // max(len(arrays), 1))
        for start in range(0, max(map(len, arrays), default=0), step):
            yield _csv_lines(zip(*(_cells(x[start : start + step], str) for x in arrays), strict=True))


def _csv_lines(rows: Iterable[Iterable[object]]) -> str:
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(rows)
    return text.getvalue()


def _cells(column: "NDArray[Any]", float32_as: type[str] | type[float]) -> Iterable[object]:
    """Turn a column into Python's values, with None where a number is missing."""
    if column.dtype.kind != "f":
        return map(_inert, column.tolist())
    if column.itemsize == 4:
        import polars as pl  # NumPy takes ten times as long to find the digits.

        # Features may be of any size, so they keep their significant digits, and not a fixed number of decimals.
        return pl.Series(column, nan_to_null=True).cast(str).cast(float32_as).to_list()
    cells = column.astype(float).round(8).astype(object)
    cells[column != column] = None
    return cells


@lru_cache(maxsize=1024, typed=True)
def _inert(cell: object) -> object:
    return FORMULA.sub("'", cell) if isinstance(cell, str) else cell


def _write_excel(parts: "Iterator[dict[str, NDArray[Any]]]", file: BinaryIO, path: Path) -> None:
    from xlsxwriter import Workbook

    as_text = dict.fromkeys(("strings_to_formulas", "strings_to_urls"), False)
    with Workbook(file, {"constant_memory": True, "nan_inf_to_errors": True, **as_text}) as workbook:
        sheet, n_rows = workbook.add_worksheet(), 0
        # The library would take a text in braces for an array formula, whatever the options.
        sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
        sheet.freeze_panes(1, 0)
        for columns in parts:
            if len(columns) > _EXCEL_COLUMNS:
                raise MillwatchError(
                    f"{path}: a sheet holds {_EXCEL_COLUMNS:,} columns, not {len(columns):,}. Write .csv or .parquet."
                )
            if not n_rows:
                for index, (name, column) in enumerate(columns.items()):
                    width = max(
                        [10, len(name), *(len(str(x)) for x in column[:100] if column.dtype == object)]
                    )
                    sheet.set_column(index, index, min(width, 50) + 2)
                sheet.write_row(0, 0, list(columns), workbook.add_format({"bold": True}))
            if n_rows + len(next(iter(columns.values()))) > _EXCEL_ROWS:
                raise MillwatchError(
                    f"{path}: a sheet holds {_EXCEL_ROWS:,} rows at most. Add --every 1min, or write .csv or .parquet."
                )
            cells = (
                _cells(x, float) if x.dtype.kind == "f" else map(_encodable, x.tolist())
                for x in columns.values()
            )
            for row in zip(*cells, strict=True):
                sheet.write_row(n_rows := n_rows + 1, 0, row)


def _encodable(cell: object) -> object:
    """Escape any bytes in a file's name that are not valid text."""
    return cell.encode("utf-8", "backslashreplace").decode() if isinstance(cell, str) else cell


def _write_parquet(parts: "Iterator[dict[str, NDArray[Any]]]", file: BinaryIO) -> None:
    """Write each part to a small temporary file, since Polars can then join them with little memory."""
    import tempfile

    import polars as pl

    with tempfile.TemporaryDirectory(prefix=".millwatch-", dir=Path(file.name).parent) as folder:
        paths = []
        for index, columns in enumerate(parts):
            paths.append(Path(folder, str(index)))
            pl.DataFrame([_series(*pair) for pair in columns.items()]).write_parquet(
                paths[-1], compression="lz4"
            )
        pl.scan_parquet(paths, glob=False).sink_parquet(file)


def _series(name: str, column: "NDArray[Any]") -> "pl.Series":
    import polars as pl

    if column.dtype != object:
        return pl.Series(name, column, nan_to_null=True)
    texts = {cell: cell and _encodable(str(cell)) for cell in set(column)}
    return pl.Series(name, list(map(texts.get, column)), pl.String)


def write_label_track(segments: Iterable[tuple[float, float, str]], path: Path) -> None:
    """Audacity's label track: a line a segment, with its start, end and label between tabs."""
    lines = (f"{a:.6f}\t{b:.6f}\t{' '.join(label.split())}\n" for a, b, label in sorted(segments))
    with replacing(path) as file:
        file.write("".join(lines).encode())
