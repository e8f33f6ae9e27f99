"""Putting a monitor together from its settings, running it, and shutting it down in order."""

import logging
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from millwatch.errors import MillwatchError, about
from millwatch.extras import require
from millwatch.monitor.analysis.loop import Monitor
from millwatch.monitor.analysis.models import Models
from millwatch.monitor.config.plant_file import check_http
from millwatch.monitor.config.settings import Plant
from millwatch.monitor.journal.writer import Journal
from millwatch.monitor.messages import unblocked_stderr
from millwatch.monitor.outputs.lines import JsonLines
from millwatch.monitor.outputs.model_notes import ModelNotes
from millwatch.monitor.outputs.output import Output
from millwatch.monitor.readers.pool import Readers
from millwatch.monitor.sources import open_feed
from millwatch.monitor.sources.feed import Feed, FileFeed
from millwatch.monitor.status import Board

DEFAULT_STATE = Path("millwatch-state")
_SIGNAL_S = 0.2
_log = logging.getLogger("millwatch")


def require_page() -> None:
    """Raise a `MillwatchError` with the install command, unless the page's libraries are installed."""
    require("The page", "plant", "starlette", "uvicorn", "prometheus_client", "cryptography")


def prepare(plant: Plant, *, must_exist: bool = True) -> tuple[Models, dict[str, Feed]]:
    """Load the models and make the sources, without starting anything. Log each machine's source and alarms.

    Returns the models, and the sources by machine. With `must_exist`, a source whose path is missing is an error.
    """
    if plant.http:
        require_page()
    for wanted, feature, package in (
        (plant.opcua, "OPC UA", "asyncua"),
        (plant.modbus, "Modbus", "pymodbus"),
        (plant.mqtt, "MQTT", "paho"),
    ):
        if wanted:
            require(feature, "plant", package)
    models, feeds = Models(plant.machine), {}
    for machine in plant.machine:
        plan = models.plans[machine.name]
        with about(machine.name):
            feeds[machine.name] = feed = open_feed(machine, plan.model, plant.folder, must_exist=must_exist)
        _log.info(f"{machine.name}: reading {feed.name}; {plan.armed_text}.")
    return models, feeds


@contextmanager
def opened(plant: Plant) -> Iterator[Monitor]:
    """Yield a monitor whose journal is open and whose servers are listening. Call its `run` to start the analysis."""
    with ExitStack() as stack:
        stack.enter_context(unblocked_stderr())
        # If one machine's network share is not mounted yet, the other machines must still be watched.
        models, feeds = prepare(plant, must_exist=len(plant.machine) == 1)
        readers = Readers(sum(isinstance(feed, FileFeed) for feed in feeds.values()))
        stack.callback(readers.close)
        state = plant.state
        # A replay gets a temporary journal, so that it does not inherit the latched alarms of the one before.
        if state is None and all(feed.is_trial for feed in feeds.values()):
            state = Path(stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        else:
            state = state or DEFAULT_STATE
            _log.info(f"The journal is in {state}.")
        board = Board(plant.name)
        journal = Journal(state, plant.journal, board, uses_mqtt=plant.mqtt is not None)
        stack.callback(journal.close)
        for feed in feeds.values():
            feed.resume(journal, readers)
        models.warm_up()
        monitor = Monitor(plant, models, feeds, journal, board)
        for output in _outputs(plant, monitor, is_replay=all(feed.is_finite for feed in feeds.values())):
            output.start()
            stack.callback(output.close)
            monitor.outputs.append(output)
        yield monitor


def run(plant: Plant) -> None:
    """Monitor a plant until Ctrl-C or SIGTERM, or until every source has ended. A replay's page stays open."""
    with opened(plant) as monitor, _stopped_by_signals(monitor.stop):
        monitor.run()
        machines = monitor.machines.values()
        for machine in machines:
            if machine.feed.is_finite and (problem := machine.inbox.problem or machine.failure):
                raise MillwatchError(problem)
        if plant.http and not monitor.is_stopping and all(machine.feed.is_trial for machine in machines):
            _log.info("The replay has ended. The page stays open until Ctrl-C.")
            monitor.linger()


def review(state: Path, http: dict[str, Any]) -> None:
    """Serve the page for the journal in `state`, until Ctrl-C or SIGTERM. `http` is that table of a plant file."""
    require_page()
    from millwatch.web.monitor.review import review_application
    from millwatch.web.server import WebServer

    server, stopped = WebServer(check_http(http), review_application(state), state), threading.Event()
    with _stopped_by_signals(stopped.set):
        server.start()
        while not stopped.is_set():
            time.sleep(_SIGNAL_S)
        server.close()


def _outputs(plant: Plant, monitor: Monitor, *, is_replay: bool) -> Iterator[Output]:
    """Yield the plant's outputs. Each output's library is imported only if it is needed."""
    if plant.http:
        from millwatch.web.monitor.live import live_application
        from millwatch.web.server import WebServer

        yield WebServer(plant.http, live_application(monitor), monitor.journal.folder)
    if plant.modbus:
        from millwatch.monitor.outputs.modbus import ModbusServer

        yield ModbusServer(plant.modbus, monitor.board)
    if plant.opcua:
        from millwatch.monitor.outputs.opcua import OpcuaServer

        yield OpcuaServer(plant.opcua, monitor.board, monitor.journal.folder)
    if plant.mqtt:
        from millwatch.monitor.outputs.mqtt import MqttPublisher

        yield MqttPublisher(plant.mqtt, monitor.board, monitor.journal)
    if plant.json_lines and sys.stdout:  # Under pythonw there is none.
        is_alone = is_replay and not monitor.outputs
        on_closed = monitor.stop if is_alone else None
        yield JsonLines(
            monitor.board, waits=lambda: is_alone and not monitor.is_stopping, on_closed=on_closed
        )
    yield ModelNotes(monitor.journal, plant.machine)


@contextmanager
def _stopped_by_signals(stop: Callable[[], None]) -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    numbers = [signal.SIGINT, signal.SIGTERM]
    if sys.platform == "win32":  # Windows sends no SIGTERM. Its service managers send Ctrl-C or Ctrl-Break.
        numbers.append(signal.SIGBREAK)
    before = {number: signal.getsignal(number) for number in numbers}

    def handle(*_: object) -> None:
        stop()
        signal.signal(signal.SIGINT, signal.default_int_handler)  # A second Ctrl-C does not wait.

    for number in before:
        signal.signal(number, handle)
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
