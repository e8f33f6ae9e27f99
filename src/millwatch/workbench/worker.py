"""The process that runs one job. It reads the job from standard input, and reports on standard output."""

import gc
import importlib
import json
import logging
import os
import threading
from contextlib import suppress
from typing import IO

import psutil

from millwatch import progress
from millwatch.errors import MillwatchError
from millwatch.stdin import take_stdin
from millwatch.workbench.folder import Folder

_MODULES = {"read": "reading", "demo": "demo", "train": "attempts", "recalibrate": "attempts"}
_telling = threading.Lock()


def _tell(**news: object) -> None:
    with _telling:
        print(json.dumps(news), flush=True)


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _tell(message=record.getMessage(), is_warning=record.levelno >= logging.WARNING)


def _end_with_the_workbench(stdin: IO[bytes]) -> None:
    """Exit when standard input closes, which happens when the workbench ends or is killed."""
    stdin.read(1)
    os._exit(1)


def main() -> None:
    """Run the job in the workbench's folder, at a low priority, so that it cannot slow a monitor."""
    with suppress(psutil.Error):
        psutil.Process().nice(getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", 10))
    stdin = take_stdin()
    name, arguments = json.loads(stdin.readline())
    threading.Thread(target=_end_with_the_workbench, args=(stdin,), daemon=True).start()
    log = logging.getLogger("millwatch")
    log.setLevel(logging.INFO)
    log.handlers = [_Messages()]
    try:
        with progress.told_to(lambda doing, share: _tell(doing=doing, share=share)):
            getattr(importlib.import_module(f"millwatch.workbench.{_MODULES[name]}"), name)(
                Folder("."), **arguments
            )
    except MillwatchError as error:
        _tell(error=str(error))
    gc.freeze()  # Searching the libraries for garbage would delay the end by seconds.


if __name__ == "__main__":
    main()
