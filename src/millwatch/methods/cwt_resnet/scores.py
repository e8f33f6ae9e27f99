"""How good a network's logits are, with every class counting the same, and how far to trust them."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

# A few validation windows can show that a network is too confident, but hardly that it is far too cautious.
_TEMPERATURES = (0.5, 10.0)


def balancing_weights(targets: NDArray[np.intp]) -> NDArray[np.float64]:
    """A weight for each window. They sum to 1, in equal parts for the classes that are present."""
    weights = 1 / np.bincount(targets)[targets]
    return weights / weights.sum()


def accuracy(logits: NDArray, targets: NDArray[np.intp]) -> float:
    """The balanced accuracy."""
    return float(np.average(logits.argmax(axis=1) == targets, weights=balancing_weights(targets)))


def loss(logits: NDArray, targets: NDArray[np.intp]) -> float:
    """The balanced cross entropy."""
    return float(-balancing_weights(targets) @ log_softmax(logits, axis=1)[np.arange(len(targets)), targets])


def calibrated(logits: NDArray, targets: NDArray[np.intp]) -> tuple[float, float]:
    """The temperature by which to divide `logits` so that their loss is least, and that loss.

    As in Platt's scaling, a class of n windows is taken as right with the probability (n + 1) / (n + 2),
    so that a few windows without a mistake do not lead to certainty.
    """
    doubt = 1 / (np.bincount(targets)[targets, None] + 2)
    is_target = np.arange(logits.shape[1]) == targets[:, None]
    weights = balancing_weights(targets)[:, None] * np.where(
        is_target, 1 - doubt, doubt / (logits.shape[1] - 1)
    )
    best = minimize_scalar(
        lambda temperature: -np.sum(weights * log_softmax(logits / temperature, axis=1)), bounds=_TEMPERATURES
    )
    return float(best.x), float(best.fun)
