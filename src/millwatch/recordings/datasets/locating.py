"""Finding the files that a manifest names, though it may have been written on Windows."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path, PureWindowsPath


class Locator:
    """Finds files relative to a folder, with either slash and in any letter case. Failing that, it takes a file that
    exactly one of `others` has.
    """

    def __init__(self, folder: Path, others: Sequence[Path] = ()) -> None:
        self._others = list(map(Locator, others))
        self._folder, self._own_name = folder, Path(os.path.realpath(folder)).name.casefold()
        self._find, self._listing = cache(self._search), cache(_listing)

    def __call__(self, file: str) -> tuple[Path, bool]:
        """Return the path of `file`, or the path at which it was expected, and whether it exists."""
        own = self._find(file.strip('"').replace("\\", "/"))
        elsewhere = set() if own[1] else {found for other in self._others if (found := other(file))[1]}
        return elsewhere.pop() if len(elsewhere) == 1 else own

    def _search(self, name: str) -> tuple[Path, bool]:
        written = self._folder / name
        # Unlike pathlib, `os.path.isfile` returns False for an impossible name, such as one that is too long.
        if os.path.isfile(written):  # noqa: PTH113
            return written, True
        windows = PureWindowsPath(name)
        parts = windows.parts
        if windows.anchor:
            # A full path from another computer is followed from where it passes through this folder's name.
            passes = [i for i, part in enumerate(parts) if part.casefold() == self._own_name]
            if not passes:
                return written, False
            parts = parts[passes[-1] + 1 :]
        found = self._in_any_case(parts)
        return (found, True) if found and os.path.isfile(found) else (written, False)  # noqa: PTH113

    def _in_any_case(self, parts: Sequence[str]) -> Path | None:
        path = self._folder
        for part in parts:
            same = self._listing(path).get(_folded(part), [])
            if part != ".." and part not in same and len(same) != 1:
                return None
            path /= same[0] if len(same) == 1 else part
        return path


def _folded(name: str) -> str:
    """macOS spells an accent as a character of its own."""
    return unicodedata.normalize("NFC", name).casefold()


def _listing(folder: Path) -> dict[str, list[str]]:
    names = defaultdict(list)
    with suppress(OSError):
        for path in folder.iterdir():
            names[_folded(path.name)].append(path.name)
    return names
