"""Where each group of features lies in a row."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class FeatureGroup:
    """Neighbouring columns of one meaning. A group has a part for each channel, unless it pools or pairs them."""

    columns: slice
    frequencies_hz: NDArray[np.float64] | None = None
    """The frequency of each feature in one channel's part."""
    edges_hz: NDArray[np.float64] | None = None
    """The edges of their bands, for the groups that can be summed into other bands."""

    def of_channel(self, channel: int, low_hz: float = 0, high_hz: float = np.inf) -> NDArray[np.intp]:
        """The columns of one channel's part, within a band."""
        assert self.frequencies_hz is not None
        within = (low_hz <= self.frequencies_hz) & (self.frequencies_hz < high_hz)
        return self.columns.start + channel * len(within) + np.flatnonzero(within)
