"""`millwatch predict`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

import millwatch
from millwatch.cli.options import Channels, Rate
from millwatch.cli.output import check_output, write_table
from millwatch.errors import MillwatchError


def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A model file.")],
    inputs: Annotated[
        list[Path], typer.Argument(metavar="INPUT...", help="Recordings, folders or manifests.")
    ],
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", metavar="FILE.csv", help="Write here, not to standard output."),
    ] = None,
    hop: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help="From one window's start to the next.  [default: a window]"),
    ] = None,
    rate: Rate = None,
    channels: Channels = None,
) -> None:
    """Give one row a window. A file that cannot be read is named, and the others still get their rows."""
    import pandas as pd

    from millwatch.model.batch import read_all

    if output:
        check_output(output, [model, *inputs])
    trained = millwatch.load_model(model)
    tables, failed = [], False
    for outcome in read_all(trained, inputs, hop_s=hop, rate_hz=rate, channels=channels):
        if isinstance(outcome, MillwatchError):
            print(f"Error: {outcome}", file=sys.stderr)
            failed = True
        else:
            name, readings = outcome
            tables.append(readings.to_frame(name))
    if tables:
        write_table(pd.concat(tables), output)
    raise typer.Exit(int(failed))
