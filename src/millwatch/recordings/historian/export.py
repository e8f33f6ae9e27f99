"""A historian's export, in one file or several, and the tags in it."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import tzinfo
from difflib import get_close_matches
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from millwatch.errors import MillwatchError, about
from millwatch.recordings.clock.dates import which_date
from millwatch.recordings.clock.zones import DAY_S, Seconds, time_of
from millwatch.recordings.historian.layout import TagColumn, tags_in
from millwatch.recordings.historian.sheets import sheets_in
from millwatch.recordings.historian.stamps import Stamps
from millwatch.recordings.historian.tag import Tag
from millwatch.recordings.historian.values import Values, key_of, values_in
from millwatch.recordings.read_errors import errors_naming
from millwatch.wording import listed

_TAGS_SHOWN = 40


@dataclass(frozen=True)
class Export:
    name: str
    columns: list[TagColumn]

    @classmethod
    def read(cls, source: Any, date_order: str | None = None) -> Self:
        """Read an export from a file, a pandas data frame or a list of those."""
        names, columns = [], []
        for each in source if isinstance(source, list | tuple) else [source]:
            names.append(os.fspath(each) if isinstance(each, str | os.PathLike) else "The data frame")
            with errors_naming(names[-1]):
                if not (found := [tag for sheet in sheets_in(each) for tag in tags_in(sheet, date_order)]):
                    raise MillwatchError("it has no column of values beside its times.")
            columns += found
        return cls(listed(names), columns)

    @property
    def tags(self) -> list[str]:
        return list({key_of(column.name): column.name for column in self.columns}.values())

    def has(self, name: str) -> bool:
        return bool(self._named(name))

    def series(self, name: str | None, option: str = "--tag") -> "Series":
        """Find a tag by its name or its description, in any letter case. With None, take the export's only tag."""
        tags = self.tags
        found = self._named(name) if name is not None else self.columns * (len(tags) == 1)
        if not found:
            keys = {key_of(tag): tag for tag in tags}
            near = (
                get_close_matches(key_of(name or ""), keys, _TAGS_SHOWN, 0.5)
                if len(tags) > _TAGS_SHOWN
                else []
            )
            shown = listed(dict.fromkeys([*map(keys.get, near), *tags]), _TAGS_SHOWN)
            problem = f"say which tag to use, with {option}" if name is None else f"it has no tag {name!r}"
            raise MillwatchError(f"{self.name}: {problem}. Its tags are {shown}.")
        if len(rivals := {key_of(column.name): column.name for column in found}) > 1:
            raise MillwatchError(
                f"{self.name}: {name!r} may be {listed(rivals.values(), 8)}. Give the whole name."
            )
        wide = [column.times for column in found if column.names is None]
        if len(set(wide)) < len(wide):
            raise MillwatchError(
                f"{self.name}: it has two columns named {found[0].name}. Rename or remove one."
            )
        with errors_naming(self.name):
            return Series.of(self.name, found)

    def _named(self, name: str) -> list[TagColumn]:
        """Match the name, else another cell of the header, else the name without a server before it or `.PV` after
        it.
        """
        key = key_of(name)
        part = re.compile(rf"(?:.*[\\/|:.])?{re.escape(key)}(?:[./](?:pv|value|cv|f_cv))?")
        return (
            [column for column in self.columns if key_of(column.name) == key]
            or [column for column in self.columns if key and key in map(key_of, column.aliases)]
            or [column for column in self.columns if key and part.fullmatch(key_of(column.name))]
        )


@dataclass(frozen=True, eq=False)
class Series:
    """A tag with its times as they were written, before a date order or a time zone is applied."""

    source: str
    name: str
    unit: str
    parts: list[tuple[Stamps, NDArray[np.intp]]]
    """For each file or sheet, its times, and the tag's rows from first to last."""
    values: Values

    @classmethod
    def of(cls, source: str, columns: Sequence[TagColumn]) -> Self:
        parts, cells, qualities = [], [], []
        for column in columns:
            stamps, is_own = column.times.stamps, column.cells.is_not_null()
            if column.names is not None:
                is_own &= column.names.eq_missing(column.aliases[0])
            walls_s = stamps.walls("")
            rows = np.flatnonzero(is_own.to_numpy() & ~np.isnan(walls_s))
            steps_s = np.diff(walls_s[rows])
            rows = rows[::-1].copy() if (steps_s < 0).sum() > (steps_s > 0).sum() else rows
            if len(rows):
                parts.append((stamps, rows))
                cells.append(column.cells.gather(rows))
                blank = cells[-1].clear(len(rows))
                qualities.append(blank if column.quality is None else column.quality.gather(rows))
        name = columns[0].name
        with about(f"the tag {name}"):
            if not parts:
                raise MillwatchError("it has no values.")
            if len({stamps.offsets_s is None for stamps, _ in parts}) > 1:
                raise MillwatchError("some of its times state a zone and some do not. Export them all alike.")
            if len(units := {key_of(column.unit): column.unit for column in columns if column.unit}) > 1:
                raise MillwatchError(
                    f"its values are in {listed(units.values())}. Export them all in one unit."
                )
            quality = pl.concat(qualities)
            values = values_in(pl.concat(cells), quality if quality.count() else None, columns[0].sheet)
            if np.isnan(values.numbers).all():
                raise MillwatchError(f"it has no values, only {word_counts(values.words)}.")
            series = cls(source, name, next(iter(units.values()), values.unit)[:50], parts, values)
            series._check_one_series()
        return series

    @property
    def states_zone(self) -> bool:
        return self.parts[0][0].offsets_s is not None

    def walls(self, order: str) -> Seconds:
        return np.concatenate([stamps.walls(order)[rows] for stamps, rows in self.parts])

    def date_order(self, near_s: Seconds) -> str:
        """If day and month can be swapped, choose the order that brings the tag within a day of the wall times
        `near_s`.
        """
        orders = max((list(stamps.walls_s) for stamps, _ in self.parts), key=len)
        if len(orders) == 1:
            return orders[0]
        days = np.unique(near_s // DAY_S)
        near = [
            order for order in orders if np.isin(self.walls(order) // DAY_S, [days - 1, days, days + 1]).any()
        ]
        if len(near) != 1:
            meanings = {order: time_of(self.walls(order)[0]).date() for order in orders}
            raise MillwatchError(f"{self.source}: in its first row, {which_date(meanings)}")
        return near[0]

    def tag(self, order: str, zone: tzinfo | None, longest_gap_s: float | None = None) -> Tag:
        """Place the tag in time: on instants if the zone is known, and otherwise on wall times."""
        placed = [stamps.placed(rows, order, zone) for stamps, rows in self.parts]
        unknown_s = np.concatenate([unknown_s for _, unknown_s in placed])
        times_s = np.concatenate([*(times_s for times_s, _ in placed), unknown_s])
        values = np.append(self.values.numbers, np.full(len(unknown_s), np.nan))
        is_placed = ~np.isnan(times_s)
        if np.isnan(values[is_placed]).all():
            raise MillwatchError(
                f"{self.source}: all the values of {self.name} lie in an hour that the clocks repeat or skip. "
                "Export them in UTC."
            )
        return Tag.of(
            self.name,
            self.unit,
            times_s[is_placed],
            values[is_placed],
            self.values.states,
            export_s=lambda: self._export_s(order, zone),
            longest_gap_s=longest_gap_s,
        )

    def _export_s(self, order: str, zone: tzinfo | None) -> Seconds:
        """The times of the rows of every tag."""
        return np.unique(np.concatenate([stamps.every_instant(order, zone) for stamps, _ in self.parts]))

    def _check_one_series(self) -> None:
        """Refuse values that zigzag when sorted by time. They are two tags under one name, or times that lack AM and
        PM.
        """
        is_known = ~np.isnan(self.values.numbers)
        walls_s, numbers = self.walls("")[is_known], self.values.numbers[is_known]
        is_repeat = walls_s[1:] <= np.maximum.accumulate(walls_s)[:-1]
        if len(numbers) < 20 or is_repeat.mean() < 0.2 or self.values.states:
            return
        ordered = numbers[np.argsort(walls_s, kind="stable")]
        jump = np.quantile(np.abs(np.diff(ordered)), 0.6)
        smooth = [np.diff(numbers), *(ordered[k:] - ordered[:-k] for k in (2, 3, 4))]
        if jump > max(5 * min(np.quantile(np.abs(each), 0.6) for each in smooth), 0.05 * np.ptp(numbers)):
            raise MillwatchError(
                "its times come twice, with different values. If these are several tags, give each a column, or "
                "name them in a column headed Tag. If the times lack AM and PM, export them with 24 hours."
            )


def word_counts(words: Counter[str]) -> str:
    """List the words that stood in place of values, with their counts, the commonest first."""
    return listed(f"{word[:30]} ({n:,})" for word, n in sorted(words.items(), key=lambda x: (-x[1], x[0])))
