"""Small labelled recordings whose classes differ by the pitch of a tone."""

import numpy as np
import pandas as pd
import soundfile

RATE = 2000


def tone(pitch_hz, seconds=4.0, *, rate=RATE, channels=1, seed=0):
    """Shape (channels, n_times). Each further channel is a fifth higher."""
    time_s = np.arange(round(seconds * rate)) / rate
    pitches = pitch_hz * 1.5 ** np.arange(channels)[:, None]
    noise = np.random.default_rng(seed).standard_normal((channels, len(time_s)))
    return 0.2 * np.sin(2 * np.pi * pitches * time_s) + 0.02 * np.sqrt(rate / RATE) * noise


def write(path, samples, rate=RATE):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples.T, rate, "FLOAT")
    return path


def campaign(folder, labels=("low", "high"), repeats=2, **options):
    """Returns the path of a manifest with `repeats` recordings of each label."""
    rows = []
    for index, label in enumerate(labels):
        for repeat in range(repeats):
            name = f"{index}_{repeat}.wav"
            write(folder / name, tone(100 + 70 * index, seed=10 * index + repeat, **options))
            rows.append((name, label))
    pd.DataFrame(rows, columns=["file", "label"]).to_csv(folder / "manifest.csv", index=False)
    return folder / "manifest.csv"
