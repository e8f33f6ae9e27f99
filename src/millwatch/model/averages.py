"""Readings averaged over spans of clock time, such as a minute or a shift."""

import logging
from collections import Counter
from collections.abc import Iterable
from datetime import tzinfo

import numpy as np
from numpy.typing import NDArray

from millwatch.errors import MillwatchError
from millwatch.model.readings import STATUSES, TRUSTED, Columns, Readings
from millwatch.model.states import LoadStates
from millwatch.recordings.clock.spans import Span, positive_span_s
from millwatch.recordings.clock.zones import instants_of, iso_times, offsets_at
from millwatch.wording import counted

log = logging.getLogger("millwatch")

Array = NDArray[np.float64]

_HOUR_S = 3600


def every_s(every: Span) -> float:
    if (seconds := positive_span_s("--every", every)) % 1:
        raise MillwatchError(f"--every takes whole seconds, not {every!r}.")
    return seconds


class Averages:
    """Takes recordings in any order. Spans begin on the local clock, so those of `1d` run from midnight to midnight.

    A window belongs to the span in which it starts. Only trusted windows are averaged.
    """

    def __init__(self, span_s: float, hop_s: float, states: LoadStates | None, zone: tzinfo | None) -> None:
        self._span_s, self._hop_s, self._states, self._zone = span_s, hop_s, states, zone
        self._keys: list[Array] = []
        self._sums: list[Array] = []
        self._reasons: list[Counter[str]] = []
        self._labels: tuple[str, ...] = ()
        self._n_levels = 0
        self._untimed: list[str] = []
        self._by_zone: dict[bool, str] = {}

    def add_all(self, named: Iterable[tuple[str, Readings]]) -> "Averages":
        for file, readings in named:
            if np.isnan(readings.clock[:, 0]).any():
                self._untimed.append(file)
            elif len(readings):
                self._by_zone.setdefault(not np.isnan(readings.clock[0, 1]), file)
                self._add(readings)
        return self

    def _add(self, readings: Readings) -> None:
        self._labels, self._n_levels = readings.labels, readings.levels.shape[1]
        time_s, offset_s = readings.clock.T
        offset_s = offsets_at(time_s, self._zone) if self._zone else offset_s
        # Rounding keeps a window that starts on the minute out of the minute before.
        walls_s = np.round(time_s + np.nan_to_num(offset_s), 3) // self._span_s * self._span_s
        statuses = readings.status[:, None] == np.array(STATUSES, object)
        is_trusted = statuses[:, : len(TRUSTED)].any(axis=1, keepdims=True)
        answers = [
            readings.choice[:, None] == np.arange(-1, len(readings.labels)),
            readings.probabilities,
            readings.levels,
            ~np.isnan(readings.levels[:, :1]).all(axis=1, keepdims=True),
            readings.novelty[:, None],
        ]
        starts = np.flatnonzero(
            np.append(True, (np.diff(walls_s) != 0) | (np.diff(np.nan_to_num(offset_s)) != 0))
        )
        trusted = np.where(is_trusted, np.nan_to_num(np.hstack(answers)), 0)
        self._sums.append(np.add.reduceat(np.hstack([statuses, trusted]), starts))
        self._reasons += [Counter(filter(None, each)) for each in np.split(readings.reason, starts[1:])]
        self._keys.append(np.column_stack([walls_s, offset_s, time_s])[starts])

    def columns(self) -> Columns:
        """A row for each span that holds a window, in order of time."""
        self._check_times()
        keys = np.concatenate(self._keys)
        order = np.argsort(keys[:, 2], kind="stable")
        walls_s, offsets_s, _ = keys[order].T
        # The hour that repeats in autumn is two hours, but that day is one day.
        is_short = self._span_s <= _HOUR_S
        _, firsts, spans = np.unique(walls_s - is_short * np.nan_to_num(offsets_s), True, True)
        walls_s, offsets_s = walls_s[firsts], offsets_s[firsts]
        if self._zone and not is_short:
            offsets_s = walls_s - instants_of(walls_s, self._zone)[0]
        sums = np.zeros((len(firsts), self._sums[0].shape[1]))
        np.add.at(sums, spans, np.concatenate(self._sums)[order])
        times = iso_times(walls_s - np.nan_to_num(offsets_s), offsets_s, whole=True)
        reasons: list[Counter[str]] = [Counter() for _ in firsts]
        for span, part in zip(spans.tolist(), order.tolist(), strict=True):
            reasons[span].update(self._reasons[part])
        columns = {"time": times, **self._means(sums)}
        commonest = np.array([max(each, key=each.__getitem__, default=None) for each in reasons], object)
        commonest[columns["status"] == "ok"] = None
        return columns | {"reason": commonest}

    def _means(self, sums: Array) -> Columns:
        n_labels = len(self._labels)
        sizes = len(STATUSES), n_labels + 1, n_labels, self._n_levels, 1
        statuses, votes, probabilities, levels, n_with_level, novelty = np.split(
            sums, np.cumsum(sizes), axis=1
        )
        n_windows, n_trusted = statuses.sum(axis=1), statuses[:, : len(TRUSTED)].sum(axis=1, keepdims=True)
        if (n_windows * self._hop_s > 1.5 * self._span_s + self._hop_s).any():
            log.warning(
                "Some recordings overlap in time, and are averaged together. Give one machine's at a time."
            )
        with np.errstate(invalid="ignore"):
            probabilities, levels, novelty = (
                probabilities / n_trusted,
                levels / n_with_level,
                novelty / n_trusted,
            )
        choice = votes.argmax(axis=1) - 1
        if self._states:
            is_state = (choice >= 0) & (choice < len(self._states.names))
            choice[is_state] = self._states.index(levels[is_state, 0])
        share = n_trusted[:, 0] / n_windows
        # The span is degraded if any of its answers is. With under half of them trusted, it has the others' status.
        status = np.where(
            share >= 0.5, statuses[:, 1] > 0, len(TRUSTED) + statuses[:, len(TRUSTED) :].argmax(axis=1)
        )
        return {
            "status": np.array(STATUSES, object)[status],
            "label": np.array([*self._labels, None], object)[choice],
            "confidence": np.column_stack([probabilities, np.full(len(sums), np.nan)])[
                np.arange(len(sums)), choice
            ],
            **{f"p_{label}": p for label, p in zip(self._labels, probabilities.T, strict=True)},
            **dict(zip(("level", "level_low", "level_high"), levels.T, strict=False)),
            "novelty": novelty[:, 0],
            "trusted_share": share,
            "n_windows": n_windows.astype(int),
        }

    def _check_times(self) -> None:
        if not self._keys:
            raise MillwatchError(
                f"{self._untimed[0]}: it has no start time, which --every needs. Name the files as "
                "2026-10-24_03-15-00.wav, or list them in a manifest with a column start_time."
            )
        if len(self._by_zone) > 1:
            raise MillwatchError(
                f"{self._by_zone[False]}: its time states no zone, while that of {self._by_zone[True]} does. Give its "
                "zone with --timezone."
            )
        if self._untimed:
            log.warning(
                f"--every leaves out {counted(len(self._untimed), 'recording')} without a start time, such as "
                f"{self._untimed[0]}."
            )
