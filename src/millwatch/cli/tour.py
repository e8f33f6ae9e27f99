"""The demo's steps. Each shows the command that does the same, as typed inside the demo's folder."""

from pathlib import Path

import millwatch
from millwatch import report, simulate
from millwatch.report.tables import write_table


def tour(out: Path, seed: int) -> None:
    print("Every recording and figure below is SIMULATED: it shows the software, not how it does in a plant.")
    print(f"Each step shows the command that does the same inside the folder {out}.")
    pages = _mill(out, seed), _crusher(out, seed)
    print("\nOpen the reports in a browser:", *pages, sep="\n")


def _step(title: str, command: str) -> None:
    print(f"\n{title}\n$ millwatch {command}", flush=True)


def _mill(out: Path, seed: int) -> Path:
    _step("Record a ball mill in three load states.", f"simulate mill mill --seed {seed}")
    data = simulate.write_mill(out / "mill", seed=seed)
    _step(
        "Score our method and the paper's on runs that they did not see.",
        "evaluate mill --method auto --method ewt-mfe-pnn --report mill.html",
    )
    print(evaluation := millwatch.evaluate(data, ["auto", "ewt-mfe-pnn"]))
    _step("Train on all the runs.", "train mill -o mill.mw")
    model = millwatch.train(data)
    model.save(out / "mill.mw")
    _step("Record three more.", f"simulate mill mill-later --runs 1 --duration 2 --seed {seed + 1}")
    later = simulate.write_mill(out / "mill-later", seed=seed + 1, runs=1, duration_s=2)
    _step("Apply the model to them.", "predict mill.mw mill-later -o mill.csv")
    rows = model.predict(later)
    write_table(rows, out / "mill.csv")
    print(rows.loc[:, ~rows.columns.str.startswith("p_")].round(2).to_string(index=False))
    return report.evaluation_report(evaluation, data).write(out / "mill.html")


def _crusher(out: Path, seed: int) -> Path:
    _step("Record a crusher on coal, wood and iron.", f"simulate crusher crusher --runs 5 --seed {seed}")
    clips = simulate.write_crusher(out / "crusher", seed=seed, runs=5)
    _step("Train on the clips.", "train crusher/manifest.csv -o crusher.mw")
    model = millwatch.train(clips)
    model.save(out / "crusher.mw")
    _step(
        "Score it on new runs with iron buried in coal.",
        "evaluate crusher/continuous.csv --model crusher.mw --event iron --report crusher.html",
    )
    runs = clips.with_name("continuous.csv")
    print(evaluation := millwatch.evaluate(runs, model=model, event="iron"))
    run = "crusher/continuous/long01.wav"
    _step("List the iron in one of them.", f"predict crusher.mw {run} --event iron -o iron.csv")
    events = model.events(out / run, "iron")
    write_table(events, out / "iron.csv")
    print(events.drop(columns="file").round(2).to_string(index=False))
    return report.evaluation_report(evaluation, runs).write(out / "crusher.html")
