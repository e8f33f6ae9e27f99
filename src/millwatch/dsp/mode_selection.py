"""The sensitive modes of a decomposition (Eq. 31 and 32), and denoising by their sum."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from millwatch.compiled import parallel_map
from millwatch.dsp.empirical_wavelets import Bands, decomposer
from millwatch.dsp.ewt_filters import TRANSITION
from millwatch.dsp.signals import as_signal
from millwatch.errors import MillwatchError


@dataclass(frozen=True, eq=False)
class SensitiveModes:
    """Which modes characterise a signal, and why."""

    correlations: NDArray[np.float64]
    """Of each mode with the signal (Eq. 31), of shape (..., n_modes); 0 where either is constant."""
    threshold: NDArray[np.float64]
    """Eq. 32, of shape (...)."""
    selected: NDArray[np.bool_]
    """Shape (..., n_modes). The best mode is always selected."""
    signal: NDArray[np.float64]
    """The sum of the selected modes, of shape (..., n_times)."""


def sensitive_modes(x: ArrayLike, modes: ArrayLike) -> SensitiveModes:
    """Select among `modes` (..., n_modes, n_times) by their correlation with `x` (..., n_times).

    The modes may come from any decomposition. With ρ the highest correlation, the threshold is
    ρ / (10ρ - 3). That meets ρ at 0.4 and has a pole at 0.3, so up to 0.4 the threshold is ρ itself.

    Examples
    --------
    >>> t = np.arange(1000) / 1000
    >>> modes = np.array([[1.0], [0.5], [0.1]]) * np.sin(2 * np.pi * np.outer([5, 50, 200], t))
    >>> chosen = sensitive_modes(modes.sum(axis=0), modes)
    >>> chosen.correlations.round(2), round(float(chosen.threshold), 3), chosen.selected
    (array([0.89, 0.45, 0.09]), 0.151, array([ True,  True, False]))
    """
    x, modes = as_signal(x), as_signal(modes, name="modes")
    if modes.ndim < 2 or modes.shape[:-2] + modes.shape[-1:] != x.shape or not modes.shape[-2]:
        raise MillwatchError(
            f"modes has the shape {modes.shape}, but must hold one or more modes of x, of shape {x.shape}."
        )
    return _select(x, modes)


def ewt_denoise(
    x: ArrayLike,
    *,
    rate_hz: float,
    n_modes: int = 10,
    bands: Bands = "adaptive",
    transition: float = TRANSITION,
) -> NDArray[np.float64]:
    """The sum of the sensitive modes of `x`, in its shape (..., n_times). The options are those of `ewt`.

    Examples
    --------
    >>> tone = np.cos(2 * np.pi * 50 * np.arange(1000) / 1000)
    >>> noisy = tone + np.random.default_rng(0).normal(size=1000)
    >>> bool(np.std(ewt_denoise(noisy, rate_hz=1000) - tone) < 0.2)
    True
    """
    x = as_signal(x)
    decompose = decomposer(rate_hz, n_modes, bands, transition)
    signals = x.reshape(-1, x.shape[-1])
    denoised = np.empty(signals.shape)

    def denoise(row: int) -> None:
        denoised[row] = _select(signals[row], decompose(signals[row]).modes).signal

    parallel_map(denoise, range(len(signals)))
    return denoised.reshape(x.shape)


def over_threshold(correlations: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """Eq. 32's threshold for each row of `correlations`, and which of them it keeps."""
    best = correlations.max(axis=-1)
    threshold = best / np.maximum(10 * best - 3, 1)
    selected = correlations > threshold[..., None]
    np.put_along_axis(selected, correlations.argmax(axis=-1, keepdims=True), True, axis=-1)
    return threshold, selected


def _select(x: NDArray[np.float64], modes: NDArray[np.float64]) -> SensitiveModes:
    centred_x = x - x.mean(axis=-1, keepdims=True)
    centred = modes - modes.mean(axis=-1, keepdims=True)
    # Scaling by a power of two is exact, and keeps the squares from overflowing or vanishing.
    scale = np.ldexp(1.0, -np.frexp(np.abs(centred_x).max(axis=-1, keepdims=True))[1])
    centred_x *= scale
    centred *= scale[..., None]
    norms = np.sqrt(np.einsum("...t,...t", centred, centred))
    norms *= np.sqrt(np.einsum("...t,...t", centred_x, centred_x))[..., None]
    products = np.einsum("...mt,...t->...m", centred, centred_x)
    correlations = np.divide(products, norms, out=np.zeros_like(products), where=norms > 0)
    threshold, selected = over_threshold(correlations)
    return SensitiveModes(correlations, threshold, selected, modes.sum(axis=-2, where=selected[..., None]))
