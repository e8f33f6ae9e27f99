"""Running a trained network, which is an ONNX graph, without PyTorch."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Lock

import numpy as np
import onnxruntime
from llvmlite.binding import get_host_cpu_features
from numpy.typing import NDArray

from millwatch.cores import n_threads, parallel_map
from millwatch.errors import MillwatchError

INPUT, OUTPUT = "image", "logits"

# ONNX names a file of outside weights under this key, wherever in the graph the tensor lies.
_OUTSIDE_FILE = b"location"
_ONLY_FATAL = 4

_callers: list[None] = []
_every_core = Lock()


class Runtime:
    """A graph that takes one image of `shape` and gives one logit a class. Threads may share it."""

    def __init__(self, graph: bytes, shape: tuple[int, int, int]) -> None:
        if _OUTSIDE_FILE in graph:
            raise MillwatchError(
                "The model's network refers to a file outside the model, which millwatch never writes. "
                "Train the model again."
            )
        self.graph, self._shape = graph, shape
        self._sessions: dict[int, onnxruntime.InferenceSession] = {}
        self._starting = Lock()
        try:
            self.n_classes = self.logits(np.zeros((1, *shape), np.float32)).shape[1]
        except Exception as error:  # ONNX Runtime's errors have no common base.
            raise MillwatchError(
                "The model's network cannot be run: it is damaged, or too new for this ONNX Runtime. "
                "Update onnxruntime, or train the model again."
            ) from error

    def logits(
        self, windows: NDArray[np.float32], image_of: Callable[[NDArray], NDArray] = np.asarray
    ) -> NDArray[np.float64]:
        """Shape (n_windows, n_classes). Each image is made and run alone, so it never depends on the others."""
        with _threads_a_run(len(windows)) as threads:
            session = self._session(threads)
            rows = parallel_map(
                lambda window: session.run([OUTPUT], {INPUT: image_of(window)[None]})[0], windows
            )
        return np.concatenate(rows, dtype=np.float64)

    def _session(self, threads: int) -> onnxruntime.InferenceSession:
        """A session's number of threads is fixed when it starts, so there is one for each number in use."""
        with self._starting:
            if threads not in self._sessions:
                self._sessions[threads] = _start(self.graph, threads)
            return self._sessions[threads]

    def __reduce__(self) -> tuple[type, tuple[bytes, tuple[int, int, int]]]:
        """A session cannot be copied or sent to another process, but it can be started again there."""
        return Runtime, (self.graph, self._shape)


@contextmanager
def _threads_a_run(n_windows: int) -> Iterator[int]:
    """Yield the number of threads for each image. That is 1, since a core for each image wastes the least.

    If the only work in the process is a single image, it gets every core, and callers that come meanwhile wait.
    """
    _callers.append(None)
    try:
        with _every_core:
            if n_windows == len(_callers) == 1:
                yield n_threads()
                return
        yield 1
    finally:
        _callers.pop()


def _start(graph: bytes, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = _ONLY_FATAL
    options.add_session_config_entry("session.load_model_format", "ONNX")
    # Threads that spin after a run would take the cores from the next scalogram.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    # Sums of 8-bit products overflow on x86 chips that lack VNNI. This gives exact, slower sums there.
    has_vnni = cpu_has("avx512vnni") or cpu_has("avxvnni")
    options.add_session_config_entry("session.x64quantprecision", "0" if has_vnni else "1")
    return onnxruntime.InferenceSession(
        graph, options, ["CPUExecutionProvider"], read_config_from_model=False, enable_fallback=False
    )


def cpu_has(feature: str) -> bool:
    """Say whether the processor has the feature that LLVM calls by this name."""
    try:
        return get_host_cpu_features().get(feature, False)
    except RuntimeError:  # LLVM cannot list the features of every chip.
        return False
