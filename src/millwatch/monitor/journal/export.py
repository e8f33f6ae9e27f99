"""The journal as CSV tables, and relabelled clips as data for `train`."""

import csv
import io
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from millwatch.atomic import replacing
from millwatch.errors import MillwatchError
from millwatch.model.labels import FALSE_ALARM
from millwatch.monitor.journal.database import RELABELLED, clip_path, reading
from millwatch.monitor.records import stamp
from millwatch.recordings.datasets.exports import CLIP_NAME
from millwatch.recordings.datasets.folders import EXPORT_MARK
from millwatch.report.tables import FORMULA

TABLES = ("readings", "alarms", "events")
_ROWS = 2000


def table_csv(folder: Path, table: str, machine: str | None = None, since: float = 0) -> Iterator[bytes]:
    """Yield one of `TABLES` as CSV, in parts. No transaction stays open, so a slow download blocks nothing."""
    with reading(folder) as connection:
        header = [column["name"] for column in connection.execute(f"PRAGMA table_info({table})")]
        yield b"\xef\xbb\xbf" + _csv([header])
        query = f"SELECT * FROM {table} WHERE id > ? AND +time >= ? AND +machine = coalesce(?, machine)"
        last = -1
        while rows := connection.execute(
            f"{query} ORDER BY id LIMIT {_ROWS}", (last, since, machine)
        ).fetchall():
            yield _csv((row["id"], stamp(row["time"]), *islice(row, 2, None)) for row in rows)
            last = rows[-1]["id"]


def training_files(folder: Path, machine: str | None = None) -> Iterator[tuple[str, bytes]]:
    """Yield the name and content of each file for training: for each machine, its labelled clips and a manifest.

    The manifest also lists the normal running before each event. Without that, a model would learn to recognise the
    day. An event that was given the label of that normal running is listed as a false alarm, because training would
    leave it out of normal running as an outlier.
    """
    query = f"SELECT * FROM events WHERE {RELABELLED} AND clip_bytes AND machine = coalesce(?, machine)"
    with reading(folder) as connection:
        events = connection.execute(query, (machine,)).fetchall()
        has_running = connection.execute("PRAGMA table_info(running)").fetchall()
        before = "SELECT running.* FROM running JOIN events ON event = id WHERE " + RELABELLED
        running = {row["event"]: row for row in connection.execute(before)} if has_running else {}
        normal = "SELECT DISTINCT machine, alarm, running.label FROM running JOIN events ON event = id"
        false_alarms = set(map(tuple, connection.execute(normal))) if has_running else set()
    manifests: dict[str, list[tuple[Any, ...]]] = defaultdict(list)
    for event in events:
        path, day = clip_path(folder, event["id"]), str(stamp(event["time"]))[:10]
        if path.is_file():
            yield f"{_as_folder(event['machine'])}/{path.name}", path.read_bytes()
            label, *segment = (event[f"new_{name}"] for name in ("label", "level", "start_s", "end_s"))
            label = FALSE_ALARM if (event["machine"], event["alarm"], label) in false_alarms else label
            rows, group = manifests[event["machine"]], f"{event['machine']} {day}"
            rows.append((path.name, label, *segment, group))
            if calm := running.get(event["id"]):
                # If the operator moved the event's start earlier, the margin before it moves too.
                guard_s = event["start_s"] - calm["end_s"]
                end_s = min(calm["end_s"], round(event["new_start_s"] - guard_s, 6))
                is_whole = calm["start_s"] < calm["end_s"] <= end_s + 1e-6
                if is_whole or end_s - calm["start_s"] >= guard_s > 0:
                    rows.append((path.name, calm["label"], None, calm["start_s"], end_s, group))
    for name, rows in manifests.items():
        header = ("file", "label", "level", "start_s", "end_s", "group")
        yield f"{_as_folder(name)}/manifest.csv", b"\xef\xbb\xbf" + _csv([header, *rows])


def export(state: str | os.PathLike[str], out: str | os.PathLike[str]) -> list[Path]:
    """Export the journal in the folder `state` into the folder `out`, and return the paths of the CSV files.

    `out` gets the tables `readings`, `alarms` and `events`, and for each machine a folder of labelled clips with a
    manifest that `millwatch.train` takes. It must be new, empty, or an earlier export. A monitor may be running
    meanwhile.
    """
    state, out = Path(state), Path(out)
    training = training_files(state)
    with reading(state):
        if out.is_dir() and any(out.iterdir()) and not (out / EXPORT_MARK).exists():
            raise MillwatchError(
                f"{out}: this folder already holds other files. Export to a new or empty folder."
            )
    parts: list[tuple[str, Iterable[bytes]]] = [
        (EXPORT_MARK, [b"A later export may overwrite this folder.\n"])
    ]
    parts += [(f"{table}.csv", table_csv(state, table)) for table in TABLES]
    written = []
    for group in (parts, ((name, [content]) for name, content in training)):
        for name, contents in group:
            with replacing(out / name) as file:
                file.writelines(contents)
            written.append(out / name)
    _remove_outdated(state, out, set(written))
    return [path for path in written if path.suffix == ".csv"]


def _remove_outdated(state: Path, out: Path, written: set[Path]) -> None:
    """Delete an earlier export's clips whose labels have since been removed, so that `train` does not learn them."""
    with reading(state) as connection:
        machines = connection.execute(
            "SELECT machine FROM events UNION SELECT machine FROM alarm_states"
        ).fetchall()
    for folder in filter(Path.is_dir, {out / _as_folder(machine) for (machine,) in machines}):
        try:
            for path in set(folder.iterdir()) - written:
                if path.name == "manifest.csv" or CLIP_NAME.fullmatch(path.name):
                    path.unlink()
            if not any(folder.iterdir()):
                folder.rmdir()
        except OSError as error:
            raise MillwatchError(
                f"{error.filename}: this file is out of date, and cannot be removed ({error.strerror}). "
                "Export to a new folder."
            ) from None


def _as_folder(machine: str) -> str:
    """Return a folder name for a machine. Windows reserves some names for devices.

    >>> _as_folder("Aux"), _as_folder("Aux 2")
    ('Aux_', 'Aux 2')
    """
    name = re.sub(r"[^\w -]", "_", machine)
    return f"{name}_" if re.fullmatch(r"con|prn|aux|nul|(com|lpt)[\d¹²³]", name, re.I) else name


def _csv(rows: Iterable[Sequence[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(
        [FORMULA.sub("'", cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    return text.getvalue().encode()
