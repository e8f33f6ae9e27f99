"""Reading the rows of a text table, a few megabytes at a time.

A chunk that is not all plain data is halved until the trouble lies in a few lines, which are then read one by
one: they hold a footer, a repeated header, a missing value or a fault to report.
"""

import logging
import re
from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import IO

import numpy as np
from numpy.typing import NDArray

from millwatch.errors import MillwatchError
from millwatch.recordings.formats.text.chunk import ChunkParser, Parsed
from millwatch.recordings.formats.text.dialect import CLOCK, EMPTY, MISSING, NUMBER, TEXT
from millwatch.recordings.formats.text.layout import HEAD_CHARACTERS, Layout, is_comment
from millwatch.recordings.table import picked, within

_CHUNK_CHARACTERS = 2 << 20
_CHUNKS_AHEAD = 2
_LINE_BY_LINE = 1 << 13


@dataclass
class _Place:
    """How far one reading has come: the lines behind it, and the text met since the last row of data."""

    line: int
    stray: tuple[int, str] | None = None
    saw_names: bool = False


class Body:
    """The rows of a table. It remembers where each chunk began, so that a later reading can seek."""

    def __init__(
        self, reopen: Callable[[], IO], layout: Layout, names_line: str | None, shown_as: str
    ) -> None:
        self._reopen, self._layout, self._names_line, self._shown_as = reopen, layout, names_line, shown_as
        self._dialect = layout.dialect
        self._parsers = [ChunkParser(layout, tolerant=tolerant) for tolerant in (False, True)]
        self._marks: list[tuple[int, int, int]] = []  # Row, position in the file, line.
        self._has_told_of_joins = False
        self._readable = [i for i, kind in enumerate(layout.kinds) if kind != TEXT]

    def blocks(self, columns: Sequence[int], start: int, stop: int | None) -> Iterator[NDArray]:
        rows = [self._readable.index(i) for i in columns]
        with self._reopen() as file:
            if known := bisect_right(self._marks, start, key=lambda mark: mark[0]):
                row, position, line = self._marks[known - 1]
                file.seek(position)
            else:
                row, line = 0, self._layout.start
                for _ in range(line):
                    file.readline()
            for piece in within(self._pieces(file, row, _Place(line)), start, stop, row):
                yield picked(piece, rows)

    def _pieces(self, file: IO, row: int, place: _Place) -> Iterator[NDArray]:
        for text, position, parsed in self._chunks(file):
            pieces = list(self._values(text, parsed, place))
            if not text.endswith(b"\n"):
                self._check_last(text.rpartition(b"\n")[2].decode(errors="replace"), place.line)
            if pieces:
                piece = pieces[0] if len(pieces) == 1 else np.hstack(pieces)
                row += piece.shape[1]
                if not place.stray and (not self._marks or row > self._marks[-1][0]):
                    self._marks.append((row, position, place.line))
                yield piece

    def _chunks(self, file: IO) -> Iterator[tuple[bytes, int, Parsed | None]]:
        """Each chunk, the position after it, and its values. After the first, threads parse a few ahead."""
        if text := _next_chunk(file):
            yield text, file.tell(), self._parse(text)
        waiting: deque[tuple[bytes, int, Future[Parsed | None]]] = deque()
        with ThreadPoolExecutor(_CHUNKS_AHEAD) as pool:
            while True:
                while len(waiting) <= _CHUNKS_AHEAD and (text := _next_chunk(file)):
                    waiting.append((text, file.tell(), pool.submit(self._parse, text)))
                if not waiting:
                    return
                text, position, future = waiting.popleft()
                yield text, position, future.result()

    def _parse(self, text: bytes) -> Parsed | None:
        return self._parsers[0].parse(text) or self._parsers[1].parse(text)

    def _values(self, text: bytes, parsed: Parsed | None, place: _Place) -> Iterator[NDArray]:
        if parsed:
            place.line += parsed.n_lines
            if parsed.values.size:
                self._resume(place)
                yield parsed.values
        elif len(text) > _LINE_BY_LINE and (middle := text.find(b"\n", len(text) // 2, -1) + 1):
            for half in (text[:middle], text[middle:]):
                yield from self._values(half, self._parse(half), place)
        else:
            rows = [self._row(line.decode(errors="replace"), place) for line in text.splitlines()]
            if any(rows):
                yield np.array([row for row in rows if row]).T

    def _row(self, line: str, place: _Place) -> list[float] | None:
        """The values of one line, or None if it is no data."""
        place.line += 1
        kinds = self._layout.kinds
        cells = self._dialect.split(line)
        pattern = self._dialect.pattern(cells)
        if not pattern.strip(EMPTY) or is_comment(line):
            return None
        if not self._layout.fits(pattern):
            if not place.stray:
                self._check_cells(cells, pattern, place.line)
            place.stray = place.stray or (place.line, line)
            place.saw_names |= line.strip() == self._names_line
            return None
        if NUMBER in pattern[len(kinds) :]:
            raise MillwatchError(
                f"line {place.line} has more numbers than the table has columns: {_quoted(line)}."
            )
        self._resume(place)
        return [
            self._dialect.value(cells[i], pattern[i]) if i < len(cells) else np.nan for i in self._readable
        ]

    def _check_cells(self, cells: Sequence[str], pattern: str, line: int) -> None:
        """Refuse a line that begins as a row of data and is as wide as one, but has a word for a number."""
        if pattern.lstrip(EMPTY)[0] in (NUMBER, CLOCK) and len(cells) > self._layout.values[-1]:
            for i in self._layout.values:
                if pattern[i] not in (self._layout.kinds[i], EMPTY, MISSING):
                    raise MillwatchError(
                        f"line {line}: {_quoted(cells[i])} is not a number. Mend or empty that cell."
                    )

    def _resume(self, place: _Place) -> None:
        """Data may follow text only where that text repeats the header. Any other text must be a footer."""
        if not place.stray:
            return
        line, text = place.stray
        if not place.saw_names:
            raise MillwatchError(
                f"line {line} is no row of data, but numbers go on after it: {_quoted(text)}. "
                "Remove that line, or save each table as a file."
            )
        if not self._has_told_of_joins:
            self._has_told_of_joins = True
            logging.getLogger("millwatch").warning(
                f"{self._shown_as}: the header repeats at line {line}. The parts are read as one recording."
            )
        place.stray, place.saw_names = None, False

    def _check_last(self, line: str, number: int) -> None:
        """Refuse a last line that has no line end and stops short."""
        cells = self._dialect.split(line.removesuffix("-"))
        is_short = len(cells) - line.endswith("-") <= self._layout.values[-1]
        if is_short and re.match(r"\W*\d", line):
            raise MillwatchError(f"the file is cut off in line {number}. Remove that line to read the rest.")


def _next_chunk(file: IO) -> bytes:
    """Whole lines as UTF-8, from a file of characters or one that holds UTF-8 already."""
    text, rest = file.read(_CHUNK_CHARACTERS), file.readline(HEAD_CHARACTERS)
    if len(rest) == HEAD_CHARACTERS:
        raise MillwatchError("it has a line that is far too long to be a row: the file is damaged.")
    return text + rest if isinstance(text, bytes) else (text + rest).encode()


def _quoted(text: str) -> str:
    return repr(text if len(text) <= 50 else f"{text[:50]}…")
