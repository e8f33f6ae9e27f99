"""`millwatch train`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

import millwatch
from millwatch.cli.options import (
    Bounds,
    Channels,
    Idle,
    Jobs,
    Labels,
    Rate,
    Seed,
    SettingPairs,
    SeveralData,
    States,
    Window,
    cores,
    parse_settings,
    paths_in,
)
from millwatch.report.outputs import check_outputs


def train(
    data: SeveralData,
    output: Annotated[Path, typer.Option("-o", "--output", metavar="MODEL", help="The model file to write.")],
    method: Annotated[str, typer.Option(metavar="M", help="auto, ewt-mfe-pnn or cwt-resnet.")] = "auto",
    window: Window = 1.0,
    labels: Labels = None,
    bounds: Bounds = None,
    states: States = None,
    idle: Idle = None,
    settings: SettingPairs = None,
    rate: Rate = None,
    channels: Channels = None,
    seed: Seed = 0,
    jobs: Jobs = None,
) -> None:
    """Train on labelled recordings, and write one model file."""
    check_outputs([output], [*paths_in(data), idle])
    with cores(jobs):
        model = millwatch.train(
            data,
            method,
            window,
            seed,
            settings=parse_settings(settings),
            labels=labels,
            bounds=bounds,
            states=states,
            idle=idle,
            rate_hz=rate,
            channels=channels,
        )
    model.save(output)
    n_windows = sum(row["n_windows"] for row in model.trained_on)
    print(
        f"Wrote {output}: {method} for {', '.join(model.labels) or 'the level'}, from {n_windows:,} windows of "
        f"{model.window_s:.4g} s with {model.channels} at {model.rate_hz:g} Hz.",
        file=sys.stderr,
    )
