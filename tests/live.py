"""Signals, and monitors to feed them to, for the tests of live operation."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from functools import cache, wraps
from unittest import mock

import numpy as np
import pytest
import soundfile

from millwatch import service, simulate
from millwatch.monitor import check_plant
from millwatch.monitor.analysis.batches import analyse_together
from millwatch.monitor.inbox import Run
from millwatch.monitor.outputs.output import Output
from millwatch.monitor.records import AlarmRecord, Reading
from millwatch.monitor.sources.feed import Feed
from millwatch.recordings.channels import Channels
from millwatch.recordings.source import Source
from millwatch.service import opened

RATE = 10_240


def _remembered(simulate_):
    """Each plan is simulated once, and each caller gets a copy."""
    kept = cache(simulate_)
    return wraps(simulate_)(lambda *plan: kept(*plan).copy())


@_remembered
def crusher_signal(*plan):
    """Stretches (feed, seconds) of flowing coal, with iron in it where the feed is `iron`."""
    crusher = simulate.Crusher(3, iron_kg=0.3)
    runs = [crusher.run(1, coal=True, iron=feed == "iron") for feed, seconds in plan for _ in range(seconds)]
    return np.hstack([run.samples for run in runs]).astype(np.float32)


@_remembered
def mill_signal(*plan):
    """Stretches (fill, seconds)."""
    mill = simulate.Mill(5)
    return np.hstack([mill.run(seconds, fill).samples for fill, seconds in plan]).astype(np.float32)


def with_whine(samples):
    """A tone that no model here has heard."""
    return samples + 0.02 * np.sin(2 * np.pi * 3100 * np.arange(samples.shape[1]) / RATE).astype(np.float32)


def with_iron():
    return crusher_signal(("coal", 7), ("iron", 3), ("coal", 5))


def write_wav(path, samples, rate=RATE, age_s=0):
    """It appears whole, however slow the computer, and was finished `age_s` ago."""
    draft, then = path.with_name(".draft"), time.time() - age_s
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(draft, samples.T, rate, "FLOAT", format="WAV")
    os.utime(draft, (then, then))
    return draft.replace(path)


def stamped(seconds):
    """The name that a recorder gives a file that starts then, in UTC."""
    return f"{datetime.fromtimestamp(seconds, UTC):%Y%m%dT%H%M%S.%f}"[:-3] + "Z.wav"


def taken(live):
    return [(reading.row["file"], reading.row["start_s"]) for reading in live.readings()]


def until(condition, timeout_s=60):
    """The first true value of `condition()`."""
    end = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < end, "the condition never came true"
        time.sleep(0.01)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def loopback_certificate(folder):
    """A self-signed certificate for 127.0.0.1, and its key."""
    paths = folder / "certificate.pem", folder / "key.pem"
    options = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -addext"
    command = [*options.split(), "subjectAltName=IP:127.0.0.1", "-out", paths[0], "-keyout", paths[1]]
    subprocess.run([program("openssl"), *command], check=True, capture_output=True)
    return paths


def program(name):
    found = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], "/usr/sbin"]))
    return found or pytest.skip(f"{name} is not installed")


def needs(*packages):
    for package in packages:
        pytest.importorskip(package, reason=f'{package} is not installed: pip install ".[plant,test]"')


class _ByHand(Feed):
    name = "by hand"

    def deliver(self, inbox):
        inbox.sleep(3600)


class Rig(Output):
    """A running monitor. A machine without a source takes what `feed` gives it, and does not go stale."""

    def __init__(self, folder, *machines, **plant):
        machines = [
            {"name": "m"} | ({} if "source" in m else {"source": "hand", "stale_after_s": 600}) | m
            for m in machines
        ]
        values = {"machine": machines, "state": "state", "json_lines": False} | plant
        real = service.open_feed

        def open_feed(settings, model, folder, **options):
            is_by_hand = settings.source == "hand"
            return _ByHand(settings, model) if is_by_hand else real(settings, model, folder, **options)

        self.records, self.statuses, self._runs, self._stack = [], [], {}, ExitStack()
        with mock.patch.object(service, "open_feed", open_feed):
            self.monitor = self._stack.enter_context(opened(check_plant(values, folder)))
        self.servers = {type(output).__name__: output for output in self.monitor.outputs}
        self.state = self.monitor.journal.folder
        self.monitor.outputs.append(self)
        self.thread = threading.Thread(target=self.monitor.run, daemon=True)
        self.thread.start()

    def publish(self, status, records):
        self.statuses.append(status)
        self.records += records

    def close(self):
        self.monitor.stop()
        self.thread.join(30)
        self._stack.close()

    def feed(self, samples, machine="m", *, block=RATE, rate=RATE, lost=0):
        """Hand in samples, after `lost` that are missing, and wait until they have been analysed."""
        inbox = self.monitor.machines[machine].inbox
        run = self._runs.setdefault(machine, Run(Source("by hand", rate, Channels(len(samples)))))
        inbox.skip(run, lost)
        for start in range(0, samples.shape[1], block):
            inbox.put(run, samples[:, start : start + block], wait=True)
        self.analyse(machine)

    def finish(self, machine="m"):
        self.monitor.machines[machine].inbox.finish(self._runs.pop(machine))
        self.analyse(machine)

    def analyse(self, machine="m"):
        self.do(lambda each: analyse_together([each.analysis()]), machine)

    def do(self, action, machine="m"):
        self.monitor.command(machine, action).result(60)

    def status(self, machine="m"):
        return self.monitor.board.posted[machine].now()

    def alarm(self, name, machine="m"):
        return self.status(machine).alarms[name]

    def readings(self, machine="m"):
        return [r for r in self.records if isinstance(r, Reading) and r.machine == machine]

    def changes(self, alarm=None):
        changes = [record.change for record in self.records if isinstance(record, AlarmRecord)]
        return [change for change in changes if alarm in (None, change.alarm)]

    def client(self, **options):
        import httpx

        url = self.servers["WebServer"].url
        return self._stack.enter_context(httpx.Client(base_url=url, trust_env=False, timeout=60, **options))


class Live:
    """`millwatch monitor` as users start it. `lines` holds its standard output, and `messages` the rest."""

    def __init__(self, arguments, folder, command="monitor", **options):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        self.process = subprocess.Popen(
            [sys.executable, "-m", "millwatch", command, *map(str, arguments)], cwd=folder, **pipes, **options
        )
        self.lines, self.messages = [], []
        self._readers = [
            threading.Thread(target=self._read, args=(self.process.stdout, self.lines, json.loads)),
            threading.Thread(target=self._read, args=(self.process.stderr, self.messages, bytes.decode)),
        ]
        for reader in self._readers:
            reader.start()

    def _read(self, pipe, kept, parse):
        with pipe:
            for line in pipe:
                kept.append(parse(line))

    def send(self, samples):
        """As f32le."""
        self.process.stdin.write(samples.T.astype("<f4").tobytes())
        self.process.stdin.flush()

    def having(self, **values):
        return [line for line in list(self.lines) if values.items() <= line.items()]

    def expect(self, condition):
        until(lambda: condition() or self.process.poll() is not None, 120)
        assert condition(), "".join(self.messages)
        return condition()

    def said(self, pattern):
        return self.expect(lambda: re.search(pattern, "".join(self.messages)))

    def wait(self):
        code = self.process.wait(120)
        for reader in self._readers:
            reader.join()
        return code

    def close(self):
        self.process.kill()
        self.wait()
        with suppress(OSError):
            self.process.stdin.close()
