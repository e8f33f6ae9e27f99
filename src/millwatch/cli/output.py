"""Where results go: never over a user's recordings, and never as formulas."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from millwatch.atomic import replacing
from millwatch.errors import MillwatchError

if TYPE_CHECKING:
    import pandas as pd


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


def write_label_track(events: "pd.DataFrame", path: Path) -> None:
    """Audacity's label track: a line an event, with its start, end and label between tabs."""
    lines = (f"{e.start_s:.6f}\t{e.end_s:.6f}\t{' '.join(e.label.split())}\n" for e in events.itertuples())
    with replacing(path) as file:
        file.write("".join(lines).encode())
