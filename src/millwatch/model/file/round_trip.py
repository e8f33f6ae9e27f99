"""The check that a method from another package gives the same answers once it has been through a model file."""

import io

import numpy as np

from millwatch.errors import MillwatchError
from millwatch.features.windows import Windows
from millwatch.methods.method import Method, Settings
from millwatch.methods.plugins import locating_failures, sample_of
from millwatch.model.file.container import Container, read_container, write_container

# A method may store its arrays in single precision.
_TOLERANCE = 1e-3


def check_round_trip(name: str, fitted: Method, settings: Settings, windows: Windows) -> None:
    """Refuse a method whose `restore` does not undo its `store`.

    The method goes through a file's real bytes, since JSON changes some values, such as keys that are numbers.
    """
    method, windows = type(fitted), sample_of(windows)
    remedy = f"Mend {method.__qualname__}.store and {method.__qualname__}.restore."
    with locating_failures(name, "store"):
        container = Container(settings.model_dump(mode="json"), {"classifier": fitted.store()})
    try:
        container = read_container(io.BytesIO(write_container(container)))
    except (MillwatchError, AttributeError, TypeError, ValueError) as error:
        raise MillwatchError(
            f"A model file cannot hold what the method {name} stores ({error.__cause__ or error}). It holds a Stored "
            f"with JSON values, and arrays of signed integers or of floats without NaN. {remedy}"
        ) from error
    with locating_failures(name, "restore"):
        stored_settings = method.settings_type(**container.description)
        restored = method.restore(container.parts["classifier"], stored_settings, windows.format)
        before, after = (np.asarray(each.answer(windows)[0]) for each in (fitted, restored))
        is_same = (
            before.shape == after.shape
            and np.allclose(before, after, rtol=0, atol=_TOLERANCE)
            and np.array_equal(fitted.decide(before), restored.decide(before))
        )
    if not is_same:
        raise MillwatchError(
            f"The method {name} gives other answers once it is stored and restored, so its model file would be "
            f"wrong. {remedy}"
        )
