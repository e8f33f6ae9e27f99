"""The chunks of a WAV, RF64 or AIFF file: where its samples really lie, and the tags around them."""

import os
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from millwatch.errors import MillwatchError

_ORDERS = {b"RIFF": "<", b"RF64": "<", b"RIFX": ">", b"FORM": ">"}
_SAMPLES = (b"data", b"SSND")
_NAME = re.compile(rb"[\w(][\w ()]{3}")
_USUAL_NAMES = re.compile(rb"LIST|id3 |cue |bext|iXML|guan|ID3[ \x02-\x04]|TAG.|APET", re.S)
_KEPT_BYTES = 1 << 14
_MAX_CHUNKS = 4096


@dataclass(frozen=True)
class Chunks:
    """The samples are `size` bytes from `offset` on. `others` has the first bytes of every other chunk.

    A file `is_unclosed` if its header states another size, since the recorder writes that last.
    """

    order: str
    offset: int
    size: int
    is_unclosed: bool
    others: dict[bytes, bytes]


def chunks_of(path: Path) -> Chunks | None:
    """Find the chunks of a file, or return None if it has another container. A file whose samples are cut off is
    refused.
    """
    with path.open("rb") as file:
        if not (order := _ORDERS.get(file.read(4))):
            return None
        end = file.seek(0, os.SEEK_END)
        others: dict[bytes, bytes] = {}
        samples = _gather(file, 12, order, others)
        if samples is None:
            return None
        offset, claimed = samples
        if b"ds64" in others:
            claimed = int.from_bytes(others[b"ds64"][8:16], "little")
        held = end - offset
        # A program that writes to a pipe cannot update the header later, so it states a size near the largest possible.
        is_open_ended = any(0 <= limit - claimed <= 1 << 16 for limit in (1 << 31, 1 << 32, 1 << 63, 1 << 64))
        if claimed > held + 8 and not is_open_ended:
            raise MillwatchError(
                f"the file is cut off: it holds {held} of the {claimed} bytes that it states. Copy it again."
            )
        if is_open_ended and claimed != held:
            return Chunks(order, offset, held, True, others)
        for after in dict.fromkeys([offset + claimed + claimed % 2, offset + claimed]):
            if _has_no_samples(file, after, end, order):
                _gather(file, after, order, others)
                return Chunks(order, offset, min(claimed, held), False, others)
        return Chunks(order, offset, held, True, others)


def _walk(file: BinaryIO, at: int, order: str) -> Iterator[tuple[bytes, int, int]]:
    """The name, the place and the size of each chunk from byte `at` on."""
    for _ in range(_MAX_CHUNKS):
        file.seek(at)
        header = file.read(8)
        if len(header) < 8 or not _NAME.fullmatch(header[:4]):
            return
        name, size = struct.unpack(f"{order}4sI", header)
        yield name, at + 8, size
        at += 8 + size + size % 2


def _gather(file: BinaryIO, at: int, order: str, others: dict[bytes, bytes]) -> tuple[int, int] | None:
    """Add the chunks before the samples to `others`. Return the offset and the size of the samples, if they are
    found.
    """
    for name, offset, size in _walk(file, at, order):
        if name in _SAMPLES:
            return offset, size
        others[name] = (others.get(name, b"") + file.read(min(size, _KEPT_BYTES)))[: 4 * _KEPT_BYTES]
    return None


def _has_no_samples(file: BinaryIO, at: int, end: int, order: str) -> bool:
    """Whether the file goes on from byte `at` with nothing but tags or padding."""
    file.seek(at)
    rest = file.read(_KEPT_BYTES)
    if len(rest) <= 8 or _USUAL_NAMES.match(rest):
        return True
    if not any(rest):
        file.seek(max(end - _KEPT_BYTES, at))
        return not any(file.read())
    # Samples may look like one chunk's header by chance, but not like one that ends with the file or with another.
    ends = [offset + size for _, offset, size in _walk(file, at, order)]
    return len(ends) > 1 or (bool(ends) and abs(end - ends[0]) <= 8)
