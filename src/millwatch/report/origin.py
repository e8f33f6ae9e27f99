"""Where a report's data came from, and whether it is simulated."""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from millwatch.errors import MillwatchError
from millwatch.recordings import Entry, Recording
from millwatch.wording import listed


def name_of(sources: Iterable[Any]) -> str:
    """Name the sources by the last parts of their paths. The rest would mean nothing on another computer."""
    places = [Path(os.path.abspath(path)) for path in map(_path_of, sources) if path]  # noqa: PTH100
    return listed(f"{p.parent.name}/{p.name}" if p.stem.lower() == "manifest" else p.name for p in places)


def is_simulated(sources: Iterable[Any], entries_of: Callable[[Any], list[Entry]]) -> bool:
    """Whether any of the recordings lies where the simulators wrote it."""
    folders: set[Path] = set()
    for source in sources:
        if isinstance(source, Recording):
            folders |= {source.path.parent} if source.path else set()
        elif hasattr(source, "folders"):  # What `load_windows` returns.
            folders |= source.folders
        elif source is not None:
            with suppress(MillwatchError):
                folders |= {entry.path.parent for entry in entries_of(source)}
    return are_simulated(folders)


def are_simulated(places: Iterable[Path]) -> bool:
    """Say whether the simulators wrote any of these folders."""
    folders = {folder.resolve() for folder in places}
    folders |= {folder.parent for folder in folders if folder.parent.name == "recordings"}
    folders |= {folder.parent for folder in folders if folder.name in ("continuous", "recordings")}
    return any((folder / ".simulated").exists() for folder in folders)


def _path_of(source: Any) -> str | os.PathLike[str] | None:
    if isinstance(source, Recording):
        return source.path
    return source if isinstance(source, str | os.PathLike) else None
