"""When a model's level should next be checked against the truth, as by a crash stop."""

import math
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from millwatch.model.model import Model

CHECK_EVERY_DAYS = 45
CHECK_DUE = (
    "A check of the level is due. Measure the level at a crash stop, and recalibrate the model with it."
)

_DAY_S = 86_400


def check_due(model: "Model", file: Path, every_days: float = CHECK_EVERY_DAYS) -> float:
    """Return when the next check is due, in seconds since 1970, or infinity if the model cannot be recalibrated.

    That is `every_days` after the latest recalibration or, without one, after the model's `file` was written.
    """
    if model.upkeep and every_days:
        with suppress(OSError):
            history = model.recalibrations
            checked = history[-1].time.timestamp() if history else file.stat().st_mtime
            return checked + every_days * _DAY_S
    return math.inf
