"""Noting in the journal which model each machine uses, since when, and what a review needs to know about it."""

import json
import time
import zlib
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from millwatch.model.model import Model
from millwatch.monitor.config.settings import MachineSettings
from millwatch.monitor.config.watch_plan import WatchPlan
from millwatch.monitor.journal.writer import Journal
from millwatch.monitor.outputs.output import Output
from millwatch.monitor.records import Record, plain
from millwatch.monitor.status import Status

_LATEST = "(SELECT max(id) FROM models WHERE machine = :machine)"
_NOTE = (
    # A restart with the same model adds no row, but updates its facts, since the settings may have changed.
    "INSERT INTO models SELECT NULL, :machine, :since, :version, :facts "
    f"WHERE :version IS NOT (SELECT version FROM models WHERE id = {_LATEST})",
    f"UPDATE models SET facts = :facts WHERE id = {_LATEST}",
)


class ModelNotes(Output):
    def __init__(self, journal: Journal, machines: Sequence[MachineSettings]) -> None:
        self._journal, self._paths = journal, {machine.name: machine.model for machine in machines}
        self._noted: dict[str, WatchPlan] = {}

    def publish(self, status: Status, records: Sequence[Record]) -> None:
        machine, path = status.machine, self._paths[status.machine]
        if self._noted.get(machine) is not status.plan:
            self._noted[machine] = status.plan
            facts, version = json.dumps(model_facts(path, status.plan)), _version(status.plan.model)
            values = {"machine": machine, "since": time.time(), "version": version, "facts": facts}
            self._journal.execute([(sql, values) for sql in _NOTE])


def model_facts(path: Path, plan: WatchPlan) -> dict[str, Any]:
    """Return all that the page needs to know about a model, so that a journal can be reviewed without the model."""
    model = plan.model
    return {
        "file": plain(path.name),
        "method": model.method,
        "labels": model.labels,
        "roles": model.roles,
        "normal_label": model.normal_label,
        "has_levels": model.has_levels,
        "channels": [model.channels.name(index) for index in range(model.channels.count)],
        "rate_hz": model.rate_hz,
        "window_s": model.window_s,
        "n_recordings": len({row["file"] for row in model.trained_on}),
        "scale": scale_json(plan),
    }


def scale_json(plan: WatchPlan) -> dict[str, Any]:
    """Return the trend's axis. `alarmed` lists the states that have an alarm, the worst last."""
    model, scale = plan.model, {key: plain(value) for key, value in asdict(plan.scale).items()}
    name, unit = (model.level_name, plan.level_unit) if model.has_levels else (plan.scale.quantity, "")
    alarmed = sorted((label for label in model.labels if plan.severity(label)[0]), key=plan.severity)
    return scale | {"name": name, "unit": unit, "alarmed": alarmed}


def _version(model: Model) -> str:
    """Return a checksum of the model. It reads no file, because a slow network share would delay the analysis."""
    checksum = zlib.crc32(repr(model.event_rules).encode())
    for part in model.parts().values():
        arrays = (array.tobytes() for array in part.arrays.values())
        for content in (repr(part.values).encode(), part.graph or b"", *arrays):
            checksum = zlib.crc32(content, checksum)
    return f"{checksum:08x}"
