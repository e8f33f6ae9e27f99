"""Listing the recordings, and their labels, in whatever a user points at."""

import os
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from millwatch.errors import MillwatchError
from millwatch.recordings import formats
from millwatch.recordings.characters import readable
from millwatch.recordings.clock.names import begins_with_date
from millwatch.recordings.datasets.contents import (
    as_folder,
    every,
    files_under,
    has_table_suffix,
    recordings_among,
    recordings_only,
    tracks_among,
)
from millwatch.recordings.datasets.entry import Entry
from millwatch.recordings.datasets.exports import refuse_several_machines
from millwatch.recordings.datasets.label_tracks import looks_like_track, segments
from millwatch.recordings.datasets.labels import settled, tidied
from millwatch.recordings.datasets.manifest import FRAME, Need, read_frame, read_manifest, read_mapping
from millwatch.recordings.datasets.manifest_sheet import is_manifest
from millwatch.recordings.read_errors import errors_naming, tell

EXPORT_MARK = ".millwatch-export"
"""This file marks a folder that the monitor exported. The tables in it are not recordings."""


def read_data(
    data: Any, *, need_labels: bool = True, by_subfolder: bool = True, folders: Sequence[Path] = ()
) -> list[Entry]:
    """List the labelled recordings in `data`, with one `Entry` for each recording or labelled segment.

    `data` is a manifest, a pandas data frame with a manifest's columns, a folder that holds `manifest.csv`, a folder
    with one subfolder for each label, or recordings with label tracks beside them. A zip archive may stand for a
    folder. The text `LABEL=PATH` gives that label to the recordings at a path, and a list joins any of these.

    With `need_labels=False`, recordings without a label are listed too. With `by_subfolder=False`, the names of
    subfolders are not used as labels. The files of a manifest are also looked for in `folders`, and in the other
    folders of a list.
    """
    need: Need = "labels" if need_labels else "files"
    if isinstance(data, list | tuple) and data and all(map(_is_listable, data)):
        return _joined(data, need_labels, by_subfolder)
    if isinstance(data, list) and data and isinstance(data[0], Entry):
        return data
    if hasattr(data, "itertuples"):
        return settled(read_frame(data, need), FRAME)
    if isinstance(data, Mapping):
        return settled(read_mapping(data, need), FRAME)
    if not isinstance(data, str | os.PathLike):
        raise MillwatchError(
            f"data must be a folder, a manifest or a data frame, not {type(data).__name__}. "
            "Give samples in memory as {label: [millwatch.Recording(samples, rate_hz), ...]}."
        )
    label, path = label_and_path(data)
    if not path.exists():
        raise MillwatchError(f"{path}: there is no such file or folder.")
    if folder := as_folder(path):
        entries = _in_folder(folder, "files" if label else need, label, by_subfolder)
        if need_labels:
            refuse_several_machines(entries, path)
    else:
        entries = _in_file(path, "files" if label else need, folders)
    if label:
        entries = [replace(entry, label=entry.label or label) for entry in entries]
    return settled(entries, str(path))


def label_and_path(data: str | os.PathLike[str]) -> tuple[str | None, Path]:
    """Split `LABEL=PATH`, unless a file or folder has exactly that name."""
    label, _, path = os.fspath(data).partition("=")
    if tidied(label) and path and not re.search(r"[/\\]", label) and not Path(data).exists():
        return tidied(label), Path(path)
    return None, Path(data)


def _is_listable(data: object) -> bool:
    return isinstance(data, str | os.PathLike | Mapping) or hasattr(data, "itertuples")


def _joined(several: Sequence[Any], need_labels: bool, by_subfolder: bool) -> list[Entry]:
    """Two folders may hold files of one name, so each file is named by its path."""
    paths = (label_and_path(data)[1] for data in several if isinstance(data, str | os.PathLike))
    folders = [path for path in paths if path.is_dir()]
    parts = [
        read_data(data, need_labels=need_labels, by_subfolder=by_subfolder, folders=folders)
        for data in several
    ]
    if len(parts) == 1:
        return parts[0]
    return settled([_renamed(entry, entry.path.as_posix()) for part in parts for entry in part], "DATA")


def _renamed(entry: Entry, file: str) -> Entry:
    return replace(entry, file=file, group="" if entry.group == entry.file else entry.group)


def find_inputs(path: str | os.PathLike[str]) -> list[Entry]:
    """List the recordings to predict on: one file, all those under a folder, or those in a manifest.

    A file that is missing or damaged stays in the list, so that opening it reports the cause.
    """
    place = Path(path)
    if folder := as_folder(place):
        files = recordings_among(files_under(folder), place)[0]
        if not files:
            raise MillwatchError(f"{path}: the folder holds no recordings.")
        return [Entry(name, file) for name, file in files.items()]
    if is_manifest(place):
        return read_manifest(place, "names")
    return [Entry(os.fspath(path), place)]


def _in_file(path: Path, need: Need, folders: Sequence[Path]) -> list[Entry]:
    """List the rows of a manifest, or the segments of a recording with a label track. `path` may be the recording or
    the track.
    """
    if not is_manifest(path):
        with errors_naming(path.parent):
            beside = [p for p in sorted(path.parent.iterdir()) if p.suffix.lower() in formats.BY_SUFFIX]
        for recording, track in tracks_among(beside).items():
            if path.name in (recording.name, track.name):
                return _segments(recording.name, recording, track)
        if looks_like_track(path):
            raise MillwatchError(f"{path}: this label track needs a recording of the same name beside it.")
        if need != "labels":
            return [Entry(os.fspath(path), path)]
        if path.suffix.lower() in formats.BY_SUFFIX and not has_table_suffix(path):
            raise MillwatchError(
                f"{path}: it has no label. Save its label track as {path.stem}.txt beside it, or, if it is all "
                f"normal running, give it as normal={path}."
            )
    return read_manifest(path, need, folders)


def _segments(file: str, recording: Path, track: Path) -> list[Entry]:
    return [Entry(file, recording, label, start_s=a, end_s=b) for a, b, label in segments(track)]


def _in_folder(folder: Path, need: Need, given: str | None, by_subfolder: bool) -> list[Entry]:
    """The folder's recordings. Each rule takes the files that it accounts for, and leaves the rest to the next."""
    files = files_under(folder)
    entries = _take_manifests(files, need)
    has_export = _take_exports(files)
    recordings, tracks = recordings_among(files, folder)
    _refuse_lone_tracks(files, recordings, tracks)
    label = given or (_own_label(folder, recordings) if need == "labels" else None)
    if need == "labels" and not label:
        _refuse_days(folder, [name for name, path in recordings.items() if path not in tracks])
    found, unlabelled = _by_subfolder(recordings, tracks, need == "labels", label, by_subfolder)
    if not (entries := entries + found):
        if has_export:
            raise MillwatchError(f"{folder}: this export holds no clips. Relabel events on the page first.")
        remedy = f"If it is all normal running, give it as normal={folder}. Otherwise make"
        raise MillwatchError(
            f"{folder}: it holds no labelled recordings. {remedy if unlabelled else 'Make'} one subfolder for each "
            "label, or give a manifest."
        )
    if unlabelled:
        tell(folder, f"these recordings have no label and are left out: {every(unlabelled)}.")
    return entries


def _take_manifests(files: dict[str, Path], need: Need) -> list[Entry]:
    """Read the manifests at any depth. Each one covers the folder that it is in, so that folder's files are removed
    from `files`.
    """
    entries = []
    manifests = [n for n, path in files.items() if path.stem.lower() == "manifest" and has_table_suffix(path)]
    for name in sorted(manifests, key=lambda name: name.count("/")):
        if manifest := files.get(name):
            prefix = name.removesuffix(manifest.name)
            own = {n.removeprefix(prefix): files.pop(n) for n in list(files) if n.startswith(prefix)}
            entries += [_renamed(entry, prefix + entry.file) for entry in _in_manifest(manifest, own, need)]
    return entries


def _take_exports(files: dict[str, Path]) -> bool:
    """Remove the monitor's exported tables from `files`, and say whether there were any."""
    places = {path.parent for path in files.values() if path.suffix == ".csv"}
    exports = {place for place in places if (place / EXPORT_MARK).exists()}
    for name in [name for name, path in files.items() if path.parent in exports]:
        del files[name]
    return bool(exports)


def _refuse_lone_tracks(
    files: dict[str, Path], recordings: dict[str, Path], tracks: dict[Path, Path]
) -> None:
    """A label track that matches no recording would otherwise lose its labels without a word."""
    in_use = set(tracks.values())
    for name, path in files.items():
        if name not in recordings and path not in in_use and looks_like_track(path):
            raise MillwatchError(
                f"{path}: this label track belongs to no recording. Give it its recording's name, as shift.txt "
                "for shift.wav, or move it away."
            )


def _refuse_days(folder: Path, names: list[str]) -> None:
    """Refuse subfolders that are named for days, as a recorder makes them. A model with those labels would only
    learn the date.
    """
    subfolders = {name.rpartition("/")[0] for name in names if "/" in name}
    if subfolders and all(map(begins_with_date, subfolders)):
        raise MillwatchError(
            f"{folder}: its subfolders are days, such as {min(subfolders)}, and not labels. Take the levels from "
            "--historian FILE --tag NAME, or from a manifest. If it is all normal running, give it as "
            f"normal={folder}."
        )


def _own_label(folder: Path, recordings: dict[str, Path]) -> str | None:
    """A folder named `normal` labels its recordings, unless some of them lie in subfolders."""
    is_flat = not any("/" in name for name in recordings)
    return "normal" if is_flat and folder.resolve().name.casefold() == "normal" else None


def _in_manifest(manifest: Path, files: dict[str, Path], need: Need) -> list[Entry]:
    """List the rows of a folder's manifest, and warn of the recordings among `files` that it does not list."""
    folder = manifest.parent
    rivals = [n for n, path in files.items() if Path(n).with_suffix("").as_posix().lower() == "manifest"]
    if len(rivals := [name for name in rivals if has_table_suffix(files[name])]) > 1:
        raise MillwatchError(f"{folder}: it holds {' and '.join(rivals)}. Name the one to use.")
    entries = read_manifest(manifest, need)
    paths = {entry.path for entry in entries}
    if rest := {name: path for name, path in files.items() if path not in paths and path != manifest}:
        paths = {path.resolve() for path in paths}
        rest = {name: path for name, path in rest.items() if path.resolve() not in paths}
    unlisted = list(recordings_only(rest, folder))
    labels = {"normal", *(entry.label.casefold() for entry in entries if entry.label)}
    for name in {name.partition("/")[0] for name in unlisted if "/" in name}:
        if name.casefold() in labels and not any(p.is_relative_to((folder / name).resolve()) for p in paths):
            raise MillwatchError(
                f"{manifest} lists nothing in {name}/. To use both, give both: {manifest} {name}={folder / name}. "
                "To leave that folder out, give the manifest alone."
            )
    if unlisted:
        tell(
            folder,
            f"{manifest.name} does not list these recordings, so they are left out: {every(unlisted)}.",
        )
    return entries


def _by_subfolder(
    files: dict[str, Path], tracks: dict[Path, Path], need_labels: bool, given: str | None, are_labels: bool
) -> tuple[list[Entry], list[str]]:
    """Label each recording by its track, else with `given`, else by its subfolder. Also return the names of those
    without a label.
    """
    marked = {name: _segments(name, path, tracks[path]) for name, path in files.items() if path in tracks}
    labels_in: dict[str, set[str]] = defaultdict(set)
    for name, found in marked.items():
        labels_in[name.rpartition("/")[0]] |= {str(entry.label).casefold() for entry in found}
    entries, unlabelled = [], []
    for name, path in files.items():
        label = tidied(readable(name.partition("/")[0])) if are_labels and "/" in name else ""
        # Beside label tracks, a subfolder may be named for a day. It is a label only if a track has it too.
        beside = labels_in.get(name.rpartition("/")[0])
        if beside and label.casefold() not in beside:
            label = ""
        if name in marked:
            entries += marked[name]
        elif given or label or not need_labels:
            entries.append(Entry(name, path, given or label or None))
        else:
            unlabelled.append(name)
    return entries, unlabelled
