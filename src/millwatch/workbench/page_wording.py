"""The library's messages, reworded for someone who has the page's fields and no command line."""

import re

_FIELDS = {
    "rate": "Sample rate",
    "channels": "Channels",
    "timezone": "Time zone",
    "date-order": "Order of dates",
    "historian": "Export",
    "tag": "Tag to learn",
    "running": "The mill runs when",
    "lag": "Historian's clock is ahead by",
    "historian-timezone": "Historian's time zone",
    "window": "Window",
    "tacho": "Tacho channel",
    "level": "Measured fill",
    "bounds": "Underload below” and “Overload above",
}
"""By option, the name of the page's field that does the same."""
_VALUE = r'"[^"]*"|[-+]?\d(?:[\w,.]*\w)?(?: \d+[a-z]+)*|UTC|\w+/[\w/+-]+|dmy|mdy|ymd'
_OPTION = re.compile(rf"(?<![\w-])--(?P<name>[a-z][a-z-]*)(?: (?P<value>{_VALUE})| [A-Z]{{2,}}\b)?")
_COMMAND = re.compile(
    r"(?<![\w-])--[a-z]|(`|millwatch )(train|evaluate|predict|(re)?calibrate|explain|inspect|rotation)\b"
)


def for_the_page(message: str) -> str:
    """Name the page's fields in place of options, and leave out advice that only a command line can follow.

    The first sentence always stays, since it gives the cause.

    >>> for_the_page("a.npy states no rate. Give it with --rate HZ. Or run `millwatch inspect`.")
    'a.npy states no rate. Give it with the field “Sample rate”.'
    >>> for_the_page('The clocks differ. Give --lag -1h 30min, or --timezone Europe/Berlin, or --tacho "a b".')
    "The clocks differ. Give -1h 30min in the field “Historian's clock is ahead by”, or Europe/Berlin in the field \
“Time zone”, or a b in the field “Tacho channel”."
    """
    first, *others = re.split(r"(?<=\.) ", _OPTION.sub(_as_field, message))
    return " ".join([first, *(sentence for sentence in others if not _COMMAND.search(sentence))])


def _as_field(option: re.Match[str]) -> str:
    if option["name"] not in _FIELDS:
        return option[0]
    value = option["value"] and option["value"].strip('"')
    return f"{value} in " * bool(value) + f"the field “{_FIELDS[option['name']]}”"
