"""From runs of windows to the tables of an `Exploration`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from os.path import realpath
from pathlib import Path
from string import ascii_uppercase
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from millwatch.explore import descriptions
from millwatch.explore.exploration import Columns, Exploration
from millwatch.explore.faults import FAULTS
from millwatch.explore.odd_events import OddEvent, groups_of
from millwatch.explore.overview import Overview
from millwatch.explore.scan import Scan
from millwatch.explore.slices import Slices
from millwatch.explore.states import States
from millwatch.explore.timeline import Timeline
from millwatch.recordings.channels import ChannelChoice, parse_channels

_EXAMPLE_WINDOWS = 10


class Run(NamedTuple):
    """The windows from `first` to `stop` of one recording, and what they have in common."""

    recording: int
    first: int
    stop: int
    value: int


@dataclass
class Findings:
    periods: list[Run] = field(default_factory=list)
    """The runs in one state, during which all sensors work."""
    faults: list[Run] = field(default_factory=list)
    """The value is the channel's index times the length of `FAULTS`, plus the fault's index."""
    odd: list[Run] = field(default_factory=list)
    """Every odd event."""
    events: list[OddEvent] = field(default_factory=list)
    """The oddest of them."""


def tabulated(
    scan: Scan,
    slices: Slices,
    states: States,
    found: Findings,
    rate_hz: float | None,
    channels: ChannelChoice,
) -> Exploration:
    layout, places = scan.layout, _Places(scan)
    names = tuple(map(layout.channels.name, range(layout.channels.count)))
    runs, plain = _array(found.periods), _array(list(_without(found.periods, found.odd)))
    # A state that no window was finally assigned to is dropped.
    n_windows = np.bincount(runs[:, 3], runs[:, 2] - runs[:, 1], len(states.usual))
    order = np.argsort(-n_windows, kind="stable")[: np.count_nonzero(n_windows)]
    state_labels = np.empty(len(n_windows), object)
    state_labels[order] = _lettered("state", len(order))
    usual = states.usual[order]
    loudness_db = layout.loudness(usual).mean(axis=1, dtype=float)
    others = (descriptions.of_state(layout, each, usual[0], state_labels[order[0]]) for each in usual[1:])

    events = sorted(found.events, key=lambda event: (event.recording, event.first))
    groups, oddness = groups_of(events), np.array([event.oddness for event in events])
    odd = _array([Run(e.recording, e.first, e.stop, group) for e, group in zip(events, groups, strict=True)])
    members = [np.flatnonzero(groups == group) for group in np.unique(groups)]
    group_labels = _lettered("event", len(members))
    excesses = (np.median([events[i].excess_db for i in each], axis=0) for each in members)

    periods, period_values = places.periods(runs)
    faults, fault_values = places.periods(_array(found.faults))
    segments = np.concatenate([plain, odd])
    in_time = np.lexsort((segments[:, 1], segments[:, 0]))
    columns = {
        "recordings": places.recordings(rate_hz, channels),
        "states": {
            "label": state_labels[order],
            "share": n_windows[order] / n_windows.sum(),
            "n_periods": np.bincount(period_values, minlength=len(n_windows))[order],
            "louder_db": (loudness_db - loudness_db[0]).round(1),
            "description": np.array(["The commonest sound", *others], object),
            **places.segments(_array([_example(plain, runs, state) for state in order])),
        },
        "periods": {"label": state_labels[period_values], **periods},
        "event_groups": {
            "label": group_labels,
            "n_events": np.array(list(map(len, members)), int),
            "description": np.array([descriptions.of_events(layout, each) for each in excesses], object),
            **places.segments(odd[[each[oddness[each].argmax()] for each in members]]),
        },
        "events": {"label": group_labels[groups], "oddness": oddness, **places.segments(odd)},
        "faults": {
            "sensor": np.array(names, object)[fault_values // len(FAULTS)],
            "fault": np.array(FAULTS, object)[fault_values % len(FAULTS)],
            **faults,
        },
        "gaps": places.gaps(),
        "segments": {
            "label": np.concatenate([state_labels[plain[:, 3]], group_labels[groups]])[in_time],
            "recording": segments[in_time, 0],
            **places.segments(segments[in_time]),
        },
    }
    window_s = layout.window.window_s
    span_s = places.timeline.span(slices.recording, window_s * slices.first, window_s * slices.stop)
    overview = Overview(*span_s, layout.frequencies_hz, slices.bands, slices.loudness)
    facts = places.timeline.has_clock, names, layout.window.rate_hz, window_s, len(found.odd), scan.failures
    return Exploration(columns, overview, *facts)


class _Places:
    """Says where runs of windows lie: in their files, on the clock and on the axis."""

    def __init__(self, scan: Scan) -> None:
        self._recordings, self._window_s = scan.recordings, scan.layout.window.window_s
        self.timeline = Timeline.of(scan.recordings, self._window_s)
        self._files = np.array([each.entry.file for each in scan.recordings], object)
        self._starts_s = np.array([each.start_s for each in scan.recordings])
        self._n_windows = np.array([each.n_windows for each in scan.recordings])

    def segments(self, runs: NDArray[np.intp]) -> Columns:
        numbers, from_s, to_s = runs[:, 0], self._window_s * runs[:, 1], self._window_s * runs[:, 2]
        return {
            "file": self._files[numbers],
            "start_s": (self._starts_s[numbers] + from_s).round(6),
            "end_s": (self._starts_s[numbers] + to_s).round(6),
            "time": self.timeline.times(numbers, from_s),
            "at_s": self.timeline.starts_s[numbers] + from_s,
        }

    def periods(self, runs: NDArray[np.intp]) -> tuple[Columns, NDArray[np.intp]]:
        """Join runs of the same value from one recording to the next, unless there is a gap between them."""
        runs = runs[np.lexsort((runs[:, 1], runs[:, 0], runs[:, 3]))]
        number, first, stop, value = runs.T
        is_open = (stop == self._n_windows[number]) & ~self.timeline.is_before_gap[number]
        goes_on = is_open[:-1] & (first[1:] == 0) & (np.diff(number) == 1) & (np.diff(value) == 0)
        heads = np.flatnonzero(np.append(True, ~goes_on)[: len(runs)])
        tails = np.append(heads[1:], len(runs))[: len(heads)] - 1
        at_s, until_s = self.timeline.span(number, self._window_s * first, self._window_s * stop)
        order = np.argsort(at_s[heads], kind="stable")
        heads, tails = heads[order], tails[order]
        columns = {name: x for name, x in self.segments(runs[heads]).items() if name != "end_s"}
        return columns | {"until_s": until_s[tails], "duration_s": until_s[tails] - at_s[heads]}, value[heads]

    def gaps(self) -> Columns:
        timeline = self.timeline
        before = np.flatnonzero(timeline.is_before_gap)
        at_s, until_s = timeline.ends_s[before], timeline.starts_s[before + 1]
        return {
            "after_file": self._files[before],
            "time": timeline.times(before, at_s - timeline.starts_s[before]),
            "at_s": at_s,
            "until_s": until_s,
            "duration_s": until_s - at_s,
        }

    def recordings(self, rate_hz: float | None, channels: ChannelChoice) -> Columns:
        """Return the table of recordings, with all that a manifest or an option stated, so a new manifest can repeat
        it.
        """
        entries, numbers = [each.entry for each in self._recordings], np.arange(len(self._recordings))
        real_folder = cache(realpath)
        whole = np.column_stack([numbers, 0 * numbers, self._n_windows])
        columns = self.segments(whole) | {"until_s": self.timeline.reaches_s}
        columns["duration_s"] = self._window_s * self._n_windows
        columns["path"] = np.array(
            [str(Path(real_folder(e.path.parent), e.path.name)) for e in entries], object
        )
        if any(entry.group != entry.file for entry in entries):
            columns["group"] = np.array([entry.group for entry in entries], object)
        if rate_hz or any(entry.rate_hz for entry in entries):
            columns["rate_hz"] = np.array([entry.rate_hz or rate_hz or np.nan for entry in entries], float)
        chosen = ",".join(map(str, parse_channels(channels))) or None
        if chosen or any(entry.channels for entry in entries):
            columns["channels"] = np.array([entry.channels or chosen for entry in entries], object)
        if any(entry.time_cell for entry in entries):
            columns["recorded"] = self.timeline.times(numbers, -self._starts_s)
        return columns


def _array(runs: Sequence[Run]) -> NDArray[np.intp]:
    return np.array(runs, np.intp).reshape(-1, len(Run._fields))


def _lettered(word: str, count: int) -> NDArray[np.object_]:
    """Name by letters and not numbers, since replacing "state 1" throughout a manifest would also change "state 10"."""
    return np.array([f"{word} {letter}" for letter in ascii_uppercase[:count]], object)


def _without(runs: list[Run], holes: list[Run]) -> Iterator[Run]:
    """Yield the runs with the holes cut out. Each hole lies within one run, and both lists are in order."""
    ahead: dict[int, list[Run]] = defaultdict(list)
    for hole in reversed(holes):
        ahead[hole.recording].append(hole)
    for run in runs:
        first, own = run.first, ahead.get(run.recording)
        while own and own[-1].first < run.stop:
            hole = own.pop()
            if first < hole.first:
                yield run._replace(first=first, stop=hole.first)
            first = hole.stop
        if first < run.stop:
            yield run._replace(first=first)


def _example(plain: NDArray[np.intp], whole: NDArray[np.intp], state: int) -> Run:
    """Choose an example from the middle of a long run, where the state is least likely to be changing."""
    runs = plain[plain[:, 3] == state] if state in plain[:, 3] else whole[whole[:, 3] == state]
    lengths = np.minimum(runs[:, 2] - runs[:, 1], 3 * _EXAMPLE_WINDOWS)
    longest = runs[lengths == lengths.max()]
    number, first, stop, _ = longest[len(longest) // 2].tolist()
    first += max(0, stop - first - _EXAMPLE_WINDOWS) // 2
    return Run(number, first, min(stop, first + _EXAMPLE_WINDOWS), state)
