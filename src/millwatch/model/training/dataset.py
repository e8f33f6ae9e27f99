"""Labelled recordings, cut into windows of one format."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from millwatch import progress
from millwatch.cores import parallel_map, serial_blas
from millwatch.dsp.signals import positive
from millwatch.errors import MillwatchError
from millwatch.features.windows import WINDOW_SAMPLES, WindowFormat, Windows
from millwatch.methods import find_method
from millwatch.model.intake import Intake, TooShort
from millwatch.model.labels import Role, Roles, main_normal, settle_roles
from millwatch.model.training.cutting import Kept, gather_features, keep_windows
from millwatch.model.training.historian.notes import JoinNotes
from millwatch.model.training.routine import report_unread, stride_for
from millwatch.model.training.segments import Segment
from millwatch.model.training.spool import Quota, Spool, Spooled, quotas_of
from millwatch.model.training.whole_turns import (
    DEFAULT_WINDOW_S,
    sensors_of,
    window_of_a_turn,
    window_of_turns,
)
from millwatch.recordings import Entry
from millwatch.recordings.channels import ChannelChoice, Channels
from millwatch.recordings.clock.zones import seconds_of
from millwatch.recordings.datasets.contents import every
from millwatch.recordings.read_errors import as_one
from millwatch.recordings.source import Source
from millwatch.recordings.windowing import SAME_RATE
from millwatch.wording import counted

log = logging.getLogger("millwatch")

# A label is rare if it has at most this share of the number of windows of normal running.
_RARE = 1 / 3
_DEAD_FILES_NAMED = 10


@dataclass(frozen=True)
class Dataset:
    """Windows that are finite and not constant, with what is known of each."""

    windows: Windows
    channels: Channels
    vitals: NDArray[np.float64]
    table: pd.DataFrame
    """One row for each window, with `file`, `start_s`, `end_s`, `label`, `level`, `group`, and the `segment_start_s`
    and `fingerprint` of its segment. `wanted` marks the windows to learn from, and `idle` the noise to subtract. A
    window may be both. `time_s` and `offset_s` give its start by the clock, as in `Readings.clock`.
    """
    stated_roles: Roles
    """The roles that the user gave, or that the labels' spelling suggests."""
    level_name: str = field(default="level", kw_only=True)
    level_unit: str = field(default="", kw_only=True)
    join_notes: JoinNotes = field(default=JoinNotes(), kw_only=True)

    def take(self, rows: NDArray[np.bool_] | NDArray[np.intp]) -> Self:
        table = self.table.iloc[np.asarray(rows)].reset_index(drop=True)
        return replace(self, windows=self.windows.take(rows), vitals=self.vitals[rows], table=table)

    @property
    def wanted(self) -> NDArray[np.bool_]:
        return self.table["wanted"].to_numpy()

    @property
    def labels(self) -> tuple[str, ...]:
        """The classes to learn, sorted."""
        return tuple(sorted(self.table["label"][self.wanted].dropna().unique()))

    @property
    def has_levels(self) -> bool:
        return self.table["level"][self.wanted].nunique() > 1

    @property
    def n_windows(self) -> Counter[str]:
        """The number of windows of each label."""
        return Counter(self.table["label"][self.wanted].value_counts().to_dict())

    @property
    def roles(self) -> dict[str, Role]:
        """The role of every label to learn."""
        return settle_roles(self.n_windows, self.stated_roles, has_levels=self.has_levels)

    @property
    def shows_fill(self) -> bool:
        """Whether the model is to say how full a machine is, by a level or by load states."""
        return self.has_levels or not {Role.UNDERLOAD, Role.OVERLOAD}.isdisjoint(self.roles.values())

    @property
    def normal_label(self) -> str | None:
        return None if self.has_levels else main_normal(self.roles, self.n_windows)

    @property
    def rare_labels(self) -> list[str]:
        """The labels that have few windows compared with normal running, as the label of an event has."""
        n_windows, normal = self.n_windows, self.normal_label
        return [label for label in self.labels if normal and n_windows[label] <= _RARE * n_windows[normal]]

    def require_contrast(self) -> None:
        """Refuse data in which there is nothing to tell apart."""
        if len(self.labels) < 2 and not self.has_levels:
            raise MillwatchError(
                "There is only one class or level, so there is nothing to tell apart. Add recordings of another."
            )


class _LowerRate(Exception):
    def __init__(self, rate_hz: float) -> None:
        self.rate_hz = rate_hz


def load_dataset(
    segments: Sequence[Segment],
    *,
    window_s: float | None,
    is_mill: bool = False,
    rate_hz: float | None = None,
    channels: ChannelChoice = None,
    tacho: str | int | None = None,
    methods: Iterable[str] | None = None,
) -> Dataset:
    """Cut the recordings into windows, at the lowest of their rates and with the first one's channels. With a
    `tacho`, a window is a whole number of turns. Without one, the default window of a mill is about a turn.

    All samples are kept, unless `methods` lists the methods that will be used and none of them needs samples. Then
    only enough are kept for augmentation.
    """
    window_s = None if window_s is None else positive("The window", window_s)
    first = _first_source(segments, rate_hz, channels)
    sensors = sensors_of(first, tacho)
    opened = partial(Source.open, rate_hz=rate_hz, channels=channels)
    if sensors.tacho:
        window_s = window_of_turns(window_s or DEFAULT_WINDOW_S, segments, opened, sensors)
    elif window_s is None:
        window_s = window_of_a_turn(segments, opened, is_mill=is_mill)
    rates: set[float] = set()
    choices: set[tuple[int, ...] | None] = set()

    def open_source(entry: Entry) -> Source:
        source = opened(entry)
        rates.add(source.rate_hz)
        choices.add(source.channels.numbers)
        if source.rate_hz < lowest_hz * (1 - SAME_RATE):
            raise _LowerRate(source.rate_hz)
        return source

    # The rates are not checked beforehand, since opening some formats means reading them whole. Mixed rates are rare,
    # and cutting starts again when a lower one turns up.
    lowest_hz = first.rate_hz
    while True:
        window = window_format(window_s, lowest_hz, sensors.count)
        try:
            dataset = cut_dataset(segments, open_source, window, sensors, first.name, methods=methods)
        except _LowerRate as lower:
            lowest_hz = lower.rate_hz
            continue
        if any(rate > lowest_hz * (1 + SAME_RATE) for rate in rates):
            log.info("The recordings differ in rate: all are resampled to %g Hz.", lowest_hz)
        # The model remembers the chosen channel numbers for prediction, but only if all the recordings used the same
        # ones.
        return dataset if len(choices) == 1 else replace(dataset, channels=replace(sensors, numbers=None))


def window_format(window_s: float, rate_hz: float, n_channels: int) -> WindowFormat:
    """The format of windows of the user's length, which must lie within the limits."""
    window = WindowFormat(rate_hz, n_channels, round(min(window_s * rate_hz, 1e18)))
    if not WINDOW_SAMPLES[0] <= window.n_times <= WINDOW_SAMPLES[1]:
        raise MillwatchError(
            f"A window of {window_s:g} s holds {window.n_times:,} samples at {rate_hz:g} Hz. Choose a "
            f"--window between {WINDOW_SAMPLES[0] / rate_hz:.3g} and {WINDOW_SAMPLES[1] / rate_hz:.3g} s."
        )
    return window


def _first_source(segments: Sequence[Segment], rate_hz: float | None, channels: ChannelChoice) -> Source:
    """Open the first recording that can be read. Those that cannot are reported later, when they are cut."""
    errors = []
    for segment in segments:
        try:
            return Source.open(segment.entry, rate_hz, channels)
        except MillwatchError as error:
            errors.append(error)
    raise as_one(errors)


def cut_dataset(
    segments: Sequence[Segment],
    open_source: Callable[[Entry], Source],
    window: WindowFormat,
    channels: Channels,
    owner: str,
    *,
    every_class: bool = True,
    methods: Iterable[str] | None = None,
) -> Dataset:
    """Cut each segment into back-to-back windows of a given format, on every core. Routine ones may be thinned.

    With `every_class`, a class that is left without a window is an error. `methods` is as in `load_dataset`.
    """
    needs_samples = methods is None or any(find_method(method).needs_samples for method in methods)
    # Without levels, the model may get a detector of impacts, which reads the samples.
    is_for_labels = len({each.entry.level for each in segments if each.wanted} - {None}) < 2
    is_for_labels &= not any(each.is_routine for each in segments)
    spool, quotas = (
        Spool(window.n_channels, window.n_times),
        quotas_of(segments, window, keep_all=needs_samples or is_for_labels),
    )
    routine = [segment.entry for segment in segments if segment.is_routine]
    stride = stride_for(routine, open_source, window)

    def cut(segment: Segment, quota: Quota) -> tuple[list[Kept], datetime | None] | MillwatchError:
        try:
            source = open_source(segment.entry)
            hop = window.n_times * (stride if segment.is_routine else 1)
            intake = Intake(source, window, channels, hop, owner)
            with progress.task(source.name, intake.n_windows) as advance_windows:
                return keep_windows(
                    intake,
                    source.start_s,
                    window,
                    spool,
                    quota,
                    advance_windows,
                    removes_spikes=is_for_labels,
                ), source.start_time
        except MillwatchError as error:
            return error.with_traceback(None)
        finally:
            advance(1)

    with progress.task("Reading", len(segments)) as advance, serial_blas():
        outcomes = parallel_map(lambda index: cut(segments[index], quotas[index]), range(len(segments)))
    failed = [
        (segment, outcome)
        for segment, outcome in zip(segments, outcomes, strict=True)
        if isinstance(outcome, MillwatchError) and not isinstance(outcome, TooShort)
    ]
    if errors := [error for segment, error in failed if not segment.is_routine]:
        raise as_one(errors)
    report_unread([error for _, error in failed], len(routine))

    parts, rows, too_short, dead = [], [], [], []
    originals: dict[str | None, tuple[Entry, NDArray[np.float64]]] = {}
    for segment, outcome in zip(segments, outcomes, strict=True):
        entry = segment.entry
        if isinstance(outcome, MillwatchError):
            too_short += [(entry, outcome)] * isinstance(outcome, TooShort)
            continue
        kept, start_time = outcome
        dead.append((entry.file, np.concatenate([part.dead for part in kept])))
        if filled := [part for part in kept if len(part.rows)]:
            fingerprint, n_windows = filled[0].fingerprint, sum(len(part.rows) for part in filled)
            vitals = np.concatenate([part.vitals for part in filled])
            original, original_vitals = originals.setdefault(fingerprint, (entry, vitals))
            if original is not entry and np.array_equal(
                vitals[: len(original_vitals)], original_vitals[:n_windows]
            ):
                _check_copy(original, entry)
            # A copy under another name joins the original's group, so that it is never tested after training on the
            # original.
            about = entry.file, entry.start_s or 0.0, entry.label, entry.level, original.group, fingerprint
            clock = seconds_of(start_time) if start_time else (np.nan, np.nan)
            rows.append((n_windows, *about, segment.wanted, segment.idle, *clock))
            parts += filled
    _report_dead(dead, channels)

    columns = [
        "n_windows",
        "file",
        "segment_start_s",
        "label",
        "level",
        "group",
        "fingerprint",
        "wanted",
        "idle",
        "time_s",
        "offset_s",
    ]
    table = pd.DataFrame(rows, columns=columns).astype({"level": float, "label": "str"})
    _check_nothing_vanished(segments if every_class or table.empty else [], table, too_short)
    table = table.loc[table.index.repeat(table.pop("n_windows"))].reset_index(drop=True)
    table[["start_s", "end_s"]] = np.concatenate([part.times_s for part in parts])
    table["time_s"] += table["start_s"]
    samples = Spooled(spool, np.concatenate([part.rows for part in parts]))
    windows = Windows.of(samples, window, gather_features(parts))
    roles = {each.entry.label: each.role for each in segments if each.entry.label and each.role}
    unit = next((each.entry.level_unit for each in segments if each.entry.level_unit), "")
    vitals = np.concatenate([part.vitals for part in parts])
    return Dataset(windows, channels, vitals, table, roles, level_unit=unit)


def _check_copy(original: Entry, copy: Entry) -> None:
    for what in ("label", "level"):
        one, other = getattr(original, what), getattr(copy, what)
        if one != other and None not in (one, other):
            raise MillwatchError(
                f"{original.file} and {copy.file} hold the same recording, with the {what} {one!r} and the {what} "
                f"{other!r}. Remove the one that is wrong."
            )


def _report_dead(by_file: list[tuple[str, NDArray[np.bool_]]], channels: Channels) -> None:
    by_file = [(file, dead) for file, dead in by_file if dead.any()]
    if len(by_file) > _DEAD_FILES_NAMED:
        files = f"{by_file[0][0]} and {counted(len(by_file) - 1, 'other recording')}"
        by_file = [(files, np.concatenate([dead for _, dead in by_file]))]
    for file, dead in by_file:
        names = ", ".join(channels.name(int(index)) for index in np.flatnonzero(dead.any(axis=0)))
        log.warning(
            "%s: %d of %d windows are left out, since %s is flat or not finite there.",
            *(file, dead.any(axis=1).sum(), len(dead), names),
        )


def _check_nothing_vanished(
    segments: Sequence[Segment], table: pd.DataFrame, too_short: list[tuple[Entry, MillwatchError]]
) -> None:
    """Warn of recordings that are too short. Refuse the data if that leaves a label, or the idle noise, without any
    window.
    """
    labels, has_idle = set(table["label"].dropna()), table["idle"].any()
    for segment in segments:
        label = segment.entry.label
        if not len(table) or (label is not None and label not in labels) or (segment.idle and not has_idle):
            for entry, error in too_short:
                if entry.label == label:
                    raise error
            raise MillwatchError(
                f"{segment.entry.file}: no window{f' labelled {label}' if label else ''} is usable, since a channel "
                "is flat or not finite throughout. Leave that channel out with --channels."
            )
    if too_short:
        files = every(dict.fromkeys(entry.file for entry, _ in too_short))
        log.warning(f"Segments that are shorter than one window are left out: {len(too_short)} in {files}.")
