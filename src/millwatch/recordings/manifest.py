"""Manifests: tables that list recordings with their labels, as text, in a workbook or as a data frame."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

from millwatch.errors import MillwatchError
from millwatch.recordings import formats
from millwatch.recordings.blame import blaming
from millwatch.recordings.characters import open_text
from millwatch.recordings.entry import Entry
from millwatch.recordings.label_tracks import stretches
from millwatch.recordings.locating import Locator
from millwatch.recordings.vocabulary import words

MAX_BYTES = 64 << 20

_SPELLINGS = {
    "file": "file|files|file ?name|file ?path|path",
    "label": "labels?",
    "level": "level(?: percent| pct)?",
    "group": "groups?",
    "start_s": "start (?:s|secs?|seconds)",
    "end_s": "end (?:s|secs?|seconds)",
    "rate_hz": "(?:sampl(?:e|ing) )?rate hz|sampl(?:e|ing) rate",
    "channels": "channels",
    "label_track": "label ?track",
}
_UNITS = {"level": "%", "start_s": "s", "end_s": "s", "rate_hz": "hz"}
# Passed over, these would change the result without a sign. A start that is a date is only a remark.
_NEAR_MISSES = {
    "start_s": (r"start(?: ms| min| samples?| time)?", r"[\d.,]+"),
    "end_s": (r"(?:end|stop)(?: s| ms| min| samples?| time)?", r"[\d.,]+"),
    "group": (r"group (?:id|no|name)", r".+"),
}
_TITLE_ROWS = 30


@dataclass(frozen=True)
class _Sheet:
    """The rows under a header, with their numbers as a spreadsheet shows them."""

    header: Sequence[str]
    rows: Sequence[tuple[int, Sequence[str]]]


def _field(cell: str) -> str | None:
    return next((field for field, names in _SPELLINGS.items() if re.fullmatch(names, words(cell))), None)


def _header_at(rows: Sequence[Sequence[str]]) -> int | None:
    """The row with a `file` column that has most of the other known columns."""
    fields = [{_field(cell) for cell in row[:200]} - {None} for row in rows[:_TITLE_ROWS]]
    return max(
        (at for at, row in enumerate(fields) if "file" in row), key=lambda at: len(fields[at]), default=None
    )


def _split(text: str, separator: str) -> Any:
    return csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)


def _text_sheets(path: Path) -> list[list[list[str]]]:
    with open_text(path) as file:
        start = "".join(islice(iter(lambda: file.readline(1 << 13), ""), _TITLE_ROWS))
    if not re.search("file|path", start, re.I):
        return []

    def known_columns(separator: str) -> tuple[int, int]:
        rows = list(_split(start[:100_000], separator))
        at = _header_at(rows)
        return (0, 0) if at is None else (sum(bool(_field(cell)) for cell in rows[at]), len(rows[at]))

    separator = max(",;\t|", key=known_columns)
    if not _lists_files(list(_split(start[:100_000], separator))):
        return []
    if path.stat().st_size > MAX_BYTES:
        raise MillwatchError(f"a manifest may have {MAX_BYTES >> 20} MB at most.")
    with open_text(path, MAX_BYTES) as file:
        text = file.read()
    rows = list(_split(text, separator))
    for number, row in enumerate(rows, 1) if text.count('"') % 2 else ():
        if any("\n" in cell for cell in row):
            raise MillwatchError(f"row {number}: a quotation mark is never closed.")
    return [rows]


def _lists_files(rows: Sequence[Sequence[str]]) -> bool:
    """Whether `file` heads a column of names. In a recording's preamble it is a key, with numbers below."""
    at = _header_at(rows)
    if at is None:
        return False
    column = [_field(cell) for cell in rows[at]].index("file")
    cells = [
        row[column].strip() for row in rows[at + 1 : at + 50] if column < len(row) and row[column].strip()
    ]
    if sum(bool(_field(cell)) for cell in rows[at]) > 1:
        return not cells or not all(re.fullmatch(r"[-+]?\d*[.,]\d+(?:[eE][-+]?\d+)?", cell) for cell in cells)
    return 2 * sum(bool(re.search(r"\.[^\W\d]\w{1,6}$", cell)) for cell in cells) >= len(cells)


def _sheet_in(path: Path) -> _Sheet | None:
    format_ = formats.identify(path)
    if format_ is formats.WORKBOOK:
        from millwatch.recordings.formats.workbook import sheets

        found = {name: rows for name, rows in sheets(path, max_rows=_TITLE_ROWS + 50) if _lists_files(rows)}
        if len(found) > 1:
            raise MillwatchError(f"several sheets list files ({', '.join(found)}). Keep one of them.")
        candidates = [rows for name, rows in sheets(path) if name in found] if found else []
    else:
        candidates = _text_sheets(path) if format_ is formats.TEXT else []
    if not candidates or (at := _header_at(candidates[0])) is None:
        return None
    return _Sheet(candidates[0][at], list(enumerate(candidates[0], 1))[at + 1 :])


def is_manifest(path: Path) -> bool:
    """Whether a file is a table with a column of files. One that cannot be read is not."""
    if formats.BY_SUFFIX.get(path.suffix.lower()) not in (formats.TEXT, formats.WORKBOOK, None):
        return False
    try:
        with blaming(path):
            return _sheet_in(path) is not None
    except MillwatchError:
        return False


def read_manifest(path: Path, *, for_training: bool) -> list[Entry]:
    """The rows of a manifest. For training each needs a label or a level, and its file must exist."""
    with blaming(path):
        sheet = _sheet_in(path)
        if sheet is None:
            raise MillwatchError("this is no manifest: it has no 'file' column. Give a manifest or a folder.")
        return _entries(sheet, path.parent, for_training)


def read_frame(frame: Any) -> list[Entry]:
    """The rows of a pandas data frame, whose files are relative to the working folder."""
    cells = frame.astype(object).where(frame.notna(), "").itertuples(index=False)
    rows = [[_shown(cell) for cell in row] for row in cells]
    header = list(map(str, frame.columns))
    with blaming(Path("The data frame")):
        if "file" not in map(_field, header):
            raise MillwatchError("it has no 'file' column.")
        return _entries(_Sheet(header, list(zip(frame.index, rows, strict=True))), Path(), True)


def _shown(cell: object) -> str:
    if isinstance(cell, list | tuple):
        return ",".join(map(str, cell))
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _columns(sheet: _Sheet) -> dict[str, int]:
    """Where each known column is. Its own name wins over another spelling."""
    header, columns = sheet.header, {}
    for field in _SPELLINGS:
        found = [i for i, cell in enumerate(header) if _field(cell) == field]
        found = [i for i in found if words(header[i]) == words(field)] or found
        if len(found) > 1:
            raise MillwatchError(f"it has two '{field}' columns. Remove or rename one.")
        if found:
            columns[field] = found[0]
    first_row = next((row for _, row in sheet.rows if any(row)), ())
    for field, (names, values) in _NEAR_MISSES.items():
        for name, cell in zip(header, first_row, strict=False):
            if (
                field not in columns
                and re.fullmatch(names, words(name))
                and re.fullmatch(values, cell.strip())
            ):
                raise MillwatchError(
                    f"its column '{name}' would be ignored. Call it '{field}', or something else."
                )
    return columns


def _entries(sheet: _Sheet, folder: Path, for_training: bool) -> list[Entry]:
    columns = _columns(sheet)
    if for_training and not columns.keys() & {"label", "level", "label_track"}:
        names = ", ".join(filter(None, sheet.header))
        raise MillwatchError(f"it needs a 'label' or a 'level' column, but has only {names}.")
    locate = Locator(folder)
    numbers = [row[i] for _, row in sheet.rows for f, i in columns.items() if f in _UNITS and i < len(row)]
    has_decimal_commas = any(re.fullmatch(r"0,\d+|\d+,(?!\d{3}$)\d+", cell.strip()) for cell in numbers)
    entries = []
    has_group: dict[bool, int] = {}
    for number, row in sheet.rows:
        cells = {
            field: _cleaned(field, row[i], has_decimal_commas) for field, i in columns.items() if i < len(row)
        }
        is_note = cells.get("file", "").startswith("#") and not locate(cells["file"]).exists()
        if not any(cells.values()) or is_note or list(row) == list(sheet.header):
            continue
        has_group.setdefault(bool(cells.get("group")), number)
        try:
            if any(cell.strip() for cell in row[len(sheet.header) :]):
                raise MillwatchError(
                    'it has more cells than the header. Put "quotes" round a cell with commas.'
                )
            entries += _row_entries(
                {field: cell for field, cell in cells.items() if cell}, locate, for_training
            )
        except MillwatchError as error:
            raise MillwatchError(f"row {number}: {error}") from None
    if not entries:
        raise MillwatchError("it lists no recordings.")
    if for_training and len(has_group) > 1:
        raise MillwatchError(
            f"row {has_group[False]} has no group, while row {has_group[True]} has one. "
            "Give every row its group; merged cells hold it only in their first row."
        )
    return entries


def _cleaned(field: str, cell: str, has_decimal_commas: bool) -> str:
    cell = re.sub("[\0\u200b\ufeff]", "", cell).strip()
    if field in _UNITS:
        cell = unicodedata.normalize("NFKC", cell)
        return cell.replace(",", ".") if has_decimal_commas and "." not in cell else cell
    return " ".join(cell.split()) if field in ("label", "group") else cell


def _row_entries(cells: dict[str, str], locate: Locator, for_training: bool) -> list[Entry]:
    if "file" not in cells:
        raise MillwatchError("it names no file.")
    level, start_s, end_s, rate_hz = (_number(field, cells.get(field)) for field in _UNITS)
    if rate_hz is not None and rate_hz <= 0:
        raise MillwatchError(f"rate_hz must be above 0, not {cells['rate_hz']}.")
    if (start_s or 0) < 0 or (end_s is not None and end_s <= (start_s or 0)):
        raise MillwatchError(
            f"the stretch from {start_s or 0:g} s to {cells.get('end_s', 'the end')} is impossible."
        )
    file, label, group = cells["file"], cells.get("label"), cells.get("group", "")
    channels = cells.get("channels")
    if channels and re.fullmatch(r"\d+(?: ?[; ] ?\d+)+", channels):
        channels = ",".join(re.findall(r"\d+", channels))
    entry = Entry(file, locate(file), label, level, group, start_s, end_s, rate_hz, channels)
    if not for_training:
        return [entry]
    for name in filter(None, (file, cells.get("label_track"))):
        if not locate(name).is_file():
            raise MillwatchError(f"there is no file '{name}'. It was looked for at {locate(name)}.")
    if "label_track" in cells:
        if label or start_s is not None or end_s is not None:
            raise MillwatchError("a label track gives the labels and times, so leave those cells empty.")
        return [
            replace(entry, label=text, start_s=a, end_s=b)
            for a, b, text in stretches(locate(cells["label_track"]))
        ]
    if label is None and level is None:
        raise MillwatchError(f"'{file}' has neither a label nor a level. Give one, or remove the row.")
    return [entry]


def _number(field: str, cell: str | None) -> float | None:
    if cell is None or cell.lower() in ("na", "n/a", "nan", "-", "null", "none", "#n/a"):
        return None
    text = re.sub(r"[\s'’]", "", cell.lower().removesuffix(_UNITS[field])).replace("−", "-")
    if field in ("start_s", "end_s") and (clock := re.fullmatch(r"(\d+):(\d\d):(\d\d(?:[.,]\d+)?)", text)):
        return int(clock[1]) * 3600 + int(clock[2]) * 60 + float(clock[3].replace(",", "."))
    if re.fullmatch(r"-?[1-9]\d{0,2}(?:,\d{3})+\.\d+|-?[1-9]\d{0,2}(?:\.\d{3})+,\d+", text):
        text = text.replace(min(".,", key=text.index), "")
    elif re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", text) and (field == "rate_hz" or "," in text):
        fraction, whole = text.replace(",", "."), re.sub("[.,]", "", text)
        raise MillwatchError(
            f"{field} '{cell}' may mean {fraction} or {whole}. Write {fraction}0 or {whole}."
        )
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        number = math.nan
    if not math.isfinite(number) or "_" in text:
        raise MillwatchError(f"{field} must be a number, not '{cell}'.")
    return number
