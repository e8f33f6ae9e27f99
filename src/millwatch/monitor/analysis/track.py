"""One signal after another on its way to a judge. A machine has one track for the present, and one for old files."""

import math
import time
from collections.abc import Callable, Generator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from millwatch.model.intake import TooShort
from millwatch.monitor.analysis.batches import Request
from millwatch.monitor.analysis.charge_watch import ChargeWatch
from millwatch.monitor.analysis.judge import Judge
from millwatch.monitor.analysis.observer import Observation, Observer
from millwatch.monitor.config.watch_plan import WatchPlan
from millwatch.monitor.inbox import Piece, Run
from millwatch.monitor.status import Answer

Judged = tuple[Answer, Observation, float]
"""A reported window's answer, the window, and when it ended."""


class Track:
    """Keeps events and clips open from one piece to the next, and from one file to the one that continues it.

    `complain` is told of a signal of files that ended before it held a window.
    """

    def __init__(self, plan: WatchPlan, judge: Judge, complain: Callable[[str], None]) -> None:
        self._plan, self.judge, self._complain = plan, judge, complain
        self.run: Run | None = None
        self._observer: Observer | None = None
        self._charge: ChargeWatch | None = None
        self._signal: object = None
        self._has_answered = False
        self._next = 0
        """The sample of the signal that is to come next."""
        self._waits_until = math.inf
        """Until when, on the monotonic clock, events and clips stay open for a file that continues the last."""

    def is_gap_before(self, piece: Piece) -> bool:
        return self.run is not None and (piece.run is not self.run or piece.position != self._next)

    def take(self, piece: Piece) -> Generator[list[Request], None, list[Judged]]:
        """Judge the windows that `piece` completes, once they have been read, and advance its file's mark."""
        run = piece.run
        observer = self._observer
        blocks = [piece.block]
        if observer is None or run is not self.run or piece.position != self._next:
            observer, lead = self._begin(piece)
            blocks[:0] = lead
        if self._plan.rotation:
            start_s = run.source.start_s + piece.position / run.source.rate_hz
            self._charge = self._charge or ChargeWatch(self._plan, run.source, start_s)
            self._charge.push(piece.block)
        self._next = piece.position + (0 if piece.block is None else piece.block.shape[1])
        seen = yield from observer.push(*blocks)
        judged, next_s = [], run.source.start_s + self._next / run.source.rate_hz
        for each in seen:
            each.charge = self._charge.at(each.end_s) if self._charge else None
            ended = piece.time - (next_s - each.end_s) / run.speed
            if answer := self.judge.take(each, run, ended):
                judged.append((answer, each, ended))
        self._has_answered |= bool(judged)
        is_over = piece.block is None and not run.is_cut
        if run.mark:
            # A resampler holds the last samples back until the file's end.
            judged_s = next_s if is_over else seen[-1].end_s if seen else -math.inf
            done_s = max(run.mark.done_s, judged_s - run.mark.origin / run.source.rate_hz)
            run.mark = replace(run.mark, done_s=done_s, finished=is_over and not run.is_part)
        if piece.block is None:
            self.run = None
            if run.link and is_over:
                self._waits_until = time.monotonic() + run.next_within_s
            else:
                self.break_off()
                if is_over and not self._has_answered:
                    observer.check_length()
        return judged

    def tick(self) -> None:
        if time.monotonic() > self._waits_until:
            self.break_off()

    def break_off(self) -> None:
        if self._observer and self._waits_until < math.inf:
            try:
                self._observer.check_length()
            except TooShort as error:
                self._complain(str(error))
        self.judge.break_off()
        self._observer, self._charge, self._waits_until = None, None, math.inf

    def _begin(self, piece: Piece) -> tuple[Observer, list[NDArray[np.floating]]]:
        """A new observer, and any samples from before the piece that it needs."""
        run, link = piece.run, piece.run.link
        goes_on = link is not None and (link.signal, piece.position) == (self._signal, self._next)
        if not goes_on:
            self.break_off()
            if run is not self.run:
                self.judge.begin_signal()
        before, self._observer, self._waits_until = self._observer, None, math.inf
        self.run, self._signal = run, link and link.signal
        if link is None:
            start_s = run.source.start_s + piece.first / run.source.rate_hz
            self._observer = Observer(self._plan, replace(run.source, start_s=start_s))
            return self._observer, []
        if piece.first:  # A new model takes over in the middle of a file.
            link = replace(link, first=piece.position, lead=link.lead[:, :0])
        self._observer = Observer(self._plan, run.source)
        self._observer.take_up(link, before)
        return self._observer, [link.lead]
