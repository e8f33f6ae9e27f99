"""`millwatch inspect`."""

import json
import sys
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from millwatch.cli.options import ClockOptions, with_shared_options
from millwatch.errors import MillwatchError

if TYPE_CHECKING:
    from millwatch.recordings.summary import Summary


@with_shared_options
def inspect(
    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="FILE...", help="One or more recordings, a folder, a historian's export or a model file."
        ),
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print the same facts as JSON.")] = False,
    plot: Annotated[
        Path | None,
        typer.Option(metavar="FILE.png", help="Draw one recording's waveform and spectrum into this file."),
    ] = None,
    *,
    options: ClockOptions,
) -> None:
    """Show how a recording is read, or what a model holds.

    For one recording, this shows its sample rate, start time, length, channels, units, loudness and sensor faults.
    For several recordings or a folder, it shows one line for each.
    For a historian's export, it lists the tags.

    \b
    Examples:
      millwatch inspect today.wav --plot today.png
      millwatch inspect mill.mw
    """
    from millwatch.recordings.clock.start import Clock
    from millwatch.recordings.datasets.contents import as_folder
    from millwatch.recordings.summary import summarise

    file = files[0]
    if len(files) == 1 and _is_model(file):
        if plot:
            raise MillwatchError(f"{file}: --plot draws a recording, and this is a model. Leave out --plot.")
        _inspect_model(file, as_json)
        return
    if len(files) > 1 or as_folder(file):
        if plot:
            raise MillwatchError("--plot draws one recording. Name one file, or leave out --plot.")
        raise typer.Exit(_inspect_many(files, options, as_json))
    if plot:
        from millwatch.report.signal import check_picture_name, save_overview

        check_picture_name(plot)
    timing = Clock.of(options.timezone, options.date_order).timing(file)
    try:
        summary = summarise(file, options.rate_hz, options.channels, outline=plot is not None, timing=timing)
    except MillwatchError:
        if as_json or plot or not _print_export(file, options):
            raise
        return
    if (summary.rate_hz or 0) < 1 and not (as_json or plot) and _print_export(file, options):
        return
    timing.ask_if_unknown(summary.start_time)
    if as_json:
        print(json.dumps(summary.to_dict(), indent=2, ensure_ascii=False))
    else:
        _print(summary)
    if plot and summary.outline:
        save_overview(summary.outline, file.name, plot)


def _is_model(file: Path) -> bool:
    """Tell a model by its content, since a model file may have any name."""
    if file.is_file():
        with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(file) as archive:
            return "model.json" in archive.namelist()
    return file.suffix.lower() == ".mw"


def _inspect_model(file: Path, as_json: bool) -> None:
    from millwatch.model import load_model
    from millwatch.model.overview import overview, overview_lines

    model = load_model(file)
    if as_json:
        print(json.dumps(overview(model), indent=2, ensure_ascii=False))
    else:
        _print_table([["Model", str(file)], *map(list, overview_lines(model))])


def _print_export(file: Path, options: ClockOptions) -> bool:
    """If the file is a historian's export, list its tags and return True."""
    from millwatch.recordings.historian.summary import tag_table

    if rows := tag_table(file, options.date_order):
        print(f"File     {file} (a historian's export)\n")
        _print_table(rows)
    return bool(rows)


def _inspect_many(places: list[Path], options: ClockOptions, as_json: bool) -> int:
    """Print one line for each file, so that an odd one stands out. Return the exit status."""
    from millwatch.cores import parallel_map
    from millwatch.recordings import Entry, find_inputs
    from millwatch.recordings.clock.coverage import coverage_lines
    from millwatch.recordings.clock.start import Clock
    from millwatch.recordings.datasets.contents import as_folder
    from millwatch.recordings.datasets.timing import with_times
    from millwatch.recordings.summary import summarise

    def attempt(entry: Entry) -> "Summary | None":
        try:
            return summarise(entry.path, options.rate_hz, options.channels, timing=entry.timing)
        except MillwatchError as error:
            sys.stderr.write(f"Error: {error}\n")
            return None

    entries = [
        x
        for place in places
        for x in (find_inputs(place) if as_folder(place) else [Entry(str(place), place)])
    ]
    entries = with_times(entries, Clock.of(options.timezone, options.date_order))
    summaries = list(filter(None, parallel_map(attempt, entries)))
    if as_json:
        print(json.dumps([summary.to_dict() for summary in summaries], indent=2, ensure_ascii=False))
    else:
        rows = [["File", "Rate (Hz)", "Length (s)", "RMS about the mean", "Faults"], *map(_line, summaries)]
        starts = [str(x.start_time.replace(microsecond=0)) if x.start_time else "-" for x in summaries]
        if set(starts) - {"-"}:
            rows = [[*row, start] for row, start in zip(rows, ["Start", *starts], strict=True)]
        _print_table(rows)
        if lines := list(coverage_lines([(x.start_time, x.duration_s) for x in summaries])):
            print("", *lines, sep="\n")
    return int(len(summaries) < len(entries))


def _line(summary: "Summary") -> list[str]:
    named = [(channel.name or str(number), channel) for number, channel in enumerate(summary.channels, 1)]
    return [
        summary.file,
        f"{summary.rate_hz:.12g}" if summary.rate_hz else "unknown",
        _shown(summary.duration_s),
        "; ".join(f"{name}: {_shown(channel.std)} {channel.unit}".rstrip() for name, channel in named),
        "; ".join(f"{name}: {fault}" for name, channel in named for fault in channel.faults) or "none",
    ]


def _shown(number: float | None) -> str:
    return "-" if number is None else f"{number:.4g}"


def _print(summary: "Summary") -> None:
    duration = f", {summary.duration_s:.6g} s" if summary.duration_s else ""
    rate = f"{summary.rate_hz:.12g} Hz, from {summary.rate_source}" if summary.rate_hz else None
    print(f"File     {summary.file} ({summary.format}{f': {summary.part}' if summary.part else ''})")
    print(f"Rate     {rate or f'unknown: {summary.rate_problem}'}")
    start = f"{summary.start_time}, from {summary.start_time_source}" if summary.start_time else "unknown"
    print(f"Start    {start}")
    print(f"Length   {summary.n_times} samples{duration}\n")
    rows = [["Channel", "Name", "Unit", "Mean", "RMS about it", "Min", "Max", "Faults"]]
    for number, channel in enumerate(summary.channels, 1):
        shown = map(_shown, (channel.mean, channel.std, channel.min, channel.max))
        faults = "; ".join(channel.faults) or "none"
        rows.append([str(number), channel.name or "-", channel.unit or "-", *shown, faults])
    _print_table(rows)
    if any(use.taken_for != f"channel {use.column}" for use in summary.columns):
        print()
        uses = [[str(use.column), use.name or "-", use.taken_for] for use in summary.columns]
        _print_table([["Column", "Name", "Taken for"], *uses])


def _print_table(rows: list[list[str]]) -> None:
    from rich.cells import cell_len, set_cell_size

    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(set_cell_size, row, widths)).rstrip())
