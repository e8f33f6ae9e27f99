"""Where the block of numbers begins in a text, and what each of its columns holds."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np

from millwatch.recordings.formats.text.dialect import (
    CLOCK,
    DATE,
    EMPTY,
    MISSING,
    NUMBER,
    SHEET_ERROR,
    TEXT,
    Dialect,
    find_dialect,
)
from millwatch.recordings.recording import MAX_CHANNELS

HEAD_CHARACTERS = 1 << 19

_JUDGED_CHARACTERS = 4096
_SPREAD_LINES = 400
_COMMENT = re.compile(rf"\s*(?!{SHEET_ERROR})(?:#|%|//)")


@dataclass(frozen=True)
class Layout:
    """The data begins at line `start`, counted from 0. `kinds` has a letter for each column, and an EMPTY one may
    get numbers later.

    `n_trailing` counts the empty cells that end a row. `has_side_notes` says that the header goes on beside
    the data, in columns of its own. Where `blank_is_missing`, an empty line among the data is a missing sample.
    """

    dialect: Dialect
    start: int
    kinds: str
    n_trailing: int = 0
    has_side_notes: bool = False
    blank_is_missing: bool = False
    notes: tuple[str, ...] = ()

    @cached_property
    def values(self) -> list[int]:
        """The columns that hold a number or a clock in most rows."""
        return [i for i, kind in enumerate(self.kinds) if kind in (NUMBER, CLOCK)]

    def fits(self, pattern: str) -> bool:
        """Whether a row with this pattern is a row of data."""
        if self.kinds[0] == EMPTY and pattern[:1] == TEXT:
            return False
        filled = [i for i in self.values if i < len(pattern) and pattern[i] != EMPTY]
        return bool(filled) and all(pattern[i] in (self.kinds[i], MISSING) for i in filled)


def is_comment(line: str) -> bool:
    """Whether a line begins with a comment's mark, and not with a spreadsheet's #N/A."""
    return bool(_COMMENT.match(line))


def _is_filled(line: str) -> bool:
    return bool(line.strip(" \t,;|"))


def find_layout(lines: Sequence[str]) -> Layout | None:
    """The layout of a text that begins with `lines`, or None if they hold no numbers."""
    # Lines that are spread evenly over the text are mostly data, however long the preamble or the footer is.
    spread = list(filter(_is_filled, lines[:: len(lines) // _SPREAD_LINES | 1])) or list(
        filter(_is_filled, lines)
    )
    if not spread:
        return None
    n_judged = min(200, max(12, _JUDGED_CHARACTERS * len(spread) // sum(map(len, spread))))
    judged = [*spread[:: len(spread) // n_judged | 1][:-1], next(filter(_is_filled, reversed(lines)))]
    judged = [line for line in judged if not is_comment(line)]
    dialect = find_dialect(judged, list(islice(filter(_is_filled, lines), 200)))
    patterns = list(map(dialect.line_pattern, judged))
    kinds = _body_kinds(patterns)
    if kinds is None:
        return None
    has_side_notes = bool(re.match(r"[.t]{2,}n\.*n", kinds)) and EMPTY in kinds[: kinds.index(NUMBER)]
    rough = Layout(dialect, 0, kinds.replace(EMPTY, TEXT) if has_side_notes else kinds)
    start = _find_start(lines, rough)
    if start is None:
        return None
    first = map(dialect.line_pattern, lines[start : start + n_judged])
    patterns = list(filter(rough.fits, {*first, *patterns}))
    n_named = max(
        (len(dialect.line_pattern(line).rstrip(EMPTY)) for line in lines[max(start - 3, 0) : start]),
        default=0,
    )
    kinds = _widened(rough.kinds, patterns, n_named, has_side_notes)
    n_trailing = max(map(len, [kinds, *patterns])) - len(kinds)
    # In a single column, an empty cell is an empty line. Some programs put one after every line, though.
    body = "\n".join(lines[start : start + _SPREAD_LINES]).rstrip().split("\n")
    blank_is_missing = len(kinds) == 1 and sum(map(_is_filled, body)) > 0.6 * len(body)
    notes = tuple(_doubts(lines, start, dialect, kinds))
    return Layout(
        dialect, start, kinds, min(n_trailing, MAX_CHANNELS), has_side_notes, blank_is_missing, notes
    )


def _doubts(lines: Sequence[str], start: int, dialect: Dialect, kinds: str) -> Iterator[str]:
    """Where the data begins, a row with more numbers than the others may be a sample or a part of the header."""
    if NUMBER in dialect.line_pattern(lines[start])[len(kinds) :]:
        yield (
            f"line {start + 1} has more numbers than the others. The extra numbers are taken for settings and left "
            "out."
        )
    above = dialect.line_pattern(lines[start - 1]).rstrip(EMPTY) if start else ""
    if set(above) == {NUMBER} and len(above) > len(kinds):
        yield f"line {start} has more numbers than the others, and is taken for a header."


def _body_kinds(patterns: Sequence[str]) -> str | None:
    """What each column holds in most rows. Rows that begin with a word are data only if no others are."""
    numeric = [pattern for pattern in patterns if NUMBER in pattern]
    led_by_value = [pattern for pattern in numeric if pattern.lstrip(EMPTY)[0] != TEXT]
    if len(led_by_value) < min(3, len(numeric) / 8) or not led_by_value:
        led_by_value = numeric if len(numeric) > len(patterns) / 2 and len(numeric) > 3 else led_by_value
    if not led_by_value:
        return None
    shapes = [pattern.replace(MISSING, NUMBER).rstrip(EMPTY) for pattern in led_by_value]
    counts = Counter(reversed(shapes))
    usual = max(counts, key=lambda shape: counts[shape]).replace(DATE, TEXT)
    # A column with many numbers among its words is a channel with bad cells, and must not be skipped as text.
    alike = [shape for shape in shapes if len(shape) == len(usual)]
    is_mixed = [column.count(NUMBER) > max(3, len(alike) / 5) for column in zip(*alike, strict=True)]
    return "".join(
        NUMBER if kind == TEXT and mixed else kind for kind, mixed in zip(usual, is_mixed, strict=True)
    )


def _widened(kinds: str, patterns: Sequence[str], n_named: int, has_side_notes: bool) -> str:
    """Add to `kinds` the columns that only some rows fill. Beyond the last usual column, only named ones are kept."""
    widened = []
    for i in range(max(map(len, [kinds, *patterns]))):
        seen = {pattern[i] for pattern in patterns if i < len(pattern)} - {EMPTY, MISSING}
        if i < len(kinds) and kinds[i] != EMPTY:
            widened.append(kinds[i])
        elif has_side_notes or seen & {TEXT, DATE}:
            widened.append(TEXT)
        else:
            widened.append(CLOCK if CLOCK in seen else EMPTY)
    whole = "".join(widened)
    return whole[: max(len(whole.rstrip(EMPTY)), n_named)]


def _find_start(lines: Sequence[str], layout: Layout) -> int | None:
    """The first line of the first real run of data. A row or two of numbers may be part of the preamble."""
    width = len(layout.kinds)
    enough = 3 if len(layout.values) > 1 else 8
    start, length, best, best_length = None, 0, None, 0
    above, is_under_names = "", False
    for i, line in enumerate(lines):
        pattern = layout.dialect.line_pattern(line).rstrip(EMPTY)
        if not pattern or is_comment(line):
            continue
        if start is None:
            is_under_names = above == TEXT * width
        above = pattern
        if layout.fits(pattern) and (start is not None or not _is_preamble(lines, i, layout, is_under_names)):
            start, length = i if start is None else start, length + 1
            if length >= best_length:
                best, best_length = start, length
            if length >= enough:
                break
            continue
        # A damaged row among the first belongs to the data, so that reading reports it.
        is_like_data = len(pattern) == width and (NUMBER in pattern or CLOCK in pattern)
        if start is not None and start == best and is_like_data and (is_under_names or pattern[0] == NUMBER):
            return start
        is_damaged = len(pattern) == width and _has_one_typo(line, layout, is_under_names)
        start, length = (i, 1) if is_damaged else (None, 0)
    return best


def _has_one_typo(line: str, layout: Layout, is_under_names: bool) -> bool:
    """Whether a line is a row of data but for one cell. A key beside its values is not."""
    cells = layout.dialect.split(line)
    bad = [i for i in layout.values if layout.dialect.kind(cells[i]) != layout.kinds[i]]
    if len(bad) != 1 or len(layout.values) < (2 if is_under_names else 3):
        return False
    return bad[0] > 0 or (is_under_names and bool(re.search(r"\d[.,．]\d|^[\W\d]+$", cells[0])))


def _goes_with(row: Sequence[str], below: Sequence[str], layout: Layout) -> bool:
    """Whether a row begins as those below it do: with values of their size, and with fractions if they have them."""
    dialect = layout.dialect
    rows = [
        dialect.split(line)
        for line in below
        if dialect.line_pattern(line).startswith(layout.kinds.rstrip(EMPTY))
    ]
    if len(rows) < 8 or not layout.fits(dialect.line_pattern(below[0])):
        return False
    values = np.array(
        [[dialect.value(each[i], dialect.kind(each[i])) for i in layout.values] for each in [row, *rows]]
    )
    own, others = values[0], values[1:]
    is_near = np.abs(own - np.median(others, axis=0)) <= 2 * np.ptp(others, axis=0)
    return bool(is_near.all() and ((own % 1).any() or not own.any() or not (others % 1).any()))


def _is_preamble(lines: Sequence[str], i: int, layout: Layout, is_under_names: bool) -> bool:
    """Whether a first row that fits the layout is still not data: a line of dashes, a row of another width, or
    column numbers.
    """
    dialect = layout.dialect
    row = dialect.split(lines[i])
    cells = [cell for cell in row if cell]
    below = [dialect.split(line) for line in lines[i + 1 : i + 9] if _is_filled(line)]
    if not re.search(r"\w", lines[i]):
        return True
    if is_under_names:
        return False
    if len(row) <= layout.values[-1] or NUMBER in dialect.pattern(row[len(layout.kinds) :]):
        is_odd = sum(len(other) == len(row) for other in below) < min(2, len(below))
        return is_odd and not (
            len(row) > layout.values[-1] and _goes_with(row, lines[i + 1 : i + 65], layout)
        )
    # A spreadsheet pads a title, or a rate, to the full width with empty cells.
    if len(cells) < len(layout.values) / 2 and i == 0:
        return all(sum(map(bool, other)) > len(cells) for other in below) and len(cells) == 1
    if len(cells) < 2 or not any(cells == [str(first + k) for k in range(len(cells))] for first in (0, 1)):
        return False
    times = [dialect.value(other[0], dialect.kind(other[0])) for other in [row, *below[:2]]]
    if len(times) == 3 and abs(times[0] - 2 * times[1] + times[2]) < 0.1 * (times[1] - times[0]):
        return False  # The row goes with those below it, as the first of a time column.
    return bool(below) and (len(cells) > 3 or all(dialect.decimal in "".join(other) for other in below))
