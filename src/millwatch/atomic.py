"""Writing a file so that a failed or interrupted run leaves the old one whole, and finished work is never lost."""

import itertools
import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from millwatch.errors import MillwatchError

PART_SUFFIX = ".millwatch-part"
_PAUSES_S = (0.01, 0.03, 0.1, 0.3, 0.5, 1.0)
"""Windows renames no file that is open. A virus scanner or another reader lets go within about this long."""


def draft_in(folder: Path) -> Path:
    """Return a new name in `folder` for an unfinished file, which no search for recordings picks up."""
    return folder / f".{secrets.token_hex(6)}{PART_SUFFIX}"


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a binary file that takes the place of `path` once the block ends without an error.

    If the old file cannot be replaced, as while it is open in Excel, the new one is kept beside it under another
    name, which the error gives.
    """
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise MillwatchError(f"{path}: this is a folder or a device. Give the name of a file to write.")
    draft = draft_in(target.parent)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("xb") as file:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        try:
            _rename_patiently(draft, target)
        except OSError as error:
            if not target.exists():
                raise
            names = (target.with_stem(f"{target.stem} ({number})") for number in itertools.count(2))
            kept = draft.rename(next(name for name in names if not name.exists()))
            raise MillwatchError(
                f"{path}: cannot be replaced ({error.strerror}). It may be open in another program, such as "
                f"Excel. The new result is saved as {kept}."
            ) from error
    except OSError as error:
        raise MillwatchError(f"{path}: cannot be written ({error.strerror or error}).") from error
    finally:
        with suppress(OSError):
            draft.unlink()


def _rename_patiently(draft: Path, target: Path) -> None:
    for pause_s in _PAUSES_S:
        with suppress(PermissionError):
            draft.replace(target)
            return
        time.sleep(pause_s)
    draft.replace(target)


def flush_to_disk(path: Path) -> None:
    """Make a file's content, or the names in a folder, outlast a power cut. Windows cannot flush a folder."""
    if path.is_file() or os.name == "posix":
        descriptor = os.open(path, os.O_RDWR if path.is_file() else os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
