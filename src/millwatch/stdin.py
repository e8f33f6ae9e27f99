"""Reading standard input in a thread of its own."""

import io
import os
import sys


def take_stdin() -> io.FileIO:
    """Return standard input as an unbuffered binary file, and leave an empty input in its place.

    On Windows, loading SciPy or starting a process asks about standard input, and that question waits behind a
    thread that is reading from the same pipe. The file is unbuffered because Python cannot exit while a thread waits
    inside a buffered reader.
    """
    taken = io.FileIO(os.dup(sys.stdin.fileno()))
    with io.FileIO(os.devnull) as empty:
        os.dup2(empty.fileno(), sys.stdin.fileno())
    return taken
