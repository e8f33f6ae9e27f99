"""Following a mill's turns beside its model's windows."""

from collections import deque

import numpy as np
from numpy.typing import NDArray

from millwatch.errors import about
from millwatch.model.model import Model
from millwatch.monitor.charge import Charge
from millwatch.monitor.config.settings import RotationSettings
from millwatch.monitor.config.watch_plan import WatchPlan
from millwatch.recordings.source import Source
from millwatch.rotation.tracker import SMOOTHED_TURNS, Turn, TurnTracker

_LOOK_EVERY_S = 1.0
# A tacho may miss two pulses, and the turns between are known only at the third.
_VALID_TURNS = 3.2


class ChargeWatch:
    """Measures the turns in one unbroken signal, whose first sample is at `start_s`."""

    def __init__(self, plan: WatchPlan, source: Source, start_s: float) -> None:
        assert plan.rotation is not None
        self._settings = plan.rotation
        with about(f"{source.name}, for the rotation"):
            self._picks = _picks(plan.rotation, plan.model, source)
        has_tacho = len(self._picks) > 1
        self._tracker = TurnTracker(
            source.rate_hz, has_tacho=has_tacho, step_s=_LOOK_EVERY_S, start_s=start_s
        )
        self._coming: deque[Turn] = deque()
        self._recent: deque[Turn] = deque(maxlen=SMOOTHED_TURNS)
        self._charge = Charge()

    def push(self, block: NDArray[np.floating] | None) -> None:
        """Take the next block, or None at the end of a file."""
        self._coming += self._tracker.finish() if block is None else self._tracker.push(block[self._picks])

    def at(self, end_s: float) -> Charge:
        """The speed and angles at the end of a window. Windows must come in the order of time."""
        recent, is_new = self._recent, False
        while self._coming and self._coming[0].end_s <= end_s:
            self._forget_before(self._coming[0].start_s)
            recent.append(self._coming.popleft())
            is_new = True
        self._forget_before(end_s)
        if is_new and recent:
            self._charge = Charge.of(tuple(recent), self._settings.diameter_m, self._settings.offset_deg)
        return self._charge

    def _forget_before(self, time_s: float) -> None:
        """A mill that has not turned lately has no speed and no angles."""
        if self._recent and time_s - self._recent[-1].end_s > _VALID_TURNS * 60 / self._recent[-1].rpm:
            self._recent.clear()
            self._charge = Charge()


def _picks(settings: RotationSettings, model: Model, source: Source) -> list[int]:
    """The source's row of the shell sensor, and of the tacho if there is one."""
    channels = model.channels
    rows = channels.tacho_last(
        channels.inputs.find_in(source.channels, owner="the model", chosen=source.chosen)
    )
    shell, tacho = rows[(model.turning and model.turning.shell) or 0], rows[channels.count :]
    return [
        shell if settings.shell is None else source.channels.index_of(settings.shell),
        *(tacho if settings.tacho is None else [source.channels.index_of(settings.tacho)]),
    ]
