"""`predict` on ten hours in long and in short files: on one core, on all, and on a Dask cluster on loopback."""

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


def run() -> None:
    table = Table(f"`predict` with auto on {HOURS} h of 3 channels at 10,240 Hz, as 16-bit WAV, into Parquet")
    n_cores = os.cpu_count()
    with (
        tempfile.TemporaryDirectory() as scratch,
        distributed.LocalCluster(
            n_workers=n_cores, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
    ):
        folder, rows = Path(scratch), Path(scratch, "rows.parquet")
        millwatch.train(recordings.write(folder / "data", 9, 10 * RATE_HZ)).save(folder / "m.mw")
        ways = {
            "one core": ["--jobs", "1"],
            f"{n_cores} cores": [],
            f"{n_cores} Dask workers": ["--cluster", cluster.scheduler_address],
        }
        process_seconds(
            "-m",
            "millwatch",
            "predict",
            folder / "m.mw",
            folder / "data",
            *ways[f"{n_cores} Dask workers"],
            warm=False,
        )
        for file_s in (3600, 10):
            # Links to one hour stay in the system's cache, so the disk is not what is timed.
            archive = folder / str(file_s)
            hour = recordings.write(archive / "0", 3600 // file_s, file_s * RATE_HZ)
            for copy in range(1, HOURS):
                shutil.copytree(hour, archive / str(copy), copy_function=os.link)
            command = ["-m", "millwatch", "predict", folder / "m.mw", archive, "-o", rows]
            for way, options in ways.items():
                times = HOURS * 3600 / process_seconds(*command, *options, budget_s=0, warm=False)
                table.note(
                    f"files of {file_s:,} s, {way}",
                    f"{times:,.0f}x real time; 20 machine-years in {PLANT_YEAR_S / times / 3600:.0f} h",
                )
        table.note("Parquet", f"{rows.stat().st_size / HOURS / 3600:.0f} bytes a row")


if __name__ == "__main__":
    run()
