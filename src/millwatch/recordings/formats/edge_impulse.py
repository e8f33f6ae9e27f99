"""JSON in Edge Impulse's format for data acquisition. Its only time is that of the upload, so it gives no start."""

import json
from pathlib import Path

import numpy as np

from millwatch.errors import MillwatchError
from millwatch.recordings.table import Column, Rate, Table

MAX_BYTES = 256 << 20


def tables(path: Path) -> list[Table]:
    if path.stat().st_size > MAX_BYTES:
        raise MillwatchError(f"a JSON file may have {MAX_BYTES >> 20} MB at most. Export it as CSV or WAV.")
    content = json.loads(path.read_bytes())
    payload = content.get("payload", content)
    if not isinstance(payload, dict) or not {"sensors", "values"} <= payload.keys():
        raise MillwatchError("it has no 'sensors' with 'values', as a recording from Edge Impulse has.")
    if payload["values"] and isinstance(payload["values"][0], str):
        raise MillwatchError(
            "its samples are attached in another file. Export the data as JSON or CSV from the Studio."
        )
    rates = Rate.of_step(float(payload.get("interval_ms") or 0) / 1000, "'interval_ms' in the file")
    columns = []
    for sensor in payload["sensors"]:
        unit = str(sensor.get("units") or "")
        columns.append(Column(str(sensor["name"]), "" if unit in ("N/A", "wav") else unit, "signal", rates))
    values = np.array(payload["values"], float)
    if values.size != len(values) * len(columns):
        raise MillwatchError(
            f"it names {len(columns)} sensors, but its rows hold a different number of values. Export it again."
        )
    return [Table.of("", columns, values.reshape(len(values), len(columns)).T)]
