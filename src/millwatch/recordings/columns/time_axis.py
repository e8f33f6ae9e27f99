"""The step and the unit of a time column, and the check that it is even."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from millwatch.recordings.clock.zones import DAY_S
from millwatch.recordings.columns.vocabulary import seconds_in, split_unit
from millwatch.recordings.table import Column, Rate

# The numbers that stand for the dates of this century, in seconds or in days.
UNIX_TIMES, EXCEL_DATES, MATLAB_DATES = (1e9, 4e9), (3.6e4, 7e4), (7.3e5, 7.7e5)
# A time column without a unit is in seconds if that gives this rate or more. In milliseconds it would mean 200 kHz or
# more, which is above the rates at which vibration and sound are recorded.
_SURELY_SECONDS_HZ = 199.0
# A step longer than this shows that the unit is misstated, as when nanoseconds are called seconds.
_LONGEST_STEP_S = DAY_S
_SEGMENT = 1 << 17
_EXACT = 1e-6


@dataclass(frozen=True)
class Spacing:
    """How a column advances: by `step` for each row (0 if it is constant), with the relative uncertainty `doubt`.

    `gap` and `jitter` describe the first place where it is not even.
    """

    first: float
    step: float
    doubt: float
    n_steps: int
    gap: str | None
    jitter: str | None


def resolution(values: NDArray) -> float:
    """The unit of the last digit that the largest of `values` were saved with."""
    ends = np.abs(np.concatenate([values[:64], values[-64:]]))
    top = float(ends.max())
    if top == 0:
        return 0.0
    if values.dtype == np.float32:
        return float(np.spacing(ends.max()))
    # With a fixed number of digits, the values of the highest decade are the coarsest.
    highest = ends[ends >= 10.0 ** math.floor(math.log10(top))]
    ends = highest if len(highest) >= 8 else ends
    noise = 4 * float(np.spacing(top))
    unit = 10.0 ** math.floor(math.log10(top))
    while unit > 8 * noise and np.abs(ends - np.rint(ends / unit) * unit).max() > noise:
        unit /= 10
    # Some programs keep time in single precision, and print more digits than that has.
    was_single = top < 1e38 and np.abs(ends.astype(np.float32) - ends).max() <= unit / 2 + noise
    return max(unit, noise, float(np.spacing(np.float32(top))) if was_single and len(ends) >= 32 else 0)


class _Meter:
    """Measures a column piece by piece, and keeps only the findings of each piece."""

    def __init__(self, period: float | None) -> None:
        self.period = period
        self.rows = self.times = np.empty(0)
        self.n_rows = 0
        self.ends: list[tuple[float, float]] = []
        self.ticks: list[tuple[float, float]] = []
        self.grain = 0.0
        self.is_exact = True
        self.gap: str | None = None
        self.jitter: str | None = None

    def add(self, values: NDArray) -> None:
        first, self.n_rows = self.n_rows, self.n_rows + len(values)
        if self._goes_on_exactly(values, first):  # Then the first and the last value are enough.
            self.grain = max(self.grain, resolution(values))
            rows, values = np.array([first, self.n_rows - 1.0]), values[[0, -1]]
        else:
            known = np.isfinite(values)
            rows, values = first + np.flatnonzero(known).astype(float), values[known]
            if not len(values):
                return
            self.grain = max(self.grain, resolution(values))
        self.rows = rows = np.concatenate([self.rows[-1:], rows])
        times = np.concatenate([self.times[-1:], values])
        self.times = times = np.unwrap(times, period=self.period) if self.period else times
        self.ends += [(rows[0], times[0])] * (not self.ends) + [(rows[-1], times[-1])]
        if len(times) > 1:
            self._judge(rows, times)

    def _goes_on_exactly(self, values: NDArray, first: int) -> bool:
        if self.period or len(values) < 3 or (len(self.rows) and self.rows[-1] != first - 1):
            return False
        steps = values[1:] - values[:-1]
        extremes = np.array([steps.min(), steps.max(), *(values[0] - self.times[-1:])])
        return bool(extremes.min() > 0 and np.ptp(extremes) <= _EXACT * extremes.min())

    def _judge(self, rows: NDArray, times: NDArray) -> None:
        steps = np.diff(times)
        if rows[-1] - rows[0] >= len(rows):
            steps /= np.diff(rows)
        mean = (times[-1] - times[0]) / (rows[-1] - rows[0])
        shortest, longest = steps.min(), steps.max()
        if shortest > 0 and longest - shortest <= _EXACT * mean:
            return
        self.is_exact = False
        if shortest <= 0 < longest:
            moved = np.flatnonzero(steps > 0)[[0, -1]] + 1
            self.ticks += [(rows[i], times[i]) for i in moved]
        usual = float(np.median(steps))
        # Rounding lengthens many steps; lost samples lengthen a few.
        is_rounded = shortest == 0 or np.mean(steps > 1.25 * usual) > 0.02 or self.grain < 0.75 * usual
        slack = 1.01 * self.grain if is_rounded else 0.0
        odd = (steps > max(1.6 * usual, usual + slack)) | (steps < min(0.0, -4 * usual))
        line = times[0] + mean * (rows - rows[0])
        wander = float(np.ptp(times - line))
        if mean < 0 or (odd.any() and _stand_out(steps, odd, usual, slack)):
            at = int(np.argmax(odd))
            what = "goes back" if steps[at] < 0 else "jumps"
            where = f"from {self._show(at)} to {self._show(at + 1)} after sample {rows[at] + 1:.0f}"
            self.gap = self.gap or f"{what} {where}"
        elif odd.any() or wander > 2 * slack + 0.5 * mean + 2e-5 * (times[-1] - times[0]):
            self.jitter = self.jitter or f"has steps from {shortest:.4g} to {longest:.4g}"

    def _show(self, i: int) -> str:
        if self.period != DAY_S:
            return f"{self.times[i]:.13g}"
        minutes, seconds = divmod(self.times[i] % DAY_S, 60)
        return f"{minutes // 60:02.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"


def _stand_out(steps: NDArray, odd: NDArray, usual: float, slack: float) -> bool:
    """Whether the odd steps are breaks in an even column, rather than the tail of its jitter."""
    others = steps[~odd]
    spread = max(float(np.ptp(others)) if others.size else 0.0, slack)
    is_regular = spread <= max(0.3 * usual, 2 * slack)
    return bool(is_regular or np.abs(steps[odd] - usual).max() > 10 * max(spread, np.std(steps)))


@np.errstate(all="ignore")
def spacing(blocks: Iterable[NDArray], *, period: float | None = None) -> Spacing:
    """Measure a column that arrives in blocks of shape (1, k). It may wrap round at `period`."""
    meter = _Meter(period)
    for block in blocks:
        for piece in np.array_split(block[0], max(1, block.shape[1] // _SEGMENT)):
            meter.add(piece)
    (first_row, first), (last_row, last) = meter.ends[0], meter.ends[-1]
    n_steps = int(last_row - first_row)
    if last == first:
        return Spacing(first, 0.0, math.inf, n_steps, meter.gap, None)
    step = (last - first) / n_steps
    doubt = 1e-13 if meter.is_exact and len(meter.ends) == 2 else meter.grain / abs(last - first)
    if 0 < 1.5 * step < meter.grain and meter.ticks:
        # A clock coarser than the samples is exact only at the rows where it ticks.
        (row_a, time_a), (row_b, time_b) = meter.ticks[0], meter.ticks[-1]
        if row_a == row_b:
            return Spacing(first, 0.0, math.inf, n_steps, meter.gap, None)
        step, doubt = (time_b - time_a) / (row_b - row_a), 1 / (row_b - row_a)
    rows, times = np.array(meter.ends).T
    drift = np.ptp(times - step * (rows - first_row))
    jitter = meter.jitter
    if drift > 2 * meter.grain + abs(step) + 1e-4 * abs(last - first):
        jitter = jitter or "changes its step along the way"
    return Spacing(first, step, doubt, n_steps, meter.gap, jitter)


def unit_s(column: Column, first: float, step: float, hints: Sequence[Rate]) -> float | None:
    """Return the unit of a time column in seconds: as written, else the one that fits a rate in `hints` or the
    values.
    """
    if column.declared == "clock":
        return 1.0
    written = seconds_in(column.unit) or seconds_in(split_unit(column.name or "")[1])
    if written and step * written <= _LONGEST_STEP_S:
        return written
    sizes = (1.0, 1e-3, 1e-6, 1e-9)
    for rate in hints:
        for size in sizes:
            if math.isclose(step * size * rate.hz, 1, rel_tol=0.05):
                return size
    if unix := [
        size for size in sizes if UNIX_TIMES[0] < first * size < UNIX_TIMES[1] and 1e-8 < step * size <= 1
    ]:
        return unix[0]
    could_be_days = step < 2e-6 or math.isclose(step * DAY_S, 1, rel_tol=0.01)
    if could_be_days and any(low < first < high for low, high in (EXCEL_DATES, MATLAB_DATES)):
        return DAY_S
    return 1.0 if 0 < step < 1 / _SURELY_SECONDS_HZ else None


def tidy(rate_hz: float, doubt: float) -> float:
    """Round `rate_hz` to a rate that a converter would have been set to, if one lies within the relative error
    `doubt`.

    >>> tidy(25601.2, 3e-4), tidy(12940.0003, 1e-6), tidy(1651.6129, 1e-6)
    (25600.0, 12940.0, 1651.6129)
    """
    reach = rate_hz * min(max(doubt, 2e-7), 1e-3)  # The step may have been kept in single precision.
    near = [round(rate_hz / unit) * unit for unit in (10**power for power in range(9, -1, -1))]
    near = [whole for whole in near if whole and abs(whole - rate_hz) <= reach]
    # Usual rates, such as 2,048, 12,000 and 44,100, have no prime factor above 7.
    usual = [whole for whole in near if 210**40 % whole == 0]
    return float(usual[0] if usual else near[-1] if near else f"{rate_hz:.9g}")
