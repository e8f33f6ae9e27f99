"""The methods: the only part that differs between a mill model and a crusher model."""

from importlib import import_module
from importlib.metadata import entry_points

from millwatch.errors import MillwatchError
from millwatch.methods.method import Method

# Imported on first use, so that a model loads only its own method's libraries.
METHODS = {
    "auto": ("auto", "Auto"),
    "ewt-mfe-pnn": ("ewt_mfe_pnn", "EwtMfePnn"),
    "cwt-resnet": ("cwt_resnet", "CwtResnet"),
    "loudness": ("loudness", "Loudness"),
}
ENTRY_POINTS = "millwatch.methods"
"""The group in which another package lists its methods. It cannot replace one of ours."""


def method_names() -> list[str]:
    """List the names of millwatch's own methods, and then those that other installed packages add."""
    return list(dict.fromkeys([*METHODS, *sorted(entry_points(group=ENTRY_POINTS).names)]))


def find_method(name: str) -> type[Method]:
    """Return the class of the method called `name`.

    The name is looked up, and never imported, so it is safe to pass one from a model file.
    """
    if hasattr(name, "fit"):
        raise MillwatchError(
            "millwatch.evaluate scores an estimator or a class, but a model file cannot hold one. "
            "To train a method of your own, add it through an entry point."
        )
    if not isinstance(name, str):
        raise MillwatchError(
            f"method must be a name, not {type(name).__name__}. Labels go with the data, "
            "as in {label: [millwatch.Recording(samples, rate_hz), ...]}."
        )
    if name not in METHODS:
        return _installed(name)
    module, attribute = METHODS[name]
    return getattr(import_module(f"{__name__}.{module}"), attribute)


def _installed(name: str) -> type[Method]:
    points = {point.value: point for point in entry_points(group=ENTRY_POINTS, name=name)}
    if not points:
        raise MillwatchError(f"There is no method {name!r}. Choose from {', '.join(method_names())}.")
    if len(points) > 1:
        raise MillwatchError(
            f"The method {name} is both {' and '.join(points)}. Uninstall one of those packages."
        )
    [point] = points.values()
    try:
        method = point.load()
    except Exception as error:
        raise MillwatchError(
            f"The method {name} does not load from {point.value}. {type(error).__name__}: {error}"
        ) from error
    if not (isinstance(method, type) and issubclass(method, Method)):
        raise MillwatchError(
            f"The method {name} is {point.value}, which is not a subclass of millwatch's Method."
        )
    return method
