"""Manifests: tables that list recordings with their labels, as text, in a workbook or as a data frame."""

import math
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any, Literal

from millwatch.errors import MillwatchError
from millwatch.recordings.columns.vocabulary import as_unit
from millwatch.recordings.datasets.contents import as_folder, files_under, recordings_among
from millwatch.recordings.datasets.entry import Entry
from millwatch.recordings.datasets.label_tracks import segments
from millwatch.recordings.datasets.labels import INVISIBLE, may_be_thousands, tidied
from millwatch.recordings.datasets.locating import Locator
from millwatch.recordings.datasets.manifest_columns import (
    check_others,
    field_of,
    find_columns,
    level_unit,
    time_cell,
    time_columns,
)
from millwatch.recordings.datasets.manifest_sheet import Sheet, sheet_in
from millwatch.recordings.read_errors import errors_naming
from millwatch.recordings.recording import Recording

FRAME = "The data frame"

Locate = Callable[[str], tuple[Path, bool]]
Need = Literal["names", "files", "labels"]
"""What each row must have: a file's name, as for predicting; a file that exists; or a label or a level too."""

_UNITS = {"level": "%", "start_s": "s", "end_s": "s", "rate_hz": "hz"}
_PLAIN = re.compile(r"\d{1,15}(?:\.\d\d?)?")
_DECIMAL_COMMA = re.compile(r"0,\d+|\d+,(?!\d{3}$)\d+")


def read_manifest(path: Path, need: Need, folders: Sequence[Path] = ()) -> list[Entry]:
    """The rows of a manifest. A file that is not beside it is looked for in `folders`."""
    with errors_naming(path):
        return _entries(sheet_in(path), path, Locator(path.parent, folders), need)


def read_frame(frame: Any, need: Need) -> list[Entry]:
    """The rows of a pandas data frame, whose files are relative to the working folder, or are `Recording`s."""
    cells = frame.astype(object).where(frame.notna(), "").to_numpy()
    held = {id(cell): cell for cell in cells.flat if isinstance(cell, Recording)}
    names = {key: f"recording {number}" for number, key in enumerate(held, 1)}
    in_memory, on_disk = dict(zip(names.values(), held.values(), strict=True)), Locator(Path())
    n_parts = Counter(recording.path for recording in held.values())

    def locate(file: str) -> tuple[Path, bool]:
        return (Path(f"{file} at {id(in_memory[file]):x}"), True) if file in in_memory else on_disk(file)

    header = list(map(str, frame.columns))
    with errors_naming(FRAME):
        if "file" not in map(field_of, header):
            raise MillwatchError("it has no 'file' column.")
        for cell in cells[:, find_columns(header)["file"]]:
            if not isinstance(cell, Recording | str | os.PathLike | Real):
                raise MillwatchError(
                    f"it holds a value of the type {type(cell).__name__} in place of a file. Wrap arrays of samples "
                    "as millwatch.Recording(samples, rate_hz)."
                )
        rows = [[names.get(id(cell)) or _shown(cell) for cell in row] for row in cells]
        entries = _entries(Sheet(header, list(zip(frame.index, rows, strict=True))), FRAME, locate, need)
    return [
        _holding(entry, in_memory[entry.file], n_parts) if entry.file in in_memory else entry
        for entry in entries
    ]


def _holding(entry: Entry, recording: Recording, n_parts: Counter[Path | None]) -> Entry:
    """Slices of one file form one group by default, so that a model is never trained on one slice and tested on
    another.
    """
    is_part = recording.path and n_parts[recording.path] > 1 and entry.group == entry.file
    return replace(entry, recording=recording, group=str(recording.path) if is_part else entry.group)


def read_mapping(by_label: Mapping[Any, Any], need: Need) -> list[Entry]:
    """Read a mapping from each label to a recording, a file, a folder or a list of those."""
    import pandas as pd

    lists = {label: each if isinstance(each, list | tuple) else [each] for label, each in by_label.items()}
    rows = [(file, label) for label, given in lists.items() for each in given for file in _files_of(each)]
    return read_frame(pd.DataFrame(rows, columns=["file", "label"]), need)


def _files_of(given: Any) -> list[Any]:
    folder = as_folder(Path(given)) if isinstance(given, str | os.PathLike) else None
    return list(recordings_among(files_under(folder), Path(given))[0].values()) if folder else [given]


def _shown(cell: object) -> str:
    if isinstance(cell, list | tuple):
        return ",".join(map(str, cell))
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _entries(sheet: Sheet, source: object, locate: Locate, need: Need) -> list[Entry]:
    columns = find_columns(sheet.header)
    times = time_columns(sheet.header, sheet.column)
    unread = ["" if i in times else name for i, name in enumerate(sheet.header)]
    check_others(unread, sheet.column, source, for_training=need != "names")
    if need == "labels" and not columns.keys() & {"label", "level", "label_track"}:
        names = ", ".join(filter(None, sheet.header))
        raise MillwatchError(f"it needs a 'label' or a 'level' column, but has only {names}.")
    numbers = (cell for field in _UNITS if field in columns for cell in sheet.column(columns[field]))
    has_decimal_commas = any("," in cell and _DECIMAL_COMMA.fullmatch(cell.strip()) for cell in numbers)
    if "level" in columns:
        _check_thousands([cell.strip() for cell in sheet.column(columns["level"])])
    entries: list[Entry] = []
    has_group: dict[bool, int] = {}
    for number, row in sheet.rows:
        cells = {
            field: _cleaned(field, row[i], has_decimal_commas) for field, i in columns.items() if i < len(row)
        }
        is_note = cells.get("file", "").startswith("#") and not locate(cells["file"])[1]
        if not any(cells.values()) or is_note or row == sheet.header:
            continue
        if not entries and not cells.get("file") and any(as_unit(cells.get(field, "")) for field in _UNITS):
            continue  # A row of units.
        cells["time"] = time_cell(row, times)
        has_group.setdefault(bool(cells.get("group")), number)
        try:
            if any(cell.strip() for cell in row[len(sheet.header) :]):
                raise MillwatchError(
                    'it has more cells than the header. Put "quotes" round a cell with commas.'
                )
            entries += _row_entries({field: cell for field, cell in cells.items() if cell}, locate, need)
        except MillwatchError as error:
            raise type(error)(f"row {number}: {error}") from error.__cause__
    if not entries:
        raise MillwatchError("it lists no recordings.")
    if need != "names" and len(has_group) > 1:
        raise MillwatchError(
            f"row {has_group[False]} has no group, while row {has_group[True]} has one. "
            "Give every row its group; merged cells hold it only in their first row."
        )
    unit = (
        level_unit(sheet.header[columns["level"]], sheet.column(columns["level"]))
        if "level" in columns
        else ""
    )
    return [replace(entry, level_unit=unit) for entry in entries] if unit else entries


def _check_thousands(levels: Sequence[str]) -> None:
    """Refuse a level such as `1.031` if the others suggest that its point separates thousands."""
    if any(re.search(r",\d\d?$", level) for level in levels):
        cell = next((level for level in levels if re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", level)), None)
    else:
        cell = may_be_thousands(levels)
    if cell:
        raise _ambiguous("level", cell)


def _ambiguous(field: str, text: str) -> MillwatchError:
    fraction, whole = text.replace(",", "."), re.sub("[.,]", "", text)
    return MillwatchError(f"{field} '{text}' may mean {fraction} or {whole}. Write {fraction}0 or {whole}.")


def _cleaned(field: str, cell: str, has_decimal_commas: bool) -> str:
    if field in ("label", "group"):
        return tidied(cell)
    cell = INVISIBLE.sub("", cell).strip()
    if field not in _UNITS:
        return cell
    cell = unicodedata.normalize("NFKC", cell)
    return cell.replace(",", ".") if has_decimal_commas and "." not in cell else cell


def _row_entries(cells: dict[str, str], locate: Locate, need: Need) -> list[Entry]:
    if "file" not in cells:
        raise MillwatchError("it names no file. Fill in its 'file' cell, or remove the row.")
    level, start_s, end_s, rate_hz = (_number(field, cells.get(field)) for field in _UNITS)
    if rate_hz is not None and rate_hz <= 0:
        raise MillwatchError(f"rate_hz must be above 0, not {cells['rate_hz']}.")
    if (start_s or 0) < 0 or (end_s is not None and end_s <= (start_s or 0)):
        raise MillwatchError(
            f"the segment from {start_s or 0:g} s to {cells.get('end_s', 'the end')} is impossible. It must start "
            "at 0 s or later, and end after it starts."
        )
    file, label, group = cells["file"], cells.get("label"), cells.get("group", "")
    entry = Entry(file, locate(file)[0], label, level, group, start_s, end_s, rate_hz, cells.get("channels"))
    entry = replace(entry, time_cell=cells["time"]) if "time" in cells else entry
    if need == "names":
        return [entry]
    for name in filter(None, (file, cells.get("label_track"))):
        path, is_there = locate(name)
        if not is_there:
            raise MillwatchError(f"there is no file '{name}'. It was looked for at {path}.")
    if "label_track" in cells:
        if label or start_s is not None or end_s is not None:
            raise MillwatchError("a label track gives the labels and times, so leave those cells empty.")
        return [
            replace(entry, label=text, start_s=a, end_s=b)
            for a, b, text in segments(locate(cells["label_track"])[0])
        ]
    if need == "labels" and label is None and level is None:
        raise MillwatchError(
            f"'{file}' has neither a label nor a level. Give it a level or, for a stopped machine, a label such as "
            "stopped in a label column."
        )
    return [entry]


def _number(field: str, cell: str | None) -> float | None:
    if cell is None or cell.lower() in ("na", "n/a", "nan", "-", "null", "none", "#n/a"):
        return None
    if _PLAIN.fullmatch(cell):
        return float(cell)
    text = re.sub(r"[\s'’]", "", cell.lower().removesuffix(_UNITS[field])).replace("−", "-")
    if field in ("start_s", "end_s") and (
        clock := re.fullmatch(r"(\d{1,9}):(\d\d):(\d\d(?:[.,]\d+)?)", text)
    ):
        return int(clock[1]) * 3600 + int(clock[2]) * 60 + float(clock[3].replace(",", "."))
    if re.fullmatch(r"-?[1-9]\d{0,2}(?:,\d{3})+\.\d+|-?[1-9]\d{0,2}(?:\.\d{3})+,\d+", text):
        text = text.replace(min(".,", key=text.index), "")
    elif re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", text) and (field == "rate_hz" or "," in text):
        raise _ambiguous(field, text)
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        number = math.nan
    if not math.isfinite(number) or "_" in text:
        raise MillwatchError(f"{field} must be a number, not '{cell}'.")
    return number
