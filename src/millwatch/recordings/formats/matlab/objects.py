"""MATLAB's tables and timetables, whose properties mat-io reads.

Its data frames would lose the time zone and the time of the trigger, so the properties are taken as they are.
"""

import warnings
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
from matio import load_from_mat, whosmat
from matio.utils import MatlabOpaque
from numpy.typing import NDArray

from millwatch.errors import MillwatchError
from millwatch.recordings.table import SPECTRUM, Column, Rate, Start, Table, in_slices

_TABLES = ("table", "timetable")
_OBJECTS = (*_TABLES, "timeseries", "datetime", "duration", "string", "categorical")
_MIN_ROWS = 16
_MAX_DEPTH = 8


def tables(path: Path) -> tuple[list[Table], list[str]]:
    """The tables in a file, also inside structs and cells, and the names of the variables that are no objects."""
    try:
        with warnings.catch_warnings(action="ignore"):
            classes = {name: kind for name, (_, kind) in whosmat(str(path)).items()}
            holders = [
                name for name, kind in classes.items() if kind in (*_TABLES, "timeseries", "struct", "cell")
            ]
            variables = load_from_mat(str(path), variable_names=holders, raw_data=True) if holders else {}
            found = [table for name in holders for table in _within(variables.get(name), name, 0)]
    except (MemoryError, MillwatchError):
        raise
    except Exception as error:
        raise MillwatchError(
            f"its objects cannot be read ({error}). Save the signals as plain arrays."
        ) from error
    return found, [name for name, kind in classes.items() if kind not in _OBJECTS]


def _within(value: Any, name: str, depth: int) -> Iterator[Table]:
    if isinstance(value, MatlabOpaque):
        if value.classname == "timeseries":
            yield Table.refused(name, "it is a timeseries object. Save it after timeseries2timetable.")
        elif value.classname in _TABLES and (table := _table(value, name)):
            yield table
    elif isinstance(value, np.ndarray) and value.dtype.hasobject and depth < _MAX_DEPTH:
        for number, item in enumerate(value.ravel(), 1):
            place = f"{name}/{number}" if value.size > 1 else name
            for field in value.dtype.names or [None]:
                yield from _within(
                    item[field] if field else item, f"{place}/{field}" if field else place, depth + 1
                )


def _fields(struct: Any) -> dict[str, Any]:
    names = struct.dtype.names if isinstance(struct, np.ndarray) and struct.size else None
    return {name: struct.ravel()[0][name] for name in names or ()}


def _texts(cells: Any) -> list[str]:
    return ["".join(cell.ravel()) for cell in cells.ravel()] if isinstance(cells, np.ndarray) else []


def _table(value: MatlabOpaque, name: str) -> Table | None:
    own = value.properties
    facts = own | _fields(own.get("any")) | _fields(own.get("props"))
    facts = {key.lower().replace("variable", "var"): fact for key, fact in facts.items()}
    n_rows = int(facts["numrows" if "numrows" in facts else "nrows"].item())
    if n_rows < _MIN_ROWS:
        return None
    # Names that are no identifiers are stored twice.
    spellings = [
        _texts(facts.get(key)) for key in ("varnames2048", "varnamesorig", "varnamesoriginal", "varnames")
    ]
    names, units = next(filter(None, spellings), []), _texts(facts.get("varunits"))
    variables = list(zip(names, facts["data"].ravel(), units or [""] * len(names), strict=True))
    if any(np.iscomplexobj(data) for _, data, _ in variables if isinstance(data, np.ndarray)):
        return Table.refused(name, SPECTRUM)
    trigger = _fields(facts.get("customprops")).get("TriggerTime")
    start = _epoch(trigger, "'TriggerTime' in the timetable")
    rates: tuple[Rate, ...] = ()
    if regular := _fields(facts.get("rowtimes")):
        hz = float(regular["sampleRate"].item())
        rates = (Rate(hz, "the timetable's sample rate"),) if hz > 0 else ()
        start = _epoch(regular["origin"], "the timetable's start time") or start
    elif "rowtimes" in facts:
        variables.insert(0, ("Time", facts["rowtimes"], ""))
    pairs = [
        pair for variable in variables for pair in _columns(*variable, rates, start) if len(pair[1]) == n_rows
    ]
    columns, rows = tuple(column for column, _ in pairs), [row for _, row in pairs]

    def cut(chosen: Any, first: int, stop: int) -> NDArray:
        return np.stack([rows[i][first:stop] for i in chosen])

    return Table(name, columns, n_rows, in_slices(n_rows, max(len(rows), 1), cut), start=start)


def _columns(
    name: str, data: Any, unit: str, rates: tuple[Rate, ...], start: Start | None
) -> Iterator[tuple[Column, NDArray]]:
    """Yield a variable's columns with their values. A matrix is split into columns, which are named as MATLAB would
    name them.
    """
    kind = data.classname if isinstance(data, MatlabOpaque) else None
    if kind == "duration":
        yield Column(name, "s", zero=start), data.properties["millis"].ravel() / 1000
    elif kind == "datetime" and (millis := data.properties["data"].ravel()).size:
        # The imaginary part holds what the real one rounds off.
        seconds = (millis.real - millis.real[0] + millis.imag) / 1000
        yield Column(name, declared="clock", zero=_epoch(data, f"the time column '{name}'")), seconds
    elif isinstance(data, np.ndarray) and data.dtype.kind in "biuf" and data.ndim == 2:
        for number, values in enumerate(data.T, 1):
            yield Column(f"{name}_{number}" if data.shape[1] > 1 else name, unit, rates=rates), values


def _epoch(value: Any, source: str) -> Start | None:
    """The first of a datetime's values. They count milliseconds since 1970, in UTC if a zone is named."""
    if not isinstance(value, MatlabOpaque) or value.classname != "datetime":
        return None
    millis, zone = (np.ravel(value.properties.get(key, [])) for key in ("data", "tz"))
    zero = Start.at(datetime(1970, 1, 1, tzinfo=UTC if "".join(zone) else None), source)
    return zero.later(millis[0].real / 1000) if millis.size else None
