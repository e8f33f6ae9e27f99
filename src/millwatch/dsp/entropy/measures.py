"""Fuzzy entropy, sample entropy, their multiscale forms and the partial mean."""

from collections.abc import Callable
from functools import partial
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from millwatch.compiled import kernel
from millwatch.cores import n_threads, parallel_map
from millwatch.dsp.entropy import fuzzy, sample
from millwatch.dsp.signals import as_array, as_signal, count, one_of, positive, unit_scale
from millwatch.errors import MillwatchError

# A tolerance this far under a signal's peak is beneath its rounding, and the distances would overflow.
_FINEST_TOLERANCE = 1e-100
# Below this many samples, waking a thread costs more than it saves.
_SPREAD_FROM = 8000


def fuzzy_entropy(
    x: ArrayLike, m: int = 2, r: float = 0.15, n: float = 2, *, tolerance: float | None = None
) -> NDArray[np.float64]:
    """Measure how irregular a signal is by its fuzzy entropy (the ball-mill paper's Eq. 13 to 19).

    Each run of `m` samples, and each of `m + 1`, is a template, and has its own mean subtracted. The similarity of
    two templates is exp(-(d / tolerance) ** n), where d is their largest difference. The result lies within 1e-6
    of that from a sum over every pair.

    Parameters
    ----------
    x
        The samples, of shape (..., n_times).
    m
        The embedding dimension, which is the number of samples in the shorter templates.
    r
        The tolerance, in population standard deviations of each signal.
    n
        The exponent of the similarity.
    tolerance
        The tolerance in the units of `x`. It replaces `r`.

    Returns
    -------
    ndarray
        The entropy in nats, of shape (...). A constant signal gives 0.

    See Also
    --------
    sample_entropy, multiscale_entropy

    Examples
    --------
    >>> noise = np.random.default_rng(0).standard_normal(2000)
    >>> tone = np.sin(0.1 * np.arange(2000))
    >>> fuzzy_entropy([noise, tone]).round(2)
    array([2.44, 0.37])
    """
    return multiscale_entropy(x, 1, "fuzzy", m, r, n, tolerance=tolerance)[..., 0][()]


def sample_entropy(
    x: ArrayLike, m: int = 2, r: float = 0.15, *, tolerance: float | None = None
) -> NDArray[np.float64]:
    """Measure how irregular a signal is by its sample entropy.

    It is ln(B / A), where B counts the matching pairs of templates of `m` samples, and A those of `m + 1`. Two
    templates match if none of their differences exceeds the tolerance. The parameters are those of
    `fuzzy_entropy`.

    Returns
    -------
    ndarray
        The entropy in nats, of shape (...) for an `x` of shape (..., n_times). It is infinite where A is 0, and
        NaN where B is 0 too.

    See Also
    --------
    fuzzy_entropy, multiscale_entropy

    Examples
    --------
    >>> float(sample_entropy([0, 1] * 5, tolerance=0.1))
    0.0
    """
    return multiscale_entropy(x, 1, "sample", m, r, tolerance=tolerance)[..., 0][()]


def multiscale_entropy(
    x: ArrayLike,
    scales: int = 20,
    kind: Literal["fuzzy", "sample"] = "fuzzy",
    m: int = 2,
    r: float = 0.15,
    n: float = 2,
    *,
    tolerance: float | None = None,
) -> NDArray[np.float64]:
    """Measure the entropy of a signal at coarser and coarser time scales (the ball-mill paper's Eq. 20).

    At scale s, the signal is replaced by the means of s consecutive samples. Every scale uses the tolerance of scale 1.

    Parameters
    ----------
    x
        The samples, of shape (..., n_times).
    scales
        The number of scales. They run from 1 up to this.
    kind
        "fuzzy" or "sample" entropy.
    m, r, n, tolerance
        As in `fuzzy_entropy`. Sample entropy does not use `n`.

    Returns
    -------
    ndarray
        The entropy in nats, of shape (..., scales).

    See Also
    --------
    partial_mean, millwatch.learn.MultiscaleEntropy, millwatch.report.plot_entropy_curves

    Examples
    --------
    >>> noise = np.random.default_rng(0).standard_normal(4000)
    >>> multiscale_entropy(noise, scales=4).round(1)
    array([2.4, 2.1, 1.9, 1.7])
    """
    scales, m, r, n = count("scales", scales), count("m", m), positive("r", r), positive("n", n)
    if tolerance is not None:
        tolerance = positive("tolerance", tolerance)
    one_of("kind", kind, ("fuzzy", "sample"))
    signals = as_signal(x, min_times=0)
    n_times, needed = signals.shape[-1], scales * (m + 2)
    if n_times < needed:
        raise MillwatchError(
            f"x has {n_times} samples, but entropy with m={m} at scale {scales} needs at least {needed}. "
            f"Use a longer signal{' or fewer scales' if scales > 1 else ''}."
        )
    entropy = partial(fuzzy.entropy, m=m, n=n) if kind == "fuzzy" else partial(sample.entropy, m=m)
    curve = partial(_curve, entropy=entropy, scales=scales, r=r, tolerance=tolerance)
    rows = signals.reshape(-1, n_times)
    # With fewer signals than cores, the signals are done in turn, and each one's work is spread over the cores.
    curves = parallel_map(curve, rows) if len(rows) >= n_threads() else [curve(row) for row in rows]
    return np.array(curves, dtype=np.float64).reshape(*signals.shape[:-1], scales)


def partial_mean(curve: ArrayLike) -> NDArray[np.float64]:
    """Reduce a multiscale entropy curve, of shape (..., scales), to one number, of shape (...).

    The number is (1 + |s| / 3) * mean, with the skew s = 3 * (mean - median) / SD and the population's standard
    deviation. A flat curve gives its mean. The ball-mill paper names this measure without defining it, so the
    formula is our interpretation.

    See Also
    --------
    multiscale_entropy

    Examples
    --------
    >>> float(partial_mean([1.0, 1.0, 4.0]).round(3))
    3.414
    """
    array = as_array(curve, "curve")
    # Many curves of a few scales would be mistaken for a transposed signal, so they are checked as one row.
    values = as_signal(array.ravel(), name="curve", min_times=1).reshape(array.shape)
    mean, spread = values.mean(axis=-1), values.std(axis=-1)
    lean = np.abs(mean - np.median(values, axis=-1))
    return (1 + lean / np.where(spread > 1e-12 * np.abs(mean), spread, np.inf)) * mean


def _curve(
    signal: NDArray,
    entropy: Callable[[NDArray, float], float],
    scales: int,
    r: float,
    tolerance: float | None,
) -> list[float]:
    """The entropy of one signal at each scale."""
    if signal.min() == signal.max():
        return [0.0] * scales
    gain = unit_scale(signal)
    signal = gain * signal
    width = r * signal.std() if tolerance is None else gain * tolerance
    if width < _FINEST_TOLERANCE:
        raise MillwatchError("The tolerance is less than 1e-100 of the signal's peak. Raise r or tolerance.")

    def at_scale(scale: int) -> float:
        return entropy(_means(signal, scale) if scale > 1 else signal, float(width))

    if len(signal) < _SPREAD_FROM:
        return [at_scale(scale) for scale in range(1, scales + 1)]
    # The first scales cost more than one core's share of the work, so each of them uses all the cores.
    n_large = min(scales, int(n_threads() / sum(1 / scale for scale in range(1, scales + 1))))
    large = [at_scale(scale) for scale in range(1, n_large + 1)]
    return large + parallel_map(at_scale, range(n_large + 1, scales + 1))


@kernel()
def _means(signal: NDArray, scale: int) -> NDArray:
    means = np.zeros(len(signal) // scale)
    for i in range(len(means)):
        total = 0.0
        for k in range(scale):
            total += signal[np.uint64(i * scale + k)]
        means[i] = total / scale
    return means
