"""What every method is given, and what it must provide."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from millwatch.features.windows import WindowFormat, Windows
from millwatch.stored import Stored


class Settings(BaseModel):
    """The base class of each method's settings. Values may arrive as text, from `--set NAME=VALUE`."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


@dataclass(frozen=True)
class TrainingSet:
    """The labelled windows that a method learns from. Their sensors are healthy, and there are two classes or more."""

    windows: Windows
    classes: tuple[str, ...]
    targets: NDArray[np.intp]
    """Each window's index into `classes`."""
    groups: NDArray[np.intp]
    """Each window's group, numbered from 0. Hold out whole groups when you validate inside the training data.

    They are the user's groups, except that a class found in one group alone is cut into segments of time.
    So every class with two windows or more lies in at least two groups.
    """
    idle: Windows | None = None
    """Windows of the machine running empty, if the user recorded any."""
    are_load_states: bool = False
    """Whether the classes are ranges of a machine's fill, so that one passes into the next with no gap."""


def log_odds(probabilities: NDArray[np.float64], target: int) -> NDArray[np.float64]:
    """Return, for each window, the log odds of the class `target` against all the others."""
    p = np.maximum(probabilities, 1e-12)
    return np.log(p[:, target] / p.sum(axis=1, where=np.arange(p.shape[1]) != target))


class Method(ABC):
    """A trained classifier of windows. Subclass it to add a method to millwatch.

    A subclass provides `fit`, `probabilities`, `store` and `restore`. The statuses, levels, events and the monitor
    then work with it as they do with millwatch's own methods.
    """

    settings_type: ClassVar[type[Settings]] = Settings
    needs_samples: ClassVar[bool] = True
    """False if the method reads only the standard features and the loudness. Training then keeps no samples."""

    @classmethod
    @abstractmethod
    def fit(cls, data: TrainingSet, settings: Any, seed: int) -> Self:
        """Train the method. The same data, settings and seed must give the same result."""

    @abstractmethod
    def probabilities(self, windows: Windows) -> NDArray[np.float64]:
        """Return each class's probability, in the shape (n_windows, n_classes).

        Each row adds up to 1, and must not depend on the other windows.
        """

    def decide(self, probabilities: NDArray[np.float64]) -> NDArray[np.intp]:
        """Choose each window's class. It is the most probable one, unless the method weighs the cost of mistakes."""
        return probabilities.argmax(axis=1)

    def answer(self, windows: Windows) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
        """Return the probabilities, and each window's class."""
        probabilities = self.probabilities(windows)
        return probabilities, self.decide(probabilities)

    def false_peak(self, target: int) -> float:
        """Return the highest log odds for this class among held-out windows of other classes, or 0 if unknown."""
        return 0.0

    def without(self, failed: Collection[int]) -> Self | None:
        """Return a classifier that reads none of the `failed` sensors, or None if the method needs them."""
        return None

    @abstractmethod
    def store(self) -> Stored:
        """Return all that `restore` needs, apart from the settings and the window format."""

    @classmethod
    @abstractmethod
    def restore(cls, stored: Stored, settings: Any, window: WindowFormat) -> Self:
        """Rebuild the trained method from what `store` returned."""
