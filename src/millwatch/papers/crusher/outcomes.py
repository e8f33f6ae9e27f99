"""What a finished training leaves, and the folder that keeps it so that a stopped run resumes."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel, ValidationError

from millwatch.atomic import replacing
from millwatch.methods.cwt_resnet.curves import LearningCurves


class Outcome(BaseModel):
    """One network's learning curves, and its answers on the windows that it never trained on."""

    curves: LearningCurves
    rows: list[int]
    """The validation windows, then the test windows."""
    answers: list[int]
    """For each of `rows`, an index into the sample's labels."""

    @classmethod
    def load(cls, path: Path) -> Self | None:
        """None if the training has not been done, or if its file is damaged and it must be done again."""
        try:
            return cls.model_validate_json(path.read_bytes())
        except (OSError, ValidationError):
            return None

    def save(self, path: Path) -> None:
        with replacing(path) as file:
            file.write(self.model_dump_json().encode())
