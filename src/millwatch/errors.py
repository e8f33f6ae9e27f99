"""The one exception that a user's mistake raises, and Pydantic's findings in the same plain words."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from pydantic import ValidationError


class MillwatchError(ValueError):
    """The error for any mistake in the input. Its message names the file or value, the cause and the remedy.

    It is a `ValueError`.
    """


@contextmanager
def about(subject: object) -> Iterator[None]:
    """Put the name of a file before the message of any mistake found in this block."""
    try:
        yield
    except MillwatchError as error:
        raise MillwatchError(f"{subject}: {error}") from error


@dataclass(frozen=True)
class InvalidValue:
    """One value that Pydantic refused. As text, it is a sentence without its full stop.

    >>> str(InvalidValue(("http", "port"), "less_than", 70000, "should be less than 65536"))
    'http.port should be less than 65536, not 70000'
    """

    place: tuple[str | int, ...]
    """The keys and indices that lead to the value."""
    code: str
    """Pydantic's name for the type of error, such as `missing`."""
    given: object
    cause: str

    @classmethod
    def first_in(cls, error: "ValidationError") -> Self:
        """The finding to mend first: an unknown key, since a misspelt one is also missing, or else the deepest."""
        first = min(error.errors(), key=lambda each: (each["type"] != "extra_forbidden", -len(each["loc"])))
        cause = first["msg"].removeprefix("Value error, ").removeprefix("Input ").removeprefix("String ")
        return cls(first["loc"], first["type"], first["input"], cause.rstrip("."))

    def describe(self, name: str, *, show_value: bool = True) -> str:
        """What is wrong, with the value called `name`. Turn `show_value` off for a secret or a long value."""
        if self.code == "missing":
            return f"{name} is missing"
        if self.code == "extra_forbidden":
            return f"{name} is unknown"
        if not self.cause.startswith("should "):
            return f"{name}: {self.cause}" if name else self.cause
        return f"{name or 'it'} {self.cause}" + (f", not {self.given!r}" if show_value else "")

    def __str__(self) -> str:
        return self.describe(".".join(map(str, self.place)))
