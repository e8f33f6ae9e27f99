"""Keeping an exploration between runs of the workbench. It is only a cache, and is made anew if it is damaged."""

import json
import zipfile
from dataclasses import fields

import numpy as np

from millwatch.atomic import replacing
from millwatch.explore.exploration import Exploration
from millwatch.explore.overview import Overview
from millwatch.workbench.folder import FOUND, Folder


def save_found(folder: Folder, found: Exploration, fingerprint: str) -> None:
    plain = {field.name: getattr(found, field.name) for field in fields(found) if field.name != "overview"}
    plain["columns"] = {
        table: {name: (x.dtype.str, x.tolist()) for name, x in columns.items()}
        for table, columns in found.columns.items()
    }
    text = np.frombuffer(json.dumps(plain).encode(), np.uint8)
    with replacing(folder.own(FOUND)) as file:
        np.savez(file, plain=text, fingerprint=fingerprint, **vars(found.overview))


def load_found(folder: Folder, fingerprint: str | None = None) -> Exploration | None:
    """Return the saved exploration, or None if there is none or it has another `fingerprint` of files and settings."""
    try:
        with np.load(folder.own(FOUND)) as stored:
            if fingerprint not in (None, stored["fingerprint"]):
                return None
            plain = json.loads(stored["plain"].tobytes())
            overview = Overview(*(stored[field.name] for field in fields(Overview)))
        plain["columns"] = {
            table: {name: np.array(values, dtype) for name, (dtype, values) in columns.items()}
            for table, columns in plain["columns"].items()
        }
        return Exploration(overview=overview, **plain)
    except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile):
        return None
