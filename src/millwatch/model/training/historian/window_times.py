"""When each window of a data set was recorded, on the axis of time that the historian's tags are put on."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import tzinfo
from typing import Self

import numpy as np
import pandas as pd

from millwatch.errors import MillwatchError
from millwatch.model.training.historian.records import Records
from millwatch.recordings import Entry
from millwatch.recordings.clock.start import fold_of
from millwatch.recordings.clock.zones import Seconds, instants_of, offsets_at, time_of


@dataclass(frozen=True)
class WindowTimes:
    """The time of the middle of each window, in several forms. It is NaN if the recording has no start time."""

    written_s: Seconds
    """As the recordings give it: an instant, or a wall time where they state no zone."""
    naive_s: Seconds
    """The same, but NaN for the recordings that state a zone."""
    given_s: Seconds
    """With the user's zone applied, if any. NaN too in an hour that the zone repeats or skips."""
    walls_s: Seconds
    """On the plant's clock, which tells the day."""

    @classmethod
    def of(cls, table: pd.DataFrame, entries: Mapping[str, Entry], records: Records) -> Self:
        since_s = ((table["start_s"] + table["end_s"]) / 2).to_numpy()
        starts_s, offsets_s = (table["time_s"] - table["start_s"]).to_numpy(), table["offset_s"].to_numpy()
        is_known = ~np.isnan(starts_s)
        is_naive, zone = is_known & np.isnan(offsets_s), records.clock.zone
        _check_zones(table["file"], is_known, is_naive, entries, records)
        given_s = starts_s.copy()
        if zone and is_naive.any():
            given_s[is_naive] = _instants(table[is_naive], starts_s[is_naive].round(3), entries, zone)
        walls_s = starts_s + since_s + np.nan_to_num(offsets_s)
        if (local := records.zone or zone) and (placed := ~np.isnan(given_s)).any():
            walls_s[placed] = (given_s + since_s)[placed] + offsets_at((given_s + since_s)[placed], local)
        return cls(
            starts_s + since_s, np.where(is_naive, starts_s + since_s, np.nan), given_s + since_s, walls_s
        )


def _instants(table: pd.DataFrame, starts_s: Seconds, entries: Mapping[str, Entry], zone: tzinfo) -> Seconds:
    first, second = instants_of(starts_s, zone)
    instants_s, files = np.where(first == second, first, np.nan), table["file"].to_numpy()
    for file in np.unique(files[first < second]):
        rows = files == file
        time = time_of(starts_s[rows][0]).replace(tzinfo=zone)
        if (fold := fold_of(time, entries[file].path, table["end_s"][rows].max())) is not None:
            instants_s[rows] = (first, second)[fold][rows]
    return instants_s


def _check_zones(
    files: pd.Series,
    is_known: np.ndarray,
    is_naive: np.ndarray,
    entries: Mapping[str, Entry],
    records: Records,
) -> None:
    """Times with a zone and times without one cannot be compared until the user says which zone those keep."""
    timing = entries[files.iloc[0]].timing
    if timing and timing.question and not is_known.all():
        raise MillwatchError(timing.question)
    if not is_known.any():
        raise MillwatchError(
            f"{files.iloc[0]}: it has no start time, and nor has any other recording. Name the files as "
            "2026-10-24_03-15-00.wav, or list them in a manifest with a column start_time."
        )
    all_series = [each for each in (records.series, records.crash_stops) if each]
    zoned = [*files[is_known & ~is_naive].iloc[:1], *(each.source for each in all_series if each.states_zone)]
    unzoned = [] if records.zone else [each.source for each in all_series if not each.states_zone]
    unzoned += [] if records.clock.zone else list(files[is_naive].iloc[:1])
    if unzoned and (zoned or records.zone):
        other = f"that of {zoned[0]} is known" if zoned else "the historian's is given"
        raise MillwatchError(
            f"{unzoned[0]}: its times state no zone, while {other}. Give their zone, such as --timezone "
            "Europe/Berlin, or --timezone UTC."
        )
