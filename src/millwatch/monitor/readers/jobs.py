"""The requests that a reader process answers. Any reader can answer any of them, so one may be ended at any time."""

import hashlib
import os
import time
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from millwatch.errors import MillwatchError
from millwatch.recordings import Entry
from millwatch.recordings.channels import ChannelChoice
from millwatch.recordings.clock.start import Clock
from millwatch.recordings.continuity import Samples
from millwatch.recordings.datasets.contents import is_recording, why_left_out
from millwatch.recordings.source import Source

Version = tuple[int, int]
"""A file's size in bytes, and its modification time in nanoseconds."""

_MOST_VALUES = 1 << 21
"""The most sample values in one answer, give or take a block."""
_FINGERPRINT_TIMES = 256
_SHORTEST_BLANK = 16
"""A working recorder gives fewer consecutive zeros than this on all channels at once."""
_KEEP_OPEN_S = 30.0


class LeftOut(MillwatchError):
    """The file is not a recording. The message is empty for clutter such as Thumbs.db."""


@dataclass(frozen=True)
class File:
    """A file as it was listed, and how to read it."""

    name: str
    path: Path
    version: Version
    rate_hz: float | None
    channels: ChannelChoice
    clock: Clock
    only_within: Path | None = None

    def check_place(self) -> None:
        """Refuse the file if a link, its own or that of a folder above it, leads out of `only_within`."""
        if self.only_within and not Path(os.path.realpath(self.path)).is_relative_to(
            top := os.path.realpath(self.only_within)
        ):
            raise LeftOut(
                f"a link leads from it to a place outside {top}. Copy the recording into the folder."
            )


@dataclass(frozen=True)
class Scan:
    """What one pass over a whole file shows."""

    source: Source
    n_times: int
    n_filled: int
    """The number of samples before any zeros at the end.

    A copy that is made at full size has those until it is filled.
    """
    fingerprint: str
    """A hash of the first samples that vary, which stays the same as the file grows. It is empty if none vary."""
    checksum: int
    """A checksum of all the samples."""
    samples: Samples | None
    """All the samples, if they were requested and the file is small."""


def version_of(path: Path) -> Version | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


def describe(file: File) -> Source:
    """Return the file's rate, channels and start time, without its samples."""
    return replace(_open(file), blocks=(), seek=None)


def reason_to_leave_out(file: File) -> str | None:
    return why_left_out(file.path)


def scan(file: File, with_samples: bool) -> Scan:
    if not is_recording(file.path):
        raise LeftOut(why_left_out(file.path) or "")
    source = _open(file)
    kept: list[Samples] | None = [] if with_samples else None
    n_times = n_filled = 0
    start, checksums = _Start(), [0] * source.channels.count
    for block in filter(np.size, source.blocks):
        start.push(block)
        checksums = [
            zlib.crc32(np.ascontiguousarray(row).data, checksum)
            for row, checksum in zip(block, checksums, strict=True)
        ]
        if block[:, -1].any():
            n_filled = n_times + block.shape[1]
        elif len(filled := np.flatnonzero(block.any(axis=0))):
            n_filled = n_times + int(filled[-1]) + 1
        n_times += block.shape[1]
        kept = [*kept, block] if kept is not None and n_times * len(block) <= _MOST_VALUES else None
    _check_unchanged(file)
    if not n_times:
        raise MillwatchError(f"{file.path}: the file holds no samples.")
    # A copy may have stopped in the middle of the last sample that it filled.
    n_filled = n_times if n_times - n_filled < _SHORTEST_BLANK else max(n_filled - 1, 0)
    checksum = zlib.crc32(np.array(checksums, "<u4").data)
    source = replace(source, blocks=(), seek=None)
    return Scan(source, n_times, n_filled, start.fingerprint, checksum, _joined(kept) if kept else None)


class _Start:
    """Collects the samples for the fingerprint. It skips silence, with which many different files begin."""

    def __init__(self) -> None:
        self._parts: list[Samples] = []
        self._n_wanted = _FINGERPRINT_TIMES

    def push(self, block: Samples) -> None:
        if not self._parts and not _varies(block[:, :_FINGERPRINT_TIMES]).any():
            varies = _varies(block)
            block = block[:, varies.argmax() if varies.any() else block.shape[1] :]
        if self._n_wanted and block.size:
            self._parts.append(block[:, : self._n_wanted].astype(np.float64))
            self._n_wanted -= self._parts[-1].shape[1]

    @property
    def fingerprint(self) -> str:
        if not self._parts:
            return ""
        return hashlib.blake2b(np.hstack(self._parts).tobytes(), digest_size=12).hexdigest()


def _varies(block: Samples) -> np.ndarray:
    return (block != block[:, :1]).any(axis=0)


@dataclass
class _Cursor:
    """A file that can only be read from its start, kept open where the last request left it."""

    blocks: Iterator[Samples]
    position: int = 0
    used_at: float = 0


_cursors: dict[tuple[Path, Version, str], _Cursor] = {}


def samples_from(file: File, first: int, stop: int | None) -> Samples | None:
    """Return the next block of samples from `first` on, but none from `stop` on. Return None at the end of the file."""
    key = file.path, file.version, repr(file.channels)
    cursor = _cursors.pop(key, None)
    if cursor is None or cursor.position > first:
        _check_unchanged(file)
        source = _open(file)
        if source.seek:
            return next(filter(np.size, source.seek(first, stop)), None)
        cursor = _Cursor(iter(source.blocks))
    for block in cursor.blocks:
        begin, cursor.position = cursor.position, cursor.position + block.shape[1]
        if cursor.position > first:
            if stop is None or cursor.position < stop:
                cursor.used_at, _cursors[key] = time.monotonic(), cursor
            return block[:, first - begin : None if stop is None else stop - begin]
    return None


def close_forgotten_files() -> None:
    """Close the files that no request has used lately, since Windows cannot delete an open file."""
    for key, cursor in list(_cursors.items()):
        if time.monotonic() - cursor.used_at > _KEEP_OPEN_S:
            _cursors.pop(key, None)


def _open(file: File) -> Source:
    timing = file.clock.timing(file.path)
    source = Source.open(Entry(file.name, file.path, timing=timing), file.rate_hz, file.channels)
    timing.ask_if_unknown(source.start_time)
    return source


def _check_unchanged(file: File) -> None:
    if version_of(file.path) != file.version:
        raise MillwatchError(f"{file.path}: it was changed or moved while it was read.")


def _joined(blocks: Iterable[Samples]) -> Samples:
    first, *rest = blocks
    return np.hstack([first, *rest]) if rest else first
