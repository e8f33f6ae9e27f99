"""A reader process. It takes pickled requests on standard input, and ends when that is closed."""

import faulthandler
import os
import pickle
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from millwatch import progress
from millwatch.errors import MillwatchError
from millwatch.logs import collected
from millwatch.monitor.readers import jobs


def _tidy() -> None:
    while True:
        time.sleep(5)
        jobs.close_forgotten_files()


def main() -> None:
    requests, answers = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a library prints must not get among the answers.
    with suppress(OSError):  # If Linux runs out of memory, it is to end this process and not the monitor.
        Path("/proc/self/oom_score_adj").write_text("1000")
    threading.Thread(target=_tidy, daemon=True).start()
    answer: object = os.getpid()
    while True:
        pickle.dump(answer, answers, pickle.HIGHEST_PROTOCOL)
        answers.flush()
        faulthandler.cancel_dump_traceback_later()
        answer = None
        job, arguments, limit_s = pickle.load(requests)
        # The monitor ends a reader that hangs. This does so too, and needs no GIL, in case the monitor was killed.
        faulthandler.dump_traceback_later(2 * limit_s, exit=True)
        with collected() as messages, progress.hidden():
            try:
                arguments[0].check_place()
                answer = job(*arguments), messages
            except MillwatchError as error:
                answer = error, messages
            except Exception as error:  # A library may be missing, or memory may have run out.
                answer = (
                    MillwatchError(f"{arguments[0].path}: this file cannot be read ({error!r})."),
                    messages,
                )


if __name__ == "__main__":
    with suppress(EOFError, OSError):
        main()
