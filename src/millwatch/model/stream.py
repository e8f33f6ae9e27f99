"""One signal on its way through a model."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime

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


def read_cut(
    cut: Cut, window: WindowFormat, read_windows: ReadWindows, removes_spikes: bool
) -> tuple[Readings, Windows, Array]:
    """The readings of some windows, with the windows as the model took them, and their vitals."""
    samples, vitals = examine(cut)
    spikes = remove_spikes(samples) if removes_spikes else 0
    windows = Windows.of(samples, window, tacho_features(cut, samples, window.rate_hz))
    readings = read_windows(windows, vitals, cut.start_s, cut.end_s)
    readings.spikes[:] = spikes
    return readings, windows, vitals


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
        readings = read_cut(cut.delayed(self.start_s), self.window, self.read_windows, self.removes_spikes)[0]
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
