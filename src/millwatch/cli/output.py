"""Where results go: never over a user's recordings, and never as formulas."""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from millwatch.atomic import replacing
from millwatch.errors import MillwatchError

if TYPE_CHECKING:
    import pandas as pd

# What a spreadsheet would run: a cell that opens like a formula and is no plain number.
_FORMULA = r"^(?![+-]\d+\.?\d*$)(?=[=+\-@\t\r])"


def check_output(path: Path, inputs: Iterable[Path | None]) -> None:
    """Before long work, refuse a path that cannot be written, or that is among the inputs or listed by one."""
    from millwatch.recordings import find_inputs

    folder = next(parent for parent in path.resolve().parents if parent.exists())
    if path.is_dir() or not folder.is_dir() or not os.access(folder, os.W_OK):
        raise MillwatchError(f"{path}: cannot be written. Name a file in a folder that you may write to.")
    if not path.exists():
        return
    for given in filter(None, inputs):
        read = [given]
        with suppress(MillwatchError):
            read += [entry.path for entry in find_inputs(given)]
        if any(file.exists() and file.samefile(path) for file in read):
            raise MillwatchError(
                f"{path}: is one of the inputs, and would be lost. Choose another name to write."
            )


def write_table(rows: "pd.DataFrame", path: Path | None) -> None:
    """CSV to a file, atomically, or to standard output."""
    rows = rows.round(6)
    for column in rows.select_dtypes(exclude="number"):
        rows[column] = rows[column].astype(object).str.replace(_FORMULA, "'", regex=True)
    text = rows.to_csv(index=False, lineterminator="\n")
    if path is None:
        sys.stdout.write(text)
        return
    with replacing(path) as file:
        # Excel takes a file for UTF-8 only with a byte-order mark, which other programs may trip over.
        file.write(text.encode("ascii" if text.isascii() else "utf-8-sig", "backslashreplace"))


def write_label_track(events: "pd.DataFrame", path: Path) -> None:
    """Audacity's label track: a line an event, with its start, end and label between tabs."""
    lines = (f"{e.start_s:.6f}\t{e.end_s:.6f}\t{' '.join(e.label.split())}\n" for e in events.itertuples())
    with replacing(path) as file:
        file.write("".join(lines).encode())
