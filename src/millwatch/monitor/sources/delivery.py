"""Passing the unread samples of one file in a watched folder to the analysis."""

import logging
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, pairwise

from millwatch.errors import MillwatchError
from millwatch.monitor.inbox import FileMark, Inbox, Run
from millwatch.monitor.sources.feed import OLDEST_S, Feed
from millwatch.monitor.sources.joining import Scanned, Signals, Tip
from millwatch.recordings.continuity import Samples

_STEP_WINDOWS = 4
_log = logging.getLogger("millwatch")


class Delivery:
    """Joins each file to its signal, and delivers its samples.

    `just_before` names the files that a file may continue, and `scan` reads one of them. `changed` holds the
    modification times of the files that were read before a restart.
    """

    def __init__(
        self,
        feed: Feed,
        lead_s: float,
        just_before: Callable[[str], list[str]],
        scan: Callable[[str], Scanned],
        changed: list[float],
    ) -> None:
        self._feed, self._signals, self._just_before, self._scan = feed, Signals(lead_s), just_before, scan
        self._ends = deque(sorted(changed), maxlen=3)
        """When the last few new files ended, which shows how often files come."""
        self._has_warned = False

    def place(self, file: Scanned, done: FileMark | None) -> Tip:
        """Return the signal up to the first unread sample of `file`."""
        found = self._signals.find(file, done) or self._recalled(file).find(file, None)
        return self._signals.begin(file, found, done)

    def run_of(self, file: Scanned, tip: Tip, stop: int, ended: float, *, is_backlog: bool) -> Run:
        """Return the run for the samples from `tip` to `stop`, of which the last was recorded at the time `ended`."""
        feed, scan, rate_hz = self._feed, file.scan, tip.link.rate_hz
        mark = replace(file.mark, origin=tip.link.files[-1].origin, done_s=tip.n_read / rate_hz)
        source = replace(scan.source, rate_hz=rate_hz, start_time=None)
        run = Run(source, mark=mark, link=tip.link, is_backlog=is_backlog, is_part=stop < scan.n_times)
        run.next_within_s = file.part.duration_s + feed.lead_s + feed.margin_s
        if not is_backlog:
            self._ends.append(ended)
            # If a window or more is still missing, the next reading is due at once.
            if scan.n_times - stop < feed.window_s * rate_hz:
                run.wait_s = self._period_s((stop - tip.n_read) / rate_hz) + feed.lead_s
        return run

    def steps(
        self, inbox: Inbox, run: Run, file: Scanned, tip: Tip, stop: int, ended: float, beyond: list[Samples]
    ) -> Iterator[None]:
        """Put the run's samples, and then those in `beyond`, into `inbox`, a few windows at each step."""
        rate_hz, n_new = tip.link.rate_hz, stop - tip.n_read
        step = max(1, round(_STEP_WINDOWS * self._feed.window_s * rate_hz))
        try:
            for block in chain(file.blocks(tip.n_read, stop), beyond):
                tip = tip.after(block, self._signals.lead_s)
                for start in range(0, block.shape[1], step):
                    part = block[:, start : start + step]
                    n_left = n_new - run.n_times - part.shape[1]
                    inbox.put(run, part, wait=True, taken=ended - n_left / rate_hz)
                    inbox.sleep()
                    if n_left:
                        yield
                    if run.refusal:
                        return
            self._signals.keep(tip, is_backlog=run.is_backlog)
        finally:
            run.is_cut = run.n_times < n_new
            inbox.finish(run, ended - (n_new - run.n_times) / rate_hz)

    def _recalled(self, file: Scanned) -> Signals:
        """Read the files before `file` again to rebuild its signal, after a restart or if files come out of order."""
        signals, tried = Signals(self._signals.lead_s), {file.file.name, *self._signals.latest_files}
        files, length_s = [file], 0.0
        while length_s < signals.lead_s and (earlier := self._continued_by(files[0], tried)):
            files.insert(0, earlier)
            length_s, tried = length_s + earlier.part.duration_s, {each.file.name for each in files}
        with suppress(MillwatchError):
            for each in files[:-1]:
                found = signals.find(each, None)
                origin = (
                    each.origin if each.origin is not None else found[0].link.first - found[1] if found else 0
                )
                done = replace(each.mark, origin=origin, done_s=each.scan.n_filled / each.part.rate_hz)
                signals.keep(signals.begin(each, found, done), is_backlog=False)
        return signals

    def _continued_by(self, file: Scanned, tried: set[str]) -> Scanned | None:
        for name in self._just_before(file.file.name):
            with suppress(MillwatchError):
                if name not in tried and (earlier := self._scan(name)).overlap_with(file) is not None:
                    return earlier
        return None

    def _period_s(self, length_s: float) -> float:
        """Return when the next file is expected: after this one's length, or the usual interval if that is longer."""
        settings, intervals = (
            self._feed.settings,
            [later - earlier for earlier, later in pairwise(self._ends)],
        )
        period_s = max(length_s, min(intervals) if len(intervals) > 1 else 0)
        if period_s > OLDEST_S + self._feed.lead_s and not (settings.stale_after_s or self._has_warned):
            self._has_warned = True
            _log.warning(
                f"{settings.name}: files come every {period_s:,.0f} s, but a value's quality turns bad after "
                f"{OLDEST_S:g} s. Record more often, or set stale_after_s to more than the time between files."
            )
        return period_s
