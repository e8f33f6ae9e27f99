"""Turns from the sound alone, which rises once a turn as the sensor passes under the charge."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from millwatch.rotation.frames import block_means
from millwatch.rotation.marks import (
    LONGEST_TURN_S,
    NO_TURNS,
    SHORTEST_TURN_S,
    Turns,
    moving_mean,
    turns_between,
)

COARSE_STEP_S = 0.1

_STEP_S = 0.02
_LEAST_TURNS = 3
# The loudness must correlate with that of the next turn at least this well, and by this many standard errors.
_LEAST_CORRELATION, _SIGNIFICANCE = 0.25, 3.0
# A multiple of the period correlates about as well, so the shortest lag that reaches this share of the best is taken.
_NEAR_THE_BEST = 0.7
# One rise a turn puts at least this share of what repeats into the first harmonic. A run of clicks does not.
_LEAST_FUNDAMENTAL = 0.25
_SMOOTHED_MARKS = 7
# After a turn, the mean square difference of the log power has fallen to this share of its highest, and by this much.
_MOST_LEFT, _LEAST_DIFFERENCE = 0.6, 0.1


def loudness_of(power: NDArray[np.float32], size: int) -> NDArray[np.float64]:
    """The logarithm of the power in each `size` frames, as the mean of the bands, less its own mean."""
    loudness = np.log(block_means(power, size) + 1e-30).mean(axis=1)
    return (
        np.nan_to_num(loudness - np.nanmean(loudness))
        if np.isfinite(loudness).any()
        else np.zeros(len(loudness))
    )


def sound_turns(power: NDArray[np.float32], frame_s: float) -> Turns:
    """Find turns from one loudest moment to the next."""
    size = max(1, round(_STEP_S / frame_s))
    loudness, step_s = loudness_of(power, size), size * frame_s
    if len(loudness) < _LEAST_TURNS * SHORTEST_TURN_S / step_s or not (period := _period(loudness, step_s)):
        return NO_TURNS
    n = round(period)
    phases = (np.arange(len(loudness)) / period % 1 * n).astype(np.intp)
    template = np.bincount(phases, loudness, n) / np.maximum(np.bincount(phases, minlength=n), 1)
    harmonics = np.square(np.abs(np.fft.rfft(template)[1:13]))
    if harmonics[0] < _LEAST_FUNDAMENTAL * harmonics.sum():
        return NO_TURNS

    # The template is centred on its loudest moment, and matched to each turn near where the period has it.
    width = 1 + 2 * (n // 24)
    loudest = moving_mean(np.tile(template, 3), width)[n - width // 2 :][:n].argmax()
    template = np.roll(template - template.mean(), n // 2 - loudest)
    match = np.correlate(np.pad(loudness, (n // 2, n - n // 2 - 1)), template, "valid") / (
        template @ template
    )
    marks, reach = [int(match.argmax())], max(1, n // 8)
    for direction in (1, -1):
        while reach <= (due := round(marks[-1] + direction * period)) < len(match) - reach:
            marks.append(due - reach + int(match[due - reach : due + reach + 1].argmax()))
        marks.reverse()
    is_heard = match[marks] > 0.3
    turns = turns_between(_smoothed(np.array(marks) + 0.5, is_heard))[is_heard[1:] & is_heard[:-1]]
    return size * turns[(turns[:, 0] >= 0) & (turns[:, 1] <= len(loudness))]


def common_turn_s(loudnesses: Sequence[NDArray[np.float64]], least_turns: float) -> float | None:
    """The turn that most of some recordings show, from one sensor's loudness in steps of `COARSE_STEP_S`.

    Loudness differs most from that of half a turn later, and is alike again after a whole turn. The median of that
    difference over several recordings is clear even if each is too short for `sound_turns`.
    """
    longest = min(np.median(list(map(len, loudnesses))) / least_turns, 1.1 * LONGEST_TURN_S / COARSE_STEP_S)
    differences = np.array(
        [
            np.median([np.square(x[lag:] - x[:-lag]).mean() for x in loudnesses if len(x) > lag])
            for lag in range(1, int(longest))
        ]
    )
    highest = np.maximum.accumulate(differences)
    is_alike = (differences < _MOST_LEFT * highest) & (highest - differences > _LEAST_DIFFERENCE)
    if not is_alike.any():
        return None
    first = int(is_alike.argmax())
    lag = first + 1 + int(differences[first : first + first // 2 + 1].argmin())
    # Clicks that repeat are alike after a period too, but they differ as much after a moment as after half of it.
    return lag * COARSE_STEP_S if differences[lag // 16] < _MOST_LEFT * highest[first] else None


def _period(loudness: NDArray[np.float64], step_s: float) -> float | None:
    """Return the period in steps: the first clear peak of the autocorrelation after it has fallen below zero."""
    n, longest = len(loudness), min(round(LONGEST_TURN_S / step_s), len(loudness) // _LEAST_TURNS)
    # A mill's loudness also wanders with its feed, which is slower than any turn.
    width = min(2 * longest, n)
    x = loudness - moving_mean(np.pad(loudness, (width // 2, width - width // 2 - 1), "reflect"), width)
    x = moving_mean(np.pad(x, 2, "edge"), 5)
    correlation = np.fft.irfft(np.square(np.abs(np.fft.rfft(x, 2 * n))))[:n] / (n - np.arange(n))
    if not correlation[0] > 0 or not (falls := np.flatnonzero(correlation[:longest] < 0)).size:
        return None
    correlation /= correlation[0]
    lags = np.arange(falls[0], longest)
    peaks = lags[(correlation[lags] > correlation[lags - 1]) & (correlation[lags] >= correlation[lags + 1])]
    if not peaks.size:
        return None
    first = peaks[correlation[peaks] >= _NEAR_THE_BEST * correlation[peaks].max()][:1]
    near = peaks[(peaks >= first) & (peaks < 1.3 * first)] if first.size else first
    if not near.size:
        return None
    lag = int(near[correlation[near].argmax()])
    chance = np.sqrt((1 + 2 * np.square(correlation[1 : falls[0]]).sum()) / (n - lag))
    if lag * step_s < SHORTEST_TURN_S or correlation[lag] < max(
        _LEAST_CORRELATION, min(_SIGNIFICANCE * chance, 0.8)
    ):
        return None
    before, at, after = correlation[lag - 1 : lag + 2]
    return lag + (before - after) / (2 * (before - 2 * at + after))


def _smoothed(marks: NDArray[np.float64], is_heard: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Move each mark onto a straight line through its neighbours. The sound varies more than a mill's speed can."""
    smoothed, numbers = marks.copy(), np.flatnonzero(is_heard)
    for number in numbers if len(numbers) > 2 else ():
        near = numbers[np.argsort(np.abs(numbers - number), kind="stable")[:_SMOOTHED_MARKS]]
        smoothed[number] = np.polyfit(near - number, marks[near], 1)[1]
    return smoothed
