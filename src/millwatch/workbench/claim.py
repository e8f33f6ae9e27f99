"""Keeping to one workbench a folder. Two would number their models alike, and undo each other's labels."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from millwatch.errors import MillwatchError
from millwatch.monitor.journal.lock import claim
from millwatch.workbench.folder import Folder

_CLAIM, _ADDRESS = ".open", ".open/address.json"
_STARTING_S = 30


@contextmanager
def claimed(folder: Folder) -> Iterator[str | None]:
    """Hold the folder inside the block and yield None, or yield the page of the workbench that holds it."""
    deadline = time.monotonic() + _STARTING_S
    while True:
        try:
            lock = claim(folder.own(_CLAIM))  # It waits a second for the lock.
            break
        except MillwatchError:
            if url := folder.read(_ADDRESS):
                yield url
                return
            if time.monotonic() > deadline:
                raise MillwatchError(
                    f"{folder.root}: another workbench is using it. Close that one."
                ) from None
            time.sleep(0.1)
    try:
        folder.own(_ADDRESS).unlink(missing_ok=True)
        yield None
    finally:
        if lock:
            lock.close()


def announce(folder: Folder, url: str) -> None:
    """Leave the page's address for whoever starts the workbench on this folder again."""
    folder.write(_ADDRESS, url)
