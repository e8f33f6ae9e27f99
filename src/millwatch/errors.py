"""The one exception that a user's mistake raises."""


class MillwatchError(ValueError):
    """A mistake in the input. The message names the file or value, the cause and the remedy."""
