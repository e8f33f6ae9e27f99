"""Try an installed bundle on this computer: the main commands, the monitor and the workbench, on simulated files.

Run it with the Python in the bundle's folder `environment`. It works in a temporary folder and listens only on this
computer. Name checks to run only those. `service` runs only if named, since it needs an administrator.
"""

import csv
import json
import logging
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
import traceback
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar
from urllib.request import ProxyHandler, Request, build_opener

import psutil

T = TypeVar("T")

HERE = Path(__file__).resolve().parent
IS_WINDOWS = os.name == "nt"
MILLWATCH = [sys.executable, "-P", "-m", "millwatch"]
MODEL = "Mühle 磨.mw"
RECORDING = Path("mill", "overload_01.wav")
PATIENCE_S = 600
"""The first run compiles code, which takes minutes on a slow and busy computer."""
PRESS_CTRL_C = """
import ctypes, sys
system = ctypes.windll.kernel32
system.FreeConsole()
assert system.AttachConsole(int(sys.argv[1])) and system.SetConsoleCtrlHandler(None, True)
assert system.GenerateConsoleCtrlEvent(0, 0)
"""


def millwatch(line: str, *more: object, status: int = 0) -> str:
    """Run a command, and return its output and then its messages."""
    words = [*MILLWATCH, *line.split(), *map(str, more)]
    done = subprocess.run(words, input="", capture_output=True, encoding="utf-8", timeout=2 * PATIENCE_S)
    assert done.returncode == status and "Traceback" not in done.stderr, f"{line}: {done.stderr}"
    return done.stdout + done.stderr


def until(condition: Callable[[], T]) -> T:
    deadline = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        assert time.monotonic() < deadline, "This did not happen in time."
        time.sleep(0.5)
    return result


def rows_of(path: str) -> list[dict[str, str]]:
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def ask(url: str, body: object = None) -> Any:
    """Get a page, or post JSON to it."""
    request = Request(url, None if body is None else json.dumps(body).encode())
    request.add_header("Content-Type", "application/json")
    with build_opener(ProxyHandler({})).open(request, timeout=PATIENCE_S) as response:
        return json.load(response) if "/api/" in url else response.read().decode()


def n_windows(url: str) -> int:
    return ask(f"{url}api/status")["machines"][0]["windows"]


def said(log: Path, pattern: str) -> str:
    """Wait for a line in a log, and return the pattern's group."""

    def find() -> re.Match[str] | None:
        text = log.read_text(encoding="utf-8") if log.exists() else ""
        assert not re.search("Traceback|Error: ", text), text
        return re.search(pattern, text)

    return until(find)[1]


@contextmanager
def running(command: list[str], log: Path) -> Iterator[subprocess.Popen[bytes]]:
    """Start a program that runs until it is stopped, and stop it as a user at the keyboard would."""
    apart = {"creationflags": subprocess.CREATE_NO_WINDOW} if IS_WINDOWS else {}  # A console of its own.
    with log.open("wb") as file:
        process = psutil.Popen(command, stdin=subprocess.DEVNULL, stdout=file, stderr=file, **apart)
    try:
        yield process
        family = [process, *process.children(recursive=True)]
        if IS_WINDOWS:
            subprocess.run([sys.executable, "-c", PRESS_CTRL_C, str(process.pid)], input=b"", check=True)
        else:
            process.terminate()
        assert not (left := psutil.wait_procs(family, 60)[1]), f"These did not stop: {left}"
        assert "Traceback" not in (text := log.read_text(encoding="utf-8")), text
    finally:
        with suppress(psutil.Error):
            for each in [*process.children(recursive=True), process]:
                each.kill()


def assert_closed(state: Path, n_readings: int) -> None:
    """Only a clean stop folds the journal's write-ahead log into it."""
    assert not (state / "journal.sqlite-wal").exists(), "The monitor did not stop cleanly."
    with closing(sqlite3.connect(state / "journal.sqlite")) as journal:
        assert journal.execute("SELECT count(*) FROM readings").fetchone()[0] >= n_readings


def training() -> None:
    """The other checks use what this one makes."""
    if not Path(MODEL).exists():
        millwatch("simulate mill mill --runs 3 --duration 4")
        assert MODEL in millwatch("train mill -o", MODEL)


def commands() -> None:
    assert "overload" in millwatch("inspect", MODEL)
    assert "Hz" in millwatch("inspect", RECORDING)
    millwatch("evaluate mill --folds 2 --no-changes --report", "Bericht 磨.html")
    assert "<svg" in (page := Path("Bericht 磨.html").read_text(encoding="utf-8")) or "<img" in page
    millwatch("explore mill --report found.html")
    assert len(rows_of("found.csv")) >= 3
    millwatch("features mill -o features.parquet")
    level = next(row["level"] for row in rows_of("mill/manifest.csv") if row["label"] == "normal")
    millwatch(f"recalibrate --level {level} -o later.mw", MODEL, "mill/normal_01.wav")
    millwatch("predict later.mw mill -o rows.xlsx --report trend.html")
    millwatch("predict later.mw mill -o rows.csv --jobs 2")
    rows = rows_of("rows.csv")
    assert len(rows) == 36 and sum(row["label"] in row["file"] for row in rows) >= 33


def formats() -> None:
    """An HDF5 file is opened by a second process, and Windows' shells leave a wildcard to the program."""
    import h5py
    import soundfile

    samples, rate_hz = soundfile.read(RECORDING)
    soundfile.write("磨.flac", samples, rate_hz, "PCM_24")
    with h5py.File("磨.h5", "w") as file:
        file["shell"] = samples
    Path("磨.csv").write_text("\n".join(["shell", *map(str, samples)]), encoding="utf-8")
    files = ["磨.*"] if IS_WINDOWS else Path().glob("磨.*")
    assert millwatch(f"predict --rate {rate_hz}", MODEL, *files).count(",overload,") == 12


def time_zones() -> None:
    """Windows has no database of zones that Python can read."""
    shutil.copy(RECORDING, "20260701T120000.wav")
    assert "2026-07-01T12:00:00" in (
        text := millwatch("predict --timezone Europe/Berlin", MODEL, "20260701T120000.wav")
    )
    assert "+02:00" in text


def open_output() -> None:
    """Python holds a file open much as Excel does. Only Windows minds."""
    with Path("held.csv").open("w"):
        text = millwatch("predict -o held.csv", MODEL, RECORDING, status=int(IS_WINDOWS))
    assert not IS_WINDOWS or ("Excel" in text and list(Path().glob("held*")) == [Path("held.csv")])


def monitor() -> None:
    from asyncua.sync import Client
    from pymodbus.client import ModbusTcpClient

    logging.getLogger("asyncua").setLevel(logging.ERROR)
    Path("incoming").mkdir()
    shutil.copy(MODEL, "live.mw")
    line = "monitor live.mw --source incoming --state state --http 0 --opcua 0 --modbus 0"
    with running([*MILLWATCH, *line.split()], log := Path("monitor.log")) as process:
        url = said(log, r"Page: (\S+)")
        assert "<html" in ask(url)
        shutil.copy(RECORDING, "incoming/a 磨.part")
        Path("incoming/a 磨.part").rename("incoming/a 磨.wav")
        until(lambda: n_windows(url) >= 4)
        Path("incoming/a 磨.wav").unlink()  # On Windows this fails if the monitor still has it open.
        millwatch("train mill --method loudness -o live.mw")
        said(log, r"(now using the new model)")
        with Client(said(log, r"(opc\.tcp://\S+?)\.?\s"), timeout=60) as client:
            assert client.nodes.objects.get_children()
        with ModbusTcpClient("127.0.0.1", port=int(said(log, r"Modbus.*:(\d+)")), timeout=60) as client:
            assert not client.read_input_registers(0, count=2).isError()
        assert "another monitor" in millwatch("monitor live.mw --source incoming --state state", status=1)
        millwatch("monitor state --export exported")
    assert process.returncode == 0, process.returncode
    assert_closed(Path("state"), 4)


def named_pipe() -> None:
    import soundfile

    pipe = rf"\\.\pipe\millwatch-{uuid.uuid4()}" if IS_WINDOWS else "pipe"
    samples, rate_hz = soundfile.read(RECORDING, dtype="float32")
    words = f"--source pcm:{pipe} --rate {rate_hz} --pcm-format f32le --state piped --http 0".split()

    def has_sent() -> bool:
        with suppress(FileNotFoundError), os.fdopen(os.open(pipe, os.O_WRONLY), "wb") as file:
            file.write(samples.tobytes())
            return True
        return False

    with running([*MILLWATCH, "monitor", MODEL, *words], log := Path("pipe.log")):
        url = said(log, r"Page: (\S+)")
        for n_sent in (4, 8):  # A second writer comes after the first has gone.
            until(has_sent)
            until(lambda n_sent=n_sent: n_windows(url) >= n_sent)
    assert '"state": "overload"' in log.read_text(encoding="utf-8")
    assert_closed(Path("piped"), 8)


def workbench() -> None:
    """It is started by the bundle's own script, as by a folder that is dropped on that."""
    folder = Path("Mill (1) & more").resolve()
    shutil.copytree("mill", folder, ignore=shutil.ignore_patterns("*.csv"), copy_function=shutil.copy)
    script = [str(HERE / ("Start workbench.cmd" if IS_WINDOWS else "start-workbench.sh")), str(folder)]
    start: Any = f'cmd /s /c "{subprocess.list2cmdline(script)}"' if IS_WINDOWS else script
    os.environ["BROWSER"] = f'"{Path(sys.executable).as_posix()}" -c pass %s'  # No window is wanted.

    def finished(job: str) -> dict[str, Any]:
        state = until(lambda: (now := ask(f"{url}api/state"))["last"].get(job) and not now["job"] and now)
        assert state["last"][job]["status"] == "done", state["last"][job]
        return state

    with running(start, log := Path("workbench.log")):
        url = said(log, r"Page: (\S+)")
        assert "<html" in ask(url)
        again = subprocess.run(start, input=b"", capture_output=True, timeout=PATIENCE_S)
        assert again.returncode == 0 and url.encode() in again.stderr, again.stderr
        version = finished("read")["found_version"]
        for file in folder.glob("*.wav"):
            label = {"name": file.name, "label": file.name.partition("_")[0], "to_s": 4}
            ask(f"{url}api/label", {"version": version, "kind": "segment", **label})
        ask(f"{url}api/train", {})
        finished("train")
        ask(f"{url}api/monitor", {"attempt": 1, "name": "Mill 1", "source": "incoming"})
        page = until(lambda: ask(f"{url}api/state")["monitor"]["url"])
        shutil.copy("mill/normal_01.wav", folder / "incoming")
        until(lambda: n_windows(page) >= 4)
    assert_closed(folder / "workbench", 4)


def service() -> None:
    """Its folder is beside this file, since the service's account cannot read a user's temporary folder."""
    name = f"millwatch-check-{os.getpid()}"
    (folder := HERE / name).mkdir()
    (folder / "incoming").mkdir()
    shutil.copy(MODEL, folder)
    plant = f'[http]\nport = 0\n[[machine]]\nname = "磨 1"\nmodel = "{MODEL}"\nsource = "incoming"\n'
    (folder / "plant.toml").write_text(plant, encoding="utf-8")
    millwatch(f"service install --name {name}", folder / "plant.toml")
    try:
        url = said(folder / "plant.log", r"Page: (\S+)")
        shutil.copy(RECORDING, folder / "incoming")
        until(lambda: n_windows(url) >= 4)
        assert "Remove it first" in millwatch(
            f"service install --name {name}", folder / "plant.toml", status=1
        )
    finally:
        millwatch(f"service remove --name {name}")
    assert_closed(folder / "millwatch-state", 4)
    shutil.rmtree(folder, ignore_errors=True)


def main(names: list[str]) -> int:
    usual = [commands, formats, time_zones, open_output, monitor, named_pipe, workbench]
    known = {check.__name__: check for check in [*usual, service]} | {"usual": None}
    if unknown := set(names) - set(known):
        sys.exit(f"Error: There is no check {unknown.pop()}. Choose from {', '.join(known)}.")
    checks = [check for name in names or ["usual"] for check in ([known[name]] if known[name] else usual)]
    os.chdir(folder := tempfile.mkdtemp(prefix="millwatch Prüfung 磨 "))
    n_failed = 0
    for check in [training, *checks]:
        began = time.monotonic()
        try:
            check()
            print(f"{check.__name__}: passed in {time.monotonic() - began:.0f} s", flush=True)
        except Exception:
            n_failed += 1
            print(f"{check.__name__}: FAILED\n{traceback.format_exc()}", flush=True)
    os.chdir(HERE)
    if n_failed:
        print(f"The files and logs are kept in {folder}.")
    else:
        shutil.rmtree(folder, ignore_errors=True)
    return min(n_failed, 1)


if __name__ == "__main__":
    sys.stdout.reconfigure(errors="backslashreplace")
    sys.exit(main(sys.argv[1:]))
