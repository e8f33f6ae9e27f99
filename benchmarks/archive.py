"""`predict` on ten hours in long and in short files: on one core, on all, and on a Dask cluster on loopback."""

import logging
import os
import shutil
import tempfile
from pathlib import Path

import distributed
import recordings
from timing import Table, process_seconds

import millwatch

RATE_HZ, HOURS = 10_240, 10
PLANT_YEAR_S = 20 * 365 * 86_400


def archives(folder: Path) -> dict[int, Path]:
    """By the seconds of a file. Links to one hour stay in the system's cache, so the disk is not what is timed."""
    found = {file_s: folder / str(file_s) for file_s in (3600, 10)}
    for file_s, archive in found.items():
        hour = recordings.write(archive / "0", 3600 // file_s, file_s * RATE_HZ)
        for copy in range(1, HOURS):
            shutil.copytree(hour, archive / str(copy), copy_function=os.link)
    return found


def run() -> None:
    table = Table(f"`predict` with auto on {HOURS} h of 3 channels at 10,240 Hz, as 16-bit WAV, into Parquet")
    logging.getLogger("distributed").setLevel(logging.WARNING)
    with tempfile.TemporaryDirectory() as scratch:
        folder, n_cores = Path(scratch), os.cpu_count()
        millwatch.train(recordings.write(folder / "data", 9, 10 * RATE_HZ)).save(folder / "m.mw")
        predict, made = (
            ["-m", "millwatch", "predict", folder / "m.mw", "-o", folder / "rows.parquet"],
            archives(folder),
        )

        def measure(way: str, *options: str) -> None:
            process_seconds(*predict, folder / "data", *options, budget_s=0, warm=False)
            for file_s, archive in made.items():
                times = HOURS * 3600 / process_seconds(*predict, archive, *options, budget_s=0, warm=False)
                year_h = PLANT_YEAR_S / times / 3600
                table.note(
                    f"files of {file_s:,} s, {way}",
                    f"{times:,.0f}x real time; 20 machine-years in {year_h:.0f} h",
                )

        measure("one core", "--jobs", "1")
        measure(f"{n_cores} cores")
        local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
        with distributed.LocalCluster(n_workers=n_cores, threads_per_worker=1, **local) as cluster:
            measure(f"{n_cores} Dask workers", "--cluster", cluster.scheduler_address)


if __name__ == "__main__":
    run()
