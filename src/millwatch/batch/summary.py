"""What a run of predictions says when its rows go to a file, where nobody may look at their statuses."""

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np

from millwatch.model.readings import DEGRADED, OK, SENSOR_FAULT, UNFAMILIAR, Readings
from millwatch.model.stops import Stop
from millwatch.wording import counted


class Summary:
    """Counts the windows of each status, and their reasons, as the readings pass."""

    def __init__(self) -> None:
        self.n_recordings = self.n_windows = self._n_stopped = 0
        self._reasons: dict[str, Counter[str]] = {x: Counter() for x in (UNFAMILIAR, DEGRADED, SENSOR_FAULT)}

    def counting(self, named: Iterable[tuple[str, Readings]]) -> Iterator[tuple[str, Readings]]:
        for name, readings in named:
            status, is_stopped = readings.status, np.isin(readings.stop, (Stop.QUIET, Stop.NO_TURN))
            self.n_recordings += 1
            self.n_windows += len(readings)
            self._n_stopped += int(is_stopped.sum())
            for row in np.flatnonzero((status != OK) & ~is_stopped).tolist():
                self._reasons[status[row]][readings.reason[row]] += 1
            yield name, readings

    def doubts(self) -> Iterator[str]:
        """Yield a sentence for the stops, and for each status other than `ok` that some window has."""
        of_all = f"of {counted(self.n_windows, 'window')}"
        if self._n_stopped:
            yield f"The machine was stopped in {self._n_stopped:,} {of_all}."
        for status, reasons in self._reasons.items():
            for reason, _ in reasons.most_common(1):
                because = f"{'most often ' * (len(reasons) > 1)}because {reason}"
                yield f"The status is {status} in {reasons.total():,} {of_all}, {because}."
