"""The sensitive modes of a decomposition (Eq. 31 and 32), and denoising by their sum."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from millwatch.compiled import kernel
from millwatch.cores import parallel_map
from millwatch.dsp.empirical_wavelets import BandedSpectrum, Bands, splitter
from millwatch.dsp.ewt_filters import TRANSITION
from millwatch.dsp.signals import as_signal, unit_scale
from millwatch.errors import MillwatchError


@dataclass(frozen=True, eq=False)
class SensitiveModes:
    """The result of `sensitive_modes`: which modes characterise a signal, and the figures that decided it."""

    correlations: NDArray[np.float64]
    """Each mode's correlation with the signal (Eq. 31), of shape (..., n_modes). It is 0 if either is constant."""
    threshold: NDArray[np.float64]
    """The correlation that a mode must exceed (Eq. 32), of shape (...)."""
    selected: NDArray[np.bool_]
    """Shape (..., n_modes). The best mode is always selected."""
    signal: NDArray[np.float64]
    """The sum of the selected modes, of shape (..., n_times)."""


def sensitive_modes(x: ArrayLike, modes: ArrayLike) -> SensitiveModes:
    """Select among `modes` (..., n_modes, n_times) by their correlation with `x` (..., n_times).

    The modes may come from any decomposition. With ρ the highest correlation, the threshold is
    ρ / (10ρ - 3). That meets ρ at 0.4 and has a pole at 0.3, so up to 0.4 the threshold is ρ itself.

    Returns
    -------
    SensitiveModes
        The correlations, the threshold, which modes are selected, and their sum.

    See Also
    --------
    ewt, ewt_denoise, millwatch.report.plot_mode_correlations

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
    signals, each = x.reshape(-1, x.shape[-1]), modes.reshape(-1, *modes.shape[-2:])
    correlations = np.reshape(
        parallel_map(lambda row: _correlations(signals[row], each[row]), range(len(signals))),
        modes.shape[:-1],
    )
    threshold, selected = over_threshold(correlations)
    return SensitiveModes(correlations, threshold, selected, modes.sum(axis=-2, where=selected[..., None]))


def ewt_denoise(
    x: ArrayLike,
    *,
    rate_hz: float,
    n_modes: int = 10,
    bands: Bands = "adaptive",
    transition: float = TRANSITION,
    select: bool = True,
) -> NDArray[np.float64]:
    """Denoise a signal by keeping only the sensitive modes of its empirical wavelet transform.

    With `select=False` every mode is kept, and only the residue is removed. The other parameters are those of `ewt`.

    Returns
    -------
    ndarray
        The sum of the modes that are kept, in the units and the shape (..., n_times) of `x`.

    See Also
    --------
    ewt, sensitive_modes, millwatch.learn.EWTDenoiser

    Examples
    --------
    >>> tone = np.cos(2 * np.pi * 50 * np.arange(1000) / 1000)
    >>> noisy = tone + np.random.default_rng(0).normal(size=1000)
    >>> bool(np.std(ewt_denoise(noisy, rate_hz=1000) - tone) < 0.2)
    True
    """
    x = as_signal(x)
    split = splitter(rate_hz, n_modes, bands, transition)
    signals = x.reshape(-1, x.shape[-1])
    denoised = np.empty(signals.shape)

    def denoise(row: int) -> None:
        parts = split(signals[row])
        denoised[row] = parts.total(
            _sensitive(signals[row], parts) if select else [True] * len(parts.filters)
        )

    parallel_map(denoise, range(len(signals)))
    return denoised.reshape(x.shape)


def over_threshold(correlations: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """Eq. 32's threshold for each row of `correlations`, and which of them it keeps."""
    best = correlations.max(axis=-1)
    threshold = best / np.maximum(10 * best - 3, 1)
    is_best = np.arange(correlations.shape[-1]) == correlations.argmax(axis=-1, keepdims=True)
    return threshold, is_best | (correlations > threshold[..., None])


def _sensitive(signal: NDArray[np.float64], parts: BandedSpectrum) -> NDArray[np.bool_]:
    """Which of the signal's modes Eq. 32 keeps."""
    if len(parts.spectrum) > len(signal):
        # The spectrum is that of a longer signal, and Eq. 31 counts only the samples given.
        correlations = _correlations(signal, parts.modes(np.zeros((len(parts.filters), len(parts.spectrum)))))
    else:
        # By Parseval's theorem the bins give the same sums as the samples, so no mode need be formed.
        bins = np.append(0, parts.spectrum[1:])
        bins *= unit_scale(bins)
        energy = _sums(bins, bins, 0.0, 1.0)[0]
        sums = [_sums(bins[own], gains * bins[own], 0.0, 1.0) for own, gains in parts.filters]
        correlations = _cosines(sums, energy)
    return over_threshold(correlations)[1]


def _correlations(signal: NDArray[np.float64], modes: NDArray[np.float64]) -> NDArray[np.float64]:
    """Eq. 31, for one signal."""
    centred = signal - signal.mean()
    scale = unit_scale(centred)
    centred *= scale
    means = modes.mean(axis=1).tolist()
    sums = [
        _sums(centred, np.require(mode, requirements="W"), mean, scale)
        for mode, mean in zip(modes, means, strict=True)
    ]
    return _cosines(sums, _sums(centred, centred, 0.0, 1.0)[0])


def _cosines(sums: list[tuple[float, float]], energy: float) -> NDArray[np.float64]:
    return np.array([product / math.sqrt(own * energy) if own * energy else 0.0 for product, own in sums])


@kernel(fastmath={"reassoc", "contract"})
def _sums(x: NDArray[np.float64], y: NDArray[np.float64], mean: float, scale: float) -> tuple[float, float]:
    """Σxz and Σz², for z = (y − mean) · scale. BLAS would wake its own threads."""
    product = energy = 0.0
    for i in range(len(x)):
        z = _centred(y[i], mean, scale)
        product += x[i] * z
        energy += z * z
    return product, energy


@kernel(fastmath=False)
def _centred(value: float, mean: float, scale: float) -> float:
    """This is compiled without fast maths, which could apply the scale after a square has overflowed."""
    return (value - mean) * scale
