"""Many recordings through one model, where one bad file does not stop the rest."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from millwatch import progress
from millwatch.errors import MillwatchError
from millwatch.model.intake import ChannelChoice, Source
from millwatch.model.model import Model
from millwatch.model.readings import Readings
from millwatch.recordings import Entry, find_inputs


def read_all(
    model: Model,
    inputs: Sequence[Path],
    *,
    hop_s: float | None,
    rate_hz: float | None,
    channels: ChannelChoice,
) -> Iterator[tuple[str, Readings] | MillwatchError]:
    """Each recording's name and readings, or what is wrong with it."""
    model.hop(hop_s)  # A wrong hop is one mistake, not one in each file.
    entries: list[Entry] = []
    for path in inputs:
        try:
            entries += find_inputs(path)
        except MillwatchError as error:
            yield error
    # A name within one folder or manifest may stand in another too.
    if len({entry.file for entry in entries}) < len({entry.path for entry in entries}):
        entries = [replace(entry, file=str(entry.path)) for entry in entries]
    for entry in progress.track(entries, "Predicting"):
        try:
            yield entry.file, model.read(Source.open(entry, rate_hz, channels), hop_s)
        except MillwatchError as error:
            yield error
