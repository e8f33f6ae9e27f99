"""Aligning the recordings' clock with the historian's, from the user's options and from the signal itself."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, tzinfo

import numpy as np
from numpy.typing import NDArray

from millwatch.errors import MillwatchError
from millwatch.model.training.historian.lag import LAGS_S, Array, Fits, Moments
from millwatch.recordings.clock.spans import span_text
from millwatch.recordings.clock.zones import Seconds, offsets_at, time_of
from millwatch.recordings.historian.tag import Tag
from millwatch.wording import listed

log = logging.getLogger("millwatch")

_NO_LAG = int(np.flatnonzero(LAGS_S == 0)[0])
# Fits are compared by the share of the tag's variance that they leave unexplained. This constant is added to each, so
# that the ratios between nearly perfect fits do not count.
_PERFECT = 0.002
_AS_GOOD, _BETTER, _FAR_BETTER = 1.2, 1.4, 3.0
# The signal follows the tag if it leaves at most this share of the variance unexplained.
_FOLLOWS = 0.6
# A gain in fit that is too large to be chance, however few the windows.
_CLEAR_GAIN = 0.05
_ENOUGH_MOMENTS = 100


@dataclass(frozen=True)
class Alignment:
    """One way to put the windows and the historian's tags on one axis of time."""

    times_s: Seconds
    """The middle of each window, by the recordings' clock. NaN where it is not known."""
    zone: tzinfo | None
    """In which the historian's times are read."""
    lag_s: float = 0.0
    """How far the historian's clock is ahead."""
    fixed: str | None = None
    """`recordings` or `historian`, if that clock is taken for UTC though the user's zone has summer time."""


def alignments(
    given: Alignment, walls_s: Seconds, zone: tzinfo | None, *, export_states_zone: bool
) -> list[Alignment]:
    """Return `given`, and the alignments in which one clock ignores a change of summer time. No single lag corrects
    that.

    `walls_s` has the times of windows whose recordings state no zone, which `given` took in `zone`.
    """

    def changes(zone: tzinfo | None) -> bool:
        known_s = np.fmin(given.times_s, walls_s)
        known_s = known_s[~np.isnan(known_s)]
        return zone is not None and bool(
            np.ptp(offsets_at(np.append(known_s - 14_400, known_s + 14_400), zone))
        )

    found = [given]
    if changes(zone) and not np.isnan(walls_s).all():
        found.append(
            replace(given, times_s=np.where(np.isnan(walls_s), given.times_s, walls_s), fixed="recordings")
        )
    if changes(given.zone) and not export_states_zone:
        found.append(replace(given, zone=UTC, fixed="historian"))
    return found


@dataclass(frozen=True)
class Search:
    """Every alignment's fit at every lag. The first alignment is the user's."""

    alignments: list[Alignment]
    fits: list[Fits]
    moments: Moments
    unexplained: Array
    """Shape (n_alignments, n_lags)."""
    name: str

    @classmethod
    def of(cls, found: list[Alignment], moments: Moments, tag_in: Callable[[tzinfo | None], Tag]) -> "Search":
        fits = [Fits.of(moments, each.times_s + each.lag_s, tag_in(each.zone)) for each in found]
        unexplained = np.array([each.errors()[0] for each in fits]) + _PERFECT
        return cls(found, fits, moments, unexplained, tag_in(found[0].zone).name)

    @property
    def best(self) -> tuple[int, int]:
        """The indices of the best alignment and lag. Among equally good fits, no lag is preferred, then whole hours,
        then quarters.
        """
        by_alignment = self.unexplained.min(axis=1)
        index = int(by_alignment.argmin())
        if self.unexplained[0, _NO_LAG] < _BETTER * by_alignment[index] or not np.isfinite(
            by_alignment[index]
        ):
            return 0, _NO_LAG
        own = self.unexplained[index]
        at = min(_dips(own), key=lambda at: abs(LAGS_S[at]))
        for step_s in 3600, 900:
            whole = int(np.abs(LAGS_S - step_s * round(LAGS_S[at] / step_s)).argmin())
            if own[whole] <= _AS_GOOD * own[at]:
                return index, whole
        return index, at

    @property
    def follows(self) -> bool:
        """Whether the signal follows the tag at the best lag."""
        return bool(self.unexplained[self.best] <= _FOLLOWS)

    @property
    def is_clear(self) -> bool:
        """Whether the best fit is good, and better than the user's by more than chance gives."""
        left = self.unexplained[self.best]
        return bool(left <= _FOLLOWS and self.unexplained[0, _NO_LAG] - left >= _CLEAR_GAIN)

    def alignment(self, index: int, at: int) -> Alignment:
        return replace(self.alignments[index], lag_s=self.alignments[index].lag_s + float(LAGS_S[at]))

    def decide(self, walls_s: Seconds) -> Alignment | None:
        """Return the alignment that the signal shows, or None if it shows none. Conflicting evidence is an error
        that asks for --lag.
        """
        index, at = self.best
        self._check_days(index, at, walls_s)
        if not self.follows:
            return None
        if (index, at) == (0, _NO_LAG):
            return self.alignments[0]
        dips = list(_dips(self.unexplained[index]))
        if len(dips) == 1 and self._holds_without_each_part(index, at):
            is_sure = self.is_clear or len(self.moments.rows) >= _ENOUGH_MOMENTS
            return self.alignment(index, at) if is_sure else self.alignments[0]
        if not self.is_clear:
            return self.alignments[0]
        lags = sorted((self.alignment(index, each).lag_s for each in dips), key=abs)
        lags[0] = self.alignment(index, at).lag_s
        raise MillwatchError(
            f"The two clocks seem to differ, but the recordings do not settle by how much: the signal follows "
            f"{self.name} far better with the historian {' or '.join(map(ahead, lags[:3]))}. Check both clocks, and "
            f"give --lag {span_text(lags[0], '')}, or --lag 0 if they agree."
        )

    def _holds_without_each_part(self, index: int, at: int) -> bool:
        """Whether the lag stays best with any one day left out. A held-out day then cannot have decided the lag that
        it is scored with.
        """
        fits = self.fits[index]
        for part in range(fits.n_parts):
            left = fits.errors(np.arange(fits.n_parts) != part)[0] + _PERFECT
            if np.isfinite(left[at]) and left[at] > _BETTER * left.min():
                return False
        return True

    def _check_days(self, index: int, at: int, walls_s: Seconds) -> None:
        """Refuse a day that fits badly at the common lag, and as well as the others at another."""
        fits = self.fits[index]
        if not self.moments.are_days:
            return
        days = [fits.errors(slice(part, part + 1)) for part in range(fits.n_parts)]
        judged = [error[at] for left, error in days if left[at] <= _FOLLOWS]
        odd = {}
        for part, (left, error) in zip(np.unique(self.moments.parts), days, strict=True):
            own = int(left.argmin())
            is_apart = abs(LAGS_S[own] - LAGS_S[at]) >= 600 and np.isfinite(left[at])
            if judged and is_apart and left[at] > _FAR_BETTER * left[own] + _CLEAR_GAIN:
                usual = min(judged)
                if left[own] <= _FOLLOWS / 2 and error[own] <= 2 * usual and error[at] > _FAR_BETTER * usual:
                    first_s = walls_s[self.moments.rows[self.moments.parts == part][0]]
                    odd[f"{time_of(first_s):%Y-%m-%d}"] = self.alignment(index, own).lag_s
        if odd:
            remedy = (
                "If summer time began or ended, give the plant's zone with --timezone. If a clock was set"
                if self.alignments[0].zone is None
                else "If a clock was set"
            )
            raise MillwatchError(
                f"The two clocks do not keep step. The historian is {ahead(next(iter(odd.values())))} on "
                f"{listed(odd)}, and {ahead(self.alignment(index, at).lag_s)} on other days. {remedy}, use the days "
                "before or after that, or list the true times in a manifest. To join them as they are, give --lag 0."
            )


def _dips(unexplained: Array) -> Iterator[int]:
    """Yield the best lag, and any separate one that fits as well. A tag that repeats itself has several."""
    least = unexplained.min()
    dips = np.cumsum(unexplained > _BETTER * least)
    for dip in np.unique(dips[unexplained <= _AS_GOOD * least]):
        yield int(np.where(dips == dip, unexplained, np.inf).argmin())


def ahead(lag_s: float) -> str:
    return f"{span_text(abs(lag_s))} {'ahead' if lag_s > 0 else 'behind'}" if lag_s else "on time"


def finding(
    found: Alignment, name: str, zone: tzinfo | None, rows: NDArray[np.intp], *, are_naive: bool
) -> tuple[str, str]:
    """Describe how the clocks differ, and give the options that correct it. `zone` is the zone that the user gave."""
    if found.fixed:
        offset = time_of(0, -found.lag_s if found.fixed == "recordings" else found.lag_s)
        kept, is_whole = offset.tzname() or "", found.lag_s % 900 == 0
        if found.fixed == "recordings":
            options = f"--timezone {kept} --historian-timezone {found.zone}"
            if not is_whole:
                options = (
                    f"--timezone UTC --historian-timezone {found.zone} --lag {span_text(found.lag_s, '')}"
                )
            return (
                f"The recordings' times are in {kept}, and not in {zone}, since only then do they fit {name}.",
                options,
            )
        options = f"--historian-timezone {kept if is_whole else 'UTC --lag ' + span_text(found.lag_s, '')}"
        return (
            f"The historian's times are in {kept} all year, since only then does {name} fit the recordings.",
            options,
        )
    text = (
        f"The historian's clock is {ahead(found.lag_s)}{' of' * (found.lag_s > 0)} the recordings' clock, judged by "
        f"how the signal follows {name}."
    )
    options = f"--lag {span_text(found.lag_s, '')}"
    if zone and are_naive and found.lag_s == offsets_at(found.times_s[rows[:1]], zone)[0]:
        return (
            f"{text} So the recordings' times are in UTC.",
            f"--timezone UTC --historian-timezone {found.zone}",
        )
    return text, options
