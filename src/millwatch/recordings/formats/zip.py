"""A zip archive as one recording. Each file in it is read in its own format, and gives parts named after it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from numpy.typing import NDArray

from millwatch.errors import MillwatchError
from millwatch.recordings import archives, formats
from millwatch.recordings.clutter import HIDDEN, is_clutter
from millwatch.recordings.columns.header_starts import stamp_in
from millwatch.recordings.table import Start, Table

MAX_PARTS = 64

# What phyphox and Sensor Logger put beside the tables of one session, each of which holds a sensor.
_ABOUT_SESSION = re.compile(r"(?:.*/)?(?:meta/\w+|Metadata|Annotation)\.csv")


def _phyphox_start(path: Path) -> Start | None:
    """phyphox lists each start and pause. Its time column stands still in a pause, and so hides the gap."""
    with archives.opened(path) as archive:
        member = archives.files_in(archive).get("meta/time.csv")
        lines = archive.read(member).decode("latin_1").splitlines() if member else []
    starts = [stamp_in(line) for line in lines if line.lstrip('"').startswith("START")]
    if len(starts) > 1:
        raise MillwatchError(
            "the experiment was paused, so its samples are not evenly spaced. Record it in one go."
        )
    return Start(starts[0], "meta/time.csv") if starts and starts[0] else None


def _contents(path: Path) -> tuple[list[str], bool]:
    """List the files that may be recordings, and say whether a phone app exported them as one session."""
    with archives.opened(path) as archive:
        names = [name for name in archives.files_in(archive) if not any(map(HIDDEN.match, name.split("/")))]
    others = [name for name in names if not _ABOUT_SESSION.fullmatch(name)]
    wanted = [name for name in others if not is_clutter(PurePosixPath(name).name)]
    is_flat = len({PurePosixPath(name).parent for name in wanted}) == 1
    return wanted, len(others) < len(names) and is_flat and len(wanted) <= MAX_PARTS


def is_collection(path: Path) -> bool:
    """Whether an archive stands for a folder of files, rather than for one recording."""
    names, is_session = _contents(path)
    suffixes = [PurePosixPath(name).suffix.lower() for name in names]
    n_known = sum(suffix in formats.BY_SUFFIX for suffix in suffixes)
    return (n_known or len(names)) > 1 and not is_session


def tables(path: Path) -> list[Table]:
    names = _contents(path)[0]
    if not names:
        raise MillwatchError("the archive holds no recordings.")
    if len(names) > MAX_PARTS:
        raise MillwatchError(
            f"it holds {len(names):,} files, so it cannot be read as a single recording. Unpack it."
        )
    start, unpacked = _phyphox_start(path), archives.Unpacked(path, names)
    found = [
        replace(table, start=table.start or start) for name in names for table in _tables_of(unpacked, name)
    ]
    return [table.loaded() for table in found] if len(names) > 1 else found


def _tables_of(unpacked: archives.Unpacked, name: str) -> list[Table]:
    try:
        format_ = formats.identify(unpacked.folder / name)
        if format_ is formats.ZIP:
            raise MillwatchError("an archive inside an archive is not read. Unpack the outer one.")
        return [_member(table, name, unpacked) for table in format_.tables(unpacked.folder / name)]
    except MillwatchError as error:
        return [Table.refused(name, f"{name}: {error}")]


def _member(table: Table, name: str, unpacked: archives.Unpacked) -> Table:
    def blocks(
        columns: Sequence[int], start: int, stop: int | None, _keep: object = unpacked
    ) -> Iterator[NDArray]:
        yield from table.blocks(columns, start, stop)

    return replace(table, name=f"{name}/{table.name}".rstrip("/"), blocks=blocks)
