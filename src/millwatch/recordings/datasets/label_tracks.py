"""Label tracks: a line for each segment, with its start, its end and its label. Audacity and Raven export them."""

import csv
import re
from collections.abc import Iterator
from itertools import dropwhile, islice, pairwise
from pathlib import Path

from millwatch.errors import MillwatchError
from millwatch.recordings.characters import open_text
from millwatch.recordings.datasets import raven
from millwatch.recordings.datasets.labels import tidied
from millwatch.recordings.read_errors import errors_naming, tell

_MAX_BYTES = 16 << 20
_TIME = r"-?\d{1,15}(?:[.,]\d*)?(?:[eE][-+]?\d\d?)?"
_SEGMENT = re.compile(rf"({_TIME})\t({_TIME})(?:\t([^\t]*))?\t*")


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    """The lines that hold a label. One that begins with a backslash only adds frequencies."""
    if path.stat().st_size > _MAX_BYTES:
        raise MillwatchError(
            f"a label track may have {_MAX_BYTES >> 20} MB at most. Split the recording and its track."
        )
    with open_text(path, _MAX_BYTES) as file:
        for number, line in enumerate(file, 1):
            if line.strip() and not line.startswith("\\"):
                yield number, line.strip(" \n")


def is_named_like_track(path: Path) -> bool:
    return path.name.lower().endswith((".txt", "selections.csv"))


def looks_like_track(path: Path) -> bool:
    if not is_named_like_track(path) or not path.is_file() or path.stat().st_size > _MAX_BYTES:
        return False
    with errors_naming(path):
        lines = list(islice(_lines(path), 200))
    if raven.heading_in(lines):
        return True
    body = _as_audacity(lines)
    matches = [_SEGMENT.fullmatch(line) for _, line in body]
    # Three columns of samples have the same form, but their second column does not stay above the first.
    ordered = [match for match in matches if match and _seconds(match[1]) <= _seconds(match[2])]
    is_worded = any(re.search(r"[^-+\d.,eE\s]", match[3] or "") for match in ordered)
    if lines and _SEGMENT.fullmatch(lines[0][1]):
        return is_worded or len(ordered) == len(lines) < 200
    # In any other form than Audacity's own, it takes more evidence: most lines fit, and their ends rise.
    n_falls = sum(_seconds(a[2]) > _seconds(b[2]) for a, b in pairwise(ordered))
    return is_worded and 2 * len(ordered) > len(body) and n_falls <= len(ordered) / 10


def _plain_lines(path: Path) -> list[tuple[int, str]]:
    """The lines as Audacity would write them."""
    lines = list(_lines(path))
    if heading := raven.heading_in(lines):
        return [(number, "\t".join(cells)) for number, *cells in raven.selections(lines, *heading)]
    return _as_audacity(lines)


def _as_audacity(lines: list[tuple[int, str]]) -> list[tuple[int, str]]:
    """Undo what a spreadsheet may have done to a track: another separator, quotes, a title or a header."""
    separator = next(
        (mark for mark in "\t;" if 2 * sum(mark in line for _, line in lines) >= len(lines)), ","
    )
    rows = [(number, next(csv.reader([line[:100_000]], delimiter=separator))) for number, line in lines]
    body = dropwhile(lambda row: _is_title(row[1]), rows)
    return [(number, "\t".join(map(str.strip, cells))) for number, cells in body if any(cells)]


def _is_title(cells: list[str]) -> bool:
    """A segment with one mistyped time is not a title, so that it is reported."""
    return not any(re.fullmatch(_TIME, cell.strip()) for cell in cells[: 1 + any(cells[2:])])


def _seconds(text: str) -> float:
    return float(text.replace(",", "."))


def segments(path: Path) -> list[tuple[float, float, str]]:
    """The start, the end and the label of each labelled segment."""
    found, points = [], []
    with errors_naming(path):
        for number, line in _plain_lines(path):
            match = _SEGMENT.fullmatch(line)
            if not match or _seconds(match[1]) > _seconds(match[2]):
                raise MillwatchError(
                    f"line {number} is not a start, an end and a label. Correct or remove it."
                )
            start_s, end_s, label = max(_seconds(match[1]), 0), _seconds(match[2]), tidied(match[3] or "")
            if end_s <= start_s:
                points.append(number)
            elif not label:
                raise MillwatchError(
                    f"line {number} marks a segment but gives it no label. Add one, or remove the line."
                )
            else:
                found.append((start_s, end_s, label))
        if not found:
            raise MillwatchError("it marks no segment of time. Select a segment before you add each label.")
    if points:
        tell(path, f"labels that mark a point, not a segment, are left out ({len(points)} of them).")
    return found
