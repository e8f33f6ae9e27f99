"""A recorder's routine files: how many of their windows to keep, and what to say of those that fail."""

import logging
import math
from collections.abc import Callable, Sequence
from contextlib import suppress

from millwatch.errors import MillwatchError
from millwatch.features.windows import WindowFormat
from millwatch.learn.thinning import evenly_spaced
from millwatch.recordings import Entry
from millwatch.recordings.source import Source
from millwatch.wording import counted

log = logging.getLogger("millwatch")

MOST_WINDOWS = 12_000
"""With three channels, the features of this many take 0.5 GB. Those of three whole days would take 10 GB."""

_PROBED_FILES = 7


def stride_for(entries: Sequence[Entry], open_source: Callable[[Entry], Source], window: WindowFormat) -> int:
    """One window in this many is kept. It is estimated from the lengths of a few of the recordings."""
    lengths_s = []
    for index in evenly_spaced(len(entries), _PROBED_FILES):
        with suppress(MillwatchError):
            source = open_source(entries[index])
            lengths_s.append(
                source.duration_s or sum(block.shape[1] for block in source.blocks) / source.rate_hz
            )
    n_windows = len(entries) * sum(lengths_s) / max(len(lengths_s), 1) / window.window_s
    stride = max(1, math.ceil(n_windows / MOST_WINDOWS))
    if stride > 1:
        log.info(
            f"The recordings hold about {n_windows:,.0f} windows. Neighbouring ones add little, so training uses one "
            f"in {stride:,}."
        )
    return stride


def report_unread(errors: Sequence[MillwatchError], n_files: int) -> None:
    """Warn of a few unreadable files, as any month has. If most fail, the cause is another, such as --channels."""
    if 2 * len(errors) > n_files:
        raise MillwatchError(
            f"{errors[0]} In all, {len(errors):,} of {counted(n_files, 'recording')} cannot be read."
        )
    if errors:
        log.warning(
            f"Training leaves out what cannot be read: {counted(len(errors), 'recording')}. The first is {errors[0]}"
        )
