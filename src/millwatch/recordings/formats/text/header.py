"""The names, units, rates and starts that the lines above a block of numbers give its columns."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from millwatch.recordings.columns import vocabulary
from millwatch.recordings.columns.header_facts import rates_in_line
from millwatch.recordings.columns.header_starts import KEY, stamp_in, start_in_lines
from millwatch.recordings.formats.text.dialect import CLOCK, DATE, EMPTY, MISSING, NUMBER, TEXT
from millwatch.recordings.formats.text.layout import Layout
from millwatch.recordings.table import Column, Rate, Start

_UNIT_KEY = re.compile(
    r"(?:y |v|vertical |amplitude |eng\w* |physical )?(?:units?|einheit(?:en)?|unités?)(?: label)?"
    r"|(?:工程)?单位"
)
_NAME_KEY = re.compile(r"(?:channel |signal |trace |column )?names?|legend|headers?|columns|通道名称?")
_MARK = re.compile(r"^\s*(?:#+|%+|//)[ ]*")
_SIDE_NOTE_ROWS = 40
_FRACTIONS = {"ms": 1e-3, "msec": 1e-3, "us": 1e-6}


class Header:
    """The rows above the data, cut into as many cells as the data has columns."""

    def __init__(self, lines: Sequence[str], layout: Layout) -> None:
        self.layout, self.dialect = layout, layout.dialect
        self.width = len(layout.kinds)
        self.values = layout.values
        self.lines = [line for line in lines[: layout.start] if re.search(r"\w|[%°℃]", line)]
        self.notes = list(lines[layout.start : layout.start + _SIDE_NOTE_ROWS * layout.has_side_notes])
        self.first_row = lines[layout.start]
        self.rows = [self._cells(line) for line in self.lines]
        self.names_at = self._find_names()

    @property
    def repeatable(self) -> str | None:
        """The row of names, by which a later copy of the header is known."""
        return None if self.names_at is None else self.lines[self.names_at].strip()

    @property
    def is_timed(self) -> bool:
        """Whether a column is time by its name or its stamps, and is not left empty."""
        return CLOCK in self.layout.kinds or any(map(self._time_name, self.values))

    def columns(self) -> tuple[Column, ...]:
        names = self.rows[self.names_at] if self.names_at is not None else [""] * self.width
        units, rates, starts, offsets_s = self._units(), self._rates(), self._starts(), self._offsets_s()
        columns: list[Column] = []
        for i, kind in enumerate(self.layout.kinds):
            # Loggers put the milliseconds of a time stamp in the column after it.
            is_fraction = i and self.layout.kinds[i - 1] == CLOCK and names[i].lower() in _FRACTIONS
            name = names[i] or self._time_name(i) or None
            if kind == TEXT or is_fraction:
                columns.append(Column(name, declared="text"))
            elif kind == CLOCK:
                columns.append(Column(name, units[i], "clock", zero=self._midnight(i, names)))
            else:
                columns.append(Column(name, units[i], "number", rates[i], starts[i], offsets_s[i]))
        return tuple(columns)

    def start(self) -> Start | None:
        """What the header states. Times of day in a column may complete its date."""
        cells = self.dialect.split(self.first_row)
        clocks = [
            f"time: {cell}" for cell, kind in zip(cells, self.layout.kinds, strict=False) if kind == CLOCK
        ]
        return start_in_lines([*clocks[:1], *self._keys_over_values(), *self.lines, *self.notes])

    def _midnight(self, i: int, names: Sequence[str]) -> Start | None:
        """What 0 stands for in a column of time stamps, whose date is in the same cell or in another of the row."""
        cells = self.dialect.split(self.first_row) + [""] * (self.width + 1)
        dates = [cell for cell in cells if self.dialect.kind(cell) == DATE or re.fullmatch(r"20\d{6}", cell)]
        meanings = stamp_in(cells[i]) or stamp_in(f"{''.join(dates[:1])} {cells[i]}")
        fraction_s = self.dialect.value(cells[i + 1], self.dialect.kind(cells[i + 1])) * _FRACTIONS.get(
            [*names, ""][i + 1].lower(), np.nan
        )
        start = Start(meanings, "the time column" + (f" '{names[i]}'" if names[i] else ""))
        return (
            start.later(np.nan_to_num(fraction_s) - self.dialect.value(cells[i], CLOCK)) if meanings else None
        )

    def _starts(self) -> list[Start | None]:
        """Return each column's own start time, if the header states different ones for different columns."""
        keyed = [row for line, row in zip(self.lines, self.rows, strict=True) if KEY.search(line[:500])]
        rows = [
            row for row in keyed if sum(bool(re.search(r"\d", cell)) for cell in row) >= len(self.values) > 1
        ]
        if all(len({cell for cell in row if re.search(r"\d", cell)}) == 1 for row in rows):
            return [None] * self.width
        return [
            start_in_lines(f"{row[0]}\t{row[i]}" if not re.search(r"\d", row[0]) else row[i] for row in rows)
            for i in range(self.width)
        ]

    def _offsets_s(self) -> list[float]:
        """LabVIEW gives the time of each channel's first sample as `X0`."""
        row = next((row for row in reversed(self.rows) if row[0] == "X0"), [""] * self.width)
        values = [self.dialect.value(cell, self.dialect.kind(cell)) for cell in row[: self.width]]
        stated = [value for value in values if not np.isnan(value)]
        return np.nan_to_num(values, nan=stated[0] if stated else 0).tolist()

    def _cells(self, line: str) -> list[str]:
        line = _MARK.sub("", line) if not re.match(r"\s*#\s*[,;\t]", line) else line
        options = [self.dialect.split(line)]
        if self.dialect.separator == " ":
            # Names may hold single spaces, or a unit after one.
            options += [re.split(r"\s{2,}|\t", line.strip()), re.split(r"\s+(?![(\[])", line.strip())]
            options += [[cell.strip() for cell in re.split("[,;]", line)]]
            n_cells = len(self.layout.kinds.rstrip(EMPTY))
            if self.layout.kinds.startswith(TEXT + CLOCK):  # One name stands over a date and its time.
                options += [["", *cells] for cells in options]
            options = [cells for cells in options if len(cells) == n_cells] or [[]]
        elif len(self.values) == self.width == 1 and len(options[0]) > 1 and any(options[0][1:]):
            options = [[]]
        cells = options[0]
        if _has_name_key(cells) and sum(map(bool, cells)) == self.values[-1] + 2 == len(self.values) + 1:
            cells = cells[1:]  # The key stands where the data has its first column.
        # R and pandas may leave out the name of an index column, and its separator.
        is_one_short = line is self.lines[-1] and len(cells) == self.width - 1 > 1
        if is_one_short and re.match(r'"?[01]"?[^\w.]', self.first_row) and not cells[0].endswith((":", "=")):
            cells = ["", *cells]
        return cells + [""] * (self.width - len(cells))

    def _is_units(self, row: Sequence[str]) -> bool:
        if _UNIT_KEY.fullmatch(vocabulary.words(row[0])) and self.width > 1:
            return True
        if row[0] and 0 not in self.values and self.layout.kinds[0] == EMPTY:
            return False
        cells = [row[i] for i in self.values if row[i]]
        if len(cells) <= len(self.values) / 2 and len(self.values) > 1 and not row[self.values[-1]]:
            return False
        n_units = sum(vocabulary.as_unit(cell) is not None for cell in cells)
        is_timed = bool(cells) and cells[0] in ("s", "ms", "us", "µs")
        return is_timed or n_units > len(cells) / 2 or n_units == len(cells) / 2 >= 2

    def _could_name(self, at: int, *, numbers_too: bool = False) -> bool:
        """Whether a row has a word over each column of values, but perhaps the first."""
        row = self.rows[at]
        cells = [row[i] for i in self.values]
        cells = cells[1:] if len(cells) > 1 and not cells[0] else cells
        kinds = self.dialect.pattern(cells)
        if len(cells) > 2 and kinds.count(EMPTY) < len(kinds) / 2 and at == len(self.rows) - 1:
            kinds = kinds.replace(EMPTY, "")
        is_fact = (
            any(cell.endswith((":", "=")) for cell in cells)
            or (len(cells) == 1 and re.search(r"\w\s*[:：=]\s*\S", cells[0]))
            or (len(cells) < 3 and rates_in_line("\t".join(cells), "\t", self.dialect.decimal))
        )
        allowed = {TEXT, MISSING, NUMBER} if numbers_too else {TEXT, MISSING}
        return set(kinds) <= allowed and not is_fact

    def _is_distinct(self, at: int) -> bool:
        cells = [self.rows[at][i] for i in self.values if not _names_time(self.rows[at][i])]
        return len(set(cells)) == len(cells)

    def _find_names(self) -> int | None:
        last = len(self.rows) - 1
        is_units = [self._is_units(row) for row in self.rows]
        worded = [at for at in range(last, -1, -1) if self._could_name(at)]
        distinct = [at for at in worded if self._is_distinct(at) and not is_units[at]]
        if last in distinct and _names_time(self.rows[last][self.values[0]]):
            return last
        for at in range(last):
            has_units = is_units[at + 1] and not _UNIT_KEY.fullmatch(vocabulary.words(self.rows[at + 1][0]))
            if has_units and not is_units[at] and self._could_name(at, numbers_too=at + 1 == last):
                return at
        keyed = [at for at in distinct if _has_name_key(self.dialect.split(self.lines[at]))]
        if last in distinct and not keyed:
            return last
        # With only one or two columns, any line of a preamble looks like a row of names.
        if keyed or (distinct and (len(self.values) > 2 or all(is_units[distinct[0] + 1 :]))):
            return (keyed or distinct)[0]
        return (
            last if last in worded and (last == 0 or not is_units[last] or self._is_distinct(last)) else None
        )

    def _time_name(self, i: int) -> str:
        return self.rows[-1][i] if self.rows and _names_time(self.rows[-1][i]) else ""

    def _units(self) -> list[str]:
        """Each column's unit: from a row of units, else from the brackets of a name, else from a note."""
        units = [""] * self.width
        for at, row in enumerate(self.rows):
            is_keyed = bool(_UNIT_KEY.fullmatch(vocabulary.words(row[0])))
            is_below_names = at - 1 == self.names_at or (at == len(self.rows) - 1 and at != self.names_at)
            if self._is_units(row) and (is_keyed or is_below_names):
                found = [vocabulary.as_unit(cell) or cell for cell in ["" if is_keyed else row[0], *row[1:]]]
                if is_keyed and self.values[0] == 0 and sum(map(bool, found)) == 1:
                    found = [""] * self.values[-1] + [max(found)]  # One unit is the signal's, not the time's.
            elif at == len(self.rows) - 1 and self._could_name(at):
                found = [vocabulary.split_unit(cell)[1] for cell in row]
            else:
                continue
            found = [unit if ":" not in unit and unit != "-" else "" for unit in found]
            units = [unit or new for unit, new in zip(units, found + units, strict=False)]
        for row in map(self.dialect.split, self.notes):
            for key, value in pairwise(row):
                if _UNIT_KEY.fullmatch(vocabulary.words(key)):
                    units[self.values[-1]] = value
        return units

    def _keys_over_values(self) -> Iterator[str]:
        """A row of keys may stand over a row of their values. Yield each such pair, separated by a tab."""
        for above, below in pairwise(map(self.dialect.split, self.lines)):
            pairs = zip(above, below, strict=False)
            yield from (f"{key}\t{value}" for key, value in pairs if not re.search(r"\d", key))

    def _rates(self) -> list[tuple[Rate, ...]]:
        """The rates stated for each column: in its own cell of a row, else anywhere in the header."""
        separator, decimal = self.dialect.separator, self.dialect.decimal
        own: list[list[Rate]] = [[] for _ in range(self.width)]
        shared = [rate for line in self.notes for rate in rates_in_line(line, separator, decimal)]
        for line, row in zip(self.lines, self.rows, strict=True):
            texts = [f"{row[0]}\t{cell}" if self.dialect.kind(cell[:1]) == NUMBER else cell for cell in row]
            by_cell = [rates_in_line(text, "\t", decimal) for text in texts[: self.width]]
            if sum(map(bool, by_cell[1:])) > 1 and self.width > 2:
                own = [old + new for old, new in zip(own, by_cell, strict=True)]
                continue
            shared += rates_in_line(line, separator, decimal)
        for pair in self._keys_over_values():
            if self.dialect.kind(pair.rpartition("\t")[2]) == NUMBER:
                shared += rates_in_line(pair, "\t", decimal)
        return [tuple(rates or shared) for rates in own]


def _has_name_key(cells: Sequence[str]) -> bool:
    return bool(cells and _NAME_KEY.fullmatch(vocabulary.words(cells[0])))


def _names_time(cell: str) -> bool:
    stem, unit = vocabulary.split_unit(cell)
    return bool(vocabulary.TIME_WORD.fullmatch(vocabulary.words(stem)) or vocabulary.seconds_in(unit))
