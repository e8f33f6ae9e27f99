"""Reading the rows of a text table, a few megabytes at a time.

Polars parses each chunk. A chunk that it refuses is halved until the trouble lies in a few lines, which are
then read one by one: they hold a footer, a repeated header, a missing value or a fault to report.
"""

import logging
import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TextIO

import numpy as np
import polars as pl
from numpy.typing import NDArray

from millwatch.errors import MillwatchError
from millwatch.recordings.formats.text.dialect import CLOCK, CLOCK_PATTERN, EMPTY, MISSING, NUMBER, TEXT
from millwatch.recordings.formats.text.layout import HEAD_CHARACTERS, Layout, is_comment
from millwatch.recordings.table import within

_CHUNK_CHARACTERS = 4 << 20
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
        self, reopen: Callable[[], TextIO], layout: Layout, names_line: str | None, shown_as: str
    ) -> None:
        self._reopen, self._layout, self._names_line, self._shown_as = reopen, layout, names_line, shown_as
        self._dialect = layout.dialect
        self._marks: list[tuple[int, int, int]] = []  # Row, position in the file, line.
        self._has_told_of_joins = False
        self._readable = [i for i, kind in enumerate(layout.kinds) if kind != TEXT]
        self._last_value = max(layout.kinds.rfind(NUMBER), layout.kinds.rfind(CLOCK))
        # One spare column takes a trailing separator, and shows rows that are too long.
        kinds = layout.kinds + EMPTY
        self._schema = {
            str(i): pl.Float64 if kind in (NUMBER, EMPTY) and layout.is_plain else pl.String
            for i, kind in enumerate(kinds)
        }
        self._numbers = [self._as_number(i, kind) for i, kind in enumerate(kinds) if kind != TEXT]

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
                yield piece if rows == list(range(len(piece))) else piece[rows]

    def _pieces(self, file: TextIO, row: int, place: _Place) -> Iterator[NDArray]:
        while chunk := file.read(_CHUNK_CHARACTERS):
            rest = file.readline(HEAD_CHARACTERS)
            if len(rest) == HEAD_CHARACTERS:
                raise MillwatchError(
                    f"a line after line {place.line} is too long to be a row: the file is damaged."
                )
            data = (chunk + rest).encode()
            pieces = list(self._parse(data, place))
            if not data.endswith(b"\n"):
                self._check_last(data.rpartition(b"\n")[2].decode(), place.line)
            if pieces:
                piece = pieces[0] if len(pieces) == 1 else np.hstack(pieces)
                row += piece.shape[1]
                if not place.stray and (not self._marks or row > self._marks[-1][0]):
                    self._marks.append((row, file.tell(), place.line))
                yield piece

    def _parse(self, data: bytes, place: _Place) -> Iterator[NDArray]:
        frame = self._parse_quickly(data)
        if frame is not None:
            place.line += frame.height
            if all(frame.null_count().row(0)):
                frame = frame.filter(~pl.all_horizontal(pl.all().is_null()))
            if frame.height:
                self._resume(place)
                yield frame.to_numpy(order="fortran", writable=True).T
        elif len(data) > _LINE_BY_LINE and (middle := data.find(b"\n", len(data) // 2, -1) + 1):
            yield from self._parse(data[:middle], place)
            yield from self._parse(data[middle:], place)
        elif rows := [
            row for line in data.decode().removesuffix("\n").split("\n") if (row := self._row(line, place))
        ]:
            yield np.array(rows).T

    def _parse_quickly(self, data: bytes) -> pl.DataFrame | None:
        """One row a line, or None if any line is not plain data."""
        separator = self._dialect.separator
        has_quotes = b'"' in data
        if (
            has_quotes and len(self._layout.kinds) == 1
        ):  # pandas writes a missing value so, not as an empty row.
            data = data.replace(b'""', b"NaN")
        try:
            frame = pl.read_csv(
                separator.join(self._schema).encode()
                + b"\n"
                + (_squeezed(data) if separator == " " else data),
                schema=self._schema,
                separator=separator,
                quote_char='"' if has_quotes else None,
                decimal_comma=self._dialect.decimal == ",",
            )
            if set(self._schema.values()) != {pl.Float64}:
                frame = frame.select(self._numbers)
        except pl.exceptions.PolarsError:
            return None
        if frame[:, -1].null_count() < frame.height:
            return None
        if has_quotes and frame.height != data.count(b"\n", 0, -1) + 1:
            return None
        return frame.drop(frame.columns[-1])

    def _as_number(self, i: int, kind: str) -> pl.Expr:
        cell = pl.col(str(i))
        if self._schema[str(i)] == pl.Float64:
            return cell
        cell = cell.str.strip_chars().replace("", None)
        if kind != CLOCK:
            mark, grouping = re.escape(self._dialect.decimal), self._dialect.grouping
            cell = cell.str.replace(
                rf"(\d)[{grouping}](\d{{3}}(?:[{grouping}]\d{{3}})*(?:{mark}|$))", "${1}${2}"
            )
            cell = cell.str.replace(".", "!", literal=True) if self._dialect.decimal == "," else cell
            return cell.str.replace_many([self._dialect.decimal, "−", "D"], [".", "-", "e"]).cast(pl.Float64)
        parts = cell.str.extract_groups(CLOCK_PATTERN).struct
        hours, half = parts[0].cast(pl.Float64).fill_null(0), parts[4].str.to_lowercase()
        hours = pl.when(half.is_null()).then(hours).otherwise(hours % 12 + 12 * (half == "pm"))
        # Where the pattern fails, the cell itself is cast, which fails too and so sends the line the slow way.
        seconds = (parts[2] + "." + parts[3].fill_null("0")).fill_null(cell + "!").cast(pl.Float64)
        return (hours * 3600 + parts[1].cast(pl.Float64) * 60 + seconds).alias(str(i))

    def _row(self, line: str, place: _Place) -> list[float] | None:
        """The values of one line, or None if it is no data."""
        place.line += 1
        kinds = self._layout.kinds
        cells = self._dialect.split(line)
        pattern = self._dialect.pattern(cells)
        if not pattern.strip(EMPTY) or is_comment(line):
            return None
        if not self._layout.fits(pattern) or (not re.search(r"\w", line) and len(cells[0]) > 4):
            if (
                pattern.lstrip(EMPTY)[0] in (NUMBER, CLOCK)
                and len(pattern) > self._last_value
                and not place.stray
            ):
                bad = [
                    c
                    for c, got, kind in zip(cells, pattern, kinds, strict=False)
                    if kind in (NUMBER, CLOCK) and got not in (kind, EMPTY, MISSING)
                ]
                if bad:
                    raise MillwatchError(
                        f"line {place.line}: {_quoted(bad[0])} is not a number. Mend or empty that cell."
                    )
            place.stray = place.stray or (place.line, line)
            place.saw_names |= line.strip() == self._names_line
            return None
        if NUMBER in pattern[len(kinds) :]:
            raise MillwatchError(
                f"line {place.line} has more numbers than the table has columns: {_quoted(line)}."
            )
        self._resume(place)
        cells += [""] * (len(kinds) - len(cells))
        pattern = pattern.ljust(len(kinds), EMPTY)
        return [self._dialect.value(cells[i], pattern[i]) for i in self._readable]

    def _resume(self, place: _Place) -> None:
        """Data may follow text only where that text repeats the header. Any other text must be a footer."""
        if place.stray and not place.saw_names:
            at, text = place.stray
            raise MillwatchError(
                f"line {at} is no row of data, but numbers go on after it: {_quoted(text)}. "
                "Remove that line, or save each table as a file."
            )
        if place.stray and not self._has_told_of_joins:
            self._has_told_of_joins = True
            logging.getLogger("millwatch").warning(
                f"{self._shown_as}: the header repeats at line {place.stray[0]}. The parts are read as one recording."
            )
        place.stray, place.saw_names = None, False

    def _check_last(self, line: str, number: int) -> None:
        """Refuse a last line that has no line end and stops short."""
        pattern = self._dialect.pattern(self._dialect.split(line)).rstrip(
            EMPTY + MISSING * line.endswith(("-", "+"))
        )
        if re.match(r"\W*\d", line) and len(pattern) <= self._last_value:
            raise MillwatchError(f"the file is cut off in line {number}. Remove that line to read the rest.")


def _squeezed(data: bytes) -> bytes:
    """`data` with one space for each run of blanks, and none at the start of a line."""
    codes = np.frombuffer(data.replace(b"\t", b" "), np.uint8)
    keep = codes != 32
    keep[1:] |= codes[:-1] > 32
    return codes[keep].tobytes()


def _quoted(text: str) -> str:
    return repr(text if len(text) <= 50 else f"{text[:50]}…")
