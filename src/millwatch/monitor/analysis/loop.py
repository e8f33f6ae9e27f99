"""The analysis loop. It alone changes machines and alarms, and it waits on no output."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from itertools import cycle, islice

from millwatch import progress
from millwatch.cores import serial_blas
from millwatch.errors import MillwatchError
from millwatch.monitor.analysis.batches import Analysis, analyse_together
from millwatch.monitor.analysis.machine import Machine
from millwatch.monitor.analysis.models import Models
from millwatch.monitor.config.settings import Plant
from millwatch.monitor.config.watch_plan import WatchPlan
from millwatch.monitor.journal.writer import Journal
from millwatch.monitor.outputs.output import Output
from millwatch.monitor.records import AlarmRecord, Serial
from millwatch.monitor.sources.feed import Feed
from millwatch.monitor.status import Board

HEARTBEAT_S = 0.5
_TICK_S = 0.1
_RELEASE_S = 0.5
_log = logging.getLogger("millwatch")


class Monitor:
    """A plant at work. `millwatch.monitor.opened` makes one."""

    def __init__(
        self, plant: Plant, models: Models, feeds: dict[str, Feed], journal: Journal, board: Board
    ) -> None:
        self.board, self.journal, self._models = board, journal, models
        self.outputs: list[Output] = []
        self._wake, self._ended = threading.Event(), threading.Event()
        self.is_stopping = False
        self._commands: deque[tuple[Machine, Callable[[Machine], None], Future[None]]] = deque()
        serial = Serial(journal.past.last_id)
        self.machines = {
            settings.name: Machine(
                settings,
                models.plans[settings.name],
                feeds[settings.name],
                journal.past,
                serial,
                self._wake,
            )
            for settings in plant.machine
        }
        board.posted = {name: machine.status for name, machine in self.machines.items()}
        self._tick_s = min(_TICK_S, *(plan.model.window_s / 5 for plan in models.plans.values()))
        self._ticked = self._beat = 0.0

    def run(self) -> None:
        """Analyse until `stop`, or until every source has ended."""
        machines = self.machines.values()
        turns = cycle(machines)
        threading.Thread(target=self._models.watch, args=(self._offer, self._ended), daemon=True).start()
        # The batches are shared out among the cores here, and idle BLAS threads would spin.
        with progress.hidden(), serial_blas():
            try:
                for machine in machines:
                    machine.feed.start(machine.inbox)
                for machine in machines:
                    machine.expect_first_reading()
                while not self.is_stopping and not all(machine.inbox.is_spent for machine in machines):
                    self._wake.wait(self._tick_s)
                    self._wake.clear()
                    self._analyse_some_backlog(turns)
                    self._analyse_the_present()
                    self._between()
            finally:
                self._ended.set()
                for machine in machines:
                    machine.inbox.close()
                    machine.end()
                    self._publish(machine)
                deadline = time.monotonic() + _RELEASE_S
                for machine in machines:
                    machine.feed.join(deadline)

    def linger(self) -> None:
        """After `run`, go on serving operators until `stop`."""
        while not self.is_stopping:
            self._wake.wait(self._tick_s)
            self._wake.clear()
            self._between()

    def stop(self) -> None:
        """Ask the loop to end. It takes no lock, so a signal handler may call it."""
        self.is_stopping = True

    def command(self, machine: str, action: Callable[[Machine], None]) -> Future[None]:
        """Have the loop apply `action`, from any thread. The future ends once the result is published."""
        future: Future[None] = Future()
        self._commands.append((self.machines[machine], action, future))
        self._wake.set()
        return future

    def _analyse_the_present(self) -> None:
        """All that the sources have delivered, in groups of machines whose windows are read together."""
        waiting = deque(machine for machine in self.machines.values() if machine.inbox.is_waiting)
        group: list[Machine] = []

        def analyses() -> Iterator[Analysis]:
            while waiting:
                group.append(waiting.popleft())
                yield group[-1].analysis()

        while waiting and not self.is_stopping:
            group.clear()
            analyse_together(analyses())
            self._publish(*group)
            self._between()

    def _analyse_some_backlog(self, turns: Iterator[Machine]) -> None:
        """A few windows of one machine's old files, so that no amount of them delays what is fresh."""
        for machine in islice(turns, len(self.machines)):
            if machine.inbox.has_backlog:
                machine.analyse_backlog()
                self._publish(machine)
                self._wake.set()
                return

    def _between(self) -> None:
        """Operators and the clock are served between groups of machines, however long a round of them takes."""
        while self._commands:
            machine, action, future = self._commands.popleft()
            if not future.set_running_or_notify_cancel():
                continue
            try:
                action(machine)
            except MillwatchError as error:
                future.set_exception(error)
            else:
                self._publish(machine)
                future.set_result(None)
        now = time.monotonic()
        if now - self._ticked < self._tick_s:
            return
        self._ticked = now
        for machine in self.machines.values():
            machine.tick()
        self._publish(*self.machines.values())
        if now - self._beat >= HEARTBEAT_S:
            self._beat = max(self._beat + HEARTBEAT_S, now - HEARTBEAT_S / 2)
            self.board.heartbeat += 1
            for output in self.outputs:
                output.beat()

    def _publish(self, *machines: Machine) -> None:
        """Machines that raise alarms together share one flush of the journal."""
        news = [(machine, machine.records()) for machine in machines]
        # The journal comes first, so that no power cut can take back an alarm that anyone has seen.
        self.journal.write([record for _, records in news for record in records])
        for machine, records in news:
            name = machine.settings.name
            if not records and machine.status is self.board.posted[name]:
                continue
            self.board.posted[name] = machine.status
            for output in self.outputs:
                output.publish(machine.status, records)
            for record in records:
                if isinstance(record, AlarmRecord) and record.change.change == "raised":
                    _log.warning(f"{name}: ALARM {record.change.message}")

    def _offer(self, name: str, offer: WatchPlan | str) -> None:
        self.command(name, partial(_adopt, offer=offer))


def _adopt(machine: Machine, offer: WatchPlan | str) -> None:
    name, path = machine.settings.name, machine.settings.model
    try:
        if isinstance(offer, str):
            raise MillwatchError(offer)
        if lost := [alarm for alarm in machine.status.plan.armed if alarm not in offer.armed]:
            raise MillwatchError(
                f"{path} has no label for the alarm {lost[0]}. If that is meant, restart the monitor."
            )
        machine.adopt(offer)
    except MillwatchError as error:
        if (problem := f"The old model stays in use. {error}") != machine.status.model_problem:
            machine.status = replace(machine.status, model_problem=problem)
            _log.warning(f"{name}: {problem}")
    else:
        _log.info(f"{name}: now using the new model in {path}; {offer.armed_text}.")
