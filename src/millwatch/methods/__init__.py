"""The methods: the only part that differs between a mill model and a crusher model."""

from importlib import import_module

from millwatch.errors import MillwatchError
from millwatch.methods.method import Method

# Imported on first use, so that a model loads only its own method's libraries.
METHODS = {
    "auto": ("auto", "Auto"),
    "ewt-mfe-pnn": ("ewt_mfe_pnn", "EwtMfePnn"),
    "cwt-resnet": ("cwt_resnet", "CwtResnet"),
    "loudness": ("loudness", "Loudness"),
}


def find_method(name: str) -> type[Method]:
    """The class of the method called `name`."""
    if not isinstance(name, str):
        raise MillwatchError(
            f"method must be a name, not {type(name).__name__}. Labels go with the data, "
            "as in {label: [millwatch.Recording(samples, rate_hz), ...]}."
        )
    if name not in METHODS:
        raise MillwatchError(f"There is no method {name!r}. Choose from {', '.join(METHODS)}.")
    module, attribute = METHODS[name]
    return getattr(import_module(f"{__name__}.{module}"), attribute)
