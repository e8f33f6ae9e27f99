"""What the three ways of finding the turn have in common."""

import math
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

# From a 15 m mill at 45 % of its critical speed to a laboratory mill of 100 mm.
LONGEST_TURN_S, SHORTEST_TURN_S = 12.0, 0.5

Turns = NDArray[np.float64]
"""Shape (n_turns, 2): the start and the end of each whole turn, in frames."""

NO_TURNS: Turns = np.empty((0, 2))


class Reference(StrEnum):
    """What marks the start of a turn."""

    TACHO = "tacho"
    GRAVITY = "gravity"
    """The moment at which the sensor's low-frequency signal is greatest."""
    SOUND = "sound"
    """The loudest moment. It moves with the toe, so it gives the speed and no angle."""


def critical_rpm(diameter_m: float) -> float:
    """The speed at which the charge would cling to the shell."""
    return 42.3 / math.sqrt(diameter_m)


def turns_between(marks: NDArray[np.float64]) -> Turns:
    return np.column_stack([marks[:-1], marks[1:]])


def moving_mean(values: NDArray[np.float64], width: int) -> NDArray[np.float64]:
    """Return the mean of each `width` consecutive values, so the result is `width - 1` shorter."""
    sums = np.cumsum(np.append(0.0, values))
    return (sums[width:] - sums[:-width]) / width
