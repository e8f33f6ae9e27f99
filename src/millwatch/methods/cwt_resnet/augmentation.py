"""Altered copies of the training windows."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy.fft
import torch
from numpy.typing import NDArray
from torch.nn import functional

from millwatch.features.windows import Windows
from millwatch.methods.cwt_resnet.images import PixelScale, Scalograms

Augmentation = Callable[[NDArray[np.float32], np.random.Generator], NDArray[np.float32]]
"""Takes a window's samples, of shape (n_channels, n_times), and gives the image of an altered copy."""

Distortion = Callable[[torch.Tensor, np.random.Generator], torch.Tensor]
"""Alters a batch of finished images on the device where they lie, so no scalogram is computed again."""

_OWN_NOISE_DB = (-35.0, -15.0)
_IDLE_NOISE_DB = (-20.0, -3.0)

_MOST_TURN = math.radians(15)
_ZOOM = (0.9, 1.1)
_CROP = (0.8, 1.0)


@dataclass(frozen=True, eq=False)
class Physical:
    """Varies what differs between two recordings of one feed: the gain, the background and the impacts' times."""

    scalograms: Scalograms
    scale: PixelScale
    gain_db: float
    idle: Windows | None

    def __call__(self, samples: NDArray[np.float32], rng: np.random.Generator) -> NDArray[np.float32]:
        # Most of a change in gain is the machine's, and so common to the sensors.
        gain_db = self.gain_db * (0.75 * rng.uniform(-1, 1) + 0.25 * rng.uniform(-1, 1, (len(samples), 1)))
        altered = (samples + self._noise(samples, rng)) * 10 ** (gain_db / 20)
        image = self.scale(self.scalograms(altered.astype(np.float32)))
        # Rolling the samples instead would put a click at the seam, and a click is what iron looks like.
        return np.roll(image, rng.integers(image.shape[-1]), axis=-1)

    def _noise(self, samples: NDArray[np.float32], rng: np.random.Generator) -> NDArray[np.float32]:
        """Draw more of the idle machine's noise or, without one, a steady noise with the window's own spectrum."""
        if self.idle is not None:
            idle = next(self.idle.take([rng.integers(len(self.idle))]).batches())[0]
            return idle * 10 ** (rng.uniform(*_IDLE_NOISE_DB) / 20)
        spectrum = scipy.fft.rfft(samples)
        scrambled = spectrum * np.exp(2j * np.pi * rng.random(spectrum.shape[-1]))
        return scipy.fft.irfft(scrambled, samples.shape[-1]) * 10 ** (rng.uniform(*_OWN_NOISE_DB) / 20)


def geometric(images: torch.Tensor, rng: np.random.Generator) -> torch.Tensor:
    """Apply the paper's four changes: flipping, rotation, scaling and clipping. Empty corners get the mean."""
    matrices = np.stack([_random_affine(rng) for _ in range(len(images))])
    # Half precision cannot tell the positions of neighbouring pixels apart.
    exact = images.float()
    grid = functional.affine_grid(exact.new_tensor(matrices), list(images.shape), align_corners=False)
    return functional.grid_sample(exact, grid, align_corners=False)


def _random_affine(rng: np.random.Generator) -> NDArray[np.float64]:
    turn, crop = rng.uniform(-_MOST_TURN, _MOST_TURN), rng.uniform(*_CROP)
    rotation = np.array([[math.cos(turn), -math.sin(turn)], [math.sin(turn), math.cos(turn)]])
    flips = rng.choice([-1, 1], 2)
    centre = rng.uniform(crop - 1, 1 - crop, 2)
    return np.column_stack([rotation * flips * crop / rng.uniform(*_ZOOM), centre])
