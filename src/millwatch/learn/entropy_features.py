"""Multiscale entropy as features that a classifier can take."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from millwatch import dsp

Kind = Literal["fuzzy", "sample"]
Features = Literal["curve", "partial_mean"]


def finite_curves(
    signals: NDArray[np.floating], scales: int, kind: Kind, m: int, r: float, n: float
) -> NDArray[np.float64]:
    """Compute `dsp.multiscale_entropy`. An undefined sample entropy becomes its upper limit, that of one match."""
    curves = dsp.multiscale_entropy(signals, scales, kind, m, r, n)
    templates = signals.shape[-1] // np.arange(1, scales + 1) - m
    return np.where(np.isfinite(curves), curves, np.log(templates * (templates - 1) / 2))


def side_by_side(curves: NDArray[np.float64], features: Features) -> NDArray[np.float64]:
    """One row a window, from curves of the shape (n_windows, n_channels, scales)."""
    return dsp.partial_mean(curves) if features == "partial_mean" else curves.reshape(len(curves), -1)
