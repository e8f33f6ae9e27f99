"""The `millwatch` command. Each subcommand parses its options, calls one function and prints."""

import atexit
import gc
import io
import logging
import os
import sys
from typing import Annotated

import typer

from millwatch import __version__
from millwatch.cli import (
    calibrate,
    demo,
    evaluate,
    explain,
    explore,
    features,
    inspect,
    methods,
    monitor,
    predict,
    recalibrate,
    reproduce,
    rotation,
    service,
    simulate,
    train,
    workbench,
)
from millwatch.cores import ONE_THREAD_EACH
from millwatch.errors import MillwatchError

app = typer.Typer(
    help="Measure a ball mill's load, and detect foreign bodies in a crusher, from vibration and sound.\n\nTo "
    "see it work, run `millwatch demo`. To start on your own recordings, run `millwatch workbench DIR`. "
    "For the options of any command, run `millwatch COMMAND --help`.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.add_typer(simulate.app, name="simulate")
app.add_typer(reproduce.app, name="reproduce")
app.add_typer(service.app, name="service")
for command in (
    demo.demo,
    workbench.workbench,
    inspect.inspect,
    explore.explore,
    train.train,
    evaluate.evaluate,
    predict.predict,
    monitor.monitor,
    calibrate.calibrate,
    recalibrate.recalibrate,
    rotation.rotation,
    explain.explain,
    features.features,
    methods.methods,
):
    app.command()(command)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(f"millwatch {__version__}")
        raise typer.Exit


@app.callback()
def _before_the_command(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version and exit."),
    ] = False,
) -> None:
    """Hold the options of `millwatch` itself."""


class _Messages(logging.Handler):
    """Prints messages to the present `sys.stderr`, which a progress bar replaces while it is showing."""

    def __init__(self) -> None:
        super().__init__()
        self._warned: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        """Show each warning only once, although a file is opened again for each of its segments."""
        if (message := record.getMessage()) not in self._warned:
            print(message, file=sys.stderr)
        if record.levelno == logging.WARNING:
            self._warned.add(message)


def main() -> None:
    """Run the command line. A `MillwatchError` ends it with a one-line message and the exit status 1."""
    os.environ.update(ONE_THREAD_EACH)
    # The libraries load nearly 200,000 objects. Searching them for garbage, at the start and at the end, takes a
    # quarter of a short run. So the first search comes late, and the later ones are rare.
    gc.set_threshold(250_000)
    gc.callbacks.append(lambda *_: gc.set_threshold(50_000))
    atexit.register(gc.freeze)
    log = logging.getLogger("millwatch")
    log.setLevel(logging.INFO)
    log.handlers = [_Messages()]
    # Names may be in any script, and Windows gives a pipe or a log file a code page that cannot hold them.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        app(prog_name="millwatch")
    except MillwatchError as error:
        sys.exit(f"Error: {error}")
