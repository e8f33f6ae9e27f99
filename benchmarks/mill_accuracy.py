"""`ewt-mfe-pnn` and `auto` on the simulated mill, at several levels of noise.

Both train on one campaign of 300 windows, the paper's number, and are scored on 90 other runs.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from timing import Table

import millwatch
from millwatch.simulate import write_mill

CASES = [(0, 0.2), (5, 0.2), (10, 0.2), (15, 0.2), (0, 0.0)]


def from_two_recordings(table: Table, training: Path, held_out: Path) -> None:
    """Ten calibrations, each from one underloaded and one overloaded run, on the fills between the two."""
    runs, others = (
        pd.read_csv(path).assign(file=lambda rows, path=path: [path.parent / file for file in rows["file"]])
        for path in (training, held_out)
    )
    coverages, errors = [], []
    for pair in zip(runs.index[:10], runs.index[:-11:-1], strict=True):
        two = runs.loc[list(pair), ["file", "level"]]
        between = others.loc[others["level"].between(*two["level"]), ["file", "level"]]
        levels = millwatch.evaluate(between, model=millwatch.train(two)).levels
        coverages.append(100 * levels.coverage)
        errors.append(levels.mean_absolute_error)
    table.at_least("coverage from two recordings", np.mean(coverages), 90, " %")
    table.note("  the least and the most", f"{min(coverages):.0f} to {max(coverages):.0f} %")
    table.note("  mean error", f"{np.mean(errors):.1f}")


def main() -> None:
    for noise_db, margin in CASES:
        table = Table(
            f"Simulated mill, noise {noise_db:+d} dB, fills {'clear of' if margin else 'up to'} the bounds"
        )
        with tempfile.TemporaryDirectory() as folder:
            training = write_mill(Path(folder, "training"), seed=0, noise_db=noise_db, margin=margin)
            held_out = write_mill(Path(folder, "held-out"), seed=1, runs=30, noise_db=noise_db, margin=margin)
            paper, auto = (
                millwatch.evaluate(held_out, model=millwatch.train(training, m))
                for m in ("ewt-mfe-pnn", "auto")
            )
            from_two_recordings(table, training, held_out)
        for name, accuracy in {
            "ewt-mfe-pnn": paper.accuracy,
            "auto": auto.accuracy,
            "loudness alone": auto.baseline.classes.accuracy,
        }.items():
            table.note(name, f"{100 * accuracy:.1f} %")
        table.note(
            "auto's level",
            f"mean error {auto.levels.mean_absolute_error:.2f}, coverage {auto.levels.coverage:.3f}",
        )
        if (noise_db, margin) == CASES[0]:
            table.at_least("ewt-mfe-pnn against the paper's figure", 100 * paper.accuracy, 97.3, " %")
        if paper.accuracy <= 0.95:
            table.at_most("auto's error over ewt-mfe-pnn's", (1 - auto.accuracy) / (1 - paper.accuracy), 0.5)


if __name__ == "__main__":
    main()
