"""The fast way through a text table: Polars parses a chunk of lines that are all plain data."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from millwatch.recordings.formats.text.dialect import (
    CLOCK,
    CLOCK_PATTERN,
    EMPTY,
    MISSING_PATTERN,
    NUMBER,
    TEXT,
    Dialect,
)
from millwatch.recordings.formats.text.layout import Layout

_OPEN_QUOTE = re.compile(rb'[\s,;|]"\s*$')
# The tolerant way takes ten times as long, so it is first tried on the end, where a footer would fail it.
_TAIL_BYTES = 2048

Manner = Literal["exact", "padded", "tolerant"]
"""The ways to parse, from the fastest. `exact` needs a first row of the usual width, and no longer row. `padded` adds
a line of names and a spare column, which takes a quarter more time. `tolerant` also trims the cells and normalises
their spelling."""


@dataclass(frozen=True)
class Parsed:
    """The columns that are not text, as (n_columns, k), without the empty rows among the `n_lines`.

    Where there are any, `is_filled` tells the lines apart.
    """

    values: NDArray
    n_lines: int
    is_filled: NDArray | None = None


def parse(text: bytes, layout: Layout) -> Parsed | None:
    """The values in whole lines of UTF-8, or None if any line needs a closer look."""
    # Polars could take other first bytes for a mark of the encoding or the compression.
    begins_plainly = text[:1].isdigit() or text[:1] == b"-"
    if begins_plainly and (parsed := _parser(layout, "exact").parse(text)):
        return parsed
    if parsed := _parser(layout, "padded").parse(text):
        return parsed
    tolerant, last_lines = _parser(layout, "tolerant"), text[text.rfind(b"\n", 0, -_TAIL_BYTES) + 1 :]
    has_footer = len(text) > 16 * _TAIL_BYTES and not tolerant.parse(last_lines)
    return None if has_footer else tolerant.parse(text)


class _Parser:
    def __init__(self, layout: Layout, manner: Manner) -> None:
        tolerant, is_exact = manner == "tolerant", manner == "exact"
        self._layout, self._dialect, self._is_tolerant = layout, layout.dialect, tolerant
        # Spare columns take trailing separators, and show the rows that are too long.
        kinds = dict(enumerate(layout.kinds + EMPTY * (layout.n_trailing + (not is_exact))))
        self._n_values = len(layout.kinds) - layout.kinds.count(TEXT)
        direct = [i for i, kind in kinds.items() if kind in (NUMBER, EMPTY) and not tolerant]
        self._schema = {str(i): pl.Float64 if i in direct else pl.String for i in kinds}
        self._is_direct = len(direct) == len(kinds)
        self._names = b"" if is_exact else f"{layout.dialect.separator.join(self._schema)}\n".encode()
        self._values = [
            pl.nth(i) if i in direct else _as_seconds(i) if kind == CLOCK else _as_number(i, layout.dialect)
            for i, kind in kinds.items()
            if kind != TEXT
        ]

    def parse(self, text: bytes) -> Parsed | None:
        separator, has_commas = self._dialect.separator, self._dialect.decimal == ","
        has_quotes = b'"' in text
        if has_commas and not self._is_tolerant and b"." in text:  # Polars would take 1.234 for a fraction.
            return None
        # If a quote is never closed, Polars drops the last character, or panics if there is none.
        if has_quotes and (text.count(b'"') % 2 or _OPEN_QUOTE.search(b"\n" + text[-16:])):
            return None
        if has_quotes and len(self._layout.kinds) == 1:
            text = text.replace(b'""', b"NaN")  # That is pandas' missing value, and not an empty row.
        data = self._names + text
        try:
            frame = pl.read_csv(
                _squeezed(data) if separator == " " else data,
                has_header=bool(self._names),
                schema=self._schema,
                separator=separator,
                quote_char='"' if has_quotes else None,
                decimal_comma=has_commas,
            )
            frame = frame if self._is_direct else frame.select(self._values)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
            return None
        n_lines, n_empty = frame.height, frame.null_count().row(0)
        if any(n < n_lines for n in n_empty[self._n_values :]):
            return None
        if has_quotes and n_lines != text.count(b"\n", 0, -1) + 1:  # A stray quote has joined lines.
            return None
        is_filled = None
        if all(n_empty):
            is_filled = frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
            frame = frame.filter(is_filled)
        values = frame[:, : self._n_values].to_numpy(order="fortran", writable=True).T
        return Parsed(values, n_lines, None if is_filled is None else is_filled.to_numpy())


_parser = lru_cache(16)(_Parser)


def _cell(i: int) -> pl.Expr:
    return pl.nth(i).str.strip_chars().replace("", None)


def _as_number(i: int, dialect: Dialect) -> pl.Expr:
    mark, group = re.escape(dialect.decimal), f"[{dialect.grouping}]"
    cell = _cell(i).str.replace(rf"^([-+−]?[1-9]\d{{0,2}}){group}(\d{{3}}(?:{mark}|$))", "${1}${2}")
    cell = pl.when(cell.str.contains(MISSING_PATTERN)).then(pl.lit("NaN")).otherwise(cell).alias(str(i))
    other = "." if dialect.decimal == "," else ","
    return cell.str.replace_many({dialect.decimal: ".", other: "!", "−": "-", "D": "e"}).cast(pl.Float64)


def _as_seconds(i: int) -> pl.Expr:
    parts = _cell(i).str.extract_groups(CLOCK_PATTERN).struct
    hours, half = parts[0].cast(pl.Float64).fill_null(0), parts[4].str.to_lowercase()
    hours = pl.when(half.is_null()).then(hours).otherwise(hours % 12 + 12 * (half == "pm"))
    # A cell that is no clock must fail the cast, rather than pass as missing.
    seconds = (parts[2] + "." + parts[3].fill_null("0")).fill_null(_cell(i) + "!").cast(pl.Float64)
    return (hours * 3600 + parts[1].cast(pl.Float64) * 60 + seconds).alias(str(i))


def _squeezed(data: bytes) -> bytes:
    """`data` with one space for each run of blanks, and none at the start of a line."""
    codes = np.frombuffer(data.replace(b"\t", b" "), np.uint8)
    keep = codes != 32
    keep[1:] |= codes[:-1] > 32
    return codes[keep].tobytes()
