"""A simulated plant to show the page on."""

import logging
from pathlib import Path

from millwatch import simulate
from millwatch.atomic import replacing
from millwatch.errors import MillwatchError
from millwatch.model import train
from millwatch.monitor.config.plant_file import read_plant
from millwatch.monitor.config.settings import Plant
from millwatch.monitor.outputs.connections import free_port
from millwatch.service import require_page

_USUAL_PORT = 8080
_FIRST_LINE = (
    "# Written by `millwatch demo --live`, which overwrites it. Copy it to start a plant of your own.\n"
)
_PLANT = """\
name = "Demo plant"
json_lines = false

[http]
port = 8080

[[machine]]
name = "Mill 1"
model = "mill.mw"
source = "simulate:mill"
bounds = [20, 40]

[[machine]]
name = "Crusher 1"
model = "crusher.mw"
source = "simulate:crusher"
"""
_log = logging.getLogger("millwatch")


def demo_plant(out: Path, seed: int, port: int | None) -> Plant:
    """Simulate and train in the subfolder `live` of `out`, write a plant file there, and return its settings."""
    require_page()
    folder = out / "live"
    path = folder / "plant.toml"
    if folder.is_dir() and any(folder.iterdir()) and not _is_ours(path):
        raise MillwatchError(
            f"{folder}: this folder already holds other files. Choose another folder with --out."
        )
    with replacing(path) as file:
        file.write((_FIRST_LINE + _PLANT).encode())
    _log.info("Training on a SIMULATED mill and crusher. They show the software at work, not your plant.")
    train(simulate.write_mill(folder / "mill", seed=seed, margin=0), seed=seed).save(folder / "mill.mw")
    clips = simulate.write_crusher(folder / "crusher", seed=seed, runs=5, continuous_runs=0)
    train(clips, seed=seed).save(folder / "crusher.mw")
    _log.info("Open the page below. Iron comes after 12 s, and an overload within a minute. Ctrl-C stops.")
    return read_plant(path, http={"port": free_port(_USUAL_PORT) if port is None else port})


def _is_ours(path: Path) -> bool:
    return path.is_file() and path.read_bytes().startswith(_FIRST_LINE.encode())
