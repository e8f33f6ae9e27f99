"""`millwatch explore`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

import millwatch
from millwatch.cli.options import ClockOptions, Window, with_shared_options
from millwatch.errors import MillwatchError
from millwatch.report.outputs import check_outputs
from millwatch.report.tables import write_table


@with_shared_options
def explore(
    inputs: Annotated[
        list[Path], typer.Argument(metavar="INPUT...", help="The recordings, as files, folders or manifests.")
    ],
    report: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE.html",
            help="Write a report with the spectrogram, the tables and examples to listen to.",
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "-o",
            "--output",
            metavar="FILE.csv",
            help="Write a manifest that you can label and train on.  [default: beside the report]",
        ),
    ] = None,
    name: Annotated[
        list[str] | None,
        typer.Option(
            "--name",
            metavar="FOUND=LABEL",
            help='Give a label to a state or a group of events, as in "state A=coal". Repeat the option for '
            "each. The manifest then lists only those.",
        ),
    ] = None,
    window: Window = 1.0,
    *,
    options: ClockOptions,
) -> None:
    """Find what is in recordings that have no labels.

    This lists the machine's operating states, the odd events, the sensor faults and the gaps. It needs no model.

    \b
    Examples:
      millwatch explore archive --report found.html
      millwatch explore archive -o labels.csv --name "state A=coal"
    """
    names = _names(name) if name else None
    if report:
        millwatch.report.check_report_name(report)
    manifest = output or (report and report.with_suffix(".csv"))
    if output and output.suffix.lower() != ".csv":
        raise MillwatchError(f"{output}: a manifest's name must end in .csv.")
    if names and not manifest:
        raise MillwatchError(
            "The labels from --name go into a manifest. Say where to write it, with -o FILE.csv."
        )
    if manifest and (cause := _why_not(manifest, inputs)):
        if output or names:
            raise MillwatchError(cause)
        print(f"{cause} Only the report is written.", file=sys.stderr)
        manifest = None
    check_outputs([report, manifest], inputs)
    found = millwatch.explore.explore(inputs, window, **options.keywords())
    print(found)
    if report:
        millwatch.report.exploration_report(found, inputs).write(report)
    if manifest:
        write_table(found.manifest_columns(names, manifest.parent), manifest)
        advice = (
            ""
            if names
            else ' Replace "state A" and the others throughout it with your labels, and train on it.'
        )
        print(f"Wrote {manifest}.{advice}", file=sys.stderr)
    raise typer.Exit(int(bool(found.failures)))


def _why_not(manifest: Path, inputs: list[Path]) -> str | None:
    from millwatch.recordings.datasets.contents import as_folder

    if manifest.exists():
        return (
            f"{manifest}: this file exists, and may hold your own labels. Remove it, or choose another name "
            "with -o."
        )
    if packed := [path for path in inputs if path.is_file() and as_folder(path)]:
        return f"{packed[0]}: a manifest cannot name the files in an archive. Unpack it, and give the folder."
    return None


def _names(pairs: list[str]) -> dict[str, str]:
    names = {}
    for pair in pairs:
        found, _, label = (part.strip() for part in pair.partition("="))
        if not label:
            raise MillwatchError(f'--name takes FOUND=LABEL, such as "state A=coal", not {pair!r}.')
        names[found] = label
    return names
