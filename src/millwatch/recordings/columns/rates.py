"""Deciding a recording's sample rate: from its time column, else its header, else the user, else a likely name."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path

from millwatch.errors import MillwatchError
from millwatch.recordings.columns.choosing import full_name
from millwatch.recordings.columns.header_facts import agreed
from millwatch.recordings.columns.kinds import Survey
from millwatch.recordings.columns.starts import lag_s
from millwatch.recordings.columns.time_axis import Spacing, spacing, tidy, unit_s
from millwatch.recordings.read_errors import tell
from millwatch.recordings.table import Rate

_SAME = 1e-3
_GIVEN = "--rate"
# `FS` may be a full scale, which reaches 20 V or 16 g. No vibration is sampled so slowly, so the user must confirm it.
_LOWEST_GUESS_HZ = 20.0


class NoRateError(MillwatchError):
    """The file gives no rate that can be trusted, though its samples can be read."""


def rate_of(path: Path, channels: Sequence[tuple[Survey, int]], given_hz: float | None) -> Rate:
    """Return the sample rate that the chosen columns share. `given_hz` is the rate that the user gave, if any."""
    measured: dict[tuple[int, int], Spacing] = {}
    found: dict[tuple[object, ...], Rate] = {}
    for survey, i in channels:
        in_file = survey.table.columns[i].rates + survey.rates
        axes = survey.axes_of(i)
        for j in axes:
            if (id(survey), j) not in measured:
                blocks = survey.table.scan([j], f"Checking the time in {path.name}")
                measured[id(survey), j] = spacing(blocks, period=survey.periods.get(j))
        if (key := (id(survey), in_file, *axes)) not in found:
            found[key] = _rate(survey, {j: measured[id(survey), j] for j in axes}, in_file, given_hz)
    rate, *others = found.values()
    if any(not math.isclose(other.hz, rate.hz, rel_tol=_SAME) for other in others):
        listed = ", ".join(sorted({f"{other.hz:g} Hz" for other in found.values()}))
        raise NoRateError(
            f"its channels have different rates ({listed}). Choose channels of one rate with --channels."
        )
    _check_together(channels, rate.hz)
    if given_hz:
        survey, i = channels[0]
        _warn_of_other_rate(path, rate, given_hz, survey.table.columns[i].rates)
    return rate


def _check_together(channels: Sequence[tuple[Survey, int]], rate_hz: float) -> None:
    for other in channels[1:]:
        if lag := lag_s(channels[0], other, rate_hz):
            raise NoRateError(
                f"its channels do not start together: '{full_name(other)}' begins {abs(lag):.4g} s "
                f"{'after' if lag > 0 else 'before'} '{full_name(channels[0])}'. Choose channels that do with "
                "--channels."
            )


def _warn_of_other_rate(path: Path, rate: Rate, given_hz: float, in_file: Sequence[Rate]) -> None:
    """Warn if the file's rate overrides the user's, or the user's overrides a guess from the file."""
    if not math.isclose(given_hz, rate.hz, rel_tol=0.01):
        tell(path, f"it is read at {rate.hz:g} Hz, from {rate.source}, not at the {given_hz:g} Hz given.")
    elif (
        rate.source == _GIVEN
        and (guess := agreed(in_file))
        and not math.isclose(guess.hz, given_hz, rel_tol=0.01)
    ):
        tell(path, f"it is read at the {given_hz:g} Hz given, not at {guess.hz:g} Hz from {guess.source}.")


class _Axis:
    """A column of time or an index, beside the rates that the header and the user give."""

    def __init__(
        self, survey: Survey, j: int, spacing: Spacing, header: Rate | None, given: Rate | None
    ) -> None:
        self.column, kind = survey.table.columns[j], survey.kinds[j]
        self.name = f"the {kind} column" + (f" '{self.column.name}'" if self.column.name else "")
        self.spacing, self.header, self.given = spacing, header, given
        self.is_time = kind == "time"
        self.has_step = self.is_time and 1e-18 < spacing.step < 1e18
        others = [rate for rate in (header, given) if rate]
        size = unit_s(self.column, spacing.first, spacing.step, others) if self.has_step else None
        self.hz = 1 / (spacing.step * size) if size else None

    @property
    def lacks_unit(self) -> bool:
        return self.has_step and not self.hz

    @property
    def shortfall(self) -> str:
        """Why this column of time gives no rate."""
        if not self.lacks_unit:
            return f"{self.name} is too coarse to give the rate"
        return (
            f"{self.name} states no unit: in seconds its steps mean {1 / self.spacing.step:.6g} Hz, "
            f"and in milliseconds {1e3 / self.spacing.step:.6g} Hz"
        )


def _gaps_are_refused(axis: _Axis) -> Rate | None:
    gap = axis.spacing.gap
    if not gap or not (axis.is_time or gap.startswith("jumps")):
        return None
    # A rate that accounts for every sample shows that the long steps are only rounding.
    if axis.hz and axis.given and abs(axis.given.hz / axis.hz - 1) * axis.spacing.n_steps < 0.5:
        return axis.given
    raise NoRateError(
        f"{axis.name} {gap}, so the samples are not evenly spaced. Save each unbroken segment as a file."
    )


def _jitter_needs_the_given_rate(axis: _Axis) -> Rate | None:
    if not (axis.is_time and axis.spacing.jitter):
        return None
    if axis.given and (axis.hz is None or math.isclose(axis.hz, axis.given.hz, rel_tol=0.005)):
        return axis.given
    mean = f" (its mean is {axis.hz:.6g} Hz)" if axis.hz else ""
    raise NoRateError(
        f"{axis.name} is uneven: it {axis.spacing.jitter}. If only the time stamps jitter and no sample is "
        f"missing, give the true rate with --rate{mean}."
    )


def _a_header_that_agrees_is_exact(axis: _Axis) -> Rate | None:
    header = axis.header
    if (
        axis.hz
        and header
        and not header.from_step
        and math.isclose(header.hz, axis.hz, rel_tol=axis.spacing.doubt)
    ):
        return header
    return None


def _precise_time_gives_the_rate(axis: _Axis) -> Rate | None:
    """A time column must give the rate to 2 %, or to 0.2 % if it is to override a header or the user."""
    doubt = axis.spacing.doubt
    if axis.hz and doubt < (0.002 if axis.header or axis.given else 0.02):
        return Rate(tidy(axis.hz, doubt), axis.name)
    return None


def _a_given_rate_must_fit_some_unit(axis: _Axis) -> None:
    """Whole steps and a column without a name are exempt, since they may only count the samples, or not be time at
    all.
    """
    if axis.lacks_unit and axis.given and not axis.header and axis.column.name and axis.spacing.step < 0.99:
        raise NoRateError(
            f"{axis.shortfall}, not the {axis.given.hz:g} Hz given. Give one of those with --rate."
        )


# In this order, each rule gives the rate, refuses the file, or leaves the axis to the next.
_RULES: tuple[Callable[[_Axis], Rate | None], ...] = (
    _gaps_are_refused,
    _jitter_needs_the_given_rate,
    _a_header_that_agrees_is_exact,
    _precise_time_gives_the_rate,
    _a_given_rate_must_fit_some_unit,
)


def _rate(
    survey: Survey, spacings: dict[int, Spacing], in_file: Sequence[Rate], given_hz: float | None
) -> Rate:
    """Return the rate from the first time column that gives one, else the header's rate, else the user's."""
    stated = [rate for rate in in_file if not rate.is_guess]
    guesses = [] if given_hz else [rate for rate in in_file if rate.hz > _LOWEST_GUESS_HZ]
    header, given = agreed(stated or guesses), Rate(given_hz, _GIVEN) if given_hz else None
    axes = [_Axis(survey, j, each, header, given) for j, each in spacings.items()]
    axes.sort(key=lambda axis: axis.lacks_unit)
    if rate := next(filter(None, (rule(axis) for axis in axes for rule in _RULES)), header or given):
        return rate
    if guess := agreed(in_file):
        cause = (
            f"{guess.source} would mean {guess.hz:g} Hz, but it may be something else, such as a full scale"
        )
    elif in_file:
        cause = "the file states several rates: " + " and ".join(
            f"{r.hz:g} Hz ({r.source})" for r in in_file[:3]
        )
    else:
        cause = axes[-1].shortfall if axes and axes[-1].is_time else "the file states no sample rate"
    raise NoRateError(f"{cause}. Give the rate with --rate HZ, or in a manifest's rate_hz column.")
