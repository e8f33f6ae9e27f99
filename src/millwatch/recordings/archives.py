"""Zip archives: what they may unpack to, and unpacking them into a temporary folder."""

import re
import shutil
import tempfile
import weakref
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from millwatch.errors import MillwatchError
from millwatch.recordings.characters import UNPACKED_PREFIX
from millwatch.recordings.read_errors import as_damage

MAX_BYTES = 16 << 30
MAX_FILES = 100_000
# Text compresses about 10:1 and a workbook about 20:1. Only silence compresses further, so archives that unpack to less
# than `_SMALL_BYTES` are exempt from the ratio.
MAX_RATIO = 200
_SMALL_BYTES = 256 << 20


@contextmanager
def opened(path: Path) -> Iterator[zipfile.ZipFile]:
    """Open an archive, and refuse it if it exceeds the limits. `zipfile` never unpacks a member beyond its stated
    size.
    """
    with as_damage(), zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        size = sum(member.file_size for member in members)
        limit = min(max(MAX_RATIO * path.stat().st_size, _SMALL_BYTES), MAX_BYTES)
        if size > limit or len(members) > MAX_FILES:
            raise MillwatchError(
                f"it would unpack to {size >> 20:,} MB in {len(members):,} files, and the limit for an archive of its "
                f"size is {limit >> 20:,} MB in {MAX_FILES:,} files. Unpack it yourself, and give the folder."
            )
        if any(member.flag_bits & 1 for member in members):
            raise MillwatchError("it is locked with a password. Unpack it yourself, and give the folder.")
        yield archive


def is_archive(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"PK"


def check(path: Path) -> None:
    """Apply the limits to formats that are zip archives inside, such as `.npz`. Other files pass."""
    if is_archive(path):
        with opened(path):
            pass


def files_in(archive: zipfile.ZipFile) -> dict[str, zipfile.ZipInfo]:
    """Return the files in the archive, by names that use forward slashes and cannot lead out of a folder."""
    files = {}
    for member in archive.infolist():
        parts = [part.replace(":", "_") for part in re.split(r"[/\\]", member.filename)]
        if parts[-1].strip(". "):
            name = "/".join(part for part in parts if part.strip(". "))
            if name in files:
                raise MillwatchError(
                    f"it holds two files named {name}. Unpack it yourself, and give the folder."
                )
            files[name] = member
    return files


class Unpacked:
    """Unpacks an archive, or only the files in `names`, into a temporary `folder` that is deleted with this object."""

    def __init__(self, path: Path, names: Sequence[str] | None = None) -> None:
        parent = tempfile.mkdtemp(prefix=UNPACKED_PREFIX)
        weakref.finalize(self, shutil.rmtree, parent, ignore_errors=True)
        self.folder = Path(parent, path.name)
        self.folder.mkdir()
        with opened(path) as archive:
            files = files_in(archive)
            wanted = {name: files[name] for name in (files if names is None else names)}
            if (size := sum(member.file_size for member in wanted.values())) > shutil.disk_usage(parent).free:
                raise MillwatchError(
                    f"it unpacks to {size >> 20:,} MB, and the temporary folder {Path(parent).parent} has too "
                    "little free space. Unpack it yourself, and give the folder."
                )
            for name, member in wanted.items():
                (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
                with archive.open(member) as packed, (self.folder / name).open("wb") as plain:
                    shutil.copyfileobj(packed, plain, 1 << 20)
