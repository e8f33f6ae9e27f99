"""Events as label tracks for Audacity: one file for one recording, or a folder of them for many."""

import logging
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from millwatch.errors import MillwatchError
from millwatch.model.events.normal_nearby import LabelledSpan, running_around
from millwatch.model.model import Model
from millwatch.model.readings import Columns, Readings
from millwatch.recordings import Entry
from millwatch.report.tables import write_label_track
from millwatch.wording import counted, listed

log = logging.getLogger("millwatch")


def is_folder(track: Path, inputs: Sequence[Path]) -> bool:
    """A name that does not exist yet means a folder if it has no suffix and the inputs may hold several files."""
    return track.is_dir() or (not track.suffix and (len(inputs) > 1 or any(path.is_dir() for path in inputs)))


def track_paths(track: Path, entries: Sequence[Entry], *, in_folder: bool) -> dict[str, Path]:
    """By file. In a folder, a track has its recording's name and subfolder, so it may lie right beside it."""
    paths = {entry.file: Path(os.path.abspath(entry.path)) for entry in entries}  # noqa: PTH100
    if not in_folder:
        if len(set(paths.values())) > 1:
            raise MillwatchError(
                "A label track belongs to one recording. For several, give --audacity a folder."
            )
        return dict.fromkeys(paths, track)
    top = Path(os.path.abspath(track))  # noqa: PTH100
    if not all(path.is_relative_to(top) for path in paths.values()):
        top = Path(os.path.commonpath([path.parent for path in paths.values()]))
    stems = Counter(path.with_suffix("") for path in set(paths.values()))
    tracks = {}
    for file, path in paths.items():
        is_taken = (
            stems[path.with_suffix("")] > 1 or path.suffix.lower() == ".txt" or path.suffix[1:].isdecimal()
        )
        tracks[file] = track / path.relative_to(top).with_name(f"{path.name if is_taken else path.stem}.txt")
    return tracks


def write_tracks(
    model: Model,
    named: Iterable[tuple[str, Readings]],
    events: Columns,
    paths: dict[str, Path],
    *,
    in_folder: bool,
) -> None:
    """Write the events and the normal running around them. In a folder, a recording without events gets no track."""
    spans: dict[Path, list[LabelledSpan]] = {} if in_folder else {path: [] for path in paths.values()}
    for file, *span in zip(
        *(events[name].tolist() for name in ("file", "start_s", "end_s", "label")), strict=True
    ):
        spans.setdefault(paths[file], []).append(tuple(span))
    found = {path: list(own) for path, own in spans.items()}
    for file, readings in named:
        if paths[file] in found:
            spans[paths[file]] += running_around(model, readings, found[paths[file]])
    kept = [path for path in spans if path.exists()]
    for path in spans.keys() - kept:
        write_label_track(spans[path], path)
    if kept:
        log.warning(
            f"These label tracks were not written, because they exist and may hold your own labels: {listed(kept)}. "
            "Remove them to get new ones."
        )
    if in_folder:
        log.info(f"Wrote {counted(len(spans) - len(kept), 'label track')}.")
