"""The Morse transform and its pooling, straight from their definitions."""

import numpy as np


def morse(frequency, peak, gamma=3, beta=20):
    """Lilly and Olhede's form, 2·(eγ/β)^(β/γ)·ω^β·exp(−ω^γ), scaled to peak at `peak`."""
    omega = np.maximum(frequency, 0) / peak * (beta / gamma) ** (1 / gamma)
    return 2 * (np.e * gamma / beta) ** (beta / gamma) * omega**beta * np.exp(-(omega**gamma))


def cwt(x, rate_hz, peaks_hz, gamma=3, beta=20, padded=None):
    """Filter the signal followed by its mirror image, after mirroring it on to `padded` samples."""
    extended = np.pad(np.asarray(x, float), (0, (padded or len(x)) - len(x)), "symmetric")
    spectrum = np.fft.fft(np.r_[extended, extended[::-1]])
    frequencies = np.fft.fftfreq(len(spectrum), 1 / rate_hz)
    return np.array([np.fft.ifft(spectrum * morse(frequencies, f, gamma, beta))[: len(x)] for f in peaks_hz])


def coefficient(x, rate_hz, peak_hz, sample):
    """One coefficient as a sum over time, with the wavelet integrated from its spectrum. No FFT."""
    frequencies, step = np.linspace(0, 2.5 * peak_hz, 4000, retstep=True)
    lags_s = (np.arange(len(x)) - sample) / rate_hz
    wavelet = np.exp(2j * np.pi * np.outer(lags_s, frequencies)) @ morse(frequencies, peak_hz) * step
    return np.sum(x * wavelet.conj()) / rate_hz


def pool(magnitude, rows, columns):
    """The largest value in each cell."""
    n_times = magnitude.shape[1]
    out = np.empty((rows, columns))
    for column in range(columns):
        start, stop = column * n_times // columns, (column + 1) * n_times // columns
        out[:, column] = magnitude[:, start : max(stop, start + 1)].reshape(rows, -1).max(axis=1)
    return out
