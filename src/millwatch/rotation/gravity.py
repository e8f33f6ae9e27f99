"""Turns from gravity, which a sensor on the shell feels as one sine wave a turn if it passes low frequencies."""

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

_STEP_S = 0.04
# Drift and rumble can look like a sine wave for one turn, but hardly for two turns of one length.
_LEAST_CORRELATION, _SPEED_CHANGE = 0.9, 0.1


def gravity_turns(means: NDArray[np.float32], frame_s: float) -> Turns:
    """Find turns from one maximum to the next. For a sensor that points outward, that is the top of the mill."""
    size = max(1, round(_STEP_S / frame_s))
    slow, step_s = block_means(means, size), size * frame_s
    if len(slow) < 2 * SHORTEST_TURN_S / step_s or not np.isfinite(slow).any():
        return NO_TURNS
    slow = np.nan_to_num(slow - np.nanmean(slow))
    hz = np.fft.rfftfreq(8 * len(slow), step_s)
    spectrum = np.abs(np.fft.rfft(slow, 8 * len(slow))) * (
        (hz >= 1 / LONGEST_TURN_S) & (hz <= 1 / SHORTEST_TURN_S)
    )
    if not spectrum.any() or (width := round(1 / (4 * hz[spectrum.argmax()] * step_s))) >= len(slow):
        return NO_TURNS

    # Midway between a rising and a falling crossing lies the maximum, whatever the sensor's bias.
    smooth = moving_mean(slow, width)
    before = np.flatnonzero(np.diff(smooth > 0))
    crossings = before + smooth[before] / (smooth[before] - smooth[before + 1]) + width / 2
    crossings = crossings[1:] if smooth[0] > 0 else crossings
    turns = turns_between(block_means(crossings, 2))

    is_sine = np.array([_correlation(slow, start, end) > _LEAST_CORRELATION for start, end in turns], bool)
    lengths = np.diff(turns)[:, 0]
    agree = is_sine[1:] & is_sine[:-1] & (np.abs(np.diff(np.log(lengths))) < _SPEED_CHANGE)
    return size * turns[np.append(agree, False) | np.append(False, agree)] if len(turns) > 1 else NO_TURNS


def _correlation(slow: NDArray[np.float64], start: float, end: float) -> float:
    """Correlate one turn's values with a cosine that peaks at both its ends."""
    rows = np.arange(int(start), min(int(end), len(slow)))
    if len(rows) < 8:
        return 0.0
    values, cosine = slow[rows] - slow[rows].mean(), np.cos(2 * np.pi * (rows + 0.5 - start) / (end - start))
    return float(values @ cosine / (np.linalg.norm(values) * np.linalg.norm(cosine) + 1e-300))
