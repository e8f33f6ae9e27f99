"""`millwatch explain`."""

from pathlib import Path
from typing import Annotated

import typer

import millwatch
from millwatch.cli.options import DataArgument, Labels, ReadingOptions, Window, with_shared_options
from millwatch.report.outputs import check_outputs
from millwatch.report.tables import check_table_name, write_table


@with_shared_options
def explain(
    data: DataArgument,
    output: Annotated[
        Path | None,
        typer.Option(
            "-o",
            "--output",
            metavar="FILE.csv",
            help="Write the table to this .csv, .xlsx or .parquet file, and do not print it.",
        ),
    ] = None,
    window: Window = 1.0,
    labels: Labels = None,
    *,
    options: ReadingOptions,
) -> None:
    """Rank the sensors and the frequency bands.

    Each is ranked by how well it alone tells the classes or the levels apart, which helps you to place a sensor.

    \b
    Example:
      millwatch explain manifest.csv --window 4
    """
    if output:
        check_table_name(output)
        check_outputs([output], [data])
    table = millwatch.explain(data, window, labels=labels, **options.keywords())
    if output:
        write_table(table, output)
    else:
        print(table.round({"low_hz": 0, "high_hz": 0}).to_string(index=False, float_format="{:.4g}".format))
