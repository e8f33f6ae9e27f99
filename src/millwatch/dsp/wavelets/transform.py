"""The continuous wavelet transform (the crusher paper's Eq. 2)."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from millwatch.compiled import kernel
from millwatch.dsp.signals import as_signal
from millwatch.dsp.simd.lane_fft import fft_tables, inverse_fft
from millwatch.dsp.simd.lanes import LANES, PARTS, aligned_empty, load, mirror, product, store
from millwatch.dsp.wavelets.morse import MorseBank, morse_bank
from millwatch.dsp.wavelets.series import filter_bins, padded_length, require_memory, run_on_cores
from millwatch.errors import MillwatchError

# The phase of term k is the product of two small tables, at k // _FINE and at k % _FINE.
_FINE = 64


@dataclass(frozen=True, eq=False)
class WaveletTransform:
    """The result of `cwt`: complex `coefficients` of shape (..., n_filters, n_times), highest frequency first."""

    coefficients: NDArray[np.complexfloating]
    frequencies_hz: NDArray[np.float64]


def cwt(
    x: ArrayLike,
    *,
    rate_hz: float,
    gamma: float = 3.0,
    beta: float = 20.0,
    voices: int = 10,
    n_filters: int | None = None,
    frequency_range_hz: tuple[float, float] | None = None,
    dtype: DTypeLike = np.complex64,
) -> WaveletTransform:
    """Compute the continuous wavelet transform of a signal with Morse wavelets.

    This is the crusher paper's Eq. 2 with 1/s in place of 1/√s, so that a tone of amplitude 1 reads 1 at any
    frequency. The signal is mirrored at its ends.

    Parameters
    ----------
    x
        The samples, of shape (..., n_times).
    rate_hz
        The sampling rate.
    gamma, beta, voices, n_filters, frequency_range_hz
        As in `morse_bank`.
    dtype
        The precision of the result: complex64 or complex128.

    Returns
    -------
    WaveletTransform
        The coefficients in the units of `x`, and the peak frequency of each filter in Hz.

    See Also
    --------
    scalogram, morse_bank

    Examples
    --------
    >>> tone = np.sin(2 * np.pi * 200 * np.arange(10_240) / 10_240)
    >>> result = cwt(tone, rate_hz=10_240, frequency_range_hz=(100, 400))
    >>> result.coefficients.shape, float(result.frequencies_hz[10])
    ((21, 10240), 200.0)
    >>> round(float(abs(result.coefficients[10, 5000])), 4)
    1.0
    """
    if dtype not in (np.complex64, np.complex128, complex, "complex64", "complex128"):
        raise MillwatchError(f"dtype must be complex64 or complex128, not {dtype!r}.")
    real = np.finfo(np.dtype(dtype)).dtype
    x = as_signal(x, keep_float32=True)
    n_times = x.shape[-1]
    bank = morse_bank(
        n_times,
        rate_hz=rate_hz,
        gamma=gamma,
        beta=beta,
        voices=voices,
        n_filters=n_filters,
        frequency_range_hz=frequency_range_hz,
    )
    size = len(bank.frequencies_hz)
    require_memory(
        1.2 * x.size * size * 2 * real.itemsize,
        lambda: f"The transform of {x.size:,} samples at {size} scales",
        "Transform shorter segments, narrow frequency_range_hz, or use scalogram.",
    )
    plan, signals = _plan(bank, real), x.reshape(-1, n_times)
    out = aligned_empty((len(signals), size, 2 * n_times), real)

    def work(rows: slice, series: NDArray, part: int, n_parts: int) -> None:
        scratch = aligned_empty(((len(plan.slots) + 1) * PARTS,), real)
        _transform(series.astype(real, copy=False), part, n_parts, scratch, out[rows], *plan)

    run_on_cores(work, signals, size * len(plan.slots))
    return WaveletTransform(out.view(dtype).reshape(*x.shape[:-1], size, n_times), bank.frequencies_hz)


class _Plan(NamedTuple):
    starts: NDArray  # The first term under each filter.
    offsets: NDArray  # Where each filter begins in `gains`, and where the last ends.
    gains: NDArray
    coarse: NDArray
    fine: NDArray
    slots: NDArray
    twiddles: NDArray


@lru_cache(maxsize=8)
def _plan(bank: MorseBank, real: np.dtype) -> _Plan:
    length = padded_length(bank.n_times)
    peaks, starts, stops = filter_bins(bank, float(np.finfo(real).eps) / 4)
    gains = [
        bank.wavelet.response(np.arange(start, stop) / peak).astype(real)
        for peak, start, stop in zip(peaks, starts, stops, strict=True)
    ]

    def phases(terms: NDArray) -> NDArray:
        table = aligned_empty((len(terms) * PARTS,), real)
        table[:] = np.exp(1j * np.pi / length * np.outer(terms, np.arange(LANES) + 0.5)).view(float).ravel()
        return table

    slots, twiddles = fft_tables(length // LANES)
    return _Plan(
        starts,
        np.cumsum([0, *(stops - starts)]),
        np.concatenate(gains),
        phases(np.arange(0, length, _FINE)),
        phases(np.arange(_FINE)),
        slots,
        twiddles.view(float).astype(real),
    )


@kernel()
def _transform(
    series: NDArray,
    part: int,
    n_parts: int,
    z: NDArray,
    out: NDArray,
    starts: NDArray,
    offsets: NDArray,
    gains: NDArray,
    coarse: NDArray,
    fine: NDArray,
    slots: NDArray,
    twiddles: NDArray,
) -> None:
    """The lanes are eight samples in a row, and the FFT gives every second such run (see `series`)."""
    length, (whole, rest) = len(slots), divmod(out.shape[2], PARTS)
    for signal in range(len(series)):
        terms = series[signal]
        for index in range(part, len(starts), n_parts):
            for i in range(len(z)):
                z[i] = 0
            k, folded = starts[index], starts[index] % length
            for gain in gains[offsets[index] : offsets[index + 1]]:
                phase = product(load(fine, k % _FINE), load(coarse, k // _FINE))
                store(z, folded, load(z, folded) + phase * (gain * terms[k]))
                k, folded = k + 1, folded + 1 if folded + 1 < length else 0
            inverse_fft(z, length, twiddles)

            row = out[signal, index]
            for run in range(whole + (rest > 0)):
                value = mirror(load(z, slots[length - 1 - run // 2])) if run % 2 else load(z, slots[run // 2])
                if run < whole:
                    store(row, run, value)
                else:
                    store(z, length, value)
            for i in range(rest):
                row[whole * PARTS + i] = z[length * PARTS + i]
