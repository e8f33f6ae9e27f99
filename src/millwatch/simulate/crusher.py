"""A toothed double-roll crusher, heard by an accelerometer on each bearing and by a microphone."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from millwatch.simulate.mechanics import (
    RATE_HZ,
    Background,
    Contact,
    Resonances,
    Simulated,
    Tones,
    gain,
    n_samples,
)

_ROLL_HZ = 12.2 / 60
_TEETH = 16
_FRAME_MODES_HZ = np.array([140.0, 260.0, 410.0, 620.0, 880.0, 1500.0, 2400.0, 3500.0])
_FRAME_WEIGHTS = np.array(
    [
        [0.5, 0.9, 1.0, 0.8, 0.9, 0.6, 0.5, 0.4],
        [0.6, -0.7, 0.9, -1.0, 0.7, -0.5, 0.6, -0.3],
        [0.3, 0.5, -0.6, 0.7, 0.6, 0.5, -0.4, 0.4],
    ]
)
_DRIVE_ORDERS = np.array([71.0, 142.0, 295.0, 1207.0, 2414.0])  # The motor, twice it, its hum, the gear mesh.
_DRIVE_AMPLITUDES = np.array([0.002, 0.001, 0.0015, 0.003, 0.0015])
_BLOW = 0.02
_HEADROOM = 0.4
_NOISE = 0.003
_LONGEST_BLOW = RATE_HZ // 2

# The paths by which a blow enters the frame, by how long its contact lasts.
_BRITTLE, _STONE, _STEEL = range(3)


class Crusher:
    """One run of the crusher. Gain, resonances, speed and noise are drawn anew for each run.

    Coal gives a run of small cracks at 100 to 1,000 Hz, with a large lump or a hard stone now and then. Wood
    gives single, larger bursts in the same band. Iron bounces on each passing tooth: short, broadband, and
    no louder than the others.

    Parameters
    ----------
    seed
        Decides the run.
    noise_db
        The background noise, relative to its usual level of about 10 dB under flowing coal.

    Examples
    --------
    >>> Crusher(seed=1).run(2.0, coal=True, iron=True).samples.shape
    (3, 20480)
    """

    channel_names = ("drive_end", "free_end", "microphone")

    def __init__(self, seed: int | np.random.SeedSequence = 0, *, noise_db: float = 0) -> None:
        rng = self._rng = np.random.default_rng(seed)
        roll_hz = _ROLL_HZ * rng.normal(1, 0.03)
        self._tooth_s = 1 / (roll_hz * _TEETH)
        self._gain = _HEADROOM * gain(rng.normal(0, 3) + rng.normal(0, 1, (3, 1)))
        self._noise = _NOISE * gain(noise_db + rng.normal(0, 1.5) + rng.normal(0, 1, (3, 1)))
        self._frame = Resonances(
            _FRAME_MODES_HZ * rng.normal(1, 0.02) * rng.normal(1, 0.01, len(_FRAME_MODES_HZ)),
            _FRAME_WEIGHTS * gain(rng.normal(0, 1, _FRAME_WEIGHTS.shape)),
        )
        amplitudes = _DRIVE_AMPLITUDES * gain(rng.normal(0, 2, (3, len(_DRIVE_ORDERS))))
        self._drive = Tones(roll_hz * _DRIVE_ORDERS, amplitudes, rng)
        self._background = Background(3, rng)
        self._brittle, self._stone = Contact(), Contact()
        self._brittle_hz = 900 * rng.normal(1, 0.1)
        self._coal_rate_hz = 25 * rng.lognormal(0, 0.25)
        self._flow = 0.0
        self._spill = np.zeros((3, _LONGEST_BLOW))
        # The time to the next blow of each feed that is in the crusher, and the size of the present piece.
        self._pieces: dict[str, tuple[float, float]] = {}

    def run(
        self, duration_s: float, *, coal: bool = False, wood: bool = False, iron: bool = False
    ) -> Simulated:
        """The next `duration_s` of the run, with any mix of feeds. With none, the crusher idles."""
        n_times = n_samples(duration_s)
        force = np.zeros((3, n_times + _LONGEST_BLOW))
        force[:, :_LONGEST_BLOW] = self._spill
        if coal:
            self._add_coal(force, n_times)
        for start, size in self._beats("wood", wood, n_times, period_s=0.6, jitter=0.3):
            self._add_split(force[_BRITTLE, start:], size)
        for start, size in self._beats("iron", iron, n_times, period_s=self._tooth_s, jitter=0.12):
            self._add_bounce(force[_STEEL, start:], size)
        self._spill = force[:, n_times:].copy()

        brittle, stone, steel = _BLOW * force[:, :n_times]
        blows = self._brittle(brittle, self._brittle_hz) + self._stone(stone, 1600) + steel
        clean = self._gain * self._frame(blows, damping=0.04)
        idle = self._gain * (self._drive(n_times) + self._noise * self._background(n_times))
        return Simulated(clean + idle, clean, RATE_HZ, self.channel_names)

    def next_piece(self) -> None:
        """Let the wood or iron that is fed from now on be another piece, of another size."""
        self._pieces.clear()

    def _add_coal(self, force: NDArray[np.float64], n_times: int) -> None:
        rng = self._rng
        for start in range(0, n_times, RATE_HZ):
            length = min(RATE_HZ, n_times - start)
            # The belt's load wanders, with a memory of about 5 s.
            kept = np.exp(-length / RATE_HZ / 5)
            self._flow = kept * self._flow + np.sqrt(1 - kept**2) * rng.normal(0, 0.3)
            lumps = rng.poisson(self._coal_rate_hz * np.exp(self._flow) * length / RATE_HZ)
            # A lump fails in four cracks within a few milliseconds.
            times = start + rng.integers(length, size=(lumps, 1)) + rng.integers(60, size=(lumps, 4))
            np.add.at(
                force[_BRITTLE], times, rng.lognormal(-0.7, 0.55, (lumps, 1)) * rng.normal(size=(lumps, 4))
            )
            stones = rng.poisson(0.2 * length / RATE_HZ)
            np.add.at(force[_STONE], start + rng.integers(length, size=stones), rng.lognormal(0, 0.4, stones))

    def _beats(
        self, feed: str, present: bool, n_times: int, period_s: float, jitter: float
    ) -> Iterator[tuple[int, float]]:
        """The first sample and the size of each roughly periodic blow. The first falls as the piece enters."""
        if not present:
            self._pieces.pop(feed, None)
            return
        time_s, size = self._pieces.get(feed) or (0.0, self._rng.lognormal(0, 0.25))
        while time_s * RATE_HZ < n_times:
            yield int(time_s * RATE_HZ), size * self._rng.lognormal(0, 0.35)
            time_s += period_s * self._rng.lognormal(0, jitter)
        self._pieces[feed] = time_s - n_times / RATE_HZ, size

    def _add_split(self, force: NDArray[np.float64], size: float) -> None:
        """Fibres tear one after another, for some tens of milliseconds."""
        fading = self._rng.uniform(0.008, 0.04) * RATE_HZ
        times = np.minimum(self._rng.exponential(fading, 30).astype(int), _LONGEST_BLOW - 1)
        np.add.at(force, times, 1.7 * size * np.exp(-times / fading) * self._rng.normal(size=len(times)))

    def _add_bounce(self, force: NDArray[np.float64], size: float) -> None:
        """A blow and two rebounds, each sooner and weaker by the coefficient of restitution."""
        shrinking = self._rng.uniform(0.35, 0.6) ** np.arange(3)
        times = (self._rng.uniform(0.03, 0.07) * RATE_HZ * (np.cumsum(shrinking) - 1)).astype(int)
        force[times] += size * shrinking * self._rng.choice([-1, 1])
