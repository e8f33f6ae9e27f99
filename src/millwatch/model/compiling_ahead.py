"""Sharing the first compilation between two cores. Numba compiles one kernel at a time in each process.

`load_model` begins with the kernels of the standard features. Meanwhile this module, run as a second process, puts
those that a reading needs later into the cache on disk. Whatever it has not finished is compiled as usual.
"""

import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np

from millwatch.compiled import on_first_compilation
from millwatch.cores import n_threads
from millwatch.model.file.container import read_container
from millwatch.model.file.upgrades import upgraded
from millwatch.model.model import Model, load_model
from millwatch.model.stream import Examined
from millwatch.recordings.windowing import Cut, Strip


def load_with_help(path: Path) -> Model:
    """`load_model`, with the help of a second process if there is something to compile."""

    def start() -> None:
        command, nowhere = [sys.executable, "-Pm", __name__, str(path)], subprocess.DEVNULL
        if n_threads() > 1:
            with suppress(OSError):
                helper = subprocess.Popen(command, stdin=nowhere, stdout=nowhere, stderr=nowhere)
                stack.callback(helper.wait)
                stack.callback(helper.kill)

    with ExitStack() as stack, on_first_compilation(start):
        return load_model(path)


def _compile_for(path: Path) -> None:
    model = Model.unpack(upgraded(read_container(path)))
    window, start = model.window, np.zeros(1)
    noise = np.random.default_rng(0).standard_normal((window.n_channels, window.n_times), np.float32)
    strip = Strip(noise, np.zeros(1, np.intp), window.n_times)
    examined = Examined.of(Cut(start, start, strip, strip), window, model.removes_spikes)
    if model.impacts:
        model.impacts(examined.windows)


if __name__ == "__main__":
    _compile_for(Path(sys.argv[1]))
