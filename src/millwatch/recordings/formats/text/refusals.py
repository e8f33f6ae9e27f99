"""Tables that would parse without an error, and give wrong samples."""

import re
from collections.abc import Sequence

from millwatch.errors import MillwatchError
from millwatch.recordings.columns.kinds import TURN_ROWS, TURNS, takes_turns
from millwatch.recordings.columns.vocabulary import as_unit
from millwatch.recordings.formats.text.dialect import EMPTY, TEXT, Dialect
from millwatch.recordings.formats.text.layout import Layout
from millwatch.recordings.recording import MAX_CHANNELS


def check_readable(lines: Sequence[str], layout: Layout) -> None:
    """Refuse a table, given by its first lines, that cannot be read as it was meant."""
    dialect = layout.dialect
    if len(layout.kinds) > MAX_CHANNELS:
        raise MillwatchError(
            f"it has {len(layout.kinds)} columns; the limit is {MAX_CHANNELS}. Export fewer channels."
        )
    if TEXT in layout.kinds and not layout.has_side_notes:
        rows = [dialect.split(line) for line in lines[layout.start : layout.start + TURN_ROWS]]
        rows = [row for row in rows if layout.fits(dialect.pattern(row))]
        for i in (i for i, kind in enumerate(layout.kinds) if kind == TEXT):
            _check_words([row[i] for row in rows if i < len(row)])
    if layout.start and dialect == Dialect(",", ".") and "." not in lines[layout.start]:
        names = dialect.line_pattern(lines[layout.start - 1]).rstrip(EMPTY)
        if set(names) == {TEXT} and 1 < len(names) < len(layout.kinds) <= 2 * len(names):
            raise MillwatchError(
                f"its rows have {len(layout.kinds)} cells under {len(names)} names, so commas may be both "
                "separator and decimal mark. Save it with another separator."
            )


def _check_words(cells: Sequence[str]) -> None:
    """Columns of words are skipped. So refuse one that is really a channel, or that says which channel each row
    belongs to.
    """
    if takes_turns(cells):
        raise MillwatchError(TURNS)
    if len(rows := [cell for cell in set(cells) if re.search(r"[,;|][-+]?\d+\.\d", cell)]) > max(
        1, len(cells) / 2
    ):
        raise MillwatchError(
            f"its numbers carry units or words, as in '{min(rows)[:50]}'. Put those in the header."
        )
    numbers = [re.fullmatch(r"[-+]?\d+[.,]\d+(?:[eE][-+]?\d+)? ?(.*)", cell) for cell in set(cells)]
    numbers = [match for match in numbers if match and (not match[1] or as_unit(match[1]))]
    if len(numbers) > max(1, len(set(cells)) / 2) and (example := max(numbers, key=str)):
        if example[1]:
            raise MillwatchError(
                f"its numbers carry units, as in '{example[0]}'. Put the unit in the header."
            )
        raise MillwatchError(
            f"its columns mix decimal points and commas, as in '{example[0]}'. Use one mark."
        )
