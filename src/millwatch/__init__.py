"""Ball-mill load and crusher feed from vibration and sound."""

from millwatch.errors import MillwatchError

__all__ = ["MillwatchError"]
