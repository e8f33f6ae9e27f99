"""When a recording started, from what a manifest lists, what its format states and what its name says."""

import logging
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, tzinfo
from pathlib import Path
from typing import Self

import numpy as np

from millwatch.recordings.clock.dates import Stamp, check_order
from millwatch.recordings.clock.names import times_in_names
from millwatch.recordings.clock.zones import Zone, find_zone, seconds_of, time_of

FROM_MANIFEST, FROM_NAME = "the manifest", "the file's name"

# A name and a header are written within this time of each other, and a name may lack the seconds.
_SAME_MOMENT_S = 120
_log = logging.getLogger("millwatch")


@dataclass(frozen=True)
class Clock:
    """The user's settings for times: the zone of times that state none, and the order of day and month in dates."""

    zone: tzinfo | None = None
    date_order: str | None = None

    @classmethod
    def of(cls, timezone: Zone = None, date_order: str | None = None) -> Self:
        return cls(find_zone(timezone), check_order(date_order))

    def timing(self, path: Path) -> "Timing":
        """Read the time in one file's name. For many files use `with_times`, which resolves ambiguous dates from all
        their names.
        """
        [named], question = times_in_names([path], self.date_order)
        return Timing(named=named, zone=self.zone, question=question, date_order=self.date_order)


@dataclass(frozen=True)
class Timing:
    """What is known of a recording's start before it is opened."""

    listed: datetime | None = None
    """The start in a manifest. It has priority, since that is how a user corrects a recorder whose clock was wrong."""
    named: datetime | None = None
    zone: tzinfo | None = None
    question: str | None = None
    """The question to ask the user if a date in the name or the manifest is ambiguous."""
    date_order: str | None = None

    def meaning_of(self, stamp: Stamp) -> datetime | None:
        """Resolve an ambiguous date in a file by the user's date order, or else by the date in the file's name."""
        like_name = [time for time in stamp.values() if self.named and time.date() == self.named.date()]
        return stamp.get(self.date_order or "") or next(iter(like_name), None)

    def written(self, stated: datetime | None, source: str | None) -> tuple[datetime | None, str | None]:
        """Return the start as it was written, and its source. `stated` is the start in the file. `zone` is not
        applied.
        """
        if self.listed:
            return self.listed, FROM_MANIFEST
        if not stated:
            return self.named, FROM_NAME if self.named else None
        if self.named and self.named.tzinfo and not stated.tzinfo:
            # A header in local time beside a name in UTC tells the header's zone.
            ahead_s = seconds_of(stated)[0] - seconds_of(self.named)[0]
            offset_s = 900 * round(ahead_s / 900)
            if abs(ahead_s - offset_s) <= _SAME_MOMENT_S and abs(offset_s) <= 14 * 3600:
                return time_of(
                    seconds_of(stated)[0] - offset_s, offset_s
                ), f"{source}, with the zone of {FROM_NAME}"
        return stated, source

    def ask_if_unknown(self, time: datetime | None) -> None:
        if self.question and not time:
            _log.warning(f"{self.question} Without that option, the file has no start time.")

    def in_zone(
        self, time: datetime | None, path: Path | None = None, duration_s: float = 0
    ) -> datetime | None:
        """Put a time into `zone`. The result has a fixed offset, so adding seconds to it is right when summer time
        ends too.
        """
        if time is None:
            return None
        if self.zone and time.tzinfo:
            time = time.astimezone(self.zone)
        elif self.zone:
            first, second = (time.replace(tzinfo=self.zone, fold=fold) for fold in (0, 1))
            fold = 0 if first.utcoffset() == second.utcoffset() else fold_of(first, path, duration_s)
            if fold is None:
                _log.warning(f"{path or 'The recording'}: {_doubt(first, second)}")
            time = second if fold else first
        return time_of(*seconds_of(time))


def fold_of(time: datetime, path: Path | None, duration_s: float) -> int | None:
    """For a time in the hour that repeats in autumn, return 0 for the first pass or 1 for the second.

    The file's modification time decides. If it fits neither, the result is None.
    """
    with suppress(OSError):
        if path:
            begun_s = path.stat().st_mtime - duration_s
            errors_s = [abs(time.replace(fold=fold).timestamp() - begun_s) for fold in (0, 1)]
            return int(np.argmin(errors_s)) if min(errors_s) < 900 else None
    return None


def _doubt(first: datetime, second: datetime) -> str:
    what = "occurred twice" if first.timestamp() < second.timestamp() else "was skipped"
    return (
        f"{first:%Y-%m-%d %H:%M} {what} when the clocks changed in {first.tzinfo}, so the start time may be an hour "
        "out. If the recorder keeps UTC, give --timezone UTC."
    )
