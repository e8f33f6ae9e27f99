"""`cwt-resnet` on the simulated crusher, beside the paper's accuracy, loudness alone and `auto`.

    python benchmarks/crusher_accuracy.py [--case coal,iron] [--model FILE]

The default recipe trains on 1,540 windows, the paper's number, or on the two labels of a case. It is scored
on ten other runs, each with its own gain, resonances, speed and noise. The paper's figures are for its own
crusher, so reaching them here shows that the method works, and says nothing about a real machine.
"""

import argparse
import tempfile
from pathlib import Path

from timing import Table

import millwatch
from millwatch.simulate import write_crusher

PAPER_PCT = {"coal,iron,wood": 84.0, "coal,iron": 93.5, "coal,wood": 80.1}


def report(model: millwatch.Model, held_out: Path, training: Path, paper_pct: float) -> None:
    result = millwatch.evaluate(held_out, model=model, labels=model.labels)
    rows, (low, high) = result.predictions, result.classes.accuracy_interval
    table = Table(f"{', '.join(model.labels)}: {len(rows):,} simulated windows of held-out runs")
    table.at_least("accuracy", 100 * result.accuracy, paper_pct, " %")
    table.note("its interval over runs", f"{100 * low:.1f} to {100 * high:.1f} %")
    table.note("loudness alone", f"{100 * result.baseline.classes.accuracy:.1f} %")
    table.note("mean confidence", f"{100 * rows['confidence'].mean():.1f} %")
    table.note("runs in 8 bits", "yes" if model.estimator.classifier.eight_bit else "no")
    auto = millwatch.evaluate(
        held_out, model=millwatch.train(training, labels=model.labels), labels=model.labels
    )
    table.note("auto, on the same windows", f"{100 * auto.accuracy:.1f} %")
    if result.accuracy <= 0.95:
        table.at_most("auto's error over cwt-resnet's", (1 - auto.accuracy) / (1 - result.accuracy), 0.5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--case", action="append", choices=PAPER_PCT, help="by default, all three")
    parser.add_argument("--model", help="a three-class model that benchmarks/resnet.py has trained")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        training = write_crusher(Path(folder, "training"), seed=0, continuous_runs=0)
        held_out = write_crusher(Path(folder, "held-out"), seed=1, continuous_runs=0)
        for case in options.case or PAPER_PCT:
            labels = case.split(",")
            if options.model and len(labels) == 3:
                model = millwatch.load_model(options.model)
            else:
                model = millwatch.train(training, "cwt-resnet", labels=labels)
            report(model, held_out, training, PAPER_PCT[case])


if __name__ == "__main__":
    main()
