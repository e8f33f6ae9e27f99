"""Recordings for timing whole commands. No default was tuned on them, and their content hardly matters."""

from pathlib import Path

import numpy as np
import soundfile
from numpy.typing import NDArray

LABELS = ("low", "middle", "high")


def signal(
    kind: str, n_channels: int, n_times: int, label: int, rng: np.random.Generator
) -> NDArray[np.float32]:
    """Shape (n_times, n_channels), as `noise`, `tones` or `impacts`. The label sets a pitch."""
    x = rng.standard_normal((n_times, n_channels), np.float32) * (0.1 if kind == "noise" else 0.01)
    phase = np.arange(n_times) * (0.31 + 0.17 * label)
    if kind == "impacts":
        phase = np.sin(phase) * 0.5 * np.exp(-(np.arange(n_times) % 331) / 12)
        return x + phase[:, None].astype(np.float32)
    tones = 0.02 * np.sin(phase) if kind == "noise" else 0.3 * np.sin(phase) + 0.2 * np.sin(2.7 * phase)
    return x + tones[:, None].astype(np.float32)


def write(
    folder: Path, n_files: int, n_times: int, n_channels: int = 3, rate_hz: int = 10_240, kind: str = "noise"
) -> Path:
    """16-bit WAV files of `n_times` samples each, in one subfolder a label."""
    rng = np.random.default_rng([n_files, n_times, n_channels])
    for index in range(n_files):
        label = index % len(LABELS)
        (folder / LABELS[label]).mkdir(parents=True, exist_ok=True)
        with soundfile.SoundFile(
            folder / LABELS[label] / f"{index}.wav", "w", rate_hz, n_channels, "PCM_16"
        ) as file:
            block = signal(kind, n_channels, min(n_times, 1_000_003), label, rng)
            block = (block * 2**15).astype(np.int16)
            for start in range(0, n_times, len(block)):
                file.write(block[: n_times - start])
    return folder
