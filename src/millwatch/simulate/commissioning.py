"""Days at a simulated plant, as an engineer gets them: a recorder's files, a historian's export and crash stops."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Self
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import ArrayLike, NDArray

from millwatch import progress
from millwatch.dsp.signals import count, positive
from millwatch.errors import MillwatchError
from millwatch.simulate.campaigns import claim, pieces, write_table, write_wav
from millwatch.simulate.mechanics import Simulated
from millwatch.simulate.plant import PlantMill

ZONE = ZoneInfo("Europe/Berlin")
START = datetime(2026, 10, 23, 22, tzinfo=UTC)
"""Midnight before 24 October in `ZONE`. Summer time ends in the second night."""

_HOUR_S, _DAY_S = 3600, 86_400
# From and to, in hours after the start. They come again every three days.
_STOPS_H = (9.5, 11.0), (62.0, 63.0)
_OUTAGE_H = 38.0, 40.0
_BAD_WORDS, _BAD_SHARE = ("Bad Input", "I/O Timeout"), 0.004
_TAG_NOISE_PCT = 0.15
_STEADY_S = 4.0
_BEFORE_STOP_S = 60.0


@dataclass(frozen=True)
class Operation:
    """How the mill is run. Its fill wanders about 33 % with the feed, over hours."""

    periods_s: NDArray[np.float64]
    phases: NDArray[np.float64]

    @classmethod
    def of(cls, seed: int) -> Self:
        rng = np.random.default_rng([count("seed", seed, 0), 3])
        return cls(_HOUR_S * np.geomspace(2, 20, 8) * rng.uniform(0.85, 1.15, 8), rng.random(8))

    def fill_pct(self, times_s: ArrayLike) -> NDArray[np.float64]:
        """Return the fill at these times, in seconds after `START`."""
        waves = np.sin(2 * np.pi * (np.asarray(times_s, float)[..., None] / self.periods_s + self.phases))
        return 33 + 12 * np.tanh(waves.sum(axis=-1) / 3.5)

    def is_running(self, times_s: ArrayLike) -> NDArray[np.bool_]:
        return ~np.any([_within(times_s, stop_h) for stop_h in _STOPS_H], axis=0)


def _within(times_s: ArrayLike, span_h: tuple[float, float]) -> NDArray[np.bool_]:
    hours = np.asarray(times_s) / _HOUR_S % 72
    return (span_h[0] <= hours) & (hours < span_h[1])


def write_plant(
    folder: str | os.PathLike[str],
    *,
    seed: int = 0,
    days: int = 3,
    every_s: float = 1200,
    duration_s: float = 4,
    lag_s: float = 0,
    offset_pct: float = 0,
    wear_pct: float = 0,
    gain_db: float = 0,
) -> Path:
    """Write some days of a simulated plant: a recorder's files, a historian's export, and a table of crash stops.

    A `PlantMill` is recorded for `duration_s` seconds every `every_s` seconds. The folder of recordings is returned.

    They lie in `recordings/`, in a folder a day, and are named in UTC. `historian.csv` has a row a minute in the local
    time of Berlin, with bad cells and an outage, and its fill reads on through two stops. `crash_stops.csv` has the
    true fill at those, and `before_stops/` the whole minute before each, to recalibrate from. `truth.csv` is a perfect
    manifest, to compare with.

    Parameters
    ----------
    lag_s
        How many seconds the historian's clock is ahead of the recorder's.
    offset_pct
        How many percentage points the historian's fill reads too high.
    wear_pct, gain_db
        How far worn liners have lowered the resonances, and how much louder the first sensor is. With the same seed,
        these give the same mill some months later.
    """
    if not positive("duration_s", duration_s) <= positive("every_s", every_s) or every_s % 1:
        raise MillwatchError("Recordings must start a whole number of seconds apart, and must not overlap.")
    operation, span_s = Operation.of(seed), count("days", days) * _DAY_S
    mill_on = partial(PlantMill, seed, wear_pct=wear_pct, gains_db=(gain_db, 0, 0))
    rows, mill, today = [], mill_on(0), 0
    folder = claim(folder)
    for start_s in progress.track(range(0, span_s, int(every_s)), "Simulating"):
        if (day := start_s // _DAY_S) != today:
            mill, today = mill_on(day), day
        time = START + timedelta(seconds=start_s)
        file = f"recordings/{time:%Y-%m-%d}/mill_{time:%Y%m%dT%H%M%SZ}.wav"
        write_wav(folder / file, 3, _blocks(mill, operation, start_s, duration_s))
        if operation.is_running([start_s, start_s + duration_s - 1e-6]).all():
            level = operation.fill_pct(start_s + duration_s / 2)
            rows.append((file, f"{level:.2f}", f"{time.astimezone(ZONE):%Y-%m-%d}"))
    write_table(folder / "truth.csv", ("file", "level [%]", "group"), rows)
    header = "Timestamp", "ML1_FILL [%]", "ML1_POWER [kW]", "ML1_STATE"
    write_table(folder / "historian.csv", header, _export(operation, span_s, lag_s, offset_pct, seed))
    stops_s = [(72 * turn + hours) * _HOUR_S for turn in range(days // 3 + 1) for hours, _ in _STOPS_H]
    stops = []
    for stop_s in (s for s in stops_s if s < span_s):
        stops.append((_local(stop_s + lag_s, "%Y-%m-%d %H:%M"), f"{operation.fill_pct(stop_s - 30):.1f}"))
        from_s = stop_s - _BEFORE_STOP_S
        minute = _blocks(mill_on(int(stop_s // _DAY_S)), operation, from_s, _BEFORE_STOP_S)
        write_wav(
            folder / f"before_stops/mill_{START + timedelta(seconds=from_s):%Y%m%dT%H%M%SZ}.wav", 3, minute
        )
    write_table(folder / "crash_stops.csv", ("time", "level [%]"), stops)
    return folder / "recordings"


def _blocks(mill: PlantMill, operation: Operation, start_s: float, duration_s: float) -> Iterator[Simulated]:
    for index, length_s in enumerate(pieces(duration_s, _STEADY_S)):
        middle_s = start_s + index * _STEADY_S + length_s / 2
        is_running = operation.is_running(middle_s)
        yield mill.run(length_s, float(operation.fill_pct(middle_s))) if is_running else mill.stand(length_s)


def _export(
    operation: Operation, span_s: int, lag_s: float, offset_pct: float, seed: int
) -> Iterator[tuple[str, ...]]:
    rng, times_s = np.random.default_rng([seed, 4]), np.arange(0, span_s + 1, 60)
    times_s = times_s[~_within(times_s, _OUTAGE_H)]
    fills, runs = operation.fill_pct(times_s), operation.is_running(times_s)
    powers = runs * (2400 + 18 * fills + rng.normal(0, 15, len(fills)))
    fills += offset_pct + rng.normal(0, _TAG_NOISE_PCT, len(fills))
    for time_s, fill, power, is_running in zip(times_s.tolist(), fills, powers, runs, strict=True):
        cell = str(rng.choice(_BAD_WORDS)) if rng.random() < _BAD_SHARE else f"{fill:.2f}"
        yield (
            _local(time_s + lag_s, "%d-%b-%y %H:%M:%S"),
            cell,
            f"{power:.0f}",
            "Running" if is_running else "Stopped",
        )


def _local(time_s: float, spelling: str) -> str:
    return f"{(START + timedelta(seconds=time_s)).astimezone(ZONE):{spelling}}"
