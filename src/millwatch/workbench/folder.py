"""The workbench's folder. Every path passes through here, so that none leads out of it."""

import json
import os
from pathlib import Path
from typing import Any

from millwatch.atomic import replacing
from millwatch.errors import MillwatchError

OWN = "workbench"
"""The subfolder for all that the workbench saves, apart from added recordings."""
FOUND = ".found.npz"
"""The file in that subfolder which holds the last exploration."""


class Folder:
    """The folder that the workbench works in. Names are relative to it, with forward slashes."""

    def __init__(self, root: str | os.PathLike[str]) -> None:
        self.root = Path(root).resolve()

    def holds(self, path: Path) -> bool:
        return Path(os.path.realpath(path)).is_relative_to(self.root)

    def path(self, name: str) -> Path:
        if "\0" in name or not self.holds(path := self.root / name):
            raise MillwatchError(
                f"{name}: this lies outside the workbench's folder, and the workbench reads nothing there. "
                "Copy it into the folder."
            )
        return path

    def own(self, name: str) -> Path:
        return self.path(f"{OWN}/{name}")

    def read(self, name: str, default: Any = None) -> Any:
        """Read one of the workbench's own JSON files, or return `default` if it is missing."""
        try:
            return json.loads(self.own(name).read_bytes())
        except FileNotFoundError:
            return default
        except (OSError, ValueError) as error:
            raise MillwatchError(
                f"{OWN}/{name}: this file cannot be read ({error}). Repair it, or remove it."
            ) from None

    def write(self, name: str, value: Any) -> None:
        with replacing(self.own(name)) as file:
            file.write(json.dumps(value, allow_nan=False).encode())

    def numbered(self, subfolder: str, pattern: str) -> list[int]:
        """Return, in order, the numbers that name the entries of one of its own subfolders which match `pattern`."""
        top = self.own(subfolder)
        stems = (Path(path.relative_to(top).parts[0]).stem for path in top.glob(pattern))
        return sorted(int(stem) for stem in stems if stem.isdecimal())

    def version(self, name: str) -> str:
        """Return a text that changes whenever one of its own files does. It is empty while the file is missing."""
        try:
            status = self.own(name).stat()
        except OSError:
            return ""
        return f"{status.st_mtime_ns}-{status.st_ino}"

    def files(self) -> tuple[dict[str, Path], list[str]]:
        """Return the user's files by name, and the names of the links that lead out of the folder."""
        from millwatch.recordings.clutter import HIDDEN

        files, links = {}, []
        for parent, subfolders, names in os.walk(self.root):
            here = Path(parent)
            prefix = "".join(f"{part}/" for part in here.relative_to(self.root).parts)
            subfolders[:] = [name for name in subfolders if not HIDDEN.match(name) and prefix + name != OWN]
            links += [prefix + name for name in subfolders if not self.holds(here / name)]
            for name in (name for name in names if not HIDDEN.match(name)):
                if (path := here / name).is_symlink() and not self.holds(path):
                    links.append(prefix + name)
                elif path.is_file():
                    files[prefix + name] = path
        return dict(sorted(files.items())), sorted(links)
