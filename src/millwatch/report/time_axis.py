"""An axis of time that is labelled as the tables beside it are: as a place in a recording, or by the clock."""

from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from millwatch.recordings.clock.zones import DAY_S, time_of
from millwatch.wording import clock

Array = NDArray[np.float64]

_STEPS_S = (
    *(0.05, 0.1, 0.25, 0.5, 1, 2, 5, 10, 15, 30),
    *(60 * minutes for minutes in (1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720)),
    *(DAY_S * days for days in (1, 2, 4, 7, 14, 28, 56, 91, 182, 364, 1820, 7280)),
)
_MOST_TICKS = 7


def _ticks(first_s: float, last_s: float) -> tuple[Array, float]:
    step_s = next((each for each in _STEPS_S if last_s - first_s <= _MOST_TICKS * each), _STEPS_S[-1])
    return step_s * np.arange(np.ceil(first_s / step_s - 1e-9), np.floor(last_s / step_s + 1e-9) + 1), step_s


def label_elapsed(ax: Axes, first_s: float, last_s: float, unit_s: float) -> None:
    """Label an axis whose data counts from the recording's start, in units of `unit_s` seconds."""
    ticks_s, step_s = _ticks(first_s, last_s)
    ax.set_xticks(ticks_s / unit_s, [clock(s) if step_s < 1 else clock(s)[:-3] for s in ticks_s.tolist()])
    form = "h:min:s" if last_s >= 3600 else "min:s"
    ax.set(xlabel=f"Time from the start ({form})", xlim=(first_s / unit_s, last_s / unit_s))


def label_clock(
    ax: Axes, first_s: float, last_s: float, unit_s: float, offsets_at: Callable[[Array], Array]
) -> None:
    """Label an axis whose data counts from 1970. The ticks stay at round local times when the clocks change."""
    ends_s = np.array([first_s, last_s])
    first_wall_s, last_wall_s = ends_s + np.nan_to_num(offsets_at(ends_s))
    walls_s, step_s = _ticks(first_wall_s, last_wall_s)
    ticks_s = walls_s - np.nan_to_num(offsets_at(walls_s - (first_wall_s - first_s)))
    labels, said = [], None
    for time in map(time_of, walls_s.tolist()):
        day = f"{time:%Y-%m-%d}"
        hour = f"{time:%H:%M:%S.%f}"[: 5 if step_s >= 60 else 8 if step_s >= 1 else 11]
        labels.append(day if step_s >= DAY_S else hour + f"\n{day}" * (day != said))
        said = day
    ax.set_xticks(ticks_s / unit_s, labels)
    ax.set(xlabel="", xlim=ends_s / unit_s)
