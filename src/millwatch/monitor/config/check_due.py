"""When a model's level should next be checked against the truth, as by a crash stop."""

import math
from contextlib import suppress

from millwatch.model.model import Model
from millwatch.monitor.config.settings import MachineSettings

_DAY_S = 86_400


def check_due(settings: MachineSettings, model: Model) -> float:
    """Return when the next check is due, in seconds since 1970, or infinity if the model cannot be recalibrated.

    That is `check_every_days` after the latest recalibration or, without one, after the model file was written.
    """
    if model.upkeep and settings.check_every_days:
        with suppress(OSError):
            history = model.recalibrations
            checked = history[-1].time.timestamp() if history else settings.model.stat().st_mtime
            return checked + settings.check_every_days * _DAY_S
    return math.inf
