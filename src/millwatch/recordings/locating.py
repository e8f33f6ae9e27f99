"""Finding the files that a manifest names, though it may have been written on Windows."""

from collections.abc import Sequence
from pathlib import Path, PureWindowsPath


class Locator:
    """Finds files from one folder, with either slash and in any letter case."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._listings: dict[Path, dict[str, list[Path]]] = {}

    def __call__(self, file: str) -> Path:
        """Where `file` lies, or else where it was looked for."""
        name = file.strip('"').replace("\\", "/")
        written = self._folder / name
        if written.exists():
            return written
        windows = PureWindowsPath(name)
        parts = windows.parts
        if windows.anchor:
            # A full path from another computer is followed from where it passes through this folder's name.
            here = self._folder.resolve().name.casefold()
            passes = [i for i, part in enumerate(parts) if part.casefold() == here]
            if not passes:
                return written
            parts = parts[passes[-1] + 1 :]
        return self._in_any_case(parts) or written

    def _in_any_case(self, parts: Sequence[str]) -> Path | None:
        path = self._folder
        for part in parts:
            same = [path / part] if (path / part).exists() else self._listing(path).get(part.casefold(), [])
            if len(same) != 1:
                return None
            path = same[0]
        return path

    def _listing(self, folder: Path) -> dict[str, list[Path]]:
        if folder not in self._listings:
            self._listings[folder] = {}
            for path in folder.iterdir() if folder.is_dir() else ():
                self._listings[folder].setdefault(path.name.casefold(), []).append(path)
        return self._listings[folder]
