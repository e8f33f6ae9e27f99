"""Every figure of speed, by one command. It needs a quiet computer.

python benchmarks/speed.py [peers] [floors] [commands] [archive] [sweep]

`peers` needs the extras `peers` and `deep`, and the other parts need `dev`. Each file `sweep_*.py` runs one part of
the sweep alone, and takes the same options.
"""

import argparse
from importlib import import_module

import series
from timing import Table

PARTS = ("peers", "floors", "commands", "archive", "sweep")
PEERS = ("entropy", "ewt", "wavelets", "auto", "resnet")
SWEEPS = ("functions", "reading", "commands", "research", "plant", "guard", "reports", "monitor", "pages")


def run(part: str, options: argparse.Namespace) -> None:
    if part == "peers":
        table = Table("Beside the fastest peers")
        for name in PEERS:
            import_module(name).beside_peers(table)
    elif part == "sweep":
        print("\nThe sweep")
        series.run_parts((import_module(f"sweep_{name}").run for name in SWEEPS), options)
    else:
        import_module(part).run()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all")
    series.add_options(parser)
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}")
    for name in arguments.parts or PARTS:
        run(name, arguments)
