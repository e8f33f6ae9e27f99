"""The commands that guard a crusher by its impacts, on one long file and on a recorder's short ones. All simulated."""

import tempfile
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile
from series import Case, Sweep, run_parts
from sweep_commands import A_FILE, A_FIT, A_RUN, command

from millwatch import simulate

RATE_HZ, CYCLE_S, IRON_S = 10_240, 60, (31, 34)
Words = Callable[[Path], list[object]]


@cache
def cycle(seed: int) -> np.ndarray:
    """A minute of coal with one piece of iron."""
    plan = [("coal", 0, IRON_S[0]), ("iron", *IRON_S), ("coal", IRON_S[1], CYCLE_S)]
    return np.hstack([run.samples for run in simulate.crushing(simulate.Crusher(seed, iron_kg=3), plan)])


@cache
def archive(top: Path, seconds: int, file_s: int, first_seed: int = 0, n_days: int = 1) -> Path:
    """Each day has `seconds` of signal, in files that continue each other, with a manifest of its iron."""
    (folder := top / f"{seconds} {file_s} {first_seed} {n_days}").mkdir()
    rows = []
    for day in range(n_days):
        for at in range(0, seconds, file_s):
            name = f"{datetime(2026, 5, 4) + timedelta(day, at):%Y%m%d_%H%M%S}.wav"
            times = np.arange(at * RATE_HZ, (at + file_s) * RATE_HZ)
            soundfile.write(folder / name, cycle(first_seed + day).take(times, 1, mode="wrap").T, RATE_HZ)
            iron = np.clip(np.add.outer(np.arange(-at, file_s, CYCLE_S), IRON_S), 0, file_s).tolist()
            iron = [(name, "iron", start_s, end_s) for start_s, end_s in iron if start_s < end_s]
            rows += iron if iron == [(name, "iron", 0, file_s)] else [(name, "coal", None, None), *iron]
    pd.DataFrame(rows, columns=["file", "label", "start_s", "end_s"]).to_csv(
        f"{folder}/manifest.csv", index=False
    )
    return folder


def run(sweep: Sweep) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        out, iron = ["-o", folder / "out.csv"], ["--event", "iron"]

        @cache
        def model() -> Path:
            command("train", archive(folder, 60, 60, 1, 3), "-o", folder / "crusher.mw")
            return folder / "crusher.mw"

        def cases(words: Words, sizes: list[tuple[int, int, str]], n_days: int = 1) -> Iterator[Case]:
            for seconds, file_s, reason in sizes:
                work = partial(command, *words(archive(folder, seconds, file_s, 0, n_days)))
                yield Case(
                    f"{seconds:,} s in files of {file_s:,} s", work, 3 * n_days * seconds * RATE_HZ, reason
                )

        sizes = [(60, 60, A_RUN), (1200, 1200, ""), (1200, 10, ""), (1200, 1, A_FILE)]
        for title, words in {
            "predict": lambda data: ["predict", model(), data, *out],
            "predict --event": lambda data: ["predict", model(), data, *iron, *out],
            "predict --audacity": lambda data: [
                *("predict", model(), data, *iron, *out, "--audacity", tempfile.mkdtemp(dir=folder)),
            ],
            "calibrate": lambda data: [
                "calibrate",
                model(),
                data,
                *iron,
                "--silence",
                999,
                "-o",
                folder / "m.mw",
            ],
            "evaluate --model --event": lambda data: ["evaluate", data, "--model", model(), *iron],
            "inspect a folder": lambda data: ["inspect", data],
        }.items():
            sweep.series(f"a guard, {title}", cases(words, sizes), budget_s=0, warm=False)
        sizes = [(60, 60, A_FIT), (600, 600, ""), (600, 10, "")]
        for title, words in {
            "train": lambda data: ["train", data, "-o", folder / "m.mw"],
            "evaluate --event": lambda data: ["evaluate", data, *iron],
        }.items():
            sweep.series(f"a guard, {title} on two days", cases(words, sizes, 2), budget_s=0, warm=False)


if __name__ == "__main__":
    run_parts([run])
