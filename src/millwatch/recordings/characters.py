"""Turning the bytes of a text file into characters."""

from pathlib import Path
from typing import TextIO

from charset_normalizer import from_bytes

# Left to choose among all encodings, the library mistakes a header of a few words. GB2312 stands for its
# superset GB18030, which would also accept most Western text. Latin-1 accepts anything.
_ENCODINGS = ["utf_8", "utf_16", "gb2312", "cp1252", "latin_1"]


def encoding_of(content: bytes) -> str:
    matches = from_bytes(content, cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False)
    # Valid UTF-8 is no accident.
    best = min(matches, key=lambda match: match.encoding != "utf_8", default=None)
    if best is None:
        return "latin_1"
    return {"gb2312": "gb18030", "utf_8": "utf_8_sig" if best.bom else "utf_8"}.get(
        best.encoding, best.encoding
    )


def open_text(path: Path, judged_bytes: int = 1 << 16) -> TextIO:
    """Open a text file in the encoding that its first whole lines show, with any line ending."""
    with path.open("rb") as file:
        start = file.read(judged_bytes) + file.readline(1 << 12)
    # In UTF-16 a line feed is half a character.
    whole = start[:-1] if len(start) % 2 and start.endswith(b"\n") else start
    return path.open(encoding=encoding_of(whole), errors="replace")
