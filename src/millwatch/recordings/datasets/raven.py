"""Selection tables as Raven saves them: a row of names, and a row for each selection in each view."""

import csv
import math
from collections.abc import Iterator, Sequence

from millwatch.errors import MillwatchError
from millwatch.recordings.columns.vocabulary import words

_BEGIN, _END, _OFFSET = "begin time s", "end time s", "file offset s"
_TITLE_LINES = 10
_LABELS = ("annotation", "annotations", "label", "class", "species", "common name", "type", "tag", "tags")


def heading_in(lines: Sequence[tuple[int, str]]) -> tuple[int, str] | None:
    """Find the line that names the columns, and its separator, which varies if a spreadsheet saved the table again."""
    for at, (_, line) in enumerate(lines[:_TITLE_LINES]):
        for separator in "\t;,":
            if {_BEGIN, _END} <= set(map(words, line[:5000].split(separator))):
                return at, separator
    return None


def selections(
    lines: Sequence[tuple[int, str]], at: int, separator: str
) -> Iterator[tuple[int, str, str, str]]:
    """Yield the line number, the start, the end and the label of each selection. One that several views or channels
    show comes once.
    """
    split = [(number, next(csv.reader([line[:100_000]], delimiter=separator))) for number, line in lines[at:]]
    heading, *rows = [
        (number, [" ".join(cell.split()) for cell in cells]) for number, cells in split if any(cells)
    ]
    names = list(map(words, heading[1]))
    label = _label_column(heading[1])
    seen = set()
    for number, cells in rows:
        row = dict(zip(names, cells + [""] * len(names), strict=False))
        if row.get(_OFFSET) and abs(_seconds(row[_OFFSET]) - _seconds(row[_BEGIN])) > 0.01:
            raise MillwatchError(
                f"line {number} counts its time through several files. Save a table for each file, opened on its own."
            )
        if (selection := (row[_BEGIN], row[_END], row[label])) not in seen:
            seen.add(selection)
            yield number, *selection


def _seconds(cell: str) -> float:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return math.nan


def _label_column(heading: list[str]) -> str:
    """Find the labels: in a column with a usual name, else in the only column that the user added.

    The names of Raven's own columns have a unit in brackets, or start with "Begin" or "End".
    """
    names = list(map(words, heading))
    own = ("selection", "view", "channel", "notes", "")
    added = [
        name
        for cell, name in zip(heading, names, strict=True)
        if name not in own and "(" not in cell and not name.startswith(("begin ", "end "))
    ]
    if found := [name for name in _LABELS if name in names] or (added if len(added) == 1 else []):
        return found[0]
    raise MillwatchError("it is not clear which column holds the labels. Name that column Annotation.")
