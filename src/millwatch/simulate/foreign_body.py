"""Pieces of steel, and the harmless things that ring as they do."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import signal

from millwatch.simulate.mechanics import RATE_HZ

# By Hertz's law, a steel ball of 1 kg at 1 m/s touches steel for 0.18 ms, and that time grows with its diameter.
_CONTACT_HZ_AT_1_KG = 3300.0
_MASSES_KG = (0.1, 10.0)
# The lowest bending mode of 1 kg of steel, from a slender bar to a compact lump.
_LOWEST_MODES_HZ = (300.0, 8000.0)
_BAR_MODES = np.array([1.0, 2.76, 5.40, 8.93])
# From a piece that rings freely to one that is buried in the feed.
_DAMPINGS = (0.002, 0.05)
_HIGHEST_HZ = 0.45 * RATE_HZ
_RING_TIMES = RATE_HZ // 4


@dataclass(frozen=True)
class Body:
    """What one impact of a body sounds like."""

    pulse: NDArray[np.float64]
    """The force on whatever it strikes."""
    ring: NDArray[np.float64]
    """Its own sound, which is silence if all its modes lie above the recorder's band."""

    @classmethod
    def of(cls, contact_hz: float, modes_hz: NDArray[np.float64], damping: float) -> Self:
        unit = signal.unit_impulse(_RING_TIMES)
        softening = signal.butter(2, min(contact_hz, _HIGHEST_HZ), fs=RATE_HZ)
        phases = np.outer(2 * np.pi * modes_hz[modes_hz < _HIGHEST_HZ] / RATE_HZ, np.arange(_RING_TIMES))
        ring = (np.exp(-damping * phases) * np.sin(phases)).sum(axis=0) * np.linspace(1, 0, _RING_TIMES)
        return cls(signal.lfilter(*softening, unit), signal.lfilter(*softening, ring))


def tramp_iron(rng: np.random.Generator, mass_kg: float | None = None) -> Body:
    """A random piece: anything from a bolt, which is bright, to a shovel's tooth, which is as dull as a hard stone."""

    def between(ends: tuple[float, float]) -> float:
        return float(np.exp(rng.uniform(*np.log(ends))))

    length = (mass_kg or between(_MASSES_KG)) ** (1 / 3)
    modes_hz = between(_LOWEST_MODES_HZ) / length * _BAR_MODES * rng.lognormal(0, 0.1, len(_BAR_MODES))
    body = Body.of(_CONTACT_HZ_AT_1_KG / length, modes_hz, between(_DAMPINGS))
    # A heavy piece strikes harder, and a light one rings more for the same impact.
    return Body(body.pulse * length**0.5, body.ring * 0.3 / length**0.5)
