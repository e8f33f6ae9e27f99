"""Where the block of numbers begins in a text, and what each of its columns holds."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from millwatch.errors import MillwatchError
from millwatch.recordings.formats.text.dialect import (
    CLOCK,
    DATE,
    EMPTY,
    MISSING,
    NUMBER,
    TEXT,
    Dialect,
    find_dialect,
)

HEAD_CHARACTERS = 1 << 19
MAX_FIELDS = 1024

_JUDGED_CHARACTERS = 4096
_VALUES = (NUMBER, CLOCK)


@dataclass(frozen=True)
class Layout:
    """The data begins at line `start`, from 0. `kinds` has a letter a column; EMPTY may yet get numbers.

    `is_plain` says that the numbers need no trimming or ungrouping. `has_side_notes` says that the header goes
    on beside the data, in columns of its own.
    """

    dialect: Dialect
    start: int
    kinds: str
    is_plain: bool = True
    has_side_notes: bool = False

    def fits(self, pattern: str) -> bool:
        """Whether a row with this pattern is a row of data."""
        pairs = list(zip(self.kinds, pattern, strict=False))
        if self.kinds[0] == EMPTY and pattern[:1] == TEXT:
            return False
        wanted = [(kind, got) for kind, got in pairs if kind in _VALUES]
        return all(got in (kind, MISSING, EMPTY) for kind, got in wanted) and any(
            got != EMPTY for _, got in wanted
        )


def is_comment(line: str) -> bool:
    return bool(re.match(r"\s*(?:#(?![A-Z/0]+[!?]?(?:[\t,;|]|$))|%|//)", line))


def find_layout(lines: Sequence[str]) -> Layout | None:
    """The layout of a text that begins with `lines`, or None if they hold no numbers."""
    filled = [line for line in lines if line.strip(" \t,;|") and not is_comment(line)]
    if not filled:
        return None
    n_judged = min(200, max(12, _JUDGED_CHARACTERS * len(filled) // sum(map(len, filled))))
    # Evenly spread, the judged lines are mostly data, however long the preamble or the footer.
    judged = filled[:: max(1, len(filled) // n_judged) | 1][:-1] + filled[-1:]
    dialect = find_dialect(judged, filled[:200])
    kinds = _body_kinds([dialect.pattern(dialect.split(line)) for line in judged])
    if kinds is None:
        return None
    has_side_notes = bool(re.match(r"[.t]{2,}n\.*n", kinds)) and EMPTY in kinds[: kinds.index(NUMBER)]
    if has_side_notes:
        kinds = kinds.replace(EMPTY, TEXT)
    start = _find_start(lines, Layout(dialect, 0, kinds))
    if start is None:
        return None
    rows = [dialect.split(line) for line in lines[start : start + n_judged] + judged]
    rows = [(cells, dialect.pattern(cells)) for cells in rows]
    rows = [(cells, pattern) for cells, pattern in rows if Layout(dialect, start, kinds).fits(pattern)]
    kinds = _widened(kinds, [pattern for _, pattern in rows], has_side_notes)
    numbers = "".join(
        c for cells, pattern in rows for c, k in zip(cells, pattern, strict=True) if k == NUMBER
    )
    is_padded = dialect.separator != " " and any(
        re.search(rf"[\d.] +(?:{re.escape(dialect.separator)}|$)", line)
        for line in judged[len(judged) // 2 :]
    )
    is_plain = not is_padded and not set(numbers) & set(dialect.grouping + "−dD")
    return Layout(dialect, start, kinds, is_plain, has_side_notes)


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
    return max(counts, key=lambda shape: counts[shape]).replace(DATE, TEXT)


def _widened(kinds: str, patterns: Sequence[str], has_side_notes: bool) -> str:
    """`kinds` with the columns that only some rows fill."""
    widened = []
    for i in range(max(map(len, patterns))):
        seen = {pattern[i] for pattern in patterns if i < len(pattern)} - {EMPTY, MISSING}
        if i < len(kinds) and kinds[i] != EMPTY:
            widened.append(kinds[i])
        elif has_side_notes or seen & {TEXT, DATE}:
            widened.append(TEXT)
        else:
            widened.append(CLOCK if CLOCK in seen else EMPTY)
    return "".join(widened)


def _find_start(lines: Sequence[str], layout: Layout) -> int | None:
    """The first line of the first real run of data. A row or two of numbers may be part of the preamble."""
    dialect = layout.dialect
    columns = [i for i, kind in enumerate(layout.kinds) if kind in _VALUES]
    enough = 3 if len(columns) > 1 else 8
    start, length, best, best_length = None, 0, None, 0
    for i, line in enumerate(lines):
        pattern = dialect.pattern(dialect.split(line))
        if not pattern.strip(EMPTY) or is_comment(line):
            continue
        is_other_width = not columns[-1] < len(pattern) or NUMBER in pattern[len(layout.kinds) :]
        if layout.fits(pattern) and not (start is None and _is_preamble(lines, i, layout, is_other_width)):
            start, length = i if start is None else start, length + 1
            if length >= best_length:
                best, best_length = start, length
            if length >= enough:
                break
        elif start is not None and NUMBER in pattern[:1]:
            return start  # A damaged row among the first, which reading will report.
        else:
            start, length = None, 0
            if _is_damaged_row(pattern, layout) and _is_data(lines[i + 1 : i + 2], layout) and i:
                start, length = i, 1
    return best


def _is_data(lines: Sequence[str], layout: Layout) -> bool:
    return any(layout.fits(layout.dialect.pattern(layout.dialect.split(line))) for line in lines)


def _is_damaged_row(pattern: str, layout: Layout) -> bool:
    same = sum(kind == got == NUMBER for kind, got in zip(layout.kinds, pattern, strict=False))
    return pattern[0] == NUMBER and len(pattern) == len(layout.kinds) and same > 1


def _is_preamble(lines: Sequence[str], i: int, layout: Layout, is_other_width: bool) -> bool:
    """Whether a first row that fits is no data: a rule, a row of another width, or the columns' numbers."""
    dialect = layout.dialect
    row = dialect.split(lines[i])
    cells = [cell for cell in row if cell]
    below = [dialect.split(line) for line in lines[i + 1 : i + 9] if line.strip(" \t,;|")]
    if not re.search(r"\w", lines[i]):
        return True
    if is_other_width:
        return sum(len(other) == len(row) for other in below) < min(2, len(below))
    if len(cells) < 2 or not any(cells == [str(first + k) for k in range(len(cells))] for first in (0, 1)):
        return False
    times = [dialect.value(other[0], dialect.kind(other[0])) for other in [row, *below[:2]]]
    if len(times) == 3 and abs(times[0] - 2 * times[1] + times[2]) < 0.1 * (times[1] - times[0]):
        return False  # The row goes with those below it, as the first of a time column.
    return bool(below) and (len(cells) > 3 or all(dialect.decimal in "".join(other) for other in below))


def check_width(n_names: int, layout: Layout, example: str) -> None:
    """Refuse rows with unquoted decimal commas between commas, which give two cells for each name."""
    n_cells = len(layout.kinds.rstrip(EMPTY))
    if layout.dialect == Dialect(",", ".") and n_names < n_cells <= 2 * n_names and "." not in example:
        raise MillwatchError(
            f"its rows have {n_cells} cells under {n_names} names, so commas may be both separator and decimal "
            "mark. Save it with another separator."
        )
