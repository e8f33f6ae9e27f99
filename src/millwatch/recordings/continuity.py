"""Whether one file continues another, so that the two are one signal. Every command that joins files asks here.

A file continues the one before it if all of this holds:

1. They are of one series: their names differ only in times and counters, and they have one rate and the same channels.
   `predict` may be given many machines' folders, so it first sorts whole paths by `series_of`.
2. Their times leave no gap. Those are their start times or, where they have none, the times of their last change.
3. Where the times say that they overlap, the very same samples are in both.
4. Where they do not overlap, the signal makes no jump from the one to the other.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from millwatch.recordings.channels import Channels

Samples = NDArray[np.floating]

EDGE_TIMES = 256
"""How many samples at a file's end are compared with the next file."""
SHORTEST_STEP_S = 0.1
"""If two modification times are closer than this, the files were copied or cut then, and not recorded."""

# A program takes its time stamps from the system's clock, which on Windows ticks every 16 ms.
_START_JITTER_S = 0.02
# A file is closed a little after its last sample: up to this long, and up to this share of the time between files.
_CLOSING_JITTER_S, _CLOSING_SHARE = 0.25, 0.2
# Fewer equal samples than this could be chance.
_SHORTEST_OVERLAP = 16

# The 1 of `mill1_1200` and the 2 of `1200_ch2` say which signal it is. The 12 of `mill_12-00` is part of a time.
_NUMBERS = re.compile(r"(?P<which>(?<=[^\W\d_]{2})[-_ ]?\d\d?(?!\d|[-_.:h]\d\d(?!\d)))|[-_ ]?\d+")


def series_of(name: str) -> str:
    """Return a file's name or path without its counters and dates. The files of one series give the same result.

    >>> series_of("2026-10-24/mill1_235900.wav") == series_of("2026-10-25/mill1_000000.wav")
    True
    >>> series_of("part9.wav") == series_of("part10.wav")
    True
    >>> series_of("1200_ch1.wav") == series_of("1201_ch2.wav")
    False
    """
    folder, _, last = name.rpartition("/")
    stem, dot, suffix = last.rpartition(".")
    if len(re.findall(r"\d+", stem)) == 1:
        last = re.sub(r"\d+", "#", stem) + dot + suffix
    return _NUMBERS.sub(lambda match: match["which"] or "#", f"{folder}/{last}")


def are_in_series(name: str, other: str) -> bool:
    """Whether two files of one machine belong to one series. Folders are ignored, since files may be moved at any
    time.

    A recorder may also write `current.wav`, and give it its number when the next begins.

    >>> are_in_series("done/0007.wav", "current.wav"), are_in_series("coal.wav", "iron.wav")
    (True, False)
    """
    names = [each.rpartition("/")[2] for each in (name, other)]
    n_numbered = sum(bool(re.search(r"\d.*\.", each)) for each in names)
    return n_numbered == 1 or series_of(names[0]) == series_of(names[1])


@dataclass(frozen=True)
class Part:
    """What the rule needs to know of a file, apart from its samples."""

    name: str
    """With its folders, and with forward slashes."""
    rate_hz: float
    channels: Channels
    n_times: int
    start_s: float | None
    """Its start time, in seconds since 1970."""
    changed_s: float

    @property
    def duration_s(self) -> float:
        return self.n_times / self.rate_hz


@dataclass(frozen=True)
class End:
    """The end of the signal that has been read so far."""

    part: Part
    """Its latest file."""
    samples: Samples
    """The last `EDGE_TIMES` or more, of shape (n_channels, k)."""
    late_s: float = 0
    """How much later than its stated start that file really began. Start times in whole seconds are cut short by
    this much.
    """
    is_ambiguous: bool = False
    """Another file of the series has the same start time, so the series mixes signals."""

    @classmethod
    def after(cls, before: "End | None", overlap: int | None, part: Part, samples: Samples) -> Self:
        """Return the new end after `part` has been read. `overlap` is what `before.overlap_with(part)` returned."""
        if before is None or None in (part.start_s, before.part.start_s):
            return cls(part, samples)
        if overlap is None:
            return cls(part, samples, is_ambiguous=part.start_s == before.part.start_s)
        early_s, step_s = before._by_start_times(part)
        return cls(part, samples, min(max(early_s - overlap / part.rate_hz, 0), step_s))

    def overlap_with(self, part: Part, read: Callable[[int, int], Samples]) -> int | None:
        """If `part` continues this signal, return how many of its first samples the signal already has. Else return
        None.

        `read(first, stop)` gives samples of `part`. It is called only where names and times agree.
        """
        if self.is_ambiguous or not self._is_in_series_with(part):
            return None
        least, most = (round(seconds * part.rate_hz) for seconds in self._overlap_by_times(part))
        if most < max(least, 0) or least >= part.n_times:
            return None
        first = max(least - EDGE_TIMES, 0)
        head = read(first, min(max(most, EDGE_TIMES), part.n_times))
        tail = self.samples[:, -EDGE_TIMES:]
        if found := _end_of(tail, head, max(least, _SHORTEST_OVERLAP) - first, most - first):
            return first + found if first + found < part.n_times else None
        return 0 if least <= 0 and not _jumps(tail, head[:, :EDGE_TIMES]) else None

    def _is_in_series_with(self, part: Part) -> bool:
        last = self.part
        return (
            are_in_series(last.name, part.name)
            and abs(part.rate_hz / last.rate_hz - 1) < 1e-5  # A time column gives each file's rate anew.
            and last.channels == part.channels
        )

    def _overlap_by_times(self, part: Part) -> tuple[float, float]:
        """The least and the most by which the files can overlap. A negative overlap is a gap."""
        if None not in (part.start_s, self.part.start_s):
            early_s, step_s = self._by_start_times(part)
            return early_s - abs(step_s - _START_JITTER_S), early_s + _START_JITTER_S
        between_s = part.changed_s - self.part.changed_s
        if between_s < SHORTEST_STEP_S:
            return -1, -1
        jitter_s = min(_CLOSING_JITTER_S, _CLOSING_SHARE * between_s)
        return part.duration_s - between_s - jitter_s, part.duration_s - between_s + jitter_s

    def _by_start_times(self, part: Part) -> tuple[float, float]:
        """Return how long before this end `part` starts, and the resolution of the start times: 1 s if both are
        whole, else 0.

        For example, gapless files of 6.4 s that are named to the second start at 0, 6, 12 and 19 s, each at or just
        before the end of the signal so far. Files of 59.5 s that start every minute start after that end, which
        reveals their pauses.
        """
        last = self.part
        assert last.start_s is not None and part.start_s is not None
        is_whole = last.start_s % 1 == part.start_s % 1 == 0
        return last.start_s - part.start_s + self.late_s + last.duration_s, float(is_whole)


def _end_of(tail: Samples, head: Samples, least: int, most: int) -> int | None:
    """Find where `tail` ends inside `head`, between `least` and `most` samples in. Return None unless exactly one
    place fits.
    """
    ends = np.arange(least, min(most, head.shape[1]) + 1)
    for back in range(1, tail.shape[1] + 1):
        if len(ends) < 2:
            break
        reaches = ends >= back
        ends = ends[~reaches | (head[:, np.maximum(ends - back, 0)] == tail[:, -back, None]).all(axis=0)]
    if len(ends) != 1:
        return None
    n_times = min(end := int(ends[0]), tail.shape[1])
    return end if np.array_equal(head[:, end - n_times : end], tail[:, -n_times:]) else None


def _jumps(tail: Samples, head: Samples) -> bool:
    """Whether any channel's second difference at the join is over twice the largest near it. That would sound like
    an impact.
    """
    with np.errstate(all="ignore"):
        bends = np.abs(np.diff(np.hstack([tail, head]), 2))
    seam = slice(max(tail.shape[1] - 2, 0), tail.shape[1])
    at_seam = bends[:, seam].max(axis=1, initial=0)
    bends[:, seam] = 0
    return bool((at_seam > 2 * bends.max(axis=1, initial=0)).any())
