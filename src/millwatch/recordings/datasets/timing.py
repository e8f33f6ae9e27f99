"""Giving a list of recordings their clock times."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

from millwatch.recordings.clock.dates import resolve_dates, stamp_in_cell
from millwatch.recordings.clock.names import times_in_names
from millwatch.recordings.clock.start import Clock, Timing
from millwatch.recordings.datasets.entry import Entry

_log = logging.getLogger("millwatch")


def with_times(entries: Sequence[Entry], clock: Clock, *, ask: bool = True) -> list[Entry]:
    """The entries, each with what its manifest and its name say of its start.

    With `ask`, dates whose day and month can be swapped get one question, as a warning.
    """
    paths = [entry.path if entry.recording is None else Path("-") for entry in entries]
    named, question = times_in_names(paths, clock.date_order)
    listed, listed_question = resolve_dates(
        [stamp_in_cell(entry.time_cell or "") for entry in entries], clock.date_order
    )
    question = f"The manifest: {listed_question}" if listed_question else question
    starts = _starts_of_files(entries, listed)
    if (
        ask
        and question
        and not all(starts.get(entry.path) or at for entry, at in zip(entries, named, strict=True))
    ):
        _log.warning(f"{question} Without that option, such files have no start time.")
    return [
        replace(entry, timing=Timing(starts.get(entry.path), at, clock.zone, question, clock.date_order))
        for entry, at in zip(entries, named, strict=True)
    ]


def _starts_of_files(entries: Sequence[Entry], listed: Sequence[datetime | None]) -> dict[Path, datetime]:
    """A manifest lists the start of each file. If the rows of one file give different times, those are the starts of
    the segments.
    """
    rows = defaultdict(list)
    for entry, time in zip(entries, listed, strict=True):
        if time:
            rows[entry.path].append((time, entry.start_s or 0))
    return {
        path: own[0][0] - timedelta(seconds=min(own[0][1], 1e9) * (len({time for time, _ in own}) > 1))
        for path, own in rows.items()
    }
