"""What a file holds: how it was read, and each channel's levels, faults and spectrum. Memory does not grow with its
length.
"""

import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from millwatch import progress
from millwatch.dsp.signals import positive
from millwatch.recordings.channels import ChannelChoice
from millwatch.recordings.characters import shown
from millwatch.recordings.clock.start import Clock, Timing
from millwatch.recordings.columns.rates import NoRateError, rate_of
from millwatch.recordings.opening import ChannelSet, open_channels
from millwatch.recordings.outline import Outline, Outliner
from millwatch.recordings.read_errors import errors_naming

_MIN_CLIPPED = 8
_FLAT_SHARE, _MIN_FLAT = 0.05, 256


@dataclass(frozen=True)
class ChannelLevels:
    """One channel's levels over its finite samples. `rms` includes the mean, and `std` does not."""

    name: str | None
    unit: str
    mean: float | None
    rms: float | None
    std: float | None
    min: float | None
    max: float | None
    faults: tuple[str, ...]


@dataclass(frozen=True)
class ColumnUse:
    """How one column of the file was interpreted. Columns are counted from 1."""

    column: int
    name: str | None
    taken_for: str


@dataclass(frozen=True)
class Summary:
    """How a file was read. If it gives no reliable sample rate, `rate_hz` is None and `rate_problem` says why."""

    file: str
    format: str
    part: str | None
    rate_hz: float | None
    rate_source: str | None
    rate_problem: str | None
    start_time: datetime | None
    start_time_source: str | None
    n_times: int
    channels: tuple[ChannelLevels, ...]
    columns: tuple[ColumnUse, ...]
    channel_names: tuple[str, ...] | None
    outline: Outline | None = None

    @property
    def duration_s(self) -> float | None:
        return self.n_times / self.rate_hz if self.rate_hz else None

    def to_dict(self) -> dict[str, Any]:
        """Everything but the outline, in types that JSON holds."""
        plain = ("file", "format", "part", "rate_hz", "rate_source", "rate_problem", "n_times", "duration_s")
        return {name: getattr(self, name) for name in plain} | {
            "start_time": self.start_time.isoformat() if self.start_time else None,
            "start_time_source": self.start_time_source,
            "n_channels": len(self.channels),
            "channel_names": self.channel_names,
            "units": [channel.unit for channel in self.channels],
            "channels": [asdict(channel) for channel in self.channels],
            "columns": [asdict(column) for column in self.columns],
        }


class _Levels:
    """Accumulates the statistics of one channel, block by block."""

    def __init__(self) -> None:
        self.n_times = self.n_finite = self.run = self.longest_run = self.n_spikes = 0
        self.mean = self.squares = 0.0
        self.last = math.nan
        # The two largest distinct values of the signal and of its negative, with their counts.
        self.peaks: tuple[dict[float, int], ...] = ({}, {})

    def add(self, samples: NDArray) -> None:
        from millwatch.recordings.spikes import count_spikes

        self.n_times += len(samples)
        x = samples[np.isfinite(samples)].astype(np.float64)
        if not len(x):
            return
        self.n_spikes += count_spikes(x)
        total, mean = self.n_finite + len(x), float(x.mean())
        shift = mean - self.mean
        self.squares += float(np.sum((x - mean) ** 2)) + shift * shift * self.n_finite * len(x) / total
        self.mean += shift * len(x) / total
        self.n_finite = total
        edges = np.flatnonzero(np.diff(x, prepend=self.last) != 0)
        runs = np.diff(edges, prepend=-self.run, append=len(x))
        self.run, self.longest_run, self.last = int(runs[-1]), max(self.longest_run, int(runs.max())), x[-1]
        for peaks, signed in zip(self.peaks, (x, -x), strict=True):
            top = signed.max()
            for value in {top, signed.max(where=signed < top, initial=-np.inf)} - {-np.inf}:
                peaks[float(value)] = peaks.get(value, 0) + int(np.count_nonzero(signed == value))
            for value in sorted(peaks)[:-2]:
                del peaks[value]

    def result(self, name: str | None, unit: str) -> ChannelLevels:
        missing = self.n_times - self.n_finite
        faults = [f"not finite: {missing} of {self.n_times} samples"] * bool(missing)
        if not self.n_finite:
            return ChannelLevels(name, unit, None, None, None, None, None, tuple(faults))
        high, low = max(self.peaks[0]), -max(self.peaks[1])
        if high == low:
            faults.append("flat: every sample is the same")
        elif self.longest_run >= max(_MIN_FLAT, _FLAT_SHARE * self.n_times):
            faults.append(f"flat in part: {self.longest_run} equal samples in a row")
        elif clipped := sum(map(self._clipped, self.peaks)):
            faults.append(f"clipped: {clipped} of {self.n_times} samples")
        faults += [f"electrical spikes: {self.n_spikes} of {self.n_times} samples"] * bool(self.n_spikes)
        std = math.sqrt(self.squares / self.n_finite)
        figures = [x if math.isfinite(x) else None for x in (self.mean, math.hypot(self.mean, std), std)]
        return ChannelLevels(name, unit, figures[0], figures[1], figures[2], low, high, tuple(faults))

    def _clipped(self, peaks: dict[float, int]) -> int:
        """Count the clipped samples. Clipping makes the highest value far commoner than the next, which no free
        signal does.
        """
        next_count, top_count = (peaks[value] for value in sorted(peaks))
        return top_count if top_count >= max(_MIN_CLIPPED, 5 * next_count) else 0


def summarise(
    path: str | PathLike[str],
    rate_hz: float | None = None,
    channels: ChannelChoice = None,
    *,
    outline: bool = False,
    timing: Timing | None = None,
) -> Summary:
    """Describe a recording, even one that states no rate. With `outline`, also keep its envelope and spectrum for a
    plot.
    """
    file = open_channels(Path(path), channels)
    rate, problem = None, None
    with errors_naming(file.path):
        try:
            rate = rate_of(
                file.path, file.choices, None if rate_hz is None else positive("The rate", rate_hz)
            )
        except NoRateError as error:
            problem = str(error)
    levels = [_Levels() for _ in range(file.n_channels)]
    outliner = Outliner(file.n_channels) if outline else None
    with progress.task(f"Reading {file.path.name}", file.n_times) as advance, np.errstate(all="ignore"):
        for block in file.blocks():
            for meter, samples in zip(levels, block, strict=True):
                meter.add(samples)
            if outliner:
                outliner.add(block)
            advance(block.shape[1])
    hz = float(rate.hz) if rate else None
    file = file.with_timing(timing or Clock().timing(file.path), levels[0].n_times / hz if hz else 0)
    names = [part.table.columns[i].name for part, i in file.choices]
    return Summary(
        file=shown(path),
        format=file.format,
        part=", ".join(dict.fromkeys(part.table.name for part, _ in file.choices)) or None,
        rate_hz=hz,
        rate_source=rate.source if rate else None,
        rate_problem=problem,
        start_time=file.start_time,
        start_time_source=file.start_time_source,
        n_times=levels[0].n_times,
        channels=tuple(map(_Levels.result, levels, names, file.units)),
        columns=tuple(_uses(file)),
        channel_names=file.channel_names,
        outline=outliner.result(hz, file.channel_names, file.units) if outliner else None,
    )


def _uses(file: ChannelSet) -> Iterable[ColumnUse]:
    numbers = {(id(part), i): number for number, (part, i) in enumerate(file.choices, 1)}
    meanings = {
        "signal": "a signal that was not chosen",
        "axis": "an axis other than time",
        "stamp": "a part of the time",
        "spectrum": "a spectrum",
        "rate": "the rate",
    }
    for part in {id(part): part for part, _ in file.choices}.values():
        for i, (column, kind) in enumerate(zip(part.table.columns, part.kinds, strict=True)):
            if column.name or kind != "empty":
                number = numbers.get((id(part), i))
                yield ColumnUse(
                    i + 1, column.name, f"channel {number}" if number else meanings.get(kind, kind)
                )
