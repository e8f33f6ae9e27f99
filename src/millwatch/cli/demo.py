"""`millwatch demo`."""

from pathlib import Path
from typing import Annotated

import typer

from millwatch.cli.options import Seed


def demo(
    out: Annotated[Path, typer.Option(metavar="DIR", help="A folder for what the demo makes.")] = Path(
        "millwatch-demo"
    ),
    seed: Seed = 0,
) -> None:
    """Simulate a mill and a crusher, then train, evaluate and predict. Needs no files and no network."""
    from millwatch.cli.tour import tour

    tour(out, seed)
