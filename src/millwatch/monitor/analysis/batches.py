"""Reading the windows of many machines together, which decides how many one computer can watch.

Setting up any step for a batch takes as long as several windows do. So the windows of all machines with one format are
examined together, and their features are computed together. Each model then reads its own share of them. A window's
reading does not depend on the other windows in its batch.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from millwatch.cores import n_threads, parallel_map
from millwatch.features.windows import BATCH_SAMPLES
from millwatch.model.events.normal_nearby import is_surely_normal
from millwatch.model.events.tracker import Evidence, evidence_by_window
from millwatch.model.health import alive
from millwatch.model.model import Model
from millwatch.model.stream import Examined
from millwatch.novelty.impacts.listener import listen
from millwatch.recordings.windowing import Cut

# A model that needs only features spends most of its time on fewer samples than these in Python. Two threads that
# take turns at the interpreter are slower than one.
_WORTH_A_THREAD = BATCH_SAMPLES // 4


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
        return self._answer or (Batch([self], _examine([self])), 0)


Analysis = Iterator[list[Request]]
"""One machine's work. It pauses wherever it has windows to be read."""


class Batch:
    """The readings of some requests to one model. Whatever the judges need of them is worked out once, for all."""

    def __init__(self, requests: Sequence[Request], examined: Examined) -> None:
        self._model = model = requests[0].model
        is_in_full = _is_in_full(requests)
        read = model.read_windows if is_in_full.all() else partial(model.read_for_events, in_full=is_in_full)
        self.readings, self._windows, self.vitals = examined.read(read), examined.windows, examined.vitals
        self.statuses: list[str] = self.readings.status.tolist()
        self._evidence: dict[str, list[Evidence]] = {}

    def evidence(self, target: str) -> list[Evidence]:
        """By window, what it says of the events of `target`."""
        if target not in self._evidence:
            self._evidence[target] = evidence_by_window(self._model.event_rules[target], self.readings)
        return self._evidence[target]

    @cached_property
    def samples(self) -> NDArray[np.float32]:
        return next(self._windows.batches(len(self._windows)))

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
            batches = _in_batches(request for each in paused.values() for request in each)
            for share in chain.from_iterable(parallel_map(_read_large_shares, batches)):
                _read(share)
            paused = {analysis: next(analysis, []) for analysis in paused}


def _in_batches(requests: Iterable[Request]) -> list[list[Request]]:
    alike: dict[object, list[list[Request]]] = defaultdict(list)
    n_samples: dict[object, int] = {}
    # Windows that need the full reading go together, so that few batches have to set it up.
    for request in sorted(requests, key=lambda each: (any(each.is_in_full), id(each.model))):
        model, cut, original = request.model, request.cut, request.cut.original
        source = original.n_times, original.signal.dtype, cut.resampled is original, cut.tacho is None
        key = model.window, model.removes_spikes, model.feature_sets, model.impacts is None, source
        if n_samples.get(key, BATCH_SAMPLES) >= BATCH_SAMPLES:
            alike[key].append([])
            n_samples[key] = 0
        alike[key][-1].append(request)
        n_samples[key] += request.n_samples
    return [batch for batches in alike.values() for batch in batches]


def _is_in_full(requests: Sequence[Request]) -> NDArray[np.bool_]:
    return np.array([flag for request in requests for flag in request.is_in_full])


def _examine(requests: Sequence[Request]) -> Examined:
    model, cut = requests[0].model, Cut.join([request.cut for request in requests])
    return Examined.of(cut, model.window, model.removes_spikes)


_Share = tuple[list[Request], Examined]
"""Some requests to one model, and their windows."""


def _shares(requests: list[Request]) -> Iterator[_Share]:
    """Each model's share of a batch, with the features that it is likely to need computed already."""
    model, examined, is_needed = requests[0].model, _examine(requests), _is_in_full(requests)
    windows, stop = examined.windows, 0
    model.stop.features.of(windows)
    if listeners := [r.model.impacts.listener for r in requests if r.model.impacts for _ in r.is_in_full]:
        slots = listen(listeners, next(windows.batches(len(windows))))
        # A window gets the full reading if its impacts are suspect. A wrong guess at that costs only time.
        is_needed |= (np.einsum("...e->...", slots["odds"]) > 0).any(axis=(1, 2))
    if len(needed := windows.take(is_needed & alive(examined.vitals).all(axis=1))):
        for features in model.feature_sets:
            features.of(needed)
    for _, group in groupby(requests, lambda request: id(request.model)):
        own = list(group)
        rows = slice(stop, stop := stop + sum(len(request.is_in_full) for request in own))
        part = examined[rows]
        if listeners:
            part.windows.keep(listeners[rows.start], slots[rows])
        yield own, part


def _read_large_shares(requests: list[Request]) -> list[_Share]:
    """Read those shares of a batch that are worth a thread, and return the others."""
    small: list[_Share] = []
    large: list[_Share] = []
    # If a step fails, each machine reads its own windows, so only the one that is to blame meets the error.
    with suppress(Exception):
        for own, part in _shares(requests):
            is_large = own[0].model.needs_samples or sum(r.n_samples for r in own) >= _WORTH_A_THREAD
            (large if is_large else small).append((own, part))
    parallel_map(_read, large)
    return small


def _read(share: _Share) -> None:
    with suppress(Exception):
        batch, first = Batch(*share), 0
        for request in share[0]:
            request._answer = batch, first
            first += len(request.is_in_full)
