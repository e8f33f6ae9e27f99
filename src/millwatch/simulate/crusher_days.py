"""Days at a simulated crusher, as a recorder leaves them: short files that are named for their time, and no labels."""

import os
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from millwatch import progress
from millwatch.dsp.signals import count
from millwatch.simulate.campaigns import claim, write_table, write_wav
from millwatch.simulate.crusher import Crusher
from millwatch.simulate.mechanics import RATE_HZ

FILE_S = 12

Segments = list[tuple[str, int, int]]
"""What a recording holds, as (label, start_s, end_s)."""

_START = datetime(2026, 10, 24)
_STOPPED_HOURS, _IDLE_HOURS = (2, 3, 4), (0, 1, 5, 6)
_EVENT_S = 2


def crusher_hours(n_hours: int, seed: int, nuisance: str) -> Iterator[tuple[NDArray[np.floating], Segments]]:
    """Yield a recording for each hour from midnight on, with its truth.

    At night the crusher idles and stops. By day it crushes coal, and now and then iron or the `nuisance` is heard.
    """
    crusher, rng = Crusher(seed, iron_kg=2), np.random.default_rng(seed)
    for hour in range(n_hours):
        if hour % 24 in _STOPPED_HOURS:
            yield rng.normal(0, 2e-4, (3, FILE_S * RATE_HZ)), [("stopped", 0, FILE_S)]
            continue
        has_coal = hour % 24 not in _IDLE_HOURS
        odd = None if not has_coal else "iron" if hour % 5 == 0 else nuisance if hour % 10 == 3 else None
        start_s, usual = int(rng.integers(3, FILE_S - 4)), "coal" if has_coal else "idle"
        end_s = start_s + _EVENT_S
        segments = [(usual, 0, start_s), (odd or usual, start_s, end_s), (usual, end_s, FILE_S)]
        crusher.run(0.6, coal=has_coal)
        parts = [
            crusher.run(to_s - from_s, coal=has_coal, **({label: True} if label == odd else {})).samples
            for label, from_s, to_s in segments
        ]
        yield np.hstack(parts), segments if odd else [(usual, 0, FILE_S)]


def write_crusher_days(folder: str | os.PathLike[str], *, seed: int = 0, days: int = 3) -> Path:
    """Write some days of a simulated crusher without labels, and return the folder of the recordings.

    There is one recording of 12 s for each hour, in `recordings/`. They hold coal, idling and stops, and now and then
    a piece of iron or a loose flap, which is harmless. `truth.csv` is a perfect manifest, to compare with.

    See Also
    --------
    millwatch.explore : Finds the states and the odd events in such recordings.
    write_crusher : Writes labelled clips.
    """
    n_hours, rows = 24 * count("days", days), []
    hours = crusher_hours(n_hours, count("seed", seed, 0), "flap")
    folder = claim(folder)
    for hour, (samples, segments) in zip(progress.track(range(n_hours), "Simulating"), hours, strict=True):
        time = _START + timedelta(hours=hour)
        file = f"recordings/{time:%Y-%m-%d}/crusher_{time:%Y-%m-%d_%H-%M-%S}.wav"
        write_wav(folder / file, 3, [samples])
        rows += [(file, *segment, f"{time:%Y-%m-%d}") for segment in segments]
    write_table(folder / "truth.csv", ("file", "label", "start_s", "end_s", "group"), rows)
    return folder / "recordings"
