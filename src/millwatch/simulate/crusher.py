"""A toothed double-roll crusher, heard by an accelerometer on each bearing and by a microphone."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from millwatch.dsp.signals import positive
from millwatch.simulate.foreign_body import Body, tramp_iron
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
_IMPACT = 0.02
_HEADROOM = 0.4
_NOISE = 0.003
_LONGEST_IMPACT = RATE_HZ // 2

# The paths by which an impact enters the frame, by how long its contact lasts.
_BRITTLE, _STONE, _STEEL = range(3)
# Then come the paths that pass the frame by, one to each sensor.
_DIRECT = slice(3, 6)

# How much of a body's own ring reaches each sensor: through the air, and less through its contact with the frame.
_BY_CONTACT, _BY_AIR = np.array([[0.5], [0.5], [1.0]]), np.array([[0.0], [0.0], [1.0]])
_FLAP_MODES_HZ = np.array([730.0, 1180.0, 1930.0, 2870.0, 3950.0])
_HAMMER_MODES_HZ = np.array([1250.0, 2100.0, 3300.0, 4300.0])
_SPIKE = 0.3


class Crusher:
    """One run of the crusher. Gain, resonances, speed and noise are drawn anew for each run.

    Coal gives a run of small cracks at 100 to 1,000 Hz, with a large lump or a hard stone now and then. Wood
    gives single, larger bursts in the same band. Iron bounces on each passing tooth, and is no louder than the
    others. Each piece has its own mass, ring and damping, so some are bright and some are dull.

    Parameters
    ----------
    seed
        Decides the run.
    noise_db
        The background noise, relative to its usual level of about 10 dB under flowing coal.
    iron_kg
        The mass of every piece of iron. By default each has its own, from 0.1 to 10 kg.

    Examples
    --------
    >>> Crusher(seed=1).run(2.0, coal=True, iron=True).samples.shape
    (3, 20480)
    """

    channel_names = ("drive_end", "free_end", "microphone")

    def __init__(
        self, seed: int | np.random.SeedSequence = 0, *, noise_db: float = 0, iron_kg: float | None = None
    ) -> None:
        self._iron_kg = None if iron_kg is None else positive("iron_kg", iron_kg)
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
        self._spill = np.zeros((6, _LONGEST_IMPACT))
        # Bodies have a generator of their own, so that a run's coal does not depend on how they are drawn.
        self._bodies_rng = np.random.default_rng(rng.bit_generator.jumped())  # type: ignore[attr-defined]
        self._iron: Body | None = None
        self._flap = Body.of(3000, _FLAP_MODES_HZ * self._bodies_rng.normal(1, 0.01), 0.01)
        self._hammer = Body.of(4000, _HAMMER_MODES_HZ * self._bodies_rng.lognormal(0, 0.15), 0.005)
        # The time to the next impact of each feed that is in the crusher, and the size of the present piece.
        self._pieces: dict[str, tuple[float, float]] = {}

    def run(
        self,
        duration_s: float,
        *,
        coal: bool = False,
        wood: bool = False,
        iron: bool = False,
        flap: bool = False,
        hammer: bool = False,
        spikes: bool = False,
    ) -> Simulated:
        """The next `duration_s` of the run, with any mix of feeds and nuisances. With none, the crusher idles.

        The nuisances are a loose steel `flap` that bangs on the frame, a `hammer` nearby that only the microphone
        hears, and electrical `spikes` of one sample on every channel.
        """
        n_times = n_samples(duration_s)
        force = np.zeros((6, n_times + _LONGEST_IMPACT))
        force[:, :_LONGEST_IMPACT] = self._spill
        if coal:
            self._add_coal(force, n_times)
        for start, size in self._beats("wood", wood, n_times, period_s=0.6, jitter=0.3):
            self._add_split(force[_BRITTLE, start:], size)
        if iron and "iron" not in self._pieces:
            self._iron = tramp_iron(self._bodies_rng, self._iron_kg)
        for start, size in self._beats("iron", iron, n_times, period_s=self._tooth_s, jitter=0.12):
            self._add_bounce(force[:, start:], size)
        for start, size in self._beats("flap", flap, n_times, period_s=0.35, jitter=0.3):
            _strike(force[:, start:], self._flap, size, 0.5 * size * _BY_CONTACT)
        for start, size in self._beats("hammer", hammer, n_times, period_s=0.5, jitter=0.1):
            _strike(force[:, start:], self._hammer, 0, 3 * size * _BY_AIR)
        self._spill = force[:, n_times:].copy()

        brittle, stone, steel = _IMPACT * force[:3, :n_times]
        forces = self._brittle(brittle, self._brittle_hz) + self._stone(stone, 1600) + steel
        clean = self._gain * (self._frame(forces, damping=0.04) + _IMPACT * force[_DIRECT, :n_times])
        idle = self._gain * (self._drive(n_times) + self._noise * self._background(n_times))
        for start, size in self._beats("spikes", spikes, n_times, period_s=0.3, jitter=0.5):
            idle[:, start] += _SPIKE * size * self._rng.choice([-1, 1])
        return Simulated(clean + idle, clean, RATE_HZ, self.channel_names)

    def next_piece(self) -> None:
        """Let the wood or iron that is fed from now on be another piece."""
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
        """The first sample and the size of each roughly periodic impact. The first falls as the piece enters."""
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
        times = np.minimum(self._rng.exponential(fading, 30).astype(int), _LONGEST_IMPACT - 1)
        np.add.at(force, times, 1.7 * size * np.exp(-times / fading) * self._rng.normal(size=len(times)))

    def _add_bounce(self, force: NDArray[np.float64], size: float) -> None:
        """An impact and two rebounds, each sooner and weaker by the coefficient of restitution."""
        shrinking = self._rng.uniform(0.35, 0.6) ** np.arange(3)
        times = (self._rng.uniform(0.03, 0.07) * RATE_HZ * (np.cumsum(shrinking) - 1)).astype(int)
        assert self._iron is not None
        for start, own in zip(times, size * shrinking * self._rng.choice([-1, 1]), strict=True):
            _strike(force[:, start:], self._iron, own, own * _BY_CONTACT)


def _strike(force: NDArray[np.float64], body: Body, on_frame: float, heard: NDArray[np.float64]) -> None:
    force[_STEEL, : len(body.pulse)] += on_frame * body.pulse
    force[_DIRECT, : len(body.ring)] += heard * body.ring
