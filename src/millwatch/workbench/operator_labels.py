"""The events that were labelled on the operator's page of the workbench's own monitors, as data for training."""

from contextlib import suppress
from pathlib import Path

from millwatch.atomic import replacing
from millwatch.errors import MillwatchError
from millwatch.monitor.journal.database import FILE, RELABELLED, reading
from millwatch.monitor.journal.export import training_files
from millwatch.workbench.folder import OWN, Folder


def count_labelled(folder: Folder) -> int:
    """Return how many events have a label and a clip. A journal that cannot be read just now counts as none."""
    count = 0
    for state in _state_folders(folder):
        with suppress(MillwatchError), reading(state) as connection:
            count += connection.execute(
                f"SELECT count(*) FROM events WHERE {RELABELLED} AND clip_bytes"
            ).fetchone()[0]
    return count


def export_labelled(folder: Folder, place: str) -> list[str]:
    """Copy those events' clips into the attempt's folder `place`, and return the names of their manifests."""
    manifests = []
    for number, state in enumerate(_state_folders(folder), 1):
        for name, content in training_files(state):
            with replacing(folder.own(copy := f"{place}/events-{number}/{name}")) as file:
                file.write(content)
            if name.endswith(".csv"):
                manifests.append(f"{OWN}/{copy}")
    return manifests


def _state_folders(folder: Folder) -> list[Path]:
    """Return the state folder of the monitor that watches a folder, and that of each trial."""
    names = ["", *(f"trials/{number}/" for number in folder.numbered("trials", "*"))]
    return [folder.own(name) for name in names if folder.own(name + FILE).is_file()]
