"""Trends from a journal that the release has filled, beside the release; and its upgrade and salvage.

python benchmarks/journal.py --release /path/to/release/src [--machines 24]

Each machine has a made-up reading a second for a week. 24 machines fill the default 2,000 MB, and take some
minutes. With fewer, a machine's readings lie closer together, which favours the release.
"""

import argparse
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from timing import Table, best_seconds

from millwatch.monitor.journal import database, schema
from millwatch.monitor.journal.salvage import Salvage
from millwatch.monitor.journal.summaries import summarise
from millwatch.monitor.journal.trends import trends

DAY_S, WEEK_S, POINTS = 86_400, 7 * 86_400, 300
_FILL = """
WITH RECURSIVE rows (i, s) AS (VALUES (0, 0) UNION ALL SELECT i + 1, (i + 1) / :n FROM rows WHERE i + 1 < :n * :week)
INSERT INTO readings SELECT NULL, :now - :week + s, 'Mill ' || (i % :n), 'incoming/today.wav', s, s + 1,
    iif(s % 97, 'ok', 'unfamiliar'), 'normal', 0.987654, level, level - 1, level + 1, 'good',
    iif(s % 40000 < 300, 'overload', 'normal'), level, level
FROM (SELECT *, 30 + (s % 1000) * 0.004321 AS level FROM rows)
"""
_RELEASE = f"""
import sys
from pathlib import Path
from timing import best_seconds
from millwatch.monitor.journal.queries import trends
print(best_seconds(lambda: trends(Path(sys.argv[1]), ["Mill 0"], {WEEK_S}, {POINTS})))
"""


def fill(folder: Path, n_machines: int, span_s: int = WEEK_S) -> None:
    with closing(sqlite3.connect(folder / database.FILE)) as connection:
        marks = f"PRAGMA application_id = {schema.APPLICATION_ID}; PRAGMA user_version = 1;"
        connection.executescript(schema.FORMAT_1 + schema.FORMAT_1_OPTIONAL + marks)
        with connection:
            connection.execute(_FILL, {"n": n_machines, "week": span_s, "now": time.time()})


def run(release: Path, n_machines: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder, n_readings = Path(scratch), n_machines * WEEK_S
        fill(folder, n_machines)
        size = (folder / database.FILE).stat().st_size
        table = Table(f"A journal of {n_machines} machines, {size / 1e6:,.0f} MB")
        paths = os.pathsep.join([str(release), str(Path(__file__).parent)])
        command = [sys.executable, "-c", _RELEASE, scratch]
        release_s = float(subprocess.check_output(command, env=os.environ | {"PYTHONPATH": paths}))

        began = time.perf_counter()
        with closing(database.open_for_writing(folder)) as connection:
            table.note("The upgrade to format 2", f"{(time.perf_counter() - began) * 1e3:.0f} ms")
            connection.execute("PRAGMA synchronous = NORMAL")
            began = time.process_time()
            while summarise(connection):
                pass
            table.note(
                "Summarising, CPU time a reading",
                f"{(time.process_time() - began) / n_readings * 1e6:.1f} us",
            )
        growth = (folder / database.FILE).stat().st_size - size
        table.note("Summaries, a machine and day", f"{growth / n_machines / 7 / 1e3:.0f} kB")

        def trend_s(span_s: float) -> float:
            now = time.time()
            return best_seconds(
                lambda: trends(folder, {"Mill 0": str}, now - span_s, now, POINTS), budget_s=0.5
            )

        table.ratio("A week's trend", trend_s(WEEK_S), "the release", release_s, must=10, aim=33)
        for name, span_s in (
            ("An hour's", 3600),
            ("Five hours', the most from readings", 17_900),
            ("A day's", DAY_S),
        ):
            table.note(name, f"{trend_s(span_s) * 1e3:.1f} ms")

        os.truncate(folder / database.FILE, size)
        began = time.perf_counter()
        salvage = Salvage(folder)
        salvage.past()
        table.note("With its end cut off: until it guards", f"{time.perf_counter() - began:.2f} s")
        salvage.replace_journal()
        table.note("... and until its rows are saved", f"{time.perf_counter() - began:.1f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--release", type=Path, required=True, help="the src folder of release 0.1.0")
    parser.add_argument("--machines", type=int, default=3)
    arguments = parser.parse_args()
    run(arguments.release, arguments.machines)
