"""`millwatch rotation`."""

from pathlib import Path
from typing import Annotated

import typer

from millwatch.cli.options import DateOrder, Jobs, Rate, TableOutput, Timezone, cores, decimal
from millwatch.report.outputs import check_outputs
from millwatch.report.tables import check_table_name, write_table


def rotation(
    source: Annotated[
        Path, typer.Argument(metavar="INPUT", help="The recordings, as a file, a folder or a manifest.")
    ],
    shell: Annotated[
        str,
        typer.Option(
            metavar="CHANNEL", help="The channel of a sensor on the shell, by name or by number from 1."
        ),
    ] = "1",
    tacho: Annotated[
        str | None,
        typer.Option(
            metavar="CHANNEL",
            help="The channel with one pulse for each turn, from which the angles are measured.",
        ),
    ] = None,
    diameter: Annotated[
        float | None,
        typer.Option(
            parser=decimal,
            metavar="METRES",
            help="The mill's diameter, to give the speed as a share of the critical speed.",
        ),
    ] = None,
    offset: Annotated[
        float, typer.Option(parser=decimal, metavar="DEGREES", help="Add this to every angle.")
    ] = 0,
    output: TableOutput = None,
    report: Annotated[
        Path | None,
        typer.Option(metavar="FILE.html", help="Also write a report with the polar plot and trends."),
    ] = None,
    rate: Rate = None,
    timezone: Timezone = None,
    date_order: DateOrder = None,
    jobs: Jobs = None,
) -> None:
    """Measure a mill's speed and the angles of its charge.

    This gives one row for each turn, with the speed, the toe, shoulder and impact angles, and the number of impacts
    on bare liner. It needs no model.

    \b
    Example:
      millwatch rotation shell.wav --shell 1 --tacho 4 --report turns.html
    """
    import millwatch.report
    from millwatch.recordings.clock.start import Clock
    from millwatch.rotation import measure_rotation

    if output:
        check_table_name(output)
    if report:
        millwatch.report.check_report_name(report)
    check_outputs([output, report], [source])
    clock = Clock.of(timezone, date_order)
    with cores(jobs):
        measured = measure_rotation(
            source, shell, tacho, diameter_m=diameter, offset_deg=offset, rate_hz=rate, clock=clock
        )
    try:
        write_table(measured.columns, output)
    finally:  # A table that was opened in Excel meanwhile must not cost the report.
        if report:
            millwatch.report.rotation_report(measured, source).write(report)
    raise typer.Exit(int(bool(measured.failures)))
