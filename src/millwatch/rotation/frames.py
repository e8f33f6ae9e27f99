"""A signal reduced to frames of about 2 ms, which hold all that turns, angles and liner strikes are found from."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from millwatch.compiled import as_read_only, kernel

_FRAME_S = 0.002
# Drive tones and rumble lie under the first band. At a low rate all three move down with the Nyquist frequency.
_BANDS_HZ, _HIGHEST_SHARE_OF_RATE, _QUALITY = np.array([400.0, 1200.0, 3600.0]), 0.36, 1.0


@dataclass(frozen=True)
class ShellFrames:
    """Arrays with a row a frame, of one sensor on the shell."""

    power: NDArray[np.float32]
    """Shape (n_frames, 3): in a low, a middle and a high band."""
    mean: NDArray[np.float32]
    """The mean of each frame's samples. It shows gravity, if the sensor passes low frequencies."""

    def __len__(self) -> int:
        return len(self.mean)

    def __getitem__(self, rows: slice) -> Self:
        return type(self)(self.power[rows], self.mean[rows])


def frame_length(rate_hz: float) -> int:
    return max(4, round(_FRAME_S * rate_hz))


class ShellFramer:
    """Filters one channel, keeping the filters' state so that consecutive calls join."""

    def __init__(self, rate_hz: float) -> None:
        angles = 2 * np.pi * _BANDS_HZ * min(1 / rate_hz, _HIGHEST_SHARE_OF_RATE / _BANDS_HZ[-1])
        width = np.sin(angles) / (2 * _QUALITY)
        self._filters = np.array([width, 2 * np.cos(angles), width - 1]) / (1 + width)
        self._length, self._state = frame_length(rate_hz), np.full((2, 4), np.nan)

    def __call__(self, samples: NDArray[np.floating]) -> ShellFrames:
        """Reduce samples that fill a whole number of frames. A frame with a sample that is not finite holds NaN."""
        out = np.empty((len(samples) // self._length, 4), np.float32)
        _shell_frames(as_read_only(samples), self._length, self._filters, self._state, out)
        return ShellFrames(out[:, :3], out[:, 3])


def tacho_frames(samples: NDArray[np.floating], rate_hz: float) -> NDArray[np.float32]:
    """Rows of the least and the greatest sample, and the place of the steepest edge as a share of the frame."""
    length = frame_length(rate_hz)
    out = np.empty((len(samples) // length, 3), np.float32)
    _tacho_frames(as_read_only(samples), length, out)
    return out


def block_means(values: NDArray[np.floating], size: int) -> NDArray[np.float64]:
    """Return the mean of each `size` consecutive rows. Any rows that are left at the end are dropped."""
    n = len(values) // size
    return values[: n * size].reshape(n, size, *values.shape[1:]).mean(axis=1, dtype=np.float64)


@kernel(fastmath={"contract"})
def _shell_frames(x: NDArray, length: int, filters: NDArray, state: NDArray, out: NDArray) -> None:
    """Three band-pass filters of order two. `state` holds the last two outputs of each, and the last two inputs."""
    gains, first, second = filters[0], filters[1], filters[2]
    a1, b1, c1, x1 = state[0]
    a2, b2, c2, x2 = state[1]
    for frame in range(len(out)):
        start = frame * length
        if not np.isfinite(a1 + b1 + c1 + x1 + x2):  # Start from rest, so that a bias causes no step.
            a1 = a2 = b1 = b2 = c1 = c2 = 0.0
            x1 = x2 = x[start]
        low = middle = high = total = 0.0
        for i in range(start, start + length):
            step = x[i] - x2 + 1e-30  # Silence would otherwise decay into subnormal numbers, which are slow.
            a1, a2 = gains[0] * step + second[0] * a2 + first[0] * a1, a1
            b1, b2 = gains[1] * step + second[1] * b2 + first[1] * b1, b1
            c1, c2 = gains[2] * step + second[2] * c2 + first[2] * c1, c1
            x1, x2 = x[i], x1
            low, middle, high, total = low + a1 * a1, middle + b1 * b1, high + c1 * c1, total + x1
        out[frame, 0], out[frame, 1] = low / length, middle / length
        out[frame, 2], out[frame, 3] = high / length, total / length
    state[0, 0], state[0, 1], state[0, 2], state[0, 3] = a1, b1, c1, x1
    state[1, 0], state[1, 1], state[1, 2], state[1, 3] = a2, b2, c2, x2


@kernel()
def _tacho_frames(x: NDArray, length: int, out: NDArray) -> None:
    for frame in range(len(out)):
        start = frame * length
        low = high = x[start]
        for i in range(start + 1, start + length):
            low, high = min(low, x[i]), max(high, x[i])
        # The first step of half the frame's range is the edge. An edge between two frames leaves the place at 0.
        edge = 0
        for i in range(1, length):
            if abs(x[start + i] - x[start]) > (high - low) / 2:
                edge = i
                break
        out[frame, 0], out[frame, 1], out[frame, 2] = low, high, edge / length
