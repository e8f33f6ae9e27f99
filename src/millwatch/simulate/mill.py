"""A laboratory ball mill, heard by one accelerometer on its shell."""

import numpy as np
from numpy.typing import NDArray

from millwatch.dsp.signals import positive
from millwatch.errors import MillwatchError
from millwatch.simulate.mechanics import (
    RATE_HZ,
    Background,
    Contact,
    Din,
    Resonances,
    Simulated,
    Tones,
    gain,
    n_samples,
)

LOAD_STATES = {"underload": (10.0, 20.0), "normal": (20.0, 40.0), "overload": (40.0, 60.0)}
"""The fill of each state, in per cent of the mill's volume, balls included."""

_DIAMETER_M = 0.305
_SHARE_OF_CRITICAL_SPEED = 0.91
_SHELL_MODES_HZ = np.array([190.0, 430.0, 760.0, 1250.0, 1900.0, 2700.0, 3600.0])
_DRIVE_ORDERS = np.array([21.0, 42.0, 126.0, 252.0, 378.0])  # The motor, twice it, and the gear mesh.
_DRIVE_AMPLITUDES = np.array([0.0015, 0.001, 0.002, 0.001, 0.0005])
_IMPACT = 0.01
_NOISE = 0.004


class Mill:
    """One run of a simulated laboratory ball mill. The gain, resonances, speed, ore and noise are drawn for each run.

    Balls strike at random times and ring the shell. Ore cushions them: each impact is weaker and lasts longer,
    and the shell is damped more, so the mill gets quieter and its high frequencies fall most.

    Parameters
    ----------
    seed
        Decides all that is random about the run.
    balls_pct
        The ball charge, in per cent of the volume. It sets how often the shell is struck. The rest of the
        fill is ore.
    noise_db
        The background noise, relative to its usual level of about 10 dB under the normally loaded mill.
    hum_db, neighbour_db
        Mains hum, and the din of another mill, relative to that same usual level. By default there is neither.
    neighbour_size
        The other mill's size over this one's, which divides its frequencies.

    Examples
    --------
    >>> Mill(seed=1).run(2.0, fill_pct=30).samples.shape
    (1, 20480)
    """

    channel_names = ("shell",)

    def __init__(
        self,
        seed: int | np.random.SeedSequence = 0,
        *,
        balls_pct: float = 8,
        noise_db: float = 0,
        hum_db: float | None = None,
        neighbour_db: float | None = None,
        neighbour_size: float = 1.3,
    ) -> None:
        rng = self._rng = np.random.default_rng(seed)
        self._balls_pct = positive("balls_pct", balls_pct)
        self._turns_hz = 42.3 / np.sqrt(_DIAMETER_M) * _SHARE_OF_CRITICAL_SPEED * rng.normal(1, 0.02) / 60
        self._impacts_a_turn = 30 * balls_pct * rng.normal(1, 0.05)
        self._softness = rng.normal(1, 0.04)
        self._gain = gain(rng.normal(0, 3))
        self._noise = _NOISE * gain(noise_db + rng.normal(0, 1.5))
        n_modes = len(_SHELL_MODES_HZ)
        self._shell = Resonances(
            _SHELL_MODES_HZ * rng.normal(1, 0.015) * rng.normal(1, 0.005, n_modes),
            np.sqrt(_SHELL_MODES_HZ / 1000) * gain(rng.normal(0, 0.5, (1, n_modes))),
        )
        amplitudes = _DRIVE_AMPLITUDES * gain(rng.normal(0, 2, (1, len(_DRIVE_ORDERS))))
        self._drive = Tones(self._turns_hz * _DRIVE_ORDERS, amplitudes, rng)
        self._contact = Contact()
        self._background = Background(1, rng)
        self._turn = rng.random()
        self._hum = None if hum_db is None else _hum(_NOISE * gain(hum_db + rng.normal(0, 1.5)), rng)
        self._neighbour = None
        if neighbour_db is not None:
            other = Mill(int(rng.integers(1 << 32))).run(10, rng.uniform(15, 50)).clean[0]
            rms = _NOISE * gain(neighbour_db + rng.normal(0, 1.5))
            self._neighbour = Din(other, positive("neighbour_size", neighbour_size), rms, rng)

    def run(self, duration_s: float, fill_pct: float) -> Simulated:
        """Simulate the next `duration_s` seconds, at a fill in per cent that counts balls and ore together."""
        if not self._balls_pct <= fill_pct <= 100:
            raise MillwatchError(
                f"fill_pct must lie between the ball charge, {self._balls_pct:g}, and 100, not {fill_pct!r}."
            )
        rng = self._rng
        n_times = n_samples(duration_s)
        turns = self._turns_hz * n_times / RATE_HZ
        cushion = self._softness * (fill_pct - self._balls_pct) / self._balls_pct

        times = rng.integers(n_times, size=rng.poisson(self._impacts_a_turn * turns))
        # The sensor turns with the shell, and hears most as it passes under the toe of the charge.
        nearness = 1 + 0.5 * np.cos(2 * np.pi * (self._turn + turns * times / n_times))
        impacts = nearness * rng.gamma(2, 0.5, len(times)) * rng.choice([-1, 1], len(times))
        force = np.bincount(times, impacts * _IMPACT / (1 + cushion / 8), minlength=n_times).astype(
            np.float64
        )
        self._turn = (self._turn + turns) % 1

        ringing = self._shell(self._contact(force, 4000 / (1 + cushion)), damping=0.01 * (1 + cushion / 2.5))
        clean = self._gain * (ringing + self._drive(n_times))
        return self._heard(clean)

    def stand(self, duration_s: float) -> Simulated:
        """Simulate the next `duration_s` seconds with the mill stopped, and the plant around it running."""
        return self._heard(np.zeros((1, n_samples(duration_s))))

    def _heard(self, clean: NDArray[np.float64]) -> Simulated:
        n_times = clean.shape[1]
        noise = self._noise * self._background(n_times)
        if self._hum:
            noise += self._hum(n_times)
        if self._neighbour:
            noise += self._neighbour(n_times)
        return Simulated(clean + self._gain * noise, clean, RATE_HZ, self.channel_names)


def _hum(rms: NDArray[np.float64], rng: np.random.Generator) -> Tones:
    """Twelve harmonics of 50 Hz, each weaker by its number."""
    orders = np.arange(1.0, 13)
    amplitudes = gain(rng.normal(0, 2, (1, len(orders)))) / orders
    return Tones(50 * orders, amplitudes * rms * np.sqrt(2) / np.linalg.norm(amplitudes), rng)
