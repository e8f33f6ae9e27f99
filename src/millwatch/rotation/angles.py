"""The toe and the shoulder, from how the vibration varies around a turn.

A sensor on the shell vibrates most at the toe, where the charge lands, and more under the charge than above it. So
its amplitude is fitted by a floor, a Gaussian peak at the toe, and a plateau from the toe to the shoulder. The place of
the peak alone would drift with the plateau's height, which the fill and the sensor's mounting change.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

N_BINS = 180
BIN_DEG = (np.arange(N_BINS) + 0.5) * 360 / N_BINS

# The parameters of a shape. The first three are logarithms of amplitudes, and the rest are in degrees.
FLOOR, PEAK, PLATEAU, TOE, WIDTH, SHOULDER = range(6)
_WIDTHS_DEG = (3.0, 60.0)
# From the toe to the shoulder, for fills of about 10 to 60 %.
_ARCS_DEG = (60.0, 250.0)
_SHOULDER_EDGE_DEG = 4.0
_LONGEST_STEPS = np.array([1.0, 1.0, 1.0, 10.0, 5.0, 15.0])
# A bin's amplitude is limited to this multiple of the fit, so that one large impact cannot drag it.
_MOST_RATIO = 2.5
# An angle is given where its peak or plateau is this many standard errors high, and lifts the amplitude by this share.
_SIGNIFICANCE, _LEAST_CONTRAST = 4.0, 0.12


@dataclass(frozen=True)
class Shapes:
    """Fits of some profiles. Every array has a row a profile."""

    parameters: Array
    has_toe: NDArray[np.bool_]
    has_shoulder: NDArray[np.bool_]

    @property
    def toe_deg(self) -> Array:
        return np.where(self.has_toe, self.parameters[:, TOE] % 360, np.nan)

    @property
    def shoulder_deg(self) -> Array:
        return np.where(self.has_shoulder, self.parameters[:, SHOULDER] % 360, np.nan)


def fit_shapes(profiles: Array, weights: Array) -> Shapes:
    """Fit every parameter. `profiles` and `weights` have the shape (n, N_BINS); a weight of 0 leaves a bin out."""
    parameters, errors = _refine(
        _first_guess(profiles, weights), profiles, weights, list(range(6)), n_steps=10
    )
    floor, peak, plateau = np.exp(parameters[:, :3].T)
    # The toe is judged by the error of its angle, since the heights of the peak and the plateau can trade off.
    has_toe = (errors[:, TOE] * _SIGNIFICANCE < parameters[:, WIDTH]) & (
        peak + plateau > _LEAST_CONTRAST * floor
    )
    has_plateau = (errors[:, PLATEAU] * _SIGNIFICANCE < 1) & (plateau > _LEAST_CONTRAST * floor)
    return Shapes(parameters, has_toe, has_toe & has_plateau)


def shift_shapes(shapes: Shapes, profiles: Array, weights: Array) -> Shapes:
    """Fit only the two angles. One turn has too few impacts to fit the rest, which `shapes` has from several."""
    parameters, _ = _refine(shapes.parameters.copy(), profiles, weights, [TOE, SHOULDER], n_steps=4)
    return Shapes(parameters, shapes.has_toe, shapes.has_shoulder)


def difference_deg(a: Array | float, b: Array | float) -> Array:
    """Return `a - b` the short way round the circle, from -180 to 180."""
    difference = np.subtract(a, b)
    # NumPy's remainder takes several times as long.
    return difference - 360 * np.floor(difference / 360 + 0.5)


def _first_guess(profiles: Array, weights: Array) -> Array:
    """The toe at the smoothed maximum, and the shoulder where a step down fits best after it."""
    logs = np.log(profiles + 1e-30)
    smoothing = np.fft.rfft(np.exp(-np.square(difference_deg(BIN_DEG, BIN_DEG[0]) / 8) / 2))
    total, weight = (np.fft.irfft(np.fft.rfft(x) * smoothing) for x in (logs * weights, weights))
    smooth = total / np.maximum(weight, 1e-6 * weight.max(axis=1, keepdims=True) + 1e-30)
    toes = smooth.argmax(axis=1)
    after = np.take_along_axis(smooth, (toes[:, None] + np.arange(N_BINS)) % N_BINS, axis=1)
    first, last = round(40 / 360 * N_BINS), round(300 / 360 * N_BINS)
    sums, n = np.cumsum(after[:, first:last], axis=1), np.arange(1, last - first)
    under, above = sums[:, :-1] / n, (sums[:, -1:] - sums[:, :-1]) / n[::-1]
    arcs = BIN_DEG[first + n]
    step = np.where(
        (arcs > _ARCS_DEG[0]) & (arcs < _ARCS_DEG[1]), (under - above) * np.sqrt(n * n[::-1]), -np.inf
    )
    rows, best = np.arange(len(toes)), step.argmax(axis=1)
    floor = np.exp(above[rows, best])
    plateau = np.maximum(np.exp(under[rows, best]) - floor, 0.1 * floor)
    peak = np.maximum(np.exp(after[:, 0]) - floor - plateau / 2, 0.1 * floor)
    toe_deg = BIN_DEG[toes]
    return np.column_stack([*np.log([floor, peak, plateau]), toe_deg, 0 * toe_deg + 14, toe_deg + arcs[best]])


def _refine(
    parameters: Array, profiles: Array, weights: Array, free: list[int], n_steps: int
) -> tuple[Array, Array]:
    """Improve the `free` parameters, and return all with the standard errors of the free ones.

    It uses Fisher's scoring, since the scatter of an amplitude grows in proportion to its mean.
    """
    damping = np.diag(1e-2 / np.square(_LONGEST_STEPS[free]))
    for _ in range(n_steps):
        model, slopes = _model(parameters, free)
        misses = np.minimum(profiles / model, _MOST_RATIO) - 1
        weighted = slopes * weights[:, None]
        inverse = np.linalg.inv(weighted @ slopes.swapaxes(1, 2) + damping)
        steps = np.matvec(inverse, np.matvec(weighted, misses))
        parameters[:, free] += steps / np.maximum(
            np.abs(steps / _LONGEST_STEPS[free]).max(axis=1, keepdims=True), 1
        )
        parameters[:, WIDTH] = parameters[:, WIDTH].clip(*_WIDTHS_DEG)
        parameters[:, SHOULDER] = parameters[:, TOE] + (parameters[:, SHOULDER] - parameters[:, TOE]).clip(
            *_ARCS_DEG
        )
    # Neighbouring bins share their impacts' ringing, so the scatter is taken of sums over 12 degrees.
    sums = (misses * np.sqrt(weights)).reshape(len(misses), -1, 6).sum(axis=2)
    variance = np.square(sums).sum(axis=1, keepdims=True) / np.maximum(
        (weights > 0).sum(axis=1, keepdims=True) - 36, 1
    )
    return parameters, np.sqrt(variance * inverse.diagonal(axis1=1, axis2=2))


def _model(parameters: Array, free: list[int]) -> tuple[Array, Array]:
    """The amplitude in each bin, and its relative slopes along the `free` parameters, of shape (n, n_free, N_BINS)."""
    floor, peak, plateau = np.exp(parameters[:, :3].T[..., None])
    toe, width, shoulder = parameters[:, 3:].T[..., None]
    # The circle is cut midway between the shoulder and the next toe, where nothing changes.
    angles = (toe + shoulder) / 2 + difference_deg(BIN_DEG, (toe + shoulder) / 2)
    z = difference_deg(BIN_DEG, toe) / width
    bell, onset = peak * np.exp(-z * z / 2), 2 * (angles - toe) / width
    rise, fall = (
        1 / (1 + np.exp(-onset.clip(-50, 50))),
        1 / (1 + np.exp((angles - shoulder) / _SHOULDER_EDGE_DEG)),
    )
    under = plateau * rise * fall
    model = floor + bell + under
    slopes = {
        FLOOR: lambda: floor,
        PEAK: lambda: bell,
        PLATEAU: lambda: under,
        TOE: lambda: (bell * z - 2 * under * (1 - rise)) / width,
        WIDTH: lambda: (bell * z * z - under * (1 - rise) * onset) / width,
        SHOULDER: lambda: under * (1 - fall) / _SHOULDER_EDGE_DEG,
    }
    return model, np.stack([slopes[index]() / model for index in free], axis=1)
