import csv
from pathlib import Path

from millwatch.recordings.entry import Entry


def _manifest(path):
    rows = csv.DictReader(path.read_text("utf-8-sig").splitlines())
    return [
        Entry(
            row["file"],
            path.parent / row["file"],
            **{k: row[k] for k in ("label", "group", "channels") if row.get(k)},
            **{k: float(row[k]) for k in ("level", "start_s", "end_s", "rate_hz") if row.get(k)},
        )
        for row in rows
    ]


def _files(folder):
    return sorted(p for p in folder.rglob("*") if p.suffix in {".wav", ".flac", ".csv", ".mat"} and p.stem != "manifest")


def read_data(data) -> list[Entry]:
    path = Path(data)
    if (path / "manifest.csv").is_file():
        path /= "manifest.csv"
    if path.is_file():
        return _manifest(path)
    return [Entry(p.relative_to(path).as_posix(), p, p.relative_to(path).parts[0]) for p in _files(path)]


def find_inputs(path) -> list[Entry]:
    path = Path(path)
    if path.is_dir():
        return [Entry(p.relative_to(path).as_posix(), p) for p in _files(path)]
    if path.suffix == ".csv" and path.is_file() and path.read_bytes().startswith(b"file,"):
        return _manifest(path)
    return [Entry(str(path), path)]
