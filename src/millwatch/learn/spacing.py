"""Thinning many windows to a few."""

import numpy as np
from numpy.typing import NDArray


def spread(n_windows: int, most: int) -> NDArray[np.intp]:
    """At most `most` indices, evenly spaced.

    >>> spread(10, 4).tolist(), spread(2, 4).tolist()
    ([0, 2, 5, 7], [0, 1])
    """
    size = min(n_windows, most)
    return np.arange(size) * n_windows // size
