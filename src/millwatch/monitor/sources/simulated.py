"""The simulated mill and crusher as endless sources, each with something to raise an alarm about."""

import math
import zlib
from collections.abc import Iterator
from itertools import count

import numpy as np
from numpy.typing import NDArray

from millwatch.errors import MillwatchError
from millwatch.model.model import Model
from millwatch.monitor.config.settings import MachineSettings
from millwatch.monitor.inbox import Inbox, Run
from millwatch.monitor.sources.feed import Feed, speed_of
from millwatch.recordings.channels import Channels
from millwatch.recordings.source import Source
from millwatch.simulate.crusher import Crusher
from millwatch.simulate.mechanics import RATE_HZ
from millwatch.simulate.mill import Mill

# The mill's fill in per cent, against the seconds of a cycle: normal, overloaded, normal, underloaded.
_FILL = ([0, 25, 50, 85, 115, 190, 220, 255, 280, 360], [30, 31, 49, 50, 32, 28, 14, 14, 29, 30])
# The seconds of a cycle in which iron, and wood, lie in the crusher's coal.
_CYCLE_S, _IRON_S, _WOOD_S = 90, range(12, 16), range(50, 58)


class Simulation(Feed):
    """Like a real sensor, it does not wait for the analysis unless its speed is 0. The machine's name is its seed."""

    is_trial = is_simulated = True

    def __init__(self, settings: MachineSettings, model: Model, kind: str) -> None:
        super().__init__(settings, model)
        if kind not in ("mill", "crusher"):
            raise MillwatchError(f"The simulators are simulate:mill and simulate:crusher, not {kind!r}.")
        self.name, self.speed, self._kind = f"simulate:{kind}", speed_of(settings), kind
        names = (Mill if kind == "mill" else Crusher).channel_names
        self._source = Source(self.name, RATE_HZ, Channels(len(names), names))
        model.stream(self._source)

    def deliver(self, inbox: Inbox) -> None:
        seed = zlib.crc32(self.settings.name.encode())
        blocks = _milling(seed) if self._kind == "mill" else _crushing(seed)
        self._pace(inbox, Run(self._source, self.speed), blocks, wait=math.isinf(self.speed))


def _milling(seed: int) -> Iterator[NDArray[np.floating]]:
    mill = Mill(seed)
    for second in count():
        yield mill.run(1, float(np.interp(second % _FILL[0][-1], *_FILL))).samples


def _crushing(seed: int) -> Iterator[NDArray[np.floating]]:
    crusher = Crusher(seed)
    for second in count():
        now = second % _CYCLE_S
        yield crusher.run(1, coal=True, iron=now in _IRON_S, wood=now in _WOOD_S).samples
