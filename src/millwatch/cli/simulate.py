"""`millwatch simulate`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from millwatch import simulate
from millwatch.cli.options import Seed, decimal

app = typer.Typer(help="Write simulated recordings to try millwatch on.", no_args_is_help=True)

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A new folder for the recordings.")]
Days = Annotated[int, typer.Option(help="The number of days, from 24 October 2026 on.")]


def _decibels(least: float, most: float, meaning: str) -> Any:
    """Typer ignores `min` and `max` where an option has its own parser."""

    def parse(given: str | float) -> float:
        if not least <= (value := decimal(given)) <= most:
            raise typer.BadParameter(f"{given} is not between {least} and {most}.")
        return value

    return typer.Option(parser=parse, metavar="DB", help=f"{meaning}, from {least} to {most}.")


NoiseDb = Annotated[float, _decibels(-60, 30, "Raise the background noise by this many decibels")]


@app.command()
def mill(
    folder: Folder,
    seed: Seed = 0,
    runs: Annotated[int, typer.Option(help="The number of recordings in each load state.")] = 10,
    duration: Annotated[
        float, typer.Option(parser=decimal, metavar="X", help="The length of each recording, in seconds.")
    ] = 10,
    margin: Annotated[
        float,
        typer.Option(
            parser=decimal,
            metavar="X",
            help="Keep the fills this far from a load state's bounds, as a share of its range.",
        ),
    ] = 0.2,
    noise_db: NoiseDb = 0,
) -> None:
    """Simulate a ball mill in three load states.

    The manifest gives each recording's fill, and its state: underload, normal or overload.
    """
    print(
        simulate.write_mill(
            folder, seed=seed, runs=runs, duration_s=duration, margin=margin, noise_db=noise_db
        )
    )


@app.command()
def plant(
    folder: Folder,
    seed: Seed = 0,
    days: Days = 3,
    every: Annotated[
        str, typer.Option(metavar="SPAN", help="The time from one recording to the next.")
    ] = "20min",
    duration: Annotated[
        float, typer.Option(parser=decimal, metavar="X", help="The length of each recording, in seconds.")
    ] = 4,
    lag: Annotated[
        str,
        typer.Option(
            metavar="SPAN", help="How far the historian's clock is ahead of the recorder's, such as 1h."
        ),
    ] = "0",
    offset: Annotated[
        float,
        typer.Option(
            parser=decimal,
            metavar="X",
            help="How far the historian's fill reads too high, in percentage points.",
        ),
    ] = 0,
    wear: Annotated[
        float,
        typer.Option(
            parser=decimal, metavar="X", help="How far worn liners have lowered the resonances, in per cent."
        ),
    ] = 0,
    gain_db: Annotated[float, _decibels(-40, 12, "How much louder the first sensor is, in decibels")] = 0,
) -> None:
    """Simulate days at a 5 m mill, with its historian.

    This writes recordings that are named in UTC, a historian's export in local time, and a table of crash stops.
    """
    from millwatch.recordings.clock.spans import span_s

    every_s, lag_s = span_s("--every", every), span_s("--lag", lag)
    print(
        simulate.write_plant(
            folder,
            seed=seed,
            days=days,
            every_s=every_s,
            duration_s=duration,
            lag_s=lag_s,
            offset_pct=offset,
            wear_pct=wear,
            gain_db=gain_db,
        )
    )


@app.command()
def crusher(
    folder: Folder,
    seed: Seed = 0,
    runs: Annotated[
        int, typer.Option(help="The number of runs of labelled clips. Each run has every feed.")
    ] = 10,
    continuous_runs: Annotated[
        int, typer.Option(help="The number of long recordings in which iron is buried in coal.")
    ] = 2,
    continuous_duration: Annotated[
        float,
        typer.Option(parser=decimal, metavar="X", help="The length of each long recording, in seconds."),
    ] = 300,
    noise_db: NoiseDb = 0,
) -> None:
    """Simulate a roll crusher on coal, wood and iron.

    manifest.csv lists clips of coal, wood, iron and idling. continuous.csv lists long recordings with iron in the
    coal.
    """
    manifest = simulate.write_crusher(
        folder,
        seed=seed,
        runs=runs,
        continuous_runs=continuous_runs,
        continuous_s=continuous_duration,
        noise_db=noise_db,
    )
    print(manifest)


@app.command()
def crusher_days(folder: Folder, seed: Seed = 0, days: Days = 3) -> None:
    """Simulate days at a crusher, with no labels.

    This writes a recording for each hour, for `millwatch explore` or the workbench. They hold coal, idling and stops,
    and now and then iron or a loose flap. truth.csv says what each one holds.
    """
    print(simulate.write_crusher_days(folder, seed=seed, days=days))
