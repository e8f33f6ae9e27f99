"""`millwatch inspect`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from millwatch.cli.options import Channels, Rate

if TYPE_CHECKING:
    from millwatch.recordings.summary import Summary


def inspect(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A recording.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    rate: Rate = None,
    channels: Channels = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE.png", help="Draw the waveform and the spectrum.")
    ] = None,
) -> None:
    """Say how a recording is read: its rate, channels, units, length, levels and faults."""
    from millwatch.recordings.summary import summarise

    if plot:
        from millwatch.report.signal import check_picture_name, save_overview

        check_picture_name(plot)
    summary = summarise(file, rate, channels, outline=plot is not None)
    if as_json:
        print(json.dumps(summary.to_dict(), indent=2, ensure_ascii=False))
    else:
        _print(summary)
    if plot and summary.outline:
        save_overview(summary.outline, file.name, plot)


def _print(summary: "Summary") -> None:
    duration = f", {summary.duration_s:.6g} s" if summary.duration_s else ""
    rate = f"{summary.rate_hz:.12g} Hz, from {summary.rate_source}" if summary.rate_hz else None
    print(f"File     {summary.file} ({summary.format}{f': {summary.part}' if summary.part else ''})")
    print(f"Rate     {rate or f'unknown: {summary.rate_problem}'}")
    print(f"Length   {summary.n_times} samples{duration}\n")
    rows = [["Channel", "Name", "Unit", "Mean", "RMS", "Min", "Max", "Faults"]]
    for number, channel in enumerate(summary.channels, 1):
        levels = (channel.mean, channel.rms, channel.min, channel.max)
        shown = ["-" if level is None else f"{level:.4g}" for level in levels]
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
