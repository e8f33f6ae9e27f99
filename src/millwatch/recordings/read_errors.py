"""Turning whatever goes wrong while a file is read into a message that names the file and the true cause."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from millwatch.errors import MillwatchError
from millwatch.recordings.characters import shown

_MOST_NAMED = 20


class UnforeseenError(MillwatchError):
    """A fault in millwatch itself. It is a `MillwatchError`, so that it stops one file and not a whole batch."""


def tell(subject: object, note: str) -> None:
    """Log a warning about something in a file that was repaired or left out."""
    logging.getLogger("millwatch").warning(f"{shown(subject)}: {note}")


@contextmanager
def errors_naming(subject: object) -> Iterator[None]:
    """Raise anything that goes wrong inside as a `MillwatchError` that begins with `subject`."""
    try:
        yield
    except MillwatchError as error:
        raise type(error)(f"{shown(subject)}: {error}") from error.__cause__
    except FileNotFoundError:
        raise MillwatchError(f"{shown(subject)}: there is no such file.") from None
    except OSError as error:
        raise MillwatchError(f"{shown(subject)}: it cannot be opened ({error.strerror or error}).") from None
    except MemoryError:
        raise MillwatchError(
            f"{shown(subject)}: it holds more than fits in memory, or its header is damaged and claims so. Split "
            "the recording, or copy it again."
        ) from None
    except ImportError:
        raise
    except Exception as error:
        raise UnforeseenError(
            f"{shown(subject)}: millwatch failed on this file through a fault of its own ({type(error).__name__}: "
            f"{_detail(error)}). Please report it. Meanwhile, try another format."
        ) from error


@contextmanager
def as_damage() -> Iterator[None]:
    """Report any failure in this block as a damaged file. Each format's library raises its own exceptions for
    damage.
    """
    try:
        yield
    except (MillwatchError, FileNotFoundError, PermissionError, MemoryError, ImportError):
        raise
    except NotImplementedError as error:
        raise MillwatchError(
            f"it uses a feature of its format that cannot be read ({_detail(error)}). Save it in another way."
        ) from error
    except BaseException as error:
        # A panic in a Rust library raises a class that does not derive from Exception and cannot be imported.
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        raise MillwatchError(
            f"the file is damaged or cut off ({_detail(error)}). Copy or export it again."
        ) from error


def as_one(errors: Sequence[MillwatchError]) -> MillwatchError:
    """Combine errors into one that names every cause and its files, so that the user can correct them all at once."""
    messages = list(dict.fromkeys(map(str, errors)))
    if len(messages) == 1:
        return errors[0]
    by_cause: dict[str, list[str]] = {}
    for message in messages:
        by_cause.setdefault(message.partition(": ")[2], []).append(message)
    lines = [f"{len(messages):,} recordings cannot be used:"]
    for alike in by_cause.values():
        n_more = len(alike) - _MOST_NAMED
        lines += [*alike[:_MOST_NAMED], f"And {n_more:,} more like these."] if n_more > 1 else alike
    return MillwatchError("\n  ".join(lines))


def _detail(error: BaseException) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0][:160]
