"""Where results may go: never over a user's recordings, nor over each other."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from millwatch.errors import MillwatchError


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Before long work, refuse a path that cannot be written, or that is among the inputs or listed by one."""
    paths = [path for path in outputs if path]
    for index, path in enumerate(paths):
        folder = next((parent for parent in path.resolve().parents if parent.exists()), path)
        if (path.exists() and not path.is_file()) or not folder.is_dir() or not os.access(folder, os.W_OK):
            raise MillwatchError(f"{path}: cannot be written. Name a file in a folder that you may write to.")
        if path.resolve() in [other.resolve() for other in paths[:index]]:
            raise MillwatchError(f"{path}: is named for two outputs. Give each a name of its own.")
    if existing := [path for path in paths if path.exists()]:
        for file in _files_in(inputs):
            for path in existing:
                if file.exists() and file.samefile(path):
                    raise MillwatchError(
                        f"{path}: is one of the inputs, and would be lost. Choose another name to write."
                    )


def _files_in(inputs: Iterable[Path | None]) -> Iterable[Path]:
    from millwatch.recordings import find_inputs

    for given in filter(None, inputs):
        yield given
        with suppress(MillwatchError):
            yield from [entry.path for entry in find_inputs(given)]
