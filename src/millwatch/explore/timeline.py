"""Where each recording lies on one axis of time, and the gaps between them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from millwatch.explore.scan import Scanned
from millwatch.recordings.clock.zones import iso_times, seconds_of

Seconds = NDArray[np.floating]

# Names round a start to the second, and a recorder takes a moment between two files.
_SLACK_S = 5.0


@dataclass(frozen=True)
class Timeline:
    """The place of each recording on one axis of time.

    If all recordings have a start time, the axis is in seconds since 1970, as the first recording's clock shows them.
    Otherwise the recordings follow each other from 0.
    """

    has_clock: bool
    starts_s: Seconds
    ends_s: Seconds
    reaches_s: Seconds
    """How far each recording represents the machine: up to the start of the next, unless a gap follows."""
    is_before_gap: NDArray[np.bool_]
    instants_s: NDArray[np.float64]
    offsets_s: NDArray[np.float64]
    """Each recording's own start and offset from UTC, with NaN for what is unknown."""

    @classmethod
    def of(cls, recordings: Sequence[Scanned], window_s: float) -> Self:
        """Place `recordings`, which must have been sorted by `in_order`."""
        lengths_s = window_s * np.array([each.n_windows for each in recordings])
        instants_s, offsets_s = _starts(recordings)
        if np.isnan(instants_s).any():
            ends_s = np.cumsum(lengths_s)
            return cls(False, ends_s - lengths_s, ends_s, ends_s, ends_s < 0, instants_s, offsets_s)
        starts_s = _on_axis(instants_s, offsets_s)
        ends_s = starts_s + lengths_s
        pauses_s = starts_s[1:] - np.maximum.accumulate(ends_s)[:-1]
        # A logger that records ten seconds in every ten minutes has no gaps, until it misses a turn.
        usual_s = max(0, float(np.quantile(pauses_s, 0.5, method="lower"))) if len(pauses_s) > 2 else 0
        is_before_gap = np.append(pauses_s > 1.5 * usual_s + window_s + _SLACK_S, False)
        reaches_s = np.where(is_before_gap, ends_s + usual_s, np.append(starts_s[1:], ends_s[-1] + usual_s))
        return cls(
            True, starts_s, ends_s, np.maximum(reaches_s, ends_s), is_before_gap, instants_s, offsets_s
        )

    def times(self, recordings: NDArray[np.intp], into_s: Seconds) -> NDArray[np.object_]:
        """Return clock times in ISO 8601, with None where a recording has no start time."""
        return iso_times(self.instants_s[recordings] + into_s, self.offsets_s[recordings], whole=True)

    def span(self, recordings: NDArray[np.intp], from_s: Seconds, to_s: Seconds) -> tuple[Seconds, Seconds]:
        """Return the starts and ends of segments on the axis. One that ends its recording extends to `reaches_s`."""
        ends_s = self.starts_s[recordings] + to_s
        is_last = ends_s > self.ends_s[recordings] - 1e-3
        return self.starts_s[recordings] + from_s, np.where(is_last, self.reaches_s[recordings], ends_s)


def in_order(recordings: list[Scanned]) -> list[Scanned]:
    """Sort the recordings by their start times, if all of them have one."""
    instants_s, offsets_s = _starts(recordings)
    if np.isnan(instants_s).any():
        return recordings
    return [recordings[i] for i in np.argsort(_on_axis(instants_s, offsets_s), kind="stable")]


def _starts(recordings: Sequence[Scanned]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    times = np.array(
        [seconds_of(each.start_time) if each.start_time else (math.nan,) * 2 for each in recordings]
    )
    return times[:, 0] + [each.start_s for each in recordings], times[:, 1]


def _on_axis(instants_s: Seconds, offsets_s: Seconds) -> Seconds:
    """A time without a zone is taken to be on the same clock as the earliest that has one."""
    has_zone = ~np.isnan(offsets_s)
    return instants_s + has_zone * (
        offsets_s[has_zone][instants_s[has_zone].argmin()] if has_zone.any() else 0
    )
