"""Turning the bytes of a text file, or of a file's name, into characters."""

import os
import re
from pathlib import Path
from typing import TextIO

_ENCODINGS = ["utf_8", "utf_16", "gb2312", "cp1252", "latin_1"]
UNPACKED_PREFIX = "millwatch-unpacked-"
_UNPACKED = re.compile(rf"^.*[/\\]{UNPACKED_PREFIX}\w+[/\\]")
_UNDECODED = re.compile("[\udc80-\udcff]")


def encoding_of(content: bytes) -> str:
    """Return the encoding that a byte-order mark names, or else the first of `_ENCODINGS` in which `content` is
    valid.

    A table has too few words for the library's language statistics, so the arguments turn those off. There is always
    a match, since any bytes are valid Latin-1.
    """
    from charset_normalizer import from_bytes

    match = from_bytes(
        content, steps=1, chunk_size=1, threshold=100, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    )[0]
    return "utf_8_sig" if match.bom and match.encoding == "utf_8" else match.encoding


def open_text(path: Path, judged_bytes: int = 1 << 16) -> TextIO:
    """Open a text file in the encoding that its first whole lines show, with any line ending."""
    with path.open("rb") as file:
        start = file.read(judged_bytes) + file.readline(1 << 12)
    # In UTF-16, `readline` stops after the first of a line feed's two bytes. That half character is dropped.
    whole = start[:-1] if len(start) % 2 and start.endswith(b"\n") else start
    return path.open(encoding=encoding_of(whole), errors="replace")


def shown(path: object) -> str:
    """Return a path as the user knows it, without the temporary folder that an archive was unpacked into."""
    return _UNPACKED.sub("", readable(str(path)))


def readable(name: str) -> str:
    """Return a file's name as text that can be printed and stored, even if its bytes are not UTF-8.

    >>> readable("M\\udcfchle.wav")
    'Mühle.wav'
    """
    if not _UNDECODED.search(name):
        return name
    parts = map(os.fsencode, name.split("/"))
    return "/".join(part.decode(encoding_of(part), "replace") for part in parts)
