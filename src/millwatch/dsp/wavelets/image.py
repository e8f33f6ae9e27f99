"""The scalogram: the magnitude of the wavelet transform, pooled to the size of an image."""

import math
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from millwatch.compiled import FAST_MATH, kernel
from millwatch.cores import n_threads
from millwatch.dsp.mirrored import quick_length
from millwatch.dsp.signals import as_signal, count
from millwatch.dsp.simd.lane_fft import fft_tables, inverse_fft
from millwatch.dsp.simd.lanes import (
    LANES,
    PARTS,
    aligned_empty,
    load,
    load_line,
    load_reals,
    load_repeated,
    maximum,
    power,
    real_parts,
    square_root,
    store,
    store_transposed,
)
from millwatch.dsp.wavelets.morse import MorseBank, morse_bank
from millwatch.dsp.wavelets.series import filter_bins, padded_length, require_memory, run_on_cores
from millwatch.errors import MillwatchError

# The grid has this many points in one time spread σ of the wavelet. A click reads exp(−t²/4σ²), and a point is never
# more than half a step away, so the click reads at most 1 − exp(−1/(16·1.75²)) = 2 % low.
_POINTS_A_SPREAD = 1.75
_MIN_POINTS = 256
# A filter is cut off below this share of its peak.
_CUT = 1e-5


@dataclass(frozen=True, eq=False)
class Scalogram:
    """The result of `scalogram`: an image of `magnitude`, of shape (..., rows, columns), highest frequency first.

    `frequencies_hz` and `times_s` give the centres of its rows and its columns.
    """

    magnitude: NDArray[np.float32]
    frequencies_hz: NDArray[np.float64]
    times_s: NDArray[np.float64]


def scalogram(
    x: ArrayLike,
    *,
    rate_hz: float,
    shape: tuple[int, int] = (224, 224),
    gamma: float = 3.0,
    beta: float = 20.0,
    voices: int = 10,
    frequency_range_hz: tuple[float, float] | None = None,
) -> Scalogram:
    """Draw the magnitude of a signal's wavelet transform as an image of a fixed size.

    Each cell holds the largest magnitude of the `cwt` within it, so neither a tone nor a click can fall between
    cells. The rows divide the frequency range in equal ratios. Each has a filter of its own, or several if one
    would give fewer than `voices` filters an octave. Column c covers the samples from c·n_times // columns up to
    the next column's first sample, and at least one.

    Parameters
    ----------
    x
        The samples, of shape (..., n_times).
    rate_hz
        The sampling rate.
    shape
        The numbers of rows and of columns.
    gamma, beta, voices, frequency_range_hz
        As in `morse_bank`.

    Returns
    -------
    Scalogram
        The image in the units of `x`, with its axes in Hz and in seconds.

    See Also
    --------
    cwt, millwatch.report.plot_scalogram

    Examples
    --------
    >>> tone = np.sin(2 * np.pi * 200 * np.arange(10_240) / 10_240)
    >>> image = scalogram(tone, rate_hz=10_240)
    >>> image.magnitude.shape, round(image.frequencies_hz[image.magnitude[:, 100].argmax()])
    ((224, 224), 198)
    """
    x = as_signal(x, keep_float32=True)
    try:
        n_rows, n_columns = shape
    except (TypeError, ValueError):
        raise MillwatchError(f"shape must be a pair (rows, columns), not {shape!r}.") from None
    n_rows, n_columns = count("Each side of shape", n_rows), count("Each side of shape", n_columns)
    n_times = x.shape[-1]
    design = partial(
        morse_bank, n_times, rate_hz=rate_hz, gamma=gamma, beta=beta, frequency_range_hz=frequency_range_hz
    )
    per_row = math.ceil(len(design(voices=voices).frequencies_hz) / n_rows)
    bank, signals = design(n_filters=n_rows * per_row), x.reshape(-1, n_times)
    require_memory(
        _table_bytes(bank)
        + 112 * n_times * n_threads()
        + (4 * len(signals) + 24) * n_rows * per_row * n_columns,
        lambda: f"A scalogram of {n_rows:,} × {n_columns:,} for an array of shape {x.shape}",
        "Pass fewer or shorter signals at a time, or ask for a smaller shape.",
    )
    plan = plan_image(bank, n_columns)
    pooled = aligned_empty((len(signals), n_rows * per_row, n_columns), np.float32)

    def work(rows: slice, series: NDArray, part: int, n_parts: int) -> None:
        _pool(series, part, n_parts, pooled[rows], *plan[1:])

    run_on_cores(work, signals, plan.points)
    if per_row > 1:
        pooled = pooled.reshape(-1, n_rows, per_row, n_columns).max(axis=2)
    frequencies_hz, times_s = _centres(bank, per_row, n_columns)
    return Scalogram(pooled.reshape(*x.shape[:-1], n_rows, n_columns), frequencies_hz.copy(), times_s.copy())


@lru_cache(maxsize=8)
def _table_bytes(bank: MorseBank) -> float:
    """The plan's tables grow with the number of cycles that each filter's frequency has in the signal."""
    return 40 * float(bank.frequencies_hz.sum()) * bank.n_times / bank.rate_hz


@lru_cache(maxsize=8)
def _centres(bank: MorseBank, per_row: int, n_columns: int) -> tuple[NDArray, NDArray]:
    """The frequency of each row and the time of each column."""
    return (
        np.sqrt(bank.frequencies_hz[::per_row] * bank.frequencies_hz[per_row - 1 :: per_row]),
        np.arange(0.5, n_columns) * (bank.n_times / n_columns / bank.rate_hz),
    )


class _Plan(NamedTuple):
    """Eight neighbouring filters are the lanes of one FFT, whose length is all that their bandwidth needs."""

    points: int
    groups: NDArray  # FFT length, offset of its tables, first term, offset of its gains, number of terms.
    gains: NDArray
    shifts: NDArray  # The phase of each term that puts the first grid point half a step in.
    slots: NDArray  # Where the FFT leaves each grid point, in the order of time, mirrored on by two.
    twiddles: NDArray
    reach: NDArray  # (groups, columns, 2), from `_columns`.
    weights: NDArray


@lru_cache(maxsize=8)
def plan_image(bank: MorseBank, n_columns: int) -> _Plan:
    padded = padded_length(bank.n_times)
    peaks, starts, stops = filter_bins(bank, _CUT)
    groups, parts = [], []
    table_at = gains_at = 0
    for first in range(0, len(peaks), LANES):
        lanes = np.minimum(np.arange(first, first + LANES), len(peaks) - 1)
        needed = max(_MIN_POINTS, _POINTS_A_SPREAD * peaks[first] / 2 / bank.wavelet.spread_cycles)
        length = min(padded, 16 * quick_length(math.ceil(needed / 16)))
        terms = np.arange(starts[lanes[-1]], stops[first])
        slots, twiddles = fft_tables(length)
        point = np.arange(length)
        slots = slots[np.where(point % 2, -1 - point // 2, point // 2)]  # See `series`.
        groups.append((length, table_at, starts[lanes[-1]], gains_at, len(terms)))
        table_at, gains_at = table_at + length, gains_at + len(terms)
        gains = bank.wavelet.response(terms[:, None] / peaks[lanes])
        parts.append(
            (
                np.where(gains > _CUT, gains, 0).astype(np.float32),
                np.exp(0.5j * np.pi / length * terms).view(float).astype(np.float32),
                np.pad(slots, 2, "symmetric"),
                twiddles.view(float).astype(np.float32),
                *_columns(bank.n_times, n_columns, length),
            )
        )
    return _Plan(table_at, np.array(groups), *(np.concatenate(part) for part in zip(*parts, strict=True)))


def _columns(n_times: int, n_columns: int, length: int) -> tuple[NDArray, NDArray]:
    """Where each column lies on a grid of `length` points that spans the padded signal.

    The first array has the first of the four points around its first sample and around its last, counted from
    two points before the grid. The second has the cubic weights of those eight.
    """
    edges = np.arange(n_columns + 1) * n_times // n_columns
    ends = np.stack([edges[:-1], np.maximum(edges[:-1], edges[1:] - 1)], axis=1)
    below, t = np.divmod((ends + 0.5) * (length / padded_length(n_times)) - 0.5, 1)
    a, b, c, d = t + 1, t, t - 1, t - 2
    weights = np.stack([-b * c * d / 6, a * c * d / 2, -a * b * d / 2, a * b * c / 6], axis=-1)
    return (below + 1).astype(np.uint32)[None], weights.reshape(1, -1, 8).astype(np.float32)


@kernel(fastmath=FAST_MATH)
def _pool(
    series: NDArray,
    part: int,
    n_parts: int,
    out: NDArray,
    groups: NDArray,
    gains: NDArray,
    shifts: NDArray,
    slots: NDArray,
    twiddles: NDArray,
    reach: NDArray,
    weights: NDArray,
) -> None:
    n_filters, n_columns = out.shape[1:]
    longest = groups[0, 0] + 4
    z, powers, cells = _scratch(longest * PARTS), _scratch(longest * LANES), _scratch(n_columns * LANES)
    for signal in range(len(series)):
        # Squares in single precision would overflow or vanish in some units, so work near 1.
        terms, scale = series[signal], 1e-300
        for term in terms[1:]:
            scale += abs(term)
        for group in range(len(groups)):
            # The groups get cheaper in turn, so dealing them back and forth evens the parts out.
            if min(group % (2 * n_parts), (-1 - group) % (2 * n_parts)) != part:
                continue
            length, table_at, first, gains_at, n_terms = groups[group]
            for i in range(length * PARTS):
                z[i] = 0
            folded, order, band = first % length, slots[table_at + 4 * group :], terms[first:]
            for i in range(n_terms):
                value = load_reals(gains, gains_at + i) * load_repeated(shifts, gains_at + i)
                store(z, folded, load(z, folded) + value * (band[i] / scale))
                folded = folded + 1 if folded + 1 < length else 0
            inverse_fft(z, length, twiddles[2 * table_at :])

            for i in range(length + 4):
                store(powers, i, real_parts(power(load(z, order[i]))))
            for c in range(n_columns):
                start, end, weight = reach[group, c, 0], reach[group, c, 1], weights[group, c]
                head, tail = load_line(powers, start) * weight[0], load_line(powers, end) * weight[4]
                for i in range(1, 4):
                    head = load_line(powers, start + i) * weight[i] + head
                    tail = load_line(powers, end + i) * weight[4 + i] + tail
                # Beside a null the cubic can dip below zero, which a logarithm could not take.
                largest = maximum(maximum(head, tail), load_line(powers, start + 1) * 1e-4)
                for i in range(start + 2, end + 2):
                    largest = maximum(largest, load_line(powers, i))
                store(cells, c, square_root(largest) * scale)

            top, n_lanes = group * LANES, min(LANES, n_filters - group * LANES)
            n_whole = n_columns // LANES * LANES if n_lanes == LANES else 0
            for c in range(0, n_whole, LANES):
                store_transposed(out, (signal * n_filters + top) * n_columns + c, n_columns, cells, c)
            for lane in range(n_lanes):
                for c in range(n_whole, n_columns):
                    out[signal, top + lane, np.uint64(c)] = cells[np.uint64(c * LANES + lane)]


@kernel()
def _scratch(size: int) -> NDArray[np.float32]:
    """`aligned_empty` for a kernel. Calling that from Python would add a tenth to a short signal's time."""
    raw = np.empty(size + PARTS, np.float32)
    return raw[-np.int64(raw.ctypes.data // 4) % PARTS :]
