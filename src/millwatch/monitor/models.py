"""Loading the machines' models, and again whenever a file is replaced."""

import logging
import threading
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from millwatch.errors import MillwatchError, about
from millwatch.model.model import load_model
from millwatch.monitor.duties import Duties
from millwatch.monitor.settings import MachineSettings

_POLL_S = 1.0
_log = logging.getLogger("millwatch")


class Models:
    """Machines that name one file share one model."""

    def __init__(self, machines: list[MachineSettings]) -> None:
        self._users: dict[Path, list[MachineSettings]] = defaultdict(list)
        for machine in machines:
            self._users[machine.model].append(machine)
        self._versions = {path: _version(path) for path in self._users}
        self.duties: dict[str, Duties] = {}
        """By machine, as they were at the start."""
        for path, users in self._users.items():
            model = load_model(path)
            for machine in users:
                with about(machine.name):
                    self.duties[machine.name] = Duties.of(machine, model)

    def warm_up(self) -> None:
        for users in self._users.values():
            self.duties[users[0].name].warm_up()

    def watch(self, offer: Callable[[str, Duties | str], None], stop: threading.Event) -> None:
        """Until `stop`, offer each machine its new duties, or the reason why a new file gives none."""
        glimpsed = dict(self._versions)
        while not stop.wait(_POLL_S):
            for path, users in self._users.items():
                # A file that is still being copied differs from one look to the next.
                before, glimpsed[path] = glimpsed[path], _version(path)
                if before == glimpsed[path] != self._versions[path]:
                    self._versions[path] = before
                    for machine in users:
                        offer(machine.name, _reloaded(machine))


def _reloaded(machine: MachineSettings) -> Duties | str:
    try:
        duties = Duties.of(machine, load_model(machine.model))
        duties.warm_up()
    except MillwatchError as error:
        return str(error)
    except Exception as error:  # The watch must go on.
        _log.exception(f"{machine.name}: the new model failed.")
        return repr(error)
    return duties


def _version(path: Path) -> tuple[int, ...]:
    try:
        status = path.stat()
    except OSError:
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns
