"""Three simulated days as a logger leaves them, with no labels, for someone who has no recordings yet."""

from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from typing import Literal

import numpy as np
import soundfile
from numpy.typing import NDArray

from millwatch import progress, simulate
from millwatch.atomic import replacing
from millwatch.errors import MillwatchError
from millwatch.simulate.crusher_days import FILE_S, crusher_hours
from millwatch.simulate.mechanics import RATE_HZ
from millwatch.workbench.folder import Folder
from millwatch.workbench.reading import read
from millwatch.workbench.settings import Settings

Samples = NDArray[np.floating]

_HOURS, _LAST_S = 72, 60
_TAG = "MILL1.FILL"


def demo(folder: Folder, machine: Literal["crusher", "mill"]) -> None:
    """Write one recording for each hour up to last midnight, and for the mill its historian's export too."""
    name, start = f"simulated-{machine}", datetime.combine(date.today(), time()) - timedelta(hours=_HOURS)
    if folder.path(name).exists() and not folder.path(f"{name}/.simulated").exists():
        raise MillwatchError(
            f"{name}: this folder exists, and was not made by the simulation. Move it away, and try again."
        )
    with replacing(folder.path(f"{name}/.simulated")) as file:
        file.write(b"The recordings in this folder are simulated.\n")
    hours = (
        (samples for samples, _ in crusher_hours(_HOURS, 7, "hammer")) if machine == "crusher" else _mill()
    )
    with progress.task(f"Simulating a {machine}", _HOURS) as advance:
        for hour, samples in enumerate(hours):
            with replacing(
                folder.path(f"{name}/{start + timedelta(hours=hour):%Y-%m-%d_%H-%M-%S}.wav")
            ) as file:
                soundfile.write(file, samples.T, RATE_HZ, "PCM_16", format="WAV")
            advance(1)
    if machine == "mill":
        minutes = range(-60, 60 * _HOURS + 60, 5)
        rows = (
            f"{start + timedelta(minutes=m)},{_fill_pct(m / 60):.2f},{1500 + 9 * _fill_pct(m / 60):.0f}\n"
            for m in minutes
        )
        with replacing(folder.path(export := f"{name}/historian.csv")) as file:
            file.write(f"Time,{_TAG} [%],MILL1.POWER [kW]\n{''.join(rows)}".encode())
        Settings.of(folder).model_copy(update={"historian": export, "tag": _TAG, "bounds": "25,38"}).save(
            folder
        )
    read(folder)


def _mill() -> Iterator[Samples]:
    for day in range(_HOURS // 24):
        mill = simulate.PlantMill(7, day)
        for hour in range(24 * day, 24 * day + 24):
            yield mill.run(_LAST_S if hour == _HOURS - 1 else FILE_S / 2, _fill_pct(hour)).samples


def _fill_pct(hour: float) -> float:
    """Return the mill's fill. It peaks in the last recording, which is long enough for an alarm or a recalibration."""
    before = _HOURS - 1 - hour
    return float(32 + 8 * np.cos(before / 2.9) + 4 * np.cos(before / 1.13))
