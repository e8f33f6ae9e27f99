"""`millwatch predict`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

import millwatch
import millwatch.report
from millwatch.cli.options import Bounds, Channels, ModelArgument, Rate, States
from millwatch.cli.output import check_output, write_label_track
from millwatch.errors import MillwatchError
from millwatch.report.tables import write_table


def predict(
    model: ModelArgument,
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
    event: Annotated[
        str | None,
        typer.Option(metavar="LABEL", help="List the events of this label, or of unfamiliar, instead."),
    ] = None,
    audacity: Annotated[
        Path | None,
        typer.Option(metavar="FILE.txt", help="Also write one recording's events as a label track."),
    ] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Also write a report with timelines.")
    ] = None,
    bounds: Bounds = None,
    states: States = None,
    rate: Rate = None,
    channels: Channels = None,
) -> None:
    """Give one row a window. A file that cannot be read is named, and the others still get their rows."""
    import pandas as pd

    from millwatch.model.batch import read_all
    from millwatch.model.events import list_events

    if audacity and not event:
        raise MillwatchError("A label track holds events. Say which with --event, such as --event iron.")
    if audacity and audacity.exists():
        raise MillwatchError(
            f"{audacity}: exists, and may hold your own labels. Remove it, or choose another name."
        )
    if event and hop:
        raise MillwatchError("Events have their own hop, which their threshold rests on. Leave out --hop.")
    if states and not bounds:
        raise MillwatchError("--states names the states between bounds. Add those, such as --bounds 20,40.")
    if report:
        millwatch.report.check_report_name(report)
        if report.resolve() in [path.resolve() for path in (output, audacity) if path]:
            raise MillwatchError(f"{report}: is named for two outputs. Give the report a name of its own.")
    for path in filter(None, (output, audacity, report)):
        check_output(path, [model, *inputs])
    trained = millwatch.load_model(model)
    trained = trained.with_states(bounds, states) if bounds else trained
    rule = trained.event_rule(event) if event else None
    tables, windows, names, failures = [], [], set(), []
    for outcome in read_all(
        trained, inputs, hop_s=rule.hop_s if rule else hop, rate_hz=rate, channels=channels
    ):
        if isinstance(outcome, MillwatchError):
            print(f"Error: {outcome}", file=sys.stderr)
            failures.append(str(outcome))
            continue
        name, readings = outcome
        names.add(name)
        if audacity and len(names) > 1:
            raise MillwatchError(
                "A label track belongs to one recording. Give --audacity one file at a time."
            )
        tables.append(list_events(rule, name, readings) if rule else readings.to_frame(name))
        if report:
            windows.append(readings.to_frame(name) if rule else tables[-1])
    rows = pd.concat(tables) if tables else None
    if rows is not None:
        write_table(rows, output)
        if audacity:
            write_label_track(rows, audacity)
    if report:
        millwatch.report.prediction_report(
            pd.concat(windows) if windows else None,
            inputs,
            model=trained,
            events=rows if rule else None,
            failures=failures,
        ).write(report)
    raise typer.Exit(int(bool(failures)))
