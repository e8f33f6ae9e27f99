"""Receiving the files that are dropped on the page. None replaces another, or appears before it is complete."""

import filecmp
import os
import re
import secrets
import shutil
from pathlib import Path

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

from millwatch.atomic import PART_SUFFIX, flush_to_disk
from millwatch.errors import MillwatchError
from millwatch.workbench.folder import OWN, Folder

MAX_BYTES = 4 << 30
_SPARE_BYTES = 256 << 20
"""This much is left free on the disk, since a monitor may keep its journal there."""
# On Windows a colon names a drive or a hidden stream. Elsewhere recorders put it into times.
_PART = re.compile(rf"(?![. ])[^\0-\x1f\\{':' * (os.name == 'nt')}]{{1,200}}(?<![. ])")


async def receive(request: Request, folder: Folder, name: str, *, is_export: bool) -> str:
    """Save the request's body, and return its name. A historian's export is kept apart from the recordings."""
    parts = name.split("/")
    if not all(map(_PART.fullmatch, parts)) or parts[0].casefold() == OWN:
        raise MillwatchError(f"{name}: a file cannot be added under that name. Rename it.")
    name = f"{OWN}/historian/{parts[-1]}" if is_export else name
    target, stated = folder.path(name), request.headers.get("content-length", "")
    if not stated.isdecimal() or int(stated) > MAX_BYTES:
        raise HTTPException(
            413,
            f"{name}: this file is larger than {MAX_BYTES >> 30} GB. Copy it into the folder yourself, "
            "and read the folder again.",
        )
    if int(stated) > shutil.disk_usage(folder.root).free - _SPARE_BYTES:
        raise HTTPException(413, f"{name}: there is not enough free space on the disk for this file.")
    draft = folder.own(f".{secrets.token_hex(6)}{PART_SUFFIX}")
    try:
        with draft.open("xb") as file:
            async for part in request.stream():
                file.write(part)
        await run_in_threadpool(_put, draft, target, name)
    except ClientDisconnect:
        raise MillwatchError(f"{name}: the upload was interrupted. Add the file again.") from None
    except OSError as error:
        raise MillwatchError(
            f"{name}: this file cannot be written ({error.strerror}). Check the folder's permissions."
        ) from None
    finally:
        draft.unlink(missing_ok=True)
    return name


def _put(draft: Path, target: Path, name: str) -> None:
    flush_to_disk(draft)
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        target.touch(exist_ok=False)
    except FileExistsError:
        if not filecmp.cmp(draft, target, shallow=False):
            raise HTTPException(
                409,
                f"{name}: a different file already has that name, and was kept. Rename the new one, and "
                "add it again.",
            ) from None
    else:
        shutil.move(draft, target)
