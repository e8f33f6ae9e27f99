"""Placing each file of a watched folder in the signal that it continues.

Each file is delivered with the samples just before it, and gives the windows that end in it. So the analysis can
resume a signal at any file, as after a restart, and gets the same results as without the interruption.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from millwatch.errors import MillwatchError
from millwatch.monitor.inbox import FileMark, FileStart, Link
from millwatch.monitor.readers.jobs import File, Scan
from millwatch.monitor.readers.pool import Readers
from millwatch.recordings.clock.zones import seconds_of
from millwatch.recordings.continuity import EDGE_TIMES, End, Part, Samples


@dataclass(frozen=True)
class Scanned:
    """A file that has been read through once."""

    file: File
    scan: Scan
    readers: Readers
    origin: int | None = None
    """Where the file starts in its signal, if it was read before and is now read again only to join the next one."""

    @property
    def part(self) -> Part:
        source, changed_s = self.scan.source, self.file.version[1] / 1e9
        start_s = seconds_of(source.start_time)[0] if source.start_time else None
        return Part(self.file.name, source.rate_hz, source.channels, self.scan.n_times, start_s, changed_s)

    @property
    def mark(self) -> FileMark:
        scan, name = self.scan, self.file.name
        facts = {"n_times": scan.n_filled, "checksum": scan.checksum, "start_s": self.part.start_s}
        return FileMark(name, *self.file.version, scan.fingerprint, **facts)  # type: ignore[arg-type]

    def blocks(self, first: int, stop: int) -> Iterator[Samples]:
        if self.scan.samples is None:
            yield from self.readers.blocks(self.file, first, stop)
        elif first < stop:
            yield self.scan.samples[:, first:stop]

    def read(self, first: int, stop: int) -> Samples:
        none = np.empty((self.scan.source.channels.count, 0), np.float32)
        samples = np.hstack([none, *self.blocks(first, stop)])
        if samples.shape[1] < stop - first:
            raise MillwatchError(f"{self.file.path}: it was cut short while it was read.")
        return samples

    def overlap_with(self, following: "Scanned") -> int | None:
        """Return how many samples the two files share, or None unless `following` continues this one."""
        part = self.part
        end = End(part, self.read(max(part.n_times - EDGE_TIMES, 0), part.n_times))
        return end.overlap_with(following.part, following.read)


@dataclass(frozen=True)
class Tip:
    """The end of a signal, which may lie in the middle of its latest file."""

    link: Link
    end: End
    fingerprint: str

    @property
    def n_read(self) -> int:
        """How many samples of the latest file are in the signal."""
        return self.link.first - self.link.files[-1].origin

    def after(self, block: Samples, lead_s: float, n_passed: int = 0) -> "Tip":
        """Return the signal with `block` added, after `n_passed` skipped samples that need not be kept."""
        link = self.link
        n_kept, first = max(round(lead_s * link.rate_hz), EDGE_TIMES), link.first + n_passed + block.shape[1]
        n_older = 0 if n_passed else min(max(n_kept - block.shape[1], 0), link.lead.shape[1])
        lead = np.hstack([link.lead[:, link.lead.shape[1] - n_older :], block[:, -n_kept:]])
        n_over = sum(file.begin <= first - lead.shape[1] for file in link.files[1:])
        link = replace(link, first=first, lead=lead, files=link.files[n_over:])
        return replace(self, link=link, end=replace(self.end, samples=lead))


class Signals:
    """The ends of the last few signals. A late file may continue an older signal than the newest file does."""

    def __init__(self, lead_s: float) -> None:
        self.lead_s = lead_s
        self._tips: dict[bool, list[Tip]] = {False: [], True: []}
        """The ends are kept apart by whether they are backlog, so that old files cannot push out the present signal."""

    @property
    def latest_files(self) -> list[str]:
        """The latest file of each signal, if it was read to its end."""
        tips = (tip for tips in self._tips.values() for tip in tips)
        return [tip.end.part.name for tip in tips if tip.n_read == tip.end.part.n_times]

    def keep(self, tip: Tip, *, is_backlog: bool) -> None:
        self._tips[is_backlog] = [tip, *self._tips[is_backlog]][: 1 if is_backlog else 2]

    def find(self, file: Scanned, done: FileMark | None) -> tuple[Tip, int] | None:
        """Remove and return the signal that `file` continues, with the number of the file's samples that it has
        already.
        """
        part = file.part
        for tips in self._tips.values():
            for index, tip in enumerate(tips):
                overlap = None
                if tip.fingerprint and done and tip.fingerprint == done.fingerprint:
                    if tip.n_read == round(done.done_s * tip.link.rate_hz):
                        overlap = tip.n_read
                elif tip.n_read == tip.end.part.n_times:
                    overlap = tip.end.overlap_with(part, file.read)
                if overlap is not None:
                    return tips.pop(index), overlap
        return None

    def begin(self, file: Scanned, found: tuple[Tip, int] | None, done: FileMark | None) -> Tip:
        """Return the signal up to the first unread sample of `file`. `done` says how far the file was read before."""
        part, (before, overlap) = file.part, found or (None, 0)
        if before and done and not done.origin and before.link.first != overlap:
            before, overlap = None, 0  # It was taken as the start of a signal, and stays one.
        origin = done.origin if done else before.link.first - overlap if before else 0
        own = FileStart(part.name, origin, origin + overlap)
        if before is None:
            link = Link(object(), part.rate_hz, origin, file.read(0, 0), (own,))
            last = next((tip.end for tip in self._tips[False]), None)
            end = End.after(last, None, part, link.lead)
        elif done and before.fingerprint == done.fingerprint and before.n_read == overlap:
            link, end = before.link, replace(before.end, part=part)
            link = replace(link, files=(*link.files[:-1], link.files[-1]._replace(name=part.name)))
        else:
            link, end = _moved(before.link, own.begin), End.after(before.end, overlap, part, before.link.lead)
            link = replace(link, files=(*link.files, own))
        tip = Tip(link, end, file.scan.fingerprint)
        n_done = min(round(done.done_s * link.rate_hz), part.n_times) if done else 0
        if n_done <= overlap:
            return tip
        first = max(overlap, n_done - round(self.lead_s * link.rate_hz))
        return tip.after(file.read(first, n_done), self.lead_s, first - overlap)


def _moved(link: Link, first: int) -> Link:
    """Shift a rebuilt signal, whose samples are counted from 0, so that its windows lie where they did before."""
    if first == link.first:
        return link
    shift = first - link.first
    files = tuple(FileStart(name, origin + shift, begin + shift) for name, origin, begin in link.files)
    return Link(object(), link.rate_hz, first, link.lead[:, max(link.lead.shape[1] - first, 0) :], files)
