"""`train` and `predict` as whole commands, beside another checkout. The recordings are simulated.

python benchmarks/train_and_predict.py OTHER/src
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import soundfile
from timing import Table

import millwatch
from millwatch.simulate import PlantMill

RATE_HZ = 10_240
FILLS = 22, 30, 38, 46, 25, 33, 41, 20, 28, 44


def write(folder: Path) -> None:
    """Half a minute at each fill, and an hour of those over and over. The large manifest has each ten times as long."""
    runs = [PlantMill(1, index // 4).run(30, fill).samples.T for index, fill in enumerate(FILLS)]
    for name, repeats in ("small", 1), ("large", 10):
        rows = [f"{name}{index}.wav,{fill},{index // 4}" for index, fill in enumerate(FILLS)]
        (folder / f"{name}.csv").write_text("\n".join(["file,level,group", *rows]), encoding="utf-8")
        for index, run in enumerate(runs):
            shifted = [np.roll(run, 997 * repeat, axis=0) for repeat in range(repeats)]
            soundfile.write(folder / f"{name}{index}.wav", np.vstack(shifted), RATE_HZ, "PCM_16")
    with soundfile.SoundFile(folder / "hour.wav", "w", RATE_HZ, 3, "PCM_16") as file:
        for run in runs * 12:
            file.write(run)


def run(source: Path, folder: Path, *arguments: str) -> np.ndarray:
    """The seconds, the processor's seconds and the peak memory in MB."""
    command, start = [sys.executable, "-m", "millwatch", *arguments], time.perf_counter()
    environment = os.environ | {"PYTHONPATH": str(source.resolve())}
    with subprocess.Popen(command, cwd=folder, env=environment, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert not status, command
    return np.array([time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, help="the src folder of the checkout to compare with")
    parser.add_argument("--repeats", type=int, default=2)
    options, table = parser.parse_args(), Table("Beside the other checkout")
    sources = {"ours": Path(millwatch.__file__).parents[1], "other": options.other}
    with tempfile.TemporaryDirectory() as scratch:
        # In a process of its own, since a child's peak memory starts at its parent's.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(write, folder := Path(scratch)).result()
        for name, limit, arguments in (
            ("train on 300 s", 4, "train small.csv --bounds 20,40 -o {}.mw"),
            ("train on 3,000 s", 4, "train large.csv --bounds 20,40 -o {}.mw"),
            ("predict on an hour", 1.25, "predict {}.mw hour.wav -o rows.csv"),
        ):
            turns = [
                [run(source, folder, *arguments.format(key).split()) for key, source in sources.items()]
                for _ in range(options.repeats)
            ]
            ours, other = np.min(turns, axis=0)
            table.at_most(f"{name}: {ours[0]:.2f} s beside {other[0]:.2f} s", ours[0] / other[0], limit, "x")
            table.note("  the processor's time", f"{ours[1]:.2f} s beside {other[1]:.2f} s")
            table.at_most(f"  {ours[2]:.0f} MB beside {other[2]:.0f} MB", ours[2] / other[2], 2, "x")
