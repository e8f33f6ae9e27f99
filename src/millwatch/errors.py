"""The one exception that a user's mistake raises."""

from collections.abc import Iterator
from contextlib import contextmanager


class MillwatchError(ValueError):
    """A mistake in the input. The message names the file or value, the cause and the remedy."""


@contextmanager
def about(subject: object) -> Iterator[None]:
    """Put the name of a file before the message of any mistake found in this block."""
    try:
        yield
    except MillwatchError as error:
        raise MillwatchError(f"{subject}: {error}") from error
