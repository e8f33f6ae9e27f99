"""`millwatch predict`."""

import sys
import time
from pathlib import Path
from typing import Annotated

import typer

import millwatch
from millwatch.cli.options import (
    Bounds,
    HistorianOptions,
    ModelArgument,
    States,
    decimal,
    with_shared_options,
)
from millwatch.errors import MillwatchError
from millwatch.model.check_due import CHECK_DUE, check_due
from millwatch.report.outputs import check_outputs


@with_shared_options
def predict(
    model: ModelArgument,
    inputs: Annotated[
        list[Path], typer.Argument(metavar="INPUT...", help="The recordings, as files, folders or manifests.")
    ],
    output: Annotated[
        Path | None,
        typer.Option(
            "-o",
            "--output",
            metavar="FILE",
            help="Write the table to this .csv, .xlsx or .parquet file. If the run is interrupted, run the "
            "same command to resume it.",
        ),
    ] = None,
    hop: Annotated[
        float | None,
        typer.Option(
            parser=decimal,
            metavar="SECONDS",
            help="The time from the start of one window to the next.  [default: the window's length]",
        ),
    ] = None,
    every: Annotated[
        str | None,
        typer.Option(metavar="SPAN", help="Give one row for each span of clock time, such as 1min or 8h."),
    ] = None,
    event: Annotated[
        str | None,
        typer.Option(
            metavar="LABEL", help="Give one row for each event of this label, such as iron or unfamiliar."
        ),
    ] = None,
    audacity: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE.txt|DIR",
            help="Also write the events as a label track for Audacity. For several recordings, give a folder.",
        ),
    ] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Also write a report with the trend.")
    ] = None,
    bounds: Bounds = None,
    states: States = None,
    cluster: Annotated[
        str | None,
        typer.Option(
            metavar="ADDRESS", help="Spread the work over the workers of the Dask scheduler at this address."
        ),
    ] = None,
    *,
    options: HistorianOptions,
) -> None:
    """Apply a model to recordings.

    This gives one row for each window, with the label, the level and a status that says whether to trust them. A file
    that cannot be read is named, the others still get their rows, and the exit status is 1.

    \b
    Examples:
      millwatch predict mill.mw archive --every 1h -o trend.xlsx
      millwatch predict crusher.mw shift.wav --event iron
    """
    from millwatch.model.compiling_ahead import load_with_help

    if states and not bounds:
        raise MillwatchError(
            "--states names the load states between the bounds. Add those, as in --bounds 20,40."
        )
    check_outputs([output, report], [model])
    trained = load_with_help(model)
    failures = millwatch.predict_files(
        trained.with_states(bounds, states) if bounds else trained,
        inputs,
        output,
        hop_s=hop,
        every=every,
        event=event,
        report=report,
        label_track=audacity,
        cluster=cluster,
        **options.keywords(),
    )
    if time.time() > check_due(trained, model):
        print(CHECK_DUE, file=sys.stderr)
    raise typer.Exit(int(bool(failures)))
