"""The signal-to-noise ratio against a clean reference, which only a simulator has."""

import numpy as np
from numpy.typing import NDArray


def snr_db(clean: NDArray[np.float64], estimate: NDArray[np.floating]) -> float:
    return float(10 * np.log10(np.mean(clean**2) / np.mean((estimate - clean) ** 2)))
