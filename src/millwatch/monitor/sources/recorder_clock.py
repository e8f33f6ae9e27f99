"""Dating a watched folder's files by this computer's clock, whatever the recorder's clock shows.

From one file, an old recording cannot be told from a clock that is behind. From a few it mostly can: old files are
copied faster or slower than they were recorded, while a working recorder keeps pace with our clock. Only files that
all come equally late look the same, so values that rest on such a correction are uncertain.
"""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta

from millwatch.monitor.records import moment

_STEADY_S = 6.0
"""The files' times must keep pace with our clock for this long, and over three files, before they are corrected."""
_LIVE_S = 60.0
"""The same for files whose times make no sense, as when a counter is mistaken for one."""
_PACE_S, _PACE_SHARE = 0.5, 0.01
_JITTER_S = 2.0
"""The error to allow for times in whole seconds, and for the moment at which a file is noticed."""
_WORTH_TELLING_S = 10.0


def is_unset(start: datetime) -> bool:
    """Whether the time comes from a clock that was never set. Such clocks count from 1904, 1970, 1980 or 2000."""
    return start.year < 1990 or (start.year, start.month) == (2000, 1)


@dataclass(frozen=True)
class _Arrival:
    arrived: float
    stamp: float
    total_s: float
    """The length of all the files up to this one."""


class RecorderClock:
    """The error of one recorder's clock.

    Throughout, `stamp` is when a file ended by the recorder's clock, and `arrived` is when it was complete by ours.
    """

    def __init__(self, oldest_s: float) -> None:
        self._oldest_s = oldest_s
        self._behind_s = 0.0
        self._certain_s = 0.0
        """The part of that correction which late files cannot explain."""
        self._arrivals: deque[_Arrival] = deque(maxlen=round(3 * _LIVE_S))
        self._on_time_until = 0.0
        self._newest = -float("inf"), -float("inf")
        """The end of the newest file that gave the present value, by the recorder's clock and by ours."""

    def observe(self, stamp: float, arrived: float, length_s: float) -> None:
        """Learn from a file that has just come."""
        new = _Arrival(arrived, stamp, length_s + (self._arrivals[-1].total_s if self._arrivals else 0))
        # Of files that come in a batch, the last tells the time.
        if self._arrivals and int(2 * self._arrivals[-1].arrived) == int(2 * arrived):
            self._arrivals.pop()
        lag_s, behind_s = arrived - stamp, self._fitting(arrived - stamp)
        if behind_s is None or self._keeps_pace(new, _STEADY_S, lambda each: each.total_s, stamp=stamp):
            # No file comes from the future, so the recorder's clock is ahead. Or else it stands still.
            self._behind_s = self._certain_s = lag_s
        elif lag_s - behind_s <= max(self._oldest_s - length_s, _JITTER_S):
            self._behind_s, self._certain_s = (min(behind_s, lag_s), self._certain_s) if behind_s else (0, 0)
            self._on_time_until = time.monotonic() + 1.5 * length_s + _JITTER_S
            if self._arrivals and self._arrivals[-1].stamp != stamp:
                # Files that were on time are no evidence about later ones that are not.
                self._arrivals.clear()
        elif time.monotonic() > self._on_time_until:
            if self._keeps_pace(new, _STEADY_S, lambda each: each.stamp):
                self._behind_s = lag_s
                self._certain_s = lag_s if is_unset(moment(stamp)) else self._certain_s if behind_s else 0
            elif self._keeps_pace(new, _LIVE_S, lambda each: each.total_s):
                self._behind_s = self._certain_s = lag_s
        self._arrivals.append(new)

    def ended(self, stamp: float, arrived: float) -> float:
        behind_s = self._fitting(arrived - stamp)
        return arrived if behind_s is None else min(stamp + behind_s, arrived)

    def is_present(self, stamp: float, arrived: float, oldest_s: float) -> bool:
        """Whether a file is fresh, and no older than one that was already taken as the present."""
        ended, (newest_stamp, newest_end) = self.ended(stamp, arrived), self._newest
        # Either clock may have been set meanwhile, so a file is late only if both say so.
        is_late = stamp < newest_stamp and ended < newest_end
        return not is_late and time.time() - ended <= oldest_s

    def note_present(self, stamp: float, arrived: float) -> None:
        self._newest = stamp, self.ended(stamp, arrived)

    @property
    def may_be_late(self) -> bool:
        """Whether the files would be too old if the recorder's clock were right, and they all came equally late."""
        return self._behind_s - self._certain_s > self._oldest_s

    @property
    def problem(self) -> str | None:
        if abs(self._behind_s) < _WORTH_TELLING_S:
            return None
        side, error = (
            "behind" if self._behind_s > 0 else "ahead of",
            timedelta(seconds=round(abs(self._behind_s))),
        )
        if self.may_be_late:
            return (
                f"The files' times are {error} {side} this computer's clock. Either they arrive that late or "
                "the recorder's clock is wrong, so the alarms go on working, but the values are uncertain. "
                "If the files are new, set the recorder's clock, or give the machine a timezone or a "
                "clock_behind_s."
            )
        return (
            f"The files' times are {error} {side} this computer's clock, and are corrected by that much. Set "
            "the recorder's clock, or give the machine a timezone."
        )

    def _fitting(self, lag_s: float) -> float | None:
        """Choose between the known error and none, to date a file as late as possible but not in the future."""
        fitting = [each for each in (0, self._behind_s) if lag_s >= each - max(min(each / 2, 30), _JITTER_S)]
        return max(fitting, default=None)

    def _keeps_pace(
        self, new: _Arrival, span_s: float, measure: Callable[[_Arrival], float], stamp: float | None = None
    ) -> bool:
        """Whether `measure` has advanced as our clock has, since most of the last files.

        If `stamp` is given, only the files with that very stamp count.
        """
        earlier = [(since_s, each) for each in self._arrivals if (since_s := new.arrived - each.arrived) >= 1]
        in_step_s = [
            since_s
            for since_s, each in earlier
            if stamp in (None, each.stamp)
            and abs(measure(new) - measure(each) - since_s) <= _PACE_S + _PACE_SHARE * since_s
        ]
        if not in_step_s or max(in_step_s) < max(span_s, min(in_step_s) + 1):
            return False
        return 2 * len(in_step_s) >= sum(since_s <= max(in_step_s) for since_s, _ in earlier)
