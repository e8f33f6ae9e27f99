"""Naming the files of a watched folder whose suffix is no recording's."""

import logging
import time
from collections import defaultdict, deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path, PurePosixPath

from millwatch.errors import MillwatchError
from millwatch.monitor.config.settings import MachineSettings
from millwatch.recordings.clutter import is_clutter
from millwatch.recordings.datasets.contents import every

_log = logging.getLogger("millwatch")


class LeftOutFiles:
    """Names such files after `settle_s`, since many programs write under a temporary name. `why` gives a reason."""

    def __init__(self, settings: MachineSettings, folder: Path, why: Callable[[str], str | None]) -> None:
        self._settings, self._folder, self._why = settings, folder, why
        self._resting: deque[tuple[float, list[str]]] = deque()

    def add(self, names: list[str]) -> None:
        if names := [name for name in names if not is_clutter(name.rpartition("/")[2])]:
            self._resting.append((time.monotonic() + self._settings.settle_s, names))

    def tell(self) -> None:
        """Name the files of one poll at a time, so that a flood of them delays no recording."""
        if not self._resting or self._resting[0][0] > time.monotonic():
            return
        by_suffix = defaultdict(list)
        for name in sorted(self._resting.popleft()[1]):
            with suppress(OSError):
                if (self._folder / name).exists():
                    by_suffix[PurePosixPath(name).suffix.lower()].append(name)
        for names in by_suffix.values():
            try:
                reason = self._why(names[0])
            except MillwatchError as error:
                reason = str(error)
            if reason:
                _log.warning(f"{self._settings.name}: left out {every(names)}: {reason}")
