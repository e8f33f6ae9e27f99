"""Reading the windows of many machines in one batch, where they share a model.

A model takes about as long to set up for a batch as to read five windows, so this decides how many machines one
computer can watch. A window's reading does not depend on the other windows in its batch.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from millwatch.cores import n_threads, parallel_map
from millwatch.features.windows import BATCH_SAMPLES
from millwatch.model.events.normal_nearby import is_surely_normal
from millwatch.model.events.tracker import Evidence, evidence_by_window
from millwatch.model.model import Model
from millwatch.model.stream import read_cut
from millwatch.recordings.windowing import Cut


@dataclass(eq=False)
class Request:
    """Consecutive windows of one machine that wait to be read. Their times are those of its signal."""

    model: Model
    cut: Cut
    is_in_full: list[bool]
    """By window, whether it needs its full reading. The others need only what bears on events of impacts."""
    _answer: "tuple[Batch, int] | None" = None

    @property
    def n_samples(self) -> int:
        return len(self.is_in_full) * self.model.window.n_channels * self.model.window.n_times

    def answer(self) -> "tuple[Batch, int]":
        """The batch that holds the readings, and the row of the first. Windows that no batch has read are read now."""
        return self._answer or (Batch([self]), 0)


Analysis = Iterator[list[Request]]
"""One machine's work. It pauses wherever it has windows to be read."""


class Batch:
    """The readings of some requests to one model. Whatever the judges need of them is worked out once, for all."""

    def __init__(self, requests: Sequence[Request]) -> None:
        self._model = model = requests[0].model
        is_in_full = np.array([flag for request in requests for flag in request.is_in_full])
        read = model.read_windows if is_in_full.all() else partial(model.read_for_events, in_full=is_in_full)
        cut = Cut.join([request.cut for request in requests])
        self.readings, self._windows, self.vitals = read_cut(cut, model.window, read, model.removes_spikes)
        self.samples = next(self._windows.batches(len(self._windows)))
        self.statuses: list[str] = self.readings.status.tolist()
        self._evidence: dict[str, list[Evidence]] = {}

    def evidence(self, target: str) -> list[Evidence]:
        """By window, what it says of the events of `target`."""
        if target not in self._evidence:
            self._evidence[target] = evidence_by_window(self._model.event_rules[target], self.readings)
        return self._evidence[target]

    @cached_property
    def is_surely_normal(self) -> list[bool]:
        return is_surely_normal(self._model, self.readings).tolist()

    @cached_property
    def loudness_db(self) -> NDArray[np.float64]:
        """By window and channel."""
        return self._model.stop.loudness_db(self._windows)

    @cached_property
    def columns(self) -> dict[str, list[Any]]:
        """Those of the prediction rows, without `time`, which the monitor gives each reading itself."""
        return {name: each.tolist() for name, each in self.readings.columns("").items() if name != "time"}


def analyse_together(analyses: Iterable[Analysis]) -> None:
    """Run some of `analyses` to their ends: as many as give every core a batch. The others are left in the iterator."""
    # Any bytes may come as samples. They are a sensor fault, and no cause for a warning.
    with np.errstate(all="ignore"):
        paused, n_samples = {}, 0
        for analysis in analyses:
            paused[analysis] = requests = next(analysis, [])
            if (n_samples := n_samples + sum(r.n_samples for r in requests)) >= n_threads() * BATCH_SAMPLES:
                break
        while paused := {analysis: requests for analysis, requests in paused.items() if requests}:
            parallel_map(_read, _in_batches(request for each in paused.values() for request in each))
            paused = {analysis: next(analysis, []) for analysis in paused}


def _in_batches(requests: Iterable[Request]) -> list[list[Request]]:
    alike: dict[object, list[list[Request]]] = defaultdict(list)
    n_samples: dict[object, int] = {}
    # Windows that need the full reading go together, so that few batches have to set it up.
    for request in sorted(requests, key=lambda each: any(each.is_in_full)):
        original = request.cut.original
        key = id(request.model), original.n_times, original.signal.dtype, request.cut.resampled is original
        if n_samples.get(key, BATCH_SAMPLES) >= BATCH_SAMPLES:
            alike[key].append([])
            n_samples[key] = 0
        alike[key][-1].append(request)
        n_samples[key] += request.n_samples
    return [batch for batches in alike.values() for batch in batches]


def _read(requests: list[Request]) -> None:
    # If the batch fails, each machine reads its own windows, so only the one that is to blame meets the error.
    with suppress(Exception):
        batch, first = Batch(requests), 0
        for request in requests:
            request._answer = batch, first
            first += len(request.is_in_full)
