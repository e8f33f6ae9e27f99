"""`millwatch workbench`."""

import signal
import sys
import threading
import webbrowser
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Annotated

import typer

from millwatch.cli.monitor import _address


def workbench(
    folder: Annotated[
        Path,
        typer.Argument(metavar="DIR", help="The folder of one machine's recordings. It may be new or empty."),
    ],
    http: Annotated[
        str,
        typer.Option(
            metavar="[HOST:]PORT",
            help="Serve the page on this port.  [default: a free port that only this computer can reach]",
            show_default=False,
        ),
    ] = "0",
    browser: Annotated[bool, typer.Option(help="Open the page in the browser.")] = True,
) -> None:
    """Commission a machine in the browser.

    The page leads you from one machine's recordings through labelling and training to a running monitor. It keeps
    your work in DIR, and runs until Ctrl-C.
    """
    from millwatch.extras import require

    require("The workbench", "plant", "starlette", "uvicorn", "prometheus_client")

    from millwatch.monitor.config.plant_file import check_http
    from millwatch.web.server import WebServer
    from millwatch.web.workbench.routes import workbench_application
    from millwatch.workbench.bench import Bench
    from millwatch.workbench.claim import announce, claimed

    settings = check_http(_address("http", http))
    bench = Bench(folder)
    server = WebServer(settings, workbench_application(bench), bench.folder.own(""))
    for name in {"SIGTERM", "SIGHUP", "SIGBREAK"} & set(dir(signal)):
        signal.signal(getattr(signal, name), signal.default_int_handler)
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        if url := stack.enter_context(claimed(bench.folder)):
            print(f"The workbench is already running on {folder}. Page: {url}", file=sys.stderr)
            if browser:
                webbrowser.open(url)
            return
        stack.callback(bench.close)
        server.start()
        stack.callback(server.close)
        announce(bench.folder, server.url)
        bench.open()
        if browser:
            threading.Thread(target=webbrowser.open, args=(server.url,), daemon=True).start()
        while not threading.Event().wait(1):  # On Windows, Ctrl-C does not end an endless wait.
            pass
