"""Every figure of speed, by one command. It needs the `peers`, `deep` and `cluster` extras, and a quiet computer.

python benchmarks/speed.py [peers] [floors] [commands] [archive] [sweep]
"""

import argparse
from importlib import import_module

from series import Sweep
from timing import Table


def peers() -> None:
    table = Table("Beside the fastest peers")
    for name in ("entropy", "ewt", "wavelets", "auto", "resnet"):
        import_module(name).beside_peers(table)


def sweep() -> None:
    print("\nThe sweep")
    cases = Sweep()
    for name in ("functions", "reading", "commands", "reports", "monitor"):
        import_module(f"sweep_{name}").run(cases)
    print(cases)


PARTS = {
    "peers": peers,
    "floors": lambda: import_module("floors").run(),
    "commands": lambda: import_module("commands").run(),
    "archive": lambda: import_module("archive").run(),
    "sweep": sweep,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all")
    chosen = parser.parse_args().parts or list(PARTS)
    if unknown := set(chosen) - PARTS.keys():
        parser.error(f"there is no part {unknown.pop()}")
    for part in chosen:
        PARTS[part]()
