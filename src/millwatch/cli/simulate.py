"""`millwatch simulate`."""

from pathlib import Path
from typing import Annotated

import typer

from millwatch import simulate
from millwatch.cli.options import Seed

app = typer.Typer(help="Write simulated recordings and their manifest.", no_args_is_help=True)

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A new folder for the recordings.")]
NoiseDb = Annotated[
    float, typer.Option(min=-60, max=30, help="Background noise, in dB above its usual level.")
]


@app.command()
def mill(
    folder: Folder,
    seed: Seed = 0,
    runs: Annotated[int, typer.Option(help="Runs in each load state.")] = 10,
    duration: Annotated[float, typer.Option(help="Seconds of each run.")] = 10,
    margin: Annotated[
        float, typer.Option(help="The share of a state's range of fill to avoid at each end.")
    ] = 0.2,
    noise_db: NoiseDb = 0,
) -> None:
    """A ball mill, underloaded, normal and overloaded, with the fill of each run."""
    print(
        simulate.write_mill(
            folder, seed=seed, runs=runs, duration_s=duration, margin=margin, noise_db=noise_db
        )
    )


@app.command()
def crusher(
    folder: Folder,
    seed: Seed = 0,
    runs: Annotated[int, typer.Option(help="Runs of labelled clips, each with every feed.")] = 10,
    continuous_runs: Annotated[int, typer.Option(help="Long runs with iron buried in coal.")] = 2,
    continuous_duration: Annotated[float, typer.Option(help="Seconds of each long run.")] = 300,
    noise_db: NoiseDb = 0,
) -> None:
    """A roll crusher: clips of coal, wood, iron and idling, and long runs listed in continuous.csv."""
    manifest = simulate.write_crusher(
        folder,
        seed=seed,
        runs=runs,
        continuous_runs=continuous_runs,
        continuous_s=continuous_duration,
        noise_db=noise_db,
    )
    print(manifest)
