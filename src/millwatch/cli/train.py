"""`millwatch train`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

import millwatch
from millwatch.cli.options import ModelWindow, SeveralData, TrainingOptions, paths_in, with_shared_options
from millwatch.report.outputs import check_outputs
from millwatch.wording import listed, titled


@with_shared_options
def train(
    data: SeveralData,
    output: Annotated[Path, typer.Option("-o", "--output", metavar="MODEL", help="The model file to write.")],
    method: Annotated[
        str,
        typer.Option(
            metavar="M",
            help="The method: auto, ewt-mfe-pnn or cwt-resnet. `millwatch methods` describes them.",
        ),
    ] = "auto",
    window: ModelWindow = None,
    *,
    options: TrainingOptions,
) -> None:
    """Train a model, and write it to one file.

    The truth comes from labels, from the levels in a manifest, or from a historian's export. A guard for a crusher
    can be trained on normal running alone.

    \b
    Examples:
      millwatch train manifest.csv -o mill.mw
      millwatch train recordings --historian export.csv --tag FILL -o mill.mw
      millwatch train normal=recordings -o guard.mw
    """
    check_outputs([output], [*paths_in(data), options.idle, *options.inputs])
    model = millwatch.train(data, method, window, **options.keywords())
    model.save(output)
    n_windows = sum(row["n_windows"] for row in model.trained_on)
    level = "the level" if model.level_name == "level" else model.level_name
    answers = [*[titled(level, model.level_unit)] * model.has_levels, *model.labels]
    print(
        f"Wrote {output}: {method} for {listed(answers, 12)}, from {n_windows:,} windows of "
        f"{model.window_s:.4g} s with {model.channels} at {model.rate_hz:g} Hz.",
        file=sys.stderr,
    )
