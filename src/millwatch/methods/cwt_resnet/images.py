"""From windows of signal to the network's input: one scalogram a sensor, on a scale fixed at training."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from millwatch import dsp, progress
from millwatch.features.windows import WindowFormat, Windows
from millwatch.learn.thinning import evenly_spaced
from millwatch.methods.cwt_resnet.settings import CwtResnetSettings

Images = NDArray[np.float32]
"""Of shape (n_windows, n_channels, rows, columns), highest frequency first."""

_BATCH_PIXELS = 1 << 21
_SCALE_WINDOWS = 256
# Detail more than 40 dB under a sensor's mean magnitude is noise, which a logarithm would magnify.
_FLOOR = 0.01
# Keeps a wild window within the range of half precision.
_MOST_DEVIATIONS = 100.0


def idle_spectrum(idle: Windows | None) -> dsp.NoiseSpectrum | None:
    """Each sensor's mean noise spectrum over the idle windows, if there are any."""
    if not idle:
        return None
    rate_hz = idle.format.rate_hz
    total = sum(dsp.noise_spectrum(batch, rate_hz=rate_hz).power.sum(axis=0) for batch in idle.batches())
    return dsp.NoiseSpectrum(np.divide(total, len(idle)), rate_hz)


@dataclass(frozen=True, eq=False)
class Scalograms:
    """Subtracts the idle `noise`, if there is one, and draws each sensor's scalogram."""

    window: WindowFormat
    size: int
    noise: dsp.NoiseSpectrum | None
    alpha: float
    beta: float

    @classmethod
    def of(cls, window: WindowFormat, noise: dsp.NoiseSpectrum | None, settings: CwtResnetSettings) -> Self:
        return cls(window, settings.image_size, noise, settings.alpha, settings.beta)

    def __call__(self, samples: NDArray[np.float32]) -> Images:
        shape = self.size, self.size
        return dsp.scalogram(self.cleaned(samples), rate_hz=self.window.rate_hz, shape=shape).magnitude

    def cleaned(self, samples: NDArray[np.float32]) -> NDArray[np.float32]:
        if self.noise is None:
            return samples
        return dsp.spectral_subtraction(
            samples, self.noise, rate_hz=self.window.rate_hz, alpha=self.alpha, beta=self.beta
        )

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.window.n_channels, self.size, self.size

    def batches(self, windows: Windows) -> Iterator[Images]:
        """The scalograms of `windows`, a few megabytes at a time."""
        most = max(1, _BATCH_PIXELS // int(np.prod(self.shape)))
        return map(self, windows.batches(min(most, self.window.batch_windows)))


@dataclass(frozen=True, eq=False)
class PixelScale:
    """Centres magnitudes and divides them by their deviation (Eq. 3 and 4), with the training statistics.

    No image is scaled by itself, which would erase how much energy an impact has. With a `floor`, the pixels
    are log(magnitude + floor). The arrays broadcast against one image.
    """

    mean: NDArray[np.float32]
    deviation: NDArray[np.float32]
    floor: NDArray[np.float32] | None = None

    def __call__(self, magnitudes: Images) -> Images:
        pixels = (_compressed(magnitudes, self.floor) - self.mean) / self.deviation
        return np.clip(pixels, -_MOST_DEVIATIONS, _MOST_DEVIATIONS, out=pixels)

    @classmethod
    def by_pixel(cls, windows: Windows, scalograms: Scalograms) -> Self:
        """The paper's scale: plain magnitudes, with a mean and a deviation for each pixel."""
        mean, variance = _moments(windows, scalograms, lambda images: images)
        return cls(mean.astype(np.float32), _deviation(variance, mean))

    @classmethod
    def by_sensor(cls, windows: Windows, scalograms: Scalograms) -> Self:
        """Log magnitudes with one mean and deviation a sensor, from a sample of `windows`."""
        windows = windows.take(evenly_spaced(len(windows), _SCALE_WINDOWS))
        level = _by_sensor(_moments(windows, scalograms, lambda images: images)[0])
        floor = np.maximum(_FLOOR * level, np.finfo(np.float32).tiny).astype(np.float32)
        means, variances = _moments(windows, scalograms, lambda images: _compressed(images, floor))
        mean = _by_sensor(means)
        variance = _by_sensor(variances + (means - mean) ** 2)
        return cls(mean.astype(np.float32), _deviation(variance, np.ones_like(mean)), floor)


def _compressed(magnitudes: Images, floor: NDArray[np.float32] | None) -> Images:
    return magnitudes if floor is None else np.log(magnitudes + floor)


def _by_sensor(image: NDArray[np.float64]) -> NDArray[np.float64]:
    return image.mean(axis=(1, 2), keepdims=True)


def _deviation(variance: NDArray[np.float64], level: NDArray[np.float64]) -> NDArray[np.float32]:
    """The root of `variance`, but at least a thousandth of `level`, since a pixel may never have varied."""
    least = np.maximum(1e-3 * _by_sensor(level), np.finfo(np.float32).tiny)
    return np.maximum(np.sqrt(variance), least).astype(np.float32)


def _moments(
    windows: Windows, scalograms: Scalograms, pixels: Callable[[Images], Images]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The mean and the sample variance of each pixel."""
    total, squares = np.zeros(scalograms.shape), np.zeros(scalograms.shape)
    with progress.task("Fixing the scale of the images", len(windows)) as advance:
        for magnitudes in scalograms.batches(windows):
            values = pixels(magnitudes).astype(np.float64)
            total += values.sum(axis=0)
            squares += np.einsum("i...,i...->...", values, values)
            advance(len(values))
    mean = total / len(windows)
    return mean, np.maximum(squares - total * mean, 0) / max(1, len(windows) - 1)
