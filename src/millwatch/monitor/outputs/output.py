"""The base classes of the outputs, and of those that listen on a port."""

import asyncio
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager, suppress
from functools import partial
from typing import Any

from millwatch.errors import MillwatchError
from millwatch.monitor.outputs.connections import Listener, ListeningLoop
from millwatch.monitor.records import Record
from millwatch.monitor.status import Status


class Output:
    """Receives statuses and alarms. The analysis loop calls `publish` and `beat`, which must return at once."""

    def start(self) -> None:
        """Start the output, or raise a `MillwatchError` that says why it cannot start."""

    def publish(self, status: Status, records: Sequence[Record]) -> None:
        """Take a machine's new status, with the records that led to it."""

    def beat(self) -> None:
        """React to an advance of the heartbeat."""

    def close(self) -> None:
        """Send whatever is still waiting, and close the output."""


class Server(Output):
    """An output with an event loop and a thread of its own, so that no server can slow another."""

    def __init__(self, title: str, host: str, port: int) -> None:
        self.title, self.host, self.port = title, host, port

    @property
    def address(self) -> str:
        """The host and port. For port 0, it has the port that the system chose once the server has started."""
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def serving(self) -> AbstractAsyncContextManager[None]:
        """Serve for the length of this context. Any server that it makes on the event loop listens on `listener`."""
        raise NotImplementedError

    def adapt(self, protocol: Any) -> Any:
        """Return the protocol that serves a new connection, given the library's own."""
        return protocol

    def start(self) -> None:
        try:
            self.listener = Listener(self.host, self.port)
        except OSError as error:
            cause = str(error.strerror or error).rpartition(": ")[2].partition(" (")[0]
            raise MillwatchError(
                f"{self.title} cannot listen on {self.address} ({cause}). Choose another port or host."
            ) from None
        self.port = self.listener.getsockname()[1]
        listening: Future[None] = Future()

        async def serve() -> None:
            self._loop, self._closing = asyncio.get_running_loop(), asyncio.Event()
            try:
                async with self.serving():
                    listening.set_result(None)
                    await self._closing.wait()
            except Exception as error:
                if listening.done():
                    raise
                listening.set_exception(error)

        def run() -> None:
            make_loop = partial(ListeningLoop, self.listener, self.adapt)
            with self.listener, asyncio.Runner(loop_factory=make_loop) as runner:
                runner.run(serve())

        self._thread = threading.Thread(target=run, name=self.title, daemon=True)
        self._thread.start()
        listening.result()

    def close(self) -> None:
        with suppress(RuntimeError):
            self._loop.call_soon_threadsafe(self._closing.set)
        self._thread.join(5)
