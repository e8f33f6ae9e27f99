"""The monitor as a Windows service, which starts with the PC, restarts after a failure and stops cleanly."""

import logging
import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import Any

from millwatch.errors import MillwatchError
from millwatch.extras import require

# It has no more rights than a user. LocalSystem would give full rights to whoever may edit millwatch's folder.
_ACCOUNT = r"NT AUTHORITY\LocalService"
_RESTART_MS, _STOP_S = 5000, 60
_LOG_BYTES, _OLD_LOGS = 10 << 20, 3
_ADVICE = {
    5: "Run this in a Command Prompt that you opened with Run as administrator.",
    1060: "Check its name in Windows' Services.",
    1072: "Close Windows' Services window, and try again.",
    1073: "Remove it first with millwatch service remove, or give this one another --name.",
}
"""By Windows' error code."""
_log = logging.getLogger("millwatch")


def install(plant_file: Path, name: str) -> None:
    """Check a plant file, register a service that monitors it, and start that service."""
    with _windows(name) as win32service, ExitStack() as stack:
        from millwatch.monitor import read_plant
        from millwatch.service import prepare

        plant_file = plant_file.resolve()
        prepare(read_plant(plant_file), must_exist=False)
        command = [sys.executable, "-I", "-m", "millwatch", "service", "run", str(plant_file), "--name", name]
        manager = win32service.OpenSCManager(None, None, win32service.SC_MANAGER_ALL_ACCESS)
        stack.callback(win32service.CloseServiceHandle, manager)
        service = win32service.CreateService(
            manager,
            name,
            name,  # As it is shown.
            win32service.SERVICE_ALL_ACCESS,
            win32service.SERVICE_WIN32_OWN_PROCESS,
            win32service.SERVICE_AUTO_START,
            win32service.SERVICE_ERROR_NORMAL,
            subprocess.list2cmdline(command),
            *(None, False, None),  # It belongs to no group of services, and waits for none.
            _ACCOUNT,
            None,
        )
        stack.callback(win32service.CloseServiceHandle, service)
        restarts = [(win32service.SC_ACTION_RESTART, _RESTART_MS)] * 3  # Windows repeats the last for ever.
        for setting, value in {
            win32service.SERVICE_CONFIG_DESCRIPTION: f"millwatch monitors the machines in {plant_file}.",
            win32service.SERVICE_CONFIG_FAILURE_ACTIONS: {
                "ResetPeriod": 0,
                "RebootMsg": None,
                "Command": None,
                "Actions": restarts,
            },
        }.items():
            win32service.ChangeServiceConfig2(service, setting, value)
        win32service.StartService(service, None)


def remove(name: str) -> None:
    """Stop a service and unregister it. Its journal and its log stay."""
    with _windows(name) as win32service:
        import win32serviceutil

        if win32serviceutil.QueryServiceStatus(name)[1] == win32service.SERVICE_RUNNING:
            win32serviceutil.StopService(name)
        win32serviceutil.WaitForServiceStatus(name, win32service.SERVICE_STOPPED, _STOP_S)
        win32serviceutil.RemoveService(name)


def run(plant_file: Path, name: str) -> None:
    """Be the service. Only Windows' service manager can start this."""
    with _windows(name) as win32service:
        import servicemanager
        import win32serviceutil

        stopped = threading.Event()

        class Service(win32serviceutil.ServiceFramework):
            _svc_name_ = name

            def SvcDoRun(self) -> None:
                try:
                    serve(plant_file, stopped)
                except Exception as error:
                    servicemanager.LogErrorMsg(str(error))  # The log file may be what failed.
                    os._exit(1)  # Windows restarts only a service that ends without saying that it stopped.

            def SvcStop(self) -> None:
                self.ReportServiceStatus(win32service.SERVICE_STOP_PENDING, waitHint=1000 * _STOP_S)
                stopped.set()

            SvcShutdown = SvcStop

        servicemanager.Initialize(name, None)
        servicemanager.PrepareToHostSingle(Service)
        servicemanager.StartServiceCtrlDispatcher()


def log_of(plant_file: Path) -> Path:
    """Return where the service of a plant file writes its messages."""
    return plant_file.with_suffix(".log")


def serve(plant_file: Path, stopped: threading.Event) -> None:
    """Monitor a plant until `stopped` is set. A service has no terminal, so the messages go to a file."""
    os.chdir(
        plant_file.parent
    )  # A service starts in Windows' system folder, which is no place for the journal.
    handler = RotatingFileHandler(log_of(plant_file), "a", _LOG_BYTES, _OLD_LOGS, "utf-8", errors="replace")
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    logging.root.handlers, _log.handlers = [handler], []  # The libraries' warnings belong there too.
    with closing(handler):
        try:
            from millwatch.monitor import read_plant
            from millwatch.service import opened

            with opened(read_plant(plant_file, json_lines=False)) as monitor:

                def stop_when_asked() -> None:
                    stopped.wait()
                    monitor.stop()

                threading.Thread(target=stop_when_asked, daemon=True).start()
                monitor.run()
        except Exception as error:
            _log.error(f"Error: {error}", exc_info=not isinstance(error, MillwatchError))
            raise
        _log.info("The service has stopped.")


@contextmanager
def _windows(name: str) -> Iterator[Any]:
    """Yield pywin32's module for services, and put its errors into plain words."""
    if os.name != "nt":
        raise MillwatchError(
            "This command is for Windows. On Linux, use systemd, as the manual's page Running as a service shows."
        )
    require("A Windows service", "plant", "win32service")
    import win32service

    try:
        yield win32service
    except win32service.error as error:
        advice = _ADVICE.get(error.winerror, "")
        raise MillwatchError(f"The service {name}: {error.strerror} {advice}".strip()) from None
