"""`auto` beside aeon's MiniRocket, and how `train` and `predict` grow with their input."""

import tempfile
from pathlib import Path

import numpy as np
import soundfile
from aeon.classification.convolution_based import MiniRocketClassifier
from timing import Table, best_seconds, peak_memory_mb

import millwatch
from millwatch import simulate

RATE_HZ, N_CHANNELS = 12_940, 4


def campaign(folder: Path, n_files: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Files of ten windows, each of noise and a tone whose pitch is the class."""
    time_s, windows, labels = np.arange(10 * RATE_HZ) / RATE_HZ, [], []
    for index in range(n_files):
        x = np.float32(
            rng.normal(0, 0.1, (N_CHANNELS, len(time_s))) + 0.02 * np.sin(time_s * 2000 * (1 + index % 3))
        )
        (folder / str(index % 3)).mkdir(parents=True, exist_ok=True)
        soundfile.write(folder / str(index % 3) / f"{index}.wav", x.T, RATE_HZ, "FLOAT")
        windows += np.split(x, 10, axis=1)
        labels += [index % 3] * 10
    return np.array(windows), np.array(labels)


def speed(folder: Path) -> None:
    table = Table(
        f"A window of {N_CHANNELS} x {RATE_HZ:,}. Ours includes reading files to fit, and health and familiarity"
    )
    x, labels = campaign(folder / "small", 15, np.random.default_rng(0))
    peer = MiniRocketClassifier(random_state=0, n_jobs=-1).fit(x[::10], labels[::10])
    fit_s = best_seconds(lambda: millwatch.train(folder / "small"), budget_s=4)
    peer_s = best_seconds(lambda: peer.fit(x, labels), warm=False)
    table.ratio(f"fit on {len(x)} windows, a window", fit_s / len(x), "MiniRocket", peer_s / len(x), 5, 20)
    model = millwatch.train(folder / "small")
    for n in (len(x), 1):
        recording = millwatch.Recording(np.hstack(x[:n]), RATE_HZ)
        ours_s = best_seconds(lambda: model.predict(recording))  # noqa: B023
        peer_s = best_seconds(lambda: peer.predict(x[:n]), warm=n == 1)  # noqa: B023
        table.ratio(f"predict {n} at once, a window", ours_s / n, "MiniRocket", peer_s / n, 20, 50)
    campaign(folder / "large", 150, np.random.default_rng(1))
    table.at_most(
        "ten times the training windows",
        best_seconds(lambda: millwatch.train(folder / "large"), warm=False) / fit_s,
        15,
        "x",
    )


def long_recordings(folder: Path) -> None:
    table = Table("The whole `predict` command on a simulated three-channel WAV at 10,240 Hz")
    millwatch.train(simulate.write_crusher(folder / "clips", runs=2, continuous_runs=0)).save(folder / "m.mw")
    minute = simulate.Crusher(5).run(60, coal=True).samples.T
    peaks = []
    for minutes in (6, 60):
        with soundfile.SoundFile(folder / "long.wav", "w", 10_240, 3, "PCM_16") as file:
            for _ in range(minutes):
                file.write(minute)
        command = ["-m", "millwatch", "predict", str(folder / "m.mw"), str(folder / "long.wav")]
        seconds = best_seconds(lambda: peaks.append(peak_memory_mb(*command)), budget_s=0, warm=False)  # noqa: B023
        table.note(
            f"{minutes} minutes",
            f"{seconds:.2f} s, {60 * minutes / seconds:.0f} times real time, {peaks[-1]:.0f} MB",
        )
    table.at_most("memory at ten times the length", peaks[1] / peaks[0], 1.2, "x")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        speed(Path(scratch))
        long_recordings(Path(scratch))
