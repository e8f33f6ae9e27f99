"""`millwatch methods`."""

import textwrap

from millwatch.errors import MillwatchError


def methods() -> None:
    """List the training methods and their settings.

    Choose a method with --method, and change one of its settings with --set NAME=VALUE.
    """
    from millwatch.methods import find_method, method_names

    for name in method_names():
        try:
            method_type = find_method(name)
        except MillwatchError as error:
            print(f"{name}: {error}")
            continue
        print(f"{name}: {(method_type.__doc__ or 'It has no description.').strip().splitlines()[0]}")
        defaults = method_type.settings_type().model_dump(mode="json")
        for setting, field in method_type.settings_type.model_fields.items():
            text = f"{setting}={'' if defaults[setting] is None else defaults[setting]}  {field.description or ''}"
            print(textwrap.fill(text, 100, initial_indent="    ", subsequent_indent="        "))
