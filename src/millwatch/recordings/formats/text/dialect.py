"""How a text table separates its cells and writes its numbers."""

import csv
import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import compress

from millwatch.errors import MillwatchError

SEPARATORS = ("\t", ";", ",", "|", " ")

# What a cell holds. A row's pattern has one of these letters for each cell.
NUMBER, CLOCK, DATE, MISSING, EMPTY, TEXT = "ncdm.t"

# Hours, minutes, seconds, their fraction, and AM or PM. A time zone does not matter to a step.
CLOCK_PATTERN = (
    r"(?:^|[ T_-])(?:(\d{1,2}):)?(\d{1,2}):(\d\d)(?:[.,:](\d+))? ?([AaPp][Mm])?"
    r" ?(?:Z|UTC|GMT)?(?:[+-]\d\d(?::?\d\d)?)?$"
)
_DATE = (
    r"\d{1,4}[-/.年](?:\d{1,2}|[^\W\d]{3,9})[-/.月]\d{1,4}日?"
    r"|\d{1,2} [^\W\d]{3,9}\.? \d{4}|[^\W\d]{3,9} \d{1,2},? \d{4}|\d+ days?"
)
_IS_DATE = re.compile(_DATE)
_IS_CLOCK = re.compile(rf"(?:{_DATE}|\d{{8}})?,? *{CLOCK_PATTERN}")
SHEET_ERROR = r"#(?:N/A|NV|DIV/0!|VALUE!|WERT!|NUM!|REF!|NULL!|NAME\?)"
MISSING_PATTERN = (
    r"(?i)^[-+]?(?:nan|nat|na|n/a|n\.a\.|null|none|nil|missing|over|ovl|overload|overflow|burnout"
    rf"|[-–—?]{{1,3}}|[*+]+|\d[.,]#\w+|{SHEET_ERROR})$"
)
_IS_MISSING = re.compile(MISSING_PATTERN)
_THREE_DECIMALS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_AS_ONES = bytes.maketrans(b"23456789", b"11111111")


@dataclass(frozen=True)
class Dialect:
    """A separator, where a space stands for any run of blanks, and a decimal mark."""

    separator: str
    decimal: str

    @cached_property
    def grouping(self) -> str:
        """The characters that may separate thousands."""
        return ("," if self.decimal == "." else ".") + " '’\u00a0\u202f"

    @cached_property
    def _number(self) -> re.Pattern[str]:
        mark, grouping = re.escape(self.decimal), re.escape(self.grouping)
        whole = rf"(?:[1-9]\d{{0,2}}(?:[{grouping}]\d{{3}})+|\d+)"
        return re.compile(
            rf"[-+−]?(?:(?:{whole}(?:{mark}\d*)?|{mark}\d+)(?:[ed][-+−]?\d+)?|inf(?:inity)?|∞)", re.I | re.A
        )

    @cached_property
    def _plain(self) -> dict[int, str | None]:
        return str.maketrans(
            {**dict.fromkeys(self.grouping), self.decimal: ".", "−": "-", "∞": "inf", "d": "e", "D": "e"}
        )

    def split(self, line: str) -> list[str]:
        if '"' in line:
            text = line.replace("\t", " ").strip() if self.separator == " " else line
            try:
                cells = next(csv.reader([text], delimiter=self.separator, skipinitialspace=True))
            except csv.Error:
                return [line]
        else:
            cells = line.split(None if self.separator == " " else self.separator)
        return [cell.strip().strip("\0\x1a\ufeff") for cell in cells]

    def kind(self, cell: str) -> str:
        if not cell:
            return EMPTY
        if self._number.fullmatch(cell):
            return NUMBER
        if _IS_MISSING.fullmatch(cell):
            return MISSING
        return CLOCK if _IS_CLOCK.fullmatch(cell) else DATE if _IS_DATE.fullmatch(cell) else TEXT

    def pattern(self, cells: Sequence[str]) -> str:
        kinds = {cell: self.kind(cell) for cell in set(cells)}
        return "".join(map(kinds.__getitem__, cells))

    def line_pattern(self, line: str) -> str:
        return _judged(self, _shape(line))[0]

    def value(self, cell: str, kind: str) -> float:
        """A number, or a clock's seconds since midnight; NaN for any other kind."""
        if kind == NUMBER:
            return float(cell.translate(self._plain))
        if kind != CLOCK or not (match := re.search(CLOCK_PATTERN, cell)):
            return math.nan
        hours, minutes, seconds, fraction, half = match.groups()
        hour = int(hours or 0) % 12 + 12 * (half.lower() == "pm") if half else int(hours or 0)
        return hour * 3600 + int(minutes) * 60 + float(f"{seconds}.{fraction or 0}")


def find_dialect(lines: Sequence[str], above: Sequence[str]) -> Dialect:
    """Find the dialect under which the most digits in `lines` belong to numbers. `above` are the file's first lines."""
    text = "\n".join(lines)
    separators = [separator for separator in SEPARATORS if separator in text] + ["\t"] * ("\t" not in text)
    decimals = ".," if "," in text else "."
    shapes = Counter(map(_shape, lines)).items()
    scores = {
        dialect: sum(_judged(dialect, shape)[1] * count for shape, count in shapes)
        for dialect in (Dialect(separator, mark) for separator in separators for mark in decimals)
    }
    best, *tied = [dialect for dialect, score in scores.items() if score == max(scores.values())]
    if not scores[best]:
        return best
    if best.separator == "," and any(other.separator != "," and other.decimal == "," for other in tied):
        rival = next(other for other in tied if other.separator != "," and other.decimal == ",")
        if _commas_are_decimal(lines, above):
            return rival
    if Dialect(best.separator, ",") in tied:
        return Dialect(best.separator, _decimal_mark(best, lines))
    return best


def _shape(line: str) -> bytes:
    """Replace most digits by 1, which changes no cell's kind. A table's rows then have few distinct shapes, which
    are cached.
    """
    return line.encode().translate(_AS_ONES).replace(b"10", b"11").replace(b"10", b"11")


def _judge(dialect: Dialect, shape: bytes) -> tuple[str, int]:
    """The pattern of a line, and a score for how many of its digits the dialect makes sense of."""
    cells = dialect.split(shape.decode())
    kinds = dialect.pattern(cells)
    values = (NUMBER, CLOCK, DATE)
    # Words and numbers with spaces between them are a sentence, which must not outweigh a real separator.
    if dialect.separator == " " and 2 * kinds.count(TEXT) >= len(kinds) and kinds[:1] not in values:
        return kinds, 0
    read = "".join(compress(cells, map(values.__contains__, kinds)))
    return kinds, (read.count("0") + read.count("1")) * (1 if kinds.lstrip(EMPTY)[:1] == TEXT else 100)


_remembered = lru_cache(4096)(_judge)


def _judged(dialect: Dialect, shape: bytes) -> tuple[str, int]:
    return (_remembered if len(shape) < 256 else _judge)(dialect, shape)


def _commas_are_decimal(lines: Sequence[str], above: Sequence[str]) -> bool:
    """Whether rows like `1,25` are one column with a decimal comma, not two of whole numbers."""
    pairs = [
        line.strip().split(",") for line in lines if re.fullmatch(r"\s*[-+]?\d+,\d+([eE][-+]?\d+)?\s*", line)
    ]
    if not pairs or any('"' in line for line in lines[-3:]):
        return False
    if any(whole == "-0" or re.match(r"0\d|.*[eE]", fraction) for whole, fraction in pairs):
        return True
    titles = [line for line in above if re.search(r"[^\W\deE]", line)]
    if titles:
        return "," not in titles[-1].rstrip(", ")
    firsts = [int(whole) for whole, _ in pairs[-50:]]
    if len(firsts) > 3 and firsts == list(range(firsts[0], firsts[0] + len(firsts))):
        return False
    raise MillwatchError(
        f"'{','.join(pairs[0])}' may be one number with a decimal comma, or two numbers. "
        "Add a first line with the channels' names."
    )


def _decimal_mark(dialect: Dialect, lines: Sequence[str]) -> str:
    """Find the decimal mark of a table whose numbers all have three digits after the mark, as thousands would."""
    rows = [dialect.split(line) for line in lines]
    rows = [cells for cells in rows if NUMBER in dialect.pattern(cells[-1:] + cells[:2])]
    marked = [(i, cell) for cells in rows for i, cell in enumerate(cells) if _THREE_DECIMALS.fullmatch(cell)]
    if not marked:
        return "."
    i, example = marked[0]
    if sum(bool(re.fullmatch(r"-?\d{2,3}", cells[i])) for cells in rows if i < len(cells)) > 1:
        raise MillwatchError(
            f"the mark in '{example}' may be a decimal mark or a thousands separator. Save the file without "
            "thousands separators."
        )
    return example[-4]
