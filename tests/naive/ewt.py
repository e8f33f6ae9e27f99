"""The empirical wavelet transform as its equations are printed, one frequency at a time."""

import math

import numpy as np


def beta(x):
    return x**4 * (35 - 84 * x + 70 * x**2 - 20 * x**3)


def psi(omega, low, high, tau_low, tau_high):
    """Eq. 8, with one τ for each edge."""
    if low + tau_low <= omega <= high - tau_high:
        return 1.0
    if high - tau_high < omega < high + tau_high:
        return math.cos(math.pi / 2 * beta((omega - high + tau_high) / (2 * tau_high)))
    if low - tau_low < omega < low + tau_low:
        return math.sin(math.pi / 2 * beta((omega - low + tau_low) / (2 * tau_low)))
    return 0.0


def modes(x, rate_hz, bands_hz, transition):
    """Eq. 9 and 11 on the signal followed by its mirror image."""
    edges = sorted({0, rate_hz / 2, *np.ravel(bands_hz)})
    tau = {edges[0]: 0, edges[-1]: 0}
    for below, edge, above in zip(edges, edges[1:], edges[2:], strict=False):
        tau[edge] = transition * edge * min((edge - below) / (edge + below), (above - edge) / (above + edge))
    mirrored = np.concatenate([x, x[::-1]])
    frequencies = np.abs(np.fft.fftfreq(len(mirrored), 1 / rate_hz))
    result = []
    for low, high in bands_hz:
        wavelet = np.array([psi(f, low, high, tau[low], tau[high]) for f in frequencies])
        coefficients = np.fft.ifft(np.fft.fft(mirrored) * wavelet)
        result.append(np.fft.ifft(np.fft.fft(coefficients) * wavelet).real[: len(x)])
    return np.array(result)
