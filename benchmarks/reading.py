"""Reading a 200 MB CSV file, beside pandas when it is told the exact layout.

python benchmarks/reading.py
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from timing import Table, best_seconds, peak_memory_mb

import millwatch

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


def streaming_memory_mb(path: Path) -> float:
    code = "import sys, millwatch.recordings as r; [0 for _ in r.open_recording(sys.argv[1]).blocks()]"
    return peak_memory_mb("-c", code, str(path))


def main() -> None:
    table = Table("Reading a text table")
    with tempfile.TemporaryDirectory() as folder:
        long, short = Path(folder, "long.csv"), Path(folder, "short.csv")
        for layout in LAYOUTS:
            compare(table, long, layout)
        write(short, SIZE_BYTES / 10, *LAYOUTS[layout])
        long_mb, short_mb = streaming_memory_mb(long), streaming_memory_mb(short)
        table.note("Memory in blocks, 200 MB against 20 MB", f"{long_mb:.0f} MB against {short_mb:.0f} MB")


if __name__ == "__main__":
    main()
