"""Which columns of an export hold times, and which hold each tag.

A wide export has one column for each tag, after one shared column of times or each after its own. A long export has
a row for each tag and time, with the tag's name in a column.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import tzinfo
from functools import cached_property

import polars as pl

from millwatch.recordings.clock.dates import dates_in, is_time_of_day, stamp_in_cell
from millwatch.recordings.clock.zones import fixed_zone
from millwatch.recordings.columns.vocabulary import words
from millwatch.recordings.historian.sheets import Sheet
from millwatch.recordings.historian.stamps import UNIX_TIME, Stamps
from millwatch.recordings.historian.values import GOOD, looks_like_numbers, unit_in

_TIME = re.compile(r"time|date|stamp|^ts$|zeit|datum|fecha|hora|heure|data\b|时间|日期|время|дата")
_TAG = re.compile(
    r"(?:pi |ip )?(?:tag|point|item|variable|signal|attribute|parameter|metric)? ?(?:name|id|path)?|位号|测点"
)
_VALUE = re.compile(r"(?:\w+ )*(?:v ?)?(?:values?|val|wert|messwert|valor|valeur|reading)|数?值")
_GENERIC = re.compile(r"values?|val|wert|messwert|valor|valeur|pv|数?值|")
_QUALITY = re.compile(r"(?:\w+ )*(?:\w*quality|qualität|status|questionable|质量)")
_UNIT = re.compile(r"(?:eng(?:ineering)? ?)?units?(?: of measure)?|uom|eu|einheit|unidad|unité|单位")
_NOTE = re.compile(r"desc\w*|comments?|notes?|remarks?|no|nr|row|index|unnamed \d+")
_MOST_TAGS = 100_000


@dataclass(frozen=True, eq=False)
class TimeColumn:
    texts: pl.Series
    stated_zone: tzinfo | None
    order: str | None

    @cached_property
    def stamps(self) -> Stamps:
        return Stamps.of(self.texts, self.stated_zone, self.order)


@dataclass(frozen=True, eq=False)
class TagColumn:
    """Where a tag's cells lie. They are read only if it is asked for."""

    name: str
    unit: str
    times: TimeColumn
    cells: pl.Series
    quality: pl.Series | None
    sheet: Sheet
    aliases: tuple[str, ...] = ()
    """Its whole header, and any description above or below that."""
    names: pl.Series | None = field(default=None, repr=False)
    """In a long export, the tag of each row."""


def tags_in(sheet: Sheet, order: str | None) -> list[TagColumn]:
    columns = [column for column in sheet.cells.get_columns() if column.null_count() < len(column)]
    header = _Header(sheet, columns)
    times = dict(_time_columns(columns, header, order))
    used = {i for indices in times for i in indices}
    others = [column for column in columns if int(column.name) not in used]
    if not times or not others:
        return []
    first = next(iter(times.values()))
    return _long(sheet, header, first, others) or list(_wide(sheet, header, times, others))


class _Header:
    """The rows above the data. One of them names the columns; others may hold a title, descriptions or units."""

    def __init__(self, sheet: Sheet, columns: list[pl.Series]) -> None:
        indices, self._rows = [int(column.name) for column in columns], sheet.head[-6:]

        def rank(at: int) -> tuple[bool, bool, int, int]:
            cells = [self._rows[at][i] for i in indices if self._rows[at][i]]
            is_units = all(unit_in(cell) or _UNIT.fullmatch(words(cell)) for cell in cells)
            is_title = len(cells) < 2 <= len(indices) - 1 or any(map(stamp_in_cell, cells))
            return not (is_units or is_title), any(_TIME.search(words(x)) for x in cells), len(cells), at

        self._at = max(range(len(self._rows)), key=rank, default=0)

    def text(self, column: pl.Series) -> str:
        return self._rows[self._at][int(column.name)] if self._rows else ""

    def says(self, pattern: re.Pattern[str], column: pl.Series) -> bool:
        return bool((name := words(self.text(column)[:100])) and pattern.fullmatch(name))

    def others(self, index: int) -> list[str]:
        """The other cells over a column, from the nearest above the names upwards, and then those below."""
        rows = [*reversed(self._rows[: self._at]), *self._rows[self._at + 1 :]]
        return [row[index] for row in rows if row[index]]

    def unit(self, index: int) -> str:
        rows = [row for at, row in enumerate(self._rows) if at != self._at and row[index]]
        named = [row[index] for row in rows if _UNIT.fullmatch(words(row[0]))]
        return next(filter(None, [*named, *(unit_in(row[index]) for row in rows)]), "")


def _time_columns(
    columns: list[pl.Series], header: _Header, order: str | None
) -> Iterator[tuple[tuple[int, ...], TimeColumn]]:
    """Each column of times, or pair of a date and a time of day, by its indices."""
    has_one, day = False, None
    for column in columns:
        sample, name = column.drop_nulls().head(20).to_list(), header.text(column)
        zone = re.search(r"(?<![a-z])(?:utc|gmt)(?: ?[-+]\d\d?(?::?\d\d)?)?(?![a-z])", name.lower())
        stated, index = fixed_zone(zone[0]) if zone else None, int(column.name)
        # A number is a time only where one is expected, since a bearing's pressure may be 46,000 too.
        may_be_number = bool(_TIME.search(words(name[:100]))) or not has_one
        has_numbers = all(re.fullmatch(r"[\d.,]+", cell) and cell.count(".") < 2 for cell in sample)
        n_stamps = sum(bool(stamp_in_cell(cell) or re.fullmatch(UNIX_TIME, cell)) for cell in sample)
        dates = [cell.removesuffix(" 00:00:00") for cell in sample]
        following = next((other for other in columns if int(other.name) == index + 1), None)
        if day is not None:
            texts = day.str.strip_suffix(" 00:00:00") + " " + column
            yield (index - 1, index), TimeColumn(texts, stated, order)
            has_one, day = True, None
        elif following is not None and _mostly(map(dates_in, dates)) and _are_times_of_day(following):
            day = column
        elif (2 * n_stamps >= len(sample) and (may_be_number or not has_numbers)) or (
            not has_one and not has_numbers and _mostly(map(dates_in, dates))
        ):
            yield (index,), TimeColumn(column, stated, order)
            has_one = True


def _mostly(findings: Iterator[object]) -> bool:
    found = list(map(bool, findings))
    return 2 * sum(found) > len(found)


def _are_times_of_day(column: pl.Series) -> bool:
    return _mostly(map(is_time_of_day, column.drop_nulls().head(20)))


def _is_quality(column: pl.Series, header: _Header) -> bool:
    """Whether a column holds qualities. `Mill status` may be a tag, so a name with `status` counts only if the cells
    say good or bad, or if it is that word alone over a constant column.
    """
    name, sample = words(header.text(column)[:100]), column.drop_nulls().head(1000)
    if name and not _QUALITY.fullmatch(name):
        return False
    has_verdicts = 2 * sample.str.contains(f"{GOOD}|^bad").sum() > len(sample)
    return (
        has_verdicts
        or (bool(name) and not name.endswith("status"))
        or (name == "status" and sample.n_unique() < 2)
    )


def _long(sheet: Sheet, header: _Header, times: TimeColumn, others: list[pl.Series]) -> list[TagColumn]:
    def named(pattern: re.Pattern[str]) -> pl.Series | None:
        return next((column for column in others if header.says(pattern, column)), None)

    values, units, names = named(_VALUE), named(_UNIT), named(_TAG)
    rest = [column for column in others if column is not values and column is not units]
    quality = next((x for x in rest if header.says(_QUALITY, x) or _is_quality(x, header)), None)
    rest = [column for column in rest if column is not quality and not header.says(_NOTE, column)]
    if names is None or (looks_like_numbers(names) and values is None):
        has_no_names = not any(map(header.text, others))
        texts = [column for column in rest if not looks_like_numbers(column)]
        names = (
            texts[0]
            if texts and (has_no_names or (values is not None and header.says(_GENERIC, values)))
            else None
        )
    if values is None:
        values = next((column for column in rest if column is not names), None) if len(rest) == 2 else None
    if names is None or values is None or names.n_unique() > _MOST_TAGS:
        return []
    unit_of: dict[str, str] = {}
    if units is not None:
        unit_of = dict(pl.DataFrame([names, units]).drop_nulls().unique(names.name).iter_rows())
    tags = []
    for text in names.filter(values.is_not_null()).drop_nulls().unique(maintain_order=True):
        if text != header.text(names):
            name, unit = _name_and_unit(text)
            unit = unit_of.get(text) or unit or _name_and_unit(header.text(values))[1]
            tags.append(TagColumn(name, unit, times, values, quality, sheet, (text,), names))
    return tags


def _wide(
    sheet: Sheet, header: _Header, times: dict[tuple[int, ...], TimeColumn], others: list[pl.Series]
) -> Iterator[TagColumn]:
    qualities = {int(column.name): column for column in others[1:] if _is_quality(column, header)}
    for column in others:
        index, text = int(column.name), header.text(column)
        if index in qualities or header.says(_NOTE, column) or header.says(_UNIT, column):
            continue
        own = max((indices for indices in times if indices[0] < index), default=next(iter(times)))
        name, unit = _name_and_unit(text)
        aliases = [other for other in header.others(index) if not unit_in(other)]
        if _GENERIC.fullmatch(words(name)):
            # The tag then stands above the column or above its times, or is the name of the sheet.
            above = [
                re.sub(r"(?i)^tag ?(?:name)? ?[:=] ?", "", x) for x in (*aliases, *header.others(own[0]))
            ]
            aliases = [*above, name, sheet.name]
            name, stated = _name_and_unit(next(filter(None, aliases)))
            name, unit = name if len(others) == 1 or above else f"{name} {index + 1}", unit or stated
        quality = qualities.get(index + 1)
        unit = unit or header.unit(index)
        yield TagColumn(name, unit, times[own], column, quality, sheet, (text, *aliases))


def _name_and_unit(text: str) -> tuple[str, str]:
    """
    >>> [_name_and_unit(text) for text in ("WT-101 [t]", "Fill (%)", "Load (raw)", "fill_pct", "Power, kW")]
    [('WT-101', 't'), ('Fill', '%'), ('Load (raw)', ''), ('fill_pct', '%'), ('Power', 'kW')]
    """
    text = text[:200]
    match = re.fullmatch(r"(.+?) ?(?:[(\[（]([^()\[\]]{1,20})[)\]）]|(?:,| in| /) (\S+)| (%))", text)
    unit = match and next(filter(None, match.groups()[1:])).strip()
    if match and unit and (text.endswith("]") or unit_in(unit)):
        return match[1], unit
    return text, "%" * bool(re.search(r"(?i)[ _.](?:pct|percent)$", text))
