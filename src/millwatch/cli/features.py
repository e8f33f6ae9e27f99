"""`millwatch features`."""

from typing import Annotated

import typer

import millwatch
from millwatch.cli.options import ClockOptions, TableOutput, Window, paths_in, with_shared_options
from millwatch.report.outputs import check_outputs
from millwatch.report.tables import check_table_name, write_tables

# Text takes far more memory than numbers, so the table is written in parts of this size.
_CELLS_AT_ONCE = 1 << 21


@with_shared_options
def features(
    data: Annotated[
        list[str],
        typer.Argument(
            metavar="DATA...", help="The recordings, as files, folders or manifests. They need no labels."
        ),
    ],
    output: TableOutput = None,
    window: Window = 1.0,
    only: Annotated[
        str | None,
        typer.Option(
            metavar="LIST",
            help="Give only these columns: indicators, or feature groups such as bands.  [default: all]",
        ),
    ] = None,
    time: Annotated[
        bool, typer.Option("--time", help="Add a column with the clock time at which each window starts.")
    ] = False,
    *,
    options: ClockOptions,
) -> None:
    """Write a table of features, with a row for each window.

    It has the RMS, peak, crest factor, kurtosis and octave bands of each channel, and the features that the models
    use.

    \b
    Example:
      millwatch features recordings -o features.csv --only indicators
    """
    if output:
        check_table_name(output)
    check_outputs([output], paths_in(data))
    table = millwatch.feature_table(data, window, only=only, time=time, **options.keywords())
    step = max(1, _CELLS_AT_ONCE // table.shape[1])
    texts = [*table, *(text for name in ("file", "label", "group") for text in table[name].unique())]
    write_tables((table[start : start + step] for start in range(0, len(table), step)), output, texts)
