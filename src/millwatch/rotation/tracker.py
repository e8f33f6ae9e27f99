"""From the blocks of one unbroken signal to its turns, for files and the monitor alike."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from millwatch.rotation.angles import Shapes, difference_deg, fit_shapes, shift_shapes
from millwatch.rotation.frames import ShellFramer, ShellFrames, frame_length, tacho_frames
from millwatch.rotation.gravity import gravity_turns
from millwatch.rotation.marks import LONGEST_TURN_S, NO_TURNS, Reference, Turns
from millwatch.rotation.profile import Profile, mean_profile
from millwatch.rotation.sound import sound_turns
from millwatch.rotation.tacho import pulse_times, tacho_turns

SMOOTHED_TURNS = 10
_CONTEXT_S, _LONGEST_STEP_S = 4 * LONGEST_TURN_S, 60.0
# Bare liner lies on the falling side, short of the toe. A strike that is heard elsewhere came through the shell.
_BARE_DEG = (-80.0, 10.0)
# If most strikes came through the shell, one that lands near the sensor must be this much stronger than they are.
_NEARER_DB = 10.0


@dataclass(frozen=True)
class Turn:
    """One turn. Angles run from its mark in the direction of rotation, and what cannot be measured is NaN."""

    start_s: float
    end_s: float
    reference: Reference
    toe_deg: float = math.nan
    shoulder_deg: float = math.nan
    impact_deg: float = math.nan
    """Where this turn's nearest liner strikes were heard, weighed by their power."""
    liner_impacts: float = math.nan
    liner_impact_db: float = math.nan
    """The strongest strike, over the large impacts on the toe."""
    toe_smoothed_deg: float = math.nan
    """Fitted to the last ten turns together. The spread is the standard deviation of their own angles."""
    toe_spread_deg: float = math.nan
    shoulder_smoothed_deg: float = math.nan
    shoulder_spread_deg: float = math.nan
    profile: Profile | None = field(default=None, repr=False, compare=False)

    @property
    def rpm(self) -> float:
        return 60 / (self.end_s - self.start_s)


class TurnTracker:
    """Takes blocks of a shell sensor, with a tacho as a second row if there is one, and gives each whole turn.

    Whenever `step_s` of signal has come, it searches that, a minute at a time, together with the 48 s before it.
    """

    def __init__(
        self, rate_hz: float, *, has_tacho: bool, step_s: float = _LONGEST_STEP_S, start_s: float = 0
    ) -> None:
        self._rate_hz, self._length, self._start_s = rate_hz, frame_length(rate_hz), start_s
        self._frame_s, self._framer = self._length / rate_hz, ShellFramer(rate_hz)
        self._step = max(1, round(step_s / self._frame_s))
        self._left = np.empty((1 + has_tacho, 0), np.float32)
        self._waiting: list[NDArray[np.float32]] = []
        self._frames = np.empty((0, 4 + 3 * has_tacho), np.float32)
        self._first, self._done = 0, -math.inf
        """The number of the first frame that is kept, and where the last turn ended."""
        self._recent: deque[Turn] = deque(maxlen=SMOOTHED_TURNS - 1)
        self.n_pulses = 0
        """The largest number of tacho pulses in one search."""

    @property
    def duration_s(self) -> float:
        return (self._first + len(self._frames) + sum(map(len, self._waiting))) * self._frame_s

    def push(self, block: NDArray[np.floating]) -> list[Turn]:
        samples = np.concatenate([self._left, block], axis=1, dtype=np.float32, casting="same_kind")
        whole = samples.shape[1] - samples.shape[1] % self._length
        shell, self._left = self._framer(samples[0, :whole]), samples[:, whole:].copy()
        tacho = [tacho_frames(row[:whole], self._rate_hz) for row in samples[1:]]
        self._waiting.append(np.column_stack([shell.power, shell.mean, *tacho]))
        if sum(map(len, self._waiting)) < self._step:
            return []
        fresh, turns = np.concatenate(self._waiting), []
        while len(fresh) >= self._step:
            n_taken = min(len(fresh), max(self._step, round(_LONGEST_STEP_S / self._frame_s)))
            turns += self._search(fresh[:n_taken], is_last=False)
            fresh = fresh[n_taken:]
        self._waiting = [fresh]
        return self._measure(turns)

    def finish(self) -> list[Turn]:
        """The last turns, at the end of the signal."""
        fresh, self._waiting = np.concatenate([self._frames[:0], *self._waiting]), []
        return self._measure(self._search(fresh, is_last=True))

    def _search(self, fresh: NDArray[np.float32], *, is_last: bool) -> list[Turn]:
        n_dropped = max(0, len(self._frames) - round(_CONTEXT_S / self._frame_s))
        self._frames, self._first = np.concatenate([self._frames[n_dropped:], fresh]), self._first + n_dropped
        shell = ShellFrames(self._frames[:, :3], self._frames[:, 3])
        found, reference = self._find(shell) if len(shell) else (NO_TURNS, Reference.SOUND)
        turns = []
        for start, end in found.tolist():
            # The sound marks a turn well only once the half turn after its end has been heard.
            is_early = reference == Reference.SOUND and not is_last and end + (end - start) / 2 > len(shell)
            if self._first + (3 * start + end) / 4 > self._done and not is_early:
                start_s, end_s = (self._start_s + (self._first + x) * self._frame_s for x in (start, end))
                turns.append(Turn(start_s, end_s, reference, profile=Profile.of(shell.power, start, end)))
                self._done = self._first + end
        return turns

    def _find(self, shell: ShellFrames) -> tuple[Turns, Reference]:
        if self._frames.shape[1] > 4:
            pulses = pulse_times(self._frames[:, 4:], self._frame_s)
            self.n_pulses = max(self.n_pulses, len(pulses))
            return tacho_turns(pulses, self._frame_s), Reference.TACHO
        if len(turns := gravity_turns(shell.mean, self._frame_s)):
            return turns, Reference.GRAVITY
        return sound_turns(shell.power, self._frame_s), Reference.SOUND

    def _measure(self, turns: list[Turn]) -> list[Turn]:
        """Each turn is fitted together with those just before it, and then alone."""
        heard = [turn for turn in turns if turn.profile]
        if not heard:
            return turns
        history, pools = [*self._recent, *heard], []
        for index in range(len(self._recent), len(history)):
            pools.append(_pool(history[max(0, index + 1 - SMOOTHED_TURNS) : index + 1]))
        pooled = fit_shapes(*map(np.array, zip(*map(profile_of, pools), strict=True)))
        own = shift_shapes(pooled, *map(np.array, zip(*(profile_of([t]) for t in heard), strict=True)))
        measured = {turn.start_s: self._with_angles(turn, pooled, own, row) for row, turn in enumerate(heard)}
        return [measured.get(turn.start_s, turn) for turn in turns]

    def _with_angles(self, turn: Turn, pooled: Shapes, own: Shapes, row: int) -> Turn:
        assert turn.profile is not None
        strikes = turn.profile.strikes
        values: dict[str, float] = {}
        if turn.reference != Reference.SOUND:
            earlier = _pool([*self._recent, turn])[:-1]
            for name in ("toe", "shoulder"):
                angle, smoothed = (float(getattr(shapes, f"{name}_deg")[row]) for shapes in (own, pooled))
                angles = np.array([angle, *(getattr(each, f"{name}_deg") for each in earlier)])
                misses = difference_deg(angles[~np.isnan(angles)], smoothed)
                spread = float(misses.std(ddof=1)) if len(misses) > 2 else math.nan
                values |= {
                    f"{name}_deg": angle,
                    f"{name}_smoothed_deg": smoothed,
                    f"{name}_spread_deg": spread,
                }
            values["impact_deg"] = _impact_deg([*earlier, turn], values["toe_smoothed_deg"])
        strongest = float(strikes.strengths_db.max()) if len(strikes.frames) else math.nan
        values |= {"liner_impacts": len(strikes.frames), "liner_impact_db": strongest}
        self._recent.append(Turn(turn.start_s, turn.end_s, turn.reference, profile=turn.profile, **values))
        return self._recent[-1]


def _pool(turns: list[Turn]) -> list[Turn]:
    """Return the last of `turns`, and those before it that have the same reference and no stop in between."""
    first = len(turns) - 1
    while first and turns[first - 1].reference == turns[-1].reference:
        if turns[first].start_s - turns[first - 1].end_s > 3 * 60 / turns[first].rpm:
            break
        first -= 1
    return turns[first:]


def profile_of(turns: Sequence[Turn]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    return mean_profile([turn.profile for turn in turns if turn.profile])


def _impact_deg(turns: list[Turn], toe_deg: float) -> float:
    """Return the angle of the last turn's strikes near the sensor. The earlier turns show which count as near."""
    profiles = [turn.profile for turn in turns if turn.profile]
    if not (n_own := len(profiles[-1].strikes_deg)):
        return math.nan
    from_toe = difference_deg(np.concatenate([each.strikes_deg for each in profiles]), toe_deg)
    strengths_db = np.concatenate([each.strikes.strengths_db for each in profiles])
    is_near = (from_toe > _BARE_DEG[0]) & (from_toe < _BARE_DEG[1])
    if (~is_near).sum() > is_near.sum():
        is_near &= strengths_db > np.median(strengths_db[~is_near]) + _NEARER_DB
    is_near[:-n_own] = False
    if not is_near.any():
        return math.nan
    return float((toe_deg + np.average(from_toe[is_near], weights=10 ** (strengths_db[is_near] / 10))) % 360)
