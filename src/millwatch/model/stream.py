"""One signal on its way through a model."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Self

import numpy as np
from numpy.typing import NDArray

from millwatch import progress
from millwatch.cores import parallel_map, serial_blas
from millwatch.features.turns_1 import tacho_features
from millwatch.features.windows import WindowFormat, Windows
from millwatch.model.health import examine
from millwatch.model.intake import Intake
from millwatch.model.readings import Readings
from millwatch.recordings.spikes import remove_spikes
from millwatch.recordings.windowing import Cut

log = logging.getLogger("millwatch")

Array = NDArray[np.float64]
ReadWindows = Callable[[Windows, Array, Array, Array], Readings]
"""Takes windows, their vitals, their starts and their ends, as `Model.read_windows` does."""


@dataclass(frozen=True)
class Examined:
    """Windows as a model takes them. Nothing here depends on its training, so several models can share the work."""

    windows: Windows
    vitals: Array
    spikes: NDArray[np.intp]
    start_s: Array
    end_s: Array

    @classmethod
    def of(cls, cut: Cut, window: WindowFormat, removes_spikes: bool) -> Self:
        samples, vitals = examine(cut)
        spikes = remove_spikes(samples) if removes_spikes else np.zeros(samples.shape[:2], np.intp)
        windows = Windows.of(samples, window, tacho_features(cut, samples, window.rate_hz))
        return cls(windows, vitals, spikes, cut.start_s, cut.end_s)

    def __getitem__(self, rows: slice) -> Self:
        windows = self.windows.take(np.arange(rows.start, rows.stop))
        return type(self)(windows, self.vitals[rows], self.spikes[rows], self.start_s[rows], self.end_s[rows])

    def read(self, read_windows: ReadWindows) -> Readings:
        readings = read_windows(self.windows, self.vitals, self.start_s, self.end_s)
        readings.spikes[:] = self.spikes
        return readings


@dataclass(frozen=True)
class Stream:
    """Takes blocks of shape (n_channels, any length), and gives each window's reading once it is complete."""

    read_windows: ReadWindows
    window: WindowFormat
    intake: Intake
    start_s: float
    start_time: datetime | None = None
    """The clock time at 0 s."""
    removes_spikes: bool = False

    def push(self, block: NDArray[np.floating]) -> Readings:
        return self._read(self.intake.push(block))

    def finish(self) -> Readings:
        """The last readings, at the end of the signal."""
        return self._read(self.intake.finish())

    def read_all(self, description: str) -> Readings:
        """The readings of the source's own blocks, on every core."""

        def read(cut: Cut) -> Readings:
            readings = self._read_cut(cut)
            advance(len(readings))
            return readings

        with progress.task(description, self.intake.n_windows) as advance, serial_blas():
            readings = self._join(parallel_map(read, self.intake))
        if readings.spikes.any():
            log.warning(f"{description}: {self._spikes_in(readings)}")
        return readings

    def _read_cut(self, cut: Cut) -> Readings:
        readings = Examined.of(cut.delayed(self.start_s), self.window, self.removes_spikes).read(
            self.read_windows
        )
        readings.set_clock(self.start_time)
        return readings

    def _read(self, cuts: Iterable[Cut]) -> Readings:
        return self._join([self._read_cut(cut) for cut in cuts])

    def _join(self, parts: list[Readings]) -> Readings:
        if parts:
            return Readings.join(parts)
        window, no_times = self.window, np.empty(0)
        no_windows = Windows.of(np.empty((0, window.n_channels, window.n_times), np.float32), window)
        return self.read_windows(no_windows, np.empty((0, window.n_channels, 3)), no_times, no_times)

    def _spikes_in(self, readings: Readings) -> str:
        """Overlapping windows hear the same spike, so each window counts only for the part of it that is new."""
        shares = np.minimum(np.diff(readings.end_s, prepend=-np.inf) / self.window.window_s, 1)
        counts, rows = np.ceil(shares @ readings.spikes - 1e-6), readings.spikes.any(axis=1)
        each = ", ".join(f"{n:,.0f} on channel {index + 1}" for index, n in enumerate(counts) if n)
        return (
            f"electrical spikes were taken out between {readings.start_s[rows][0]:.6g} and "
            f"{readings.end_s[rows][-1]:.6g} s: {each}. Check the cables' screens and earthing."
        )
