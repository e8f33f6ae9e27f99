"""From the blocks of one unbroken signal to its windows' readings, in the order of time."""

import math
from bisect import bisect
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter, itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from millwatch.model.events.tracker import Evidence
from millwatch.model.readings import Readings
from millwatch.monitor.analysis.batches import Batch, Request
from millwatch.monitor.charge import Charge
from millwatch.monitor.config.watch_plan import WatchPlan
from millwatch.monitor.inbox import Link
from millwatch.recordings.source import Source
from millwatch.recordings.windowing import Cut


@dataclass
class Observation:
    """One window, which is the row `index` of its batch."""

    batch: Batch
    index: int
    start_s: float
    end_s: float
    targets: tuple[str, ...]
    """The targets of events whose hop it lies on."""
    is_reported: bool
    """It is one of the back-to-back windows, which `predict` gives."""
    fresh: NDArray[np.floating] | None
    """The samples that no earlier window brought."""

    file: str
    """The file in which it starts."""
    origin_s: float
    """Where that file's start lies in the signal."""
    is_replayed: bool
    """It was judged before a break, and comes again only to bring the events back to where they were."""
    charge: Charge | None = None
    """The mill's speed and angles, if they are measured."""

    @cached_property
    def readings(self) -> Readings:
        return self.batch.readings[self.index : self.index + 1]

    @property
    def status(self) -> str:
        return self.batch.statuses[self.index]

    def copy_samples(self) -> NDArray[np.float32]:
        """Centred, of shape (n_channels, n_times). A view would keep the whole batch in memory."""
        return self.batch.samples[self.index].copy()

    def evidence(self, target: str) -> Evidence:
        return self.batch.evidence(target)[self.index]

    @property
    def file_s(self) -> float:
        """Its end, from the start of its file."""
        return self.end_s - self.origin_s

    def row(self) -> dict[str, Any]:
        """The prediction row, without the `time`, which the monitor gives each reading itself."""
        row = {name: column[self.index] for name, column in self.batch.columns.items()}
        return row | {"file": self.file, "start_s": self.start_s - self.origin_s, "end_s": self.file_s}


@dataclass
class _Files:
    """Tells from a window's times which file it starts in, and whether it has been judged before."""

    starts: list[tuple[float, str, float]]
    """Each file's first new second, its name and its origin."""
    replayed_s: float = -math.inf

    def of(self, start_s: float, end_s: float) -> tuple[str, float, bool]:
        _, name, origin_s = self.starts[max(bisect(self.starts, start_s, key=itemgetter(0)) - 1, 0)]
        return name, origin_s, end_s <= self.replayed_s


class _Lane:
    """The windows at one hop, in samples."""

    def __init__(self, plan: WatchPlan, source: Source, hop: int, targets: tuple[str, ...]) -> None:
        self._model, self._start_s = plan.model, source.start_s
        self.intake = plan.model.stream(source, hop / plan.model.rate_hz).intake
        self.hop, self.targets = hop, targets
        self._needs_only_impacts = bool(targets) and all(plan.rules[target].impacts for target in targets)
        self.reports = self.records = False
        """Whether its back-to-back windows are the reported ones, and whether its samples go into the clips."""
        self._count, self._has_begun = 0, False
        self._n_surplus = 0
        """How many of the next samples lie before those that the next window needs."""

    def take_up(self, position: int, before: "_Lane | None") -> None:
        """Be given the signal from the sample at `position` on, and go on with the window after those of `before`."""
        self._count = before._count if before else self.intake.window_at(position)
        self._has_begun = bool(before and before._has_begun)
        self._n_surplus = self.intake.skip_to(self._count) - position

    def cut(self, block: NDArray[np.floating] | None) -> Iterator[Cut]:
        """The windows that `block` completes, or with None the last windows of the signal."""
        if block is None:
            return self.intake.finish()
        if (n_surplus := self._n_surplus) and block.size:
            self._n_surplus = max(n_surplus - block.shape[1], 0)
            # A resampler starts before its first window, where there may be no samples.
            block = (
                block[:, n_surplus:] if n_surplus > 0 else np.pad(block, ((0, 0), (-n_surplus, 0)), "edge")
            )
        return self.intake.push(block) if block.size else iter(())

    def request(self, cut: Cut) -> tuple[Request, list[bool]]:
        """What to ask of the model for the next windows, and which of them are reported."""
        numbers = range(self._count, self._count + len(cut.start_s))
        self._count = numbers.stop
        is_reported = [self.reports and n * self.hop % cut.resampled.n_times == 0 for n in numbers]
        is_in_full = is_reported if self._needs_only_impacts else [True] * len(numbers)
        return Request(self._model, cut.delayed(self._start_s), is_in_full), is_reported

    def observe(self, request: Request, is_reported: list[bool], files: _Files) -> Iterator[Observation]:
        (batch, first), cut = request.answer(), request.cut
        for i, (start_s, end_s) in enumerate(zip(cut.start_s.tolist(), cut.end_s.tolist(), strict=True)):
            fresh, place = self._fresh(cut, i) if self.records else None, files.of(start_s, end_s)
            yield Observation(batch, first + i, start_s, end_s, self.targets, is_reported[i], fresh, *place)
            self._has_begun = True

    def _fresh(self, cut: Cut, index: int) -> NDArray[np.floating]:
        """The samples that a window adds to a clip, which must hold all that the model reads."""
        strip, tacho = cut.resampled, self._model.channels.tacho
        stop = int(strip.starts[index]) + strip.n_times
        span = slice(stop - (min(self.hop, strip.n_times) if self._has_begun else strip.n_times), stop)
        if tacho and cut.tacho:
            return np.insert(strip.signal[:, span], tacho.place, cut.tacho.signal[0, span], axis=0)
        return strip.signal[:, span]


class Observer:
    """Events need overlapping windows. Where their hop divides a window, the reported ones are among them."""

    def __init__(self, plan: WatchPlan, source: Source) -> None:
        n_times, rate_hz = plan.model.window.n_times, plan.model.rate_hz
        hops = {name: max(1, round(rule.hop_s * rate_hz)) for name, rule in plan.rules.items()}
        reporting = next((hop for hop in hops.values() if n_times % hop == 0), n_times)
        lanes = {
            hop: _Lane(plan, source, hop, tuple(name for name in hops if hops[name] == hop))
            for hop in {reporting, *hops.values()}
        }
        lanes[reporting].reports = lanes[min(lanes)].records = True
        self._lanes = [lanes[hop] for hop in sorted(lanes)]
        self._files, self._sample_s = _Files([(0, source.name, 0)]), 1 / rate_hz

    def take_up(self, link: Link, before: "Observer | None") -> None:
        """Go on from the observer of the file before, if there is one. The link's lead must be pushed next."""
        rate_hz = link.rate_hz
        files = [(file.begin / rate_hz, file.name, file.origin / rate_hz) for file in link.files]
        self._files = _Files(files, -math.inf if before else link.first / rate_hz + self._sample_s / 2)
        for index, lane in enumerate(self._lanes):
            lane.take_up(link.first - link.lead.shape[1], before._lanes[index] if before else None)

    def push(self, *blocks: NDArray[np.floating] | None) -> Generator[list[Request], None, list[Observation]]:
        """Pause for the windows that the blocks complete to be read, and return them. None ends the signal."""
        asked = [
            (lane, *lane.request(cut)) for lane in self._lanes for block in blocks for cut in lane.cut(block)
        ]
        if asked:
            yield [request for _, request, _ in asked]
        seen: list[Observation] = []
        for lane, request, is_reported in asked:
            seen += lane.observe(request, is_reported, self._files)
        return sorted(seen, key=attrgetter("end_s"))

    def check_length(self) -> None:
        self._lanes[0].intake.check_length()
