"""Electrical spikes: single samples that leap away from their neighbours, and leave no ring.

Whatever strikes a machine rings on in the frame and the sensor, so it never looks like that.
"""

import numpy as np
from numpy.typing import NDArray

from millwatch.compiled import FAST_MATH, kernel
from millwatch.dsp.simd.lanes import PARTS, highest_part, load, maximum, sum_of_parts

# A spike is sought in the fourth difference, in which little is left of a machine. There it has the shape
# (1, -4, 6, -4, 1). To be counted, it must be this many times that difference's RMS over the window, which white noise
# never is. And what that shape leaves unexplained, for this many samples on each side, must be under this share of its
# energy.
_LEAST_HEIGHT, _REACH, _MOST_UNEXPLAINED = 6.0, 12, 0.15
# A weaker spike still sounds like a hard contact. It is removed if it has the first share of the energy in a run of
# samples, and leaves under the second unexplained. Noise passes that test now and then, so it is counted only
# under the third.
_WEAK_SHARE, _WEAK_UNEXPLAINED, _CLEAR_UNEXPLAINED = 0.17, 0.7, 0.02
_PIECE = 1 << 14
# So many samples at a time are passed over if none of them is high enough.
_RUN = 4 * PARTS


def remove_spikes(windows: NDArray[np.float32]) -> NDArray[np.intp]:
    """Put a cubic through the neighbours in place of each spike, and count the spikes by window and channel.

    >>> x = np.sin(np.arange(1000, dtype=np.float32) / 9).reshape(1, 1, -1)
    >>> x[0, 0, 500] += 3
    >>> remove_spikes(x).tolist(), bool(abs(x[0, 0, 500] - np.sin(500 / 9)) < 1e-3)
    ([[1]], True)
    """
    counts = np.zeros(windows.shape[:2], np.intp)
    _remove(windows, np.zeros(windows.shape[2] + _RUN, np.float32), counts)
    return counts


def count_spikes(samples: NDArray[np.floating]) -> int:
    """In one channel's finite samples, of any length."""
    pieces = np.array_split(samples - samples.mean(), -(-len(samples) // _PIECE))
    return sum(int(remove_spikes(piece.astype(np.float32)[None, None]).item()) for piece in pieces)


@kernel(allocates=False, fastmath=FAST_MATH)
def _remove(windows: NDArray[np.float32], fourth: NDArray[np.float32], counts: NDArray[np.intp]) -> None:
    n, four, six = windows.shape[2] - 4, np.float32(4), np.float32(6)
    for w in range(windows.shape[0]):
        for c in range(windows.shape[1]):
            x = windows[w, c]
            # A large spike hides a small one, so the search is repeated for as long as it finds any.
            found = -1
            while found < counts[w, c] < n:
                found, energy = counts[w, c], np.float32(0)
                for t in range(n):
                    fourth[t] = x[t] + x[t + 4] - four * (x[t + 1] + x[t + 3]) + six * x[t + 2]
                    energy += fourth[t] * fourth[t]
                usual = np.float32(_LEAST_HEIGHT**2 / n) * energy
                for first in range(0, n, _RUN):
                    highest = total = load(fourth, first // PARTS) * 0
                    for index in range(_RUN // PARTS):
                        part = load(fourth, first // PARTS + index)
                        highest, total = maximum(highest, part * part), total + part * part
                    local = np.float32(_WEAK_SHARE) * sum_of_parts(total)
                    limit = local if local < usual else usual
                    for t in range(first, first + _RUN if highest_part(highest) > limit else 0):
                        size = abs(fourth[t])
                        if size * size > limit and size >= abs(fourth[t - 1]) and size > abs(fourth[t + 1]):
                            height = fourth[t] / six
                            own = 70 * height * height
                            spare = _WEAK_UNEXPLAINED * own
                            # Outwards, since an impact mostly fails at its nearest samples.
                            for k in range(1, _REACH + 1):
                                shape = height * (-4 if k == 1 else 1 if k == 2 else 0)
                                spare -= (fourth[t - k] - shape) ** 2 if t >= k else 0
                                spare -= (fourth[t + k] - shape) ** 2 if t + k < n else 0
                                if spare <= 0:
                                    break
                            if spare > 0:
                                x[t + 2] -= height
                                most = _MOST_UNEXPLAINED if size * size > usual else _CLEAR_UNEXPLAINED
                                counts[w, c] += spare > (_WEAK_UNEXPLAINED - most) * own
