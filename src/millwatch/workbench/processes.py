"""Starting millwatch in another process, and ending it."""

import os
import subprocess
import sys
from contextlib import suppress
from typing import Any

from millwatch.cores import ONE_THREAD_EACH
from millwatch.workbench.folder import Folder

_GRACE_S = 10


def start(folder: Folder, module: str, *arguments: str, **streams: Any) -> "subprocess.Popen[str]":
    """Start a module in the folder. `-P` keeps Python from importing from there, and Ctrl-C does not reach it."""
    return subprocess.Popen(
        [sys.executable, "-P", "-X", "utf8", "-m", module, *arguments],
        cwd=folder.root,
        env=os.environ | ONE_THREAD_EACH,
        encoding="utf-8",
        errors="replace",
        process_group=None if os.name == "nt" else 0,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        **streams,
    )


def end(process: "subprocess.Popen[str]") -> None:
    """Ask the process to stop by closing its standard input, and kill it if it does not."""
    with suppress(OSError):
        if process.stdin:
            process.stdin.close()
    try:
        process.wait(_GRACE_S)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
