"""`millwatch reproduce`."""

from pathlib import Path
from typing import Annotated

import typer

from millwatch import papers
from millwatch.cli.options import (
    Idle,
    Labels,
    ReadingOptions,
    Seed,
    SettingPairs,
    Window,
    parse_settings,
    with_shared_options,
)
from millwatch.report.outputs import check_outputs

app = typer.Typer(help="Repeat the experiments of one of the two source papers.", no_args_is_help=True)

OptionalData = Annotated[
    Path | None,
    typer.Argument(
        metavar="[DATA]",
        help="A folder with a subfolder for each label, or a manifest.  [default: simulated recordings]",
    ),
]
Out = Annotated[Path, typer.Option("--out", metavar="DIR", help="The folder for the report and its tables.")]


@app.command()
@with_shared_options
def mill(
    out: Out,
    data: OptionalData = None,
    per_label: Annotated[
        int, typer.Option(metavar="N", help="Use at most this many windows of each load state.")
    ] = 100,
    repeats: Annotated[
        int,
        typer.Option(
            metavar="N", help="How many random splits into a training half and a test half to average."
        ),
    ] = 3,
    labels: Annotated[
        str | None,
        typer.Option(
            metavar="LIST",
            help="Use only these labels, separated by commas, from the lightest load to the heaviest.",
        ),
    ] = None,
    window: Window = 1.0,
    seed: Seed = 0,
    *,
    options: ReadingOptions,
) -> None:
    """Repeat the ball-mill paper's experiments.

    They compare its empirical wavelet transform, its entropies and its classifiers.
    """
    check_outputs([out / "mill.html"], [data])
    findings = papers.reproduce_mill(
        data,
        out=out,
        per_label=per_label,
        repeats=repeats,
        window_s=window,
        seed=seed,
        labels=labels,
        **options.keywords(),
    )
    print(findings)


@app.command()
@with_shared_options
def crusher(
    out: Out,
    data: OptionalData = None,
    full: Annotated[
        bool, typer.Option("--full", help="Run the paper's whole protocol, which needs a GPU.")
    ] = False,
    repeats: Annotated[
        int | None,
        typer.Option(
            metavar="N", help="How many times to train each network.  [default: 3, or 20 with --full]"
        ),
    ] = None,
    per_label: Annotated[
        int | None,
        typer.Option(
            metavar="N", help="Use at most this many windows of each material.  [default: up to 600]"
        ),
    ] = None,
    labels: Labels = None,
    idle: Idle = None,
    settings: SettingPairs = None,
    window: Window = 1.0,
    seed: Seed = 0,
    *,
    options: ReadingOptions,
) -> None:
    """Repeat the crusher paper's experiments.

    Without --full, they are reduced to about half an hour on two cores. If the run is interrupted, run the same
    command to resume it.
    """
    check_outputs([out / "crusher.html"], [data, idle])
    findings = papers.reproduce_crusher(
        data,
        out=out,
        full=full,
        repeats=repeats,
        per_label=per_label,
        window_s=window,
        seed=seed,
        settings=parse_settings(settings),
        labels=labels,
        idle=idle,
        **options.keywords(),
    )
    print(findings)
