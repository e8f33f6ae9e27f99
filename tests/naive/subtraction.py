"""Spectral subtraction, one frame and one bin at a time."""

import numpy as np


def subtract(x, noise, frame, alpha, beta):
    hop, window = frame // 2, np.sin(np.pi * (np.arange(frame) + 0.5) / frame)
    noise_frames = [noise[start : start + frame] for start in range(0, len(noise) - frame + 1, hop)]
    noise_power = np.mean([abs(np.fft.rfft(one * window)) ** 2 for one in noise_frames], axis=0)
    padded = np.pad(x, (hop, 2 * frame), "symmetric")
    out = np.zeros(len(padded))
    for start in range(0, len(padded) - frame + 1, hop):
        spectrum = np.fft.rfft(padded[start : start + frame] * window)
        for k, value in enumerate(spectrum):
            difference, floor = abs(value) ** 2 - alpha * noise_power[k], beta * noise_power[k]
            kept = difference if difference > floor else floor
            spectrum[k] = min(np.sqrt(kept), abs(value)) * np.exp(1j * np.angle(value))
        out[start : start + frame] += np.fft.irfft(spectrum) * window
    return out[hop : hop + len(x)]
