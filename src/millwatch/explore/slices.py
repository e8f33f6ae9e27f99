"""Cutting recordings into slices of some seconds, whose median features are hardly affected by a brief event."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray

from millwatch import progress
from millwatch.explore.faults import SensorCheck
from millwatch.explore.scan import Array, Scan

# A slice usually has 20 windows. It has as few as 5 if that is needed to get 60 slices, and more than 20 if there
# would be over 50,000.
_SLICE_WINDOWS, _SHORTEST, _FEWEST_SLICES, _MOST_SLICES = 20, 5, 60, 50_000
_SAMPLED_SLICES, _SAMPLED_WINDOWS = 1500, 15_000
_FILES_CHECKED, _WINDOWS_CHECKED = 200, 200


@dataclass(frozen=True)
class Slices:
    """Each slice lies within one recording."""

    recording: NDArray[np.intp]
    first: NDArray[np.intp]
    stop: NDArray[np.intp]
    """`first` and `stop` count the windows of the recording."""
    bands: NDArray[np.float16]
    """Shape (n_slices, n_channels, n_bands). NaN where a sensor was dead throughout."""
    loudness: Array
    """Shape (n_slices, n_channels, 3): the quietest, the median and the loudest window."""
    sample: list[Array]
    """The states are learnt from this sample: some fault-free windows from each of up to 1,500 slices."""

    @classmethod
    def of(cls, scan: Scan, check: SensorCheck) -> Self:
        layout = scan.layout
        n_windows = sum(each.n_windows for each in scan.recordings)
        length = max(min(_SLICE_WINDOWS, n_windows // _FEWEST_SLICES), n_windows // _MOST_SLICES, _SHORTEST)
        counts = [max(1, round(each.n_windows / length)) for each in scan.recordings]
        total, rng = sum(counts), np.random.default_rng(0)
        chosen = set(rng.permutation(total)[:_SAMPLED_SLICES].tolist())
        n_kept = max(_SLICE_WINDOWS // 2, _SAMPLED_WINDOWS // len(chosen))
        places = np.empty((total, 3), np.intp)
        bands = np.full((total, layout.channels.count, len(layout.frequencies_hz)), np.nan, np.float16)
        loudness = np.full((total, layout.channels.count, 3), np.nan, np.float32)
        sample, at = [], 0
        for number, recording in enumerate(progress.track(scan.recordings, "Summarising the recordings")):
            rows = scan.rows(recording)
            levels, is_healthy = layout.loudness(rows), check.healthy(layout.vitals(rows))
            for first, stop in pairwise(np.arange(counts[number] + 1) * len(rows) // counts[number]):
                places[at] = number, first, stop
                if len(heard := first + np.flatnonzero(~np.isnan(rows[first:stop, 0]))):
                    bands[at] = median(layout.bands(rows[heard]))
                    loudness[at] = np.sort(levels[heard], axis=0)[[0, len(heard) // 2, -1]].T
                if at in chosen and len(healthy := first + np.flatnonzero(is_healthy[first:stop])):
                    sample.append(rows[rng.permutation(healthy)[:n_kept], : layout.n_sound])
                at += 1
        return cls(places[:, 0], places[:, 1], places[:, 2], bands, loudness, sample)


def sensor_check(scan: Scan) -> SensorCheck:
    some = scan.recordings[:: -(-len(scan.recordings) // _FILES_CHECKED)]
    step = max(1, sum(each.n_windows for each in some) // (_FILES_CHECKED * _WINDOWS_CHECKED))
    return SensorCheck.fit(
        np.concatenate([scan.layout.vitals(scan.rows(each))[::step].copy() for each in some])
    )


def median(rows: Array) -> Array:
    """The median over the first axis, in a fifth of the time that NumPy's takes for a few rows."""
    ordered = np.sort(rows, axis=0)
    return (ordered[(len(rows) - 1) // 2] + ordered[len(rows) // 2]) / 2
