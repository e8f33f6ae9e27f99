"""The record of how a network learnt."""

from pydantic import BaseModel


class LearningCurves(BaseModel):
    """Cross entropy and balanced accuracy after each epoch.

    The training figures are of the augmented windows, as they were met during the epoch. The validation
    lists are empty if no window could be spared.
    """

    training_loss: list[float] = []
    training_accuracy: list[float] = []
    validation_loss: list[float] = []
    validation_accuracy: list[float] = []
    kept_epoch: int = 0
    """The epoch whose weights were kept, from 1."""
    closing_epochs: int = 0
    """How many more epochs those weights then had, with the validation windows among the training ones."""
    test_accuracy: float | None = None
    """On the tenth of the windows that the paper's recipe sets aside."""
