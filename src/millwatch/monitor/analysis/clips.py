"""Keeping the signal around each event."""

from collections import deque
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from millwatch.model.events.normal_nearby import LabelledSpan
from millwatch.monitor.records import CUT, RECORDING, WHOLE, ClipPart, EventRecord, Record

AFTER_S = 2.0
LONGEST_S = 30.0
"""How much of a long event is kept."""


@dataclass(eq=False)
class _Clip:
    event: EventRecord
    first_s: float
    chunks: list[NDArray[np.float32]]
    is_open: bool
    """Its event goes on."""
    is_resumed: bool = False

    @property
    def n_times(self) -> int:
        return sum(chunk.shape[1] for chunk in self.chunks)


class Recorder:
    """The last seconds of one unbroken signal, at the model's rate, and the clips that still grow.

    `cut_clips` holds, by alarm, the last clip if a gap or a kill cut it short. Where the signal comes again, as a
    half-read file does, that clip is carried on from the samples that it ends with.
    """

    def __init__(
        self, rate_hz: float, window_s: float, before_s: float, cut_clips: dict[str, EventRecord]
    ) -> None:
        self._rate_hz, self._window_s, self._cut_clips = rate_hz, window_s, cut_clips
        self._kept = round((before_s + window_s) * rate_hz)
        self._tape: deque[NDArray[np.float32]] = deque()
        self._n_times, self._end_s = 0, 0.0
        self._clips: list[_Clip] = []

    def push(self, fresh: NDArray[np.floating], end_s: float) -> list[Record]:
        """Take the samples up to `end_s`, and give what they add to the clips."""
        chunk = fresh.astype(np.float32)
        self._tape.append(chunk)
        self._n_times, self._end_s = self._n_times + chunk.shape[1], end_s
        while self._n_times - self._tape[0].shape[1] >= self._kept:
            self._n_times -= self._tape.popleft().shape[1]
        records: list[Record] = []
        for clip in self._clips[:]:
            event, length_s = clip.event, end_s - clip.first_s
            records.append(ClipPart(event, clip.n_times, chunk))
            clip.chunks.append(chunk)
            too_long = length_s >= event.start_s + max(LONGEST_S, self._window_s)
            if too_long or (not clip.is_open and length_s >= event.end_s + AFTER_S):
                self._clips.remove(clip)
                records.append(self._cut(clip, WHOLE))
        for alarm, event in list(self._cut_clips.items()):
            if _ends_with(event.samples, chunk):
                del self._cut_clips[alarm]
                first_s = end_s - event.samples.shape[1] / self._rate_hz
                event = replace(event, rate_hz=self._rate_hz)
                self._clips.append(_Clip(event, first_s, [event.samples], is_open=False, is_resumed=True))
                records.append(self._cut(self._clips[-1], RECORDING))
        return records

    def begin(
        self, event: EventRecord, *, is_open: bool, normal: LabelledSpan | None = None, earlier_s: float = 0.0
    ) -> list[EventRecord]:
        """Start the clip of an event that the last window raised, and give it as it stands.

        `normal` is the normal running before the event, in the signal's time. An event that was found by looking back
        began `earlier_s` before that window.
        """
        self._cut_clips.pop(event.alarm, None)
        if earlier := self._latest(event.alarm):
            earlier.is_open = False
        length_s = self._n_times / self._rate_hz
        event = replace(event, start_s=max(length_s - self._window_s - earlier_s, 0.0), end_s=length_s)
        if normal:
            start_s = self._end_s - length_s
            first_s, last_s = max(normal[0] - start_s, 0.0), min(normal[1] - start_s, event.start_s)
            # Even an empty segment tells the export which label means that the alarm was false.
            segment = (first_s, last_s) if last_s - first_s >= self._window_s else (0.0, 0.0)
            event = replace(event, running=(*segment, normal[2]))
        self._clips.append(_Clip(event, self._end_s - length_s, list(self._tape), is_open))
        return [self._cut(self._clips[-1], RECORDING)]

    def extend(self, alarm: str, end_s: float, peak: float, *, is_open: bool) -> None:
        if (clip := self._latest(alarm)) and (clip.is_open or clip.is_resumed):
            event = clip.event
            peak = max(peak, event.peak or peak) if clip.is_resumed else peak
            clip.event, clip.is_open = replace(event, end_s=end_s - clip.first_s, peak=peak), is_open

    def finish(self) -> list[EventRecord]:
        """The clips that a gap or the signal's end cuts short."""
        events, self._clips = [self._cut(clip, CUT) for clip in self._clips], []
        self._cut_clips.update({event.alarm: event for event in events})
        return events

    def _latest(self, alarm: str) -> _Clip | None:
        return next((clip for clip in reversed(self._clips) if clip.event.alarm == alarm), None)

    def _cut(self, clip: _Clip, state: str) -> EventRecord:
        samples = np.concatenate(clip.chunks, axis=1)
        end_s = min(clip.event.end_s, samples.shape[1] / self._rate_hz)
        return replace(clip.event, samples=samples, end_s=end_s, clip_state=state)


def _ends_with(samples: NDArray[np.float32], chunk: NDArray[np.float32]) -> bool:
    """A constant chunk never counts, because it would match any other silence."""
    return np.array_equal(samples[:, -chunk.shape[1] :], chunk) and bool(np.ptp(chunk, axis=1).any())
