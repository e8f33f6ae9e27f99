"""A mill's speed and the angles of its charge, as every output shows them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from millwatch.rotation.angles import BIN_DEG, difference_deg
from millwatch.rotation.marks import Reference, critical_rpm
from millwatch.rotation.profile import mean_profile
from millwatch.rotation.tracker import Turn

KEPT = ("rpm", "toe_deg", "shoulder_deg", "impact_deg", "liner_impacts")
"""The values that each reading and the journal carry."""


@dataclass(frozen=True)
class Charge:
    """The angles and impacts over the last ten turns, and the speed of the last one. None means not measurable."""

    rpm: float | None = None
    critical_speed_pct: float | None = None
    toe_deg: float | None = None
    toe_spread_deg: float | None = None
    shoulder_deg: float | None = None
    shoulder_spread_deg: float | None = None
    impact_deg: float | None = None
    liner_impacts: float | None = None
    """The mean number for each turn."""
    reference: str | None = None
    turns: Sequence[Turn] = field(default=(), repr=False, compare=False)
    offset_deg: float = field(default=0, repr=False)

    @classmethod
    def of(cls, turns: Sequence[Turn], diameter_m: float | None, offset_deg: float) -> Self:
        last = turns[-1]
        offset_deg = 0 if last.reference == Reference.SOUND else offset_deg
        from_toe = [difference_deg(turn.impact_deg, last.toe_smoothed_deg) for turn in turns]
        values = {
            "rpm": last.rpm,
            "critical_speed_pct": 100 * last.rpm / critical_rpm(diameter_m) if diameter_m else math.nan,
            "toe_deg": (last.toe_smoothed_deg + offset_deg) % 360,
            "toe_spread_deg": last.toe_spread_deg,
            "shoulder_deg": (last.shoulder_smoothed_deg + offset_deg) % 360,
            "shoulder_spread_deg": last.shoulder_spread_deg,
            "impact_deg": (last.toe_smoothed_deg + _mean(from_toe) + offset_deg) % 360,
            "liner_impacts": _mean([turn.liner_impacts for turn in turns]),
        }
        known: dict[str, Any] = {name: None if math.isnan(x) else x for name, x in values.items()}
        return cls(**known, reference=last.reference.value, turns=turns, offset_deg=offset_deg)

    def values(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("turns", "offset_deg")}

    def polar(self) -> dict[str, list[Any]]:
        """Return the polar plot's points: (angle, amplitude) for the vibration, and (angle, dB) for the impacts."""
        profiles = [turn.profile for turn in self.turns if turn.profile]
        if not profiles:
            return {"vibration": [], "strikes": []}
        vibration = np.column_stack([BIN_DEG, mean_profile(profiles)[0]])
        strikes = np.vstack([np.column_stack([p.strikes_deg, p.strikes.strengths_db]) for p in profiles])
        pairs = {"vibration": vibration, "strikes": strikes}
        return {name: (x + np.array([self.offset_deg, 0])).round(2).tolist() for name, x in pairs.items()}


def _mean(values: Sequence[Any]) -> float:
    known = [float(value) for value in values if not math.isnan(value)]
    return sum(known) / len(known) if known else math.nan
