"""Finding the signals in a tree of named arrays, as MATLAB, HDF5 and NumPy files hold them."""

import mmap
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from operator import itemgetter
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from millwatch.recordings.columns.header_facts import rates_in, states_spectrum
from millwatch.recordings.columns.header_starts import stamp_in, start_in
from millwatch.recordings.columns.kind_rules import kind_of
from millwatch.recordings.columns.kinds import HEAD_ROWS
from millwatch.recordings.columns.vocabulary import words
from millwatch.recordings.table import (
    SPECTRUM,
    Column,
    Rate,
    Start,
    Table,
    as_floats,
    as_seconds,
    in_slices,
    picked,
)

_NAMES = re.compile(
    r"(?:ch(?:an|annel)? ?|col(?:umn)? ?|signal |var(?:iable)? ?)?(?:names?|labels?)"
    r"|channels|columns|block0 items"
)
_UNITS = re.compile(r"(?:y |vertical |channel |signal |data )?units?(?: string| label)?")


@dataclass(frozen=True)
class Array:
    """An array that may still be on disk. `take` indexes it, and `facts` are its attributes."""

    shape: tuple[int, ...]
    dtype: np.dtype
    take: Callable[[tuple], NDArray]
    facts: dict[str, Any] = field(default_factory=dict)
    refusal: str | None = None
    is_seekable: bool = False


Tree = dict[str, Any]
"""Maps names to arrays, numbers, texts, lists of texts and further trees."""


@dataclass(frozen=True)
class _Stated:
    """What the scalars and attributes at one place in a tree state."""

    rates: tuple[Rate, ...] = ()
    start: Start | None = None

    def over(self, farther: "_Stated") -> "_Stated":
        return _Stated(self.rates or farther.rates, self.start or farther.start)


@dataclass(frozen=True, eq=False)
class _Part:
    """Columns that are stored together. `read(start, stop)` gives them all, as (n_columns, k)."""

    name: str
    columns: tuple[Column, ...]
    n_rows: int
    read: Callable[[int, int], NDArray]
    is_vector: bool
    is_seekable: bool

    @cached_property
    def _head(self) -> NDArray:
        return self.read(0, min(HEAD_ROWS, self.n_rows))

    @cached_property
    def is_axis(self) -> bool:
        return self.is_vector and kind_of(self.columns[0], as_floats(self._head[0])) in ("time", "frequency")

    def rows(self, start: int, stop: int) -> NDArray:
        """Like `read`, but a vector's first rows, which `is_axis` has read already, are not read again."""
        return (
            self._head[:, start:stop].copy()
            if self.is_vector and stop <= HEAD_ROWS
            else self.read(start, stop)
        )


def from_disk(
    path: Path,
    offset: int,
    shape: tuple[int, ...],
    dtype: np.dtype,
    strides: tuple[int, ...] | None,
    index: tuple,
) -> NDArray:
    """Index an array that lies plainly in a file. The copy has each channel's samples side by side.

    The file is mapped anew for each block, so that the pages already read leave memory.
    """
    with path.open("rb") as file:
        pages = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    order: Literal["F", "C"] = "F" if shape[0] == max(shape) else "C"
    return np.ndarray(shape, dtype, pages, offset, strides)[index].copy(order)


def as_node(value: Any) -> Any:
    """Convert a value from a file to a node of a `Tree`, or to None if it is of no use."""
    if isinstance(value, dict):
        return {str(key): as_node(item) for key, item in value.items()}
    if isinstance(value, bytes | str):
        return (value.decode("utf-8", "replace") if isinstance(value, bytes) else str(value)).strip()
    if isinstance(value, list) or (isinstance(value, np.ndarray) and value.dtype.kind in "OSU"):
        return from_items([as_node(item) for item in (value if isinstance(value, list) else value.ravel())])
    if not isinstance(value, np.ndarray | np.generic | int | float):
        return None
    array = np.asarray(value)
    if array.size == 1 and array.dtype.kind in "iuf":
        return float(str(array.ravel()[0]))  # Converted through text, so that a float32 0.001 stays 0.001.
    return Array(array.shape, array.dtype, array.__getitem__) if array.size > 1 else None


def from_items(items: list[Any]) -> Any:
    """Convert a cell array or an array of structs to a node. Items are keyed by their own names, or else by number."""
    if len(items) == 1:
        return items[0]
    if all(isinstance(item, str) for item in items):
        return items
    names = [_texts(item, _NAMES, 1)[0] if isinstance(item, dict) else "" for item in items]
    if not all(names) or len(set(names)) < len(names):
        return {str(i): item for i, item in enumerate(items, 1)}
    tree = {}
    for name, item in zip(names, items, strict=True):
        arrays = [value for value in item.values() if isinstance(value, Array)]
        tree[name] = replace(arrays[0], facts=item) if len(arrays) == 1 else item
    return tree


def tables_in(tree: Tree) -> list[Table]:
    """Return a table for each matrix, and one for each set of vectors that have the same length and the same parent."""
    return list(_tables(tree, "", _Stated(), []))


def _tables(tree: Tree, path: str, inherited: _Stated, outer_axes: list[_Part]) -> Iterator[Table]:
    stated = _stated(tree).over(_in_settings(tree)).over(inherited)
    parts = []
    for name, value in tree.items():
        if isinstance(value, Array):
            facts = _plain(tree) | _plain(value.facts)
            is_spectrum = value.dtype.kind == "c" or any(
                states_spectrum(f"{k} {v}") for k, v in facts.items()
            )
            if is_spectrum or value.refusal:
                yield Table.refused(f"{path}/{name}".lstrip("/"), value.refusal or SPECTRUM)
            elif sum(size > 1 for size in value.shape) > 2:
                reason = f"an array of shape {value.shape} has too many axes. Save it with two axes: channels and time."
                yield Table.refused(f"{path}/{name}".lstrip("/"), reason)
            elif part := _part(name, value, tree, _stated(value.facts).over(stated)):
                parts.append(part)
    axes = [part for part in parts if part.is_axis]
    groups = defaultdict(list)
    for part in parts:
        if part not in axes:
            groups[path if part.is_vector else f"{path}/{part.name}".lstrip("/"), part.n_rows].append(part)
    for (name, n_rows), group in groups.items():
        own = [axis for axis in axes if axis.n_rows == n_rows]
        yield _table(name, (own or [axis for axis in outer_axes if axis.n_rows == n_rows]) + group)
    for name, value in tree.items():
        if isinstance(value, dict):
            yield from _tables(value, f"{path}/{name}".lstrip("/"), stated, axes + outer_axes)


def _plain(tree: Tree) -> Tree:
    return {name: value for name, value in tree.items() if isinstance(value, float | str)}


def _stated(tree: Tree) -> _Stated:
    facts = _plain(tree)
    return _Stated(rates_in(facts), start_in(facts))


def _in_settings(tree: Tree) -> _Stated:
    """Return the rate and the start in the branches that hold no signal, such as `/metadata` or a header struct."""
    branches = [value for value in tree.values() if isinstance(value, dict) and not _has_signal(value)]
    found = [_stated(branch).over(_in_settings(branch)) for branch in branches]
    rates = tuple(rate for each in found for rate in each.rates)
    return _Stated(rates, next((each.start for each in found if each.start), None))


def _has_signal(node: Any) -> bool:
    if isinstance(node, dict):
        return any(map(_has_signal, node.values()))
    return isinstance(node, Array) and max(node.shape) >= 64


def _texts(tree: Tree, key: re.Pattern[str], n_columns: int) -> list[str]:
    """Return one text for each column, from the first attribute that matches `key` and has that many. Else return
    empty texts.
    """
    for name, value in tree.items():
        if isinstance(value, str | list) and key.fullmatch(words(name)):
            texts = value if isinstance(value, list) else [value] * (n_columns if key is _UNITS else 1)
            if len(texts) == n_columns:
                return texts
    return [""] * n_columns


def _part(name: str, array: Array, siblings: Tree, stated: _Stated) -> _Part | None:
    """The columns of an array. Time runs along its longer axis."""
    long_axes = [axis for axis, size in enumerate(array.shape) if size > 1]
    if not 1 <= len(long_axes) <= (1 if array.dtype.names else 2) or 0 in array.shape:
        return None
    time_axis = max(long_axes, key=lambda axis: array.shape[axis])
    n_rows = array.shape[time_axis]

    def take(start: int, stop: int) -> NDArray:
        index = tuple(
            slice(start, stop) if axis == time_axis else slice(None) for axis in range(len(array.shape))
        )
        return np.moveaxis(array.take(index), time_axis, -1).reshape(-1, stop - start)

    def numbers(pick: Callable[[NDArray], NDArray], rows: NDArray) -> NDArray:
        values = pick(rows)
        return as_seconds(values, pick(take(0, 1))[0, 0]) if values.dtype.kind in "Mm" else values

    def column(own: str | None, unit: str, dtype: np.dtype, pick: Callable[[NDArray], NDArray]) -> Column:
        source = f"the time column '{own}'" if own else "the time column"
        if dtype.kind in "Mm":
            first = pick(take(0, 1))[0, 0].astype(f"{dtype.kind}8[us]").item()
            return Column(
                own, declared="clock", zero=Start.at(first, source) if isinstance(first, datetime) else None
            )
        # By the CF conventions, the unit of a time may be "seconds since 2024-03-01 08:00".
        unit, _, zero = unit.partition(" since ")
        if zero and (meanings := stamp_in(zero) or stamp_in(f"{zero} 00:00")):
            return Column(own, unit, zero=Start(meanings, source))
        return Column(own, unit, "number", stated.rates, stated.start)

    if array.dtype.names:
        fields = [key for key in array.dtype.names if array.dtype[key].kind in "biufMm"]

        def read_fields(start: int, stop: int) -> NDArray:
            rows = take(start, stop)
            return np.vstack([numbers(itemgetter(key), rows) for key in fields])

        columns = [column(key, "", array.dtype[key], itemgetter(key)) for key in fields]
        return _Part(name, tuple(columns), n_rows, read_fields, False, array.is_seekable) if fields else None
    if array.dtype.kind not in "biufMm":
        return None
    width = int(np.prod(array.shape)) // n_rows
    facts = siblings | array.facts
    names = [name] if width == 1 else _texts(facts, _NAMES, width)
    units = _texts(array.facts, _UNITS, width)
    columns = [
        column(own or None, unit, array.dtype, np.asarray)
        for own, unit in zip(names, units if any(units) else _texts(siblings, _UNITS, width), strict=True)
    ]
    part = _Part(
        name,
        tuple(columns),
        n_rows,
        lambda a, b: numbers(np.asarray, take(a, b)),
        width == 1,
        array.is_seekable,
    )
    # A unit that is stored beside the arrays applies to the signals, and not to their time vector.
    if width == 1 and columns[0].unit and not any(units):
        bare = replace(part, columns=(replace(columns[0], unit=""),))
        return bare if bare.is_axis else part
    return part


def _table(name: str, parts: Sequence[_Part]) -> Table:
    places = [(k, j) for k, part in enumerate(parts) for j in range(len(part.columns))]

    def cut(columns: Sequence[int], start: int, stop: int) -> NDArray:
        read = {k: parts[k].rows(start, stop) for k in {places[i][0] for i in columns}}
        if len(read) == 1:
            return picked(read.popitem()[1], [places[i][1] for i in columns])
        return np.stack([read[places[i][0]][places[i][1]] for i in columns])

    n_rows, described = parts[0].n_rows, tuple(parts[k].columns[j] for k, j in places)
    is_seekable = all(part.is_seekable for part in parts)
    return Table(name, described, n_rows, in_slices(n_rows, len(places), cut), is_seekable=is_seekable)
