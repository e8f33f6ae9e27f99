"""Running long jobs, one at a time and each in a process of its own, and following their progress and messages."""

import json
import logging
import os
import subprocess
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from threading import Lock, Thread
from typing import Any, Literal

from millwatch.errors import MillwatchError
from millwatch.workbench import processes
from millwatch.workbench.folder import Folder
from millwatch.workbench.page_wording import for_the_page

_MOST_MESSAGES, _LONGEST_MESSAGE = 40, 1500
_log = logging.getLogger("millwatch")


@dataclass
class Job:
    name: str
    status: Literal["running", "done", "failed", "cancelled"] = "running"
    doing: str = "Starting"
    share: float | None = None
    error: str | None = None
    messages: list[dict[str, Any]] = field(default_factory=list)


class Jobs:
    """Starts and cancels jobs. The outcome of the last job of each name is remembered, even across a restart."""

    def __init__(self, folder: Folder) -> None:
        self._folder, self._lock = folder, Lock()
        self.last: dict[str, dict[str, Any]] = {}
        with suppress(
            MillwatchError
        ):  # Damage to these old messages must not keep the workbench from starting.
            self.last = folder.read("jobs.json", {})
        self._running: tuple[Job, subprocess.Popen[str], Thread] | None = None

    @property
    def running(self) -> Job | None:
        running = self._running
        return running[0] if running and running[2].is_alive() else None

    def start(self, name: str, **arguments: Any) -> None:
        """Start a job. Reading the folder starts over if it is already running, and any other job must end first."""
        with self._lock:
            if (job := self.running) and not job.name == name == "read":
                raise MillwatchError("Other work is under way. Wait for it, or cancel it.")
            self._cancel()
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
            job, process = Job(name), processes.start(self._folder, "millwatch.workbench.worker", **pipes)
            print(json.dumps([name, arguments]), file=process.stdin, flush=True)
            thread = Thread(target=self._follow, args=(job, process), daemon=True)
            thread.start()
            self._running = job, process, thread

    def cancel(self) -> None:
        with self._lock:
            self._cancel()

    def _cancel(self) -> None:
        if self._running and self.running:
            job, process, thread = self._running
            job.status = "cancelled"
            processes.end(process)
            thread.join()

    def _follow(self, job: Job, process: "subprocess.Popen[str]") -> None:
        other = ""
        with process:
            for line in process.stdout or ():
                try:
                    self._note(job, json.loads(line))
                except (ValueError, TypeError, KeyError):
                    _log.info(other := line.rstrip())
            process.wait()
        if job.status == "running":
            if process.returncode:
                job.error = f"The work ended unexpectedly, perhaps because memory ran out. {other}".strip()
            job.status = "failed" if job.error else "done"
        self.last[job.name] = asdict(job)
        with suppress(MillwatchError):
            self._folder.write("jobs.json", self.last)

    def _note(self, job: Job, news: dict[str, Any]) -> None:
        if "error" in news:
            job.error = self._shortened(news["error"])
        elif "message" in news:
            message = {"text": self._shortened(news["message"]), "is_warning": news["is_warning"]}
            if message not in job.messages and len(job.messages) < _MOST_MESSAGES:
                job.messages.append(message)
        else:
            job.doing, job.share = news["doing"], news["share"]

    def _shortened(self, text: str) -> str:
        text = (
            for_the_page(text)
            .replace(f"{self._folder.root}{os.sep}", "")
            .removeprefix(f"{self._folder.root}: ")
        )
        return text if len(text) <= _LONGEST_MESSAGE else f"{text[:_LONGEST_MESSAGE]}…"
