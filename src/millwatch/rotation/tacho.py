"""Turns from a once-a-turn pulse of either polarity, with contact bounce, spurious pulses and missed ones."""

import itertools

import numpy as np
from numpy.typing import NDArray

from millwatch.rotation.marks import LONGEST_TURN_S, SHORTEST_TURN_S, Turns

# A pulse is 2.5 times the median range within a frame, some 9 standard deviations of noise. It is also 8 times what
# the busiest tenth of the frames has above that median, which the bursts of a vibration sensor are not.
_CLEAR_OF_NOISE, _CLEAR_OF_BURSTS = 2.5, 8.0
# A spurious spike may be this many times as high as the pulses.
_HIGHEST_SPIKE = 10.0
_BOUNCE_S = 0.1
# A mill's speed changes by less than this share from one turn to the next.
_SPEED_CHANGE = 0.12
_MOST_MISSED, _NEIGHBOURS = 2, 4


def pulse_times(frames: NDArray[np.float32], frame_s: float) -> NDArray[np.float64]:
    """Return the leading edge of each pulse, in frames, from the rows that `tacho_frames` gives."""
    low, high, edge = frames.T
    is_finite = np.isfinite(low + high)
    if not is_finite.any():
        return np.empty(0)
    # Sorting is quicker than a quantile.
    lows, ranges = np.sort(low[is_finite]), np.sort((high - low)[is_finite])
    rest, noise, busy = lows[len(lows) // 2], ranges[len(lows) // 2], ranges[int(0.9 * len(lows))]
    over, under = (np.where(is_finite, x, 0) for x in (high - rest - noise, rest - low))
    least = max(_CLEAR_OF_NOISE * noise, _CLEAR_OF_BURSTS * (busy - noise))
    rise, fall = (_pulse_height(x, least, round(SHORTEST_TURN_S / 2 / frame_s)) for x in (over, under))
    if not (rise or fall):
        return np.empty(0)
    # A magnetic pickup swings both ways, and a square wave rests in neither state. Both count from their rise.
    is_square = not rise and np.mean(under > fall / 2) > 0.3
    if rise >= 0.6 * fall or is_square:
        threshold = -fall / 2 if is_square else rise / 2
        is_on, is_whole = high - rest > threshold, low - rest > threshold
    else:
        is_on, is_whole = rest - low > fall / 2, rest - high > fall / 2
    on = np.flatnonzero(is_on)
    # A pulse that was under way at the start has no leading edge to be seen.
    is_new = np.diff(on, prepend=0 if is_on[0] else -np.inf) > _BOUNCE_S / frame_s
    onsets = on[is_new]
    return np.add(onsets, np.where(is_whole[onsets], 0, edge[onsets]), dtype=np.float64)


def tacho_turns(pulses: NDArray[np.float64], frame_s: float) -> Turns:
    """Each whole turn. The time between two pulses is shared evenly among the turns whose pulse was missed."""
    turns, index = [], 0
    while index + 1 < len(pulses):
        period = _period_near(np.diff(pulses[max(0, index - _NEIGHBOURS) : index + _NEIGHBOURS + 2]), frame_s)
        counts = (pulses[index + 1 : index + 1 + _NEIGHBOURS] - pulses[index]) / period
        misfits = _misfits(counts)
        # If a spurious pulse and a true one both fit the same turn, the one nearer to the expected time is taken.
        if (fits := np.flatnonzero(misfits < 1)).size:
            same_turn = fits[counts[fits].round() == counts[fits[0]].round()]
            step = int(same_turn[misfits[same_turn].argmin()])
            marks = np.linspace(pulses[index], pulses[index + 1 + step], round(counts[step]) + 1)
            turns += list(itertools.pairwise(marks))
            index += step
        index += 1
    return np.array(turns).reshape(-1, 2)


def _pulse_height(deviations: NDArray[np.floating], least: float, cell: int) -> float:
    """The usual height of what stands above `least`, or 0."""
    peaks = np.maximum.reduceat(deviations, np.arange(0, len(deviations), cell))
    pulses = peaks[peaks > max(least, peaks.max() / _HIGHEST_SPIKE)]
    return float(np.median(pulses)) if len(pulses) else 0.0


def _period_near(intervals: NDArray[np.float64], frame_s: float) -> float:
    """Return the interval whose multiples explain the most time, or NaN if the pulses are not regular."""
    periods = intervals[(intervals * frame_s >= SHORTEST_TURN_S) & (intervals * frame_s <= LONGEST_TURN_S)]
    counts = intervals / periods[:, None]
    # An interval that needs missed pulses counts for less. Otherwise half the period would explain as much.
    explained = ((_misfits(counts) < 1) / np.maximum(counts.round(), 1)) @ np.minimum(
        intervals, LONGEST_TURN_S / frame_s
    )
    if not len(periods) or explained.max() < 0.3 * np.minimum(intervals, LONGEST_TURN_S / frame_s).sum():
        return np.nan
    best = periods[explained.argmax()]
    return float(np.median(intervals[np.abs(intervals / best - 1) < _SPEED_CHANGE]))


def _misfits(counts: NDArray[np.float64]) -> NDArray[np.float64]:
    """Measure how far each count is from a plausible whole number of turns. Below 1, it is near enough."""
    whole = counts.round()
    is_possible = (whole >= 1) & (whole <= _MOST_MISSED + 1)
    return np.where(is_possible, np.abs(counts - whole) / _SPEED_CHANGE, np.inf)
