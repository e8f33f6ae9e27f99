"""Each request of the workbench and of the monitor's page, from a test client in this process, with no network.

A request should take about as long on much data as on little, so most are judged by their time alone. The workbench's
requests that only start or end a process are left out: their work is that of `train`, `recalibrate` and `monitor`.
So are those that acknowledge or shelve an alarm, which wait for a running analysis. `monitor.py` times its delay.
"""

import os
import shutil
import sqlite3
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, redirect_stdout
from functools import cache, partial
from itertools import count
from pathlib import Path

import journal
import soundfile
from series import Case, Sweep, run_parts
from starlette.testclient import TestClient
from sweep_monitor import RATE, humming, model_file
from sweep_plant import FILE_S, RATE_HZ, write_archive, write_export

from millwatch.monitor import check_plant
from millwatch.monitor.journal import database
from millwatch.monitor.journal.summaries import summarise
from millwatch.service import opened
from millwatch.web.monitor.live import live_application
from millwatch.web.monitor.review import review_application
from millwatch.web.workbench.routes import workbench_application
from millwatch.workbench.bench import Bench
from millwatch.workbench.folder import Folder
from millwatch.workbench.reading import read

LISTS_ALL = "Its answer grows with the data."
_ALARMS = """
WITH RECURSIVE rows (i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM rows WHERE i < :n)
INSERT INTO alarms (id, time, machine, alarm, change, state, in_alarm, priority, trips, message, signal_s)
SELECT 2 * i - 1, :now - :span + i * :span / :n, 'Mill 0', 'overload', 'raised', 'unacknowledged', 1, 'high', i,
    'Too full.', i
FROM rows
"""
_EVENTS = """
INSERT INTO events (id, time, machine, alarm, label, file, signal_s, start_s, end_s, peak, clip_s, clip_channels,
    clip_bytes, new_label, new_start_s, new_end_s)
SELECT id + 1, time, machine, alarm, alarm, 'today.wav', signal_s, 2, 4, 0.9, 6, 1, 120000,
    iif(id % 50 = 1, 'normal', NULL), iif(id % 50 = 1, 2, NULL), iif(id % 50 = 1, 4, NULL)
FROM alarms
"""

Request = Callable[[TestClient], object]


def get(address: str, **query: object) -> Request:
    return lambda client: client.get(address, params=query).raise_for_status()


def post(address: str, **body: object) -> Request:
    return lambda client: client.post(address, json=body).raise_for_status()


def requests(
    sweep: Sweep,
    title: str,
    client_of: Callable[[int], TestClient],
    sizes: tuple[int, ...],
    asked: dict[str, Request],
) -> None:
    """A name that ends in a star is that of a request whose answer grows with the data."""
    for name, request in asked.items():
        cases = (
            Case(f"{n:,}", partial(request, client_of(n)), 1, LISTS_ALL * name.endswith("*")) for n in sizes
        )
        sweep.series(title.format(name.rstrip("*")), cases, unit="")


def workbench(sweep: Sweep, folder: Path, stack: ExitStack) -> None:
    sizes, archive = (20, 3000), cache(lambda n: write_archive(folder / f"bench {n}", n))

    def explore(n_files: int) -> None:
        shutil.rmtree((place := Folder(archive(n_files))).own(""), ignore_errors=True)
        read(place)

    @cache
    def client_of(n_files: int) -> TestClient:
        if not Folder(archive(n_files)).own("found.html").exists():
            explore(n_files)
        write_export(archive(n_files) / "export.csv", 30 * n_files)
        stack.callback((bench := Bench(archive(n_files))).close)
        return stack.enter_context(TestClient(workbench_application(bench)))

    def first_looks() -> Iterator[Case]:
        for n in sizes:
            archive(n)
            yield Case(
                f"{n:,}", partial(explore, n), n * FILE_S * RATE_HZ, "Exploring has a fixed cost." * (n < 100)
            )

    @cache
    def version(client: TestClient) -> str:
        return client.get("/api/found").json()["version"]

    def label_and_undo(client: TestClient) -> None:
        post("/api/label", version=version(client), kind="state", name="state A", label="normal")(client)
        get("/api/found")(client)
        post("/api/undo", number=1)(client)

    def upload(client: TestClient) -> None:
        name, headers = f"new/{next(numbers)}.wav", {"Content-Type": "application/octet-stream"}
        client.post(
            "/api/upload", params={"name": name}, content=bytes(10**6), headers=headers
        ).raise_for_status()

    numbers, start_s = count(), 1_777_852_800  # The first file's time.
    excerpt = {"file": "20260504T000000Z.wav", "start_s": 0, "length_s": FILE_S}
    sweep.series("workbench, reading the folder, by files", first_looks(), budget_s=0, warm=False)
    asked = {
        "the page": get("/"),
        "state": get("/api/state"),
        "labelled": get("/api/labelled"),
        "found*": get("/api/found"),
        "timeline*": get("/api/timeline", from_s=start_s, to_s=start_s + 3 * 86_400),
        "events": get("/api/events", name="event 1"),
        "place": get("/api/place", at_s=start_s + 86_400),
        "picture": get("/api/picture", **excerpt),
        "sound": get("/api/sound", **excerpt),
        "role": get("/api/role", name="iron"),
        "tags*": get("/api/tags", name="export.csv"),
        "label and undo*": label_and_undo,
        "download": get("/api/download", name="found.html"),
        "settings": post("/api/settings", changes={}),
        "upload of 1 MB": upload,
    }
    requests(sweep, "workbench, {}, by files", client_of, sizes, asked)


def live(sweep: Sweep, folder: Path, stack: ExitStack) -> None:
    @cache
    def client_of(n_machines: int) -> TestClient:
        soundfile.write(folder / "signal.wav", humming(0.1, 12, 3, RATE), RATE)
        machine = {
            "model": model_file(folder, 3, RATE, ("normal", "overload")),
            "source": str(folder / "signal.wav"),
        }
        machines = [machine | {"name": f"m{index}", "speed": 0} for index in range(n_machines)]
        with Path(os.devnull).open("w") as nowhere, redirect_stdout(nowhere):
            plant = check_plant(
                {"machine": machines, "state": folder / f"state {n_machines}", "json_lines": False}
            )
            (monitor := stack.enter_context(opened(plant))).run()
        return stack.enter_context(TestClient(live_application(monitor)))

    asked = {
        "status*": get("/api/status"),
        "metrics*": get("/metrics"),
        "a machine": get("/api/machines/m0"),
        "scalogram": get("/api/machines/m0/scalogram"),
        "models*": get("/api/models"),
        "every machine's trend*": get("/api/trends"),
    }
    requests(sweep, "monitor's page, {}, by machines", client_of, (1, 100), asked)


def history(sweep: Sweep, folder: Path, stack: ExitStack) -> None:
    """A journal has a reading a second, and an alarm with an event for every 20 readings."""

    @cache
    def client_of(n_readings: int) -> TestClient:
        (state := folder / f"journal {n_readings}").mkdir()
        journal.fill(state, 1, n_readings)
        with closing(sqlite3.connect(state / database.FILE)) as connection, connection:
            connection.execute(
                _ALARMS, {"n": n_readings // 20, "span": float(n_readings), "now": time.time()}
            )
            connection.execute(_EVENTS)
        with closing(database.open_for_writing(state)) as connection:
            connection.execute("PRAGMA synchronous = OFF")
            while summarise(connection):
                pass
        (first := database.clip_path(state, 2)).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(first, humming(0.1, 6, 1, RATE), RATE)
        for event in range(52, n_readings // 10 + 1, 50):
            (clip := database.clip_path(state, event)).parent.mkdir(parents=True, exist_ok=True)
            clip.hardlink_to(first)
        return stack.enter_context(TestClient(review_application(state)))

    asked = {
        "status": get("/api/status"),
        "an hour's trend": get("/api/trends", span_s=3600),
        "a week's trend*": get("/api/trends", span_s=7 * 86_400),
        "alarms": get("/api/alarms/history"),
        "a search of the alarms*": get("/api/alarms/history", search="nothing"),
        "counts of alarms*": get("/api/alarms/counts"),
        "counts of events*": get("/api/events/counts"),
        "an alarm's event": get("/api/alarms/1/event"),
        "events": get("/api/events"),
        "labelled events*": get("/api/events", labelled=True),
        "an event": get("/api/events/2"),
        "labels": get("/api/machines/Mill 0/labels"),
        "a clip": get("/api/events/2/clip.wav"),
        "a clip's sound": get("/api/events/2/sound.wav"),
        "a clip's scalogram": get("/api/events/2/scalogram"),
        "relabelling": post("/api/events/2/label", label="normal"),
        "the export of alarms*": get("/api/export/alarms.csv"),
        "the export of an hour's readings": get("/api/export/readings.csv", span_s=3600),
        "the export for training*": get("/api/export/training.zip"),
    }
    requests(sweep, "monitor's page, {}, by readings", client_of, (4000, 400_000), asked)


def run(sweep: Sweep) -> None:
    for part in workbench, live, history:
        with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
            part(sweep, Path(name), stack)


if __name__ == "__main__":
    run_parts([run])
