"""`millwatch.explore`: from recordings to their states, odd events and faults."""

import heapq
import logging
import os
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from millwatch import progress
from millwatch.dsp.signals import positive
from millwatch.errors import MillwatchError
from millwatch.explore.exploration import Exploration
from millwatch.explore.faults import FAULTS, SensorCheck
from millwatch.explore.odd_events import MOST_EVENTS, odd_events
from millwatch.explore.scan import Scan, scanned
from millwatch.explore.slices import Slices, sensor_check
from millwatch.explore.states import States
from millwatch.explore.tables import Findings, Run, tabulated
from millwatch.explore.timeline import in_order
from millwatch.recordings import Entry, Recording
from millwatch.recordings.channels import ChannelChoice
from millwatch.recordings.clock.start import Clock
from millwatch.recordings.clock.zones import Zone
from millwatch.recordings.source import entries_in

log = logging.getLogger("millwatch")

Input = Recording | str | os.PathLike[str]

_MOST_WARNINGS = 10


def explore(
    data: Input | Sequence[Input],
    window_s: float = 1.0,
    *,
    rate_hz: float | None = None,
    channels: ChannelChoice = None,
    timezone: Zone = None,
    date_order: str | None = None,
) -> Exploration:
    """Find a machine's operating states, odd events, sensor faults and gaps in recordings that have no labels.

    It chooses the number of states itself, up to ten. It finds too many rather than too few, since you can give two
    states one label, but cannot split a state.
    A recording that cannot be read is named in a warning and left out.

    Parameters
    ----------
    data
        A `Recording`, the path of a recording, a folder or a manifest, or a list of these. Labels are not used.
    window_s
        The length of a window, in seconds. States and events begin and end at the edges of windows. Within a
        recording, a state must last more than ten windows.
    rate_hz, channels, timezone, date_order
        These say how to read the files, as in `millwatch.read`.

    Returns
    -------
    Exploration
        The findings as tables. Its `manifest` method gives data for `millwatch.train`.

    See Also
    --------
    millwatch.report.exploration_report : A page with the spectrogram, and examples to listen to.

    Examples
    --------
    >>> from millwatch import Recording, simulate
    >>> crusher = simulate.Crusher(seed=1)
    >>> runs = [crusher.run(100, coal=True), crusher.run(60)]
    >>> found = explore(Recording(np.hstack([run.samples for run in runs]), runs[0].rate_hz))
    >>> found.periods["label"].tolist(), found.periods["duration_s"].round(-1).tolist()
    (['state A', 'state B'], [100.0, 60.0])
    """
    clock, window_s = Clock.of(timezone, date_order), positive("The window", window_s)
    inputs: Sequence[Any] = data if isinstance(data, list | tuple) else [data]
    entries = [entry for each in inputs for entry in entries_in(each, rate_hz, channels, clock)]
    return explore_entries(entries, window_s, rate_hz, channels)


def explore_entries(
    entries: Sequence[Entry], window_s: float, rate_hz: float | None, channels: ChannelChoice
) -> Exploration:
    """Do the same as `explore`, for recordings that have already been listed with their start times."""
    if not entries:
        raise MillwatchError("There are no recordings to explore.")
    with scanned(entries, window_s, rate_hz, channels) as scan:
        for failure in scan.failures[:_MOST_WARNINGS]:
            log.warning("%s", failure)
        if len(scan.failures) > _MOST_WARNINGS:
            log.warning(f"{len(scan.failures):,} recordings in all are left out.")
        scan.recordings = in_order(scan.recordings)
        check = sensor_check(scan)
        slices = Slices.of(scan, check)
        if not slices.sample:
            raise MillwatchError(_why_nothing(scan, check))
        states = States.fit(slices.sample)
        return tabulated(scan, slices, states, _findings(scan, check, states), rate_hz, channels)


def _findings(scan: Scan, check: SensorCheck, states: States) -> Findings:
    layout, found = scan.layout, Findings()
    for number, recording in enumerate(progress.track(scan.recordings, "Finding states and events")):
        rows = scan.rows(recording)
        faults = check.faults(layout.vitals(rows))
        is_faulty = faults.max(axis=1) >= 0
        sound = np.where(is_faulty[:, None], np.nan, rows[:, : layout.n_sound])
        path = states.of(sound)
        found.periods += _runs(number, np.where(is_faulty, -1, path))
        if is_faulty.any():
            for channel, own in enumerate(faults.T):
                found.faults += _runs(number, np.where(own < 0, -1, own + channel * len(FAULTS)))
        deviations = states.deviations(sound, path)
        # A window in which the state changes belongs to neither side, and is no event.
        changes = np.flatnonzero(np.diff(path))
        deviations[np.concatenate([changes, changes + 1])] = 0
        for event in odd_events(number, deviations, sound - states.usual[path]):
            found.events.append(event)
            found.odd.append(Run(number, event.first, event.stop, 0))
        if len(found.events) > 2 * MOST_EVENTS or recording is scan.recordings[-1]:
            found.events = heapq.nlargest(MOST_EVENTS, found.events, key=lambda event: event.oddness)
    return found


def _runs(recording: int, values: NDArray[np.intp]) -> list[Run]:
    """Return the runs of equal values, apart from those below 0."""
    edges = [0, *(np.flatnonzero(np.diff(values)) + 1).tolist(), len(values)]
    return [Run(recording, a, b, int(values[a])) for a, b in pairwise(edges) if values[a] >= 0]


def _why_nothing(scan: Scan, check: SensorCheck) -> str:
    faults = check.faults(scan.layout.vitals(scan.rows(scan.recordings[0])))
    channel = int((faults >= 0).mean(axis=0).argmax())
    return (
        f"No window has all its sensors working. In {scan.recordings[0].entry.file}, "
        f"{scan.layout.channels.name(channel)} is {FAULTS[faults[:, channel].max()]}. "
        "Choose the working sensors with --channels."
    )
