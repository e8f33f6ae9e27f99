"""A label on a segment overrides one on its whole file."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from math import inf

from millwatch.recordings.datasets.entry import Entry

# Segments that were marked with a mouse may have gaps this short between them.
_SLIVER_S = 0.05


def overridden(entry: Entry, same_file: Sequence[Entry]) -> list[Entry]:
    """If `entry` is for a whole file, return the parts that no labelled segment covers. Otherwise return it
    unchanged.
    """
    if not _is_whole(entry):
        return [entry]
    segments = [each for each in same_file if each.label and not _is_whole(each) and _overrides(each, entry)]
    # The rest of the file joins its segments' group, or it could be tested on while they are trained on.
    return list(without(replace(entry, group=segments[0].group), segments)) if segments else [entry]


def without(entry: Entry, others: Iterable[Entry]) -> Iterator[Entry]:
    """The parts of `entry` that none of `others`, which are of the same file, covers."""
    start_s, end_s = entry.start_s or 0, entry.end_s or inf
    for first_s, last_s in sorted((each.start_s or 0, each.end_s or inf) for each in others):
        if first_s >= end_s:
            break
        if first_s - start_s > _SLIVER_S:
            yield replace(entry, start_s=start_s, end_s=first_s)
        start_s = max(start_s, last_s)
    if end_s - start_s > _SLIVER_S:
        yield replace(entry, start_s=start_s)


def _is_whole(entry: Entry) -> bool:
    return not entry.start_s and entry.end_s is None


def _overrides(segment: Entry, whole: Entry) -> bool:
    """Rows that state different channels are different signals. Different groups are a mistake, to be refused."""
    same_signal = segment.channels == whole.channels or None in (segment.channels, whole.channels)
    return same_signal and whole.group in (segment.group, whole.file)
