"""Telling a folder's recordings from its label tracks, notes, results and hidden files."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from millwatch.errors import MillwatchError
from millwatch.recordings import formats
from millwatch.recordings.archives import Unpacked
from millwatch.recordings.characters import readable
from millwatch.recordings.clutter import HIDDEN, WORKBENCH_MARK, is_clutter
from millwatch.recordings.datasets.label_tracks import is_named_like_track, looks_like_track
from millwatch.recordings.datasets.manifest_sheet import is_manifest
from millwatch.recordings.formats.foreign import advice_for
from millwatch.recordings.formats.zip import is_collection
from millwatch.recordings.read_errors import errors_naming, tell
from millwatch.wording import listed, natural_order

# As Audacity's users name a track, and as Raven names a selection table.
_TRACK_SUFFIX = re.compile(r"[._ -]*(?:labels?(?:[._ -]?track)?|(?:table[._ ]?\d+[._ ])?selections?)$", re.I)
_MOST_NAMED = 1000


def has_known_suffix(path: Path) -> bool:
    """Whether the suffix is that of a known format, or is a number, as in a file named `2003.10.22.12.06.24`."""
    return path.suffix.lower() in formats.BY_SUFFIX or path.suffix[1:].isdecimal()


def has_table_suffix(path: Path) -> bool:
    return formats.BY_SUFFIX.get(path.suffix.lower()) in (formats.TEXT, formats.WORKBOOK)


def files_under(folder: Path) -> dict[str, Path]:
    """List the files under a folder that are not hidden, in natural order, by their names relative to that folder."""

    def fail(error: OSError) -> None:
        raise MillwatchError(f"{error.filename}: it cannot be opened ({error.strerror}).")

    files: dict[str, Path] = {}
    seen = set()
    for parent, subfolders, names in os.walk(folder, onerror=fail, followlinks=True):
        here = Path(parent)
        if WORKBENCH_MARK in names and here != folder:
            subfolders.clear()
            continue
        seen.add(here.resolve())
        subfolders[:] = sorted(
            n for n in subfolders if not HIDDEN.match(n) and (here / n).resolve() not in seen
        )
        prefix = "".join(f"{part}/" for part in here.relative_to(folder).parts)
        files |= {prefix + name: here / name for name in names if not HIDDEN.match(name)}
    return {name: files[name] for name in sorted(files, key=natural_order)}


def as_folder(path: Path) -> Path | None:
    """Return `path` if it is a folder, the unpacked folder if it is a zip archive of several files, and otherwise
    None.
    """
    if path.is_dir():
        return path
    if not _is_collection(path):
        return None
    with errors_naming(path):
        status = path.stat()
        folder = _unpacked(path.resolve(), status.st_size, status.st_mtime_ns).folder
    # If the archive holds a single top folder with subfolders, that folder's name is not a label.
    while len(top := _visible(folder)) == 1 and top[0].is_dir() and any(p.is_dir() for p in _visible(top[0])):
        folder = top[0]
    return folder


def _visible(folder: Path) -> list[Path]:
    return [path for path in folder.iterdir() if not HIDDEN.match(path.name)]


@cache
def _unpacked(path: Path, *version: int) -> Unpacked:
    """Unpack an archive once. The folder is kept until the program ends, since entries refer to its files."""
    return Unpacked(path)


def _is_collection(path: Path) -> bool:
    """An archive that cannot be listed is treated as a recording, so that opening it reports the cause."""
    if formats.BY_SUFFIX.get(path.suffix.lower()) is formats.ZIP:
        with suppress(MillwatchError), errors_naming(path):
            return is_collection(path)
    return False


def recordings_among(files: dict[str, Path], folder: Path) -> tuple[dict[str, Path], dict[Path, Path]]:
    """The recordings among a folder's files, and the label track of each that has one. A message names the rest."""
    tracks = tracks_among([path for path in files.values() if has_known_suffix(path)])
    in_use = set(tracks.values())
    others = {name: path for name, path in files.items() if path not in in_use}
    return recordings_only(others, folder), tracks


def recordings_only(files: dict[str, Path], folder: Path) -> dict[str, Path]:
    """The files that may be recordings. A message names each of the others, apart from the usual clutter."""
    recordings, left_out = {}, defaultdict(list)
    for name, path in files.items():
        if is_recording(path):
            recordings[name] = path
        elif reason := why_left_out(path):
            left_out[reason].append(name)
    for reason, names in left_out.items():
        tell(folder, f"left out {every(names)}: {reason}")
    return recordings


def is_recording(path: Path) -> bool:
    """Whether a file in a folder is to be opened as a recording. It may yet prove to be damaged."""
    return has_known_suffix(path) and not is_side_file(path)


def why_left_out(path: Path) -> str | None:
    """Explain why a file is not read as a recording. A manifest and the usual clutter need no message, and give
    None.
    """
    if is_clutter(path.name) or (has_table_suffix(path) and is_manifest(path)):
        return None
    if _is_collection(path):
        return "an archive of several files is not read inside a folder. Unpack it, or give it on its own."
    if has_known_suffix(path):
        return "it holds no table of samples."
    advice = advice_for(path.suffix.lower(), _first_bytes(path))
    return advice or "millwatch reads no format with that suffix. If it is a recording, rename or export it."


def _first_bytes(path: Path) -> bytes:
    with suppress(MillwatchError, OSError):
        return formats.first_bytes(path)
    return b""


def every(names: Iterable[str]) -> str:
    """List the names of files that were left out, up to `_MOST_NAMED` of them."""
    return listed(map(readable, names), _MOST_NAMED)


def tracks_among(files: Sequence[Path]) -> dict[Path, Path]:
    """Map each recording to its label track. That of `run.wav` is `run.txt`, `run.wav.txt`, `run labels.txt` or
    `run.Table.1.selections.txt`.
    """
    texts = list(filter(is_named_like_track, files))
    by_name = defaultdict(list)
    for path in files if texts else ():
        for name in (path.stem, path.name):
            by_name[path.parent, name.casefold()].append(path)
    tracks: dict[Path, Path] = {}
    for track in texts:
        name = _TRACK_SUFFIX.sub("", track.stem).casefold()
        owners = [path for path in by_name.get((track.parent, name), ()) if path != track]
        if owners and looks_like_track(track):
            tracks |= dict.fromkeys(owners, track)
    return tracks


def is_side_file(path: Path) -> bool:
    """Whether a file with a recording's suffix is a manifest, a table of results, a note or a packed folder."""
    if formats.BY_SUFFIX.get(path.suffix.lower()) is formats.JSON:
        return not formats.JSON.begins(_first_bytes(path))
    if not has_table_suffix(path):
        return _is_collection(path)
    if is_manifest(path):
        return True
    if not is_named_like_track(path) and not re.match(r"notes?\b|readme", path.stem, re.I):
        return False
    try:
        with errors_naming(path):
            format_ = formats.identify(path)
            if format_ is formats.TEXT and path.stat().st_size > 1 << 16:
                return False
            tables = format_.tables(path)
    except MillwatchError:
        return _is_prose(path)
    return all((table.n_rows or 0) < 16 for table in tables) or looks_like_track(path)


def _is_prose(path: Path) -> bool:
    """Whether a file that cannot be read as a table is mostly words, rather than a damaged recording."""
    try:
        with path.open("rb") as file:
            start = file.read(1 << 16)
    except OSError:
        return False
    is_binary = re.search(rb"[\x01-\x08]", start) and not start.startswith((b"\xff\xfe", b"\xfe\xff"))
    return not is_binary and 3 * len(re.findall(rb"\d", start)) <= len(start.replace(b"\0", b""))
