"""The libraries that only a plant needs."""

from importlib.util import find_spec

from millwatch.errors import MillwatchError


def require(feature: str, *packages: str) -> None:
    """Refuse `feature`, with the install command, unless all of `packages` are there."""
    if missing := [package for package in packages if find_spec(package) is None]:
        raise MillwatchError(
            f"{feature} needs {' and '.join(missing)}. "
            'Run this in the millwatch checkout: pip install ".[plant]"'
        )


def require_page() -> None:
    require("The page", "starlette", "uvicorn", "prometheus_client")
