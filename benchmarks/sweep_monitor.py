"""The monitor flat out with `auto`, from a source's bytes to the journal and JSON lines.

Each case is a whole run in this process: opening the models and the journal, the signal, and closing.
"""

import os
import tempfile
from collections.abc import Iterator
from contextlib import redirect_stdout
from functools import cache, partial
from pathlib import Path
from unittest import mock

import numpy as np
import soundfile
from series import Case, Sweep, run_parts

import millwatch
from millwatch.monitor import check_plant
from millwatch.monitor.sources.pcm import Pcm
from millwatch.service import opened

RATE = 10_240
SAMPLES = 3_000_000
"""About how many a case has, over all its channels and machines."""
_EACH_WINDOW = "A window costs a fixed time to judge, journal and print, however few its samples."
_EACH_BLOCK = "Each read of the pipe costs a fixed time."


def humming(pitch: float, seconds: int, n_channels: int, rate_hz: int, seed: int = 0) -> np.ndarray:
    """Frames of a tone in noise. `pitch` is a share of the rate."""
    noise = np.random.default_rng(seed).standard_normal((seconds * rate_hz, n_channels), np.float32)
    return 0.05 * noise + 0.2 * np.sin(2 * np.pi * pitch * np.arange(len(noise)), dtype=np.float32)[:, None]


@cache
def model_file(folder: Path, n_channels: int, rate_hz: int, labels: tuple[str, str]) -> Path:
    data = Path(tempfile.mkdtemp(dir=folder))
    for index, label in enumerate(labels):
        (data / label).mkdir()
        for seed in range(2):
            frames = humming(0.05 * (index + 1), 3, n_channels, rate_hz, 1 + 2 * index + seed)
            soundfile.write(data / label / f"{seed}.wav", frames, rate_hz)
    millwatch.train(data).save(data / "model.mw")
    return data / "model.mw"


def monitor(machines: list[dict[str, object]], n_windows: int) -> None:
    named = [{"name": f"m{index}"} | machine for index, machine in enumerate(machines)]
    with (
        tempfile.TemporaryDirectory() as state,
        Path(os.devnull).open("w") as nowhere,
        redirect_stdout(nowhere),
        opened(check_plant({"machine": named, "state": state})) as running,
    ):
        running.run()
    assert all(status.windows == n_windows for status in running.board.statuses())


def replay(
    folder: Path,
    name: str,
    *,
    n_channels: int = 1,
    rate_hz: int = RATE,
    model_rate_hz: int | None = None,
    n_machines: int = 1,
    labels: tuple[str, str] = ("normal", "overload"),
    reason: str = "",
) -> Case:
    seconds = min(max(SAMPLES // (n_channels * rate_hz * n_machines), 10), 600)
    soundfile.write(
        folder / "signal.wav",
        humming(0.05 * (model_rate_hz or rate_hz) / rate_hz, seconds, n_channels, rate_hz),
        rate_hz,
    )
    model = model_file(folder, n_channels, model_rate_hz or rate_hz, labels)
    machines = [{"model": model, "source": str(folder / "signal.wav"), "speed": 0}] * n_machines
    return Case(
        name, partial(monitor, machines, seconds), seconds * rate_hz * n_channels * n_machines, reason
    )


def piped(folder: Path, n_frames: int, reason: str = "") -> Case:
    """A real pipe would join small writes whenever its reader is behind, so the reads are handed in."""
    seconds = min(max(n_frames // 4, 10), SAMPLES // RATE)
    data, step = (humming(0.05, seconds, 1, RATE) * 32767).astype("<i2").tobytes(), 2 * n_frames
    machine = {"model": model_file(folder, 1, RATE, ("normal", "overload")), "source": "-", "rate_hz": RATE}

    def work() -> None:
        chunks = (data[start : start + step] for start in range(0, len(data), step))
        with mock.patch.object(Pcm, "deliver", lambda pcm, inbox: pcm.read(chunks, inbox)):
            monitor([machine], seconds)

    return Case(f"{n_frames:,}", work, seconds * RATE, reason)


def all_series(folder: Path) -> Iterator[tuple[str, Iterator[Case]]]:
    yield "channels", (replay(folder, str(n), n_channels=n) for n in (1, 2, 4, 8))
    rates = {1000: _EACH_WINDOW, 4000: "", RATE: "", 44_100: "", 96_000: ""}
    yield "rate in Hz", (replay(folder, f"{hz:,}", rate_hz=hz, reason=why) for hz, why in rates.items())
    yield (
        f"rate in Hz, resampled to {RATE:,}",
        (
            replay(folder, f"{hz:,}", rate_hz=hz, model_rate_hz=RATE)
            for hz in (12_800, 22_050, 48_000, 96_000)
        ),
    )
    blocks = {32: _EACH_BLOCK, 137: _EACH_BLOCK, 1024: "", 4096: "", 32_768: ""}
    yield "samples in a read of a pipe", (piped(folder, n, why) for n, why in blocks.items())
    yield "machines", (replay(folder, str(n), n_machines=n) for n in (1, 10, 100))
    yield (
        "machines that watch for iron",
        (replay(folder, str(n), n_channels=3, n_machines=n, labels=("coal", "iron")) for n in (1, 10, 30)),
    )


def run(sweep: Sweep) -> None:
    with tempfile.TemporaryDirectory() as name:
        for title, cases in all_series(Path(name)):
            sweep.series(f"monitor, by {title}", cases, budget_s=0.3, warm=False)


if __name__ == "__main__":
    run_parts([run])
