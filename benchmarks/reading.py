"""Reading every format beside its own library; a 200 MB CSV file beside pandas; and WAV files in blocks.

python benchmarks/reading.py formats [--only TDMS] [--cpu] [--dewesoft FILE]
python benchmarks/reading.py large
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import soundfile
from reading_formats import CASES, Case, read_dewesoft
from reading_formats import RATE_HZ as FORMATS_RATE_HZ
from timing import Table, best_seconds, peak_memory_mb

import millwatch
from millwatch.recordings import open_recording

SIZE_BYTES = 200e6
RATE_HZ = 25600
NAMES = ["shell", "inlet", "outlet", "mic"]
PREAMBLE = "Operator: Li\nMill 3\n\n"

LAYOUTS = {
    "commas": (",", "."),
    "semicolons, decimal commas": (";", ","),
}


def write(path: Path, size_bytes: float, separator: str, decimal: str) -> None:
    """A preamble, a time column and four channels of noise."""
    generator, n_rows = np.random.default_rng(0), 0
    with path.open("wb") as file:
        file.write((PREAMBLE + separator.join(["time", *NAMES]) + "\n").encode())
        while file.tell() < size_bytes:
            times = np.arange(n_rows, n_rows + 100_000) / RATE_HZ
            frame = pl.DataFrame(np.column_stack([times, generator.normal(size=(len(times), len(NAMES)))]))
            frame.write_csv(
                file,
                include_header=False,
                separator=separator,
                decimal_comma=decimal == ",",
                float_precision=6,
            )
            n_rows += len(times)


def compare(table: Table, path: Path, layout: str) -> None:
    separator, decimal = LAYOUTS[layout]
    write(path, SIZE_BYTES, separator, decimal)

    def with_pandas() -> pd.DataFrame:
        return pd.read_csv(path, sep=separator, decimal=decimal, skiprows=3, dtype=np.float64, engine="c")

    recording = millwatch.read(path)
    np.testing.assert_allclose(recording.samples, with_pandas()[NAMES].to_numpy().T, rtol=1e-12)
    assert recording.rate_hz == RATE_HZ
    ours_s = best_seconds(lambda: millwatch.read(path), budget_s=5, warm=False)
    pandas_s = best_seconds(with_pandas, budget_s=5, warm=False)
    table.ratio(f"200 MB, {layout}", ours_s, "pandas", pandas_s, must=round(1 / 1.2, 2), aim=2)


def compare_wav(table: Table, path: Path, bits: int) -> None:
    """Blocks of float32 with a row a channel. The floor only reads the bytes and fills as many floats."""
    n_times, n_channels, step = 4_000_000, 3, 1 << 18
    noise = np.random.default_rng(0).integers(-30_000, 30_000, (n_times, n_channels), np.int16)
    soundfile.write(path, noise, RATE_HZ, f"PCM_{bits}")

    def ours() -> None:
        for _ in open_recording(path).blocks():
            pass

    def with_soundfile() -> None:
        with soundfile.SoundFile(path) as file:
            while len(block := file.read(step, "float32")):
                np.ascontiguousarray(block.T)

    def floor() -> None:
        buffer = bytearray(step * n_channels * bits // 8)
        with path.open("rb") as file:
            while file.readinto(buffer):
                np.ones((n_channels, step), np.float32)

    costs = [best_seconds(work, budget_s=0.3) / noise.size * 1e9 for work in (ours, with_soundfile, floor)]
    table.note(
        f"{bits}-bit WAV, ns a sample", "{:.2f}; soundfile {:.2f}; memory's floor {:.2f}".format(*costs)
    )


def streaming_memory_mb(path: Path) -> float:
    code = "import sys, millwatch.recordings as r; [0 for _ in r.open_recording(sys.argv[1]).blocks()]"
    return peak_memory_mb("-c", code, str(path))


def in_turns(
    ours: Callable[[], object], peer: Callable[[], object], clock: Callable[[], float]
) -> list[float]:
    """The best time of each, taken in turns so that a busy machine slows both alike."""
    best = [np.inf, np.inf]
    for _ in range(7):
        for i, work in enumerate((ours, peer)):
            start = clock()
            work()
            best[i] = min(best[i], clock() - start)
    return best


def compare_file(table: Table, case: Case, path: Path, clock: Callable[[], float], **options: object) -> None:
    def ours() -> np.ndarray:
        return millwatch.read(path, **options).samples

    def peer() -> np.ndarray:
        return np.ascontiguousarray(case.read(path), np.float64)

    samples = ours()
    np.testing.assert_allclose(samples[:, ::97], peer()[:, ::97], atol=1e-6, err_msg=case.name)
    ours_s, peer_s = in_turns(ours, peer, clock)
    work = f"{case.name}, {len(samples)} × {samples.shape[1]:,}: {ours_s * 1e3:.0f} ms, beside {case.library}"
    table.at_most(work, round(ours_s / peer_s, 2), 1.5, "x")


def formats(only: str, clock: Callable[[], float], dewesoft: Path | None) -> None:
    """HDF5, MDF, MATLAB's tables and Dewesoft use a second process, which only the time by the clock includes."""
    table = Table("Reading each format")
    noise = np.random.default_rng(0).uniform(-0.5, 0.5, max(case.n_values for case in CASES))
    for case in (case for case in CASES if only.lower() in case.name.lower() and case.is_installed):
        for n_channels in (1, case.most_channels):
            with tempfile.TemporaryDirectory() as folder:
                case.write(path := Path(folder, case.file), noise[: case.n_values].reshape(n_channels, -1))
                compare_file(table, case, path, clock, rate_hz=FORMATS_RATE_HZ)
    if dewesoft:  # No library writes that format. It is read in another process, so the time is by the clock.
        case = Case("Dewesoft", dewesoft.name, "dwdatareader", print, read_dewesoft)
        tables = millwatch.recordings.formats.identify(dewesoft).tables(dewesoft)
        compare_file(table, case, dewesoft, time.perf_counter, channels=tables[0].name)


def large() -> None:
    table = Table("Reading large files")
    with tempfile.TemporaryDirectory() as folder:
        long, short = Path(folder, "long.csv"), Path(folder, "short.csv")
        for layout in LAYOUTS:
            compare(table, long, layout)
        write(short, SIZE_BYTES / 4, *LAYOUTS[layout])
        long_mb, short_mb = streaming_memory_mb(long), streaming_memory_mb(short)
        table.note("Memory in blocks, 200 MB against 50 MB", f"{long_mb:.0f} MB against {short_mb:.0f} MB")
        for bits in (16, 24):
            compare_wav(table, Path(folder, "long.wav"), bits)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("part", nargs="?", choices=["formats", "large"], help="both by default")
    parser.add_argument("--only", default="", help="the formats whose names hold this")
    parser.add_argument("--cpu", action="store_true", help="compare processor time, as on a busy machine")
    parser.add_argument(
        "--dewesoft", type=Path, help="a Dewesoft file whose synchronous channels have one rate"
    )
    arguments = parser.parse_args()
    if arguments.part != "large":
        formats(arguments.only, time.process_time if arguments.cpu else time.perf_counter, arguments.dewesoft)
    if arguments.part != "formats":
        large()
