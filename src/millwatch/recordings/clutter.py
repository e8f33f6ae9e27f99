"""Files that often lie beside recordings, such as pictures and notes, and are left out without a message."""

import re
from pathlib import PurePath

HIDDEN = re.compile(r"\.|~\$|__MACOSX$|__pycache__$|\$RECYCLE|@eaDir$|System Volume Information$")
"""Matches the name of a hidden file or folder."""
WORKBENCH_MARK = ".millwatch-workbench"
"""This file marks the subfolder that the workbench saves to, so that its alarm clips are not read as normal running."""

_SUFFIXES = {
    "systems": ".db .ini .lnk .url .lock",
    "indexes and waveform caches": ".tdms_index .pkf .pk .sfk .asd .reapeaks",
    "pictures": ".png .jpg .jpeg .heic .gif .bmp .svg .tif .tiff",
    "documents": ".md .rst .pdf .doc .docx .odt .ppt .pptx .html .htm",
    "scripts and settings": ".py .ipynb .m .r .sh .bat .toml .yaml .yml .cfg",
    "checksums": ".md5 .sha1 .sha256",
    "millwatch's models": ".mw",
}
_USUAL = frozenset(" ".join(_SUFFIXES.values()).split())
_NOTE = re.compile(r"(?:read ?me|licen[cs]e|notes?)(?:\.txt)?", re.I)


def is_clutter(name: str) -> bool:
    """Whether a file's name shows that it is no recording, and not worth a message.

    >>> is_clutter("Thumbs.db"), is_clutter("README"), is_clutter("run.ldsf")
    (True, True, False)
    """
    return bool(HIDDEN.match(name) or PurePath(name).suffix.lower() in _USUAL or _NOTE.fullmatch(name))
