"""The feature sets, by the name and the version that a model file gives for each of its parts.

A released set is frozen, because stored weights fit exactly its numbers. A better one gets the next version.
"""

from dataclasses import astuple, dataclass
from functools import lru_cache
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from millwatch.features.layout import FeatureGroup
from millwatch.features.loudness_1 import Loudness1
from millwatch.features.standard_1 import Standard1
from millwatch.features.standard_2 import Standard2
from millwatch.features.windows import WindowFormat, Windows


class GroupedExtractor(Protocol):
    """Turns windows of one format into rows of features."""

    def __call__(self, windows: NDArray[np.float32], /) -> NDArray[Any]: ...

    @property
    def layout(self) -> dict[str, FeatureGroup]: ...


@dataclass(frozen=True)
class FeatureSet:
    name: str
    version: int

    def __str__(self) -> str:
        return f"{self.name} {self.version}"

    def extractor(self, window: WindowFormat) -> GroupedExtractor:
        return _extractor(self, window)

    def layout(self, window: WindowFormat) -> dict[str, FeatureGroup]:
        """Where each group lies in a row."""
        return _extractor(self, window).layout

    def of(self, windows: Windows) -> NDArray[Any]:
        """One row of features for each window. The rows are computed once, and the caller must not change them."""
        return windows.features(_extractor(self, windows.format))

    def of_copies(self, windows: Windows) -> tuple[NDArray[Any], NDArray[np.intp]]:
        """A row for each changed copy of the windows, which may be none, and the index of its original."""
        copies, origins = windows.copies()
        return self.of(copies) if len(origins) else self.of(windows.take([0]))[:0], origins


# The versions that training uses.
STANDARD = FeatureSet("standard", 2)
LOUDNESS = FeatureSet("loudness", 1)
# These two depend on a method's settings, so the method computes them.
ENTROPY_CURVES = FeatureSet("entropy-curves", 1)
SCALOGRAMS = FeatureSet("scalograms", 1)
# A window has any number of these, so their detector computes them.
IMPACTS = FeatureSet("impacts", 1)
# These need the tacho beside the sensors, so they are computed where windows are cut.
TURNS = FeatureSet("turns", 1)

_EXTRACTORS: dict[FeatureSet, Any] = {
    FeatureSet("standard", 1): Standard1,
    FeatureSet("standard", 2): Standard2,
    FeatureSet("loudness", 1): Loudness1,
}
EXTRACTED = frozenset(_EXTRACTORS)
KNOWN = EXTRACTED | {ENTROPY_CURVES, SCALOGRAMS, IMPACTS, TURNS}


@lru_cache(maxsize=64)
def _extractor(features: FeatureSet, window: WindowFormat) -> GroupedExtractor:
    return _EXTRACTORS[features](*astuple(window))
