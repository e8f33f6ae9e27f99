"""Options that several commands share."""

from typing import Annotated

import typer

Rate = Annotated[
    float | None, typer.Option("--rate", metavar="HZ", help="The sampling rate of files that state none.")
]
Channels = Annotated[
    str | None,
    typer.Option("--channels", metavar="LIST", help="Channel names, or numbers from 1, separated by commas."),
]
Seed = Annotated[
    int, typer.Option("--seed", min=0, max=2**32 - 1, help="The same seed gives the same result.")
]
