"""`millwatch service`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(help="Run the monitor as a Windows service.", no_args_is_help=True)

PlantFile = Annotated[Path, typer.Argument(metavar="PLANT.toml", help="The plant file to monitor.")]
Name = Annotated[str, typer.Option("--name", metavar="NAME", help="The service's name in Windows.")]


@app.command()
def install(plant_file: PlantFile, name: Name = "millwatch") -> None:
    """Start the monitor now and whenever the PC starts. This needs an administrator's rights."""
    from millwatch import windows_service

    windows_service.install(plant_file, name)
    log = windows_service.log_of(plant_file)
    print(f"The service {name} is installed and starting. Its messages go to {log}.", file=sys.stderr)


@app.command()
def remove(name: Name = "millwatch") -> None:
    """Stop the service and remove it. The journal stays. This needs an administrator's rights."""
    from millwatch import windows_service

    windows_service.remove(name)
    print(f"The service {name} is removed.", file=sys.stderr)


@app.command(hidden=True)
def run(plant_file: PlantFile, name: Name = "millwatch") -> None:
    """Windows runs this command to start the service."""
    from millwatch import windows_service

    windows_service.run(plant_file, name)
