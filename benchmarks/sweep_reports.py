"""The public functions of `millwatch.report` and `millwatch.simulate`, on small and large inputs.

A plot is timed until it is SVG, and a report until it is HTML. Where the input is a table, a sample is a row.
"""

import io
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from series import Case, Sweep, run_parts

from millwatch import Recording, dsp, report, simulate
from millwatch.evaluation import Evaluation, Scores
from millwatch.methods.cwt_resnet import LearningCurves
from millwatch.model.readings import Readings

RATE_HZ = 10_240
LENGTHS = (500, 20_011, 1_000_000)
LABELS = ("coal", "iron", "wood")
FIXED = "Axes and text cost the same however little they show."
SET_UP = "Setting up a run costs the same however short it is."


def ringing(n_times: int) -> np.ndarray:
    rng, times_s = np.random.default_rng(0), np.arange(n_times) / RATE_HZ
    return rng.normal(size=n_times) + sum(np.sin(2 * np.pi * hz * times_s) for hz in (310, 1270, 2900))


def rows_of(n_rows: int, n_files: int = 1, seed: int = 0) -> pd.DataFrame:
    """Prediction rows with their truth, in which answers, faults and unfamiliar windows are scattered at random."""
    rng, (files, start_s) = np.random.default_rng(seed), np.divmod(np.arange(n_rows), n_rows // n_files)
    p = rng.dirichlet([0.3] * len(LABELS), n_rows)
    novelty = rng.choice([0.5, 2, np.nan], n_rows, p=[0.95, 0.03, 0.02])
    levels = (files % 50 + rng.normal(size=n_rows))[:, None] + [0, -2, 2]
    p[np.isnan(novelty)] = levels[np.isnan(novelty)] = np.nan
    choice = np.where(np.isnan(novelty), -1, p.argmax(axis=1))
    names = pd.array([f"{file}.wav" for file in range(files[-1] + 1)], dtype="str")[files]
    blank = Readings.blank(1.0 * start_s, start_s + 1.0, LABELS, has_levels=True)
    rows = replace(blank, novelty=novelty, probabilities=p, choice=choice, levels=levels).to_frame(names)
    return rows.assign(
        true_label=pd.array(LABELS, dtype="str")[files % 3], true_level=files % 50, group=names
    )


def events_of(rows: pd.DataFrame) -> pd.DataFrame:
    """One in every 50 windows."""
    some = rows[::50]
    return some[["file", "start_s", "end_s"]].assign(
        label="iron", raised_s=some["end_s"], peak_s=some["end_s"], peak=some["p_iron"].fillna(0.5)
    )


def drawn(plot: Callable[..., object], *arguments: object, **options: object) -> Callable[[], None]:
    def draw() -> None:
        figure = Figure()
        plot(*arguments, ax=figure.subplots(), **options)
        figure.savefig(io.StringIO(), format="svg")

    return draw


def plots(sweep: Sweep) -> None:
    def series(title: str, sizes: Iterable[int], make: Callable[[int], Callable[[], None]]) -> None:
        *smaller, _ = sizes
        cases = (Case(f"{n:,}", make(n), n, FIXED * (n in smaller)) for n in sizes)
        sweep.series(title, cases, budget_s=0, warm=False)

    signals = {n: ringing(n) for n in LENGTHS}
    parts = {n: dsp.ewt(x, rate_hz=RATE_HZ) for n, x in signals.items()}
    chosen = {n: dsp.sensitive_modes(x, parts[n].modes) for n, x in signals.items()}
    for plot in (report.plot_waveform, report.plot_spectrum):
        series(plot.__name__, LENGTHS, lambda n, plot=plot: drawn(plot, Recording(signals[n], RATE_HZ)))
    for plot, results in (
        (report.plot_ewt_bands, parts),
        (report.plot_ewt_modes, parts),
        (report.plot_mode_correlations, chosen),
    ):
        series(plot.__name__, LENGTHS, lambda n, plot=plot, results=results: drawn(plot, results[n]))
    for domain in ("frequency", "time"):
        plot = partial(report.plot_subtraction, rate_hz=RATE_HZ, domain=domain)
        series(
            f"plot_subtraction, by {domain}",
            LENGTHS,
            lambda n, plot=plot: drawn(plot, signals[n], signals[n] / 3),
        )
    series(
        "plot_scalogram",
        LENGTHS,
        lambda n: drawn(report.plot_scalogram, dsp.scalogram(signals[n], rate_hz=RATE_HZ)),
    )

    rng = np.random.default_rng(0)
    series(
        "plot_entropy_curves, windows",
        (30, 30_000),
        lambda n: drawn(report.plot_entropy_curves, rng.random((n, 20)), rng.choice(LABELS, n)),
    )
    series(
        "plot_swarm, iterations", (50, 100_000), lambda n: drawn(report.plot_swarm, -np.sort(-rng.random(n)))
    )
    series(
        "plot_learning_curves, epochs",
        (3, 300),
        lambda n: drawn(report.plot_learning_curves, LearningCurves(training_accuracy=rng.random(n))),
    )
    series(
        "plot_confusion, cells",
        (9, 100, 2500),
        lambda n: drawn(report.plot_confusion, rng.integers(50, size=n).reshape(round(n**0.5), -1)),
    )
    series(
        "plot_intervals, rows",
        (2, 20),
        lambda n: drawn(
            report.plot_intervals, dict.fromkeys(map(str, range(n)), (2, 1, 3)), quantity="Error"
        ),
    )
    tables = {n: rows_of(n) for n in (30, 30_000, 1_000_000)}
    for plot in (report.plot_levels, report.plot_timeline, report.plot_level_trend):
        series(f"{plot.__name__}, rows", tables, lambda n, plot=plot: drawn(plot, tables[n]))


def pages(sweep: Sweep) -> None:
    sizes_kb = []

    def prediction(rows: pd.DataFrame) -> Callable[[], report.Page]:
        return partial(report.prediction_report, rows, None, events=events_of(rows))

    def evaluation(rows: pd.DataFrame) -> Callable[[], report.Page]:
        scores = {
            "auto": Scores.of(rows),
            "loudness": Scores.of(rows_of(len(rows), rows["file"].nunique(), 1)),
        }
        return partial(report.evaluation_report, Evaluation(scores, "5 folds", None), None)

    def cases(make: Callable, shapes: list[tuple[int, int]]) -> Iterable[Case]:
        for n_rows, n_files in shapes:
            page = make(rows_of(n_rows, n_files))
            name, reason = f"{n_rows:,} in {n_files:,} files", FIXED * (n_rows < shapes[-1][0])
            yield Case(name, lambda page=page: sizes_kb.append(len(page().html()) / 1e3), n_rows, reason)

    shapes = [(30, 1), (30_000, 5_000), (1_000_000, 1), (1_000_000, 5_000)]
    sweep.series("prediction_report, rows", cases(prediction, shapes), budget_s=0, warm=False)
    shapes = [(30, 6), (30_000, 30), (30_000, 5_000)]
    sweep.series("evaluation_report, rows", cases(evaluation, shapes), budget_s=0, warm=False)
    if sizes_kb:
        print(f"  The largest of these pages has {max(sizes_kb):,.0f} kB.")


def simulators(sweep: Sweep) -> None:
    def series(
        title: str, n_channels: int, work: Callable[[float], object], lengths: Iterable[int] = LENGTHS
    ) -> None:
        cases = (
            Case(f"{n:,}", partial(work, n / RATE_HZ), n_channels * n, SET_UP * (n < 10**5)) for n in lengths
        )
        sweep.series(title, cases)

    def crushing(duration_s: float) -> list[simulate.Simulated]:
        return list(simulate.crushing(simulate.Crusher(), simulate.iron_schedule(duration_s)))

    series("Mill.run", 1, lambda duration_s: simulate.Mill().run(duration_s, 30))
    series("PlantMill.run", 4, lambda duration_s: simulate.PlantMill(tacho=True).run(duration_s, 30))
    series(
        "Crusher.run",
        3,
        lambda duration_s: simulate.Crusher().run(duration_s, coal=True, wood=True, iron=True),
    )
    series("crushing, by iron_schedule", 3, crushing)
    series("paper_signal", 1, lambda duration_s: simulate.paper_signal(rate_hz=duration_s * RATE_HZ))
    with tempfile.TemporaryDirectory() as folder:
        write = partial(simulate.write_mill, Path(folder, "mill"), runs=1)
        series("write_mill", 3, lambda duration_s: write(duration_s=duration_s))
        write = partial(simulate.write_crusher, Path(folder, "crusher"), continuous_runs=0)
        cases = (Case(str(runs), partial(write, runs=runs), runs * 3 * 164 * RATE_HZ) for runs in (1, 2))
        sweep.series("write_crusher, runs", cases, budget_s=0, warm=False)
        write = partial(simulate.write_plant, Path(folder, "plant"), days=1)
        cases = (Case(str(n), partial(write, every_s=86_400 // n), n * 3 * 4 * RATE_HZ) for n in (8, 48))
        sweep.series("write_plant, files", cases, budget_s=0, warm=False)
        write = partial(simulate.write_crusher_days, Path(folder, "days"))
        cases = (Case(str(n), partial(write, days=n), n * 24 * 3 * 12 * RATE_HZ) for n in (1, 3))
        sweep.series("write_crusher_days, days", cases, budget_s=0, warm=False)


def run(sweep: Sweep) -> None:
    plots(sweep)
    pages(sweep)
    simulators(sweep)


if __name__ == "__main__":
    run_parts([run])
