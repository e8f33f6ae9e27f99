"""Loading the machines' models, and again whenever a file is replaced."""

import hashlib
import logging
import math
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar
from weakref import WeakValueDictionary

from millwatch.errors import MillwatchError, about
from millwatch.model.model import Model, load_model
from millwatch.monitor.config.settings import MachineSettings
from millwatch.monitor.config.watch_plan import WatchPlan

T = TypeVar("T")

_POLL_S = 1.0
_RETRY_S = 30.0
_log = logging.getLogger("millwatch")


class Models:
    """Machines with equal models share one object, even from different files, and so are read in one batch."""

    def __init__(self, machines: list[MachineSettings]) -> None:
        self._users: dict[Path, list[MachineSettings]] = defaultdict(list)
        for machine in machines:
            self._users[machine.model].append(machine)
        self._versions = {path: _version(path) for path in self._users}
        self._by_checksum: WeakValueDictionary[bytes, Model] = WeakValueDictionary()
        self.plans: dict[str, WatchPlan] = {}
        """By machine, as they were at the start."""
        for path, users in self._users.items():
            model = self._load(path)
            for machine in users:
                with about(machine.name):
                    self.plans[machine.name] = self._plan(machine, model)

    def warm_up(self) -> None:
        """Compile what loading the models has not. One model of each method and format is enough for that."""
        for plan in {(each.model.method, each.model.window): each for each in self.plans.values()}.values():
            plan.warm_up()

    def watch(self, offer: Callable[[str, WatchPlan | str], None], stop: threading.Event) -> None:
        """Until `stop`, offer each machine its new watch plan, or the reason why a new file gives none."""
        glimpsed, retry_at = dict(self._versions), dict.fromkeys(self._users, math.inf)
        while not stop.wait(_POLL_S):
            for path, users in self._users.items():
                # A file that is still being copied differs from one look to the next.
                before, glimpsed[path] = glimpsed[path], _version(path)
                is_due = before != self._versions[path] or time.monotonic() > retry_at[path]
                if before == glimpsed[path] and is_due:
                    self._versions[path], model = before, _attempt(self._load, path)
                    # On Windows a copier's or a virus scanner's lock ends without any change to the file.
                    retry_at[path] = time.monotonic() + _RETRY_S if isinstance(model, str) else math.inf
                    for machine in users:
                        guards = self.plans[machine.name].guards
                        plan = (
                            model
                            if isinstance(model, str)
                            else _attempt(self._warm_plan, machine, model, guards)
                        )
                        offer(machine.name, plan)

    def _load(self, path: Path) -> Model:
        version, checksum = _version(path), b""
        with suppress(OSError), path.open("rb") as file:  # `load_model` says what is wrong with the file.
            checksum = hashlib.file_digest(file, "sha256").digest()
        model = self._by_checksum.get(checksum) or load_model(path)
        # If the file was replaced meanwhile, the checksum may be another model's.
        return (
            self._by_checksum.setdefault(checksum, model) if checksum and _version(path) == version else model
        )

    def _plan(self, machine: MachineSettings, model: Model, guards: bool | None = None) -> WatchPlan:
        plan = WatchPlan.of(machine, model, guards)
        if plan.model is model:
            return plan
        # The machine's settings, such as its bounds, have changed the model.
        checksum = hashlib.sha256(plan.model.to_bytes()).digest()
        return replace(plan, model=self._by_checksum.setdefault(checksum, plan.model))

    def _warm_plan(self, machine: MachineSettings, model: Model, guards: bool) -> WatchPlan:
        plan = self._plan(machine, model, guards)
        plan.warm_up()
        return plan


def _attempt(work: Callable[..., T], *arguments: object) -> T | str:
    """Return the result, or the error's text, since no failure may end the watch for new model files."""
    try:
        return work(*arguments)
    except MillwatchError as error:
        return str(error)
    except Exception as error:
        _log.exception("A new model file could not be loaded.")
        return repr(error)


def _version(path: Path) -> tuple[int, ...]:
    try:
        status = path.stat()
    except OSError:
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns
