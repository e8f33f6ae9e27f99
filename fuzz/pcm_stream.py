"""Raw samples in every format and in chunks of any size, from the pipe to the journal's and the outputs' values.

The first four bytes choose the format, the channels, the rate and the chunk size. The rest is repeated to fill
three windows, so that a short input reaches the model.
"""

import json
import threading
import warnings
from typing import get_args

import numpy as np
from harness import fuzz, scratch

import millwatch
from millwatch import simulate
from millwatch.monitor.analysis.batches import analyse_together
from millwatch.monitor.analysis.machine import Machine
from millwatch.monitor.config.settings import MachineSettings, PcmFormat
from millwatch.monitor.config.watch_plan import WatchPlan
from millwatch.monitor.journal.past import Past
from millwatch.monitor.journal.statements import statements
from millwatch.monitor.outputs.modbus import registers
from millwatch.monitor.records import Reading, Serial
from millwatch.monitor.sources.pcm import Pcm

MODEL = millwatch.train(simulate.write_mill(scratch() / "mill", runs=3, duration_s=2), window_s=0.05)
FORMATS, RATES_HZ = get_args(PcmFormat), (10_240, 10_240, 10_200, 16_000)
ALARMS = {"odd": {"label": "unfamiliar"}, "overload": {"on_delay_s": 0}, "sensor_fault": {"on_delay_s": 0}}


def check(content: bytes) -> None:
    (kind, width, rate, chunk), body = content[:4].ljust(4, b"\0"), content[4:]
    pcm_format, width, rate_hz = FORMATS[kind % 5], 1 + width % 2, RATES_HZ[rate % 4]
    settings = MachineSettings.model_validate(
        {"name": "m", "model": "m.mw", "source": "-", "stale_after_s": 600, "alarms": ALARMS}
        | {"pcm_format": pcm_format, "input_channels": width, "channels": [width], "rate_hz": rate_hz}
    )
    n_bytes = round(3.5 * MODEL.window_s * rate_hz) * width * int(pcm_format[1:3]) // 8
    data, step = np.resize(np.frombuffer(body, np.uint8), n_bytes).tobytes() if body else b"", 1 + 251 * chunk
    feed = Pcm(settings, MODEL, None)
    machine = Machine(settings, WatchPlan.of(settings, MODEL), feed, Past(), Serial(), threading.Event())
    # Single bytes come only at the start, to keep the search quick.
    starts = [*range(0, 16, step), *range(max(step, 16), len(data), max(step, 999))]
    feed.read((data[a:b] for a, b in zip(starts, [*starts[1:], None], strict=True)), machine.inbox)
    analyse_together([machine.analysis()])
    records = machine.records()
    readings = [record for record in records if isinstance(record, Reading)]
    assert len(readings) == (3 if body else 0), machine.failure
    for reading in readings:
        if reading.quality == "bad" or reading.state == "stopped":
            assert reading.smoothed_level is None
        else:
            assert np.isfinite([reading.smoothed_level, reading.row["confidence"]]).all()
    assert all(map(statements, records)) and registers(machine.status, 0)
    json.dumps(machine.status.to_json(), allow_nan=False)


def seeds() -> list[bytes]:
    x = simulate.Mill(0).run(0.05, 30).samples[0].astype(float)
    counts = (x * 2**31).astype("<i4")
    packed = counts.view(np.uint8).reshape(-1, 4)[:, 1:]
    bodies = [(counts >> 16).astype("<i2"), packed, counts, x.astype("<f4"), x.astype("<f8")]
    return [bytes([kind, 0, rate, 9]) + body.tobytes() for kind, body in enumerate(bodies) for rate in (0, 3)]


if __name__ == "__main__":
    warnings.simplefilter("error", RuntimeWarning)  # It would reach the operator's log at every window.
    fuzz(check, [*seeds(), b"\0\0\0\0RIFF\0\0\0\0WAVEfmt "], covering="millwatch.monitor")
