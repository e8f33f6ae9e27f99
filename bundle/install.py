"""Install millwatch into the folder `environment` beside this file, from the wheels there, unless that is done.

The bundle's scripts run this before every command. It needs no internet and no administrator, and installs nothing
outside its own folder. It keeps to the syntax of Python 3.6, so that it can tell an old Python that it is too old.
"""

import hashlib
import json
import os
import sqlite3
import subprocess
import sys
import sysconfig
import time
import venv
from pathlib import Path
from zipfile import ZipFile

HERE = Path(__file__).resolve().parent
IS_WINDOWS = os.name == "nt"
ENVIRONMENT = HERE / "environment"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if IS_WINDOWS else "bin/python")
RECEIPT = ENVIRONMENT / "installed.json"
"""It is written last, and says what was installed, where, and for which Python."""
_LONGEST_WINDOWS_PATH = 259
_LONGER_WHEN_COMPILED = len("__pycache__/.cpython-312.pyc.1234567890123")
_RUN_PIP = "import runpy, sys; sys.path.insert(0, sys.argv.pop(1)); runpy.run_module('pip', None, '__main__')"
_COPY_AGAIN = "Copy the bundle to this computer again, and extract all of it."


def main() -> None:
    try:
        contents = json.loads((HERE / "contents.json").read_bytes())
    except (OSError, ValueError):
        sys.exit(f"Error: {HERE / 'contents.json'} is missing or damaged. {_COPY_AGAIN}")
    # An environment holds full paths, so it is made anew after its folder or its Python has moved.
    wanted = json.dumps([contents, str(HERE), os.path.realpath(sys.executable)])
    if _is_installed(wanted):
        return
    _check_python(contents["python"], contents["platform"])
    try:
        lock = _wait_for_turn()
        if not _is_installed(wanted):
            _check_wheels(contents["wheels"])
            _install(list(contents["wheels"]))
            RECEIPT.write_text(wanted, encoding="utf-8")
        lock.close()
    except (OSError, sqlite3.Error) as error:
        sys.exit(
            f"Error: millwatch cannot be installed in {HERE} ({error}). Move that folder to a local disk with "
            "2 GB free, where you may write."
        )


def _is_installed(wanted: str) -> bool:
    return RECEIPT.exists() and PYTHON.exists() and RECEIPT.read_text(encoding="utf-8") == wanted


def _check_python(version: str, platform: str) -> None:
    found = f"{sys.version_info.major}.{sys.version_info.minor}", sysconfig.get_platform()
    if found != (version, platform):
        sys.exit(
            f"Error: This bundle is for Python {version} on {platform}, but {sys.executable} is Python "
            f"{found[0]} on {found[1]}. Install Python {version}, or build a bundle for this computer."
        )


def _wait_for_turn() -> sqlite3.Connection:
    """A second double click waits for the first. The system lifts the lock however this process ends."""
    lock, has_told = sqlite3.connect(str(HERE / "install.lock"), timeout=0), False
    while True:
        try:
            lock.execute("BEGIN EXCLUSIVE")
            return lock
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
        if not has_told:
            _say("millwatch is being installed in another window. Waiting for that to finish.")
        has_told = True
        time.sleep(0.5)


def _check_wheels(checksums: "dict[str, str]") -> None:
    """Find what would make the installation fail before an earlier one is removed."""
    longest = 0
    for name, checksum in checksums.items():
        wheel = HERE / "wheels" / name
        if not wheel.is_file() or hashlib.sha256(wheel.read_bytes()).hexdigest() != checksum:
            sys.exit(f"Error: {wheel} is missing or damaged. {_COPY_AGAIN}")
        with ZipFile(wheel) as archive:
            for file in archive.namelist():
                longest = max(longest, len(file) + _LONGER_WHEN_COMPILED * file.endswith(".py"))
    excess = len(str(ENVIRONMENT / "Lib" / "site-packages")) + 1 + longest - _LONGEST_WINDOWS_PATH
    if IS_WINDOWS and excess > 0:
        sys.exit(
            f"Error: The path {HERE} is {excess} characters too long for Windows to hold the libraries below it. "
            r"Move the folder to a shorter path, such as C:\millwatch."
        )


def _install(wheels: "list[str]") -> None:
    for program in ENVIRONMENT.glob("Scripts/*.exe"):
        try:
            program.open("r+b").close()
        except PermissionError:
            sys.exit(
                f"Error: {program} is running, or you may not change it, so the new version cannot be installed. "
                "Close the workbench and stop the monitor, then try again."
            )
    _say(f"Installing millwatch in {HERE}. This takes a few minutes, and is needed only once.")
    venv.create(ENVIRONMENT, clear=True, symlinks=not IS_WINDOWS)
    pip = next(name for name in wheels if name.startswith("pip-"))
    options = ["--no-index", "--no-deps", "--ignore-installed", "--no-cache-dir", "--no-warn-script-location"]
    if not _python("-c", _RUN_PIP, pip, "--isolated", "--quiet", "install", *options, *wheels):
        sys.exit("Error: The libraries could not be installed. The message above says why.")
    if not _python("-c", "import numba, soundfile, millwatch.cli"):
        advice = " If it names a DLL, install Microsoft's Visual C++ Redistributable for x64." * IS_WINDOWS
        sys.exit(f"Error: millwatch was installed, but does not start. The message above says why.{advice}")
    _say("millwatch is installed.")


def _python(*arguments: str) -> bool:
    """Run the new environment's Python. Standard input and output are kept for the user's own command."""
    settings = dict(os.environ, PIP_CONFIG_FILE=os.devnull, PIP_DISABLE_PIP_VERSION_CHECK="1")
    command = [str(PYTHON), "-I", "-X", "utf8", *arguments]
    return not subprocess.call(
        command, cwd=HERE / "wheels", env=settings, stdin=subprocess.DEVNULL, stdout=sys.stderr
    )


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


if __name__ == "__main__":
    main()
