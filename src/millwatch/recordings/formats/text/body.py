"""Reading the rows of a text table, a few megabytes at a time.

A chunk that is not all plain data is halved until the problem lies within a few lines. Those are read one by one,
and may hold a footer, a repeated header, a missing value or an error to report.
"""

import re
from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from io import BufferedReader
from threading import Lock
from typing import IO, AnyStr

import numpy as np
from numpy.typing import NDArray

from millwatch.errors import MillwatchError
from millwatch.recordings.formats.text.chunk import Parsed, parse
from millwatch.recordings.formats.text.dialect import CLOCK, EMPTY, MISSING, NUMBER, TEXT
from millwatch.recordings.formats.text.header import Header
from millwatch.recordings.formats.text.layout import HEAD_CHARACTERS, is_comment
from millwatch.recordings.formats.text.seams import Section, check_seam
from millwatch.recordings.formats.text.wrapped import may_be_wrapped
from millwatch.recordings.read_errors import tell
from millwatch.recordings.recording import MAX_CHANNELS
from millwatch.recordings.table import picked, within

_CHUNK_CHARACTERS = 4 << 20
_CHUNKS_AHEAD = 2
_LINE_BY_LINE = 1 << 13
_KEPT_TEXT_LINES = 200
_MARKING = Lock()


@dataclass
class _Place:
    """How far one reading has come: the lines and rows behind it, and its position in the file.

    `text_lines` are the lines of text, with their numbers, that it has met since the last row of data, and
    `n_blank` counts the empty ones.
    """

    line: int
    part: Section
    row: int = 0
    position: int = 0
    text_lines: tuple[tuple[int, str], ...] = ()
    saw_names: bool = False
    n_blank: int = 0


class Body:
    """The rows of a table. It remembers where each chunk began, so that a later reading can seek.

    If `is_wrapped`, a single channel continues from line to line, so the last line may be short.
    """

    def __init__(self, reopen: Callable[[], IO], header: Header, shown_as: str, *, is_wrapped: bool) -> None:
        self._reopen, self._header, self._shown_as, self._is_wrapped = reopen, header, shown_as, is_wrapped
        self._layout, self._dialect = header.layout, header.dialect
        self._marks: list[_Place] = []
        self._told: set[str] = set()
        self._readable = [i for i, kind in enumerate(self._layout.kinds) if kind != TEXT]

    def blocks(self, columns: Sequence[int], start: int, stop: int | None) -> Iterator[NDArray]:
        rows = [self._readable.index(i) for i in columns]
        marks = self._marks
        with self._reopen() as file:
            if known := bisect_right(marks, start, key=lambda mark: mark.row):
                place = replace(marks[known - 1])
                file.seek(place.position)
            else:
                place = _Place(self._layout.start, Section.under(self._header.lines, 0, self._dialect))
                for _ in range(place.line):
                    file.readline()
            for piece in within(self._pieces(file, place), start, stop, place.row):
                yield picked(piece, rows)

    def _pieces(self, file: IO, place: _Place) -> Iterator[NDArray]:
        last = b""
        for text, place.position, parsed in self._chunks(file):
            pieces = list(self._values(text, parsed, place))
            last = text[-_LINE_BY_LINE:].rstrip(b"\r\n") or last
            if pieces:
                with _MARKING:
                    if not place.text_lines and (not self._marks or place.row > self._marks[-1].row):
                        self._marks.append(replace(place))
                yield pieces[0] if len(pieces) == 1 else np.hstack(pieces)
        if b"\n" in last:
            self._check_last(last.rpartition(b"\n")[2].decode(errors="replace"))

    def _chunks(self, file: IO) -> Iterator[tuple[bytes, int, Parsed | None]]:
        """Each chunk, the position after it, and its values. After the first, threads parse a few ahead."""
        if text := self._whole_rows(_next_chunk(file)):
            yield text, file.tell(), parse(text, self._layout)
        waiting: deque[tuple[bytes, int, Future[Parsed | None]]] = deque()
        with ThreadPoolExecutor(_CHUNKS_AHEAD) as pool:
            while True:
                while len(waiting) <= _CHUNKS_AHEAD and (text := self._whole_rows(_next_chunk(file))):
                    waiting.append((text, file.tell(), pool.submit(parse, text, self._layout)))
                if not waiting:
                    return
                text, position, future = waiting.popleft()
                yield text, position, future.result()

    def _values(self, text: bytes, parsed: Parsed | None, place: _Place) -> Iterator[NDArray]:
        if parsed:
            yield from self._rows(parsed, place)
        elif len(text) > _LINE_BY_LINE and (middle := text.find(b"\n", len(text) // 2, -1) + 1):
            for half in (text[:middle], text[middle:]):
                yield from self._values(half, parse(half, self._layout), place)
        else:
            rows = [self._row(line.decode(errors="replace"), place) for line in text.splitlines()]
            if any(rows):
                yield np.array([row for some in rows for row in some]).T

    def _rows(self, parsed: Parsed, place: _Place) -> Iterator[NDArray]:
        values = parsed.values
        filled = range(parsed.n_lines) if parsed.is_filled is None else np.flatnonzero(parsed.is_filled)
        if len(filled):
            shift = -int(filled[0]) if place.text_lines else place.n_blank
            if filled[-1] + shift >= len(filled) and self._keeps_blanks():
                values = np.full((len(values), filled[-1] + shift + 1), np.nan)
                values[:, np.add(filled, shift)] = parsed.values
            self._resume(place)
            place.row, place.n_blank = place.row + values.shape[1], -1 - int(filled[-1])
            yield values
        place.line += parsed.n_lines
        place.n_blank += parsed.n_lines

    def _keeps_blanks(self) -> bool:
        """Whether empty rows among the data are missing samples. A time column would show that by itself."""
        if self._layout.blank_is_missing:
            self._tell("blanks", "the empty lines among its samples are read as missing values.")
        elif len(self._layout.kinds) > 1 and not self._header.is_timed:
            self._tell(
                "blanks",
                "the empty rows among its samples are skipped. If they stand for lost samples, write NaN in "
                "them.",
            )
        return self._layout.blank_is_missing

    def _tell(self, topic: str, note: str) -> None:
        if topic not in self._told:
            self._told.add(topic)
            tell(self._shown_as, note)

    def _row(self, line: str, place: _Place) -> list[list[float]]:
        """The values of one line, after any missing samples before it. There are none if it is no data."""
        place.line += 1
        kinds = self._layout.kinds
        cells = self._dialect.split(line)
        pattern = self._dialect.pattern(cells)
        if not pattern.strip(EMPTY) or is_comment(line):
            place.n_blank += not is_comment(line)
            return []
        if not self._layout.fits(pattern):
            if not place.text_lines:
                self._check_cells(cells, pattern, place.line)
            if len(place.text_lines) < _KEPT_TEXT_LINES:
                place.text_lines += ((place.line, line),)
            place.saw_names |= line.strip() == self._header.repeatable
            return []
        if NUMBER in pattern[len(kinds) :] and place.row:
            raise MillwatchError(
                f"line {place.line} has more numbers than the table has columns: {_quoted(line)}. Correct or remove "
                "it."
            )
        n_missing = place.n_blank if place.n_blank and not place.text_lines and self._keeps_blanks() else 0
        self._resume(place)
        place.row, place.n_blank = place.row + n_missing + 1, 0
        row = [
            self._dialect.value(cells[i], pattern[i]) if i < len(cells) else np.nan for i in self._readable
        ]
        return [[np.nan]] * n_missing + [row]

    def _check_cells(self, cells: Sequence[str], pattern: str, line: int) -> None:
        """Refuse a line that begins as a row of data and is as wide as one, but has a word for a number."""
        if pattern.lstrip(EMPTY)[0] in (NUMBER, CLOCK) and len(cells) > self._layout.values[-1]:
            for i in self._layout.values:
                if pattern[i] not in (self._layout.kinds[i], EMPTY, MISSING):
                    raise MillwatchError(
                        f"line {line}: {_quoted(cells[i])} is not a number. Correct or empty that cell."
                    )

    def _resume(self, place: _Place) -> None:
        """Data may follow text only where that text repeats the header. Any other text must be a footer."""
        if not place.text_lines:
            return
        line, text = place.text_lines[0]
        if not place.saw_names:
            raise MillwatchError(
                f"line {line} is not a row of data, but the numbers continue after it: {_quoted(text)}. Remove that "
                "line, or save each table as a file."
            )
        part = Section.under([text for _, text in place.text_lines], place.row, self._dialect)
        if not self._header.is_timed:  # A time column shows its own gaps.
            check_seam(place.part, part, line)
        self._tell("joins", f"the header repeats at line {line}. The parts are read as one recording.")
        place.part, place.text_lines, place.saw_names = (
            replace(part, rate=part.rate or place.part.rate),
            (),
            False,
        )

    def _whole_rows(self, text: bytes) -> bytes:
        """Drop the last line of `text` if it has no line end and is incomplete, as when a logger loses power."""
        if text.endswith(b"\n") or self._is_wrapped:
            return text
        whole, newline, rest = text.rpartition(b"\n")
        line, above = (each.decode(errors="replace") for each in (rest, whole.rpartition(b"\n")[2]))
        n_cells = len(self._dialect.split(line.rstrip("\0").removesuffix("-"))) - line.rstrip("\0").endswith(
            "-"
        )
        n_usual = min(self._layout.values[-1] + 1, len(self._dialect.split(above)) if above else MAX_CHANNELS)
        if not (re.match(r"\W*\d|-$", line) and (n_cells < n_usual or line.count('"') % 2)):
            return text
        self._check_last(line)
        self._tell(
            "end", f"its last line stops short, as when a recorder fails, and is left out: {_quoted(line)}."
        )
        return whole + newline

    def _check_last(self, line: str) -> None:
        """Refuse a short last line under columns that have no names, and so may not be channels."""
        pattern, width = self._dialect.line_pattern(line), len(self._layout.kinds)
        is_short = set(pattern.removesuffix(EMPTY * self._layout.n_trailing)) == {NUMBER}
        if (
            is_short
            and len(pattern.rstrip(EMPTY)) < width
            and may_be_wrapped(self._header)
            and not self._is_wrapped
        ):
            raise MillwatchError(
                f"its last line has fewer than {width} numbers: the file is cut off, or one channel continues from "
                "line to line. Remove that line, or save one number on each line."
            )


def _next_chunk(file: IO) -> bytes:
    """Whole lines as UTF-8, from a file of characters or one that holds UTF-8 already."""
    if isinstance(file, BufferedReader):  # Finding the end first spares a copy.
        start = file.tell()
        file.seek(start + _CHUNK_CHARACTERS)
        size = _CHUNK_CHARACTERS + len(_rest_of_line(file))
        file.seek(start)
        return file.read(size)
    return (file.read(_CHUNK_CHARACTERS) + _rest_of_line(file)).encode()


def _rest_of_line(file: IO[AnyStr]) -> AnyStr:
    if len(rest := file.readline(HEAD_CHARACTERS)) == HEAD_CHARACTERS:
        raise MillwatchError("it has a line that is far too long to be a row: the file is damaged.")
    return rest


def _quoted(text: str) -> str:
    return repr(text if len(text) <= 50 else f"{text[:50]}…")
