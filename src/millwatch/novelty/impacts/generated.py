"""Synthetic impacts of every kind, which stand in for the foreign bodies that nobody has recorded.

Most are a ring of decaying partials with a burst of noise that loses its treble as it fades, and the rest are scrapes.
The ranges are far wider than those of any one material, so a network can learn only what the feed does not sound like.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy import fft

Array = NDArray[np.float32]

N_HOPS = 24
"""The length of a generated impact, in the frames' hops of about 8 ms."""

_N_SOUNDS, _MOST_SAMPLES = 2000, 1 << 23
_MOST_PARTIALS = 30
_N_KNOTS = 8
# In cycles a hop, which is about 80 Hz.
_LOWEST = 0.6


@lru_cache(maxsize=2)
def generated_clicks(hop: int) -> Array:
    """As `generated_impacts`: the short, bright bursts of a hard body that does not ring, since the feed damps it."""
    rng, n = np.random.default_rng(1), min(_N_SOUNDS, _MOST_SAMPLES // (N_HOPS * hop)) // 4
    gains_db = rng.normal(rng.normal(0, 1.5, (n, 1)), 3, (n, _N_KNOTS)).cumsum(axis=1)
    return _scaled(_noise(gains_db, _between(rng, 0.06, 1, (n, 1)), hop, rng), hop)


@lru_cache(maxsize=2)
def generated_impacts(hop: int) -> Array:
    """A row an impact, with unit power in its loudest 24 ms. They are the same for every model."""
    rng, n = np.random.default_rng(0), min(_N_SOUNDS, _MOST_SAMPLES // (N_HOPS * hop))
    sounds = _scaled(_rings(n, hop, rng), hop)
    sounds += _scaled(_bursts(n, hop, rng), hop) * 10 ** (rng.uniform(-25, 30, (n, 1)).astype("f4") / 20)
    sounds[n // 3 : n // 3 + n // 4] = _scrapes(n // 4, hop, rng)
    for sound in sounds[: round(0.3 * n)]:  # These rebound, or rattle.
        first = sound.copy()
        for delay in rng.integers(hop // 2, 18 * hop, rng.integers(1, 8)):
            sound[delay:] += rng.uniform(0.1, 0.9) * first[:-delay]
    hops = np.arange(N_HOPS * hop, dtype=np.float32) / hop
    sounds *= np.minimum(hops / _between(rng, 0.008, 0.6, (n, 1)), np.minimum(hops[::-1] / 6, 1))
    return _scaled(sounds, hop)


def _between(rng: np.random.Generator, low: float, high: float, shape: tuple[int, ...]) -> Array:
    """Evenly in the logarithm."""
    return np.exp(rng.uniform(np.log(low), np.log(high), shape)).astype(np.float32)


def _scaled(sounds: Array, hop: int) -> Array:
    by_hop = sounds.reshape(len(sounds), -1, 3 * hop)
    return sounds / np.sqrt(np.einsum("nkt,nkt->nk", by_hop, by_hop).max(axis=1, keepdims=True) / (3 * hop))


def _rings(n: int, hop: int, rng: np.random.Generator) -> Array:
    """Up to 30 partials, which fade in 3 to 250 ms, and the higher ones sooner."""
    shape, top = (n, _MOST_PARTIALS), 0.46 * hop
    lowest = _between(rng, _LOWEST, 0.8 * top, (n, 1))
    ratios = np.minimum(_between(rng, 2, 60, (n, 1)), top / lowest) ** rng.random(shape)
    decays = _between(rng, 0.4, 30, (n, 1)) * ratios ** -rng.random((n, 1)) * rng.lognormal(0, 0.4, shape)
    sizes = rng.lognormal(0, 0.8, shape) * ratios ** rng.uniform(-1, 0.5, (n, 1))
    sizes *= np.arange(_MOST_PARTIALS) + 1 <= _between(rng, 1, _MOST_PARTIALS + 1, (n, 1))

    def parts(hops: NDArray[np.float64], phases: NDArray[np.float64] | float) -> tuple[Array, Array]:
        at = hops.astype(np.float32)
        angles = (2 * np.pi * lowest * ratios).astype("f4")[..., None] * at + np.float32(phases)
        fading = np.exp(np.maximum(-at / decays.astype("f4")[..., None], -20))
        return fading * np.cos(angles), fading * np.sin(angles)

    # The sine of a sum: each partial within a segment, times its value at the start of each segment.
    length = hop // 2
    within = np.concatenate(parts(np.arange(length) / hop, 0.0)[::-1], axis=1)
    starts = parts(np.arange(2 * N_HOPS) / 2, rng.uniform(0, 2 * np.pi, (*shape, 1)))
    weights = np.concatenate(starts, axis=1) * np.tile(sizes, 2).astype("f4")[..., None]
    return (weights.swapaxes(1, 2) @ within).reshape(n, -1)


def _bursts(n: int, hop: int, rng: np.random.Generator) -> Array:
    """Noise with a random smooth spectrum that fades in 1 to 75 ms, and a duller part that lasts three times that."""
    first_db = rng.normal(rng.normal(-1, 3, (n, 1)), 6, (n, _N_KNOTS)).cumsum(axis=1)
    later_db = first_db + rng.normal(-2, 3, (n, _N_KNOTS)).cumsum(axis=1) + rng.uniform(-10, 5, (n, 1))
    decays = _between(rng, 0.125, 9, (n, 1))
    return _noise(first_db, decays, hop, rng) + _noise(later_db, 3 * decays, hop, rng)


def _scrapes(n: int, hop: int, rng: np.random.Generator) -> Array:
    """Noise with a random smooth spectrum that fades in 30 to 500 ms, and whose level flutters every 4 ms."""
    gains_db = rng.normal(rng.normal(-1, 3, (n, 1)), 6, (n, _N_KNOTS)).cumsum(axis=1)
    flutter = rng.lognormal(0, rng.random((n, 1)), (n, 2 * N_HOPS + 1)).astype(np.float32)
    envelopes = flutter @ _interpolation(np.arange(N_HOPS * hop) * 2 / hop, 2 * N_HOPS + 1)
    return _noise(gains_db, _between(rng, 4, 60, (n, 1)), hop, rng) * envelopes


def _interpolation(places: NDArray[np.float64], n_knots: int) -> Array:
    """The matrix that takes values at the knots 0, 1, 2 and so on to values at `places`, along straight lines."""
    return np.maximum(1 - np.abs(places - np.arange(n_knots)[:, None]), 0).astype(np.float32)


def _noise(gains_db: NDArray[np.float64], decays: Array, hop: int, rng: np.random.Generator) -> Array:
    """A row for each row of gains, which lie evenly over the octaves. `decays` are in hops."""
    n_times = N_HOPS * hop
    octaves = np.log(np.maximum(fft.rfftfreq(n_times, 1 / hop), _LOWEST) / _LOWEST)
    spreading = _interpolation(octaves / octaves[-1] * (_N_KNOTS - 1), _N_KNOTS)
    white = rng.standard_normal((len(decays), 2 * len(octaves)), np.float32).view(np.complex64)
    noise = fft.irfft(white * np.exp((gains_db * np.log(10) / 20).astype("f4") @ spreading), n_times)
    return noise * np.exp(np.maximum(-np.arange(n_times, dtype=np.float32) / hop / decays, -20))
