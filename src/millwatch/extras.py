"""The libraries that only some features need."""

from importlib.util import find_spec

from millwatch.errors import MillwatchError


def require(feature: str, extra: str, *packages: str) -> None:
    """Refuse `feature`, with the command that installs `extra`, unless all of `packages` are there."""
    if missing := [package for package in packages if find_spec(package) is None]:
        raise MillwatchError(
            f'{feature} needs {", ".join(missing)}. Run this in the millwatch checkout: pip install ".[{extra}]". '
            f"If you installed from a bundle, build one with --extra {extra}."
        )
