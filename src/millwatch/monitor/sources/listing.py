"""The recordings under a folder, with what tells one version of each from the next."""

import os
from collections.abc import Iterator
from pathlib import Path

from millwatch.errors import MillwatchError
from millwatch.recordings.formats import BY_SUFFIX

Version = tuple[int, int]
"""A file's size, and the nanosecond of its last change."""


def listing(folder: Path, *, but: Path) -> dict[str, Version]:
    """By their paths from `folder`, with forward slashes. Nothing under `but` is listed."""
    if not folder.is_dir():
        raise MillwatchError(f"{folder}: there is no such folder.")
    try:
        return dict(_under(os.path.realpath(folder), "", os.path.realpath(but)))
    except OSError as error:
        raise MillwatchError(f"{folder}: cannot be listed ({error.strerror}).") from None


def version_of(path: Path) -> Version | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


def _under(folder: str, prefix: str, but: str) -> Iterator[tuple[str, Version]]:
    with os.scandir(folder) as entries:
        for entry in entries:
            suffix = "." + entry.name.rpartition(".")[2].lower()
            try:
                if entry.name.startswith((".", "~", "$")) or entry.path == but:
                    continue
                if entry.is_dir(follow_symlinks=False):
                    yield from _under(entry.path, f"{prefix}{entry.name}/", but)
                elif suffix in BY_SUFFIX or suffix[1:].isdecimal():
                    status = entry.stat()
                    yield prefix + entry.name, (status.st_size, status.st_mtime_ns)
            except OSError:  # It was moved meanwhile, or is another user's.
                continue
