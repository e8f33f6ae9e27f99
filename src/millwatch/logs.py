"""Collecting what is logged during some work, so that the caller can show it later or in another process."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Messages = list[tuple[int, str]]
"""The level and the text of each message."""

_messages: ContextVar[Messages | None] = ContextVar("messages", default=None)


def _divert(record: logging.LogRecord) -> bool:
    if (messages := _messages.get()) is not None:
        messages.append((record.levelno, record.getMessage()))
    return messages is None


logging.getLogger("millwatch").addFilter(_divert)


@contextmanager
def collected() -> Iterator[Messages]:
    """Yield a list that receives what this thread logs inside the block. The log does not get those messages.

    >>> with collected() as messages:
    ...     logging.getLogger("millwatch").warning("a.wav: it is clipped.")
    >>> messages
    [(30, 'a.wav: it is clipped.')]
    """
    messages: Messages = []
    token = _messages.set(messages)
    try:
        yield messages
    finally:
        _messages.reset(token)
