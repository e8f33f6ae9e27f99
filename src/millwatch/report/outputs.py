"""Checking, before the work starts, that its results can be written, and that they overwrite no recording."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from millwatch.atomic import draft_in
from millwatch.errors import MillwatchError

_IS_WINDOWS = os.name == "nt"
# A colon is the worst: "12:30.csv" would go into a hidden stream of a file that is called "12".
_NOT_IN_A_WINDOWS_NAME = re.compile(r'[<>:"|?*]')


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Refuse an output that cannot be written, that is named twice, or that is an input or is listed by one."""
    paths = [path for path in outputs if path]
    for index, path in enumerate(paths):
        _check_writable(path)
        if path.resolve() in [other.resolve() for other in paths[:index]]:
            raise MillwatchError(f"{path}: is named for two outputs. Give each a name of its own.")
    if existing := [path for path in paths if path.exists()]:
        for file in _files_in(inputs):
            for path in existing:
                if file.exists() and file.samefile(path):
                    raise MillwatchError(
                        f"{path}: is one of the inputs, and would be lost. Choose another name to write."
                    )
        for path in existing:
            _check_replaceable(path)


def _check_writable(path: Path) -> None:
    """It makes a trial file, since `os.access` calls every folder writable on Windows."""
    if _IS_WINDOWS and (sign := _NOT_IN_A_WINDOWS_NAME.search(str(path).removeprefix(path.drive))):
        raise MillwatchError(f"{path}: Windows allows no {sign[0]} in a name. Choose another name.")
    try:
        if path.exists() and not path.is_file():
            raise OSError(0, "It is a folder or a device")
        trial = draft_in(next(filter(Path.exists, path.resolve().parents), path))
        trial.touch()
    except OSError as error:
        raise MillwatchError(
            f"{path}: cannot be written ({error.strerror}). Name a file in a folder that you may write to."
        ) from None
    with suppress(OSError):
        trial.unlink()


def _check_replaceable(path: Path) -> None:
    """Renaming a file to its own name changes nothing, but Windows refuses it while the file is open."""
    if _IS_WINDOWS and not os.access(path, os.W_OK):
        raise MillwatchError(f"{path}: is marked read-only. Clear that mark, or choose another name.")
    try:
        path.rename(path)
    except OSError as error:
        raise MillwatchError(
            f"{path}: cannot be replaced ({error.strerror}). If it is open in Excel or another program, close it "
            "there, or choose another name."
        ) from None


def _files_in(inputs: Iterable[Path | None]) -> Iterable[Path]:
    from millwatch.recordings import find_inputs

    for given in filter(None, inputs):
        yield given
        with suppress(MillwatchError):
            yield from [entry.path for entry in find_inputs(given)]
