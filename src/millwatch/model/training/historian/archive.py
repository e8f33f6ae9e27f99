"""Which of a plant's recordings to read. A month of them holds far more windows than training needs."""

import logging
from dataclasses import replace
from datetime import datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from millwatch.cores import parallel_map
from millwatch.errors import MillwatchError
from millwatch.learn.thinning import evenly_spaced
from millwatch.model.training.historian.crash_stops import AROUND_S
from millwatch.model.training.historian.lag import MOST_LAG_S
from millwatch.model.training.historian.records import Records
from millwatch.recordings import Entry, read_data
from millwatch.recordings.clock.start import Clock, Timing
from millwatch.recordings.clock.zones import Seconds, instants_of, seconds_of, time_of
from millwatch.recordings.datasets.timing import with_times
from millwatch.recordings.opening import open_channels
from millwatch.wording import counted

log = logging.getLogger("millwatch")

MOST_FILES = 5000


def recordings_for(data: Any, records: Records) -> list[Entry]:
    """List the rows of DATA with their times as written, leaving out those that are too far from the export or too
    many.
    """
    exports = {file.resolve() for file in records.files}
    names = {file.name for file in (*exports, *records.files)}
    entries = [
        entry
        for entry in read_data(data, need_labels=False, by_subfolder=False)
        if entry.path.name not in names or entry.path.resolve() not in exports
    ]
    if not entries:
        raise MillwatchError(f"{data}: it holds no recordings beside the export.")
    # The zone is applied later, where the search for the lag can question it.
    entries = with_times(entries, Clock(None, records.clock.date_order), ask=False)
    own = [entry for entry in entries if has_truth(entry)]
    unlabelled = _near([entry for entry in entries if not has_truth(entry)], records)
    if len(unlabelled) > MOST_FILES and records.series:
        log.info(f"Of {len(unlabelled):,} recordings, {MOST_FILES:,} are read, spread evenly.")
        unlabelled = [unlabelled[i] for i in evenly_spaced(len(unlabelled), MOST_FILES)]
    return unlabelled + own


def has_truth(entry: Entry) -> bool:
    return entry.label is not None or entry.level is not None


def _near(entries: list[Entry], records: Records) -> list[Entry]:
    """Leave out the recordings that are further from every exported value than a clock can be wrong."""
    known = [entry.timing.listed or entry.timing.named if entry.timing else None for entry in entries]
    if not any(known) and (len(entries) > MOST_FILES or not records.series):
        known = parallel_map(_stated_time, entries)
    rows = np.flatnonzero([time is not None for time in known])
    if not len(rows) or records.main is None:
        return entries
    starts_s, offsets_s = np.array([seconds_of(time) for time in known if time]).T
    order = records.main.date_order(starts_s)
    values_s = np.sort(records.main.walls(order))
    is_near = _reaches(starts_s, values_s[[0]] - MOST_LAG_S, values_s[[-1]] + MOST_LAG_S, records)
    probed = entries[rows[at := is_near.argmax()]]
    stated = None if probed.timing and probed.timing.listed else _stated_time(probed)
    if stated and abs((stated_s := seconds_of(stated)[0]) - starts_s[at]) > 2 * MOST_LAG_S:
        if not is_near.any() or values_s[0] - MOST_LAG_S <= stated_s <= values_s[-1] + MOST_LAG_S:
            return entries
        log.warning(
            f"{probed.file} states that it began on {stated:%Y-%m-%d}, which agrees with neither its name nor the "
            "export. The times in the files' names are used instead."
        )
        entries = [replace(x, timing=Timing(time)) for x, time in zip(entries, known, strict=True)]
    if not is_near.any():
        raise no_overlap(starts_s + np.nan_to_num(offsets_s), values_s, records)
    is_naive, zone = np.isnan(offsets_s), records.clock.zone
    if not records.series and (zone or (is_naive.all() and not records.main.states_zone)):
        starts_s = np.where(is_naive, instants_of(starts_s, zone)[0], starts_s) if zone else starts_s
        stops_s = records.main.tag(order, records.zone).times_s
        is_beside = _reaches(starts_s, stops_s - AROUND_S, stops_s + AROUND_S, records)
        is_near = is_beside if is_beside.any() else is_near
    if n_far := int((~is_near).sum()):
        log.info(
            f"{n_far:,} of {counted(len(entries), 'recording')} are not read, since they are far in time from any "
            "value."
        )
    far = set(rows[~is_near].tolist())
    return [entry for index, entry in enumerate(entries) if index not in far]


def _reaches(starts_s: Seconds, firsts_s: Seconds, lasts_s: Seconds, records: Records) -> NDArray[np.bool_]:
    """Whether each recording may overlap one of some spans, if it lasts until the next begins."""
    starts_s = starts_s + (records.lag_s or 0)
    distinct_s = np.unique(starts_s)
    longest_s = np.diff(distinct_s).max() if len(distinct_s) > 1 else np.inf
    ends_s = np.append(distinct_s, distinct_s[-1] + longest_s)[np.searchsorted(distinct_s, starts_s, "right")]
    return np.searchsorted(lasts_s, starts_s) < np.searchsorted(firsts_s, ends_s)


def _stated_time(entry: Entry) -> datetime | None:
    try:
        return open_channels(entry.path, entry.channels).start_time
    except MillwatchError:
        return None


def no_overlap(recorded_s: Seconds, values_s: Seconds, records: Records, remedy: str = "") -> MillwatchError:
    """Make the error for recordings and an export that do not overlap. Both arrays hold wall times."""
    assert records.main is not None
    recorded, exported = (
        " to ".join(f"{time_of(each(seconds)):%Y-%m-%d %H:%M}" for each in (np.nanmin, np.nanmax))
        for seconds in (recorded_s, values_s)
    )
    return MillwatchError(
        f"The recordings and {records.main.source} do not overlap. The recordings run from {recorded}, and "
        f"{records.main.name} from {exported}. "
        + (
            remedy
            or "Export the time of the recordings, or check both clocks and the order of day and month."
        )
    )
