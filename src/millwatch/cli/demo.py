"""`millwatch demo`."""

from pathlib import Path
from typing import Annotated

import typer

from millwatch.cli.options import Seed


def demo(
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="The folder for the demo's recordings, models and reports.")
    ] = Path("millwatch-demo"),
    seed: Seed = 0,
    live: Annotated[
        bool,
        typer.Option(
            "--live", help="Monitor both simulated machines on the operator's page instead, until Ctrl-C."
        ),
    ] = False,
    http: Annotated[
        int | None,
        typer.Option(
            metavar="PORT",
            min=0,
            max=65535,
            help="The port of that page. It implies --live.  [default: 8080, or a free one]",
        ),
    ] = None,
) -> None:
    """Try millwatch on a simulated mill and crusher.

    The demo simulates both machines, and then trains, scores and uses a model for each. It shows the command for
    every step, and needs no files and no network.
    """
    if live or http is not None:
        from millwatch.cli.live_demo import demo_plant
        from millwatch.cli.monitor import run_logged

        run_logged(demo_plant(out, seed, http))
        return
    from millwatch.cli.tour import tour

    tour(out, seed)
