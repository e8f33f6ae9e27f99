"""The demo's steps. Each shows the command that does the same."""

import shlex
from pathlib import Path

import millwatch
from millwatch import report, simulate
from millwatch.cli.output import write_table


def tour(out: Path, seed: int) -> None:
    print(
        "Every recording and figure below is SIMULATED. It shows that the software works, not that it works on your mill."
    )
    pages = _mill(out, seed), _crusher(out, seed)
    print(f"\nThe recordings, models and predictions are in {out}. Open the reports in a browser:")
    print(*pages, sep="\n")


def _step(title: str, *command: object) -> None:
    print(f"\n{title}\n$ millwatch {shlex.join(map(str, command))}", flush=True)


def _mill(out: Path, seed: int) -> Path:
    data, later, model_file = out / "mill", out / "mill-later", out / "mill.mw"
    _step("Record a ball mill in three load states.", "simulate", "mill", data, "--seed", seed)
    simulate.write_mill(data, seed=seed)
    _step(
        "Score two methods on runs that they did not see.",
        "evaluate",
        data,
        "--method",
        "auto",
        "--method",
        "ewt-mfe-pnn",
        "--report",
        out / "mill.html",
    )
    print(evaluation := millwatch.evaluate(data, ["auto", "ewt-mfe-pnn"]))
    _step("Train on all the runs.", "train", data, "-o", model_file)
    model = millwatch.train(data)
    model.save(model_file)
    simulate.write_mill(later, seed=seed + 1, runs=1, duration_s=2)
    _step("Read three new runs.", "predict", model_file, later, "-o", out / "mill.csv")
    rows = model.predict(later)
    write_table(rows, out / "mill.csv")
    print(rows.loc[:, ~rows.columns.str.startswith("p_")].round(2).to_string(index=False))
    return report.evaluation_report(evaluation, data).write(out / "mill.html")


def _crusher(out: Path, seed: int) -> Path:
    data, model_file = out / "crusher", out / "crusher.mw"
    _step(
        "Record a crusher on coal, wood and iron.", "simulate", "crusher", data, "--runs", 5, "--seed", seed
    )
    clips = simulate.write_crusher(data, seed=seed, runs=5)
    _step("Train on the clips.", "train", clips, "-o", model_file)
    model = millwatch.train(clips)
    model.save(model_file)
    runs = data / "continuous.csv"
    _step(
        "Score it on new runs with iron buried in coal.",
        "evaluate",
        runs,
        "--model",
        model_file,
        "--event",
        "iron",
        "--report",
        out / "crusher.html",
    )
    print(evaluation := millwatch.evaluate(runs, model=model, event="iron"))
    run = data / "continuous" / "long01.wav"
    _step(
        "List the iron in one of them.", "predict", model_file, run, "--event", "iron", "-o", out / "iron.csv"
    )
    events = model.events(run, "iron")
    write_table(events, out / "iron.csv")
    print(events.drop(columns="file").round(2).to_string(index=False))
    return report.evaluation_report(evaluation, runs).write(out / "crusher.html")
