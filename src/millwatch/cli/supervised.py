"""The `millwatch` command for a program that starts it. It stops cleanly once its standard input is closed.

The workbench runs its monitor in this way. Windows has no signal by which one process can be sure to ask another to
stop, and a workbench that is killed sends no signal anywhere.
"""

import signal
import threading
from typing import IO

from millwatch.cli import main
from millwatch.stdin import take_stdin


def _stop_at_the_end_of(stdin: IO[bytes]) -> None:
    stdin.read()
    signal.raise_signal(signal.SIGTERM)


if __name__ == "__main__":
    threading.Thread(target=_stop_at_the_end_of, args=(take_stdin(),), daemon=True).start()
    main()
