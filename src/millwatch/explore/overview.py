"""The long-term spectrum and loudness of some recordings, for a picture of any span of time."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Picture:
    """A spectrogram and the loudness, in columns of equal time. A column without any signal is NaN."""

    edges_s: NDArray[np.float64]
    bands_db: NDArray[np.float32]
    """Shape (n_columns, n_bands)."""
    loudness_db: NDArray[np.float32]
    """Shape (n_columns, 3): the quietest window, the usual one and the loudest."""


@dataclass(frozen=True)
class Overview:
    """A row for each slice of about 20 s. Decibels are relative to one of the file's units, and time is `at_s`."""

    starts_s: NDArray[np.floating]
    ends_s: NDArray[np.floating]
    frequencies_hz: NDArray[np.float64]
    bands_db: NDArray[np.float16]
    """Shape (n_slices, n_channels, n_bands)."""
    loudness_db: NDArray[np.float32]
    """Shape (n_slices, n_channels, 3), as in a `Picture`."""

    @property
    def span_s(self) -> tuple[float, float]:
        return float(self.starts_s.min()), float(self.ends_s.max())

    def range_db(self, channel: int) -> tuple[float, float]:
        """Return the levels, in decibels, for the lightest and the darkest shade of a spectrogram."""
        some = self.bands_db[:: 1 + len(self.bands_db) // 2000, channel].astype(np.float32)
        low, high = np.quantile(some[~np.isnan(some)], [0.02, 0.998])
        return float(min(max(low, high - 70), high - 10)), float(high)

    def picture(self, channel: int, n_columns: int, span_s: tuple[float, float] | None = None) -> Picture:
        """Return `n_columns` over `span_s`, each the mean of the slices that touch it. `channel` counts from 0."""
        edges_s = np.linspace(*(span_s or self.span_s), n_columns + 1)
        is_heard = ~np.isnan(self.loudness_db[:, channel, 0])
        shown = np.flatnonzero(is_heard & (self.ends_s > edges_s[0]) & (self.starts_s < edges_s[-1]))
        first = np.maximum(np.searchsorted(edges_s, self.starts_s[shown], "right") - 1, 0)
        counts = np.minimum(np.searchsorted(edges_s, self.ends_s[shown]), n_columns) - first
        columns = np.repeat(first - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())
        order = np.argsort(columns, kind="stable")
        rows = np.repeat(shown, counts)[order]
        filled, starts, n_rows = np.unique(columns[order], return_index=True, return_counts=True)
        bands_db = np.full((n_columns, len(self.frequencies_hz)), np.nan, np.float32)
        loudness_db = np.full((n_columns, 3), np.nan, np.float32)
        if len(rows):
            sums = np.add.reduceat(self.bands_db[rows, channel].astype(np.float32), starts)
            bands_db[filled] = sums / n_rows[:, None]
            low, usual, high = self.loudness_db[rows, channel].T
            loudness_db[filled, 0] = np.minimum.reduceat(low, starts)
            loudness_db[filled, 1] = np.add.reduceat(usual, starts) / n_rows
            loudness_db[filled, 2] = np.maximum.reduceat(high, starts)
        return Picture(edges_s, bands_db, loudness_db)
