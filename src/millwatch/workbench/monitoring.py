"""The monitor that the workbench starts: an ordinary `millwatch monitor` on an ordinary plant file."""

import http.client
import itertools
import json
import os
import re
import subprocess
from collections import deque
from contextlib import closing, suppress
from threading import Lock, Thread
from typing import Any

from millwatch.atomic import replacing
from millwatch.errors import MillwatchError
from millwatch.monitor.outputs.connections import free_port
from millwatch.workbench import processes
from millwatch.workbench.folder import OWN, Folder
from millwatch.workbench.page_wording import for_the_page
from millwatch.workbench.settings import Settings, command

_PLANT, _FILE = "plant.toml", "monitor.json"
_HOST = "127.0.0.1"
_PAGE = re.compile(rf"[-\d :]*Page: http://{re.escape(_HOST)}:(\d+)/")
_LAST_LINES, _ANSWER_S = 8, 2
# By default a monitor expects a file at least once a minute. If files come less often, a value stays good for one and
# a half times the interval.
_LONGEST_PERIOD_S, _MISSED_FILES = 60, 1.5


class Monitoring:
    """Runs the monitor, which ends with the workbench. If it was watching a folder, it also starts again with it."""

    def __init__(self, folder: Folder) -> None:
        self._folder, self._lock = folder, Lock()
        self._process: subprocess.Popen[str] | None = None
        self._lines: deque[str] = deque(maxlen=_LAST_LINES)
        self._port: int | None = None
        """The port of the monitor's page, once the monitor has announced it."""
        self._choice: dict[str, Any] = folder.read(_FILE, {})

    def start(self, attempt: int, name: str, source: str, period_s: float) -> None:
        """Write the plant file, and start the monitor on it.

        `source` is a recording to replay or a folder to watch, which is made if it is missing. `period_s` is the time
        between the recorder's files.
        """
        from millwatch.monitor.config.plant_file import check_plant

        folder, path = self._folder, self._folder.path(source)
        if not folder.own(model := f"attempts/{attempt}/model.mw").is_file():
            raise MillwatchError(f"There is no model {attempt}.")
        if path.resolve().is_relative_to(folder.own("").resolve()):
            raise MillwatchError(f"{OWN} holds the workbench's own files. Choose another folder.")
        is_trial = path.is_file()
        machine: dict[str, Any] = {
            "name": name,
            "model": model,
            "source": f"../{path.resolve().relative_to(folder.root).as_posix()}",
            "only_within": "..",
        }
        machine |= Settings.of(folder).exploring
        if period_s > _LONGEST_PERIOD_S and not is_trial:
            machine["stale_after_s"] = round(_MISSED_FILES * period_s)
        check_plant({"machine": [machine]})
        try:
            if not is_trial:
                path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise MillwatchError(f"{source}: the folder cannot be made ({error.strerror}).") from None
        with self._lock:
            self._end()
            port = free_port(self._choice.get("port", 0))
            # A monitor does not watch its own state folder, so with `.` it takes none of our files for a recording.
            state = f"trials/{max(folder.numbered('trials', '*'), default=0) + 1}" if is_trial else "."
            folder.own(state)
            text = f"{_toml({'state': state, 'json_lines': False})}\n[http]\n{_toml({'port': port})}"
            text += f"\n[[machine]]\n{_toml(machine)}"
            self._write_plant(text)
            choice = {"attempt": attempt, "name": name, "source": source, "is_trial": is_trial, "port": port}
            self._choose(choice | {"period_s": period_s, "plant": text, "is_wanted": not is_trial})
            self._launch()

    def resume(self) -> None:
        """Start the monitor again if it was watching a folder.

        A plant file that the user has edited is run unchanged.
        """
        if not self._choice.get("is_wanted"):
            return
        try:
            if self._is_plant_changed():
                self._launch()
            else:
                self.start(*(self._choice[key] for key in ("attempt", "name", "source", "period_s")))
        except MillwatchError as error:
            self._lines.append(str(error))

    def stop(self) -> None:
        with self._lock:
            self._end()
            self._lines.clear()
            self._choose(self._choice | {"is_wanted": False})

    def close(self) -> None:
        with self._lock:
            self._end()

    def described(self) -> dict[str, Any]:
        """Describe the monitor for the page.

        `status` is the answer of its own `/api/status`, or None if it gives none.
        """
        process, port = self._process, self._port
        is_running = process is not None and process.poll() is None
        return {name: value for name, value in self._choice.items() if name != "plant"} | {
            "is_running": is_running,
            "url": f"http://{_HOST}:{port}/" if is_running and port else None,
            "status": self._status(port) if is_running and port else None,
            "lines": list(self._lines),
            "command": command("monitor", f"{OWN}/{_PLANT}"),
        }

    def _status(self, port: int) -> Any:
        token = os.environ.get("MILLWATCH_TOKEN")
        connection = http.client.HTTPConnection(_HOST, port, _ANSWER_S)
        with suppress(OSError, ValueError, http.client.HTTPException), closing(connection):
            connection.request(
                "GET", "/api/status", headers={"Authorization": f"Bearer {token}"} if token else {}
            )
            if (response := connection.getresponse()).status == 200:
                status = json.load(response)
                for machine in status["machines"]:
                    machine["problem"] = machine["problem"] and for_the_page(machine["problem"])
                return status
        return None

    def _is_plant_changed(self) -> bool:
        path = self._folder.own(_PLANT)
        return path.exists() and path.read_bytes() != self._choice.get("plant", "").encode()

    def _write_plant(self, text: str) -> None:
        """Write the plant file. One that the user has edited is first saved under another name."""
        path = self._folder.own(_PLANT)
        if self._is_plant_changed():
            names = (self._folder.own(f"plant-yours-{number}.toml") for number in itertools.count(1))
            path.rename(next(name for name in names if not name.exists()))
        with replacing(path) as file:
            file.write(text.encode())

    def _choose(self, choice: dict[str, Any]) -> None:
        self._choice = choice
        self._folder.write(_FILE, choice)

    def _launch(self) -> None:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
        self._lines, self._port = deque(maxlen=_LAST_LINES), None
        self._process = processes.start(
            self._folder, "millwatch.cli.supervised", "monitor", f"{OWN}/{_PLANT}", **pipes
        )
        self._follower = Thread(target=self._follow, args=(self._process,), daemon=True)
        self._follower.start()

    def _follow(self, process: "subprocess.Popen[str]") -> None:
        with process:
            for line in process.stderr or ():
                if page := _PAGE.fullmatch(line.strip()):
                    self._port = int(page[1])
                self._lines.append(for_the_page(line.strip()))

    def _end(self) -> None:
        if self._process:
            processes.end(self._process)
            self._follower.join()
            self._process = None


def _toml(values: dict[str, Any]) -> str:
    """Write the values as TOML, whose strings, numbers and booleans are spelt as in JSON."""
    return "".join(f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in values.items())
