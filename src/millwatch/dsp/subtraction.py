"""Spectral subtraction of a machine's idle noise (the crusher paper's Eq. 1), whole or in blocks."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

from millwatch.compiled import FAST_MATH, kernel
from millwatch.cores import parallel_map
from millwatch.dsp.mirrored import mirrored
from millwatch.dsp.signals import as_signal, count, positive, unmasked
from millwatch.errors import MillwatchError

_FRAME_S = 0.05
_MIN_FRAME = 16
# Frames are transformed about this many samples at a time, so that they stay in the cache.
_PIECE = 1 << 15


@dataclass(frozen=True, eq=False)
class NoiseSpectrum:
    """The mean `power` of a noise in each bin of a frame, of shape (..., frame/2 + 1).

    White noise reads its variance in every bin. Spectra of equally long segments may be averaged.
    """

    power: NDArray[np.float64]
    rate_hz: float

    def __post_init__(self) -> None:
        power = np.array(self.power, dtype=np.float64)
        if power.ndim == 0 or power.shape[-1] < 2 or not (np.isfinite(power) & (power >= 0)).all():
            raise MillwatchError(
                "The power of a noise spectrum needs at least 2 bins, all finite and none negative. "
                "Make it with noise_spectrum."
            )
        object.__setattr__(self, "power", power)
        object.__setattr__(self, "rate_hz", positive("rate_hz", self.rate_hz))

    @property
    def frame(self) -> int:
        """The length of a frame in samples."""
        return 2 * (self.power.shape[-1] - 1)

    @property
    def frequencies_hz(self) -> NDArray[np.float64]:
        """The frequency of each bin."""
        return np.linspace(0, self.rate_hz / 2, self.power.shape[-1])


def noise_spectrum(noise: ArrayLike, *, rate_hz: float, frame: int | None = None) -> NoiseSpectrum:
    """Measure the power spectrum of a machine's idle noise, for `spectral_subtraction`.

    Parameters
    ----------
    noise
        The samples of the noise alone, of shape (..., n_times).
    rate_hz
        The sampling rate.
    frame
        The length of a frame, as an even number of samples. By default it is the power of two that is nearest to
        50 ms, halved until the noise is long enough for one frame.

    Returns
    -------
    NoiseSpectrum
        The mean power of frames that overlap by half.

    Examples
    --------
    >>> noise_spectrum(np.ones((3, 10_240)), rate_hz=10_240).power.shape
    (3, 257)
    """
    rate_hz = positive("rate_hz", rate_hz)
    if frame is not None and count("frame", frame, 2) % 2:
        raise MillwatchError(f"frame must be an even number of samples, not {frame}.")
    noise = as_signal(noise, name="noise", min_times=frame or _MIN_FRAME, keep_float32=True)
    if frame is None:
        octaves = min(round(math.log2(_FRAME_S * rate_hz)), math.floor(math.log2(noise.shape[-1])))
        frame = max(_MIN_FRAME, 2**octaves)
    hop = frame // 2
    frames = sliding_window_view(noise, frame, axis=-1)[..., ::hop, :]
    n_frames, step = frames.shape[-2], max(1, _PIECE // frame)
    power = np.zeros((*noise.shape[:-1], hop + 1))
    for start in range(0, n_frames, step):
        spectra = scipy.fft.rfft(frames[..., start : start + step, :] * _window(frame))
        power += (spectra.real**2 + spectra.imag**2).sum(axis=-2)
    return NoiseSpectrum(power / (n_frames * hop), rate_hz)


def spectral_subtraction(
    x: ArrayLike, noise: ArrayLike | NoiseSpectrum, *, rate_hz: float, alpha: float = 4.0, beta: float = 0.01
) -> NDArray:
    """Remove steady noise from a signal by subtracting the noise's power spectrum (the crusher paper's Eq. 1).

    In each frame, the power P of a bin becomes max(P − α·N, β·N), but never more than P, and its phase is kept. N
    is the power of the noise in that bin.

    Parameters
    ----------
    x
        The samples, of shape (..., n_times).
    noise
        Samples of the noise alone, at the same rate, or their `noise_spectrum`. Its leading axes broadcast against
        those of `x`, so each channel can have its own noise.
    rate_hz
        The sampling rate.
    alpha
        How many times the noise's power is subtracted.
    beta
        The share of the noise's power that is left as a floor.

    Returns
    -------
    ndarray
        The cleaned signal, in the shape of `x`. It is float32 if `x` is, and otherwise float64.

    See Also
    --------
    SpectralSubtractor, noise_spectrum, millwatch.report.plot_subtraction

    Examples
    --------
    >>> hum, idle = np.random.default_rng(0).normal(size=(2, 10_240))
    >>> bool(spectral_subtraction(hum, idle, rate_hz=10_240).std() < 0.25 * hum.std())
    True
    """
    x = as_signal(x, min_times=1, keep_float32=True)
    return SpectralSubtractor(noise, rate_hz=rate_hz, alpha=alpha, beta=beta)._advance(x, last=True)


class SpectralSubtractor:
    """Apply `spectral_subtraction` to a signal that arrives in blocks. The result is the same for any block size.

    The output trails the input by less than one frame, and `flush` gives the rest. The parameters are those of
    `spectral_subtraction`.

    Examples
    --------
    >>> x, idle = np.random.default_rng(0).normal(size=(2, 5000))
    >>> stream = SpectralSubtractor(idle, rate_hz=10_240)
    >>> blocks = [stream.push(x[:137]), stream.push(x[137:]), stream.flush()]
    >>> np.allclose(np.concatenate(blocks), spectral_subtraction(x, idle, rate_hz=10_240))
    True
    """

    def __init__(
        self, noise: ArrayLike | NoiseSpectrum, *, rate_hz: float, alpha: float = 4.0, beta: float = 0.01
    ) -> None:
        if not isinstance(noise, NoiseSpectrum):
            noise = noise_spectrum(noise, rate_hz=rate_hz)
        if not math.isclose(noise.rate_hz, positive("rate_hz", rate_hz), rel_tol=1e-3):
            raise MillwatchError(
                f"The noise spectrum is for {noise.rate_hz:g} Hz, but the signal's rate is {rate_hz:g} Hz. "
                "Resample the signal, or measure the noise at its rate."
            )
        self._alpha = 0.0 if alpha == 0 else positive("alpha", alpha)
        self._beta = 0.0 if beta == 0 else positive("beta", beta)
        self._hop = noise.frame // 2
        self._power = noise.power * self._hop  # The window's energy is half a frame.
        self._restart()

    def push(self, block: ArrayLike) -> NDArray:
        """Take the next samples (..., n_times), and return those that are now complete."""
        block = np.asarray(unmasked(block, "block"))
        # A short block of many channels would be mistaken for a transposed signal, so it is checked as one row.
        checked = as_signal(block.ravel(), name="block", min_times=0, keep_float32=True)
        return self._advance(checked.reshape(block.shape or (1,)), last=False)

    def flush(self) -> NDArray:
        """End the signal and return its last samples. The next block starts a new signal."""
        if self._held is None:
            return np.empty((*self._power.shape[:-1], 0))
        return self._advance(self._held[..., :0], last=True)

    def _restart(self) -> None:
        self._held: NDArray | None = None
        self._started = False  # Once started, `_held` begins with one hop that has already been returned.

    def _advance(self, block: NDArray, *, last: bool) -> NDArray:
        hop, batch = self._hop, block.shape[:-1]
        try:
            power = np.empty((*batch, hop + 1))
            power[...] = self._power
        except ValueError:
            raise MillwatchError(
                f"The noise has the leading shape {self._power.shape[:-1]}, which does not fit the signal's "
                f"{batch}. Give one noise for all channels, or one for each."
            ) from None
        if self._held is not None:
            if self._held.shape[:-1] != batch:
                raise MillwatchError(
                    f"This block has the leading shape {batch}, but earlier ones had {self._held.shape[:-1]}. "
                    "Give every block the same channels, or call flush() to start a new signal."
                )
            block = np.concatenate([self._held, block], axis=-1)
        start = hop if self._started else 0
        waiting = block.shape[-1] - start
        ready = waiting if last else max(0, (waiting // hop - 1) * hop)
        cleaned = self._clean(block, power, start, ready)
        if last:
            self._restart()
        else:
            self._started |= ready > 0
            self._held = block[..., max(0, start + ready - hop) :].copy()
        return cleaned

    def _clean(self, x: NDArray, power: NDArray, start: int, n_out: int) -> NDArray:
        """The `n_out` cleaned samples from `start` on. Each hop of them needs a hop on either side."""
        out = np.empty((*x.shape[:-1], n_out), x.dtype)
        if out.size == 0:
            return out
        hop, window = self._hop, _window(2 * self._hop)
        signals, outs, powers = (a.reshape(-1, a.shape[-1]) for a in (x, out, power))
        span = hop * max(8, _PIECE // hop)

        def clean_piece(piece: tuple[int, int]) -> None:
            row, at = piece
            target, first = outs[row, at : at + span], start + at - hop
            hops = mirrored(signals[row], first, first + (-(-len(target) // hop) + 2) * hop).reshape(-1, hop)
            frames = np.empty((len(hops) - 1, 2 * hop))
            np.multiply(hops[:-1], window[:hop], out=frames[:, :hop])
            np.multiply(hops[1:], window[hop:], out=frames[:, hop:])
            spectra = scipy.fft.rfft(frames)
            _subtract(spectra.view(np.float64), powers[row], self._alpha, self._beta)
            frames = scipy.fft.irfft(spectra)
            frames *= window
            target[:] = (frames[:-1, hop:] + frames[1:, :hop]).ravel()[: len(target)]

        parallel_map(clean_piece, [(row, at) for row in range(len(outs)) for at in range(0, n_out, span)])
        return out


@cache
def _window(frame: int) -> NDArray[np.float64]:
    """The sine window. Applied before and after, its squares sum to 1 over frames that overlap by half."""
    return np.sin(np.pi * (np.arange(frame) + 0.5) / frame)


@kernel(fastmath=FAST_MATH)
def _subtract(spectra: NDArray, noise: NDArray, alpha: float, beta: float) -> None:
    """Eq. 1 in place, on rows of real and imaginary parts in turn."""
    for index in range(len(spectra)):
        row = spectra[index]
        for k in range(len(noise)):
            power = row[2 * k] ** 2 + row[2 * k + 1] ** 2
            kept = max(power - alpha * noise[k], beta * noise[k])
            gain = math.sqrt(kept / power) if kept < power else 1.0
            row[2 * k] *= gain
            row[2 * k + 1] *= gain
