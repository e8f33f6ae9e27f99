"""One machine: its source's pieces in, its status and its records out."""

import logging
import threading
import time
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from millwatch.errors import MillwatchError
from millwatch.monitor.alarms.panel import Panel
from millwatch.monitor.alarms.relay import relay_to
from millwatch.monitor.analysis.batches import Analysis, analyse_together
from millwatch.monitor.analysis.judge import Judge
from millwatch.monitor.analysis.observer import Observation, Observer
from millwatch.monitor.analysis.track import Track
from millwatch.monitor.config.alarm_rules import alarm_rules
from millwatch.monitor.config.settings import MachineSettings
from millwatch.monitor.config.watch_plan import WatchPlan
from millwatch.monitor.inbox import Inbox, Piece, Run
from millwatch.monitor.journal.past import Past
from millwatch.monitor.records import FileProgress, Record, Serial, StateNumbers, TrendQuantity, plain
from millwatch.monitor.sources.feed import Feed
from millwatch.monitor.status import Answer, Status
from millwatch.recordings.source import Source
from millwatch.wording import duration

_QUEUE_S = 10.0
_FIRST_READING_S = 2.0
_log = logging.getLogger("millwatch")


class Machine:
    """One machine's analysis, alarms and status. Only the analysis loop's thread may call it."""

    def __init__(
        self,
        settings: MachineSettings,
        plan: WatchPlan,
        feed: Feed,
        past: Past,
        serial: Serial,
        wake: threading.Event,
    ) -> None:
        self.settings, self.feed, self._serial = settings, feed, serial
        self.inbox = Inbox(max(_QUEUE_S, 2 * plan.model.window_s), wake)
        self._records: list[Record] = []
        restored, states = past.alarms.get(settings.name, {}), past.states.get(settings.name, ())
        rules = alarm_rules(settings, guards=plan.guards)
        self.panel = Panel(settings.name, rules, restored, serial, self._records.append)
        self.status = Status(
            settings.name, plain(feed.name), feed.is_simulated, plan, {}, Answer("starting"), states
        )
        self._cut_clips = past.cut_clips.pop(settings.name, {})
        self._present = self._new_track(self.panel, is_drifting=self.panel.alarms["drift"].held.active)
        self._past = self._new_track(relay_to(self.panel, settings.name))
        self._source: Source | None = None
        """The latest source that the model could read."""
        self._ticked = time.monotonic()
        self.failure: str | None = None
        """Why the model refused the latest signal."""
        self._too_old: str | None = None
        self._number_states()
        self._name_trend()

    def expect_first_reading(self) -> None:
        self._ticked = time.monotonic()
        first_s = _FIRST_READING_S + self.status.plan.model.window_s / self.feed.speed + self.feed.lead_s
        self._update(expires=self._ticked + self.feed.patience_s() + first_s)

    def analysis(self) -> Analysis:
        """The work on all that the source has delivered. Until it has ended, the machine takes no other call."""
        return self._analysis(self.inbox.take(), self._present)

    def analyse_backlog(self) -> None:
        analyse_together([self._analysis(self.inbox.take_backlog(), self._past)])

    def _analysis(self, pieces: list[Piece], track: Track) -> Analysis:
        for piece in _joined(pieces):
            if piece.run.refusal:
                continue
            try:
                yield from self._take(piece, track)
            except MillwatchError as error:
                self._refuse(piece.run, track, str(error))
            except Exception as error:  # One machine's trouble must not stop the others.
                _log.exception(f"{self.settings.name}: the analysis failed.")
                self._refuse(piece.run, track, f"{piece.run.source.name}: the analysis failed ({error!r}).")

    def tick(self) -> None:
        """Do what depends on the clock: mark an old answer as stale, and end the shelving of alarms."""
        now, status = time.monotonic(), self.status.now()
        elapsed_s, self._ticked = now - self._ticked, now
        condition = status.answer.condition
        if condition == "stale" and self.status.answer.condition != "stale":
            self.status, elapsed_s = status, 0
        if "stale" in status.plan.armed:
            is_stale = None if condition == "starting" else condition in ("stale", "backlog")
            self.panel.judge("stale", is_stale, elapsed_s, self._stale_message)
        self._present.tick()
        self._past.tick()
        self.panel.expire_shelves()
        self._update()

    def adopt(self, plan: WatchPlan) -> None:
        """Go on with another model, unless it cannot read this source."""
        if self._source:
            Observer(plan, self._source)
        self._break_off()
        self._update(plan=plan, model_problem=None, answer=Answer("starting"))
        self._present = self._new_track(self.panel)
        self._past = self._new_track(relay_to(self.panel, self.settings.name))
        self._number_states()
        self._name_trend()

    def end(self) -> None:
        self._break_off()
        self._update(answer=Answer("ended"))

    def records(self) -> list[Record]:
        """Take the records that were made since the last call. The status then agrees with them."""
        records = self._records[:]
        self._records.clear()
        self._update()
        return records

    def _number_states(self) -> None:
        """A PLC knows the states by their numbers, so a new model may only add to the list."""
        states = tuple(dict.fromkeys(self.status.states + self.status.plan.model.labels))
        if states != self.status.states:
            self._records.append(StateNumbers(self.settings.name, states))
        self._update(states=states)

    def _name_trend(self) -> None:
        self._records.append(TrendQuantity(self.settings.name, self.status.plan.scale.quantity))

    def _new_track(self, panel: Panel, *, is_drifting: bool = False) -> Track:
        plan, emit = self.status.plan, self._records.append
        judge = Judge(
            self.settings, plan, panel, self._serial, emit, is_drifting=is_drifting, cut_clips=self._cut_clips
        )
        return Track(plan, judge, self._complain)

    def _take(self, piece: Piece, track: Track) -> Analysis:
        run = piece.run
        if track.is_gap_before(piece):
            self._update(gaps=self.status.gaps + 1)
        judged = yield from track.take(piece)
        self._source = run.source
        if run.mark:
            self._records.append(FileProgress(self.settings.name, run.mark))
        run.is_read = piece.block is None
        if judged:
            self.failure = None
            self._update(
                windows=self.status.windows + len(judged),
                lag_s=self.status.lag_s if run.is_backlog else time.monotonic() - piece.due,
                unfamiliar_share=self._present.judge.drift.share,
                **self._shown(*judged[-1], run),
            )

    def _shown(self, answer: Answer, seen: Observation, ended: float, run: Run) -> dict[str, object]:
        """What the outputs show of the latest window. However it was delayed, an old one gives no value."""
        age_s, valid_s = time.time() - ended, self.feed.patience_s(run.wait_s)
        if not run.is_backlog and age_s < self.feed.oldest_s:
            answer = replace(answer, sensors=self._present.judge.sensors(seen), window=seen.copy_samples())
            self._too_old, valid_s = None, min(valid_s, self.feed.oldest_s - age_s)
        elif self.status.now().answer.condition not in ("starting", "stale", "backlog"):
            return {}  # An old file does not displace what is known of the present.
        else:
            answer = Answer("backlog")
            self._too_old = (
                f"{run.source.name} is {duration(age_s)} old. If it is new, set the clock of the computer that "
                "wrote it, or the machine's timezone."
            )
        return {"answer": answer, "time": ended, "expires": time.monotonic() + valid_s}

    def _refuse(self, run: Run, track: Track, cause: str) -> None:
        track.break_off()
        self._complain(cause)
        run.refusal, track.run, self._source = cause, None, None

    def _complain(self, cause: str) -> None:
        if cause != self.failure and not self.feed.is_finite:
            _log.warning(f"{self.settings.name}: {cause}")
        self.failure = cause

    def _break_off(self) -> None:
        self._present.break_off()
        self._past.break_off()

    def _stale_message(self) -> str:
        if self.inbox.is_waiting:
            return "Stale data: the analysis is behind, because the computer is too busy"
        return f"Stale data: {self.status.problem or f'nothing comes from {self.status.source}'}".rstrip(".")

    def _update(self, **values: object) -> None:
        status, inbox, alarms = self.status, self.inbox, self.panel.alarms
        problem = plain(inbox.problem or self.failure or self._too_old or inbox.note)
        if (
            values
            or status.alarms is not alarms
            or (status.lost_samples, status.problem) != (inbox.lost_samples, problem)
        ):
            values |= {"alarms": alarms, "lost_samples": inbox.lost_samples, "problem": problem}
            self.status = replace(status, **values)  # type: ignore[arg-type]


def _joined(pieces: list[Piece]) -> Iterator[Piece]:
    """Join adjoining pieces, so that a loop that has fallen behind reads more windows at once, which is faster."""
    blocks: list[np.ndarray] = []
    first = 0
    for piece, following in zip(pieces, [*pieces[1:], None], strict=False):
        if piece.block is None:
            yield piece
            continue
        first = first if blocks else piece.first
        blocks.append(piece.block)
        adjoins = following and following.run is piece.run and following.block is not None
        if not (following and adjoins and following.first == piece.first + piece.block.shape[1]):
            yield piece if len(blocks) == 1 else replace(piece, first=first, block=np.hstack(blocks))
            blocks = []
