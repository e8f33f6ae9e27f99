"""What every novelty check is given, and what it must provide.

Three steps stay apart: a raw score, a threshold that training learns and the model file stores, and the decision,
which `NoveltyDetector` takes from their ratio.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from millwatch.features.sets import FeatureSet
from millwatch.features.windows import WindowFormat, Windows
from millwatch.recordings.channels import Channels
from millwatch.stored import Stored

ANY_SENSORS, ALL_SENSORS = -1, -2
"""In place of a channel: an item that can be scored from whichever sensors work, and one that needs every sensor."""


@dataclass(frozen=True)
class KnownWindows:
    """The training windows that are to be familiar. Those of each recording are in order of time."""

    windows: Windows
    labels: tuple[str | None, ...]
    """Of each class. All the windows with a level are one class, None, since the level varies smoothly."""
    classes: NDArray[np.intp]
    """Each window's index into `labels`."""
    groups: NDArray[np.intp]
    is_load: NDArray[np.bool_]
    """By class, whether it is a running mill at some fill: the windows with a level, or a load state."""

    @property
    def members(self) -> list[NDArray[np.bool_]]:
        """By class, the mask of its windows."""
        return [self.classes == index for index in range(len(self.labels))]


@dataclass(frozen=True)
class CrashStop:
    """The recording that a model is recalibrated from."""

    windows: Windows
    class_index: int
    expected: Windows
    """The features that training gives for its level, for the lowest level and for the highest."""


@dataclass(frozen=True, eq=False)
class Check(ABC):
    """One way in which a window can differ from each class. It scores several items, such as one a sensor.

    A subclass's further fields are arrays, which are stored under their names.
    """

    name: ClassVar[str]
    """In the model file."""
    subject: ClassVar[str]
    """What it compares with training, in the user's words."""
    is_transient: ClassVar[bool] = False
    """Whether it finds what lasts a moment, as an event does, and not what lasts all day."""
    names_cause: ClassVar[bool] = False
    """Whether its reasons say why the signal differs. They then come before those that only say how."""
    is_graded: ClassVar[bool] = True
    """Whether a score under the threshold shows a small change. One that is mere chance adds no novelty."""
    mistakes_overload: ClassVar[bool] = False
    """Whether a gross overload can fail it. It must not hold back that alarm, so it does not count for one."""
    reads_correction: ClassVar[bool] = False
    """Whether a recalibrated model gives it the corrected features, and not the signal's own."""

    features: tuple[FeatureSet, ...]
    threshold: NDArray[np.floating]
    """Shape (n_classes, n_items). A window with a score above it is unfamiliar."""
    ceiling: float | None
    """The greatest ratio of score to threshold that counts."""

    @classmethod
    def fit(cls, known: KnownWindows) -> Self:
        raise NotImplementedError(f"Only stored models have the check {cls.name}.")

    @property
    def is_active(self) -> bool:
        """False if training gave it nothing to compare with, so that its scores are always 0."""
        return True

    @abstractmethod
    def score(self, windows: Windows) -> NDArray[np.floating]:
        """Shape (n_windows, n_classes, n_items). A window's scores do not depend on the other windows."""

    @abstractmethod
    def reasons(self, window: WindowFormat, channels: Channels) -> list[str]:
        """By item, what a high score means, as a clause that names the sensor."""

    def sensors(self, window: WindowFormat) -> NDArray[np.intp]:
        """By item, the channel that it reads, or `ANY_SENSORS` or `ALL_SENSORS`."""
        return np.full(self.threshold.shape[1], ANY_SENSORS)

    def means_silence(self, windows: Windows) -> NDArray[np.bool_]:
        """By window and item, whether a high score means that its sensor no longer hears the machine."""
        return np.zeros((len(windows), self.threshold.shape[1]), bool)

    @property
    def can_blame(self) -> NDArray[np.bool_]:
        """By class and item, whether `means_silence` is sure enough to call the sensor faulty."""
        return np.ones(self.threshold.shape, bool)

    def without(self, failed: Collection[int]) -> Self:
        """The check for windows whose failed sensors have been replaced by copies of their neighbours."""
        return self

    def recalibrated(self, stop: CrashStop) -> Self:
        """The check for the installation as it is now, if the corrected features are not enough for that."""
        return self

    def store(self) -> Stored:
        arrays: dict[str, Any] = {name: getattr(self, name) for name in self._array_names()}
        return Stored({"ceiling": self.ceiling}, arrays, features=self.features)

    @classmethod
    def restore(cls, stored: Stored) -> Self:
        arrays: dict[str, Any] = {name: stored.arrays[name] for name in cls._array_names()}
        return cls(features=stored.features, ceiling=stored.value("ceiling", float | None), **arrays)

    @classmethod
    def _array_names(cls) -> list[str]:
        return [field.name for field in fields(cls) if field.name not in ("features", "ceiling")]
