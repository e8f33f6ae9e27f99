"""`millwatch methods`."""

import textwrap


def methods() -> None:
    """List the methods, and the settings that --set can change in each."""
    from millwatch.methods import METHODS, find_method

    for name in METHODS:
        kind = find_method(name)
        print(f"{name}: {(kind.__doc__ or '').strip().splitlines()[0]}")
        defaults = kind.settings_type().model_dump(mode="json")
        for setting, field in kind.settings_type.model_fields.items():
            text = f"{setting}={'' if defaults[setting] is None else defaults[setting]}  {field.description}"
            print(textwrap.fill(text, 100, initial_indent="    ", subsequent_indent="        "))
