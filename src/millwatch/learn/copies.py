"""Changed copies of some training rows, from which a model learns what to ignore."""

from dataclasses import dataclass
from typing import Self, TypeVar

import numpy as np
from numpy.typing import NDArray

Scalar = TypeVar("Scalar", bound=np.generic)

# The weight of the copies in validation. A model spends more of its life after a change than before one.
_COPIES_SHARE = 2 / 3


def has_raised_floor(samples: NDArray[np.float32]) -> NDArray[np.bool_]:
    """The feature that marks those changed copies whose noise floor was raised. No recorded window has it."""
    return np.zeros(len(samples), bool)


@dataclass(frozen=True)
class Copies:
    """Where an array covers both, the rows come first and then the copies."""

    features: NDArray[np.float32]
    origins: NDArray[np.intp]
    """The row that each was copied from."""

    @classmethod
    def none(cls, features: NDArray[np.float32]) -> Self:
        return cls(features[:0], np.empty(0, np.intp))

    def __len__(self) -> int:
        return len(self.origins)

    def take(self, kept: NDArray[np.bool_]) -> Self:
        return type(self)(self.features[kept], self.origins[kept])

    def extend(self, values: NDArray[Scalar]) -> NDArray[Scalar]:
        """A value for each row, followed by one for each copy."""
        return np.concatenate([values, values[self.origins]])

    def shares(self, classes: NDArray[np.intp]) -> NDArray[np.float64]:
        """Weights of the rows and copies that sum to 1, and are equal for all classes.

        >>> Copies(np.zeros((1, 1), "f4"), np.array([0])).shares(np.array([0, 0, 1])).round(2).tolist()
        [0.08, 0.08, 0.5, 0.33]
        """
        n_rows, copied = np.bincount(classes), classes[self.origins]
        n_copies = np.bincount(copied, minlength=len(n_rows))
        own = (1 - _COPIES_SHARE * (n_copies > 0))[classes] / n_rows[classes]
        return np.append(own, _COPIES_SHARE / n_copies[copied]) / len(n_rows)
