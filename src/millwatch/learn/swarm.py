"""Adaptive evolutionary particle swarm optimisation (Eq. 26 to 30), and the plain swarm that it modifies."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from millwatch import progress
from millwatch.dsp.signals import count, one_of
from millwatch.errors import MillwatchError

Variant = Literal["aepso", "pso"]

# The longest step, as a share of the range. Learning factors that add up to 4 diverge without a limit.
_TOP_SPEED = 0.2


@dataclass(frozen=True, eq=False)
class SwarmResult:
    """The result of `aepso`: the best `position` that the swarm found, and the objective's `value` there."""

    position: NDArray[np.float64]
    value: float
    history: NDArray[np.float64]
    """The best value at the start and after each iteration, of shape (n_iterations + 1,)."""


def aepso(
    objective: Callable[[NDArray[np.float64]], Any],
    bounds: ArrayLike,
    *,
    n_particles: int = 20,
    n_iterations: int = 500,
    variant: Variant = "aepso",
    inertia: tuple[float, float] = (0.9, 0.4),
    learning_factors: tuple[float, float] = (2.5, 1.5),
    start: ArrayLike | None = None,
    vectorized: bool = False,
    seed: int | np.random.Generator | None = 0,
) -> SwarmResult:
    """Find the minimum of a function by the ball-mill paper's adaptive evolutionary particle swarm.

    Parameters
    ----------
    objective
        Takes a point of shape (n_dimensions,) and returns a number. If `vectorized`, it takes the whole
        swarm, (n_particles, n_dimensions), and returns a number a particle. NaN counts as the worst value.
    bounds
        One (low, high) pair for each dimension, between which to search.
    n_particles, n_iterations
        The size of the swarm, and the number of its steps.
    variant
        "pso" is the plain swarm of Eq. 26 and 27: it holds the inertia and both learning factors at the mean
        of their pair, and takes whole steps.
    inertia
        ω_start and ω_end of Eq. 28.
    learning_factors
        c₁ and c₂ in the first half of the search. They change places in the second half (Eq. 29).
    start
        Where one particle starts. The others start at random.
    seed
        A seed or a generator for the swarm's random numbers.

    Returns
    -------
    SwarmResult
        The best point, its value, and the history of the search.

    See Also
    --------
    AEPSOPNNClassifier, millwatch.report.plot_swarm

    Examples
    --------
    >>> found = aepso(lambda p: (p[0] - 1) ** 2 + (p[1] + 2) ** 2, [(-5, 5), (-5, 5)], n_iterations=200)
    >>> found.position.round(4), found.history.shape
    (array([ 1., -2.]), (201,))
    """
    low, high = _checked_bounds(bounds)
    shape = count("n_particles", n_particles), len(low)
    n_iterations = count("n_iterations", n_iterations, 0)
    one_of("variant", variant, get_args(Variant))
    for name, pair in ("inertia", inertia), ("learning_factors", learning_factors):
        if np.shape(pair) != (2,) or not np.isfinite(pair).all():
            raise MillwatchError(f"{name} must be two finite numbers, not {pair!r}.")
    if start is not None and (np.shape(start) != low.shape or not np.isfinite(start).all()):
        raise MillwatchError(f"start must be {len(low)} finite numbers, one a dimension, not {start!r}.")

    def evaluate(points: NDArray[np.float64]) -> NDArray[np.float64]:
        values = np.ravel(objective(points) if vectorized else [objective(point) for point in points])
        if len(values) != len(points):
            raise MillwatchError(f"The objective gave {len(values)} values for {len(points)} points.")
        return np.where(np.isnan(values), np.inf, values)

    rng = np.random.default_rng(seed)
    top_speed = _TOP_SPEED * (high - low)
    positions = rng.uniform(low, high, shape)
    velocities = rng.uniform(-top_speed, top_speed, shape)
    if start is not None:
        positions[0] = np.clip(np.asarray(start), low, high)
    best_positions, best_values = positions.copy(), evaluate(positions.copy())
    history = [best_values.min()]
    for iteration in progress.track(range(n_iterations), "Searching with the swarm"):
        weight, own, social = coefficients(iteration / n_iterations, variant, inertia, learning_factors)
        leader = best_positions[best_values.argmin()]
        velocities *= weight
        velocities += own * rng.random(shape) * (best_positions - positions)
        velocities += social * rng.random(shape) * (leader - positions)
        velocities = velocities.clip(-top_speed, top_speed)
        beta = rng.random(shape) * (rng.random(shape) + 0.5) if variant == "aepso" else 1.0
        unbounded = positions + beta * velocities
        positions = unbounded.clip(low, high)
        # A particle that only stopped at a wall would stay there once its best point lay on the wall too.
        velocities[positions != unbounded] *= -0.5
        values = evaluate(positions.copy())
        better = values < best_values
        best_positions[better], best_values[better] = positions[better], values[better]
        history.append(best_values.min())
    return SwarmResult(best_positions[best_values.argmin()], float(history[-1]), np.array(history))


def coefficients(
    elapsed: float, variant: Variant, inertia: tuple[float, float], learning_factors: tuple[float, float]
) -> tuple[float, float, float]:
    """Return ω, c₁ and c₂ for the moment when the share `elapsed` of the iterations is done."""
    (start, end), (first, second) = inertia, learning_factors
    if variant == "pso":
        return (start + end) / 2, (first + second) / 2, (first + second) / 2
    weight = start - (start - end) * math.exp(-1 / (1 + 2 * elapsed))
    return (weight, first, second) if elapsed < 0.5 else (weight, second, first)


def _checked_bounds(bounds: ArrayLike) -> NDArray[np.float64]:
    pairs = np.array(bounds, dtype=np.float64, ndmin=2)
    is_pairs = pairs.ndim == 2 and pairs.shape[1] == 2
    if not (is_pairs and np.isfinite(pairs).all() and (pairs[:, 0] <= pairs[:, 1]).all()):
        raise MillwatchError(f"bounds must be one finite (low, high) pair a dimension, not {pairs.tolist()}.")
    return pairs.T
