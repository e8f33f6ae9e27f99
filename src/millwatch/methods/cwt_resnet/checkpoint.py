"""The state of an unfinished training on disk, under a name that only the same training finds."""

import hashlib
import logging
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import torch

from millwatch import atomic
from millwatch.errors import MillwatchError
from millwatch.methods.cwt_resnet.settings import IMAGENET, SCRATCH, CwtResnetSettings
from millwatch.methods.method import TrainingSet

# These change neither what is learnt nor what is saved, so a run may resume with others.
_FREE_SETTINGS = {"checkpoints", "device", "eight_bit", "threads"}

_log = logging.getLogger("millwatch")


def training_identity(data: TrainingSet, settings: CwtResnetSettings, seed: int) -> str:
    """A hash of every sample and label, the idle noise, the first weights, the settings and the seed."""
    chosen = settings.model_dump(exclude=_FREE_SETTINGS)
    digest = hashlib.sha256(repr((chosen, seed, data.windows.format, len(data.windows))).encode())
    digest.update(data.targets.tobytes() + data.groups.tobytes())
    for windows in filter(None, (data.windows, data.idle)):
        for batch in windows.batches():
            digest.update(batch.tobytes())
    if settings.weights not in (IMAGENET, SCRATCH):
        digest.update(Path(settings.weights).expanduser().read_bytes())
    return digest.hexdigest()[:24]


@dataclass
class Checkpoint:
    path: Path
    _is_writable: bool = True

    @classmethod
    def find(cls, data: TrainingSet, settings: CwtResnetSettings, seed: int) -> Self | None:
        """Where this training keeps its state. The quick recipe keeps none unless it is asked to."""
        if settings.checkpoints is None and settings.recipe != "paper":
            return None
        folder = Path(settings.checkpoints or "~/.cache/millwatch/checkpoints").expanduser()
        return cls(folder / f"cwt-resnet-{training_identity(data, settings, seed)}.checkpoint")

    def load(self) -> dict[str, Any] | None:
        """The state after the last finished epoch, if there was one."""
        try:
            state = torch.load(self.path, map_location="cpu", weights_only=True)
            n_epochs = len(state["curves"]["training_loss"])
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            return None
        except Exception as error:  # A damaged file fails in the zip reader or in the unpickler.
            raise MillwatchError(
                f"{self.path}: this checkpoint is damaged. Delete it to start anew."
            ) from error
        _log.info("Resuming after epoch %d, from %s.", n_epochs, self.path)
        return state

    def save(self, state: dict[str, Any]) -> None:
        """Save the state. If the disk is full or the folder is read-only, warn once and let the training go on."""
        try:
            with atomic.replacing(self.path) as file:
                torch.save(state, file)
        except (MillwatchError, RuntimeError) as error:  # PyTorch reports a full disk as a RuntimeError.
            if self._is_writable:
                _log.warning(
                    "No checkpoint can be saved, so training could not resume. Set checkpoints=FOLDER. %s",
                    error,
                )
            self._is_writable = False

    def discard(self) -> None:
        with suppress(OSError):
            self.path.unlink()
