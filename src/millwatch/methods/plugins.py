"""Methods that the user brings: trying one under a name and settings of its own, and checking what it answers."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from millwatch.errors import MillwatchError
from millwatch.features.windows import Windows
from millwatch.learn.thinning import evenly_spaced
from millwatch.methods.method import Method, Settings, TrainingSet

_CHECKED_WINDOWS = 64


class Variant(Settings):
    """Takes the place of a method's settings where `evaluate` scores that method under another name."""

    method: type[Method]
    settings: Settings


def is_built_in(method: type[Method]) -> bool:
    return method.__module__.startswith("millwatch.")


def sample_of(windows: Windows) -> Windows:
    """Return the few windows on which a method is checked."""
    return windows.take(evenly_spaced(len(windows), _CHECKED_WINDOWS))


@contextmanager
def locating_failures(name: str, step: str) -> Iterator[None]:
    """Turn an error in the user's method into one line, which names the place in the user's code."""
    try:
        yield
    except (MillwatchError, MemoryError):
        raise
    except Exception as error:
        frames, ours = traceback.extract_tb(error.__traceback__), Path(__file__).parents[1]
        theirs = [frame for frame in frames if not Path(frame.filename).is_relative_to(ours)]
        # The deeper frames in other files are those of the libraries that the method calls.
        own = [frame for frame in theirs if frame.filename == theirs[0].filename]
        place = f", at line {own[-1].lineno} of {own[-1].filename}" if own else ""
        raise MillwatchError(
            f"The method {name} failed in {step}{place}. {type(error).__name__}: {error}"
        ) from error


def fit_checked(name: str, method: type[Method], data: TrainingSet, settings: Settings, seed: int) -> Method:
    """Train a method, and refuse one from another package whose probabilities would give wrong readings."""
    settings = settings.settings if isinstance(settings, Variant) else settings
    if is_built_in(method):
        return method.fit(data, settings, seed)
    with locating_failures(name, "fit"):
        fitted = method.fit(data, settings, seed)
    if not isinstance(fitted, Method):
        raise MillwatchError(
            f"{method.__qualname__}.fit must return the trained method, not {type(fitted).__name__}."
        )
    windows = sample_of(data.windows)
    with locating_failures(name, "probabilities"):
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
