"""The IDE files of enDAQ's loggers, read by idelib. Each sensor is a table, in calibrated units."""

import logging
import math
import re
import weakref
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from importlib import import_module
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import NDArray

from millwatch.errors import MillwatchError
from millwatch.recordings.table import UNCLOSED, Column, Rate, Start, Table, in_slices, picked

# Importing idelib sets up the root logger, which would then print each of our messages a second time.
_handlers = logging.root.handlers[:]
idelib = import_module("idelib")
logging.root.handlers[:] = _handlers
logging.getLogger("idelib").setLevel(logging.CRITICAL)

_NUMBER = r"\s*(\d+\.?\d*(?:e[-+]?\d+)?)\s*"


def _ratio(text: str | bytes) -> float:
    """Evaluate a time scale as the files write it, such as `1.0/32768`."""
    match = re.fullmatch(
        rf"{_NUMBER}(?:/{_NUMBER}(?:\*\*\s*(\d\d?))?)?", text.decode() if isinstance(text, bytes) else text
    )
    if not match:
        raise MillwatchError(
            "a channel's time scale is an expression that could run code. Export the file as CSV from enDAQ Lab."
        )
    return float(match[1]) / math.pow(float(match[2] or 1), int(match[3] or 1))


# idelib would pass that text to `eval`.
idelib.parsers.valEval = _ratio


class _File:
    """An open file, which is closed when the last of its tables goes."""

    def __init__(self, path: Path) -> None:
        stream = path.open("rb")
        weakref.finalize(self, stream.close)
        self.document, self.lock = idelib.importer.openFile(stream), Lock()
        elements = self.document.ebmldoc
        self.document.ebmldoc = self._whole(elements, path.stat().st_size)
        idelib.importer.readData(self.document)
        self.document.ebmldoc = elements

    def _whole(self, elements: Iterable[Any], size: int) -> Iterator[Any]:
        """A logger whose battery failed leaves a last block that is short, on which idelib fails."""
        for element in elements:
            if element.payloadOffset + element.size > size:
                self.document.fileDamaged = True
                return
            yield element


def tables(path: Path) -> list[Table]:
    file = _File(path)
    document = file.document
    sessions = (
        [(channel, channel.getSession()) for channel in document.channels.values()]
        if document.sessions
        else []
    )
    found = [_table(file, channel, events) for channel, events in sessions if len(events) > 1]
    if not found:
        raise MillwatchError("it holds no samples: it is empty or cut off. Copy it from the logger again.")
    return [replace(table, notes=(UNCLOSED,) * bool(document.fileDamaged)) for table in found]


def _table(file: _File, channel: Any, events: Any) -> Table:
    """The logger stamps each block of samples by a coarse clock, so the rate is the mean over the recording."""
    n_rows = len(events)
    first_s, last_s = (events.arraySlice(i, i + 1)[0, 0] / 1e6 for i in (0, n_rows - 1))
    starts_s = np.array([block.startTime for block in events._data]) / 1e6
    steps_s = np.diff(starts_s) / [block.numSamples for block in events._data[:-1]]
    if len(steps_s) > 1 and steps_s.max() > 1.5 * np.quantile(steps_s, 0.5, method="lower"):
        return Table.refused(
            channel.name,
            f"its samples have a gap after {starts_s[steps_s.argmax()]:.6g} s. "
            "Export each unbroken segment from enDAQ Lab.",
        )
    rate = Rate(float(f"{(n_rows - 1) / (last_s - first_s):.9g}"), "the time stamps")
    columns = tuple(Column(each.name, each.units[1] or "", "signal", (rate,)) for each in channel.subchannels)

    def cut(chosen: Sequence[int], start: int, stop: int) -> NDArray:
        with file.lock:
            return picked(events.arrayValues(start, stop), chosen)

    since_1970 = file.document.sessions[0].utcStartTime
    start = Start.at(datetime.fromtimestamp(since_1970 or 0, UTC), "the logger's clock").later(int(first_s))
    return Table(
        channel.name, columns, n_rows, in_slices(n_rows, len(columns), cut), is_seekable=True, start=start
    )
