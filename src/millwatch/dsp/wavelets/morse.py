"""The design of the generalised Morse filter bank: which frequencies, and what each filter passes."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from millwatch.dsp.signals import count, positive
from millwatch.errors import MillwatchError

MAX_FILTERS = 20_000


@dataclass(frozen=True)
class MorseWavelet:
    """The analytic wavelet Ψ(u) = 2·u^β·exp(β/γ·(1 − u^γ)), where u is frequency over the peak frequency.

    The peak is 2 at every scale (L1 scaling): a tone has half its amplitude at positive frequencies, so a
    unit tone reads 1. The paper's "Morse (3, 60)" is γ = 3 and βγ = 60.

    >>> low, high = MorseWavelet().band(0.5**0.5)
    >>> round(1 / (high - low), 1)  # the quality factor
    4.7
    """

    gamma: float = 3.0
    beta: float = 20.0

    def __post_init__(self) -> None:
        for name, value, most in (("gamma", self.gamma, 50), ("beta", self.beta, 10_000)):
            if not 1 <= positive(name, value) <= most:
                raise MillwatchError(f"{name} must lie between 1 and {most}, not {value!r}.")

    def response(self, u: ArrayLike) -> NDArray[np.float64]:
        """Return the gain Ψ(u), where `u` is frequency divided by the peak frequency. It is zero for u ≤ 0."""
        with np.errstate(divide="ignore", over="ignore", under="ignore"):
            log_u = np.log(np.maximum(u, 0.0))
            return 2 * np.exp(self.beta * (log_u - np.expm1(self.gamma * log_u) / self.gamma))

    def band(self, share: float) -> tuple[float, float]:
        """Return the two values of u at which Ψ has fallen to `share` of its peak."""
        # With v = log(u^γ) this is e^v − v = c. The left side is convex, so Newton's method
        # converges on each root from any start beyond it.
        c = 1 - self.gamma / self.beta * math.log(share)
        v = np.array([-c, math.log(2 * c)])
        for _ in range(30):
            v -= (np.exp(v) - v - c) / np.expm1(v)
        low, high = np.exp(v / self.gamma)
        return float(low), float(high)

    @property
    def spread_cycles(self) -> float:
        """The standard deviation in time of the wavelet's energy, in cycles of its peak frequency.

        Near its peak Ψ is a Gaussian of deviation 1/√(βγ), whose transform has the energy spread √(βγ/2)/2π.
        """
        return math.sqrt(self.beta * self.gamma / 2) / (2 * math.pi)


@dataclass(frozen=True, eq=False)
class MorseBank:
    """The result of `morse_bank`: a filter at each of `frequencies_hz`, for `n_times` samples at `rate_hz`."""

    wavelet: MorseWavelet
    frequencies_hz: NDArray[np.float64]
    rate_hz: float
    n_times: int

    def response(self, frequencies_hz: ArrayLike) -> NDArray[np.float64]:
        """Return the gain of each filter at the given frequencies, in the shape (n_filters, n_frequencies)."""
        return self.wavelet.response(np.ravel(frequencies_hz) / self.frequencies_hz[:, None])


def morse_bank(
    n_times: int,
    *,
    rate_hz: float,
    gamma: float = 3.0,
    beta: float = 20.0,
    voices: int = 10,
    n_filters: int | None = None,
    frequency_range_hz: tuple[float, float] | None = None,
) -> MorseBank:
    """Design the Morse filters that `cwt` and `scalogram` apply. Each design is built once, and then cached.

    Parameters
    ----------
    n_times, rate_hz
        The number of samples in a signal, and the sampling rate.
    gamma, beta
        The shape of the wavelet, as in `MorseWavelet`. A larger product gives narrower filters.
    voices
        The number of filters in an octave, stepping down from the top of the range.
    n_filters
        Divide the range from end to end among this many filters, in equal ratios. It replaces `voices`.
    frequency_range_hz
        The (low, high) limits of the filters' peaks. By default, the top filter has fallen to half its peak at the
        Nyquist frequency, and the range ends where four time spreads of the wavelet fill the signal.

    Returns
    -------
    MorseBank
        The filters, with the highest frequency first.

    Examples
    --------
    >>> bank = morse_bank(10_240, rate_hz=10_240)
    >>> len(bank.frequencies_hz), bank.response(5120)[0].round(6).tolist()
    (104, [1.0])
    """
    rate_hz = positive("rate_hz", rate_hz)
    return _design(
        count("n_times", n_times, 2),
        rate_hz,
        MorseWavelet(gamma, beta),
        count("voices", voices),
        None if n_filters is None else count("n_filters", n_filters),
        None if frequency_range_hz is None else _checked_range(frequency_range_hz, rate_hz),
    )


def _checked_range(range_hz: tuple[float, float], rate_hz: float) -> tuple[float, float]:
    if np.shape(range_hz) != (2,):
        raise MillwatchError(f"frequency_range_hz must be a pair (low, high), not {range_hz!r}.")
    low, high = (positive("Each end of frequency_range_hz", end) for end in range_hz)
    if not low <= high <= rate_hz / 2:
        raise MillwatchError(
            f"frequency_range_hz must rise from low to high and end at or below {rate_hz / 2:g} Hz, "
            f"half the rate, not ({low:g}, {high:g})."
        )
    return low, high


@lru_cache(maxsize=64)
def _design(
    n_times: int,
    rate_hz: float,
    wavelet: MorseWavelet,
    voices: int,
    n_filters: int | None,
    range_hz: tuple[float, float] | None,
) -> MorseBank:
    if range_hz is None:
        high = rate_hz / 2 / wavelet.band(0.5)[1]
        low = min(4 * wavelet.spread_cycles * rate_hz / n_times, high / 2)
    else:
        low, high = range_hz
    size = n_filters or math.floor(voices * math.log2(high / low) + 1e-9) + 1
    if size > MAX_FILTERS:
        raise MillwatchError(
            f"These settings need {size:,} filters, but the limit is {MAX_FILTERS:,}. Ask for fewer voices or rows."
        )
    frequencies_hz = np.geomspace(high, low, size) if n_filters else high * 2 ** (-np.arange(size) / voices)
    frequencies_hz.flags.writeable = False
    return MorseBank(wavelet, frequencies_hz, rate_hz, n_times)
