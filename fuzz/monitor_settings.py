"""Plant files: read, fitted to a model, and put to work on two windows of signal.

No server is started and no source is read. Every machine gets the same model, whatever file it names.
"""

import sys
import threading
from unittest import mock

from harness import fuzz, scratch

import millwatch
from millwatch import simulate
from millwatch.monitor import read_plant
from millwatch.monitor.analysis.batches import analyse_together
from millwatch.monitor.analysis.machine import Machine
from millwatch.monitor.config.watch_plan import WatchPlan
from millwatch.monitor.inbox import Run
from millwatch.monitor.journal.past import Past
from millwatch.monitor.journal.statements import statements
from millwatch.monitor.records import Serial
from millwatch.monitor.sources import open_feed
from millwatch.recordings.source import Source

FOLDER = scratch()
MODEL = millwatch.train(simulate.write_mill(FOLDER / "mill", runs=3, duration_s=2), window_s=0.1)
SIGNAL = simulate.Mill(0).run(0.2, 50).samples
MACHINE = '[[machine]]\nname = "Mill 1"\nmodel = "~/mill.mw"\n'
SEEDS = [
    f'name = "North"\nstate = "state"\njson_lines = false\n[journal]\nkeep_days = 9\n{MACHINE}source = "incoming"',
    f'{MACHINE}source = "folder:~/in"\nbounds = [20, 40]\nstates = "a,b,over"\nsettle_s = 1e1\ndeadband = 2.5',
    f'{MACHINE}source = "-"\nrate_hz = 4.8e4\nchannels = [2]\ninput_channels = 2\npcm_format = "s24le"',
    f"{MACHINE}source = 'pcm:daq'\nrate_hz = 10240\nchannels = '1'\nstale_after_s = 5\nclip_before_s = 1",
    f'{MACHINE}source = "sound:1"\nsmoothing_s = 1e-1\ndrift_span_s = 6e1\ndrift_share = 0.3',
    f'{MACHINE}source = "simulate:mill"\nspeed = 1e1\n[machine.alarms.overload]\non_delay_s = 0\nlatch = true\n'
    '[machine.alarms.odd]\nlabel = "unfamiliar"\nkind = "event"\npriority = "low"',
    'machine = [{name = "m", model = "m.mw", source = "today.wav", alarms.stale.enabled = false}]\n'
    '[http]\nhost = "::1"\nport = 80\ntoken = "0123456789abcdef"\n[modbus]\nport = 502\n'
    '[opcua]\nusername = "u"\npassword = "12345678"\ncertificate = "a.der"\nprivate_key = "a.pem"\n'
    '[mqtt]\nurl = "mqtts://u:p@localhost:1883/a%20b"\nca_certificate = "ca.pem"',
]


def check(content: bytes) -> None:
    (FOLDER / "plant.toml").write_bytes(content)
    plant = read_plant(FOLDER / "plant.toml")
    for server in filter(None, (plant.http, plant.opcua, plant.modbus)):
        server.host.encode("idna")  # As the socket library will.
    for settings in plant.machine[:2]:
        plan, feed = WatchPlan.of(settings, MODEL), open_feed(settings, MODEL, FOLDER, must_exist=False)
        machine = Machine(settings, plan, feed, Past(), Serial(), threading.Event())
        machine.expect_first_reading()
        machine.inbox.put(Run(Source("", MODEL.rate_hz, MODEL.channels), feed.speed), SIGNAL, wait=False)
        analyse_together([machine.analysis()])
        machine.tick()
        assert machine.status.to_json()["windows"] == 2, machine.failure
        assert all(map(statements, machine.records()))


if __name__ == "__main__":
    sys.modules["sounddevice"] = mock.Mock(__spec__=mock.Mock())
    fuzz(check, (seed.encode() for seed in SEEDS), covering=("millwatch.monitor", "tomllib"))
