"""Load states as ranges of the level."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from millwatch.errors import MillwatchError
from millwatch.methods.level_training import COVERAGE
from millwatch.model.labels import Role, Roles, stated_roles

Bounds = str | Sequence[float]
Names = str | Sequence[str] | None


def is_plausible(level: float, low: float, high: float) -> bool:
    """Whether a figure can be in the unit of levels from `low` to `high`: within a factor of 2, or near them.

    >>> [is_plausible(level, 26, 33) for level in (0.3, 20, 45, 330)]
    [False, True, True, False]
    """
    margin = (high - low) / 8
    return bool(min(low - margin, low / 2, 2 * low) <= level <= max(high + margin, high / 2, 2 * high))


@dataclass(frozen=True)
class LoadStates:
    """A level on a bound belongs to the state above it."""

    bounds: tuple[float, ...]
    names: tuple[str, ...]
    roles: tuple[Role, ...]

    @classmethod
    def of(cls, bounds: Bounds, names: Names = None, roles: Roles | None = None) -> Self:
        """Either may be text with commas. Two bounds give `underload`, `normal` and `overload` by default.

        A state that `roles` does not name has the role that its spelling suggests.
        """
        try:
            values = tuple(map(float, bounds.split(",") if isinstance(bounds, str) else bounds))
        except (TypeError, ValueError):
            values = ()
        if not (values and np.isfinite(values).all() and (np.diff(values) > 0).all()):
            raise MillwatchError(f"The bounds must be rising numbers, such as 20,40, not {bounds!r}.")
        if names is None:
            between = (f"{low:g} to {high:g}" for low, high in pairwise(values))
            names = (f"under {values[0]:g}", *between, f"{values[-1]:g} and over")
            names = ("underload", "normal", "overload") if len(values) == 2 else names
        given = tuple(name.strip() for name in (names.split(",") if isinstance(names, str) else names))
        if len(set(given) - {""}) != len(given) or len(given) != len(values) + 1:
            raise MillwatchError(
                f"These bounds make {len(values) + 1} states, which need a name each, not {names!r}."
            )
        stated = stated_roles(given, roles or {}, has_levels=True)
        return cls(values, given, tuple(stated.get(name, Role.OTHER) for name in given))

    @property
    def roles_by_name(self) -> dict[str, Role]:
        return dict(zip(self.names, self.roles, strict=True))

    def within(self, levels: ArrayLike) -> Self:
        """Refuse bounds in another unit than the levels. They may lie beyond those: crash stops are at usual fills."""
        low, high = np.min(levels), np.max(levels)
        if not any(is_plausible(bound, low, high) for bound in self.bounds):
            listed = ", ".join(f"{bound:g}" for bound in self.bounds)
            raise MillwatchError(
                f"The bounds {listed} lie outside the recorded levels, {low:g} to {high:g}. Give them in that unit."
            )
        return self

    def index(self, levels: NDArray[np.float64]) -> NDArray[np.intp]:
        return np.searchsorted(self.bounds, levels, side="right")

    def probabilities(self, intervals: NDArray[np.float64]) -> NDArray[np.float64]:
        """Of each state, from rows (level, low, high), taking the error as normal."""
        from scipy.special import ndtr, ndtri

        sd = (intervals[:, 2:] - intervals[:, :1]) / ndtri(0.5 + COVERAGE / 2) + 1e-300
        return np.diff(ndtr((np.array(self.bounds) - intervals[:, :1]) / sd), prepend=0, append=1, axis=1)
