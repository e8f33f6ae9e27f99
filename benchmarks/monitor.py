"""`millwatch monitor` at work: how many machines, how soon an alarm, and whether memory stays flat.

    python benchmarks/monitor.py [--hours 24] [--machines 500] [--distinct] [--only overhead|capacity|latency|memory]

The signals are simulated. The monitor is a process of its own, with its journal, its page, OPC UA, Modbus
and, where Mosquitto is installed, MQTT.
"""

import argparse
import json
import os
import queue
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import soundfile
from paho.mqtt import client as paho
from sweep_monitor import monitor as monitor_here
from timing import Table, best_seconds

import millwatch
from millwatch import simulate
from millwatch.cores import use_cores

RATE = 10_240
SERVERS = ["--http", "0", "--opcua", "0", "--modbus", "0"]
PIPE = ["crusher.mw", "--source", "-", "--rate", str(RATE), "--pcm-format", "f32le"]
Lines = queue.Queue[tuple[float, dict]]


def crushing(seed: int, seconds: int, iron: range) -> np.ndarray:
    """Frames of shape (n_times, 3)."""
    crusher = simulate.Crusher(seed, iron_kg=0.3)
    runs = [crusher.run(1, coal=True, iron=second in iron).samples for second in range(seconds)]
    return np.ascontiguousarray(np.hstack(runs).T, "<f4")


@contextmanager
def broker(folder: Path) -> Iterator[int | None]:
    """The port of a Mosquitto on loopback, if there is one to start."""
    program = shutil.which("mosquitto", path=os.pathsep.join([os.environ["PATH"], "/usr/sbin"]))
    if program is None:
        yield None
        return
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (folder / "broker.conf").write_text(
        f"listener {port} 127.0.0.1\nallow_anonymous true\nset_tcp_nodelay true\n"
    )
    with subprocess.Popen([program, "-c", folder / "broker.conf"], stderr=subprocess.DEVNULL) as process:
        try:
            yield port
        finally:
            process.terminate()


@contextmanager
def monitor(folder: Path, arguments: list[str], port: int | None) -> Iterator[tuple[psutil.Popen, Lines]]:
    """The process, and its lines with the time at which each came. An empty line marks the end."""
    outputs = [*SERVERS, *(["--mqtt", f"mqtt://127.0.0.1:{port}"] if port else [])]
    command = [sys.executable, "-m", "millwatch", "monitor", *arguments, *outputs]
    lines: Lines = queue.Queue()
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    process = psutil.Popen([*command, "--state", tempfile.mkdtemp(dir=folder)], cwd=folder, **pipes)
    messages: list[bytes] = []

    def stop_after_replay() -> None:
        for message in process.stderr:
            messages.append(message)
            if b"The replay has ended" in message:
                process.terminate()

    def read() -> None:
        for line in process.stdout:
            lines.put((time.time(), json.loads(line)))
        lines.put((time.time(), {}))

    for work in (read, stop_after_replay):
        threading.Thread(target=work, daemon=True).start()
    try:
        yield process, lines
    finally:
        process.stdin.close()
        if process.wait(60):
            sys.exit(b"".join(messages).decode())


def next_line(lines: Lines, **values: object) -> tuple[float, dict]:
    while True:
        came, line = lines.get(timeout=120)
        if not line or values.items() <= line.items():
            return came, line


def overhead(folder: Path) -> None:
    """In this process and on one core, with the journal and JSON lines."""
    table = Table("One machine flat out, beside `predict` on the same windows")
    millwatch.train(simulate.write_mill(folder / "mill", runs=8, duration_s=5)).save(folder / "mill.mw")
    signals = {
        "crusher": (crushing(3, 30, range(0)), 0.25),
        "mill": (simulate.Mill(2).run(30, 30).samples.T, None),
    }
    for name, (frames, hop_s) in signals.items():
        soundfile.write(path := folder / "long.wav", np.tile(frames, (20, 1)), RATE)
        machine = {"model": folder / f"{name}.mw", "source": str(path), "speed": 0}
        with use_cores(1):
            live_s = best_seconds(partial(monitor_here, [machine], 600))
            alone_s = best_seconds(partial(millwatch.load_model(machine["model"]).predict, path, hop_s=hop_s))
        table.note(
            f"A {name}", f"{600 / live_s:,.0f}x real time; {live_s / alone_s:.2f}x the time of predict"
        )


def capacity(folder: Path, port: int | None, n_machines: int, *, is_distinct: bool) -> None:
    """Each machine has a model file of its own. Unless the models are distinct, their windows are read in batches."""
    table = Table(
        f"{n_machines} three-channel machines at {RATE} Hz, each with four windows a second for iron, "
        + ("and each with its own model" if is_distinct else "and all with copies of one model")
    )
    seconds = 30
    for seed in range(10):
        soundfile.write(
            folder / f"{seed}.wav", crushing(seed, seconds, range(5 + 2 * seed, 8 + 2 * seed)), RATE
        )
    machines, model = [], millwatch.load_model(folder / "crusher.mw")
    rule = model.event_rule("iron")
    for index in range(n_machines):
        own = rule.with_threshold(rule.on + 1e-9 * index * is_distinct)
        model.with_rule(own).save(folder / f"{index}.mw")
        machines.append(
            f'[[machine]]\nname = "c{index}"\nmodel = "{index}.mw"\nsource = "{index % 10}.wav"\n'
        )
    (folder / "plant.toml").write_text("".join(machines))
    (folder / "one.toml").write_text(machines[0].replace('"0.wav"', '"short.wav"'))
    soundfile.write(folder / "short.wav", crushing(0, 3, range(0)), RATE)
    began = time.time()
    with monitor(folder, ["one.toml"], port) as (process, lines):
        # The first window takes a second to play.
        one_s, one_mb = next_line(lines, type="reading")[0] - began - 1, process.memory_info().rss / 1e6
    lags, used, began, first_s = [], [], time.time(), 0.0
    with monitor(folder, ["plant.toml"], port) as (process, lines):
        while (found := next_line(lines, type="reading"))[1]:
            came, line = found
            first_s = first_s or came - began - 1
            lags.append(came - datetime.fromisoformat(line["time"]).timestamp())
            if line["machine"] == "c0" and line["end_s"] in (2, seconds - 2):
                used.append((came, sum(process.cpu_times()[:2]), process.memory_info().rss / 1e6))
    table.at_least("Readings given", len(lags), n_machines * seconds)
    settled = lags[5 * n_machines :]
    table.note(
        "Behind real time while all the files are opened, at worst", f"{max(lags[: 5 * n_machines]):.2f} s"
    )
    table.at_most("Behind real time after 5 s, 99th percentile", np.quantile(settled, 0.99), 1, " s")
    table.at_most("Cores used", (used[1][1] - used[0][1]) / (used[1][0] - used[0][0]), 2)
    each_ms = 1000 * (used[1][1] - used[0][1]) / (n_machines * (seconds - 4))
    table.note("Processor time for a second of one machine", f"{each_ms:.1f} ms")
    table.note(
        f"Start-up with every output, for one machine and for {n_machines}", f"{one_s:.1f} s; {first_s:.1f} s"
    )
    each_mb = (used[1][2] - one_mb) / (n_machines - 1)
    table.note(
        "Memory", f"{one_mb:.0f} MB for one, and {each_mb:.1f} MB for each more, with its replay's buffer"
    )

    (folder / "plant.toml").write_text("".join(f"{machine}speed = 0\n" for machine in machines))
    with monitor(folder, ["plant.toml"], port) as (_, lines):
        times = []
        while (found := next_line(lines, type="reading"))[1]:
            times.append(found[0])
    table.at_least("Flat out: seconds of signal in a second", len(times) / (times[-1] - times[0]), n_machines)


def latency(folder: Path, port: int | None) -> None:
    table = Table("From a window's last sample on standard input to the journalled and published alarm")
    frames = np.tile(crushing(3, 10, range(6, 8)), (300, 1))
    model = millwatch.load_model(folder / "crusher.mw")
    ends = np.round(model.events(millwatch.Recording(frames.T, RATE), "iron").raised_s * RATE).astype(int)[
        :300
    ]
    assert len(ends), "the model does not hear this iron"
    received: dict[str, Lines] = {}
    if port:
        received["MQTT subscriber"] = messages = queue.Queue()
        client = paho.Client(paho.CallbackAPIVersion.VERSION2)
        client.on_connect = lambda *_: client.subscribe("millwatch/crusher/alarm", qos=1)
        client.on_message = lambda _, __, message: messages.put((time.time(), json.loads(message.payload)))
        client.connect_async("127.0.0.1", port)
        client.loop_start()
    with monitor(folder, PIPE, port) as (process, lines):
        received["Standard output"], sent = lines, 0
        delays: dict[str, list[float]] = {name: [] for name in received}
        for end in ends:
            process.stdin.write(frames[sent : end - 1].tobytes())
            process.stdin.flush()
            # Let it catch up, as it has in real time.
            if (end - 1) // RATE > sent // RATE:
                next_line(lines, type="reading", end_s=(end - 1) // RATE)
            time.sleep(0.05)
            before, sent = time.time(), end
            process.stdin.write(frames[end - 1].tobytes())
            process.stdin.flush()
            for name, coming in received.items():
                came, line = next_line(coming, alarm="iron", change="raised")
                assert line["signal_s"] == end / RATE
                delays[name].append(1000 * (came - before))
    if port:
        client.disconnect()
    for name, values in delays.items():
        table.note(f"{name}, median of {len(values)}", f"{np.median(values):.1f} ms")
        table.at_most(f"{name}, 99th percentile", np.quantile(values, 0.99), 100 * model.window_s, " ms")


def memory(folder: Path, port: int | None, hours: int) -> None:
    table = Table(f"Memory over {hours} simulated hours of one crusher, with iron every five minutes")
    data, sizes = crushing(3, 300, range(100, 104)).tobytes(), []
    with monitor(folder, PIPE, port) as (process, lines):
        for index in range(12 * hours):
            process.stdin.write(data)
            process.stdin.flush()
            next_line(lines, type="reading", end_s=300 * (index + 1))
            sizes.append(process.memory_info().rss / 1e6)
    by_hour = np.median(np.reshape(sizes, (hours, 12)), axis=1)
    table.note("MB in each hour", " ".join(f"{size:.0f}" for size in by_hour))
    first, second = np.median(np.reshape(sizes, (2, -1)), axis=1)
    table.at_most("Growth from the first half's median to the second's", second - first, 5, " MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hours", type=int, default=3, choices=range(2, 1000), metavar="N")
    parser.add_argument("--only", choices=["overhead", "capacity", "latency", "memory"])
    parser.add_argument("--machines", type=int, default=250)
    parser.add_argument("--distinct", action="store_true", help="give no two machines equal models")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, broker(folder := Path(name)) as port:
        clips = simulate.write_crusher(folder / "data", runs=5, continuous_runs=0)
        millwatch.train(clips).save(folder / "crusher.mw")
        if arguments.only in (None, "overhead"):
            overhead(folder)
        if arguments.only in (None, "capacity"):
            capacity(folder, port, arguments.machines, is_distinct=arguments.distinct)
        if arguments.only in (None, "latency"):
            latency(folder, port)
        if arguments.only in (None, "memory"):
            memory(folder, port, arguments.hours)


if __name__ == "__main__":
    main()
