"""Recording campaigns on the simulated machines, written as WAV files with a manifest."""

import csv
import io
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import soundfile
from numpy.typing import NDArray

from millwatch import progress
from millwatch.atomic import replacing
from millwatch.dsp.signals import count, positive
from millwatch.errors import MillwatchError
from millwatch.simulate.crusher import Crusher
from millwatch.simulate.mechanics import RATE_HZ, Simulated
from millwatch.simulate.mill import LOAD_STATES, Mill

_BLOCK_S = 10.0

# One run's clips, as (name, label, seconds, feeds). Ten runs give the paper's 560, 570 and 410 windows.
_CRUSHER_CLIPS = [
    ("idle", "idle", 10, ()),
    ("coal", "coal", 56, ("coal",)),
    ("iron", "iron", 29, ("iron",)),
    ("iron_in_coal", "iron", 28, ("iron", "coal")),
    ("wood", "wood", 21, ("wood",)),
    ("wood_in_coal", "wood", 20, ("wood", "coal")),
]
_PIECE_S = 3.7


def write_mill(
    folder: str | os.PathLike[str],
    *,
    seed: int = 0,
    runs: int = 10,
    duration_s: float = 10,
    margin: float = 0.2,
    noise_db: float = 0,
) -> Path:
    """Write simulated recordings of a laboratory mill in each load state, with a manifest of their states and fills.

    Parameters
    ----------
    folder
        Where to write. It must be new, or hold only what a simulator wrote.
    runs, duration_s
        The number of runs in each load state, and the length of each in seconds.
    margin
        The share of each state's range that is left out at both ends, as when an engineer records clear examples
        of a state. With 0, the fills reach the bounds, where no method can be sure.
    noise_db
        The background noise, as in `Mill`.

    Returns
    -------
    Path
        The manifest, which `millwatch.train` and `millwatch.evaluate` take.
    """
    count("runs", runs)
    positive("duration_s", duration_s)
    if not 0 <= margin <= 0.5:
        raise MillwatchError(f"margin must lie between 0 and 0.5, not {margin!r}.")
    folder = claim(folder)
    seeds = np.random.SeedSequence(count("seed", seed, 0))
    rng = np.random.default_rng(seeds)
    rows = []
    for state, run in progress.track([(s, r) for s in LOAD_STATES for r in range(runs)], "Simulating"):
        low, high = LOAD_STATES[state]
        fill_pct = round(low + (high - low) * (margin + (1 - 2 * margin) * (run + rng.random()) / runs), 2)
        mill = Mill(seeds.spawn(1)[0], noise_db=noise_db)
        name = f"{state}_{run + 1:02}"
        write_wav(folder / f"{name}.wav", 1, (mill.run(s, fill_pct) for s in pieces(duration_s, _BLOCK_S)))
        rows.append((f"{name}.wav", state, fill_pct, name))
    return write_table(folder / "manifest.csv", ("file", "label", "level", "group"), rows)


def write_crusher(
    folder: str | os.PathLike[str],
    *,
    seed: int = 0,
    runs: int = 10,
    continuous_runs: int = 2,
    continuous_s: float = 300,
    noise_db: float = 0,
) -> Path:
    """Write simulated clips of a crusher that is idle, or fed with coal, iron or wood, and long runs with some iron.

    Parameters
    ----------
    folder
        Where to write. It must be new, or hold only what a simulator wrote.
    runs
        The number of runs, each with a clip of every feed.
    continuous_runs, continuous_s
        The number and the length in seconds of the long runs, in which iron is buried in flowing coal. They are
        written to `continuous/`, and `continuous.csv` gives the time of every piece of iron in them.
    noise_db
        The background noise, as in `Crusher`.

    Returns
    -------
    Path
        The clips' manifest, which `millwatch.train` and `millwatch.evaluate` take.
    """
    count("runs", runs)
    count("continuous_runs", continuous_runs, 0)
    positive("continuous_s", continuous_s)
    folder = claim(folder)
    clip_seeds, long_seeds = np.random.SeedSequence(count("seed", seed, 0)).spawn(2)
    clips = []
    for run, run_seed in enumerate(progress.track(clip_seeds.spawn(runs), "Simulating clips"), 1):
        crusher = Crusher(run_seed, noise_db=noise_db)
        for name, label, duration_s, feeds in _CRUSHER_CLIPS:
            file = f"run{run:02}_{name}.wav"
            write_wav(folder / file, 3, _clip(crusher, duration_s, feeds))
            clips.append((file, label, f"run{run:02}"))
    segments: list[tuple[object, ...]] = []
    for run, run_seed in enumerate(
        progress.track(long_seeds.spawn(continuous_runs), "Simulating long runs"), 1
    ):
        file = f"continuous/long{run:02}.wav"
        plan = iron_schedule(continuous_s, seed=run_seed.spawn(1)[0])
        write_wav(folder / file, 3, crushing(Crusher(run_seed, noise_db=noise_db), plan))
        segments += [(file, label, f"long{run:02}", start_s, end_s) for label, start_s, end_s in plan]
    if segments:
        write_table(folder / "continuous.csv", ("file", "label", "group", "start_s", "end_s"), segments)
    return write_table(folder / "manifest.csv", ("file", "label", "group"), clips)


def iron_schedule(
    duration_s: float, *, seed: int | np.random.SeedSequence = 0, mean_gap_s: float = 60
) -> list[tuple[str, float, float]]:
    """Plan a run of coal with a piece of iron about every `mean_gap_s` seconds, which stays for 1.5 to 6 s.

    It returns segments as (label, start_s, end_s), for `crushing`.

    Examples
    --------
    >>> [label for label, _, _ in iron_schedule(90)]
    ['coal', 'iron', 'coal']
    """
    rng = np.random.default_rng(seed)
    plan: list[tuple[str, float, float]] = []
    time_s = 0.0
    while True:
        # Tenths of a second are whole numbers of samples, so the times are exact.
        enters_s = round(time_s + mean_gap_s * rng.uniform(0.3, 1.7), 1)
        leaves_s = round(enters_s + rng.uniform(1.5, 6), 1)
        if leaves_s >= duration_s:
            return [*plan, ("coal", time_s, duration_s)]
        plan += [("coal", time_s, enters_s), ("iron", enters_s, leaves_s)]
        time_s = leaves_s


def crushing(crusher: Crusher, plan: Iterable[tuple[str, float, float]]) -> Iterator[Simulated]:
    """Yield blocks of a crusher's signal with flowing coal, and with iron where `plan` from `iron_schedule` has it."""
    for label, start_s, end_s in plan:
        for duration_s in pieces(end_s - start_s, _BLOCK_S):
            yield crusher.run(duration_s, coal=True, iron=label == "iron")


def _clip(crusher: Crusher, duration_s: float, feeds: tuple[str, ...]) -> Iterator[Simulated]:
    """One piece after another, each of its own size. The crusher empties between clips, unrecorded."""
    crusher.run(0.5)
    for piece_s in pieces(duration_s, _PIECE_S):
        yield crusher.run(piece_s, **dict.fromkeys(feeds, True))
        crusher.next_piece()


def pieces(duration_s: float, longest_s: float) -> Iterator[float]:
    n_times, longest = round(duration_s * RATE_HZ), round(longest_s * RATE_HZ)
    return (min(longest, n_times - start) / RATE_HZ for start in range(0, n_times, longest))


def claim(folder: str | os.PathLike[str]) -> Path:
    """Mark a folder as simulated. Refuse one that holds other recordings or tables, which might be overwritten."""
    folder = Path(folder)
    mark = folder / ".simulated"
    if not mark.exists() and any(any(folder.glob(kind)) for kind in ("*.wav", "*.csv", "continuous/*.wav")):
        raise MillwatchError(
            f"{folder}: this folder already holds other recordings or tables. Choose another folder."
        )
    with replacing(mark) as file:
        file.write(b"The recordings in this folder are simulated. `millwatch simulate` may overwrite them.\n")
    return folder


def write_wav(path: Path, n_channels: int, blocks: Iterable[Simulated | NDArray[np.floating]]) -> None:
    with (
        replacing(path) as file,
        soundfile.SoundFile(file, "w", RATE_HZ, n_channels, "PCM_16", format="WAV") as wav,
    ):
        wav.comment = "Simulated by millwatch"
        for block in blocks:
            wav.write((block.samples if isinstance(block, Simulated) else block).T)


def write_table(path: Path, header: tuple[str, ...], rows: Iterable[tuple[object, ...]]) -> Path:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([header, *rows])
    with replacing(path) as file:
        file.write(text.getvalue().encode())
    return path
