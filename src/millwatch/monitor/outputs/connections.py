"""Limiting a server's connections. Each takes a file descriptor, and with none left no recording could be read.

The limit is applied at the listening socket, so it works with any protocol library, and before any TLS handshake.
"""

import asyncio
import socket
import sys
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import Any

MAX_CONNECTIONS = 100
_SWEEP_S = 5.0
_SILENT_S = 60.0
"""How long a new connection may stay open without a request."""
_IDLE_S = 660.0
"""How long it may be idle after that. An OPC UA session may be idle for up to ten minutes."""


def _limit() -> int:
    """Return a limit at which three servers leave most file descriptors free, even with macOS's usual 256."""
    if sys.platform == "win32":
        return MAX_CONNECTIONS
    import resource

    allowed = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return min(MAX_CONNECTIONS, allowed // 8) if allowed > 0 else MAX_CONNECTIONS


def free_port(usual: int) -> int:
    """Return the port `usual` if it is free on this computer, so that bookmarks go on working, or else another."""
    with suppress(OSError), socket.create_server(("127.0.0.1", usual)) as trial:
        return int(trial.getsockname()[1])
    with socket.create_server(("127.0.0.1", 0)) as trial:
        return int(trial.getsockname()[1])


class _Connection(socket.socket):
    """A connection that counts as used only when it is answered, so an incomplete request cannot keep it open."""

    def __init__(self, accepted: socket.socket, peer: str) -> None:
        super().__init__(accepted.family, accepted.type, socket.IPPROTO_TCP, accepted.detach())
        self.peer, self.is_answered, self.used = peer, False, time.monotonic()

    def send(self, *data: Any) -> int:
        self.is_answered, self.used = True, time.monotonic()
        return super().send(*data)

    def sendmsg(self, *data: Any) -> int:
        self.used = time.monotonic()
        return super().sendmsg(*data)


class Listener(socket.socket):
    """A listening socket. At its limit, a new connection displaces an old one, so a PLC can always reconnect."""

    def __init__(self, host: str, port: int) -> None:
        """Listen on the port. This fails if another program has it, on Windows too."""
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__(fileno=socket.create_server((host, port), family=family).detach())
        self._connections: list[_Connection] = []
        self._limit, self._has_displaced = _limit(), False

    def accept(self) -> tuple[socket.socket, Any]:
        if self._has_displaced:  # Give the event loop a turn to close the displaced connection.
            self._has_displaced = False
            raise BlockingIOError
        accepted, address = super().accept()
        self.expire()
        if len(self._connections) >= self._limit:
            # Close the least used connection of the client that has the most.
            counts = Counter(each.peer for each in self._connections)
            self._end(min(self._connections, key=lambda c: (-counts[c.peer], c.is_answered, c.used)))
            self._has_displaced = True
        self._connections.append(_Connection(accepted, address[0]))
        return self._connections[-1], address

    def expire(self) -> None:
        now = time.monotonic()
        for each in self._connections[:]:
            if each.fileno() < 0 or now - each.used > (_IDLE_S if each.is_answered else _SILENT_S):
                self._end(each)

    def _end(self, connection: _Connection) -> None:
        """Shut the connection down. Its server then sees that the client has left, and closes it as usual."""
        self._connections.remove(connection)
        with suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)


class ListeningLoop(asyncio.SelectorEventLoop):
    """An event loop on which a library's server listens on `listener`, with each protocol passed through `adapt`.

    Windows' default loop would stop listening for good if a client dropped while it was being accepted.
    """

    def __init__(self, listener: Listener, adapt: Callable[[Any], Any]) -> None:
        super().__init__()
        self._listener, self._adapt = listener, adapt
        self._expire()

    async def create_server(self, protocol_factory: Any, *_: Any, **options: Any) -> asyncio.Server:
        return await super().create_server(
            lambda: self._adapt(protocol_factory()), sock=self._listener, ssl=options.get("ssl"), backlog=1024
        )

    def _expire(self) -> None:
        self._listener.expire()
        self.call_later(_SWEEP_S, self._expire)
