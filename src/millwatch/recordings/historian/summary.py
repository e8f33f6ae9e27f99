"""What `millwatch inspect` says of a historian's export: its tags, with their times and values."""

from pathlib import Path

import numpy as np

from millwatch.errors import MillwatchError
from millwatch.recordings.clock.zones import time_of
from millwatch.recordings.historian.export import Export, Series, word_counts

_MOST_TAGS = 100


def tag_table(path: Path, date_order: str | None) -> list[list[str]] | None:
    """Return a header and a row for each tag, or None if the file is not an export.

    A table whose rows are less than a second apart is a recording with time stamps.
    """
    try:
        export = Export.read(path, date_order)
        steps_s = np.diff(np.unique(export.columns[0].times.stamps.walls("")))
    except MillwatchError:
        return None
    if not (steps_s >= 0.99).sum() > (steps_s < 0.99).sum():
        return None
    header = ["Tag", "Unit", "From", "To", "Values", "Without a value"]
    rows = []
    for name in export.tags[:_MOST_TAGS]:
        try:
            rows.append(_row(export.series(name)))
        except MillwatchError as error:
            rows.append([name, "-", "-", "-", "-", str(error).removeprefix(f"{export.name}: ")])
    if n_more := len(export.tags) - len(rows):
        rows.append([f"and {n_more:,} more", *[""] * (len(header) - 1)])
    return [header, *rows]


def _row(series: Series) -> list[str]:
    """If the day and the month could be swapped, both dates are shown."""
    values, walls_s = series.values, [series.walls(order) for order in series.parts[0][0].walls_s]
    ends = [
        " or ".join(f"{time_of(end(each)):%Y-%m-%d %H:%M}" for each in walls_s) for end in (np.min, np.max)
    ]
    return [series.name, series.unit or "-", *ends, str(values), word_counts(values.words) or "none"]
