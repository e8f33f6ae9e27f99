"""Labelled recordings, cut into windows of one format."""

import hashlib
import logging
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from millwatch import progress
from millwatch.dsp.signals import positive
from millwatch.errors import MillwatchError
from millwatch.methods.windows import WindowFormat, Windows
from millwatch.model.health import alive, examine
from millwatch.model.intake import ChannelChoice, Intake, Source, TooShort
from millwatch.model.spool import Spool
from millwatch.recordings import Entry, find_inputs, read_data
from millwatch.recordings.channels import Channels
from millwatch.recordings.windowing import SAME_RATE

log = logging.getLogger("millwatch")

Data: TypeAlias = str | os.PathLike[str] | pd.DataFrame

WINDOW_SAMPLES = (64, 1 << 22)
"""The shortest and the longest window, in samples of one channel."""


@dataclass(frozen=True)
class Dataset:
    """Windows that are finite and not constant, with what is known of each."""

    windows: Windows
    channels: Channels
    vitals: NDArray[np.float64]
    table: pd.DataFrame
    """A row a window: `file`, `start_s`, `end_s`, `label`, `level`, `group`, and `fingerprint`, a hash that
    tells its stretch of recording under any name. `idle` marks the noise to subtract, and `wanted` the windows
    to learn from; a window may be both."""

    def take(self, mask: NDArray[np.bool_]) -> Self:
        table = self.table[mask].reset_index(drop=True)
        return replace(self, windows=self.windows.take(mask), vitals=self.vitals[mask], table=table)

    @property
    def wanted(self) -> NDArray[np.bool_]:
        return self.table["wanted"].to_numpy()

    @property
    def labels(self) -> tuple[str, ...]:
        """The classes to learn, sorted."""
        return tuple(sorted(self.table["label"][self.wanted].dropna().unique()))

    def require_contrast(self) -> None:
        """Refuse data in which there is nothing to tell apart."""
        if len(self.labels) < 2 and self.table["level"][self.wanted].nunique() < 2:
            raise MillwatchError(
                "There is only one class or level, so there is nothing to tell apart. Add recordings of another."
            )


@dataclass(frozen=True)
class Stretch:
    """One row of DATA, and what it is used for."""

    entry: Entry
    wanted: bool = True
    idle: bool = False


def list_stretches(
    data: Data,
    *,
    labels: str | Sequence[str] | None = None,
    idle: str | os.PathLike[str] | None = None,
    need_labels: bool = True,
) -> list[Stretch]:
    """The rows of DATA with one of `labels`, and the idle noise: `idle`, or else all that is labelled so."""
    entries = read_data(data, need_labels=need_labels)
    present = {entry.label.casefold(): entry.label for entry in entries if entry.label is not None}
    chosen = None
    if labels is not None:
        names = labels.split(",") if isinstance(labels, str) else labels
        chosen = {str(name).strip().casefold() for name in names}
        if unknown := chosen - present.keys():
            raise MillwatchError(
                f"No recording is labelled {', '.join(sorted(unknown))}. "
                f"The labels are: {', '.join(sorted(present.values())) or 'none'}."
            )
    stretches = []
    for entry in entries:
        key = (entry.label or "").casefold()
        stretches.append(Stretch(entry, chosen is None or key in chosen, idle is None and key == "idle"))
    if idle is not None:
        stretches += [Stretch(entry, wanted=False, idle=True) for entry in find_inputs(Path(idle))]
    return [stretch for stretch in stretches if stretch.wanted or stretch.idle]


class _LowerRate(Exception):
    def __init__(self, rate_hz: float) -> None:
        self.rate_hz = rate_hz


def load_dataset(
    stretches: Sequence[Stretch],
    *,
    window_s: float,
    rate_hz: float | None = None,
    channels: ChannelChoice = None,
) -> Dataset:
    """Cut recordings at the lowest of their rates, with the first one's channels."""
    window_s = positive("The window", window_s)
    first = Source.open(stretches[0].entry, rate_hz, channels)

    rates: set[float] = set()
    choices: set[tuple[int, ...] | None] = set()

    def sources(lowest_hz: float) -> Iterable[Source]:
        for stretch in stretches:
            source = Source.open(stretch.entry, rate_hz, channels)
            rates.add(source.rate_hz)
            choices.add(source.channels.numbers)
            if source.rate_hz < lowest_hz * (1 - SAME_RATE):
                raise _LowerRate(source.rate_hz)
            yield source

    # Opening some formats means reading them, so the rates are not surveyed first: mixed rates are rare.
    lowest_hz = first.rate_hz
    while True:
        window = WindowFormat(lowest_hz, first.channels.count, round(window_s * lowest_hz))
        if not WINDOW_SAMPLES[0] <= window.n_times <= WINDOW_SAMPLES[1]:
            raise MillwatchError(
                f"A window of {window_s:g} s holds {window.n_times:,} samples at {lowest_hz:g} Hz. Choose a "
                f"--window between {WINDOW_SAMPLES[0] / lowest_hz:.3g} and {WINDOW_SAMPLES[1] / lowest_hz:.3g} s."
            )
        try:
            dataset = cut_dataset(stretches, sources(lowest_hz), window, first.channels, owner=first.name)
        except _LowerRate as lower:
            lowest_hz = lower.rate_hz
            continue
        if any(rate > lowest_hz * (1 + SAME_RATE) for rate in rates):
            log.info("The recordings differ in rate: all are resampled to %g Hz.", lowest_hz)
        # Later files are picked from as these were, provided that these were all picked from alike.
        return (
            dataset if len(choices) == 1 else replace(dataset, channels=replace(first.channels, numbers=None))
        )


def cut_dataset(
    stretches: Sequence[Stretch],
    sources: Iterable[Source],
    window: WindowFormat,
    channels: Channels,
    owner: str,
    every_class: bool = True,
) -> Dataset:
    """Cut each stretch's source into back-to-back windows of a given format.

    With `every_class`, a class that is left without a window is an error.
    """
    spool = Spool(window.n_channels, window.n_times)
    starts, vitals, rows, too_short = [], [], [], []
    group_of: dict[str, str] = {}
    with progress.task("Reading", len(stretches)) as advance:
        for stretch, source in zip(stretches, sources, strict=True):
            first_row, dead = len(spool), []
            try:
                for cut in Intake(source, window, channels, window.n_times, owner):
                    samples, signs = examine(cut)
                    dead.append(~alive(signs))
                    kept = ~dead[-1].any(axis=1)
                    spool.append(samples if kept.all() else samples[kept])
                    starts.append(source.start_s + np.column_stack([cut.start_s, cut.end_s])[kept])
                    vitals.append(signs[kept])
            except TooShort as error:
                too_short.append((stretch.entry, error))
            else:
                _report_dead(source, channels, np.concatenate(dead))
            if len(spool) > first_row:
                entry = stretch.entry
                fingerprint = fingerprint_of(spool[np.array([first_row])])
                # A copy of a recording under another name must not be tested on after training on the first.
                group = group_of.setdefault(fingerprint, entry.group)
                about = (
                    entry.file,
                    entry.label,
                    entry.level,
                    group,
                    fingerprint,
                    stretch.wanted,
                    stretch.idle,
                )
                rows.append((len(spool) - first_row, *about))
            advance(1)

    columns = ["n_windows", "file", "label", "level", "group", "fingerprint", "wanted", "idle"]
    table = pd.DataFrame(rows, columns=columns).astype({"level": float, "label": "str"})
    _check_nothing_vanished(stretches if every_class or table.empty else [], table, too_short)
    table = table.loc[table.index.repeat(table.pop("n_windows"))].reset_index(drop=True)
    table[["start_s", "end_s"]] = np.concatenate(starts)
    return Dataset(Windows.of(spool, window), channels, np.concatenate(vitals), table)


def fingerprint_of(first_window: NDArray[np.float32]) -> str:
    return hashlib.blake2b(first_window.tobytes(), digest_size=8).hexdigest()


def _report_dead(source: Source, channels: Channels, dead: NDArray[np.bool_]) -> None:
    if dead.any():
        names = ", ".join(channels.name(int(index)) for index in np.flatnonzero(dead.any(axis=0)))
        log.warning(
            "%s: %d of %d windows are left out, since %s is flat or not finite there.",
            *(source.name, dead.any(axis=1).sum(), len(dead), names),
        )


def _check_nothing_vanished(
    stretches: Sequence[Stretch], table: pd.DataFrame, too_short: list[tuple[Entry, TooShort]]
) -> None:
    """A short recording is left out with a message, unless it takes its class, or the idle noise, with it."""
    labels = set(table["label"].dropna())
    for stretch in stretches:
        label = stretch.entry.label
        if (
            table.empty
            or (label is not None and label not in labels)
            or (stretch.idle and not table["idle"].any())
        ):
            for entry, error in too_short:
                if entry.label == label:
                    raise error
            raise MillwatchError(
                f"{stretch.entry.file}: no window{f' labelled {label}' if label else ''} is usable, since a channel "
                "is flat or not finite throughout. Leave that channel out with --channels."
            )
    if too_short:
        files = list(dict.fromkeys(entry.file for entry, _ in too_short))
        more = f" and {len(files) - 3} more" if len(files) > 3 else ""
        log.warning(
            "Left out, as shorter than one window: %d of the rows, in %s%s.",
            len(too_short),
            ", ".join(files[:3]),
            more,
        )
