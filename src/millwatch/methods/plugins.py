"""Methods that the user brings: trying one under a name and settings of its own, and checking what it answers."""

import numpy as np

from millwatch.errors import MillwatchError
from millwatch.learn.thinning import evenly_spaced
from millwatch.methods.method import Method, Settings, TrainingSet

_CHECKED_WINDOWS = 64


class Variant(Settings):
    """Takes the place of a method's settings where `evaluate` scores that method under another name."""

    method: type[Method]
    settings: Settings


def fit_checked(name: str, method: type[Method], data: TrainingSet, settings: Settings, seed: int) -> Method:
    """Train a method, and refuse one from another package whose probabilities would give wrong readings."""
    fitted = method.fit(data, settings.settings if isinstance(settings, Variant) else settings, seed)
    if method.__module__.startswith("millwatch."):
        return fitted
    windows = data.windows.take(evenly_spaced(len(data.windows), _CHECKED_WINDOWS))
    probabilities, shape = np.asarray(fitted.answer(windows)[0]), (len(windows), len(data.classes))
    if probabilities.shape != shape:
        fault = f"have the shape {probabilities.shape}, and not (n_windows, n_classes) = {shape}"
    elif not (np.isfinite(probabilities).all() and probabilities.min() >= 0):
        fault = "include values that are negative, infinite or NaN"
    elif not np.allclose(probabilities.sum(axis=1), 1, atol=1e-3):
        fault = "do not add up to 1 in each window"
    else:
        return fitted
    raise MillwatchError(
        f"The probabilities of the method {name} {fault}. Mend {method.__qualname__}.probabilities."
    )
