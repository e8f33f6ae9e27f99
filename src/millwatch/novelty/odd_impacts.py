"""Impacts that normal running does not give, judged by a whole window's statistics. Only stored models have this check.

Normal impacts vary much, but in few ways: they are larger, more frequent or longer. The check looks for sound that
those do not explain, such as treble from a shorter contact. New models have `impacts/` in its place.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from millwatch.features.windows import WindowFormat, Windows
from millwatch.novelty.check import Check
from millwatch.recordings.channels import Channels

Array = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class OddImpacts(Check):
    """Every array has a row a class."""

    name = "odd_impacts"
    subject = "impacts"
    is_transient = True

    means: Array
    axes: Array
    """Shape (n_classes, n_features, 3): the principal axes."""
    axis_weights: Array
    """Shape (n_classes, 3, 1): the inverse of the variance along each axis, over the degrees of freedom."""
    scales: Array
    """The inverse of each feature's spread apart from those axes. They are 0 where there were too few windows."""

    def score(self, windows: Windows) -> Array:
        """The square of the largest excess that the axes do not explain, in standard deviations.

        As in Student's distribution, the spread about the axes grows with the distance along them. So an outsize
        lump of rock is not taken for something new.
        """
        features = self.features[0]
        x = features.of(windows)[:, features.layout(windows.format)["blows"].columns] - self.means[:, None]
        along = x @ self.axes
        x -= along @ self.axes.swapaxes(-1, -2)
        x *= self.scales[:, None]
        excess = x.max(axis=-1) / np.sqrt(1 + (np.square(along) @ self.axis_weights)[..., 0])
        return np.square(np.maximum(excess, 0)).T[..., None]

    def reasons(self, window: WindowFormat, channels: Channels) -> list[str]:
        return ["an impact is unlike those in training"]
