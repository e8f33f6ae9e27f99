"""A crusher's `train`, `predict` and `predict --event` as whole commands, beside those of another checkout."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile
from timing import Table

import millwatch
from millwatch import simulate

_COMMAND = "from millwatch.cli import main; main()"
_ROUNDS = 5


def seconds(source: Path, *arguments: object, **environment: str) -> tuple[float, float]:
    """Of the wall's clock, and of the processors."""
    command, before, start = (
        [sys.executable, "-c", _COMMAND, *map(str, arguments)],
        os.times(),
        time.perf_counter(),
    )
    subprocess.run(
        command, env=os.environ | environment | {"PYTHONPATH": str(source)}, capture_output=True, check=True
    )
    return time.perf_counter() - start, sum(os.times()[2:4]) - sum(before[2:4])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, help="the other checkout's src folder")
    parser.add_argument("--minutes", type=int, default=60)
    options, table = (
        parser.parse_args(),
        Table("Whole commands, medians as a multiple of the other checkout's time"),
    )
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        clips = simulate.write_crusher(folder / "clips", runs=3, continuous_runs=0)
        minute, hour = simulate.Crusher(50).run(60, coal=True).samples.T, folder / "hour.wav"
        with soundfile.SoundFile(hour, "w", 10_240, 3, "PCM_16") as file:
            for _ in range(options.minutes):
                file.write(minute)
        soundfile.write(short := folder / "minute.wav", minute, 10_240, "PCM_16")
        sources, rows = (Path(millwatch.__file__).parents[1], options.other), folder / "rows.csv"
        rounds = []
        # The first round may have to compile. The two take turns, since a shared computer's speed drifts.
        for _ in range(1 + _ROUNDS):
            for index, source in enumerate(sources):
                model = folder / f"{index}.mw"
                predict = "predict", model, hour, "-o", rows
                commands = ("train", clips, "-o", model), predict, (*predict, "--event", "iron")
                warm = [seconds(source, *command) for command in commands]
                empty = tempfile.mkdtemp(dir=folder)
                rounds.append(
                    [*warm, seconds(source, "predict", model, short, "-o", rows, NUMBA_CACHE_DIR=empty)]
                )
    times = np.median(np.reshape(rounds, (1 + _ROUNDS, len(sources), -1, 2))[1:], axis=0)
    limits = {"train": 4, "predict": 1.25, "predict --event iron": 0.67, "the first predict, on a minute": 1}
    for (work, limit), ours, theirs in zip(limits.items(), *times, strict=True):
        table.at_most(
            f"{work}: {ours[0]:.1f} s; in processor time {ours[1] / theirs[1]:.2f}",
            ours[0] / theirs[0],
            limit,
        )


if __name__ == "__main__":
    main()
